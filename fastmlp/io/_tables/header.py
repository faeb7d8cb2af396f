"""Finds a table's header, below any title, or finds that it has none.

A row is a header if its cells name what is below them, and data if they resemble it. A row that
does both, or neither, is left for the user to decide, since a wrong guess loses or invents a row.
"""

import re
from collections import Counter
from collections.abc import Collection

from fastmlp.io._tables.columns import TEXT_NAMES, USUAL_NAMES, is_prose
from fastmlp.io._tables.numbers import is_number

TITLE_ROWS = 20


def _vocabulary(words: str) -> set[str]:
    return set(words.split())


# Words that head a column of texts. Many could also be a label, so they count only above prose.
_TEXT_WORDS = TEXT_NAMES | _vocabulary(
    "abstract answer article caption complaint desc doc email essay feedback headline input lyric "
    "mail msg narrative news note paragraph passage phrase plot post prompt quote request response "
    "sms statement story subject summary synopsis ticket title transcript txt utt "
    "commentaire comentario frase kommentar nachricht satz tekst testo texte texto "
    "текст отзыв 文本 评论 内容 テキスト 本文"
)
# Words that head a column of labels, and are hardly ever a label themselves.
_LABEL_WORDS = _vocabulary(
    "label class category categories intent sentiment target y polarity cls lbl "
    "categoria categoría catégorie classe etiqueta kategorie klasse метка 标签 类别 ラベル"
)
# Words that are common in headers, but prove nothing alone.
_OTHER_WORDS = USUAL_NAMES | _vocabulary(
    "author clean cleaned code col column consumer country created customer data date department "
    "domain emotion full genre group id idx index is issue item key kind lang language level "
    "location mood movie name nationality number original outcome output price priority "
    "product queue raw result source split star status surname team time type unnamed url "
    "user value word year"
)
_WORDS = _TEXT_WORDS | _LABEL_WORDS | _OTHER_WORDS

# Names such as review_body, reviewBody and v2, which are not how people write.
_IDENTIFIER = re.compile(r"[\w.]*([^\W_]_[^\W_]|[a-z][A-Z]|[A-Za-z]\d)[\w.]*")
_DIGITS = re.compile(r"\d+")
_MISSING = {"", "na", "n/a", "nan", "null", "none", "-", "?"}
# A column's name seldom has this many words.
_SENTENCE_WORDS = 4
# With fewer rows below it, a column may hold only numbers, or only a few classes, by chance.
_ENOUGH_ROWS = 10
# A column is a fixed set of classes if at most this fraction of its rows hold a value seen once.
_FEW_NEW_VALUES = 0.02
# Evidence for a header is counted in points. This many prove a header, and a weak sign gives one.
_PROOF = 2


def names_in(cells: Collection[str], names: Collection[str]) -> int:
    """Return how many cells hold one of these lower-case names."""
    return sum(cell.strip().casefold() in names for cell in cells)


def _words(cell: str) -> list[str]:
    """Split a name into lower-case words, and make the known ones singular."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).casefold())
    return [word[:-1] if word.endswith("s") and word[:-1] in _WORDS else word for word in words]


def _form(cell: str) -> tuple[bool, bool, bool]:
    """Return whether a cell is capitalised, is ASCII, and is an identifier."""
    return cell[:1].isupper(), cell.isascii(), bool(_IDENTIFIER.fullmatch(cell))


class _Column:
    """A cell that may be a column's name, and the values below it."""

    def __init__(self, cell: str, below: list[str]) -> None:
        self.cell = cell
        self.below = below
        n_words = len(cell.split())
        self.is_sentence = n_words >= _SENTENCE_WORDS or len(cell) > 40
        self.words = [] if self.is_sentence else _words(cell)
        self.has_known_word = not _WORDS.isdisjoint(self.words)
        self.could_be_name = (
            not self.is_sentence
            and not re.search(r"[?!,\"]|\.$", cell)
            and (n_words < 2 or self.has_known_word or cell.istitle())
        )
        self.is_known = self.could_be_name and bool(self.words) and _WORDS.issuperset(self.words)
        self.has_numbers = bool(below) and all(map(is_number, below))
        # "ticket 1" resembles "ticket 2", since they differ only in their digits.
        is_numbered_alike = bool(_DIGITS.search(cell)) and any(
            _DIGITS.sub("0", cell) == _DIGITS.sub("0", value) for value in below
        )
        self.is_like_data = (
            cell in below or is_numbered_alike or (self.has_numbers and is_number(cell))
        )
        self.has_prose = not self.has_numbers and is_prose(below)

    def has_fixed_classes(self) -> bool:
        """Return whether a row of data would be very unlikely to bring a new value."""
        seen_once = sum(count == 1 for count in Counter(self.below).values())
        return len(self.below) >= _ENOUGH_ROWS and seen_once <= _FEW_NEW_VALUES * len(self.below)

    def has_new_form(self) -> bool:
        """Return whether the cell is written unlike every value, as in capitals or script."""
        return bool(self.below) and _form(self.cell) not in map(_form, self.below)

    def is_only_question(self) -> bool:
        """Return whether the cell asks something, as a survey's header does, and no value does."""
        ends = ("?", ":")
        return self.cell.endswith(ends) and not any(value.endswith(ends) for value in self.below)

    def heads_numbers(self) -> bool:
        """Return whether the cell is a word above numbers, or is empty above row numbers."""
        if self.is_like_data or not self.has_numbers:
            return False
        if self.cell.casefold() in _MISSING:
            return not self.cell and len(set(self.below)) == len(self.below) > 1
        return len(set(self.below)) > 1 or len(self.below) >= _ENOUGH_ROWS


