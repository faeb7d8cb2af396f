"""fastText's lines, in which any token that begins with __label__ is a label."""

import re
from collections.abc import Iterator

from fastmlp.io._answers import Answers, Block
from fastmlp.io._source import Source

PREFIX = "__label__"
# fastText splits at ASCII spaces alone, so a label may hold any other kind.
LABEL = re.compile(rf"(?<!\S){PREFIX}(\S*)\s*", re.ASCII)


def without_labels(line: str) -> str:
    """Return a line's text."""
    return LABEL.sub("", line).strip() if PREFIX in line else line


def labelled_blocks(source: Source, answers: Answers) -> Iterator[Block]:
    """Yield some texts at a time, with the numbers of their answers."""
    known: dict[str, int] = {}
    before = 0
    for block in source.blocks():
        texts, codes = [], []
        for number, line in enumerate(block, before + 1):
            # This is several times faster for the usual line, which begins with its one label.
            first, _, rest = line.partition(" ")
            if first in known and PREFIX not in rest:
                texts.append(rest.strip())
                codes.append(known[first])
            elif line.strip():
                labels = LABEL.findall(line)
                texts.append(without_labels(line))
                answer = labels[0] if len(labels) == 1 else labels or None
                codes.append(answers.code([answer], f"{source.name}, line {number}"))
                if len(labels) == 1:
                    known[PREFIX + labels[0]] = codes[-1]
        before += len(block)
        if texts:
            yield texts, codes
