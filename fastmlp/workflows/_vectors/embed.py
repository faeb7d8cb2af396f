"""Trains word vectors on files, and writes them."""

import os
import time
from collections.abc import Sequence
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

from fastmlp._native.dispatch import active_target
from fastmlp.embeddings._fasttext import FastText
from fastmlp.embeddings._word2vec import Word2Vec
from fastmlp.embeddings.phrases._phrases import ENGLISH_CONNECTOR_WORDS, Phrases
from fastmlp.embeddings.training.parallel._ranks import Ranks
from fastmlp.io._files.paths import check_outputs, find_files
from fastmlp.io._files.replace import check_room
from fastmlp.io._formats.vectors.writing import check_keys
from fastmlp.text._corpus import Corpus
from fastmlp.text._segmenter import Tokenize, plain_tokenize
from fastmlp.text._sources import expand, is_saved
from fastmlp.workflows._vectors.convert import VectorOutput

_TABLE_OPTIONS = ("text", "group", "order", "delimiter", "header", "quotechar", "table")
_PHRASE_OPTIONS = ("phrase_threshold", "phrase_scoring", "connector_words", "save_phrases")


def embed(
    inputs: Sequence[str],
    output: str,
    *,
    format: str | None = None,
    subwords: bool = False,
    tokenize: Tokenize = False,
    lines: bool = False,
    errors: str = "strict",
    phrases: bool = False,
    save_corpus: str | None = None,
    comm: Any = None,
    **options: Any,
) -> dict[str, Any] | None:
    """Train word vectors and write them, as ``fastmlp embed`` does. Return the facts of the run.

    `options` are the command's flags for tables and phrases, and the arguments of `Word2Vec`, or
    with `subwords` of `FastText`. None stands for the default, and ``window="all"`` for the whole
    sentence. With an MPI communicator, every rank calls this, and only rank 0 writes the files and
    gets a result.
    """
    settings = {name: value for name, value in options.items() if value is not None}
    if settings.get("window") == "all":  # None, which Word2Vec takes, means the default here.
        settings["window"] = None
    table = {name: settings.pop(name) for name in _TABLE_OPTIONS if name in settings}
    phrasing = {name: settings.pop(name) for name in _PHRASE_OPTIONS if name in settings}
    save_phrases, checkpoint = phrasing.get("save_phrases"), settings.get("checkpoint")
    workers, cache_dir, progress = map(settings.get, ("workers", "cache_dir", "progress"))

    with (ranks := Ranks(comm)).together():
        # All the checks come before the long work.
        files, target = expand(inputs), None
        if ranks.rank == 0:
            target = VectorOutput(output, format)
            _check_checkpoint(checkpoint, inputs)
            outputs = [target.path, target.keys_path, save_phrases, save_corpus, checkpoint]
            check_outputs(outputs, find_files(files))
        if ranks.size > 1 and (phrases or save_corpus):
            raise ValueError(
                "run --phrases or --save-corpus without --mpi, and give that corpus here"
            )
        if format == "fasttext" and not subwords:
            raise ValueError("--format fasttext needs --subwords")
        if not subwords and settings.keys() & {"min_n", "max_n", "bucket"}:
            raise ValueError("--min-n, --max-n and --bucket need --subwords")
        if phrasing and not phrases:
            raise ValueError(f"--{next(iter(phrasing)).replace('_', '-')} needs --phrases")
        if lines and table:
            raise ValueError("--lines takes no flags about tables")
        if phrases and "group" in table:
            raise ValueError("with --group, items are taken as given; leave out --phrases")
        model = (FastText if subwords else Word2Vec)(comm=comm, **settings)
        finder = _phrase_finder(phrasing, model.min_count) if phrases else None

        started = time.perf_counter()
        read = partial(Corpus, workers=workers, cache_dir=cache_dir, progress=progress)
        most_words = min(filter(None, (model.max_vocab_size, model.max_final_vocab)), default=None)
        pruning: dict[str, Any] = {"min_count": model.min_count, "max_vocab_size": most_words}
        if len(files) == 1 and is_saved(files[0]) and not table.keys() & {"group", "order"}:
            corpus = Corpus.load(str(files[0]))
            if plain_tokenize(tokenize) not in (False, corpus.tokenize):
                raise ValueError(f"{files[0]} was read without --tokenize")
        else:
            reading = {"encoding": settings.get("encoding", "utf-8"), "errors": errors}
            reading |= {"tokenize": tokenize, "keep_joiners": model.keep_joiners}
            reading |= {"text": False} if lines else table
            # The names of a log's folders may hold columns, as in day=2024-01-31.
            source = inputs if "group" in table else files
            # Phrases are found among all the words, so rare ones are dropped only afterwards.
            corpus = read(source, comm=comm, **reading, **({} if phrases else pruning))
        facts: dict[str, Any] = {"tokens": corpus.n_tokens, "sentences": corpus.n_sentences}
        facts |= {"read": corpus.encoded.readings, "corpus_seconds": time.perf_counter() - started}
        if finder is not None:
            finder.add_vocab(corpus)
            found, was_tokenized = finder.freeze(), corpus.tokenize
            del finder  # Its counts of pairs are large.
            corpus = read(map(found.__getitem__, corpus), **pruning)
            corpus.tokenize = was_tokenized
            facts["phrases"] = len(found.phrasegrams)
        if save_corpus:
            corpus.save(save_corpus)

        model.build_vocab(corpus)
        if target is not None:
            _check_format(target, model.wv.index_to_key)
            n_matrices = 1 + bool(model.negative or model.loss) + model.hs
            shape = len(model.wv), model.vector_size, n_matrices
            check_room([(target.path, target.least_bytes(*shape)), (checkpoint, 4 * prod(shape))])
        built = time.perf_counter()
        counts = model.train(corpus)
        seconds = time.perf_counter() - built
        facts |= {
            "loss_history": model.loss_history,
            "read_seconds": built - started,
            "train_seconds": seconds,
            "tokens_per_second": (counts[1] - counts.tokens_resumed) / seconds,
            "workers": ranks.count_workers(workers),
            "instruction_set": active_target(),
        }
        if comm is not None:
            facts |= {"ranks": ranks.size, "bytes_exchanged": ranks.total(counts.bytes_sent)}
        if target is None:
            return None
        target.write(model)
        if save_phrases:
            found.save(save_phrases)
        return target.facts(model.wv) | facts


def _check_format(target: VectorOutput, keys: Sequence[str | int]) -> None:
    if target.format in ("binary", "text", "glove"):
        try:
            check_keys(list(map(str, keys)), target.format == "binary")
        except ValueError as error:
            raise ValueError(f"{error}, and so does an output that ends in .model") from None


def _check_checkpoint(checkpoint: str | None, inputs: Sequence[str]) -> None:
    for folder in filter(os.path.isdir, inputs):
        if checkpoint and Path(checkpoint).resolve().is_relative_to(Path(folder).resolve()):
            raise ValueError(f"the checkpoint would be read as text; put it outside {folder}")


def _phrase_finder(options: dict[str, Any], min_count: int) -> Phrases:
    scoring = options.get("phrase_scoring", "default")
    connectors = options.get("connector_words", "").replace(",", " ").split()
    return Phrases(
        min_count=max(1, min_count),
        threshold=options.get("phrase_threshold", 0.5 if scoring == "npmi" else 10.0),
        scoring=scoring,
        connector_words=ENGLISH_CONNECTOR_WORDS if connectors == ["english"] else connectors,
    )
