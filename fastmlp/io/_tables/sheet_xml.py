"""Corrects the cells that calamine reads wrongly, from the workbook's XML.

calamine returns an error or an uncalculated formula as an empty cell. It also drops the leading
zeros of a number format, and rounds a long integer to a float.
"""

import posixpath
import re
from typing import IO, Self
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

# The texts of some cells, by row and then by column, both counted from 0.
Corrections = dict[int, dict[int, str]]

_MOST_ROWS = 1 << 24  # Excel allows 2**20, and LibreOffice this many.
_CHUNK_BYTES = 1 << 20
# Chunks overlap by this much, so that a search finds a match that crosses their boundary.
_OVERLAP_BYTES = 100
# Parsing is slow, and is needed only if there may be an error, a formula or a long integer.
_SIGNS = [
    re.compile(sign) for sign in (rb"t=[\"']e[\"']", rb"<f[\s>/]", rb":f[\s>/]", rb"v>-?[0-9]{16}")
]
_LONG_INTEGER = re.compile(r"-?[0-9]{16,}")
_WHOLE = re.compile(r"([0-9]+)(\.0*)?")
# A number format that pads with zeros, as for a postcode: 00000 or 00000-0000.
_PADDED = re.compile(r"0[- 0]*0")
_REFERENCE = re.compile(r"([A-Z]{1,3})[0-9]+")


class FaultyCell(str):
    """An error such as #NAME?, or a formula with no stored value. `problem` names the cell."""

    problem: str

    @classmethod
    def of(cls, text: str, problem: str) -> Self:
        """Return a cell that shows this text."""
        cell = cls(text)
        cell.problem = problem
        return cell


def _padded_styles(styles: ElementTree.Element) -> dict[str, str]:
    """Return the number format of each style that pads with zeros, by the style's number."""
    codes = {
        code.get("numFmtId"): re.sub(r'[\\"]', "", code.get("formatCode", "").split(";")[0])
        for code in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(style): code for style, code in enumerate(used) if _PADDED.fullmatch(code)}


def _padded(digits: str, code: str) -> str:
    digits = digits.zfill(code.count("0"))
    n_extra = len(digits) - code.count("0")
    rest = iter(digits[n_extra:])
    return digits[:n_extra] + "".join(next(rest) if mark == "0" else mark for mark in code)


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _column_letters(number: int) -> str:
    before, last = divmod(number, 26)
    return (_column_letters(before - 1) if before else "") + chr(ord("A") + last)


class _SheetParser:
    """Collects the corrections. If `is_uncalculated`, a formula's value of 0 is a placeholder."""

    def __init__(self, padded: dict[str, str], is_uncalculated: bool) -> None:
        self._padded = padded
        self._is_uncalculated = is_uncalculated
        self._corrections: Corrections = {}
        self._row = self._column = -1
        self._attributes: dict[str, str] = {}
        self._texts: dict[str, str] = {}  # What the cell's elements hold, by their tags.
        self._tag = ""

    def parse(self, file: IO[bytes]) -> Corrections:
        """Read the whole sheet."""
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        parser.ParseFile(file)
        return self._corrections

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._tag = tag = name.rpartition(":")[2]
        # A row or a cell that does not say where it is follows the one before.
        if tag == "row":
            self._row = int(attributes.get("r", self._row + 2)) - 1
            self._column = -1
            if not 0 <= self._row < _MOST_ROWS:
                raise ValueError(f"a sheet has no row {self._row + 1}")
        elif tag == "c":
            found = _REFERENCE.fullmatch(attributes.get("r", ""))
            self._column = _column_number(found[1]) if found else self._column + 1
            self._attributes = attributes
            self._texts = {}
        else:
            self._texts[tag] = ""

    def _text(self, text: str) -> None:
        if self._tag in ("f", "v"):
            self._texts[self._tag] += text

    def _end(self, name: str) -> None:
        self._tag = ""
        if name.rpartition(":")[2] == "c" and (text := self._corrected()) is not None:
            self._corrections.setdefault(self._row, {})[self._column] = text

    def _corrected(self) -> str | None:
        kind = self._attributes.get("t", "n")
        value = self._texts.get("v", "")
        if kind == "e":
            return self._faulty(value, f"holds the error {value}; correct it")
        if "f" in self._texts:
            # A formula may truly give an empty string.
            is_text = "is" in self._texts or (kind == "str" and "v" in self._texts)
            if not is_text and (not value or (value == "0" and self._is_uncalculated)):
                advice = "open the workbook in a spreadsheet program and save it"
                problem = f"holds a formula with no stored value; {advice}"
                return self._faulty("=" + self._texts["f"], problem)
        if kind != "n":
            return None
        code = self._padded.get(self._attributes.get("s", "0"))
        if code and (found := _WHOLE.fullmatch(value)):
            return _padded(found[1], code)
        return value if _LONG_INTEGER.fullmatch(value) else None

    def _faulty(self, text: str, problem: str) -> FaultyCell:
        return FaultyCell.of(text, f"cell {_column_letters(self._column)}{self._row + 1} {problem}")


def _has_signs(file: IO[bytes]) -> bool:
    chunk = b""
    while more := file.read(_CHUNK_BYTES):
        chunk = chunk[-_OVERLAP_BYTES:] + more
        if any(sign.search(chunk) for sign in _SIGNS):
            return True
    return False


def corrections_for(file: IO[bytes], sheet_name: str) -> Corrections:
    """Return the cells of a sheet that calamine gives wrongly."""
    with ZipFile(file) as archive:
        # The names of a package's parts are not case-sensitive.
        members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        if "xl/workbook.xml" not in members:
            return {}  # calamine also reads binary workbooks, which have no XML.

        def tree(name: str) -> ElementTree.Element:
            return ElementTree.fromstring(
                archive.read(members[name]) if name in members else "<_/>"
            )

        book = tree("xl/workbook.xml")
        (sheet,) = (tag for tag in book.iterfind("*/{*}sheet") if tag.get("name") == sheet_name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        targets = {
            link.get("Id"): link.get("Target", "") for link in tree("xl/_rels/workbook.xml.rels")
        }
        member = members[posixpath.normpath(posixpath.join("/xl", targets[link]))[1:].lower()]
        padded = _padded_styles(tree("xl/styles.xml"))
        with archive.open(member) as xml:
            if not padded and not _has_signs(xml):
                return {}
        # XlsxWriter stores 0 for every formula, and asks for all of them to be calculated.
        flags = [setting.get("fullCalcOnLoad") for setting in book.iterfind("{*}calcPr")]
        with archive.open(member) as xml:
            return _SheetParser(padded, "1" in flags or "true" in flags).parse(xml)
