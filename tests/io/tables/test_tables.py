"""The one reader of tables: its formats, its options, and what it says when in doubt."""

import csv
import gzip
import io
import json
import re
import sys
import tracemalloc
import warnings

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmlp import Corpus, Predictor, TextClassifier, TextRegressor, TfidfVectorizer, Word2Vec
from fastmlp.io import read_labeled
from fastmlp.io._files.source import Layout, Source
from fastmlp.io._tables.columns import Remembered, choose_columns
from fastmlp.io._tables.json.rows import JsonTable
from fastmlp.io._tables.opening import open_table

TEXTS, LABELS = ["where is my parcel", 'the "new" card, again', "très bien"], ["a", "b", "a"]
ROWS = [
    {"id": n, "text": t, "label": y} for n, (t, y) in enumerate(zip(TEXTS, LABELS, strict=True))
]
FRAME = pd.DataFrame(ROWS)
OPTION = re.compile("(header|delimiter|quotechar|text|label)=")


def arrow_stream(path):
    with pa.ipc.new_stream(str(path), (table := pa.Table.from_pylist(ROWS)).schema) as writer:
        writer.write_table(table, 2)


def parts(path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for n in range(3):
        FRAME[n : n + 1].to_parquet(path / f"part-{n}.parquet")


def as_json(value, **options):
    return lambda path: path.write_text(json.dumps(value, **options))


WRITERS = {
    "t.csv": lambda path: FRAME.to_csv(path),
    "t.tsv.xz": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "t.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "lines.txt": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "header.txt": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "array.json": as_json(ROWS),
    "nested.json": as_json({"version": 1.5, "names": ["a"], "data": ROWS, "n": 3}, indent=2),
    "deep.json": as_json({"message": "ok", "response": {"docs": ROWS}}),
    "pretty.json": lambda path: path.write_text("".join(json.dumps(r, indent=1) for r in ROWS)),
    "t.parquet": lambda path: FRAME.astype({"label": "category"}).to_parquet(path),
    "parquet.dat": lambda path: pl.DataFrame(ROWS).write_parquet(path),
    "t.parquet.gz": lambda path: path.write_bytes(gzip.compress(FRAME.to_parquet())),
    "parts.parquet": parts,
    "t.feather": lambda path: pl.DataFrame(ROWS).write_ipc(path),
    "t.arrow": arrow_stream,
    "t.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "t.txt": lambda path: path.write_text("".join(f"__label__x {t}\n" for t in TEXTS), "utf-8"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows_and_the_same_corpus(tmp_path, name, tiny_chunks):
    WRITERS[name](tmp_path / name)
    assert read_labeled(tmp_path / name) == (TEXTS, ["x"] * 3 if name == "t.txt" else LABELS)
    assert list(Corpus(tmp_path / name)) == [text.split() for text in TEXTS]


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "nested.json", "t.tsv.xz"])
def test_any_format_comes_through_a_pipe(tmp_path, monkeypatch, name):
    monkeypatch.setattr("fastmlp.io._files.source._KEPT_BYTES", 10)
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / name).read_bytes())))
    assert read_labeled("-") == (TEXTS, LABELS)


@pytest.mark.parametrize("name", ["t.parquet", "t.feather", "t.arrow", "t.xlsx", "nested.json"])
def test_a_file_that_is_cut_short_says_so(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole = path.read_bytes()
    for size in range(len(whole) // 2, len(whole), len(whole) // 20):
        path.write_bytes(whole[:size])
        with pytest.raises((ValueError, UserWarning), match=name):
            read_labeled(path)


@pytest.mark.parametrize(
    ("name", "module"), [("t.parquet", "pyarrow"), ("t.xlsx", "python_calamine")]
)
def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch, name, module):
    WRITERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=r'pip install "fastmlp\[tables\]"'):
        read_labeled(tmp_path / name)


