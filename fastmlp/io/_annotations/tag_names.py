"""How tags that mark spans are written: `B-PER`, `b_per` or `PER-B`, and `O` outside."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

# The role of each scheme's letters: Begin, Inside, End or Single. BMES writes M for inside. BILOU
# writes L for the end and U for a single token, and BMEWO writes W for a single token.
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S", "W": "S"}
_LETTER = f"(?P<letter>[{''.join(_ROLES)}{''.join(_ROLES).lower()}])"
_PREFIXED = re.compile(f"{_LETTER}(?:(?P<separator>[-_.:])(?P<type>.+))?", re.DOTALL)
_SUFFIXED = re.compile(f"(?:(?P<type>.+)(?P<separator>[-_.:]))?{_LETTER}", re.DOTALL)


class TagName(NamedTuple):
    """A tag's `role` (B, I, E, S or O), its span's `type`, and how it writes the role."""

    role: str
    type: str = ""
    letter: str = ""
    separator: str = ""


OUTSIDE = TagName("O")


class SpanTags(list[str]):
    """IOB2 tags, in which a span that cuts a token is widened.

    `spans` are the exact ones, as label, first token and one past the last. An edge inside a token
    is a fraction, which equals no edge that a tagger can give.
    """

    spans: list[tuple[str, Any, Any]]


def is_span_tag(tag: str) -> bool:
    """Return whether one tag, taken alone, looks like those of a span scheme."""
    is_typed = len(tag) > 1 and (_PREFIXED.fullmatch(tag) or _SUFFIXED.fullmatch(tag))
    return tag in ("O", "o") or bool(is_typed)


class Notation:
    """Parses a set of tags together, since `E-MAIL-B` alone could have the role E or the role B.

    `names` has the parts of each tag that marks a span. `outside` is the tag for tokens in no span,
    and `others` lists the remaining tags.
    """

    def __init__(self, tags: Iterable[Any]) -> None:
        distinct = list(dict.fromkeys(tags))
        prefixed, suffixed = _names(_PREFIXED, distinct), _names(_SUFFIXED, distinct)
        self.is_suffixed = len(suffixed) > len(prefixed)
        self.names = suffixed if self.is_suffixed else prefixed
        self.outside = "o" if "o" in distinct and "O" not in distinct else "O"
        self.has_outside = self.outside in distinct
        self.others = [tag for tag in distinct if tag not in self.names and tag != self.outside]

    def name(self, tag: Any) -> TagName:
        """Return a tag's parts. Anything that marks no span counts as outside."""
        return self.names.get(tag, OUTSIDE)

    def write(self, span_type: str, letter: str, separator: str) -> str:
        """Return the tag with these parts."""
        if not span_type:
            return letter
        parts = (span_type, letter) if self.is_suffixed else (letter, span_type)
        return (separator or "-").join(parts)

    @property
    def suggests_spans(self) -> bool:
        """Whether some tags are like a span scheme's, and not by chance as `SIZE-M` is."""
        typed_roles = {name.role for name in self.names.values() if name.type}
        letters = {name.letter.upper() for name in self.names.values()}
        if typed_roles:
            return "B" in typed_roles or "I" in letters
        return not self.others and any(letters >= set(scheme) for scheme in ("BI", "BES", "BME"))

    @property
    def marks_spans(self) -> bool:
        """Whether all the tags are a span scheme's."""
        # In a small sample of BIOES, every span may be a single token.
        has_prefixes = not self.is_suffixed and any(name.type for name in self.names.values())
        return not self.others and (self.suggests_spans or (has_prefixes and self.has_outside))


def _names(pattern: re.Pattern[str], tags: list[Any]) -> dict[Any, TagName]:
    names = {}
    for tag in tags:
        if isinstance(tag, str) and (match := pattern.fullmatch(tag)):
            letter, span_type, separator = match.group("letter", "type", "separator")
            names[tag] = TagName(_ROLES[letter.upper()], span_type or "", letter, separator or "")
    return names


def check_tags(counts: Counter[Any], place_of: Callable[[Any], str]) -> None:
    """Refuse stray tags among those of a span scheme, such as `0` typed for `O`."""
    notation = Notation(counts)
    strays, span_tags = notation.others, notation.names
    if not strays or not notation.suggests_spans:
        return
    # A large set of other tags, such as parts of speech, may have a few that look like a span's.
    are_rarer = sum(counts[tag] for tag in strays) < sum(counts[tag] for tag in span_tags)
    if are_rarer or len(strays) <= len(span_tags):
        example = next(tag for tag, name in span_tags.items() if name.type)
        raise ValueError(
            f"{place_of(strays[0])}: the tag {strays[0]!r:.40} is neither the letter "
            f"{notation.outside!r} nor like {example!r:.40}, as the other tags are; correct it"
        )
