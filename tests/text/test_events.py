"""Event logs as sequences."""

import csv
import json
import random
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pytest

import fastmlp
from fastmlp import Corpus, Word2Vec, workflows
from fastmlp.cli import main
from fastmlp.text import _counting
from fastmlp.text._events import log, sorting

COLUMNS = {"text": "item", "group": "user", "order": "time"}
ROWS = [
    ("bo", "Green Tea 0.5l", 10),
    ("al", "007", 3),
    ("bo", "Milk, whole", 9),
    ("al", "NA", 3),
    ("al", "7", 1),
]
SEQUENCES = [["Milk, whole", "Green Tea 0.5l"], ["7", "007", "NA"]]


def write(path, rows, names=("user", "item", "time")):
    path.parent.mkdir(exist_ok=True, parents=True)
    if path.suffix == ".csv":
        with open(path, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([names, *rows])
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(dict(zip(names, r, strict=True))) + "\n" for r in rows))
    elif path.suffix == ".parquet":
        pytest.importorskip("pyarrow.parquet").write_table(frame("pyarrow", rows, names), path)
    else:
        pytest.importorskip("python_calamine")
        book = pytest.importorskip("openpyxl").Workbook()
        for row in [names, *rows]:
            book.active.append(row)
        book.save(path)
    return path


def frame(library, rows, names=("user", "item", "time")):
    module = pytest.importorskip(library)
    columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    return module.table(columns) if library == "pyarrow" else module.DataFrame(columns)


@pytest.fixture(params=["csv", "jsonl", "parquet", "xlsx", "pandas", "polars", "pyarrow"])
def table(request, tmp_path):
    if request.param in ("pandas", "polars", "pyarrow"):
        return lambda rows: frame(request.param, rows)
    return lambda rows: write(tmp_path / f"log.{request.param}", rows)


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(log, "BATCH_ROWS", 37)
    monkeypatch.setattr(sorting, "RUN_ROWS", 64)
    monkeypatch.setattr(sorting, "BLOCK_ROWS", 8)
    monkeypatch.setattr(_counting, "TABLE_BYTES", 12_000)


def test_items_are_taken_as_given(table):
    corpus = Corpus(table(ROWS), **COLUMNS)
    assert list(corpus) == SEQUENCES
    assert (corpus.n_sentences, corpus.n_tokens, corpus.encoded.longest_sentence) == (2, 5, 3)


def test_rows_keep_their_order_without_an_order_column(table):
    corpus = Corpus(table(ROWS), text="item", group="user")
    assert list(corpus) == [["Green Tea 0.5l", "Milk, whole"], ["007", "NA", "7"]]


def test_integers_stay_integers_and_rows_with_gaps_are_counted(table):
    rows = [(1, 5, 2), (None, 6, 1), (1, None, 3), (1, -7, 1), (None, 8, 2), (1, 9, None)]
    message = "4 of the log's 6 rows: 2 with no group, 1 with no item, 1 with no order"
    with pytest.warns(UserWarning, match=message):
        (sequence,) = Corpus(table(rows), **COLUMNS)
    assert sequence == [-7, 5]
    assert set(map(type, sequence)) == {int}


def test_typed_dates_are_in_order(table, request):
    times = [datetime(2020, 1, 10), datetime(2020, 1, 9, 23, 59, 59), datetime(1999, 12, 31, 1)]
    times = list(map(str, times)) if "jsonl" in request.node.name else times
    assert list(Corpus(table([(1, n, t) for n, t in enumerate(times)]), **COLUMNS)) == [[2, 1, 0]]


@pytest.mark.parametrize(
    ("items", "keys"),
    [
        (["5", "6.0"], [5, 6]),
        (["5", "007"], ["5", "007"]),
        (["5.0", "85167B"], ["5.0", "85167B"]),
        (["5", str(2**63)], ["5", str(2**63)]),
    ],
)
def test_the_whole_column_decides_whether_digits_are_integers(items, keys, tmp_path, little_memory):
    rows = [(1, items[0], 0)] * 100 + [(1, items[1], 1)]
    corpus = Corpus(write(tmp_path / "log.csv", rows), **COLUMNS)
    assert corpus.most_common() == [(keys[0], 100), (keys[1], 1)]


def test_typed_strings_stay_strings():
    assert list(Corpus(frame("pandas", [(1, "5", 1), (1, "6", 2)]), **COLUMNS)) == [["5", "6"]]
    assert list(Corpus(frame("pandas", [(1, 5, 1), (1, "6B", 2)]), **COLUMNS)) == [["5", "6B"]]
    as_bytes = frame("pyarrow", [(1, b"tea", 1), (1, b"\xff\x01", 2)])
    assert list(Corpus(as_bytes, **COLUMNS)) == [["tea", "ff01"]]