def test_several_sheets_or_lists_are_named(write, tmp_path):
    book = openpyxl.Workbook()
    for title, rows in {
        "March": [("so long", 7.0), ("yes", True)],
        "May": [("other", 1.25)],
    }.items():
        sheet = book.create_sheet(title)
        for row in [("text", "label"), *rows]:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match=r"'March', 'May'.*table="):
        read_labeled(tmp_path / "t.xlsx")
    assert read_labeled(tmp_path / "t.xlsx", table="March") == (["so long", "yes"], ["7", "TRUE"])
    assert read_labeled(tmp_path / "t.xlsx", table="May", numeric=True) == (["other"], [1.25])

    path = write(json.dumps({"train": ROWS[:2], "test": ROWS[2:]}), "t.json")
    with pytest.raises(ValueError, match=r"'train', 'test'.*table="):
        read_labeled(path)
    assert read_labeled(path, table="test") == (TEXTS[2:], LABELS[2:])


SENTENCES = ["where is my parcel", "my card is lost", "the app will not start", "send me a bill"]


def rows_below(count, row="{text},{label}\n"):
    texts = [f"{SENTENCES[n % 4]} {'abcdefg'[n % 7] * (n // 7 + 1)}" for n in range(count)]
    labels = [["shipping", "spam"][n % 2] for n in range(count)]
    return "".join(
        row.format(text=t, label=y, n=n) for n, (t, y) in enumerate(zip(texts, labels, strict=True))
    )


@pytest.mark.parametrize("count", [2, 30, 600])
@pytest.mark.parametrize(
    "first",
    [
        "how much?,question",
        "hi,greeting",
        "refund,comment",
        "great app,rating",
        "too pricey,review",
        "help me,text",
        "email,spam",
        "email body,spam",
        "What went wrong with it?,Team",
    ],
)
def test_a_doubtful_header_is_refused_by_the_option_that_settles_it(write, first, count):
    path = write(f"{first}\n{rows_below(count)}")
    with pytest.raises(ValueError, match=r"line 1: .*header=True or header=False"):
        read_labeled(path)
    assert len(read_labeled(path, 0, 1, header=True)[0]) == count
    assert read_labeled(path, 0, 1, header=False)[0][0] == first.split(",")[0]


@pytest.mark.parametrize("count", [3, 600])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("v1,v2,,,", "{label},{text},,,"),
        ("Category,Message", "{label},{text}"),
        ("sms,kind", "{text},{label}"),
        ("Consumer complaint narrative,Product", "{text},{label}"),
        ("reviewText,verdict", "{text},{label}"),
        ("OriginalTweet,Sentiment", "{text},{label}"),
        ("utt,class", "{text},{label}"),
        ("Texte,Catégorie", "{text},{label}"),
        ("text,spam", "{text},{label}"),
        (",foo,bar", "{n},{text},{label}"),
        ('"","foo","bar"', '"{n}","{text}","{label}"'),
        ("id,email,spam", "{n},{text},{label}"),
        ("0,1", "{text},{label}"),
        (",0,1", "{n},{text},{label}"),
        ("What did you think of it?,Stars", "{text},{n}"),
    ],
)
def test_unusual_column_names_need_no_option(write, header, row, count):
    texts, _ = read_labeled(write(f"{header}\n{rows_below(count, row + chr(10))}"))
    assert (len(texts), texts[0]) == (count, "where is my parcel a")


@pytest.mark.parametrize("count", [3, 600])
@pytest.mark.parametrize("text", ["good film", "how much?", "what is this for", "ticket 1 is late"])
def test_a_file_without_a_header_needs_no_option(write, text, count):
    rows = f"spam,{text}\n" + rows_below(count, "{label},{text}\n") + "spam,not now\n"
    texts, labels = read_labeled(write(rows))
    assert (len(texts), texts[0], labels[0]) == (count + 2, text, "spam")


def test_a_first_column_called_text_may_hold_single_words(write):
    path = write("text,foo\nrefund,as soon as you can\n")
    assert list(Corpus(path)) == [["refund"]]


def test_texts_and_labels_are_not_swapped_by_a_name(write):
    with pytest.raises(ValueError, match="text="):
        read_labeled(write(f"asked,question\n{rows_below(9)}"), header=True)


@pytest.mark.parametrize("between", [0, 1, 1500])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("row", "name"),
    [
        ("{label},{text}", "t.csv"),
        ("{text},{label}", "t.csv"),
        ("{text}, {label}", "t.csv"),
        ("{n};{text};{label}", "t.csv"),
        ("{label}\t{text}", "t.tsv"),
    ],
)
def test_rows_between_two_stray_quotes_are_not_lost(write, row, name, end, between):
    texts = ["text", '"best film', *["a bad one"] * between, 'screen of 5"']
    labels = ["label", *(f"c{n}" for n in range(between + 2))]
    rows = (row.format(text=texts[n], label=labels[n], n=n or "id") for n in range(len(texts)))
    path = write(end.join(rows), name)
    with pytest.raises(ValueError, match=r"line 2: .*quotechar="):
        read_labeled(path)
    assert read_labeled(path, quotechar="") == (texts[1:], labels[1:])
    assert len(read_labeled(path, quotechar='"')[0]) == 1


