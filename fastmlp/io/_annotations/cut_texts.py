"""Tokenizes annotated texts, finely enough that the usual spans begin and end between tokens.

The tokens and tags are subclasses of list that keep the annotated offsets, so that a tagger can be
scored on those.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from fastmlp.io._annotations.tag_names import SpanTags
from fastmlp.io._annotations.tokenizer import (
    KOREAN_SYLLABLE,
    LINE_BREAKS,
    LONGEST_AFFIX,
    STANDARD_SPLITS,
    UNSPACED_LETTER,
    Splits,
    Tokenizer,
    is_change,
)

Place = tuple[int, int, str]  # a span's start and end in characters, and its label

# Each text is one sequence, since an end of sentence is only a guess, and may be inside a span.
WHOLE_TEXTS = Tokenizer(by_sentence=False)

# An "edge" is the start or the end of a span. The next four values were chosen, and not tuned.

# Edges inside words are systematic if some label has at least this many for each of its spans.
_SYSTEMATIC_FRACTION = 0.1
# That label must also have at least this many such edges, since fewer may be annotation errors.
_MIN_SYSTEMATIC_EDGES = 5
# Words are split where the kind of character changes if that explains this fraction of the edges.
_CHANGES_FRACTION = 0.1
# Every character becomes a token if the other rules leave over this many inner edges for each span.
_UNREACHED_FRACTION = 0.1


class SpannedText(NamedTuple):
    """A text and its spans, which neither overlap nor have whitespace at their ends."""

    text: str
    places: list[Place]


class InnerEdge(NamedTuple):
    """The start or end of a span, `at` characters into a `word`."""

    word: str
    at: int
    is_start: bool
    label: str


class CutText(list[str]):
    """The tokens of a whole `source`, which was cut with these `splits`."""

    source: SpannedText
    splits: Splits
    original: tuple[tuple[str, ...], tuple[str, ...]]  # the tokens and tags, to detect later edits


def source_of(tokens: Sequence[str], tags: Sequence[Any]) -> SpannedText | None:
    """Return the text and spans that these were made from, unless the user has changed them."""
    if isinstance(tokens, CutText) and tokens.original == (tuple(tokens), tuple(tags)):
        return tokens.source
    return None


class Alignment:
    """The tokens of a text, and where its spans lie among them."""

    def __init__(self, source: SpannedText, tokenizer: Tokenizer) -> None:
        self.source = source
        self.tokenizer = tokenizer
        sentences = list(tokenizer.sentences(source.text))
        offsets = [token for sentence in sentences for token in sentence]
        self.sentence_ends = list(accumulate(map(len, sentences)))
        self.tokens = [source.text[start:end] for start, end in offsets]
        self.tags = ["O"] * len(offsets)
        self.spans: list[tuple[str, Any, Any]] = []
        self.inner_edges: list[InnerEdge] = []
        self.outer_words: list[str] = []  # the words that a span starts or ends with
        self.widened: list[tuple[str, str]] = []  # the text of a span, and of the tokens it cuts

        starts = [start for start, _ in offsets]
        ends = [end for _, end in offsets]
        # Of two spans that share a token, the longer gets its tags.
        for start, end, label in sorted(source.places, key=longest_first):
            first = bisect_right(ends, start)
            last = bisect_left(starts, end) - 1
            if set(self.tags[first : last + 1]) == {"O"}:
                self.tags[first : last + 1] = [f"B-{label}", *[f"I-{label}"] * (last - first)]
            left = self._edge(first, start - starts[first], True, label)
            right = self._edge(last, end - starts[last], False, label)
            self.spans.append((label, left, right))
            if (left, right) != (first, last + 1):
                self.widened.append(
                    (source.text[start:end], source.text[starts[first] : ends[last]])
                )

    def _edge(self, token: int, at: int, is_start: bool, label: str) -> float:
        """Record an edge that is `at` characters into a token, and return its position in tokens.

        The position is fractional if the edge is inside the token.
        """
        word = self.tokens[token]
        if 0 < at < len(word):
            self.inner_edges.append(InnerEdge(word, at, is_start, label))
            return token + at / len(word)
        self.outer_words.append(word)
        return token + (at > 0)

    def sentences(self) -> Iterator[tuple[list[str], SpanTags]]:
        """Yield each sentence's tokens and tags. A span belongs to the one in which it starts."""
        spans = sorted(self.spans, key=lambda span: span[1])
        starts = [start for _, start, _ in spans]
        for first, last in pairwise([0, *self.sentence_ends]):
            tags = SpanTags(self.tags[first:last])
            inside = spans[bisect_left(starts, first) : bisect_left(starts, last)]
            tags.spans = [(label, start - first, end - first) for label, start, end in inside]
            yield self.tokens[first:last], tags

    def whole(self) -> tuple[CutText, SpanTags]:
        """Return all the tokens and tags, as one sequence."""
        tokens = CutText(self.tokens)
        tags = SpanTags(self.tags)
        tokens.source = self.source
        tokens.splits = self.tokenizer.splits
        tokens.original = (tuple(tokens), tuple(tags))
        tags.spans = self.spans
        return tokens, tags


def longest_first(place: Place) -> tuple[int, Place]:
    """Return a key that sorts spans by falling length, and then by position."""
    return place[0] - place[1], place


def align(sources: Sequence[SpannedText], tokenizer: Tokenizer | None) -> list[Alignment]:
    """Cut texts with this tokenizer, or else with the one that their spans call for."""
    aligned = [Alignment(source, tokenizer or WHOLE_TEXTS) for source in sources]
    if tokenizer or (splits := _choose_splits(aligned)) == STANDARD_SPLITS:
        return aligned
    return align(sources, replace(WHOLE_TEXTS, splits=splits))


