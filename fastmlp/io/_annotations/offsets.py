"""The units in which tools count offsets into a text, and the choice of one for a file."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

CHARACTERS = "characters"
# JavaScript and Java count UTF-16 units, and Go and Rust count UTF-8 bytes. A browser also takes
# a carriage return with a line feed for one character, which "-lf" stands for.
UNITS = (CHARACTERS, "utf-16", "utf-8", "characters-lf", "utf-16-lf", "utf-8-lf")

# A unit clearly beats another if it fits better in over this many times as many texts as it fits
# worse. A wrong unit seldom fits better by chance, so a closer result means that the file mixes
# units.
_CLEAR_LEAD = 3


def check_unit(unit: str | None) -> None:
    """Refuse an unknown unit. None is to choose one."""
    if unit is not None and unit not in UNITS:
        raise ValueError(f"offsets must be one of {', '.join(map(repr, UNITS))}, not {unit!r:.40}")


def equivalent_units(text: str) -> list[str]:
    """Return, for each of `UNITS`, the first one that counts this text in the same way."""
    if text.isascii():
        units = [CHARACTERS, CHARACTERS, CHARACTERS]
    else:
        has_surrogate_pairs = len(text.encode("utf-16-le", "surrogatepass")) > 2 * len(text)
        units = [CHARACTERS, "utf-16" if has_surrogate_pairs else CHARACTERS, "utf-8"]
    return units + ([f"{unit}-lf" for unit in units] if "\r\n" in text else units)


def character_offsets(text: str, offsets: Iterable[int], unit: str) -> dict[int, int]:
    """Convert offsets from a unit. Those outside the text or inside a character are left out."""
    if unit.endswith("-lf"):
        found = character_offsets(text.replace("\r\n", "\n"), offsets, unit.removesuffix("-lf"))
        breaks = [match.start() - n for n, match in enumerate(re.finditer("\r\n", text))]
        return {offset: at + bisect_left(breaks, at) for offset, at in found.items()}
    if unit == CHARACTERS:
        return {offset: offset for offset in offsets if 0 <= offset <= len(text)}

    encoding, size = ("utf-16-le", 2) if unit == "utf-16" else ("utf-8", 1)
    encoded = text.encode(encoding, "surrogatepass")
    found = {}
    n_bytes = 0
    n_characters = 0
    for offset in sorted(offsets):
        if not 0 <= (end := size * offset) <= len(encoded):
            continue
        # An offset at a low surrogate, or at a continuation byte, is inside a character.
        if end < len(encoded) and (
            encoded[end + 1] & 0xFC == 0xDC if size == 2 else encoded[end] & 0xC0 == 0x80
        ):
            continue
        n_characters += len(encoded[n_bytes:end].decode(encoding, "surrogatepass"))
        found[offset], n_bytes = n_characters, end
    return found


def best_units(misfits: Sequence[Sequence[int]]) -> list[str]:
    """Return the unit that fits best, and then any that it does not clearly beat.

    `misfits` has a row for each text, which says how badly each of `UNITS` fits its spans.
    """
    best = min(range(len(UNITS)), key=lambda n: sum(row[n] for row in misfits))
    units = [UNITS[best]]
    for rival, unit in enumerate(UNITS):
        wins = sum(row[best] < row[rival] for row in misfits)
        losses = sum(row[best] > row[rival] for row in misfits)
        if rival != best and wins <= _CLEAR_LEAD * losses:
            units.append(unit)
    return units
