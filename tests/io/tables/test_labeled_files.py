import csv
import gzip
import io
from contextlib import nullcontext

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fastmlp.io import read_conll, read_labeled

TEXTS = ["Late, again", 'He said "no";\n\nthen left', "Très bien"]
LABELS = ["NA", "007", "NA"]


def table(separator=",", header=("text", "label"), above=(), texts=TEXTS, labels=LABELS):
    out = io.StringIO()
    rows = [*above, *[header] * bool(header), *zip(texts, labels, strict=True)]
    csv.writer(out, delimiter=separator).writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        table(),
        table(";"),
        table("\t"),
        table("|", ("Review ", "Category")),
        table(header=("message", "outcome")),
        table(header=("note", "outcome")),
        table(texts=TEXTS[:1], labels=LABELS[:1]) + table(texts=TEXTS[1:], labels=LABELS[1:]),
        table(header=()),
        table(above=[("Tickets, March", ""), ("", "")]) + ",\r\n\r\n",
        table(";", above=[("Tickets",), ("Exported", "today")]),
        "sep=;\n" + table(";"),
        table().replace("\r\n", "\n").replace("\n", "\r\n"),
        table().encode("utf-8-sig"),
        table("\t").encode("utf-16"),
        gzip.compress(table().encode()),
        '{"id": 1, "text": "Late, again", "label": "NA"}\n\n'
        '{"text": "He said \\"no\\";\\n\\nthen left",'
        ' "label": "007"}\n{"label": "NA", "text": "Très bien"}',
    ],
    ids=range(16),
)
def test_as_people_save_it(write, content):
    assert read_labeled(write(content)) == (TEXTS, LABELS)


