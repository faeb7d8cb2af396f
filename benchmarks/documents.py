"""Doc2Vec beside gensim's on film reviews, scored by a linear classifier on the vectors."""

import argparse
import importlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import word2vec
from benchmarks.harness import DATA, Figures, peak_megabytes, seeded_side_by_side, timed

PEERS = ["gensim"]
KINDS = {"PV-DBOW": {"dm": 0}, "PV-DM": {"dm": 1}}


def reviews(part: str) -> tuple[list[list[str]], list[Any]]:
    from fastmlp import simple_preprocess
    from fastmlp.io import read_labeled

    texts, labels = read_labeled(DATA / "imdb" / f"{part}.csv.xz")
    return [simple_preprocess(text.replace("<br />", " ")) for text in texts], list(labels)


def measure(settings: dict[str, Any], library: str, seed: int) -> Figures:
    from sklearn.linear_model import LogisticRegression

    module = importlib.import_module("gensim.models.doc2vec" if library == "gensim" else library)
    (train, labels), (test, answers) = reviews("train"), reviews("test")
    documents = [module.TaggedDocument(words, [number]) for number, words in enumerate(train)]
    seconds, model = timed(partial(module.Doc2Vec, documents, seed=seed, **settings))

    def loop() -> Any:
        return np.array([model.infer_vector(words) for words in test])

    one_by_one, inferred = timed(loop)
    together = one_by_one if library == "gensim" else timed(partial(model.infer_vectors, test))[0]
    figures = {
        "Read and train (s)": seconds,
        "infer_vector loop (documents/s)": len(test) / one_by_one,
        "infer_vectors (documents/s)": len(test) / together,
        "Peak memory (MB)": peak_megabytes(),
    }
    classifier = LogisticRegression(max_iter=1000).fit(model.dv.vectors, labels)
    return figures | {"Accuracy": classifier.score(inferred, answers)}


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    if not (DATA / "imdb").exists():
        print(f"No documents: {DATA / 'imdb'} is missing (set FASTMLP_DATA)")
        return {}
    shared = {"workers": args.threads, **word2vec.given(args)}
    return {
        title: seeded_side_by_side(title, "gensim", partial(measure, own | shared), args)
        for title, own in KINDS.items()
    }
