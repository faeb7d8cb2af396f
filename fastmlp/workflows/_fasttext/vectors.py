"""Trains word vectors on a file, as fastText's settings describe, and gives fastText's model."""

import re
from collections import Counter
from dataclasses import replace

from fastmlp.embeddings._facebook import as_fasttext_file
from fastmlp.embeddings._fasttext import FastText
from fastmlp.embeddings.training._settings import MAX_NEGATIVE, MAX_VECTOR_SIZE
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._opening import open_vectors
from fastmlp.embeddings.vectors._subwords import MAX_BUCKETS, MAX_SUBWORD
from fastmlp.io._files.text import PathLike, name_of
from fastmlp.io._formats.fasttext_model import Arguments, FastTextFile
from fastmlp.io._formats.fasttext_text import END_OF_LINE, unlabelled_sentences
from fastmlp.text._corpus import Corpus

# The most that the trainer takes, under fastText's names.
LIMITS = {"dim": MAX_VECTOR_SIZE, "neg": MAX_NEGATIVE, "bucket": MAX_BUCKETS, "maxn": MAX_SUBWORD}
# fastText draws noise words in proportion to this power of their counts.
_NOISE_EXPONENT = 0.5
# What the trainer's messages say, and how the binding's user would say it.
_WORDING = {
    "alpha": "lr",
    ", or lower max_final_vocab or vector_size": ", or lower dim",
    ", or lower max_final_vocab": "",
    "max_n": "maxn",
    "min_count": "minCount",
    "sample=0": "t=1",
    "vector_size": "dim",
    "workers": "thread",
}


def _reworded(message: str) -> str:
    return re.sub(rf"\b({'|'.join(_WORDING)})\b", lambda found: _WORDING[found[0]], message)


class _Vectors(FastText):
    """A `FastText` whose warnings use the binding's names for the settings."""

    def _reworded(self, message: str) -> str:
        return _reworded(message)


def untrained_vectors(
    arguments: Arguments, lr: float, workers: int, progress: bool | None
) -> FastText:
    """Return a model with fastText's settings, and no vocabulary yet."""
    return _Vectors(
        sg=arguments.model == "skipgram",
        hs=arguments.loss == "hs",
        negative=arguments.neg if arguments.loss == "ns" else 0,
        loss="softmax" if arguments.loss == "softmax" else None,
        vector_size=arguments.dim,
        alpha=lr,
        min_alpha=0,
        window=arguments.ws,
        epochs=arguments.epoch,
        min_count=1,  # The corpus has dropped the rare words.
        sample=arguments.t if arguments.t < 1 else 0,
        ns_exponent=_NOISE_EXPONENT,
        min_n=arguments.minn,
        max_n=arguments.maxn,
        bucket=arguments.bucket,
        workers=workers,
        progress=progress,
    )


def train_vectors(
    path: PathLike,
    arguments: Arguments,
    *,
    lr: float,
    workers: int,
    label_prefix: str,
    progress: bool | None,
    pretrained: PathLike | None,
) -> FastTextFile:
    """Return the trained model. The words of a `pretrained` file start from its vectors."""
    start = KeyedVectors(arguments.dim) if pretrained is None else open_vectors(pretrained)
    if start.vector_size != arguments.dim:
        raise ValueError(
            f"the pretrained vectors have {start.vector_size} numbers each, and dim is "
            f"{arguments.dim}"
        )
    words = list(map(str, start.index_to_key))
    model = untrained_vectors(arguments, lr, workers, progress)
    sentences = unlabelled_sentences(path, label_prefix)
    min_count = arguments.min_count
    with Corpus(
        sentences, min_count=min_count, keep=words, workers=workers, progress=progress
    ) as text:
        counts = Counter(dict(text.most_common()))
        if not counts.keys() - {END_OF_LINE}:
            raise ValueError(
                f"no word of {name_of(path)} occurs minCount={min_count} times or more"
            )
        counts.update(words)
        try:
            model.build_vocab_from_freq(counts)
            model.wv.vectors_vocab[[model.wv.key_to_index[word] for word in words]] = start.vectors
            model.wv.adjust_vectors()
            model.train(text)
        except (FloatingPointError, MemoryError, ValueError) as error:
            error.args = tuple(_reworded(x) if isinstance(x, str) else x for x in error.args)
            raise
    file = as_fasttext_file(model, arguments.lr_update_rate, arguments.word_ngrams)
    # With no subwords there are no buckets, and fastText would divide by their number.
    arguments = arguments._replace(bucket=file.arguments.bucket, maxn=file.arguments.maxn)
    return replace(file, arguments=arguments, n_tokens=text.n_tokens)
