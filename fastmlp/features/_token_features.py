"""The user's own features of a tagger's tokens, in the forms that CRFsuite takes."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import chain
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.ragged import Ragged, lengths_of

# A feature's name, and its category or its amount.
Feature = tuple[str, str | float]
# What a table's row stands for: a name and a category, or one of the two markers below.
Term = tuple[str, str | int]
_AMOUNT, _RARE_CATEGORY = 0, 1

# The token itself is under the first of these keys that has a string.
_WORD_KEYS = ("word", "token")
_EXAMPLE = '{"word": "Ada", "pos": "NNP"}'
# Categories that occur less often than this share one row for each feature name.
_LEAST_COUNT = 2
# At most this many of the commonest terms are kept.
_MOST_TERMS = 200_000
# An amount's weight is clipped to this size. A typical amount has a weight of 1.
_LARGEST_WEIGHT = 8


class FeaturedToken(str):
    """A word with its `features`, which follow it wherever a sentence is cut or joined.

    `names` are the keys of the dict that it came from. Without a word, it is an empty string.
    """

    __slots__ = ("_hash", "features", "names")
    features: tuple[Feature, ...]
    names: tuple[Any, ...]
    _hash: int

    def __new__(cls, word: str, features: tuple[Feature, ...], names: tuple[Any, ...]) -> Self:
        """Give a word its features."""
        self = super().__new__(cls, word)
        self.features = features
        self.names = names
        self._hash = hash((word, features))
        return self

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, FeaturedToken)
            and str.__eq__(self, other)
            and (self.features, self.names) == (other.features, other.names)
        )

    def __ne__(self, other: object) -> bool:
        return not self == other


def _flattened(name: str, value: Any) -> Iterator[Feature]:
    """Yield the features in any value. As in CRFsuite, False and 0 are the same as no feature."""
    if isinstance(value, str):
        yield name, str(value)
    elif isinstance(value, bool | float | np.bool_ | Real):
        if math.isinf(value):
            raise ValueError(f"the feature {name!r} is {value}")
        if value and not math.isnan(value):
            yield name, float(value)
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flattened(f"{name}:{key}", inner)
    elif isinstance(value, set | frozenset):
        # A set's order differs between processes, and a seed must repeat a fit.
        yield from ((name, item) for item in sorted(map(str, value)))
    elif isinstance(value, list | tuple | np.ndarray):
        for place, item in enumerate(value):
            yield from _flattened(name if isinstance(item, str) else f"{name}:{place}", item)
    elif value is not None:
        raise ValueError(
            f"the feature {name!r} is {value!r:.40}, not a string, number, boolean, list or dict"
        )


def _featured(token: Any, shared: dict[Any, Any]) -> FeaturedToken:
    """Read one token. `shared` has the tuples that were made so far, since most of them recur."""
    if isinstance(token, list | set | frozenset):
        return FeaturedToken("", tuple(_flattened("", token)), ())
    if not isinstance(token, Mapping):
        raise ValueError(
            f"the token {token!r:.40} has no features, and the first has; make each a dict, such "
            f"as {_EXAMPLE}"
        )
    word_key = next((key for key in _WORD_KEYS if isinstance(token.get(key), str)), None)
    found: list[Feature] = []
    for name, value in token.items():
        if type(value) is str:
            if name != word_key:
                found.append((str(name), value))
        elif value is not False and name != word_key:
            found += _flattened(str(name), value)
    features = tuple(map(shared.setdefault, found, found))
    names = tuple(token)
    word = token[word_key] if word_key else ""
    return FeaturedToken(word, features, shared.setdefault((names,), names))


def read_features(sentences: list[list[Any]]) -> list[list[Any]]:
    """Return sentences of dicts or lists as `FeaturedToken`s, and any others as they are."""
    if not isinstance(next(chain.from_iterable(sentences), None), Mapping | list | set | frozenset):
        return sentences
    read: list[list[Any]] = []
    shared: dict[Any, Any] = {}
    try:
        for sentence in sentences:
            read.append([_featured(token, shared) for token in sentence])
    except ValueError as error:
        raise ValueError(f"sentence {len(read)}: {error}") from None
    return read


def refuse_tags(sentences: list[list[Any]], tags: list[list[Any]]) -> None:
    """Refuse a feature that is every token's own tag, since it would give the answers away."""
    names: set[str] | None = None
    for token, tag in zip(chain.from_iterable(sentences), chain.from_iterable(tags), strict=True):
        features = token.features if type(token) is FeaturedToken else ()
        matching = {name for name, value in features if isinstance(value, str) and value == tag}
        names = matching if names is None else names & matching
        if not names:
            return
    if names:
        raise ValueError(f"the feature {min(names)!r} is each token's tag; leave it out")