def test_markers_of_missing_values_make_no_group(tmp_path):
    rows = [
        ("NULL", 1, 1),
        ("NULL", 2, 2),
        (" ", 3, 1),
        ("a", "NA", 1),
        ("a", 4, 2),
        ("a", 5, "NA"),
    ]
    with pytest.warns(UserWarning, match="3 with no group, 1 with no item, 1 with no order"):
        assert list(Corpus(write(tmp_path / "log.csv", rows), **COLUMNS)) == [[4]]
    with pytest.raises(ValueError, match="every row of the log lacks a value: 2 with no group"):
        Corpus(write(tmp_path / "log.csv", rows[:2]), **COLUMNS)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_large_ids_keep_their_digits_or_are_refused(library):
    rows = [(2**60, 1, 2**60 + 1), (2**60 + 1, 2, 0), (2**60, 3, 2**60), (None, 4, None)]
    if library == "pandas":
        with pytest.raises(ValueError, match=r"row 0: 'user' is .* too large"):
            Corpus(frame(library, rows), **COLUMNS)
    else:
        with pytest.warns(UserWarning, match="1 with no group"):
            assert list(Corpus(frame(library, rows), **COLUMNS)) == [[3, 1], [2]]


def test_groups_are_joined_across_shards_of_any_format(tmp_path):
    write(tmp_path / "log/day=2/a.csv", [("17.0", 3), ("18", 5)], ("user", "item"))
    write(tmp_path / "log/day=10/b.jsonl", [(4, 17), (6, 18)], ("item", "user"))
    write(tmp_path / "log/day=9/c.csv", [], ("user", "item"))
    for source in (tmp_path / "log", str(tmp_path / "log/*/*")):
        assert list(Corpus(source, text="item", group="user", order="day")) == [[3, 4], [5, 6]]
    assert list(Corpus(tmp_path / "log", group=["user", "day"])) == [[4], [6], [3], [5]]


def test_several_columns_order_in_turn(tmp_path):
    rows = [
        (1, 0, "2020-01-02", "9:00"),
        (1, 1, "2020-01-01", "10:00"),
        (1, 2, "2020-01-01", "9:30"),
    ]
    path = write(tmp_path / "log.csv", rows, ("user", "item", "date", "clock"))
    assert list(Corpus(path, group="user", order="date,clock")) == [[2, 1, 0]]


@pytest.mark.parametrize("n_groups", [1, 7, 5000])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_log_larger_than_memory_gives_the_same(n_groups, is_sorted, tmp_path, little_memory):
    draw = random.Random(0).randrange
    rows = [(f"u{draw(n_groups)}", f"i {draw(600)}", draw(50)) for _ in range(1500)]
    rows = sorted(rows, key=lambda row: row[::2]) if is_sorted else rows
    groups = {}
    for row in rows:
        groups.setdefault(row[0], []).append(row)
    expected = [[r[1] for r in sorted(group, key=lambda r: r[2])] for group in groups.values()]
    corpus = Corpus(write(tmp_path / "log.csv", rows), **COLUMNS, cache_dir=tmp_path / "cache")
    assert list(corpus) == expected
    assert corpus.n_sentences == len(expected)
    assert corpus.encoded.longest_sentence == max(map(len, expected))


def in_order(values, tmp_path=None, library="pandas"):
    """Return whether the values, given last first, come out first to last."""
    rows = [(1, n, value) for n, value in enumerate(values)][::-1]
    source = write(tmp_path / "log.csv", rows) if tmp_path else frame(library, rows)
    return list(Corpus(source, **COLUMNS)) == [list(range(len(values)))]


