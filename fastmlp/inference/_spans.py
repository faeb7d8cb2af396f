"""Tags that mark spans, in any of the usual schemes: IOB1, IOB2, IOE, BIOES, BILOU and BMES.

Whatever the scheme, a network's outputs are BIOES *states*. State 0 is outside any span, and each
type of span has four more, one for each *role*. A token's *context* is 4 times its state, plus 2 if
its span directly follows one of the same type, plus 1 if one directly follows it. The context
determines the token's tag in every scheme.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp.io._annotations.tag_names import Notation, SpanTags

Found = tuple[str, int, int]  # type, first token, and one past the last

BEGIN, INSIDE, END, SINGLE = range(4)  # as in csrc/network/spans.h
# For each role, the other role that has the same letter in IOB: B for BEGIN and SINGLE, and so on.
_ALIKE = ((SINGLE,), (END,), (INSIDE,), (BEGIN,))


def spans_of(tags: Sequence[Sequence[Any]]) -> Iterator[list[Found]]:
    """Yield each sentence's spans. Tags that were made from offsets give the exact ones."""
    for sentence, marked in zip(tags, _marked_spans(tags), strict=True):
        yield sentence.spans if isinstance(sentence, SpanTags) else marked


def _marked_spans(tags: Sequence[Sequence[Any]]) -> Iterator[list[Found]]:
    """Yield each sentence's spans as conlleval and seqeval find them: an orphan tag starts one."""
    notation = Notation(chain.from_iterable(tags))
    for sentence in tags:
        spans = []
        kind = None
        start = 0
        for at, (role, tag_kind, _, _) in enumerate(map(notation.name, sentence)):
            if kind is not None and (role in "OBS" or tag_kind != kind):
                spans.append((kind, start, at))
                kind = None
            if kind is None and role != "O":
                kind, start = tag_kind, at
            if kind is not None and role in "ES":
                spans.append((kind, start, at + 1))
                kind = None
        if kind is not None:
            spans.append((kind, start, len(sentence)))
        yield spans


def state_of(kinds: Any, roles: Any) -> Any:
    """Return the states of tokens with these roles in spans of these types. Outside is 0."""
    return 1 + 4 * kinds + roles


class Runs(NamedTuple):
    """Spans in a flat sequence of tokens: their types' numbers, their starts and their ends."""

    kinds: NDArray[Any]
    starts: NDArray[Any]
    ends: NDArray[Any]

    @classmethod
    def among(cls, states: NDArray[Any]) -> "Runs":
        """Return the spans in a valid sequence of states."""
        kinds, roles = np.divmod(states - 1, 4)
        is_single = (states > 0) & (roles == SINGLE)
        starts, lasts = (np.flatnonzero(is_single | (roles == role)) for role in (BEGIN, END))
        return cls(kinds[starts], starts, lasts + 1)

    def members(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the tokens of one span after another, and their states."""
        sizes = self.ends - self.starts
        places = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        is_first = places == 0
        is_last = places == np.repeat(sizes, sizes) - 1
        roles = np.select([is_first & is_last, is_first, is_last], [SINGLE, BEGIN, END], INSIDE)
        return np.repeat(self.starts, sizes) + places, state_of(np.repeat(self.kinds, sizes), roles)


def _contexts(states: NDArray[Any], lengths: NDArray[np.int64]) -> NDArray[Any]:
    """Add to each state whether its span touches one of the same type, before it and after."""
    kinds, roles = np.divmod(states - 1, 4)
    touches = np.append(False, (kinds[1:] == kinds[:-1]) & np.isin(roles[1:], (BEGIN, SINGLE)))
    touches[lengths.cumsum()[lengths.cumsum() < len(states)]] = False
    return np.asarray(4 * states + 2 * touches + np.append(touches[1:], False))


class SpanScheme:
    """Converts between the data's tags and BIOES states, which are easier for a network to learn.

    `spelling` holds the data's tag for each context.
    """

    def __init__(self, types: list[str], spelling: list[str]) -> None:
        self.types = types
        self.spelling = np.array(spelling, object)
        if len(spelling) != 4 * (1 + 4 * len(types)):
            raise ValueError("the tags do not fit the span types")

    @classmethod
    def learn(cls, tags: list[list[str]]) -> "SpanScheme":
        """Find the types of span, and which tag the data use in each context."""
        flat = [tag for sentence in tags for tag in sentence]
        notation = Notation(flat)
        types = sorted({name.type for name in notation.names.values()})
        scheme = cls(types, [notation.outside] * 4 * (1 + 4 * len(types)))
        contexts = _contexts(scheme.states(tags), np.array(list(map(len, tags)))).tolist()
        votes: Counter[tuple[int, str, str]] = Counter()
        for (context, tag), count in Counter(zip(contexts, flat, strict=True)).items():
            if context >= 4:
                name = notation.name(tag)
                votes[(context - 4) % 16, name.letter, name.separator] += count

        def letter_and_separator(context: int) -> tuple[str, str]:
            # If the data never show this context, use the letter of one with the same role.
            def fit(vote: tuple[int, str, str]) -> tuple[bool, bool, bool, int]:
                role = vote[0] // 4
                wanted = context // 4
                return vote[0] == context, role == wanted, role in _ALIKE[wanted], votes[vote]

            return max(votes, key=fit)[1:]

        for at in range(4, len(scheme.spelling)):
            kind, context = divmod(at - 4, 16)
            scheme.spelling[at] = notation.write(types[kind], *letter_and_separator(context))
        return scheme

    def states(self, tags: list[list[str]]) -> NDArray[np.int32]:
        """Return each token's state. Spans of an unknown type count as outside."""
        states = np.zeros(sum(map(len, tags)), np.int32)
        offset = 0
        firsts = {kind: 1 + 4 * number for number, kind in enumerate(self.types)}
        for sentence, spans in zip(tags, _marked_spans(tags), strict=True):
            for kind, start, end in spans:
                if first := firsts.get(kind):
                    states[offset + start : offset + end] = first + INSIDE
                    states[offset + end - 1] = first + END
                    states[offset + start] = first + (BEGIN if end - start > 1 else SINGLE)
            offset += len(sentence)
        return states

    def allowed(self) -> NDArray[np.bool_]:
        """Return which state may follow which. Row and column 0 also hold at a sentence's ends."""
        kinds, roles = np.divmod(np.arange(-1, 4 * len(self.types)), 4)
        is_open = np.isin(roles, (BEGIN, INSIDE))
        continues = np.isin(roles, (INSIDE, END))
        return np.where(is_open[:, None], continues & (kinds[:, None] == kinds), ~continues)

    def columns(self, classes: list[Any]) -> NDArray[np.intp]:
        """Return the class of each spelling. If the data lack that tag, one of its type is used."""
        numbers = {tag: number for number, tag in enumerate(classes)}
        notation = Notation(classes)
        of_type = {name.type: numbers[tag] for tag, name in notation.names.items()}
        kinds: list[Any] = [None] * 4 + [kind for kind in self.types for _ in range(16)]
        pairs = zip(self.spelling, kinds, strict=True)
        return np.array([numbers.get(tag, of_type.get(kind, -1)) for tag, kind in pairs])

    def spellings(self, states: NDArray[Any], lengths: NDArray[np.int64]) -> NDArray[Any]:
        """Return each token's place in `spelling`, for a valid sequence of states."""
        return _contexts(states, lengths)

    def tags(self, states: NDArray[np.int32], lengths: NDArray[np.int64]) -> NDArray[Any]:
        """Return the tags for a valid sequence of states."""
        return np.asarray(self.spelling[self.spellings(states, lengths)])