def _choose_splits(aligned: list[Alignment]) -> Splits:
    """Return the coarsest splitting rules that put the spans' usual edges between tokens.

    Longer tokens are easier to learn from, so single characters are the last resort.
    """
    n_spans = Counter(label for text in aligned for label, _, _ in text.spans)
    edges = [edge for text in aligned for edge in text.inner_edges]
    # If spans include the whole of a word over twice as often as they end or begin inside it, the
    # latter are taken to be annotation errors.
    whole = Counter(word for text in aligned for word in text.outer_words)
    cut = Counter(edge.word for edge in edges)
    edges = [edge for edge in edges if whole[edge.word] <= 2 * cut[edge.word]]
    splits = STANDARD_SPLITS
    # Korean joins its particles to names, and is learned better by syllables than by suffixes.
    if any(KOREAN_SYLLABLE.match(edge.word, edge.at) for edge in edges):
        splits = replace(splits, syllables=True)
        edges = _unreached(edges, splits)
    if not _are_systematic(edges, n_spans):
        return splits

    at_changes = sum(is_change(word[at - 1], word[at]) for word, at, _, _ in edges)
    if at_changes >= _CHANGES_FRACTION * len(edges):
        splits = replace(splits, changes=True)
        edges = _unreached(edges, splits)
        if not _are_systematic(edges, n_spans):
            return splits

    distinct = {(word, at, is_start) for word, at, is_start, _ in edges}
    prefixes = _recurring(word[:at] for word, at, is_start in distinct if is_start)
    suffixes = _recurring(word[at:] for word, at, is_start in distinct if not is_start)
    splits = replace(splits, prefixes=prefixes, suffixes=suffixes)
    if len(_unreached(edges, splits)) > _UNREACHED_FRACTION * n_spans.total():
        return replace(STANDARD_SPLITS, characters=True)
    return splits


def _are_systematic(edges: list[InnerEdge], n_spans: Counter[str]) -> bool:
    counts = Counter(edge.label for edge in edges)
    return any(
        count >= max(_MIN_SYSTEMATIC_EDGES, _SYSTEMATIC_FRACTION * n_spans[label])
        for label, count in counts.items()
    )


def _recurring(affixes: Iterable[str]) -> tuple[str, ...]:
    """Return the short affixes that several words have. Others say little about new words."""
    counts = Counter(affix for affix in affixes if len(affix) <= LONGEST_AFFIX)
    return tuple(sorted(affix for affix, count in counts.items() if count > 1))


def _unreached(edges: list[InnerEdge], splits: Splits) -> list[InnerEdge]:
    """Return the edges that are still inside a piece of their word, with that piece as the word."""
    pieces = {word: splits.pieces(word) for word in {edge.word for edge in edges}}
    ends = {word: list(accumulate(map(len, parts))) for word, parts in pieces.items()}
    unreached = []
    for edge in edges:
        number = bisect_left(ends[edge.word], edge.at)
        piece, end = pieces[edge.word][number], ends[edge.word][number]
        if end != edge.at:
            unreached.append(edge._replace(word=piece, at=edge.at - (end - len(piece))))
    return unreached


def cut_alike(sentences: list[Any], tags: list[Any]) -> tuple[list[Any], list[Any]]:
    """Tokenize training texts again if separate calls read them, and chose different splits."""
    if len({tokens.splits for tokens in sentences if isinstance(tokens, CutText)}) < 2:
        return sentences, tags
    sentences, tags = list(sentences), list(tags)
    sources = {n: found for n, found in enumerate(map(source_of, sentences, tags)) if found}
    for n, text in zip(sources, align(list(sources.values()), None), strict=True):
        sentences[n], tags[n] = text.whole()
    return sentences, tags


def cut_for_scoring(
    sentences: list[Any], tags: list[Any], tokenizer: Tokenizer
) -> tuple[list[Any], list[Any]]:
    """Return the data with each annotated text cut as a tagger with this tokenizer extracts it."""
    pairs: list[tuple[Any, Any]] = []
    for tokens, sentence_tags in zip(sentences, tags, strict=True):
        if source := source_of(tokens, sentence_tags):
            pairs += Alignment(source, tokenizer).sentences()
        else:
            pairs.append((tokens, sentence_tags))
    return [tokens for tokens, _ in pairs], [sentence_tags for _, sentence_tags in pairs]


def splits_of(sentences: list[list[str]], tokens: Counter[str]) -> Splits:
    """Return the splits that made these tokens. For plain lists, infer them from `tokens`."""
    splits = next((item.splits for item in sentences if isinstance(item, CutText)), None)
    if splits is None:
        korean = list(filter(KOREAN_SYLLABLE.search, tokens))
        unspaced = filter(UNSPACED_LETTER.search, tokens)
        splits = replace(
            STANDARD_SPLITS,
            unspaced_scripts=all(map(UNSPACED_LETTER.fullmatch, unspaced)),
            syllables=bool(korean) and all(map(KOREAN_SYLLABLE.fullmatch, korean)),
            characters=" " in tokens and all(len(token) == 1 for token in tokens),
        )
    # Whitespace that the tagger never saw in training would only confuse it.
    seen = {"\n" if token in LINE_BREAKS else token for token in tokens}
    return replace(splits, whitespace="".join(kind for kind in splits.whitespace if kind in seen))