@pytest.mark.parametrize(
    "values",
    [
        ["-3", "1e-3", "0.5", "9", "10", "1.5E+3"],
        ["1700000000000000001", "1700000000000000002", "18446744073709551614", str(2**64 - 1)],
        ["999999999999999998", "999999999999999999", "1000000000000000000"],
        ["1700000000.000000001", "1700000000.000000002", "1700000000.1", "1700000001"],
        ["9,5", "10,25", "11"],
        ["999", "1,000", "1,000,000"],
        ["2020-01-09", "2020-01-09T00:00:00.000000001", "2020-01-09 00:00:00.1", "2020/1/10 8:26"],
        ["2020-01-01T12:00+05:30", "2020-01-01T07:00Z", "2020-01-01 03:00:00-0500"],
        ["2020-01-01 08:00:00 UTC", "2020-01-01 08:00:01+00", "20200101T080002Z"],
        ["12/1/2010 8:26", "12/1/2010 10:03", "12/13/2010 0:00", "1/4/2011 9:00"],
        ["0001-01-01", "1999-01-01", "9999-12-31"],
        ["1/1/0001", "1/13/1999"],
        ["2/1/2010", "13/1/2010", "1/2/2010"],
        ["31.12.99", "13.01.00", "01.02.00"],
        ["1/13/21 12:05 AM", "1/13/21 9:00 AM", "1/13/21 12:00 PM", "1/13/21 1:00\u202fpm"],
        ["12/1/2010 8:26", "12/2/2010 7:00"],  # Both readings give this order.
        ["9 Dec 2010", "10-DEC-10", "Jan 2, 2011 8:00 PM", "February 1, 2011"],
        ["10/Oct/2000:13:55:36 -0700", "Wed, 11 Oct 2000 01:00:00 GMT"],
        ["9:59:59", "10:00:00", "1 day, 0:00:00"],
    ],
    ids=lambda values: values[0],
)
def test_text_is_ordered_by_its_meaning(values, tmp_path):
    assert in_order(values, tmp_path)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_typed_values_are_ordered(library):
    east = timezone(timedelta(hours=5))
    for values in (
        [date(1969, 12, 31), date(2020, 1, 9), date(2020, 1, 10)],
        [datetime(2020, 1, 1, 12, tzinfo=east), datetime(2020, 1, 1, 8, tzinfo=UTC)],
        [timedelta(seconds=-1), timedelta(seconds=9), timedelta(days=10)],
        [Decimal("9.5"), Decimal("10.0")],
        [-(2**62) - 1, -(2**62), 2**62, 2**62 + 1],
        [1e-30, 2e-30, 1e30],
    ):
        assert in_order(values, library=library), values
    times = np.array([2**60 + 1, 2**60], "M8[ns]")
    module, columns = pytest.importorskip(library), {"user": [1, 1], "item": [1, 0], "time": times}
    source = module.table(columns) if library == "pyarrow" else module.DataFrame(columns)
    assert list(Corpus(source, **COLUMNS)) == [[0, 1]]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1/2/2010", "2/1/2010"], "line 3: .*month/day/year or day/month/year.*to_datetime"),
        (["25/12/10", "13/01/11"], "day/month/year or year/month/day"),
        (["1/13/2010", "13/1/2010"], "line 2: .*day first, but .*line 3: .*month first"),
        (["13/13/2010", "1/1/2010"], "line 3: .*no such date"),
        (["2021-02-29", "2021-02-28"], "line 3: .*no such date"),
        (["2021-02-01 08:61", "2021-02-28"], "line 3: .*no such date or time"),
        (["2020-01-01 08:00", "2020-01-01 09:00Z"], "without a time zone.*with a time zone"),
        (["2010-01-12", "12/13/2010"], "cannot be put in order"),
        (["40513", "2010-12-01"], "a number.*cannot be put in order"),
        (["step 9", "step 10"], "line 2: 'time' is 'step 10', which is no number"),
        (["999", "1.000"], "could be 1 or 1000"),
    ],
)
def test_an_order_that_is_unclear_is_refused(values, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        in_order(values, tmp_path)


def test_a_late_row_settles_the_dates(tmp_path, little_memory):
    values = [f"{day}/{month}/2010" for month in range(1, 13) for day in range(1, 13)]
    assert in_order(["31/12/2009", *values], tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": "item", "order": "time"}, "needs group="),
        ({**COLUMNS, "tokenize": True}, "leave out tokenize"),
        ({"group": "user", "text": False}, "leave out text=False"),
        ({"group": "user"}, "which one column holds the items"),
        ({"group": "user", "text": "user"}, "both text and group"),
        ({"group": [], "text": "item"}, "group columns is empty"),
        ({**COLUMNS, "group": "client"}, "no columns called 'client'.*--group"),
    ],
)
def test_bad_options_are_refused(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        Corpus(write(tmp_path / "log.csv", ROWS), **options)


def test_other_sources_and_cells_are_refused(tmp_path):
    with pytest.raises(TypeError, match="files or a data frame"):
        Corpus([["a", "b"]], group="user")
    with pytest.raises(ValueError, match=r"line 1: 'item' is .*each row is one event"):
        Corpus(write(tmp_path / "log.jsonl", [(1, ["a"], 1)]), **COLUMNS)


def test_a_log_is_saved_and_pruned_as_any_corpus(tmp_path):
    path = write(tmp_path / "log.csv", ROWS)
    Corpus(path, **COLUMNS).save(tmp_path / "corpus")
    assert list(Corpus.load(tmp_path / "corpus")) == SEQUENCES
    assert len(Word2Vec(tmp_path / "corpus", min_count=1, sample=0, workers=1).wv) == 5
    rare = Corpus(write(path, [*ROWS, ("cy", "7", 1)]), **COLUMNS, min_count=2)
    assert (list(rare), rare.n_tokens) == ([["7"], ["7"]], 6)


def test_a_run_on_a_log_resumes(tmp_path):
    path = write(tmp_path / "log.csv", ROWS * 20)
    options = {"sample": 0, "workers": 1, "checkpoint": tmp_path / "run"}
    first = Word2Vec(Corpus(path, **COLUMNS), **options)
    with pytest.warns(UserWarning, match="had finished"):
        again = Word2Vec(Corpus(path, **COLUMNS), resume=True, **options)
    assert np.array_equal(first.wv.vectors, again.wv.vectors)


def test_embed_keeps_keys_with_spaces_or_stops_before_training(tmp_path, monkeypatch):
    inputs = [str(write(tmp_path / "log.csv", ROWS * 20))]
    for name in ("items.model", "items.txt"):
        workflows.embed(inputs, str(tmp_path / name), **COLUMNS, sample=0, workers=1)
        assert len(workflows.similar(str(tmp_path / name), "Green Tea 0.5l")) == 4
    assert "Milk, whole" in fastmlp.load(tmp_path / "items.model").wv
    monkeypatch.delattr(Word2Vec, "train")
    with pytest.raises(ValueError, match=r"would not survive.*\.model"):
        workflows.embed(inputs, str(tmp_path / "items.bin"), **COLUMNS)


def test_a_log_may_be_several_frames(tmp_path):
    pd = pytest.importorskip("pandas")
    parts = [frame("pandas", ROWS[:2]), frame("polars", ROWS[2:])]
    assert list(Corpus(parts, **COLUMNS)) == list(Corpus(iter(parts), **COLUMNS)) == SEQUENCES
    write(tmp_path / "log.csv", ROWS)
    options = {"chunksize": 2, "dtype": {"item": str}, "keep_default_na": False}
    with pd.read_csv(tmp_path / "log.csv", **options) as chunks:
        assert list(Corpus(chunks, **COLUMNS)) == SEQUENCES
    with pytest.raises(TypeError, match="only data frames or only files"):
        Corpus([parts[0], tmp_path / "log.csv"], **COLUMNS)
    with pytest.raises(TypeError, match="DataFrame"):
        Corpus(parts[0].to_dict("list"), **COLUMNS)


def test_zoned_times_in_pandas_are_sorted_by_instant_when_the_clocks_go_back():
    pd = pytest.importorskip("pandas")
    times = pd.to_datetime(["2024-10-27 01:10Z", "2024-10-27 00:50Z"]).tz_convert("Europe/Berlin")
    events = pd.DataFrame({"user": 1, "item": ["second", "first"], "time": times})
    assert list(Corpus(events, **COLUMNS)) == [["first", "second"]]


def test_a_model_says_that_the_columns_go_to_a_corpus():
    with pytest.raises(TypeError, match=r"Word2Vec\(Corpus\(source, text="):
        Word2Vec("events.csv", **COLUMNS)


def test_column_names_are_not_taken_for_a_sentence(tmp_path):
    pd = pytest.importorskip("pandas")
    write(tmp_path / "log.csv", ROWS)
    with pd.read_csv(tmp_path / "log.csv", chunksize=2) as chunks:
        for source in ([frame("pandas", ROWS)], chunks):
            with pytest.raises(TypeError, match="a data frame is not a sentence"):
                Corpus(source)


@pytest.mark.filterwarnings("ignore:Determining the column names")
def test_a_lazy_frame_is_refused_with_advice():
    with pytest.raises(TypeError, match="collect"):
        Corpus(frame("polars", ROWS).lazy(), **COLUMNS)


def test_the_command_takes_whole_baskets_as_the_context(tmp_path):
    write(tmp_path / "log.csv", ROWS)
    output = str(tmp_path / "items.model")
    flags = ["--text=item", "--group=user", "--window=all", "--min-count=1", "--sample=0"]
    main(["embed", str(tmp_path / "log.csv"), *flags, "-o", output])
    assert Word2Vec.load(output).window is None
    assert "_summed" not in workflows.describe_model(output)
