"""Answers many files at once, into a folder that has an output for each."""

import math
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from fastmlp._util.display import progress_bar
from fastmlp._util.threads import meanwhile, run_slices
from fastmlp.inference._sharing import fingerprint
from fastmlp.io._files.output_folder import Counts, OutputFolder, Shard, places_under
from fastmlp.io._files.paths import InputFile, is_empty
from fastmlp.io._files.replace import replacing
from fastmlp.io._files.source import BadRows, Layout, suffix_of
from fastmlp.io._files.text import COMPRESSED_SUFFIXES, compression_of
from fastmlp.io._tables.columns import as_list, is_given
from fastmlp.io._tables.output.spool import Added, AnsweredInput
from fastmlp.io._tables.output.writing import write_table
from fastmlp.io._tables.table import Stored
from fastmlp.workflows._scoring import CLASH_PREFIX, FileProgress, Scoring, write_copy

# A shard's fraction of the threads is this many times its fraction of the bytes. The surplus keeps
# all cores busy when only a few shards are left.
_OVERSUBSCRIPTION = 2
# Windows delivers Ctrl-C only between waits, which last this long.
_WAIT_SECONDS = 0.2


class _ShardResult(NamedTuple):
    counts: Counts
    reading: str
    bad_rows: BadRows


class _Stopped(Exception):
    """Another shard has failed, or the user has interrupted the run."""


def _renamed(name: Path, kind: str | None) -> Path:
    """Return the name of an output in another format. Parquet has its own compression."""
    if kind is None:
        return name
    compression = name.suffix if name.suffix in COMPRESSED_SUFFIXES else ""
    stem = name.name.removesuffix(compression)
    suffix = suffix_of(name.name)
    # The end of a name such as "crawl.00001" is not a format.
    if suffix[1:2].isalpha() and stem.lower().endswith(suffix):
        stem = stem[: -len(suffix)]
    return name.with_name(f"{stem}.{kind}{'' if kind == 'parquet' else compression}")


def _outputs(folder: Path, files: list[InputFile], kind: str | None) -> dict[Path, InputFile]:
    outputs: dict[Path, InputFile] = {}
    for name, file in places_under(folder, files).items():
        if (other := outputs.setdefault(name := _renamed(name, kind), file)) is not file:
            raise ValueError(f"{other.name} and {file.name} would both become {folder / name}")
    return outputs


def _columns(scoring: Scoring, outputs: dict[Path, InputFile]) -> dict[str, Any]:
    """Name the added columns for the whole folder.

    The names come from the first readable file, so that separate jobs choose the same ones.
    """
    taken = {name for file in outputs.values() for name in file.partition}
    for file in outputs.values():
        # A faulty file is reported later, by the job that processes it.
        with suppress(ValueError):
            if not is_empty(source := file.open(scoring.layout, skip_bad_rows=True)):
                opened, answerer = scoring.open(source)
                return scoring.columns(answerer, [*taken, *opened.names])
    return scoring.columns(scoring.of_texts, taken)


def _with_one_text(scoring: Scoring, outputs: dict[Path, InputFile]) -> Scoring:
    """Require every table to have the text columns of the first, which all jobs agree on."""
    tables = [file for file in outputs.values() if file.is_named_as_table]
    for file in tables or outputs.values():
        with suppress(ValueError):
            if not is_empty(source := file.open(scoring.layout, skip_bad_rows=True)):
                opened = scoring.open(source)[0]
                if opened.names:  # Otherwise all of its rows are bad.
                    return replace(scoring, first_text=(file.name, opened.text_columns))
    return scoring


def _is_table(scoring: Scoring, file: InputFile) -> bool:
    source = scoring.source(file)
    return not is_empty(source) and scoring.open(source)[0].table is not None


