"""Walks through JSON of any size, holding one value at a time.

The values are parsed by `json`. ijson is not used because its C backend loses data: it refuses
NaN and, when it gives floats, integers beyond 64 bits; it turns a lone surrogate into "?" or into
another character; and its errors name no line. Its Python backend is far slower.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from fastmlp.io._files.source import BadRow
from fastmlp.io._files.text import MAX_RUN_BYTES

# Files that were joined keep their byte order marks.
_MARK = re.compile(r"[^\s\ufeff]")
_TO_NEXT_OBJECT = re.compile(r"\s*,\s*(?=\{)")
_DECODE = json.JSONDecoder().raw_decode


def reason_of(error: json.JSONDecodeError) -> str:
    """Return what is wrong, without the words that lead up to a position."""
    return error.msg.removesuffix(" at").removesuffix(" starting")


class Scanner:
    """A position in the text that `to_utf8` gives."""

    def __init__(self, text: Iterator[bytes], name: str) -> None:
        self.name = name
        self._chunks = filter(None, text)
        self._text = ""  # the buffer
        self._at = 0  # the position in it
        self._counted = 0  # how far into it the lines have been counted
        self._line = 1  # the number of the line at that point

    def line(self) -> int:
        """Return the number of the position's line."""
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _read_more(self) -> bool:
        """Double the unread text, so that retrying a long value takes linear time in all."""
        self.line()
        parts, size = [self._text[self._at :]], 0
        for chunk in self._chunks:
            parts.append(chunk.decode())
            size += len(chunk)
            enough = min(len(parts[0]), MAX_RUN_BYTES - len(parts[0]))
            # A pipe may wait for the answer to the line that it has sent.
            if size >= enough or (size < 1 << 16 and chunk.endswith(b"\n")):
                break
        self._text = "".join(parts)
        self._at = 0
        self._counted = 0
        return size > 0

    def _error(self, why: object, lines_ahead: int = 0) -> BadRow:
        return BadRow(f"{self.name}, line {self.line() + lines_ahead}: not valid JSON ({why})")

    def mark(self) -> str:
        """Move to the next character that is not a space, and return it, or "" at the end."""
        while not (found := _MARK.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _take(self, marks: str) -> str:
        if not (mark := self.mark()) or mark not in marks:
            raise self._error(f"expected {' or '.join(marks)}")
        self._at += 1
        return mark

    def value(self) -> Any:
        """Read one whole value."""
        is_number = not self._text.startswith("{", self._at) and self.mark() in "-0123456789"
        # More digits may be still to come.
        while is_number and len(self._text) - self._at < 400 and self._read_more():
            pass
        while True:
            try:
                value, self._at = _DECODE(self._text, self._at)
                return value
            except json.JSONDecodeError as error:
                # No token spans lines, so more text can only mend a fault on the last one.
                lines_ahead = self._text.count("\n", self._at, min(error.pos, len(self._text) - 1))
                if self._text.find("\n", error.pos) >= 0:
                    raise self._error(reason_of(error), lines_ahead) from None
                if len(self._text) - self._at > MAX_RUN_BYTES:
                    raise BadRow(
                        f"{self.name}, line {self.line()}: a row is over {MAX_RUN_BYTES >> 20} MiB"
                    ) from None
                if not self._read_more():
                    raise self._error(reason_of(error), lines_ahead) from None
            except (ValueError, RecursionError) as error:
                raise self._error(error) from None

    def skip_row(self) -> None:
        """Skip the line of an invalid value, or all the lines of an indented object."""
        end = "\n{" if self._text.startswith("{\n", self._at) else "\n"
        while (found := self._text.find(end, self._at)) < 0:
            self._at = max(self._at, len(self._text) - 1)
            if not self._read_more():
                found = len(self._text) - 1
                break
        self._at = found + 1

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.mark() == closing:
            self._take(closing)
            return
        yield
        while self._take("," + closing) == ",":
            yield

    def items(self) -> Iterator[Any]:
        """Read an array, an item at a time."""
        for _ in self._members("[", "]"):
            yield self.value()
            # This is a faster way through the usual array, which holds objects.
            while found := _TO_NEXT_OBJECT.match(self._text, self._at):
                self._at = found.end()
                yield self.value()

    def keys(self) -> Iterator[str]:
        """Go through an object. After each key, the caller reads its value."""
        for _ in self._members("{", "}"):
            if self.mark() != '"':
                raise self._error("expected a name in double quotes")
            key = self.value()
            self._take(":")
            yield key
