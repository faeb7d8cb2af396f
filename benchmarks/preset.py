"""Time to quality: preset="fast" beside gensim's skip-gram, from the text file to the vectors."""

import argparse
import importlib
from pathlib import Path
from typing import Any

from benchmarks.harness import Figures, in_fresh_process, side_by_side, timed
from benchmarks.word2vec import LISTS, score

PEERS = ["gensim"]


def train(library: str, text: Path, vectors: Path, threads: int) -> Figures:
    ours = library == "fastmlp"
    kind = importlib.import_module(library if ours else "gensim.models").Word2Vec
    settings = {"preset": "fast"} if ours else {"sg": 1}
    seconds, model = timed(lambda: kind(corpus_file=str(text), workers=threads, **settings))
    model.wv.save_word2vec_format(str(vectors), binary=True)
    return {"Text to vectors (s)": seconds}


def write_held_out(folder: Path) -> None:
    """Copy the lists without the first, third, ... rows, on which the preset was chosen."""
    for path in LISTS.glob("*.t??"):
        kept, rows = [], 0
        for line in path.read_text("utf-8").splitlines(keepends=True):
            heading = line.startswith(("#", ":"))
            rows += not heading
            if heading or rows % 2 == 0:
                kept.append(line)
        (folder / path.name).write_text("".join(kept), "utf-8")


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    def measure(library: str) -> Figures:
        vectors = folder / "vectors.bin"
        figures = in_fresh_process(train, library, text, vectors, args.threads)
        if not LISTS.is_dir():
            return figures
        held_out = in_fresh_process(score, vectors, folder)
        figures |= {f"{name}, held-out rows": value for name, value in held_out.items()}
        return figures | in_fresh_process(score, vectors)

    write_held_out(folder)
    return side_by_side("Preset", "fastmlp", "gensim", measure, args.repeats, args.peer_repeats)