def has_features(tokens: Iterable[Any]) -> bool:
    """Return whether any of these tokens has a feature."""
    return any(type(token) is FeaturedToken and token.features for token in tokens)


def _keys_of(terms: Iterable[Term]) -> NDArray[np.uint64]:
    """Return each term's key. Saved models hold these, so the rule never changes."""
    spelled = (
        f"{name}\0={value}" if isinstance(value, str) else f"{name}\0{value}"
        for name, value in terms
    )
    encoded = (text.encode(errors="surrogatepass") for text in spelled)
    return np.frombuffer(b"".join(blake2b(item, digest_size=8).digest() for item in encoded), "<u8")


def _term_of(feature: Feature) -> Term:
    name, value = feature
    return name, value if isinstance(value, str) else _AMOUNT


@dataclass(frozen=True, eq=False)
class TokenFeatures:
    """The sorted `keys` of a table's rows, and the typical size of the amounts that each has.

    Every training token had the `required` names, so a token without one is a mistake.
    """

    required: list[str]
    keys: NDArray[np.uint64]
    scales: NDArray[np.float64]

    def __post_init__(self) -> None:
        if self.keys.shape != self.scales.shape or not (self.scales > 0).all():
            raise ValueError("the features' keys and scales do not agree")

    @classmethod
    def required_of(cls, tokens: Iterable[Any]) -> Self:
        """Return features with no terms yet, which require the names that all these tokens have."""
        forms = {token.names for token in tokens}
        required = set.intersection(*({str(name) for name in names} for names in forms))
        return cls(sorted(required), np.zeros(0, np.uint64), np.zeros(0))

    def with_terms_of(self, tokens: Counter[Any]) -> Self:
        """Return a copy that knows the commonest terms of these tokens."""
        features = Counter(chain.from_iterable(token.features for token in tokens.elements()))
        counts = Counter[Term]()
        amounts = defaultdict[Term, list[float]](list)
        for (name, value), count in features.items():
            if isinstance(value, str):
                counts[name, value if count >= _LEAST_COUNT else _RARE_CATEGORY] += count
            else:
                counts[name, _AMOUNT] += count
                amounts[name, _AMOUNT].append(abs(value))
        terms = [term for term, _ in counts.most_common(_MOST_TERMS)]
        scales = np.array([np.median(amounts[term]) if term in amounts else 1.0 for term in terms])
        keys, order = np.unique(_keys_of(terms), return_index=True)
        return replace(self, keys=keys, scales=scales[order])

    def check(self, tokens: list[Any]) -> None:
        """Refuse tokens that lack what the training tokens had."""
        for names, token in {getattr(token, "names", None): token for token in tokens}.items():
            if names is None:
                raise ValueError(
                    f"the tagger was trained with features of each token, and {token!r:.40} has "
                    f"none; {self.advice()}"
                )
            if lacking := set(self.required).difference(map(str, names)):
                raise ValueError(
                    f"the token {token!r:.40} lacks {min(lacking)!r}, which every training token "
                    f"had. It has {list(names)!r:.200}; give None for a value that is not known"
                )

    def advice(self) -> str:
        """Say how to give tokens."""
        keys = f" with the keys {self.required!r:.200}" if self.required else ""
        return f"give each token as a dict{keys}, or a CoNLL file and its feature columns"

    def _places(self, terms: Iterable[Term]) -> NDArray[np.intp]:
        """Return where each term is among the keys, or -1."""
        keys = _keys_of(terms)
        if not len(self.keys):
            return np.full(len(keys), -1)
        places = self.keys.searchsorted(keys)
        return np.where(self.keys.take(places, mode="clip") == keys, places, -1)

    def bags(self, tokens: list[Any]) -> Ragged:
        """Return the places and weights of each token's known features."""
        lists = [token.features for token in tokens]
        numbers: dict[Feature, int] = {}
        which = [
            numbers.setdefault(feature, len(numbers)) for feature in chain.from_iterable(lists)
        ]
        terms = list(map(_term_of, numbers))
        places = self._places(terms)
        unseen = [n for n in np.flatnonzero(places < 0).tolist() if terms[n][1] != _AMOUNT]
        places[unseen] = self._places((terms[n][0], _RARE_CATEGORY) for n in unseen)
        amounts = np.array([1.0 if isinstance(value, str) else value for _, value in numbers])
        # A typical amount weighs 1, and far larger ones grow only as their logarithm does.
        with np.errstate(over="ignore"):
            weights = np.arcsinh(amounts / np.append(self.scales, 1)[places]) / math.asinh(1)
        weights = weights.clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT).astype(np.float32)
        offsets = np.append(0, lengths_of(lists).cumsum())
        chosen = np.array(which, np.intp)
        bags = Ragged(offsets, places[chosen].astype(np.int32), weights[chosen])
        return bags.where(bags.members >= 0)
