"""Turns texts whose spans are given by offsets into tokens and tags."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

from fastmlp._native.tokens import FIXED
from fastmlp._util.checks import warn
from fastmlp.io._annotations import offsets as _offsets
from fastmlp.io._annotations.cut_texts import WHOLE_TEXTS, Place, SpannedText, align, longest_first
from fastmlp.io._annotations.offsets import CHARACTERS, UNITS
from fastmlp.io._annotations.span_shapes import EXPECTED, REFUSALS, Marked, is_list, marked_in
from fastmlp.io._annotations.tokenizer import Offsets, Tokenizer

VERDICTS = ("accept", *REFUSALS)

_FAULTS = {
    "cut": "spans cut a token, and were widened to whole tokens",
    "unreachable": "spans cut a token, so the tagger cannot find them and they count as missed",
    "overlap": "spans overlap a longer or earlier one, and were left out",
    "blank": "spans hold no token, and were left out",
    "moved": "spans were moved to the text that they quote",
    "lost": "spans quote text that has no one clear place, and were left out",
    "skipped": "texts were rejected or not annotated, and were left out",
    "several": "texts have several annotations, of which the last was taken",
}
# A span's misfit is the number of its ends that are not on a token boundary, so it is 0, 1 or 2. A
# span that is outside the text, or does not match the text that it quotes, gets this value.
_WORST_MISFIT = 3
# Offsets are refused if over this fraction of the spans begin inside a word. Offsets into some
# other text mostly do, and offsets that are merely careless seldom do.
_MOST_INSIDE_WORDS = 1 / 3
# Offsets are refused only if at least this many spans begin inside a word.
_LEAST_INSIDE_WORDS = 10
_INSIDE_WORD = re.compile("(?<=[A-Za-z])[a-z]")
_SPACES = FIXED.spaces()


def is_studio_work(value: Any) -> bool:
    """Return whether a value is the list of a Label Studio task's annotations."""
    return is_list(value) and any(
        isinstance(item, dict) and ("result" in item or "was_cancelled" in item) for item in value
    )


def is_cancelled(annotation: Mapping[str, Any]) -> bool:
    """Return whether the annotator skipped the task. Old exports use the second key."""
    return annotation.get("was_cancelled") is True or annotation.get("skipped") is True


def candidate_annotations(annotations: Any) -> list[Mapping[str, Any]]:
    """Return a task's submitted annotations, or only its ground truth if it has any."""
    submitted = [
        annotation
        for annotation in (annotations if is_list(annotations) else ())
        if isinstance(annotation, Mapping) and not is_cancelled(annotation)
    ]
    return [annotation for annotation in submitted if annotation.get("ground_truth")] or submitted


def chosen_annotation(annotations: Any) -> Mapping[str, Any] | None:
    """Return the one to learn from among a Label Studio task's annotations, if there is any.

    Those that were cancelled or skipped are left out. Of the rest it is the last that is marked as
    ground truth, or else the last.
    """
    candidates = candidate_annotations(annotations)
    return candidates[-1] if candidates else None


def _is_whole(offset: Any) -> bool:
    # pandas turns integers into floats in a column that has gaps.
    return isinstance(offset, (int, Integral)) or (
        isinstance(offset, float) and offset.is_integer()
    )


def _checked(span: Marked) -> Marked:
    """Return a span with integer offsets, a label that is a string, and a quote or None."""
    start, end, label, quoted = span
    if not isinstance(label, (str, Integral)) or not str(label).strip():
        raise ValueError(f"the span from {start!r:.20} to {end!r:.20} has no label; {EXPECTED}")
    if not (_is_whole(start) and _is_whole(end)):
        raise ValueError(f"the offsets {start!r:.20} and {end!r:.20} are not whole numbers")
    has_quote = isinstance(quoted, str) and quoted.strip()
    return Marked(int(start), int(end), str(label).strip(), quoted if has_quote else None)


def _normalised(words: str) -> str:
    """Normalise quoted text for comparison, since tools change its case, spaces and line breaks."""
    return "".join(unicodedata.normalize("NFKC", words).replace("\\n", "").casefold().split())