def _settings(scoring: Scoring, columns: dict[str, Any], kind: str | None) -> dict[str, object]:
    """Return the settings that the outputs depend on, omitting those that have their defaults."""
    answerer = scoring.of_texts
    defaults = vars(Layout())
    model = answerer.model
    settings = {
        "model": fingerprint(model),
        "columns": list(columns),
        "keep": {str(model.classes[n]): least for n, least in answerer.keep.items()} or None,
        "top_k": answerer.top_k and int(answerer.top_k),
        "min_confidence": answerer.min_confidence,
        "output_format": kind,
        "format": scoring.format,
        "feature_columns": scoring.features or None,
        "text" if is_given(scoring.text) else "trained_on": as_list(scoring.text) or None,
    }
    layout = {
        name: option for name, option in vars(scoring.layout).items() if option != defaults[name]
    }
    return {name: value for name, value in settings.items() if value is not None} | layout


class _Run:
    """Writes several shards at once. `kind` is the output format, or None to keep each input's.

    Each shard has its own threads, and a semaphore lets only `workers` threads work at a time.
    """

    def __init__(
        self, scoring: Scoring, folder: OutputFolder, columns: dict[str, Any], kind: str | None
    ) -> None:
        self._scoring = scoring
        self._folder = folder
        self._columns = columns
        self._kind = kind
        self._workers = scoring.of_texts.workers
        self._is_stopped = False
        self._cores = threading.Semaphore(self._workers)
        # Threads put the bytes that they have done here. None marks the end of the run.
        self._progress: SimpleQueue[int | None] = SimpleQueue()
        self.results: dict[Path, _ShardResult] = {}
        self.guarded: list[int] = []  # each shard's number of cells that were escaped as formulas

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._cores:
            if self._is_stopped:
                raise _Stopped
            yield

    def _copy(
        self, shard: Shard, file: InputFile, threads: int, progress: FileProgress
    ) -> _ShardResult:
        """Write a shard in its input's format."""
        with self._turn():
            copy = self._scoring.copy(file, self._columns, compression_of(file.name))

        def advance() -> None:
            progress.reach(copy.fraction_read(progress.size))

        with replacing(shard.output) as temporary, open(temporary, "wb") as written:
            counts = write_copy(copy, written, threads, advance, self._turn)
            self._folder.claim(shard)
        self.guarded.append(sum(copy.guarded))
        return _ShardResult(counts, copy.reading, copy.source.bad_rows)

    def _convert(
        self, shard: Shard, file: InputFile, threads: int, progress: FileProgress
    ) -> _ShardResult:
        """Write a shard in the format that the user chose."""
        source = self._scoring.source(file)
        names = self._columns
        opened, answerer = (None, None) if is_empty(source) else self._scoring.open(source)

        def batches() -> Iterator[tuple[Stored, Added]]:
            if opened and answerer:
                additions = self._scoring.additions(answerer, names, threads)
                additions.check(source.name, opened.names)
                for stored, added in opened.answered(additions.answer).batches:
                    additions.check_rows(source.name, stored)
                    progress.reach(opened.fraction_read(progress.size))
                    if self._is_stopped:
                        raise _Stopped
                    yield stored, added
            self._folder.claim(shard)

        assert self._kind is not None
        columns, sample = (opened.names, opened.sample()) if opened else ([], [])
        parts = [AnsweredInput(columns, batches(), sample)]
        written = write_table(
            str(shard.output), self._kind, parts, list(names), CLASH_PREFIX, list(names.values())
        )
        self.guarded.append(written.n_guarded)
        n_dropped = opened.n_rows - written.n_rows if opened else 0
        counts = Counts(written.n_rows, n_dropped, source.bad_rows.count)
        return _ShardResult(counts, opened.reading if opened else "", source.bad_rows)

    def _write(self, shard: Shard, threads: int) -> None:
        # The output is in the same partition's folder, so it needs no column for that.
        file = replace(shard.file, folders=())
        progress = FileProgress(shard.file, self._progress.put)
        shard.output.parent.mkdir(parents=True, exist_ok=True)
        write = self._copy if self._kind is None else self._convert
        result = write(shard, file, threads, progress)
        self._folder.finish(shard, result.counts)
        self.results[shard.output] = result
        progress.reach(1)

    def _write_all(self, sizes: list[tuple[int, Shard]], total: int) -> None:
        largest_first = deque(sorted(sizes, key=lambda pair: -pair[0]))

        def write_some(worker: int, _: int) -> None:
            try:
                while not self._is_stopped:
                    try:
                        size, shard = largest_first.popleft()
                    except IndexError:
                        return
                    threads = math.ceil(_OVERSUBSCRIPTION * self._workers * size / max(total, 1))
                    self._write(shard, min(max(threads, 1), self._workers))
            except BaseException as error:
                self._is_stopped = True
                if not isinstance(error, _Stopped):
                    raise

        try:
            run_slices(write_some, range(min(self._workers, len(sizes))), self._workers)
        finally:
            self._progress.put(None)

    def write(self, shards: list[Shard], show_progress: bool | None) -> None:
        """Write the shards, while this thread waits for signals and draws the bar."""
        sizes = [(shard.file.size, shard) for shard in shards]
        total = sum(size for size, _ in sizes)
        advance: Callable[[int, str], None]
        with (
            progress_bar(show_progress, "Predicting", total, "B") as advance,
            meanwhile(lambda: self._write_all(sizes, total)),
        ):
            try:
                while True:
                    with suppress(Empty):
                        if (count := self._progress.get(timeout=_WAIT_SECONDS)) is None:
                            break
                        advance(count, f"{len(self.results):,} of {len(shards):,} shards")
            finally:
                self._is_stopped = True


