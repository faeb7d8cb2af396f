"""Pretrained token tables beside Model2Vec: classifying with few labels, abstaining, encoding."""

import argparse
import importlib
import statistics
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import DATA, Figures, seeded_side_by_side, side_by_side, timed

PEERS = ["model2vec"]
FEW = ["banking", "clinc", "news", "sst"]
TO_ENCODE = {"Short texts": "banking77/train.csv", "Long texts": "imdb/test.csv.xz"}
IN_SCOPE_ACCURACY = 0.92


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--table", default="sentence-transformers/all-MiniLM-L6-v2", metavar="NAME")


def read(name: str) -> tuple[list[str], list[Any]]:
    from fastmlp.io import read_labeled

    return read_labeled(DATA / name)


def as_model2vec(name: str, folder: Path) -> str:
    """Save a model's token table as a Model2Vec folder, which both libraries then open."""
    from fastmlp.io._formats.token_table import read_token_table

    table, (model2vec, tokenizers) = (
        read_token_table(name),
        map(importlib.import_module, ("model2vec", "tokenizers")),
    )
    tokenizer = tokenizers.Tokenizer.from_str(table.tokenizer)
    vectors = table.vectors[: tokenizer.get_vocab_size()]
    model2vec.StaticModel(vectors, tokenizer, normalize=True).save_pretrained(folder)
    return str(folder)


def classifier(files: str, table: str | None, threads: int, library: str, seed: int) -> Figures:
    """Fit and score. The time includes opening the table, and not importing the library."""
    warnings.simplefilter("ignore")
    (texts, y), (test_texts, test_y) = (read(files.format(part)) for part in ("train", "test"))
    if library == "fastmlp":
        from fastmlp import TextClassifier

        model: Any = TextClassifier(embeddings=table, n_jobs=threads, random_state=seed)
        seconds = timed(partial(model.fit, texts, y))[0]
    else:
        importlib.import_module("torch").set_num_threads(threads)
        peer = importlib.import_module("model2vec.train").StaticModelForClassification
        opening, model = timed(partial(peer.from_pretrained, table))
        seconds = opening + timed(partial(model.fit, texts, y, random_seed=seed))[0]
    each = [timed(partial(model.predict, [text]))[0] for text in test_texts[:1000]]
    return {
        "fit (s)": seconds,
        "Accuracy": float(np.mean(model.predict(test_texts) == np.array(test_y))),
        "One text (us)": 1e6 * statistics.median(each),
    }


def abstaining(table: str | None, threads: int, seed: int) -> Figures:
    """Choose a minimum confidence on CLINC150's validation file, and score it on the test file."""
    from fastmlp import TextClassifier

    model = TextClassifier(embeddings=table, n_jobs=threads, random_state=seed)
    model.fit(*read("clinc150/train.csv.gz"))
    least = model.choose_min_confidence(*read("clinc150/val.csv.gz"), recall=IN_SCOPE_ACCURACY)
    texts, y = read("clinc150/test.csv.gz")
    found, truth = model.predict(texts, min_confidence=least), np.array(y, object)
    return {
        "Minimum confidence": least,
        "In-scope accuracy": float(np.mean((found == truth)[truth != "oos"])),
        "Out of scope caught": float(np.mean([label is None for label in found[truth == "oos"]])),
    }


def encoder(file: str, table: str, threads: int, library: str, seed: int) -> Figures:
    """Encode a file twice. Both libraries remember words, so the second time is the faster."""
    from fastmlp import TextEncoder

    if library == "fastmlp":
        model: Any = TextEncoder(table, n_jobs=threads)
    else:
        model = importlib.import_module("model2vec").StaticModel.from_pretrained(table)
    texts = read(file)[0]
    model.encode(["This opens the table."])
    first, again = (timed(partial(model.encode, texts))[0] for _ in range(2))
    return {"First (s)": first, "Again (s)": again}


def clustering(table: str) -> Figures:
    """Return the mean NMI of k-means on news, with the encoder unfitted and fitted."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import normalized_mutual_info_score

    from fastmlp import TextEncoder

    texts, y = read("few/news.test.csv.gz")
    kinds = {"NMI": TextEncoder(table), "NMI after fit": TextEncoder(table).fit(texts)}
    figures = {}
    for name, model in kinds.items():
        vectors = model.encode(texts)
        found = (KMeans(len(set(y)), n_init=5, random_state=n).fit(vectors) for n in range(3))
        figures[name] = np.mean([normalized_mutual_info_score(y, one.labels_) for one in found])
    return figures


def with_and_without(title: str, table: str, measure: Any, repeats: int) -> Any:
    """Compare ``measure(table, seed)`` with ``measure(None, seed)``."""
    tables = {"with the table": table, "without": None}
    seeds = {name: iter(range(repeats)) for name in tables}
    return side_by_side(
        title, *tables, lambda name: measure(tables[name], next(seeds[name])), repeats, None
    )


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    if not (DATA / "few").exists():
        print("\nFew labels: the data are missing; set FASTMLP_DATA.")
        return {}
    table, threads, results = as_model2vec(args.table, folder / "table"), args.threads, {}
    sets = {name: f"few/{name}.{{}}.csv.gz" for name in FEW}
    for name, files in sets.items():
        measure = partial(classifier, files, table, threads)
        results[name] = seeded_side_by_side(f"Few labels: {name}", "Model2Vec", measure, args)
    for name, files in (sets | {"banking77": "banking77/{}.csv"}).items():
        results[f"{name}, with and without"] = with_and_without(
            name,
            table,
            lambda own, seed, files=files: classifier(files, own, threads, "fastmlp", seed),
            args.repeats,
        )
    results["abstaining"] = with_and_without(
        "Abstaining", table, lambda own, seed: abstaining(own, threads, seed), args.repeats
    )
    for name, file in TO_ENCODE.items():
        measure = partial(encoder, file, table, threads)
        results[name] = seeded_side_by_side(f"Encoding: {name}", "Model2Vec", measure, args)
    results["clustering"] = clustering(table)
    print("\n" + ", ".join(f"{name}: {value:.3f}" for name, value in results["clustering"].items()))
    return results
