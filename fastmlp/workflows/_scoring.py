"""The model and the options of one call to predict, and the writing of one input's copy."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import IO, Any

from fastmlp._util.threads import run_slices
from fastmlp.io._files.output_folder import Counts
from fastmlp.io._files.paths import InputFile, is_empty
from fastmlp.io._files.source import Layout, Source
from fastmlp.io._tables.beside import Beside
from fastmlp.io._tables.columns import Choice
from fastmlp.io._tables.json.lines import JsonLines, usual_fields
from fastmlp.io._tables.json.rows import JsonTable
from fastmlp.io._tables.output.copies import Additions, Copy, JsonLinesCopy, Part, copy_of
from fastmlp.io._tables.output.spool import free_names
from fastmlp.io._tables.unlabelled import Unlabelled
from fastmlp.workflows._answers import Answerer

# This is put before the names of the added columns if an input already has one of those names.
CLASH_PREFIX = "predicted_"


@dataclass(frozen=True)
class Scoring:
    """Opens inputs and predicts for them. Most fields are options of `predict_files`."""

    of_texts: Answerer  # for files of raw text
    of_tokens: Answerer  # for files of tokenized sentences, which only a tagger takes
    layout: Layout
    format: str | None
    text: Choice
    prefix: str
    skip_bad_rows: bool
    beside: Beside
    features: dict[str, str]
    # The name and the text columns of a folder's first table. All other tables must use the same.
    first_text: tuple[str, list[str]] | None = None

    @property
    def _is_tagger(self) -> bool:
        return bool(self.of_texts.model.offers("tokenizer"))

    @property
    def only_filters(self) -> bool:
        """Whether the user asks only for rows to be filtered, and for no further predictions."""
        answerer = self.of_texts
        asks_for_more = answerer.shown or answerer.explain or answerer.top_k is not None
        return bool(answerer.keep) and not asks_for_more

    def _check_text(self, source: Source, columns: list[str]) -> None:
        """Refuse a table whose text was found in another column than the first table's."""
        first, wanted = self.first_text or ("", [])
        if columns and wanted and [*map(str.casefold, columns)] != [*map(str.casefold, wanted)]:
            found, usual = (", ".join(map(repr, names)) for names in (columns, wanted))
            raise ValueError(
                f"{source.name} would have its text read from {found}, and {first} from {usual}; "
                "leave out a file that is no shard, or score each kind into a folder of its own"
            )

    def source(self, file: InputFile) -> Source:
        """Open a regular file."""
        return file.open(self.layout, skip_bad_rows=self.skip_bad_rows)

    def open(self, source: Source, packed: bool = True) -> tuple[Unlabelled, Answerer]:
        """Return a file's rows, and the answerer that suits them."""
        file = Unlabelled(
            source, self.format, self.text, self._is_tagger, packed, self.beside, self.features
        )
        self._check_text(source, file.text_columns)
        return file, self.of_tokens if file.has_tokens else self.of_texts

    def columns(self, answerer: Answerer, taken: Any = ()) -> dict[str, Any]:
        """Return an example of each added column's values, under names that are not `taken`."""
        columns = answerer.columns()
        names = free_names([self.prefix + name for name in columns], taken, CLASH_PREFIX)
        return dict(zip(names, columns.values(), strict=True))

    def additions(self, answerer: Answerer, names: dict[str, Any], workers: int = 1) -> Additions:
        """Return what a copy adds. `names` come from `columns`, and are shared by all outputs."""
        if len(names) != len(answerer.columns()) or not all(
            map(str.endswith, names, answerer.columns())
        ):
            raise ValueError("some files hold tokens and some raw text; give them separately")
        return Additions(replace(answerer, workers=workers).cells, names, self.only_filters)

    def copy(self, file: InputFile, names: dict[str, Any], compression: str) -> Copy:
        """Open a regular file to be rewritten in the same format, with the columns in `names`."""
        source = self.source(file)
        if is_empty(source):
            return Copy(source, Additions(self.of_texts.cells, names, False), compression)
        # The shortcut does not suit a tagger, which prefers a column of tokens if there is one.
        may_be_usual = not (self._is_tagger or self.beside.every) and self.format != "lines"
        if may_be_usual and (fields := usual_fields(source, self.text)):
            self._check_text(source, [keys[0] for keys in fields])
            lines = JsonLines(source, fields, self.text, list(names), {})
            shown = ", ".join(repr(keys[0]) for keys in fields)
            reading = f"{source.name}: JSON Lines; text from {shown}"
            return JsonLinesCopy(lines, reading, self.additions(self.of_texts, names), compression)
        opened, answerer = self.open(source)
        table = opened.table
        additions = self.additions(answerer, names)
        reader = table and table.unwrapped()
        # The fast reader of JSON Lines extracts only texts, and no tokens or other columns.
        has_texts = opened.positions and not (opened.has_tokens or self.beside.every)
        if not (table and has_texts and isinstance(reader, JsonTable) and reader.has_object_lines):
            return copy_of(opened, additions, compression)
        fields = list(map(table.keys_to, opened.positions))
        better = reader.better_fields([keys[0] for keys in fields])
        lines = JsonLines(self.source(file), fields, self.text, list(names), better)
        return JsonLinesCopy(lines, opened.reading, additions, compression)


def write_copy(
    copy: Copy,
    file: IO[bytes],
    threads: int,
    advance: Callable[[], object],
    turn: Callable[[], AbstractContextManager[Any]] = nullcontext,
) -> Counts:
    """Write a copy, calling `advance` after each part.

    Each step of reading, converting or writing runs inside the context ``turn()``. A caller that
    writes several copies at once can thus limit how many threads are working.
    """
    n_rows = n_kept = 0

    def pieces() -> Iterator[Any]:
        rest = copy.pieces()
        while True:
            with turn():
                piece = next(rest, None)
            if piece is None:
                return
            yield piece

    def convert(_: int, piece: Any) -> Part:
        with turn():
            return copy.convert(piece)

    def collect(part: Part) -> None:
        nonlocal n_rows, n_kept
        with turn():
            write(part)
        n_rows, n_kept = n_rows + part.n_rows, n_kept + part.n_kept
        advance()

    with copy.writer(file) as write:
        run_slices(convert, pieces(), threads, collect)
    return Counts(n_kept, n_rows - n_kept, copy.source.bad_rows.count)


class FileProgress:
    """Converts the fraction of a file that is done into bytes for a progress bar."""

    def __init__(self, file: InputFile, advance: Callable[[int], object]) -> None:
        self.size = file.size
        self._advance = advance
        self._reported = 0

    def reach(self, fraction: float) -> None:
        """Report that this fraction of the file is done."""
        done = max(round(self.size * min(fraction, 1)), self._reported)
        self._advance(done - self._reported)
        self._reported = done
