"""Spans by character offsets, in the forms that annotation tools give, and as tags of tokens."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastmlp._checks import warn
from fastmlp.io._raw_text import Offsets, Tokenizer

SPAN_KEYS = ("entities", "ents", "spans", "annotations", "completions", "label", "labels")

VERDICTS = ("accept", "reject", "ignore")  # in the field "answer", from Prodigy

# Each text is one sequence, since an end of sentence is only a guess, and may be inside a span.
WHOLE_TEXTS = Tokenizer(by_sentence=False)

_FAULTS = {
    "cut": "spans cut a token, and were widened to whole tokens",
    "overlap": "spans overlap a longer or earlier one, and were left out",
    "blank": "spans hold no token, and were left out",
    "moved": "spans quote other text than their offsets give",
    "skipped": "texts were rejected or not annotated, and were left out",
    "several": "texts have several annotations, of which the last was taken",
}


class Marked(NamedTuple):
    """A span as it was given. `quoted` is its text, where the tool repeats that."""

    start: Any
    end: Any
    label: Any
    quoted: Any = None


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def marked_in(value: Any) -> Iterator[Marked]:
    """Yield the spans in a list, or in an object around one. Raise for anything else."""
    if hasattr(value, "_asdict"):  # as extract gives them
        value = value._asdict()
    if isinstance(value, Mapping):
        if value.get("answer") in VERDICTS[1:]:
            return
        if "start" in value or "start_offset" in value:
            start, end = (value.get(key, value.get(f"{key}_offset")) for key in ("start", "end"))
            labels: Any = next(
                (value[k] for k in ("label", "labels", "entity", "type") if k in value), None
            )
            for label in labels if _is_list(labels) else [labels]:
                yield Marked(start, end, label, value.get("text"))
        elif "value" in value or "from_id" in value:  # Label Studio's, which need not be a span
            if isinstance(own := value.get("value"), Mapping) and "labels" in own:
                yield from marked_in(own)
        else:  # spaCy's groups of spans have any names.
            keys = [key for key in ("result", *SPAN_KEYS) if key in value][:1] or list(value)
            for key in keys:
                yield from marked_in(value[key])
    elif _is_list(value) and len(value) > 2 and isinstance(value[0], Integral):
        yield Marked(*value[:3])
    elif _is_list(value):
        for item in value:
            yield from marked_in(item)
    elif value is not None:
        raise ValueError(
            f"{value!r:.40} is not a span such as (0, 5, 'PER'); tags need a list of tokens, and "
            "extract takes raw text"
        )


def chosen_annotation(annotations: Any) -> Mapping[str, Any] | None:
    """Return the one to learn from among a Label Studio task's annotations, if there is any.

    Those that were cancelled or skipped are left out. Of the rest it is the last that is marked as
    ground truth, or else the last.
    """
    submitted = [
        annotation
        for annotation in (annotations if _is_list(annotations) else ())
        if isinstance(annotation, Mapping)
        and not (annotation.get("was_cancelled") or annotation.get("skipped"))
    ]
    truths = [annotation for annotation in submitted if annotation.get("ground_truth")]
    return (truths or submitted)[-1] if submitted else None


class Aligner:
    """Gathers `sentences` and their IOB2 `tags`, and counts what did not fit, to `report` it."""

    def __init__(self, tokenizer: Tokenizer = WHOLE_TEXTS) -> None:
        self.tokenizer = tokenizer
        self.sentences: list[list[str]] = []
        self.tags: list[list[Any]] = []
        self._counts, self._examples = Counter[str](), dict[str, str]()

    def note(self, fault: str, example: str) -> None:
        """Count one of `_FAULTS`."""
        self._counts[fault] += 1
        self._examples.setdefault(fault, example)

    def report(self) -> None:
        """Warn once of each kind of fault."""
        for fault, count in self._counts.items():
            warn(f"{count:,} {_FAULTS[fault]} (first: {self._examples[fault]})")

    def add(self, text: str, annotation: Any, place: str) -> None:
        """Add a raw text with its spans."""
        if _is_list(annotation) and any(isinstance(a, dict) and "result" in a for a in annotation):
            # Label Studio lists each annotator's work.
            done = [a for a in annotation if isinstance(a, dict) and not a.get("was_cancelled")]
            if len(done) != 1:
                self.note("several" if done else "skipped", place)
            if not done:
                return
            annotation = done[-1]
        try:
            spans = {self._checked(text, span, place) for span in marked_in(annotation)}
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{place}: {error}") from None
        sentences = list(self.tokenizer.sentences(text))
        tokens = list(chain.from_iterable(sentences))
        tags = self._tags(text, tokens, spans, place)
        # A sentence never ends inside a span.
        ends = np.cumsum(list(map(len, sentences))).tolist()
        ends = [end for end in ends if end == len(tags) or not tags[end].startswith("I-")]
        for first, last in pairwise([0, *ends]):
            self.sentences.append([text[start:end] for start, end in tokens[first:last]])
            self.tags.append(tags[first:last])

    def _checked(self, text: str, span: Marked, place: str) -> tuple[int, int, str]:
        start, end, label, quoted = span
        if not isinstance(label, str | Integral) or not str(label).strip():
            raise ValueError(f"the span from {start!r:.20} to {end!r:.20} has no label")
        are_whole = isinstance(start, Integral) and isinstance(end, Integral)
        if are_whole and isinstance(quoted, str) and text[start:end].split() != quoted.split():
            # JavaScript counts an emoji as two characters.
            units = text.encode("utf-16-le", "surrogatepass")
            before, own = (
                units[2 * a : 2 * b].decode("utf-16-le", "replace")
                for a, b in ((0, start), (start, end))
            )
            if own.split() == quoted.split():
                start, end = len(before), len(before) + len(own)
            else:
                self.note("moved", f"{place}, {quoted!r:.40} and {text[start:end]!r:.40}")
        if not are_whole or not 0 <= start <= end <= len(text):
            raise ValueError(
                f"the span from {start!r:.20} to {end!r:.20} is not within the text's "
                f"{len(text):,} characters"
            )
        return int(start), int(end), str(label).strip()

    def _tags(
        self, text: str, tokens: list[Offsets], spans: set[tuple[int, int, str]], place: str
    ) -> list[str]:
        tags = ["O"] * len(tokens)
        starts, ends = ([token[side] for token in tokens] for side in (0, 1))
        for start, end, label in sorted(spans, key=lambda span: (span[0] - span[1], span)):
            first, last = bisect_right(ends, start), bisect_left(starts, end)
            example = f"{place}, {text[start : min(end, start + 40)]!r}"
            if first >= last or start == end:
                self.note("blank", example)
            elif tags[first] != "O" or tags[last - 1] != "O" or set(tags[first:last]) != {"O"}:
                self.note("overlap", example)
            else:
                if starts[first] < start or ends[last - 1] > end:
                    self.note("cut", f"{example} in {text[starts[first] : ends[last - 1]]!r:.60}")
                tags[first:last] = [f"B-{label}", *[f"I-{label}"] * (last - first - 1)]
        return tags
