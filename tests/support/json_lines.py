"""What the compiled reader of JSON Lines must find, as Python's json finds it."""

import json

from fastmlp._native import json_lines as native

_BETWEEN_ROWS = " \t\r\ufeff"
_ABSENT = object()


def _objects(line):
    """Return each object on a line, as written and as read, or None if the line is not valid."""
    try:
        rest, found = line.decode(), []
        while rest := rest.lstrip(_BETWEEN_ROWS):
            row, end = json.JSONDecoder(parse_int=float).raw_decode(rest)
            if not isinstance(row, dict):
                return None
            found.append((rest[:end].encode(), row))
            rest = rest[end:]
    except ValueError:
        return None
    return found


def _value(row, keys):
    for key in keys:
        row = row.get(key, _ABSENT) if isinstance(row, dict) else _ABSENT
    return row


def _lower(name):
    return name.encode(errors="surrogatepass").lower()


def reference_rows(block, fields, reserved):
    """Yield each row's line, state, bytes and text."""
    for number, line in enumerate(block.split(b"\n")[:-1]):
        if (objects := _objects(line)) is None:
            yield number, native.INVALID, line, ""
        for written, row in objects or ():
            values = [_value(row, keys) for keys in fields]
            states = {
                native.GOOD: True,
                native.ABSENT: _ABSENT in values,
                native.RESERVED: set(map(_lower, row)) & set(map(_lower, reserved)),
                native.NOT_TEXT: any(
                    not (value in (None, _ABSENT) or isinstance(value, str)) for value in values
                ),
            }
            text = "\n".join(value.strip() if isinstance(value, str) else "" for value in values)
            yield number, max(state for state in states if states[state]), written, text


def check_block(block, fields, reserved):
    """Compare the compiled reading with the reference, and each row's copy with the row."""
    rows = native.Rows(block, native.Query(fields, reserved))
    cuts = zip(rows.starts[:-1], rows.starts[1:], strict=True)
    texts = [rows.texts[a:b].tobytes().decode(errors="surrogatepass") for a, b in cuts]
    written = list(map(rows.written, range(len(texts))))
    found = list(zip(rows.lines.tolist(), rows.states.tolist(), written, texts, strict=True))
    assert found == list(reference_rows(block, fields, reserved))
    assert rows.n_lines == block.count(b"\n")
    valid = [n for n, state in enumerate(rows.states) if state != native.INVALID]
    copies = bytes(rows.copied(valid, b'"new": 1\n' * len(valid))).split(b"\n")
    for n, copy in zip(valid, copies[:-1], strict=True):
        assert copy.startswith(written[n][:-1])
        assert _objects(copy)[0][1]["new"] == 1
