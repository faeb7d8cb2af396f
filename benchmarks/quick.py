"""A short comparison that needs no data, printed as Markdown: python -m benchmarks.quick."""

import argparse
import importlib
import pickle
import platform
import statistics
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import mlp, texts
from benchmarks.harness import in_fresh_process, thread_counts, timed

PEERS = {"gensim": "gensim", "fastText": "fasttext", "scikit-learn": "sklearn"}
# The made-up text has this many tokens for each thread, so that each has work for a while.
TOKENS_PER_THREAD = 500_000
# It stops growing here, since one thread must get through it too.
MOST_TOKENS = 4_000_000
# Each library repeats a job this many times, unless it has already spent SECONDS on it.
REPEATS, SECONDS = 3, 4
# Word vectors are scored on this many of the commonest words, and so many neighbours of each.
SCORED_WORDS, NEIGHBOURS = 2000, 5
# fastText's defaults score 0.55 on a split of the training paragraphs, and these settings 0.83.
FASTTEXT = {"dim": 32, "wordNgrams": 2, "epoch": 10, "lr": 0.5}

# A job is given a library, its threads and the folder of texts. It returns the call to be timed,
# and a function that scores the result of that call.
Prepared = tuple[Callable[[], Any], Callable[[Any], float]]


def word_vectors(sg: int, library: str, threads: int, folder: Path) -> Prepared:
    module = importlib.import_module("gensim.models" if library == "gensim" else library)

    def same_topic(model: Any) -> float:
        words = [w for w in model.wv.index_to_key if texts.topic_of(w) is not None][:SCORED_WORDS]
        topics, units = np.array(list(map(texts.topic_of, words))), model.wv[words]
        units = units / np.linalg.norm(units, axis=1, keepdims=True)
        cosines = units @ units.T
        np.fill_diagonal(cosines, -2)
        nearest = np.argpartition(cosines, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
        return float(np.mean(topics[nearest] == topics[:, None]))

    path = str(folder / "topics.txt")
    return partial(module.Word2Vec, corpus_file=path, sg=sg, workers=threads), same_topic


def paragraphs(folder: Path) -> tuple[texts.Labelled, texts.Labelled]:
    return pickle.loads((folder / "paragraphs.pickle").read_bytes())


def tfidf(library: str, threads: int, folder: Path) -> Prepared:
    ours = library == "fastmlp"
    module = importlib.import_module(library if ours else "sklearn.feature_extraction.text")
    options = {"analyzer": "char_wb", "ngram_range": (2, 5)} | ({"n_jobs": threads} if ours else {})
    documents = paragraphs(folder)[0].texts

    def checksum(matrix: Any) -> float:
        return float((matrix @ np.cos(np.arange(matrix.shape[1]))).sum())

    return lambda: module.TfidfVectorizer(**options).fit_transform(documents), checksum


def network(data: str, library: str, threads: int, folder: Path) -> Prepared:
    from fastmlp import TfidfVectorizer

    if data == "dense":
        X, y, X_test, y_test = mlp.load(data)
        options = {"hidden_layer_sizes": (256, 256), "max_iter": 10}
    else:
        (train, y), (test, y_test) = paragraphs(folder)
        vectorizer = TfidfVectorizer(dtype=np.float32)
        X, X_test = vectorizer.fit_transform(train), vectorizer.transform(test)
        options = {"hidden_layer_sizes": (256,), "max_iter": 5}
    ours = library == "fastmlp"
    module = importlib.import_module(library if ours else "sklearn.neural_network")
    model = module.MLPClassifier(random_state=0, **options, **{"n_jobs": threads} if ours else {})
    return partial(model.fit, X, y), lambda fitted: fitted.score(X_test, y_test)


def text_classifier(stage: str, library: str, threads: int, folder: Path) -> Prepared:
    path, test = str(folder / "paragraphs.txt"), paragraphs(folder)[1]
    if library == "fastmlp":
        kind = importlib.import_module(library).TextClassifier

        def fit() -> Any:
            return kind(n_jobs=threads, random_state=0).fit_file(path)

        def predict(model: Any) -> Any:
            return model.set_params(n_jobs=1).predict(test.texts)
    else:
        train = importlib.import_module("fasttext").train_supervised
        fit = partial(train, path, thread=threads, verbose=0, **FASTTEXT)

        def predict(model: Any) -> Any:
            return [own[0].removeprefix("__label__") for own in model.predict(test.texts)[0]]

    def accuracy(labels: Any) -> float:
        return float(np.mean(np.array(labels) == test.labels))

    if stage == "fit":
        return fit, lambda model: accuracy(predict(model))
    return partial(predict, fit()), accuracy


class Job(NamedTuple):
    prepare: Callable[[str, int, Path], Prepared]
    peer: str
    score: str
    scales: bool = True


JOBS = {
    "Word2Vec, skip-gram": Job(partial(word_vectors, 1), "gensim", "Neighbours on topic"),
    "Word2Vec, CBOW": Job(partial(word_vectors, 0), "gensim", "Neighbours on topic"),
    "TF-IDF of character 2-5-grams": Job(tfidf, "scikit-learn", "Checksum"),
    "MLP on TF-IDF": Job(partial(network, "sparse"), "scikit-learn", "Accuracy"),
    "MLP on dense input": Job(partial(network, "dense"), "scikit-learn", "Accuracy"),
    "Text classifier, fit": Job(partial(text_classifier, "fit"), "fastText", "Accuracy"),
    "Text classifier, predict on one thread": Job(
        partial(text_classifier, "predict"), "fastText", "Accuracy", scales=False
    ),
}


def measure(title: str, library: str, threads: int, folder: Path) -> tuple[float, float]:
    """Return a job's median seconds, and its last score."""
    from threadpoolctl import threadpool_limits

    warnings.simplefilter("ignore")
    call, score = JOBS[title].prepare(library, threads, folder)
    times: list[float] = []
    with threadpool_limits(threads):
        while len(times) < REPEATS and sum(times) < SECONDS:
            seconds, result = timed(call)
            times.append(seconds)
    return statistics.median(times), score(result)


def write_texts(folder: Path, threads: int) -> str:
    """Write the jobs' inputs, and describe them."""
    texts.write_topics(folder / "topics.txt", n := min(TOKENS_PER_THREAD * threads, MOST_TOKENS))
    train, test = texts.library_paragraphs()
    (folder / "paragraphs.pickle").write_bytes(pickle.dumps((train, test)))
    lines = (f"__label__{label} {text}\n" for text, label in zip(*train, strict=True))
    (folder / "paragraphs.txt").write_text("".join(lines), "utf-8")
    return (
        f"{n:,} made-up tokens for Word2Vec; {len(train.texts):,} paragraphs of "
        f"{len(set(train.labels))} packages in Python's library, and {len(test.texts):,} to test on"
    )


def describe(peers: list[str], threads: int, data: str) -> None:
    from fastmlp.workflows import describe_machine

    facts, distributions = describe_machine(), packages_distributions()
    names = [name for peer in peers for name in distributions.get(PEERS[peer], [])[:1]]
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", *names))
    print(f"### fastmlp {facts['fastmlp']} on {threads} of {facts['usable_cores']} cores\n")
    print(f"- Machine: {facts['cpu']}, {facts['instruction_set']}, {platform.platform()}")
    print(f"- Software: Python {facts['python']}, {versions}")
    print(f"- Data: {data}")
    for peer in PEERS:
        if peer not in peers:
            print(f"- {peer} is not installed, so it is skipped.")


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print()
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    from fastmlp._util.cores import usable_cores

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=usable_cores(), help="default: every core")
    if (threads := parser.parse_args().threads) < 1:
        parser.error("--threads must be at least 1")
    peers = [peer for peer, module in PEERS.items() if find_spec(module)]
    counts, compared, scaled = thread_counts(threads), [], []
    with tempfile.TemporaryDirectory() as folder:
        data = write_texts(Path(folder), threads)

        def run(title: str, library: str, threads: int) -> Any:
            print(f"{title}: {library}, threads={threads}", file=sys.stderr)
            return in_fresh_process(measure, title, library, threads, Path(folder))

        for title, job in JOBS.items():
            runs = [run(title, "fastmlp", n) for n in (counts if job.scales else [threads])]
            (seconds, score), theirs = runs[-1], ["", "", ""]
            if job.peer in peers:
                peer_seconds, peer_score = run(title, job.peer, threads)
                theirs = [f"{peer_seconds:.3f}", f"{peer_seconds / seconds:.1f}"]
                theirs.append(f"{peer_score:.3f}")
            speed = [title, job.peer, f"{seconds:.3f}", *theirs[:2]]
            compared.append([*speed, job.score, f"{score:.3f}", theirs[2]])
            if job.scales:
                scaled.append([title, *(f"{runs[0][0] / s:.2f} ({own:.3f})" for s, own in runs)])
    # Nothing is printed until now, so that no progress line lands in what is to be pasted.
    print(file=sys.stderr)
    describe(peers, threads, data)
    speeds = ["Work", "Peer", "fastmlp (s)", "Peer (s)", "Times as fast"]
    print_table([*speeds, "Score", "fastmlp", "Peer"], compared)
    if threads > 1:
        print("\nfastmlp's speed as a multiple of one thread's, with the score in brackets:")
        print_table(["Work", *(f"{n} thread{'s' * (n > 1)}" for n in counts)], scaled)


if __name__ == "__main__":
    main()