def _columns(rows: list[list[str]], n: int) -> list[_Column]:
    """Return the columns as they would be if row `n` were the header."""
    # Files that were joined repeat their header.
    later = [row for row in rows[n + 1 :] if row != rows[n]]
    columns = [
        _Column(cell, [row[at] for row in later if at < len(row) and row[at]])
        for at, cell in enumerate(rows[n])
    ]
    # `is_prose` rejects a column with many duplicates. The column with the most text is therefore
    # judged again without them.
    longest = max(columns, key=lambda column: sum(map(len, column.below)))
    longest.has_prose |= not longest.has_numbers and is_prose(list(set(longest.below)))
    return [column for column in columns if column.cell or column.below]


def _header_points(columns: list[_Column], wanted: set[str]) -> int:
    """Add up the evidence that the cells name their columns. A cell like the data gives none."""
    any_prose = any(column.has_prose for column in columns)
    all_names = all(column.could_be_name for column in columns)
    unlike_data = [column for column in columns if not column.is_like_data]
    points = 0
    for column in unlike_data:
        name = column.cell.casefold()
        says_text = not _TEXT_WORDS.isdisjoint(column.words)
        says_label = not _LABEL_WORDS.isdisjoint(column.words)
        # "question" above single words, beside a column of sentences, is likely to be a label.
        is_misplaced = name in _TEXT_WORDS and any_prose and not column.has_prose
        if name == "text" and all_names and column is columns[0]:
            # Too many tables begin like this to doubt it, even where the texts are single words.
            is_misplaced = False
        if column.heads_numbers():
            points += 1 + column.has_known_word
        if name in wanted and (all_names or not is_misplaced):
            points += _PROOF
        elif is_misplaced or not column.could_be_name:
            continue
        elif name == "text":
            is_only_prose = [other for other in columns if other.has_prose] == [column]
            points += _PROOF if all_names or is_only_prose else 1
        elif column.has_prose:
            is_identifier = _IDENTIFIER.fullmatch(column.cell) and column.has_new_form()
            points += bool(is_identifier or (says_text and column.is_known))
        elif says_label:
            points += column.is_known + (name in ("label", "labels"))
        elif len(columns) > 1 and not column.has_numbers and column.has_fixed_classes():
            points += (column.has_known_word and not says_text) or column.has_new_form()
    known = sum(column.is_known for column in unlike_data)
    if known >= 2 or (known == len(columns) == 1):
        points += _PROOF
    return points


def _is_header(columns: list[_Column], points: int) -> bool | None:
    """Return whether the row is a header, or None if it could be either."""
    all_names = all(column.could_be_name for column in columns)
    is_like_data = any(column.is_like_data for column in columns)
    if points >= _PROOF or (points and all_names and not is_like_data):
        return True
    if points:
        return None
    if is_like_data:
        # In the header "inbox,spam", the second name is also a class in its column. Only the other
        # cell can show that the row may be a header.
        return None if all_names and any(map(_stands_out, columns)) else False
    if len(columns) == 1:
        return None if all_names else False
    # A sentence beside an unseen label is data, unless the sentence reads as a survey's question,
    # or the other cell could be a column's name.
    is_row = any(column.is_sentence for column in columns) and not any(
        column.is_only_question()
        or column.is_known
        or (not column.is_sentence and (column.has_fixed_classes() or column.has_new_form()))
        for column in columns
    )
    return False if is_row else None


def _stands_out(column: _Column) -> bool:
    """Return whether a cell is more like a name than any of the values below it are."""
    if column.is_like_data:
        return False
    is_shortest = all(len(value.split()) > len(column.cell.split()) for value in column.below)
    return column.is_known or (column.has_prose and is_shortest)


def find_header(rows: list[list[str]], wanted: set[str]) -> tuple[int, bool | None]:
    """Return the first row below any title, and whether it is a header, or None if in doubt.

    `wanted` are the lower-case names of the columns that are wanted.
    """
    rows = [[cell.strip() for cell in row] for row in rows]
    names = wanted | USUAL_NAMES
    # A title fills one cell, where the rows of a table fill more.
    candidates = [n for n, row in enumerate(rows[:TITLE_ROWS]) if sum(map(bool, row)) > 1] or [0]
    if candidates[0] and names_in(rows[0], names) and not names_in(rows[candidates[0]], names):
        candidates = [0]
    first = _columns(rows, candidates[0])
    points = _header_points(first, wanted)
    # pandas numbers the columns of a frame that has no names.
    numbered = [column.cell for column in first if column.cell]
    if numbered == list(map(str, range(len(numbered)))) and any(c.has_prose for c in first):
        return candidates[0], True
    # Some titles fill two cells. A later row is the header only if it is proved to be.
    if points < _PROOF and not any(column.is_like_data for column in first):
        for n in candidates[1:]:
            columns = _columns(rows, n)
            if any(column.is_like_data for column in columns):
                break
            has_name = names_in(rows[n], names) and all(c.could_be_name for c in columns)
            if has_name and _header_points(columns, wanted) >= _PROOF:
                return n, True
    return candidates[0], _is_header(first, points)