class _AnnotatedText:
    """A text with its `spans`, whose offsets are in a unit that is not known yet.

    `place` names the file and the row, for messages.
    """

    def __init__(self, text: str, spans: list[Marked], place: str, tokenizer: Tokenizer) -> None:
        self.text = text
        self.spans = spans
        self.place = place
        self.tokenizer = tokenizer
        self.units = _offsets.equivalent_units(text)
        self._readings: dict[str, list[Offsets | None]] = {}

    @cached_property
    def _edges(self) -> tuple[list[int], list[int]]:
        """The starts and the ends of the tokens. Most texts are placed without needing them."""
        tokens = [token for sentence in self.tokenizer.sentences(self.text) for token in sentence]
        words = [(start, end) for start, end in tokens if not self.text[start].isspace()]
        return [start for start, _ in words], [end for _, end in words]

    def reading(self, unit: str) -> list[Offsets | None]:
        """Return each span's character offsets, supposing that the file counts in this unit.

        A span gets None if it would be outside the text, or would not match the text that it
        quotes.
        """
        unit = self.units[UNITS.index(unit)]
        if unit not in self._readings:
            given = [offset for span in self.spans for offset in span[:2]]
            found = _offsets.character_offsets(self.text, given, unit)
            self._readings[unit] = [self._offsets_of(span, found) for span in self.spans]
        return self._readings[unit]

    def _offsets_of(self, span: Marked, found: dict[int, int]) -> Offsets | None:
        start, end = found.get(span.start), found.get(span.end)
        if start is None or end is None or start > end:
            return None
        words = self.text[start:end]
        is_right = span.quoted in (None, words) or _normalised(words) == _normalised(span.quoted)
        return (start, end) if is_right else None

    def tokens_under(self, start: int, end: int) -> range:
        """Return the numbers of the tokens that these characters touch."""
        if start == end:
            return range(0)
        starts, ends = self._edges
        return range(bisect_right(ends, start), bisect_left(starts, end))

    def _misfit(self, offsets: Offsets | None) -> int:
        if offsets is None or not (tokens := self.tokens_under(*offsets)):
            return _WORST_MISFIT
        starts, ends = self._edges
        return (starts[tokens[0]] != offsets[0]) + (ends[tokens[-1]] != offsets[1])

    def misfits(self) -> list[int]:
        """Return how badly each of `UNITS` fits the spans."""
        found = {unit: sum(map(self._misfit, self.reading(unit))) for unit in set(self.units)}
        return [found[unit] for unit in self.units]

    def find_quote(self, number: int) -> Offsets | None:
        """Return the place of the text that a span quotes, if only one can be meant."""
        span = self.spans[number]
        places = {offsets for unit in UNITS if (offsets := self.reading(unit)[number])}
        if not places:
            pattern = r"\s+".join(map(re.escape, span.quoted.split()))
            found = [match.span() for match in re.finditer(pattern, self.text)]
            whole = [offsets for offsets in found if not self._misfit(offsets)] or found
            near = [(start, end) for start, end in whole if start < span.end and span.start < end]
            places = set(near or whole)
        return places.pop() if len(places) == 1 else None

    def difference(self, first: str, second: str) -> str | None:
        """Describe a span that covers different tokens in the two units, if there is one."""
        if self.reading(first) == self.reading(second):
            return None
        for span, *pair in zip(self.spans, self.reading(first), self.reading(second), strict=True):
            tokens = [self.tokens_under(*offsets) if offsets else range(0) for offsets in pair]
            # A span that quotes its text is located by the quote, whatever the unit.
            if span.quoted is None and tokens[0] != tokens[1]:
                one, other = (
                    f"{self.text[slice(*place)]!r:.40}" if place else "none" for place in pair
                )
                return (
                    f"{self.place}: the text from {span.start} to {span.end} is {one} if offsets "
                    f"count {first!r}, and {other} if they count {second!r}"
                )
        return None


