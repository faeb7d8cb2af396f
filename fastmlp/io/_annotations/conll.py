"""Tagged sentences: column files with a token on each line, and CoNLL-U."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, groupby, pairwise
from typing import Any

from fastmlp._util.checks import warn
from fastmlp.io._annotations.tag_names import Notation, check_tags, is_span_tag
from fastmlp.io._files.paths import find_files, open_files, refuse_mixed_splits
from fastmlp.io._files.source import Layout, Source

SUFFIXES = (".conll", ".conllu", ".conllup", ".iob", ".iob2", ".bio", ".bioes", ".bmes")

_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_TOKEN_NAMES = {"word", "words", "token", "tokens", "form", "text"}
_TAG_NAMES = {
    "pos",
    "chunk",
    "ner",
    "tag",
    "tags",
    "label",
    "labels",
    "ner_tag",
    "ner_tags",
    "ne",
    "upos",
}
# The layout of a file is detected from this many lines at its start.
_SAMPLE_LINES = 1000
# The last column is not accepted by default if another has over this many times its spans. It then
# probably holds nested entities, which are about a tenth as many as the outer ones.
_FAR_MORE_SPANS = 3
# CoNLL-U Plus names its columns in this comment.
_DECLARATION = re.compile(r"#\s*global\.columns\s*=(.*)")
# In CoNLL-U, an id such as 1-2 marks a contraction, whose words follow it, and an id such as 1.1
# marks an empty node. Neither is a word.
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")
_METADATA = re.compile(r"# (\S+ =( |$)|id |new(doc|par)\b)")


def _fields(line: str) -> list[str]:
    # str.split() would also split at a no-break space, which may be a token or part of one.
    line = line.strip(" \t")
    if "\t" in line:
        fields = line.split("\t")
        return [field.strip(" ") for field in fields] if " " in line else fields
    return list(filter(None, line.split(" "))) if "  " in line else line.split(" ")


def _is_blank(line: str) -> bool:
    return not line.strip() or line.startswith("-DOCSTART-")


def _is_numbering(column: list[str]) -> bool:
    """Return whether a column numbers the tokens, the rows or the sentences."""
    if column and all(re.fullmatch(r"\d+-\d+", cell) for cell in column):
        return True  # Each cell numbers a sentence and a token, or gives a range of characters.
    column = [cell for cell in column if not _NOT_A_WORD.fullmatch(cell)]
    if not all(cell.isdecimal() and len(cell) < 19 for cell in column):
        return False
    steps = [int(after) - int(before) for before, after in pairwise(column)]
    return ("1", "2") in pairwise(column) or 2 * sum(n in (0, 1) for n in steps) > len(steps)


def _marks_entities(column: list[str]) -> bool:
    # Many files have a column of syntactic chunks too. Chunks always outnumber entities, so that
    # column must not count as a rival.
    n_tags = sum(map(is_span_tag, column))
    return n_tags > 0.9 * len(column) and not {"B-NP", "I-NP"} & set(column)


def feature_choices(given: Any, origin: Mapping[str, Any] | None = None) -> dict[str, str]:
    """Return each feature's column, by the feature's name.

    `given` is the user's ``feature_columns``. A feature without a name is named after its column.
    If `given` is None, the features are those that a model's `origin` records.
    """
    if given is None:
        origin = origin or {}
        pairs = list(
            zip(origin.get("features", ()), origin.get("feature_columns", ()), strict=True)
        )
    elif isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        listed = [given] if isinstance(given, str | int) else given
        parts = (part.partition("=") for item in listed for part in str(item).split(","))
        pairs = [(name, column or name) for name, _, column in parts]
    choices = {str(name).strip(): str(column).strip().lower() for name, column in pairs}
    if "word" in choices:
        raise ValueError("a feature cannot be called 'word', which is the token itself")
    return choices


def features_for_origin(choices: dict[str, str]) -> dict[str, list[str]]:
    """Return the `feature_choices` for a model to remember."""
    return {"features": [*choices], "feature_columns": [*choices.values()]} if choices else {}


class ColumnFile:
    """A file with a token on each line. Its layout is detected from the first lines.

    Attributes
    ----------
    width : int
        The number of columns.
    regular_fraction : float
        The fraction of the first lines that have the commonest number of columns.
    names : list of str
        The columns' names in lower case, if the file or its format gives any.
    header_line : int
        The number of the line with those names, or 0.
    is_conllu : bool
        Whether the file is CoNLL-U or CoNLL-U Plus.
    token : int
        The column of the tokens.
    word_ids, sentence_ids, span_columns : list of int
        The columns that number the words, that number the sentences, and that tag entities.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.name = source.name
        self.head = source.peek(_SAMPLE_LINES)
        lines = [(n, line) for n, line in enumerate(self.head, 1) if not _is_blank(line)]
        declared = self._declared_names([line for _, line in lines])
        lines = [(n, line) for n, line in lines if not line.lstrip(" \t").startswith("#")] or lines
        self.has_tabs = all("\t" in line for _, line in lines)
        first_line = lines[0][0] if lines else 0
        rows = [_fields(line) for _, line in lines]

        widths = Counter(map(len, rows))
        self.width, count = max(widths.items(), key=lambda pair: pair[1], default=(0, 0))
        self.regular_fraction = count / max(len(rows), 1)
        header = self._header(rows[0]) if rows and not declared else []
        self.header_line = first_line if header else 0
        self.width = len(declared) or self.width
        rows = [fields for fields in rows[1 if header else 0 :] if len(fields) == self.width]

        has_ten_fields = self.width == len(_FIELDS) and all(
            fields[0].isdecimal() or _NOT_A_WORD.fullmatch(fields[0]) for fields in rows
        )
        self.is_conllu = bool(declared) or has_ten_fields
        self.names = declared or header or (list(_FIELDS) if has_ten_fields else [])
        named = [n for n, name in enumerate(self.names) if name in _TOKEN_NAMES]
        if declared:
            self.token = declared.index("form")
        elif named:
            self.token = named[0]
        else:
            self.token, has_header = self._skip_numbering(rows)
            if has_header:
                self.header_line = first_line

        self.word_ids = [
            n
            for n in range(self.width)
            if (n < self.token or (declared and declared[n] == "id"))
            and any(fields[n] == "1" for fields in rows)
        ]
        # Where no blank line ends a sentence, a column before the token may number them.
        ids = [[fields[n] for fields in rows] for n in range(self.token)]
        self.sentence_ids = [
            n
            for n, cells in enumerate(ids)
            if 2 * len(list(groupby(cells))) < len(cells) and all(cells) and not self.is_conllu
        ]
        self.span_columns = [
            n for n in range(self.width) if _marks_entities([row[n] for row in rows])
        ]
        self._last_fields = {fields[-1] for fields in rows}
        self._first_lines: dict[str, int] = {}  # where each tag first occurs

    def _skip_numbering(self, rows: list[list[str]]) -> tuple[int, bool]:
        """Return the first column that is no numbering, and whether one before it has a heading."""
        position, has_header = 0, False
        # The last two columns are left for the token and its tag.
        while position < self.width - 2:
            column = [fields[position] for fields in rows]
            has_heading = bool(column) and not column[0][:1].isdecimal()
            if not _is_numbering(column[1:] if has_heading else column):
                break
            has_header |= has_heading
            position += 1
        return position, has_header

    def _declared_names(self, lines: list[str]) -> list[str]:
        for line in lines:
            if match := _DECLARATION.match(line):
                if "form" not in (names := match[1].lower().split()):
                    raise ValueError(f"{self.name} has no words: its global.columns lack FORM")
                return names
            if not line.startswith("#"):
                break
        return []

    def _header(self, fields: list[str]) -> list[str]:
        names = [field.lower() for field in fields]
        known = set(names) <= {"id", *_TOKEN_NAMES, *_TAG_NAMES}
        has_tags = _TAG_NAMES & set(names[1:]) or any(name.startswith("ne-") for name in names)
        is_header = known or (_TOKEN_NAMES & set(names) and has_tags)
        return names if is_header and len(names) == self.width > 1 else []

    def tag_column(self, column: int | str) -> int:
        """Return the position from 0 of the column that the user means."""
        names = self.names
        name = str(column).lower()
        # A last column that CoNLL-U Plus adds is what the file was made for.
        if column == -1 and self.is_conllu and names[-1] in _FIELDS:
            name = "upos"
        if name in names:
            return names.index(name)
        if self.width < 2:
            why = "has no tags: each line needs a token, a space or tab, and a tag"
            raise ValueError(f"{self.name} {why if self.width else 'is empty'}")
        if isinstance(column, int) and -self.width < column < self.width:
            return column % self.width
        listed = f", or one of {', '.join(names[self.token + 1 :])}" if names else ""
        raise ValueError(
            f"{self.name} has {self.width} columns, so column must be 1 to {self.width - 1}"
            f"{listed} (0 if the tag comes first), not {column!r}"
        )

    def feature_columns(self, choices: dict[str, str], tag: int | None = None) -> dict[str, int]:
        """Return the position of each of the `feature_choices`."""
        places = {}
        for name, column in choices.items():
            if column in self.names:
                places[name] = self.names.index(column)
            elif column.isdecimal() and int(column) < self.width:
                places[name] = int(column)
            else:
                named = f" ({', '.join(self.names)})" if self.names else ""
                raise ValueError(
                    f"{self.name} has no column {column!r} to take a feature from. Its columns are "
                    f"0 to {self.width - 1}{named}; choose with feature_columns= or "
                    "--feature-columns"
                )
            if places[name] in (self.token, tag):
                what = "tokens" if places[name] == self.token else "tags that are to be found"
                raise ValueError(
                    f"{self.name}: column {column} holds the {what}, so it cannot be a feature"
                )
        return places

    def tokens(self, columns: list[list[str]], features: dict[str, int]) -> list[Any]:
        """Return a sentence's tokens. With `feature_columns`, each is a dict."""
        if not features:
            return columns[self.token]
        names, chosen = ["word", *features], (columns[n] for n in (self.token, *features.values()))
        return [dict(zip(names, cells, strict=True)) for cells in zip(*chosen, strict=True)]

    def is_comment(self, line: str, in_sentence: bool = False) -> bool:
        """Return whether a line is a comment. "#" is a token, unless the line cannot be one."""
        if not line.startswith("#"):
            return False
        if 0 in self.word_ids:
            return True
        if self.has_tabs and "\t" not in line and not in_sentence:
            return True
        return not in_sentence and (len(_fields(line)) != self.width or bool(_METADATA.match(line)))

    def _lacks_token(self, line: str, fields: list[str]) -> bool:
        """Return whether a line is a column short because its token is a space.

        The other explanation is that the line is indented and lacks its tag, which is an error.
        """
        if len(fields) != self.width - 1 or line[0] not in " \t":
            return False
        last = fields[-1]
        if self.width - 1 in self.span_columns:
            return is_span_tag(last)
        return line[0] == "\t" or last.isupper() or last in self._last_fields

    def sentences(self, tag: int | None = None) -> Iterator[list[list[str]]]:
        """Yield each sentence as a list of columns. An empty field in column `tag` is an error."""
        if not self.width:
            raise ValueError(f"{self.name} is empty")
        sentence: list[list[str]] = []
        tokenless = []
        ids = self.sentence_ids
        first_lines = self._first_lines
        for number, line in enumerate(self.source.lines(), 1):
            if _is_blank(line):
                if sentence:
                    yield list(map(list, zip(*sentence, strict=True)))
                sentence = []
                continue
            if number == self.header_line or (
                line[0] == "#" and self.is_comment(line, bool(sentence))
            ):
                continue
            fields = _fields(line)
            if len(fields) != self.width:
                if not self._lacks_token(line, fields):
                    raise ValueError(
                        f"{self.name}, line {number}: it has {len(fields)} columns, and the others "
                        f"{self.width}"
                    )
                fields.insert(0, "")
            if ids and sentence and any(fields[n] != sentence[-1][n] for n in ids):
                yield list(map(list, zip(*sentence, strict=True)))
                sentence = []
            if not fields[self.token]:
                tokenless.append(number)
                continue
            for n in self.word_ids:
                if not fields[n].isdecimal() and _NOT_A_WORD.fullmatch(fields[n]):
                    break
            else:
                if tag is not None and fields[tag] not in first_lines:
                    if not fields[tag]:
                        raise ValueError(f"{self.name}, line {number}: the tag is missing")
                    first_lines[fields[tag]] = number
                sentence.append(fields)
        if sentence:
            yield list(map(list, zip(*sentence, strict=True)))
        if tokenless:
            warn(
                f"{self.name}, line {tokenless[0]}: skipped, since it has no token "
                f"({len(tokenless):,} in all)"
            )

    def tagged(
        self, column: int | str, choices: dict[str, str] | None = None
    ) -> tuple[list[list[Any]], list[list[str]]]:
        """Return the sentences and their tags. `choices` come from `feature_choices`."""
        at = self.tag_column(column)
        sentences = []
        tags = []
        if at == self.token == 0:  # The tag comes first.
            self.token = 1
        features = self.feature_columns(choices or {}, at)
        # The last column is only a default. The spans in other columns are counted too, in case one
        # of those was meant.
        taken = at, *features.values()
        rivals = [n for n in self.span_columns if n not in taken] if column == -1 else []
        rival_tags = {n: Counter[str]() for n in rivals}
        for columns in self.sentences(at):
            sentences.append(self.tokens(columns, features))
            tags.append(columns[at])
            for n, tag_counts in rival_tags.items():
                tag_counts.update(columns[n])
        if not sentences:
            raise ValueError(f"{self.name} has no sentences")
        counts = Counter(chain.from_iterable(tags))
        check_tags(counts, lambda tag: f"{self.name}, line {self._first_lines[tag]}")
        for n, tag_counts in rival_tags.items():
            found, more = _count_spans(counts), _count_spans(tag_counts)
            if more > _FAR_MORE_SPANS * found:
                raise ValueError(
                    f"{self.name}: it is not clear which column holds the tags: column {at} has "
                    f"{found:,} spans, and column {n} has {more:,}; give its number with column= "
                    "or --column"
                )
        return sentences, tags


