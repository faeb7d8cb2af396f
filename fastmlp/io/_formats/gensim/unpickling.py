"""Reads a pickle into plain values and inert records.

Python's own unpickler will not do, even with `find_class` replaced. It reserves the memory that
a length or a memo index asks for, and hashes keys, which overflows the stack on a deep tuple and
never ends on a tuple of shared tuples. This one imports, calls and hashes none of the file's
objects, and takes time and memory in proportion to the file.
"""

import pickle
import re
import struct
from collections.abc import Callable
from typing import Any

_LONGEST_NAME = 200


class GlobalName:
    """Stands for a class or function, such as ``numpy.dtype``."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name


class Record:
    """Stands for what calling `name` would make: its arguments, its state and what is added.

    The `items` of a dict are its keys and values in turn.
    """

    __slots__ = ("arguments", "items", "name", "state")

    def __init__(self, name: str, arguments: Any = ()) -> None:
        self.name = name
        self.arguments = arguments
        self.state: Any = None
        self.items: list[Any] = []


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def _long(data: bytes) -> int | Record:
    # Only a random generator's state has over 64 bits. Such integers are not kept, since a file
    # could choose them so that their hashes collide.
    number = int.from_bytes(data, "little", signed=True)
    return number if number.bit_length() <= 64 else Record("builtins.int")


_BYTE, _SHORT, _WORD, _DOUBLE_WORD = map(struct.Struct, ("<B", "<H", "<I", "<Q"))
# The number that follows each of these opcodes.
_NUMBERS = {
    pickle.BININT1[0]: _BYTE,
    pickle.BININT2[0]: _SHORT,
    pickle.BININT[0]: struct.Struct("<i"),
    pickle.BINFLOAT[0]: struct.Struct(">d"),
}
_GETS = {pickle.BINGET[0]: _BYTE, pickle.LONG_BINGET[0]: _WORD}
_PUTS = {pickle.BINPUT[0]: _BYTE, pickle.LONG_BINPUT[0]: _WORD}
# The length that follows each of these, and what the bytes after it become.
_SIZED: dict[int, tuple[struct.Struct, Callable[[bytes], Any]]] = {
    pickle.BINUNICODE[0]: (_WORD, _text),
    pickle.BINUNICODE8[0]: (_DOUBLE_WORD, _text),
    pickle.SHORT_BINBYTES[0]: (_BYTE, bytes),
    pickle.BINBYTES[0]: (_WORD, bytes),
    pickle.BINBYTES8[0]: (_DOUBLE_WORD, bytes),
    pickle.BYTEARRAY8[0]: (_DOUBLE_WORD, bytes),
    pickle.LONG1[0]: (_BYTE, _long),
    pickle.LONG4[0]: (_WORD, _long),
}
_SKIPPED = {pickle.PROTO[0]: 1, pickle.FRAME[0]: 8, pickle.READONLY_BUFFER[0]: 0}
_CONSTANTS: dict[int, Any] = {
    pickle.NONE[0]: None,
    pickle.NEWTRUE[0]: True,
    pickle.NEWFALSE[0]: False,
    pickle.EMPTY_TUPLE[0]: (),
}
_TUPLES = {pickle.TUPLE1[0]: 1, pickle.TUPLE2[0]: 2, pickle.TUPLE3[0]: 3}
_ADD_LAST = {pickle.APPEND[0]: 1, pickle.SETITEM[0]: 2}
_ADD_MARKED = pickle.APPENDS + pickle.SETITEMS + pickle.ADDITEMS
_CALLS = {pickle.REDUCE[0]: 2, pickle.NEWOBJ[0]: 2, pickle.NEWOBJ_EX[0]: 3}
_PYTHON_2 = pickle.SHORT_BINSTRING + pickle.BINSTRING
_TWO_LINES = re.compile(rb"([^\n]*)\n([^\n]*)\n")


class Unpickler:
    """Reads protocols 2 to 5. Sets become lists. `names` collects each name that is met."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self._stack: list[Any] = []
        self._marked: list[list[Any]] = []
        self._memo: list[Any] = []

    def read(self, data: bytes, first_name: bool = False) -> Any:
        """Return the pickled object, or only the first `GlobalName`, which is usually its class."""
        at = 0
        stack = self._stack
        memo = self._memo
        memoize = pickle.MEMOIZE[0]
        short_text = pickle.SHORT_BINUNICODE[0]
        stop = pickle.STOP[0]
        try:
            # The opcodes that each word of a vocabulary takes come first.
            while (code := data[at]) != stop:
                at += 1
                if code == memoize:
                    memo.append(stack[-1])
                elif code == short_text:
                    start, at = at + 1, at + 1 + data[at]
                    stack.append(data[start:at].decode("utf-8", "surrogatepass"))
                elif form := _GETS.get(code):
                    stack.append(memo[form.unpack_from(data, at)[0]])
                    at += form.size
                elif form := _NUMBERS.get(code):
                    stack += form.unpack_from(data, at)
                    at += form.size
                else:
                    at = self._read_argument(code, data, at)
                    stack = self._stack
                    if first_name and self.names:
                        break
            return stack[-1]
        except (LookupError, TypeError, AttributeError, UnicodeError, struct.error):
            if at + 8 > len(data):
                raise ValueError("it is damaged or cut short (its pickle does not end)") from None
            raise ValueError(f"it is damaged (its pickle makes no sense at byte {at:,})") from None

    def _read_argument(self, code: int, data: bytes, at: int) -> int:
        """Carry out an opcode that ends at `at`, and return where the next one is."""
        if code in _SIZED:
            form, convert = _SIZED[code]
            start = at + form.size
            at = start + form.unpack_from(data, at)[0]
            if at <= len(data):
                self._stack.append(convert(data[start:at]))
        elif code in _PUTS:
            # Picklers number the memo in order, and Python 2 began at 1.
            index = _PUTS[code].unpack_from(data, at)[0]
            if index >= len(self._memo):
                self._memo += [None] * min(2, index + 1 - len(self._memo))
            self._memo[index] = self._stack[-1]
            at += _PUTS[code].size
        elif code in _SKIPPED:
            at += _SKIPPED[code]
        elif code == pickle.GLOBAL[0]:
            lines: Any = _TWO_LINES.match(data, at)
            self._push_name(*map(_text, lines.groups()))
            at = lines.end()
        elif code in _PYTHON_2:
            raise ValueError(
                "it is a pickle from Python 2; if it is a model, load it in gensim 4 and save it "
                "again"
            )
        else:
            self._combine(code)
        return at

    def _combine(self, code: int) -> None:
        """Carry out an opcode that takes only what is on the stack."""
        stack = self._stack
        if code in _TUPLES:
            stack.append(tuple(self._pop(_TUPLES[code])))
        elif code in _CONSTANTS:
            stack.append(_CONSTANTS[code])
        elif code in _CALLS:
            called, arguments, *keywords = self._pop(_CALLS[code])
            stack.append(Record(called.name, (arguments, *keywords) if keywords else arguments))
        elif code == pickle.BUILD[0]:
            state = stack.pop()
            stack[-1].state = state
        elif code == pickle.MARK[0]:
            self._marked.append(stack)
            self._stack = []
        elif code in _ADD_MARKED or code in _ADD_LAST:
            added = self._pop(_ADD_LAST.get(code))
            target = self._stack[-1]
            (target if type(target) is list else target.items).extend(added)
        elif code in pickle.TUPLE + pickle.FROZENSET:
            items = self._pop()
            self._stack.append(tuple(items) if code == pickle.TUPLE[0] else items)
        elif code in pickle.EMPTY_LIST + pickle.EMPTY_SET:
            stack.append([])
        elif code == pickle.EMPTY_DICT[0]:
            stack.append(Record("builtins.dict"))
        elif code == pickle.STACK_GLOBAL[0]:
            self._push_name(*self._pop(2))
        elif code in pickle.POP + pickle.POP_MARK:
            self._pop(1 if code == pickle.POP[0] else None)
        else:
            raise KeyError(code)

    def _pop(self, count: int | None = None) -> list[Any]:
        """Take this many values off the stack, or all since the last mark."""
        if count is None:
            items = self._stack
            self._stack = self._marked.pop()
            return items
        return [self._stack.pop(-back) for back in range(count, 0, -1)]

    def _push_name(self, module: str, attribute: str) -> None:
        name = ".".join((module[:_LONGEST_NAME], attribute[:_LONGEST_NAME]))
        # Old protocols and NumPy 2 have other spellings.
        name = re.sub(r"^__builtin__\.", "builtins.", name).replace("numpy._core.", "numpy.core.")
        if name.startswith("joblib."):  # Its arrays lie between the opcodes.
            raise ValueError("joblib wrote it; open it with joblib.load, and call the model's save")
        self.names.add(name)
        self._stack.append(GlobalName(name))