class Aligner:
    """Collects `sentences` and their IOB2 `tags`, which are complete only after `finish`.

    If the data are to score a tagger, `tokenizer` is that tagger's. Otherwise it is None, and the
    spans decide how finely the texts are split. `offsets` is one of `UNITS`, or None to detect the
    unit of each file.
    """

    def __init__(self, tokenizer: Tokenizer | None = None, offsets: str | None = None) -> None:
        _offsets.check_unit(offsets)
        self.tokenizer = None if tokenizer is None else replace(tokenizer, by_sentence=False)
        self.offsets = offsets
        self.sentences: list[list[str]] = []
        self.tags: list[list[Any]] = []
        # The texts that `finish` will tokenize, each with its place in a file. The key is the
        # text's index in `sentences`.
        self._pending: dict[int, tuple[SpannedText, str]] = {}
        self._counts = Counter[str]()
        self._examples: dict[str, str] = {}
        self._untagged: ValueError | None = None

    def note(self, fault: str, example: str) -> None:
        """Count one of `_FAULTS`."""
        self._counts[fault] += 1
        self._examples.setdefault(fault, example)

    def refuse_unless_tagged(self, error: ValueError) -> None:
        """Make `finish` raise this error if no file has spans. A single shard may have none."""
        self._untagged = self._untagged or error

    def finish(self) -> None:
        """Cut the texts of all files in one way, and warn once of each kind of fault."""
        aligned = align([source for source, _ in self._pending.values()], self.tokenizer)
        for (row, (_, place)), text in zip(self._pending.items(), aligned, strict=True):
            self.sentences[row], self.tags[row] = text.whole()
            for span, tokens in text.widened:
                example = f"{place}, {span[:40]!r} in {tokens!r:.60}"
                self.note("unreachable" if self.tokenizer else "cut", example)
        if self._untagged and all(tag == "O" for tags in self.tags for tag in tags):
            raise self._untagged
        for fault, count in self._counts.items():
            warn(f"{count:,} {_FAULTS[fault]} (first: {self._examples[fault]})")

    def add_texts(
        self,
        rows: Iterable[tuple[str, Any, str]],
        default: str | None = None,
        from_browser: bool = False,
    ) -> str:
        """Add all of a file's texts, each with its annotation and its place. Return their unit.

        If no unit clearly fits best, it is the `default`. Without one, that is an error.
        If the spans were marked in a browser, UTF-16 wins an exact tie with characters.
        """
        texts = [
            _AnnotatedText(text, spans, place, self.tokenizer or WHOLE_TEXTS)
            for text, annotation, place in rows
            if (spans := self._spans_in(text, annotation, place)) is not None
        ]
        unit = self.offsets or _choose_unit(texts, default, from_browser)
        places = [self._places(text, unit) for text in texts]
        _refuse_misplaced_spans(texts, places)
        for text, text_places in zip(texts, places, strict=True):
            self._add(text, text_places)
        return unit

    def _spans_in(self, text: str, annotation: Any, place: str) -> list[Marked] | None:
        """Return a text's spans, or None if it is not to be learned from."""
        if is_studio_work(annotation):
            if not (candidates := candidate_annotations(annotation)):
                self.note("skipped", place)
                return None
            if len(candidates) > 1:
                self.note("several", place)
            annotation = candidates[-1]
        try:
            return list(map(_checked, marked_in(annotation, text)))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{place}: {error}") from None

    def _places(self, text: _AnnotatedText, unit: str) -> set[Place]:
        places = set()
        for number, (span, offsets) in enumerate(zip(text.spans, text.reading(unit), strict=True)):
            if offsets is None and span.quoted is None:
                counted = "" if unit == CHARACTERS else f", with offsets that count {unit!r}"
                raise ValueError(
                    f"{text.place}: the span from {span.start} to {span.end} is not within the "
                    f"text's {len(text.text):,} characters{counted}"
                )
            if offsets is None:
                offsets = text.find_quote(number)
                self.note("moved" if offsets else "lost", f"{text.place}, {span.quoted!r:.40}")
            if offsets is not None:
                places.add((*offsets, span.label))
        return places

    def _add(self, text: _AnnotatedText, places: set[Place]) -> None:
        """Reserve a row for a text, and drop its spans that are blank or overlap a longer one."""
        kept = []
        taken = bytearray(len(text.text))
        for start, end, label in sorted(places, key=longest_first):
            words = text.text[start:end]
            example = f"{text.place}, {words[:40]!r}"
            start, end = end - len(words.lstrip(_SPACES)), start + len(words.rstrip(_SPACES))
            if start >= end:
                self.note("blank", example)
            elif taken.find(1, start, end) >= 0:
                self.note("overlap", example)
            else:
                taken[start:end] = b"\1" * (end - start)
                kept.append((start, end, label))
        if text.text.strip(_SPACES):
            self._pending[len(self.sentences)] = SpannedText(text.text, kept), text.place
            self.sentences.append([])
            self.tags.append([])