def _count_spans(tags: Counter[str]) -> int:
    """Return about how many spans these tags mark. IOB1 may have only inner tags."""
    roles = Counter[str]()
    if (notation := Notation(tags)).suggests_spans or notation.marks_spans:
        for tag, name in notation.names.items():
            roles[name.role] += tags[tag]
    return roles["B"] + roles["S"] or roles["I"]


def looks_tagged(source: Source) -> bool:
    """Return whether a text file has a token on each line, and blank lines between sentences."""
    if source.suffix in (*SUFFIXES, ".csv", ".json", ".jsonl") or source.layout.has_cells:
        return source.suffix in SUFFIXES
    file = ColumnFile(source)
    if file.is_conllu:
        return True
    lines = [line for line in file.head if not (_is_blank(line) or file.is_comment(line))]
    # A table of texts has spaces inside its cells, so its lines have more words than columns.
    n_token_lines = sum(
        len(line.split()) == file.width and "__label__" not in line for line in lines
    )
    is_regular = file.width > 1 and file.regular_fraction > 0.9 and n_token_lines > 0.8 * len(lines)

    is_filled = [bool(line.strip()) for line in file.head]
    n_sentence_ends = sum(this and not after for this, after in pairwise(is_filled))
    has_later_start = any(after and not this for this, after in pairwise(is_filled))
    n_tokens = sum(not _is_blank(line) for line in file.head)
    # Sentences average at least three tokens, unlike the rows of a double-spaced table.
    return is_regular and has_later_start and 0 < 3 * n_sentence_ends <= n_tokens