@pytest.mark.parametrize(
    "texts",
    [
        ["Hello,\nwhere is my parcel"],
        ["where is my parcel\n,", "my card\n,"],
        ['It cost 1,000 "net"\nor so', 'It is "new"\nat 1,000'],
        ["Great film\nLoved it, really", "Well, no\nthanks"],
        ["It cost 1,000\nor 2,000", "One line\nand another", "A third\n\nreview"],
    ],
)
@pytest.mark.parametrize("columns", [["text", "label"], ["label", "text"]])
def test_reviews_of_several_lines_need_no_option(tmp_path, texts, columns):
    pd.DataFrame({"text": texts, "label": "a"})[columns].to_csv(tmp_path / "t.csv", index=False)
    assert read_labeled(tmp_path / "t.csv")[0] == texts


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("text,label\nbake\rbread,a\ngreen tea,b\n", "bake\rbread"),
        ('text,label\r\n"bake\rbread",a\r\ngreen tea,b\r\n', "bake\rbread"),
        ("label\ttext\na\tbake\rbread\nb\tgreen tea", "bake\rbread"),
        ("text,label\rbake bread,a\rgreen tea,b\r", "bake bread"),
        ("text,label\rbake bread,a\rgreen tea,b\n", "bake bread"),
        ('text,label\r"bake\nbread",a\rgreen tea,b', "bake\nbread"),
        ("text,label\r\r\nbake bread,a\r\r\ngreen tea,b\r\r\n", "bake bread"),
    ],
)
def test_carriage_returns_in_cells_and_between_rows(write, tiny_chunks, content, first):
    assert read_labeled(write(content)) == ([first, "green tea"], ["a", "b"])


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_rows_that_are_copied_keep_their_line_breaks(write, end):
    cells = ["a\r\nb", "a\rb", "a\nb", "a\r", "a\r\r\n\rb"]
    path = write(end.join(["id,text", *(f'1,"{cell}"' for cell in cells), "2,c", ""]))
    table = open_table(Source(path, Layout()), every_row=True)
    assert [row["text"] for _, row in table.objects()] == [*cells, "c"]


@pytest.mark.parametrize(
    ("content", "cell"),
    [
        ("id,text\n1, a\n", " a"),
        ("id, text\n1, a\n", "a"),
        ('id,text\n1, "a, b"\n2, "c"\n3, "d"\n', "a, b"),
    ],
)
def test_rows_that_are_copied_keep_spaces_that_are_not_the_files_style(write, content, cell):
    table = open_table(Source(write(content), Layout()), every_row=True)
    assert next(table.objects())[1]["text"] == cell


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("header", ["text,label\n", ""])
def test_utf16_without_a_mark_is_no_table(write, encoding, header):
    path = write((header + rows_below(9)).encode(encoding))
    with pytest.raises(ValueError, match="encoding="):
        read_labeled(path)
    assert len(read_labeled(path, encoding=encoding)[0]) == 9


def test_another_column_does_not_stand_in_for_a_remembered_one(write):
    def chosen(content, *remembered):
        table = open_table(Source(write(content), Layout()))
        return choose_columns(table, Remembered(remembered))[0]

    assert chosen(f"review,label\n{rows_below(4)}", "sentence") == [0]
    assert chosen("subject\nwhere is my parcel", "email") == [0]
    with pytest.raises(ValueError, match=r"lacks \['email'\].*--text"):
        chosen(f"subject,label\n{rows_below(4)}", "email")
    assert chosen(rows_below(4), "1") == [0]
    with pytest.raises(ValueError, match="--text"):
        chosen(rows_below(4), "2")