def _choose_unit(texts: list[_AnnotatedText], default: str | None, from_browser: bool) -> str:
    """Return the unit in which the spans best fit the tokens' edges and their quotes."""
    # A text that every unit counts alike, such as plain ASCII, is no evidence.
    informative = [text for text in texts if text.spans and len(set(text.units)) > 1]
    misfits = [text.misfits() for text in informative]
    best, *rivals = _offsets.best_units(misfits)
    utf16 = UNITS.index("utf-16")
    has_surrogate_pairs = any(text.units[utf16] != CHARACTERS for text in informative)
    utf16_fits = has_surrogate_pairs and all(row[utf16] == 0 for row in misfits)
    if from_browser and best == CHARACTERS and utf16_fits:
        return "utf-16"
    # Wrong offsets fit no unit well, but one unit may win just by keeping them inside the text. So
    # if the best unit misses over one boundary for each span, characters remain a candidate.
    if sum(row[UNITS.index(best)] for row in misfits) > sum(
        len(text.spans) for text in informative
    ):
        rivals.append(CHARACTERS)
    if default is not None and default in (best, *rivals):
        return default
    for rival in rivals:
        for text in informative:
            if difference := text.difference(best, rival):
                advice = "offsets= or --offsets" if default is None else "read_spans(offsets=)"
                raise ValueError(
                    f"{difference}. Neither clearly fits the words better; choose with {advice}"
                )
    return best


def _looks_misplaced(text: _AnnotatedText, start: int, end: int) -> bool:
    """Return whether a span begins inside a word, with no sign that it is meant to."""
    whole = text.text
    if not _INSIDE_WORD.match(whole, start) or " " not in whole:
        return False
    # A tool quotes all its spans or none, and a span that fits its quote is where it should be.
    is_quoted = text.spans[0].quoted is not None
    # A span may rightly be the last part of a compound, and then ends where the word ends. A span
    # whose offsets count from 1 may end there too, but it omits only the word's first letter.
    ends_word = whole[end - 1 : end].isalpha() and not whole[end : end + 1].isalpha()
    is_last_part = ends_word and start > 1 and whole[start - 2].isalpha()
    return not (is_quoted or is_last_part)


def _refuse_misplaced_spans(texts: list[_AnnotatedText], places: list[set[Place]]) -> None:
    """Refuse offsets that mostly begin inside words, as those of tokens or of another text do."""
    inside = [
        (text, start, end)
        for text, spans in zip(texts, places, strict=True)
        for start, end, _ in spans
        if _looks_misplaced(text, start, end)
    ]
    n_spans = sum(map(len, places))
    if len(inside) >= _LEAST_INSIDE_WORDS and len(inside) > _MOST_INSIDE_WORDS * n_spans:
        text, start, end = inside[0]
        raise ValueError(
            f"{text.place}: the span {text.text[start:end]!r:.40} begins inside a word, as "
            f"{len(inside):,} of the {n_spans:,} spans do. Offsets must count from 0 in the "
            "text as it is given, and must not count tokens"
        )