def read_conll(
    path: Any,
    column: int | str = -1,
    *,
    feature_columns: Any = None,
    encoding: str = "utf-8",
    errors: str = "strict",
) -> tuple[list[list[Any]], list[list[str]]]:
    """Read tagged sentences: a token on each line, and a blank line after each sentence.

    Parameters
    ----------
    path : path or list of them
        A column file whose first column is the token, CoNLL-U or CoNLL-U Plus. It may be
        compressed. A path may be a folder or a glob.
    column : int or str, default=-1
        The tags' column, counted from 0, or its name in a header. In CoNLL-U it may be a field's
        name, such as "xpos", and the default is "upos" unless CoNLL-U Plus adds a last column.
    feature_columns : int, str, a list of them or dict, optional
        Columns that a tagger is to see beside each token, by number or by name. A dict such as
        ``{"pos": 1}``, or the string "pos=1", also gives the feature a name.
    encoding : str, default="utf-8"
        The file's encoding, unless it has a byte order mark.
    errors : {"strict", "replace", "ignore"}, default="strict"
        What to do with bytes that are not valid in the encoding.

    Returns
    -------
    sentences : list of list
        The tokens. With `feature_columns`, each is a dict of its "word" and its features.
    tags : list of list of str

    Raises
    ------
    ValueError
        If a line has too few or too many columns, or a stray tag among those of a span scheme. The
        message gives its number. Also if `column` is -1, and another has far more spans.

    Warns
    -----
    UserWarning
        If lines with no token were skipped.
    """
    files = find_files(path)
    sentences = []
    tags = []
    refuse_mixed_splits(files)
    choices = feature_choices(feature_columns)
    for source in open_files(files, Layout(encoding, errors)):
        file_sentences, file_tags = ColumnFile(source).tagged(column, choices)
        sentences += file_sentences
        tags += file_tags
    return sentences, tags