@pytest.mark.parametrize("array", [False, True])
def test_a_field_that_first_appears_late(write, array):
    def saved(early, late):
        rows = [early] * 300 + [early | late]
        return write(json.dumps(rows) if array else "\n".join(map(json.dumps, rows)), "t.json")

    path = saved({"title": "a b"}, {"Body": "c", "meta": {"note": "d"}})
    assert list(Corpus(path, text=["title", "body", "meta.note"]))[-2:] == [["c"], ["d"]]
    table = open_table(Source(path, Layout()), Remembered(["body"]))
    assert table.columns[choose_columns(table, Remembered(["body"]))[0][0]] == "Body"
    with pytest.raises(ValueError, match=r"301: it has a field 'text'.*--text"):
        Corpus(saved({"title": "a b"}, {"text": "c"}))
    path = saved({"text": "a b", "source": "web"}, {"label": "x"})
    with pytest.raises(ValueError, match=r"301: it has a field 'label'.*--label"):
        read_labeled(path)
    assert read_labeled(path, label="source")[1] == ["web"] * 301


def test_json_rows_are_given_as_the_file_has_them(write):
    row = {"data": {"text": "half \ud83d"}, "id": 10**30, "score": float("inf")}
    table = JsonTable(Source(write(json.dumps([row])), Layout()), {"data.text"})
    assert list(table.objects()) == [(1, row)]


@pytest.mark.parametrize("mark", [" | ", "; ", "|", "\t"])
def test_a_csv_is_split_at_its_commas(write, mark):
    texts = [f"Story number {n}{mark}Daily News" for n in range(6)]
    path = write("".join(f"{text},{'ab'[n % 2]}\n" for n, text in enumerate(texts)))
    assert read_labeled(path) == (texts, list("ababab"))


def test_two_delimiters_that_both_fit_are_refused(write):
    path = write("a small old flat;1,5\na large new house;2,5\nsome room or other;1,5\n")
    with pytest.raises(ValueError, match=r"could be split at ';' or ','.*delimiter="):
        read_labeled(path)
    assert read_labeled(path, delimiter=";")[1] == ["1,5", "2,5", "1,5"]
    assert read_labeled(path, delimiter=",")[1] == ["5"] * 3


def test_a_delimiter_that_fits_only_the_first_row_is_no_rival(write):
    rows = 'it is 1,5 metres long;a\n"one; ""two";b\n' + rows_below(9, "{text};{label}\n")
    assert read_labeled(write(rows + "one more row;a"))[1][:2] == ["a", "b"]


def test_quotes_that_are_only_text(write):
    texts = ['"Turbo"-Tarif wird billiger', 'Sieg im "Derby" am Abend', "Neues aus dem Netz"]
    rows = "web;{}\nsport;{}\nweb;{}\n".format
    assert read_labeled(write(rows(*texts))) == (texts, ["web", "sport", "web"])
    texts[0] = '"Ein Zitat, das nie endet'
    with pytest.raises(ValueError, match="quotechar=''"):
        read_labeled(write(rows(*texts)), delimiter=";")
    assert read_labeled(write(rows(*texts)), quotechar="")[0] == texts
    path = write(rows("'Erst dies; dann das'", "Es geht auch so", "Und noch ein Satz"))
    with pytest.raises(ValueError, match="quotechar="):
        read_labeled(path)
    assert read_labeled(path, quotechar="'")[0][0] == "Erst dies; dann das"


def test_a_label_a_space_and_a_text(write):
    path = write('1 a warm story\n0 dull, and "long"\n\n1 fine\n', "t.txt")
    with pytest.raises(ValueError, match=r"delimiter=.*' '"):
        read_labeled(path)
    assert read_labeled(path, delimiter=" ") == (
        ["a warm story", 'dull, and "long"', "fine"],
        ["1", "0", "1"],
    )
    path = write('text label\n"a b" x\nc y\n')
    assert read_labeled(path, delimiter=" ", quotechar='"') == (["a b", "c"], ["x", "y"])


