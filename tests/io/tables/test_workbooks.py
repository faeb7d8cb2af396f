"""Excel workbooks: faulty cells, numbers as they are shown, and which sheet is read."""

import json
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest

from fastmlp import Corpus, TextClassifier
from fastmlp.io import read_labeled, read_spans

HEADER = ("text", "label")
GOOD = [HEADER, ("good film", "a"), ("bad film", "b")]


@pytest.fixture
def workbook(tmp_path):
    """Save sheets of rows. `edit` changes the XML, to write what other programs do."""

    def workbook(rows=GOOD, *, formats=(), edit=lambda xml: xml, **others):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, cells in (others | {"Data": rows}).items():
            sheet = book.create_sheet(title)
            for row in cells:
                sheet.append(row)
        for cell, code in dict(formats).items():
            sheet[cell].number_format = code
        book.save(path := tmp_path / "t.xlsx")
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name).decode() for name in archive.namelist()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, xml in parts.items():
                archive.writestr(name, edit(xml))
        return path

    return workbook


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*GOOD, ("=A2&A3", "a")], "cell A4 holds a formula with no stored value"),
        ([*GOOD, ("#NAME?", "a")], r"cell A4 holds the error #NAME\?"),
        ([*GOOD, ("=A2", "=B2")], "cell A4 holds a formula"),
        ([*GOOD, *GOOD[1:] * 400, ("fine", "#N/A")], "cell B804 holds the error #N/A"),
        ([(), *([None] * 26 + list(row) for row in [*GOOD, ("so", "#REF!")])], "cell AB5 "),
    ],
)
def test_a_faulty_cell_that_is_used_is_named(workbook, rows, message):
    with pytest.raises(ValueError, match=f"t.xlsx: {message}"):
        read_labeled(workbook(rows))


def test_every_reader_names_a_faulty_cell(workbook, run, tickets):
    path = workbook([HEADER, ("Ann left", '[[0, 3, "PER"]]'), ("#NAME?", "[]")])
    for read in (read_spans, lambda path: list(Corpus(path))):
        with pytest.raises(ValueError, match="cell A3"):
            read(path)
    TextClassifier(max_iter=1).fit(*tickets).save("m")
    assert "cell A3" in run("predict", "m", path)[2]


def test_cells_that_do_not_say_where_they_are(workbook):
    path = workbook([*GOOD, ("so", "#REF!")], edit=lambda xml: re.sub(r' r="\w+"', "", xml))
    with pytest.raises(ValueError, match="cell B4"):
        read_labeled(path)


def test_a_formula_far_from_the_table_is_refused_at_once(workbook):
    far = '<row r="1000000"><c r="XFD1000000"><f>A1</f></c></row></sheetData>'
    with pytest.raises(ValueError, match="spans over 100,000,000 cells"):
        read_labeled(workbook(edit=lambda xml: xml.replace("</sheetData>", far)))


def test_a_formulas_stored_value_is_read_unless_it_is_a_placeholder(workbook):
    def stored(value, kind="n", calculated=False):
        def edit(xml):
            xml = xml.replace('fullCalcOnLoad="1"', "") if calculated else xml
            cell = f'<c r="A4" t="{kind}"><f>A2</f><v>{value}</v></c>'
            return re.sub(r'<c r="A4".*?</c>', cell, xml)

        return read_labeled(workbook([*GOOD, ("=A2", "a")], edit=edit))[0][-1]

    assert stored("good film", "str") == "good film"
    assert stored("", "str") == ""
    assert stored(0, calculated=True) == "0"
    with pytest.raises(ValueError, match="cell A4 holds a formula"):
        stored(0)


def test_unused_cells_pass_through(workbook, run, tickets):
    ids = [1234567890123456, 0.1 + 0.25, 1e-7, 1e20, "#DIV/0!", "=1+1", "two\nlines", 42]
    rows = [("id", "text", "label"), *((own, "refund", "a") for own in ids)]
    path = workbook(rows, edit=lambda xml: xml.replace("<v>42<", "<v>9999999999999999<"))
    assert read_labeled(path)[0] == ["refund"] * len(ids)
    TextClassifier(max_iter=1).fit(*tickets).save("m")
    assert run("predict", "m", path, "-o", "o.jsonl")[0] == 0
    found = [json.loads(line)["id"] for line in Path("o.jsonl").read_text().splitlines()]
    assert found == ["1234567890123456", "0.35", "1e-07", str(10**20), *ids[4:7], "9" * 16]


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (7, "000", "007"),
        (1234, "000", "1234"),
        (21340001, r"00000\-0000", "02134-0001"),
        (7.5, "000", "7.5"),
        (7, "0.00", "7"),
        ("7", "000", "7"),
    ],
)
def test_leading_zeros_are_read_as_shown(workbook, value, code, shown):
    path = workbook([*GOOD, ("so so", value)], formats={"B4": code})
    assert read_labeled(path)[1] == ["a", "b", shown]


@pytest.mark.parametrize("other", [[], [("Exported in May",), ("by Ann",)], [("Exported", "May")]])
def test_a_sheet_of_notes_is_passed_over(workbook, other):
    assert read_labeled(workbook(Notes=other))[1] == ["a", "b"]


@pytest.mark.parametrize(
    "other", [GOOD, GOOD[1:], [("review", "stars"), ("fine", 3)], [("text",), ("fine",)]]
)
def test_a_second_table_needs_a_choice(workbook, other):
    path = workbook(Other=other)
    with pytest.raises(ValueError, match=r"'Other', 'Data'; choose with table="):
        read_labeled(path)
    assert read_labeled(path, table="Data")[1] == ["a", "b"]


def test_named_columns_can_choose_the_sheet(workbook):
    path = workbook(Other=[("review", "stars"), ("fine", 3)])
    assert read_labeled(path, "review", "stars") == (["fine"], ["3"])