@given(
    st.lists(
        st.text(st.sampled_from(list('ab ,;\t|"\n猫')), max_size=12).map(str.strip),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(",;\t"),
)
def test_whatever_a_spreadsheet_writes_comes_back(tmp_path, texts, separator):
    labels = [f"c{n}" for n in range(len(texts))]
    (tmp_path / "t").write_bytes(table(separator, texts=texts, labels=labels).encode())
    # A table with cells like that can be ambiguous, which the next test covers.
    assume(not any(separator in text and "\n" in text for text in texts))
    assert read_labeled(tmp_path / "t") == (texts, labels)


def test_a_table_that_reads_both_ways_is_refused(tmp_path):
    (tmp_path / "t").write_text('text\tlabel\n"a\tx\nb"\ty\n')
    with pytest.raises(ValueError, match="line 2: a quote opens"):
        read_labeled(tmp_path / "t")
    assert read_labeled(tmp_path / "t", quotechar="") == (['"a', 'b"'], ["x", "y"])


def test_in_small_chunks(write, tiny_chunks):
    assert read_labeled(write(table())) == (TEXTS, LABELS)


def test_quotes_in_raw_tsv_swallow_no_rows(write):
    path = write('ham\t"Hi there\nspam\tWin 5" now\nham\tsee you"\nham\tok then\n', "sms.tsv")
    assert read_labeled(path) == (
        ['"Hi there', 'Win 5" now', 'see you"', "ok then"],
        ["ham", "spam", "ham", "ham"],
    )


def test_choosing_columns(write):
    path = write("id;subject;body;low;high\n1;Hi;there;1.234,5;2\n2;So;long;0,5;3\n")
    assert read_labeled(path, ["subject", "BODY"], -1) == (["Hi\nthere", "So\nlong"], ["2", "3"])
    assert read_labeled(path, label=["low", "high"], numeric=True)[1] == [[1234.5, 2], [0.5, 3]]
    assert read_labeled(path, label="low")[1] == ["1.234,5", "0,5"]
    with pytest.raises(
        ValueError, match=r"holds the label\. Its columns are 'id', 'subject', 'body'"
    ):
        read_labeled(path)
    with pytest.raises(ValueError, match="no columns called 'topic'"):
        read_labeled(path, label="topic")


def test_columns_called_0_and_1(write):
    assert read_labeled(write("text,0,1\na,0,1\nb,1,0"), label="0,1")[1] == [["0", "1"], ["1", "0"]]


def test_several_labels(write):
    expected = ["one two", "three"], [["a", "b"], ["c"]]
    assert (
        read_labeled(write("__label__a one __label__b two\n\nthree __label__c", "t.txt"))
        == expected
    )
    assert (
        read_labeled(
            write('[{"text": "one two", "tags": ["a", "b"]},\n{"text": "three", "tags": "c"}]')
        )
        == expected
    )
    assert read_labeled(write("text,tags\none two,a | b\nthree,c"), label_separator="|") == expected
    assert read_labeled(write("__label__007 one, two\n__label__b 3", "t.txt")) == (
        ["one, two", "3"],
        ["007", "b"],
    )


def test_a_folder_for_each_class(write, tmp_path):
    write("one\r\ntwo\r\n".encode("utf-16"), "007/a.txt")
    write(gzip.compress(b"three"), "NA/deep/b.txt.gz")
    write(b"\0\1", "NA/.DS_Store")
    write("about", "README")
    with pytest.warns(UserWarning, match="skipped .*README"):
        assert read_labeled(tmp_path) == (["one\ntwo", "three"], ["007", "NA"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("text,label\n", "no rows"),
        ("text,label\na,x\nb,\n", "line 3: the label is missing"),
        ('text,label\n"a\nb",x\nc, d,y\n', "line 4: it has 3 cells"),
        ('text,label\na,x\n"b,y\nc,z\n', "line 3: a quoted cell is not closed"),
        ("text,label\ncafé,x\n".encode("latin-1"), "line 2: byte 0xe9"),
        ('{"text": "a", "label": 1}\n{"text": "b"}', "line 2: the label is missing"),
        ('{"text": "a", "label": 1}\n{"text": null, "label": 1}', "line 2: 'text' is None"),
        ('{"text": "a", "label": 1}\n{"text": ', "line 2: not valid JSON"),
        ('{"text": "a", "label": 1}\n' + "[" * 100_000, "line 2: not valid JSON"),
        ("__label__a one\ntwo\n", "line 2: the label is missing"),
        ("just some\nplain lines\n", "not clear which column"),
    ],
    ids=range(12),
)
def test_no_row_is_dropped(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_labeled(write(content, "data.txt"))


def test_column_files(write):
    path = write(
        "-DOCSTART- -X- O\n\n# SYM B-NP\n5\u00a0000 CD I-NP \r\n \n\n\n# id = 2\nGo\tVB\tO"
    )
    assert read_conll(path) == ([["#", "5\u00a0000"], ["Go"]], [["B-NP", "I-NP"], ["O"]])
    assert read_conll(path, 1)[1] == [["SYM", "CD"], ["VB"]]
    with pytest.raises(ValueError, match="column must be 1 to 2"):
        read_conll(path, 3)
    with pytest.raises(ValueError, match="line 3: it has 1 columns"):
        read_conll(write("a O\nb O\nc\n"))


def test_conll_u(write):
    rows = [
        ("1-2", "don't", "_"),
        ("1", "do", "AUX"),
        ("2", "n't", "PART"),
        ("2.1", "go", "X"),
        ("3", "5 000", "NUM"),
        ("4", "#", "SYM"),
    ]
    path = write(
        "# text = x\n"
        + "".join(f"{n}\t{w}\t_\t{t}\t{t.lower()}\t_\t0\t_\t_\t_\n" for n, w, t in rows)
    )
    assert read_conll(path) == ([["do", "n't", "5 000", "#"]], [["AUX", "PART", "NUM", "SYM"]])
    assert read_conll(path, "xpos") == read_conll(path, 4) != read_conll(path, 3)


def test_money(write):
    assert read_labeled(write("text;price\na b ;1 200,50 €\nc;-3"), numeric=True) == (
        ["a b", "c"],
        [1200.5, -3],
    )
    with pytest.raises(ValueError, match=r"line 3: the column mixes \$ and £"):
        read_labeled(write("text,price\na,$1\nb,£2"), numeric=True)
    with pytest.raises(ValueError, match=r"line 3: .* total"):
        read_labeled(write("text,price\na,1\nTotal,1"), numeric=True)


@pytest.mark.parametrize("row", [0, 2])
@pytest.mark.parametrize("odd", [("how do I pay my bill", "question"), ("Question", "a")])
def test_a_label_that_is_a_column_name_makes_no_header(write, row, odd):
    rows = [(f"text number {n}", "ab"[n % 2]) for n in range(6)] + [
        ("what is this for", "question")
    ]
    rows.insert(row, odd)
    texts, labels = map(list, zip(*rows, strict=True))
    # A first row of single words could as well be a header.
    with pytest.raises(ValueError, match="header=") if rows[0][0] == "Question" else nullcontext():
        assert read_labeled(write(table(header=(), texts=texts, labels=labels))) == (texts, labels)


def test_lists_from_pandas_and_grouped_thousands(write):
    assert read_labeled(write("""text,label\na,"['x', ""it's""]"\nb,[]"""))[1] == [
        ["x", "it's"],
        [],
    ]
    assert read_labeled(write("text,label\na,250.000\nb,1.250.000"), numeric=True)[1] == [
        250e3,
        1250e3,
    ]
    with pytest.raises(ValueError, match=r"could be 1\.811 or 1811"):
        read_labeled(write("text;label\na;888\nb;1.811"), numeric=True)


def test_numbered_tokens_and_a_header_line(write):
    assert read_conll(write("1 EU B-ORG\n2 says O\n")) == read_conll(
        write("word tag\nEU B-ORG\nsays O\n")
    )


def test_a_fasttext_label_ends_only_at_an_ascii_space(write):
    path = write("__label__東京\u3000都 一つ\n" * 2 + "__label__a\u00a0b\ttwo\n", "t.txt")
    assert read_labeled(path) == (["一つ", "一つ", "two"], ["東京\u3000都"] * 2 + ["a\u00a0b"])


@pytest.mark.parametrize(
    "content",
    [
        "id\ttoken\ttag\n1\tEU\tB-ORG\n2\tsays\tO\n",
        "Nr\tWort\tKlasse\n0\tEU\tB-ORG\n1\tsays\tO\n",
        "sentence_id\tword_id\tword\tlabel\n7\t40\tEU\tB-ORG\n7\t41\tsays\tO\n",
        "7\t40\tEU\tB-ORG\n7\t41\tsays\tO\n",
    ],
)
def test_row_numbers_are_never_the_tokens(write, content):
    assert read_conll(write(content)) == ([["EU", "says"]], [["B-ORG", "O"]])


@pytest.mark.parametrize("line", ["\tO", " O", " \tO"])
def test_a_line_with_no_token_is_skipped(write, line):
    with pytest.warns(UserWarning, match="line 2: skipped"):
        assert read_conll(write(f"a\tO\n{line}\nb\tB-X\n")) == ([["a", "b"]], [["O", "B-X"]])


def test_a_column_with_far_more_spans_is_pointed_out(write):
    path = write("1 Real B-ORG O\n2 Madrid I-ORG B-LOC\n\n" + "1 Ada B-PER O\n2 won O O\n\n" * 5)
    with pytest.raises(ValueError, match="column 3 has 1 spans, and column 2 has 6"):
        read_conll(path)
    assert read_conll(path, 3)[1][0] == ["O", "B-LOC"]
    assert read_conll(write("EU B-NP B-ORG\n" + "it B-NP O\n" * 9))[1][0][0] == "B-ORG"


def test_the_tag_may_come_first(write):
    path = write("B-PER\tAda\nO\twon\n")
    with pytest.raises(ValueError, match="column 0 has 1"):
        read_conll(path)
    assert read_conll(path, 0) == ([["Ada", "won"]], [["B-PER", "O"]])


def test_numbers_can_end_sentences(write):
    path = write("sentence\tword\ttag\n" + "".join(f"{n // 3}\tw\tO\n" for n in range(9)))
    assert read_conll(path)[0] == [["w"] * 3] * 3


def test_labels_that_were_rejected_are_not_learned(write):
    rows = ("text,label,answer", "a b,x,accept", "c d,y,reject", "e f,y,ignore")
    with pytest.warns(UserWarning, match="2 rows were rejected"):
        assert read_labeled(write("\n".join(rows))) == (["a b"], ["x"])
    assert len(read_labeled(write("\n".join(rows)), label="answer")[0]) == 3