@pytest.mark.parametrize(
    "options",
    [{"header": 0}, {"delimiter": "||"}, {"delimiter": "\n"}, {"quotechar": ",", "delimiter": ","}],
)
def test_bad_options_are_refused_by_name(write, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        read_labeled(write("text,label\na,b\n"), **options)


@pytest.mark.parametrize(
    "kind", [list, tuple, np.array, json.dumps, lambda own: list(np.array(own))]
)
def test_lists_as_pandas_writes_them(tmp_path, kind):
    lists = [["a", "b c"], ["it's", "é\\"], [f"label number {n}" for n in range(12)]]
    pd.DataFrame({"text": TEXTS, "tags": list(map(kind, lists))}).to_csv(tmp_path / "t.csv")
    assert read_labeled(tmp_path / "t.csv")[1] == lists


def with_csv(dialect, **options):
    def write(frame, path, header):
        with open(path, "w", newline="", encoding="utf-8") as file:
            rows = [frame.columns] * header + frame.to_numpy().tolist()
            csv.writer(file, dialect, **options).writerows(rows)

    return write


def with_pandas(**options):
    return lambda frame, path, header: frame.to_csv(path, header=header, index=False, **options)


def with_polars(**options):
    return lambda frame, path, header: pl.from_pandas(frame).write_csv(
        path, include_header=header, **options
    )


DIALECTS = [
    (",", with_csv("excel")),
    ("\t", with_csv("excel-tab")),
    (",", with_csv("unix")),
    ("|", with_csv("excel", delimiter="|", quoting=csv.QUOTE_NONNUMERIC)),
    (",", with_pandas()),
    (";", with_pandas(sep=";", encoding="utf-8-sig")),
    ("\t", with_pandas(sep="\t", encoding="utf-16")),
    (",", with_polars()),
    ("\t", with_polars(separator="\t")),
    (";", with_polars(separator=";", quote_style="always")),
]
HEADERS = [("text", "label"), ("email", "spam"), ("foo", "bar"), ("v2", "v1"), None, None]
PIECES = ["the", "parcel", "late", "猫", "1", "spam", '"', ",", ", ", ";", "|", "\t", "\n", "'"]
phrases = st.lists(st.sampled_from(PIECES + [" "] * 6), max_size=9).map("".join)
tables = st.lists(
    st.tuples(
        phrases.map(lambda own: f"{own} ok".strip()),
        st.sampled_from(["spam", "ham", "0", "question", "rating"]),
    ),
    min_size=1,
    max_size=8,
)


@pytest.mark.parametrize(("delimiter", "save"), DIALECTS)
@given(tables, st.sampled_from(HEADERS), st.booleans())
def test_a_random_table_comes_back_or_an_option_is_named(
    tmp_path, delimiter, save, rows, names, swap
):
    frame = pd.DataFrame(rows, columns=names or ["0", "1"])
    path = tmp_path / {",": "t.csv", ";": "t.csv", "\t": "t.tsv", "|": "t.txt"}[delimiter]
    save(frame.iloc[:, ::-1] if swap else frame, path, bool(names))
    expected = tuple(map(list, zip(*rows, strict=True)))
    with warnings.catch_warnings(action="error"):
        try:
            found = read_labeled(path)
        except ValueError as error:
            found = expected if OPTION.search(str(error)) else error
    assert found == expected
    told = {"delimiter": delimiter, "header": bool(names), "quotechar": '"'}
    assert read_labeled(path, int(swap), int(not swap), **told) == expected


@given(tables, st.sampled_from(["to_parquet", "to_feather", "to_json", "write_ndjson"]))
def test_a_random_table_with_types_comes_back(tmp_path, rows, method):
    frame = pd.DataFrame(rows, columns=["text", "label"])
    options = {"orient": "records", "indent": 1} if method == "to_json" else {}
    getattr(frame if "to_" in method else pl.from_pandas(frame), method)(tmp_path / "t", **options)
    assert read_labeled(tmp_path / "t") == tuple(map(list, zip(*rows, strict=True)))


@pytest.mark.memory
@pytest.mark.parametrize("form", ["array", "nested", "piped tsv"])
def test_a_large_file_is_never_held_whole(tmp_path, monkeypatch, form):
    rows = [{"text": "word " * 200, "label": "a"}] * 30_000
    content = {"array": rows, "nested": {"data": rows}}.get(form)
    text = json.dumps(content) if content else "text\tlabel\n" + ("word " * 200 + "\ta\n") * 30_000
    (tmp_path / "t").write_text(text)
    with open(tmp_path / "t", "rb") as file:
        tracemalloc.start()
        corpus = Corpus(file, text="text", workers=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert corpus.n_sentences == 30_000
    assert peak < len(text) * 0.7


def test_a_corpus_takes_a_column_or_whole_lines(write):
    path = write("title,summary\nOne more day,It rained on\nTwo less nights,It was dry\n")
    with pytest.raises(ValueError, match=r"not clear which column.*text=False"):
        Corpus(path, header=True)
    assert list(Corpus(path, text="Summary"))[1] == ["It", "was", "dry"]
    assert Corpus(path, text=["title", "summary"]).n_tokens == 12
    assert Corpus(path, text=0, header=True).n_tokens == 6
    assert next(iter(Corpus(path, text=False))) == ["title,summary"]
    assert list(Corpus(write('{"tokens": ["a", "b"]}\n{"tokens": null}'))) == [["a", "b"]]
    assert list(Corpus(write("text, images and more\n", "t.txt"))) == [
        ["text,", "images", "and", "more"]
    ]
    assert list(Corpus(write("a O\nb B-X\n\nc O\n", "t.conll"))) == [["a", "b"], ["c"]]
    with pytest.raises(TypeError, match="text= names a column"):
        Corpus([["a"]], text="a")


COLUMNS = [
    pd.Series,
    pl.Series,
    pa.array,
    lambda values: pa.chunked_array([values[:1], values[1:]]),
    lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
]


@pytest.mark.parametrize("column", COLUMNS)
def test_columns_of_other_libraries(column, tickets):
    texts, labels = tickets
    model = TextClassifier(max_iter=5, random_state=0).fit(column(texts), column(labels))
    assert model.predict(column(texts)).tolist() == labels
    lists = [[label, "x"][: 1 + n % 2] for n, label in enumerate(labels)]
    assert "x" in TextClassifier(max_iter=1).fit(texts, column(lists)).classes_
    assert TfidfVectorizer().fit_transform(column(TEXTS)).shape[0] == 3
    tokens = [text.split() for text in TEXTS]
    assert list(Corpus(column(TEXTS))) == list(Corpus(column(tokens))) == tokens
    assert "parcel" in Word2Vec(column(texts), epochs=1).wv
    with pytest.raises(ValueError, match="row 1"):
        model.predict(column(["a", None]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_of_several_text_columns(frame, tickets, tmp_path):
    texts, labels = tickets
    columns = {"title": [None, *texts[1:]], "body": ["hello"] * 400}
    model = TextClassifier(max_iter=5, random_state=0).fit(frame(columns), labels)
    model.save(tmp_path / "m")
    later = frame({"Body": ["hello"] * 400, "id": list(range(400)), "Title": texts})
    for own in (model, Predictor.load(tmp_path / "m")):
        assert own.predict(later).tolist() == labels
        with pytest.raises(ValueError, match="no columns called 'title'"):
            own.predict(frame({"body": texts}))
    with pytest.raises(ValueError, match="'team' of texts is y"):
        TextClassifier().fit(frame({"text": texts, "team": labels}), labels)
    assert Corpus(later, text="title").n_sentences == 400
    targets = frame({"a": list(range(400)), "b": [0.5, 1.5] * 200})
    with warnings.catch_warnings(action="ignore"):
        assert TextRegressor(max_iter=1).fit(texts, targets).predict(texts).shape == (400, 2)


def test_parquet_keeps_its_types(tmp_path):
    pq.write_table(pa.table({"text": TEXTS, "label": [[1, 2], [], [2]]}), tmp_path / "t")
    assert read_labeled(tmp_path / "t")[1] == [[1, 2], [], [2]]
    pq.write_table(pa.table({"text": ["a", None], "label": [1, 2]}), tmp_path / "t")
    with pytest.raises(ValueError, match="row 2: 'text' is None"):
        read_labeled(tmp_path / "t")


def test_fields_inside_fields(write):
    path = write('{"data": {"text": "a b"}, "Meta": {"y": 1}}\n' * 2)
    assert read_labeled(path, label="Meta.y") == (["a b"] * 2, [1, 1])
    assert list(Corpus(write('["a", "b"]\n["c"]\n', "t.jsonl"))) == [["a", "b"], ["c"]]


def test_a_model_of_plain_texts_takes_no_frame_of_several_columns(tickets):
    model = TextClassifier(max_iter=1).fit(*tickets)
    assert len(model.predict(FRAME[["text"]])) == 3
    with pytest.raises(ValueError, match="pass the one that holds the text"):
        model.predict(FRAME[["text", "label"]])
