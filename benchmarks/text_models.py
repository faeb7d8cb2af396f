"""The text models beside scikit-learn's TF-IDF and MLP, and the tagger beside CRFsuite."""

import argparse
import importlib
import statistics
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import DATA, Figures, seeded_side_by_side, timed

PEERS = ["scikit-learn", "python-crfsuite"]
TEXTS = {
    "banking77": "banking77/{}.csv",
    "polarity": "polarity/{}.txt",
    "Reuters": "reuters/{}.jsonl.gz",
    "EmoBank": "emobank/emobank.csv",
}
TAGS = {
    "Parts of speech": ("conll2000/{}.txt.gz", 1),
    "Chunks": ("conll2000/{}.txt.gz", 2),
    "Spanish entities": ("conll2002/esp.{}.txt.gz", 2),
    "Noisy entities": ("wnut17/{}.txt.gz", 1),
    "Noisy entities with a table": ("wnut17/{}.txt.gz", 1),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = [*TEXTS, *TAGS]
    parser.add_argument("--tasks", nargs="+", choices=names, default=names, metavar="NAME")


def read_part(name: str, part: str) -> tuple[list[str], Any]:
    from fastmlp.io import read_labeled

    path = DATA / TEXTS[name].format(part)
    if name != "EmoBank":
        return read_labeled(path)
    texts, ratings = read_labeled(path, label=["V", "A", "D"], numeric=True)
    rows = np.flatnonzero(np.array(read_labeled(path, label="split")[1]) == part)
    return [texts[row] for row in rows], np.array(ratings)[rows]


def text_model(name: str, threads: int, library: str, seed: int) -> Figures:
    from sklearn import metrics, neural_network, pipeline, preprocessing
    from sklearn.feature_extraction.text import TfidfVectorizer
    from threadpoolctl import threadpool_limits

    import fastmlp

    warnings.simplefilter("ignore")
    (texts, y), (test_texts, test_y) = read_part(name, "train"), read_part(name, "test")
    if name == "Reuters":
        labels = preprocessing.MultiLabelBinarizer().fit(y + test_y)
        y, test_y = labels.transform(y), labels.transform(test_y)
    kind = "Regressor" if name == "EmoBank" else "Classifier"
    if library == "fastmlp":
        model = getattr(fastmlp, f"Text{kind}")(n_jobs=threads, random_state=seed)
    else:
        network = getattr(neural_network, f"MLP{kind}")
        model = pipeline.make_pipeline(
            TfidfVectorizer(dtype=np.float32),
            network(hidden_layer_sizes=(256,), max_iter=10, random_state=seed),
        )
    with threadpool_limits(threads):
        figures = {"fit (s)": timed(partial(model.fit, texts, y))[0]}
    found = model.predict(test_texts)
    if name == "EmoBank":
        figures |= {
            f"r, {c}": np.corrcoef(found[:, n], test_y[:, n])[0, 1] for n, c in enumerate("VAD")
        }
    else:
        figures["Micro-F1, or accuracy"] = metrics.f1_score(test_y, found, average="micro")
    each = [timed(partial(model.predict, [text]))[0] for text in test_texts[:1000]]
    return figures | {"One text (us)": 1e6 * statistics.median(each)}


class Crf:
    """CRFsuite on words and shapes at two places to each side, and the token's affixes."""

    def __init__(self) -> None:
        self.library = importlib.import_module("pycrfsuite")

    def features(self, sentence: list[str]) -> list[list[str]]:
        def shape(token: str) -> str:
            kinds = [
                "X" if c.isupper() else "x" if c.islower() else "0" if c.isdigit() else c
                for c in token
            ]
            return "".join(c for n, c in enumerate(kinds) if kinds[n - 1 : n] != [c])

        words = ["<s>"] * 2 + [token.lower() for token in sentence] + ["</s>"] * 2
        shapes = ["<s>"] * 2 + list(map(shape, sentence)) + ["</s>"] * 2
        return [
            ["bias"]
            + [f"w{k}={words[at + k]}" for k in range(5)]
            + [f"s{k}={shapes[at + k]}" for k in range(5)]
            + [f"p{n}={word[:n]}" for n in (1, 2, 3)]
            + [f"e{n}={word[-n:]}" for n in (1, 2, 3, 4)]
            for at, word in enumerate(words[2:-2])
        ]

    def fit(self, sentences: list[list[str]], tags: list[list[str]]) -> None:
        trainer = self.library.Trainer(
            params={"c1": 0.1, "c2": 0.1, "max_iterations": 60}, verbose=False
        )
        for sentence, own in zip(sentences, tags, strict=True):
            trainer.append(self.features(sentence), own)
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(f"{folder}/model")
            self.tagger = self.library.Tagger()
            self.tagger.open(f"{folder}/model")

    def predict(self, sentences: list[list[str]]) -> list[list[str]]:
        return [self.tagger.tag(self.features(sentence)) for sentence in sentences]


def tagger(table: str, name: str, threads: int, library: str, seed: int) -> Figures:
    from fastmlp import WindowTagger
    from fastmlp.evaluation._meter import tagging_scores
    from fastmlp.io import read_conll

    path, column = TAGS[name]
    train, (sentences, tags) = (
        read_conll(DATA / path.format(part), column) for part in ("train", "test")
    )
    embeddings = table if name.endswith("with a table") else None
    ours = WindowTagger(embeddings=embeddings, n_jobs=threads, random_state=seed)
    model = ours if library == "fastmlp" else Crf()
    training, _ = timed(partial(model.fit, *train))
    tagging, found = timed(partial(model.predict, sentences))
    scores = tagging_scores(tags, found, name != "Parts of speech")
    return {
        "fit (s)": training,
        "Tagging (1,000 tokens/s)": sum(map(len, sentences)) / tagging / 1000,
        "Span F1, or accuracy": scores.get("f1", scores["accuracy"]),
    }


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    results = {}
    for name in args.tasks:
        measure, peer = (
            (text_model, "scikit-learn")
            if name in TEXTS
            else (partial(tagger, args.table), "CRFsuite")
        )
        if (DATA / (TEXTS.get(name) or TAGS[name][0]).format("train")).exists():
            results[name] = seeded_side_by_side(
                name, peer, partial(measure, name, args.threads), args
            )
        else:
            print(f"\n{name}: its data are missing; set FASTMLP_DATA.")
    return results
