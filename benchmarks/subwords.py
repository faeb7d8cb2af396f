"""FastText beside gensim's, as the Word2Vec benchmark does it."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import word2vec
from benchmarks.harness import side_by_side

PEERS = ["gensim"]


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    results = {}
    for mode in args.modes:
        settings = {"sg": word2vec.MODES[mode], "workers": args.threads, **word2vec.given(args)}
        both = partial(word2vec.measure, text, folder, settings, kind="FastText")
        results[mode] = side_by_side(
            f"FastText {mode}", "fastmlp", "gensim", both, args.repeats, args.peer_repeats
        )
    return results