def write_folder(
    scoring: Scoring,
    files: list[InputFile],
    part: slice,
    path: str,
    kind: str | None,
    show_progress: bool | None,
) -> tuple[dict[str, Any], Counts, BadRows]:
    """Write this job's `part` of the files, skipping those that are already finished.

    Return some keys of the result, the total counts of rows, and the bad rows.
    """
    if re.match(r"\w{2,}://", path):
        raise ValueError(f"{path} is a URL; name a folder on a disk, or on a mounted file system")
    outputs = _outputs(Path(path), files, kind)
    columns = _columns(scoring, outputs)
    folder = OutputFolder(Path(path), _settings(scoring, columns, kind))
    shards = folder.shards(dict(list(outputs.items())[part]))
    # A shard whose bad rows were skipped counts as finished only if this run skips them too.
    counts = {
        shard.output: shard.done
        for shard in shards
        if shard.done and (scoring.skip_bad_rows or not shard.done.bad_rows)
    }
    n_before = len(counts)
    bad_rows = BadRows(scoring.skip_bad_rows)
    run = _Run(_with_one_text(scoring, outputs), folder, columns, kind)
    run.write([shard for shard in shards if shard.output not in counts], show_progress)
    readings = []
    for output in sorted(run.results):
        counts[output], reading, found = run.results[output]
        readings += [reading] if reading else []
        bad_rows.include(found)
    # If rows are only filtered, plain lines get no columns. So no columns are reported unless some
    # input is a table. Each table of this run has a reading, but earlier ones must be opened.
    if kind is None and scoring.only_filters and not readings:
        earlier = (shard.file for shard in shards if shard.output not in run.results)
        if not any(_is_table(scoring, file) for file in earlier):
            columns = {}
    result: dict[str, Any] = {"output": path, "format": kind}
    result |= {"shards": len(shards), "finished_before": n_before}
    result |= {"columns": list(columns), "read": readings, "guarded_cells": sum(run.guarded)}
    total = Counts(
        rows=sum(count.rows for count in counts.values()),
        dropped_rows=sum(count.dropped_rows for count in counts.values()),
        bad_rows=sum(count.bad_rows for count in counts.values()),
    )
    return result, total, bad_rows
