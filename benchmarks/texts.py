"""Text that needs no download: made-up topics, and the source of Python's own library."""

import re
import sysconfig
from pathlib import Path
from typing import NamedTuple

import numpy as np

WORDS, TOPICS = 30_000, 100
# The commonest words belong to no topic, as "the" and "of" do not.
GENERAL_WORDS = 100
# This fraction of a line's words is drawn from its topic, and the rest from the whole vocabulary.
ON_TOPIC = 0.2
LINE_WORDS = 40
# A paragraph with fewer tokens says too little about its package.
LEAST_TOKENS = 12
# A package with fewer paragraphs makes no class.
LEAST_PARAGRAPHS = 200


def topic_of(word: str) -> int | None:
    """Return the topic of a word that `write_topics` wrote."""
    rank = int(word[1:])
    return None if rank < GENERAL_WORDS else (rank - GENERAL_WORDS) % TOPICS


def write_topics(path: Path, tokens: int) -> None:
    """Write lines that each favour one topic. Words follow Zipf's law, as they do in prose."""
    rng, shape = np.random.default_rng(0), (tokens // LINE_WORDS, LINE_WORDS)

    def zipf(n: int) -> np.ndarray:
        weights = 1 / np.arange(1, n + 1)
        return rng.choice(n, shape, p=weights / weights.sum())

    topics = rng.integers(TOPICS, size=(shape[0], 1))
    topical = GENERAL_WORDS + topics + TOPICS * zipf((WORDS - GENERAL_WORDS) // TOPICS)
    ranks = np.where(rng.random(shape) < ON_TOPIC, topical, zipf(WORDS))
    words = np.array([f"w{rank}" for rank in range(WORDS)], object)
    with path.open("w", encoding="ascii") as file:
        file.writelines(" ".join(words[line]) + "\n" for line in ranks)


class Labelled(NamedTuple):
    texts: list[str]
    labels: list[str]


def library_paragraphs() -> tuple[Labelled, Labelled]:
    """Return distinct paragraphs of the standard library and their packages, split 80 to 20.

    They are tokenized, since fastText splits only at spaces.
    """
    found: dict[str, str] = {}
    for package in sorted(Path(sysconfig.get_path("stdlib")).glob("*/__init__.py")):
        files = sorted(package.parent.rglob("*.py"))
        # Only some installations have the tests.
        files = [f for f in files if "test" not in str(f.relative_to(package.parents[1]).parent)]
        source = "\n\n".join(file.read_text("utf-8", "replace") for file in files).lower()
        paragraphs = (re.findall(r"[^\W_]+|\S", part) for part in source.split("\n\n"))
        own = [" ".join(tokens) for tokens in paragraphs if len(tokens) >= LEAST_TOKENS]
        if len(own) >= LEAST_PARAGRAPHS:
            found |= dict.fromkeys(own, package.parent.name)
    rows = list(found.items())
    rows = [rows[k] for k in np.random.default_rng(0).permutation(len(rows))]
    train, test = rows[len(rows) // 5 :], rows[: len(rows) // 5]
    return tuple(Labelled([t for t, _ in part], [c for _, c in part]) for part in (train, test))
