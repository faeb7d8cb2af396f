"""fastText's lines, in which any token that begins with a prefix, __label__, is a label."""

import re
from collections.abc import Iterator
from functools import cache

from fastmlp.io._files.source import LABEL_PREFIX, Source
from fastmlp.io._labels.answers import Answers, CodedTexts


@cache
def label_pattern(prefix: str) -> re.Pattern[str]:
    """Return a pattern that captures a label. Only the usual prefix is removed from its name."""
    # fastText splits at ASCII spaces alone, so a label may hold any other kind.
    name = rf"{LABEL_PREFIX}(\S*)" if prefix == LABEL_PREFIX else rf"({re.escape(prefix)}\S*)"
    return re.compile(rf"(?<!\S){name}\s*", re.ASCII)


def without_labels(line: str, prefix: str = LABEL_PREFIX) -> str:
    """Return a line's text."""
    return label_pattern(prefix).sub("", line).strip() if prefix in line else line


def labelled_blocks(source: Source, answers: Answers) -> Iterator[CodedTexts]:
    """Yield some texts at a time, with the numbers of their answers."""
    known: dict[str, int] = {}  # the code of each label, by its token
    n_lines, prefix = 0, source.layout.label_prefix
    for block in source.blocks():
        texts, codes = [], []
        for number, line in enumerate(block, n_lines + 1):
            # This is several times faster for the usual line, which begins with its one label.
            first, _, rest = line.partition(" ")
            if first in known and prefix not in rest:
                texts.append(rest.strip())
                codes.append(known[first])
            elif line.strip():
                labels = label_pattern(prefix).findall(line)
                texts.append(without_labels(line, prefix))
                answer = labels[0] if len(labels) == 1 else labels or None
                codes.append(answers.code([answer], f"{source.name}, line {number}"))
                if len(labels) == 1 and first in (labels[0], prefix + labels[0]):
                    known[first] = codes[-1]
        n_lines += len(block)
        if texts:
            yield texts, codes
