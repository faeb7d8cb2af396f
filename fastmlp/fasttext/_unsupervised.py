"""The binding's train_unsupervised."""

from fastmlp._util.checks import check_choice, check_integer, check_real, refuse
from fastmlp._util.cores import count_workers
from fastmlp.fasttext._arguments import check_path, check_string, progress_of, with_aliases
from fastmlp.fasttext._model import _FastText
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.fasttext_model import MAX_SETTING, Arguments


@with_aliases
def train_unsupervised(
    input: PathLike,
    model: str = "skipgram",
    lr: float = 0.05,
    dim: int = 100,
    ws: int = 5,
    epoch: int = 5,
    minCount: int = 5,
    minCountLabel: int = 0,
    minn: int = 3,
    maxn: int = 6,
    neg: int = 5,
    wordNgrams: int = 1,
    loss: str = "ns",
    bucket: int = 2_000_000,
    thread: int | None = None,
    lrUpdateRate: int = 100,
    t: float = 1e-4,
    label: str = "__label__",
    verbose: int = 2,
    pretrainedVectors: PathLike = "",
) -> _FastText:
    """Train word vectors with subwords, using `fastmlp.FastText`.

    Parameters
    ----------
    input : str or path-like
        A UTF-8 file, which may be compressed. It is split as fastText splits it.
    model : {"skipgram", "cbow"}, default="skipgram"
        Whether a word predicts its context, or the context the word.
    lr : float, default=0.05
        The learning rate, which falls linearly to zero.
    dim, ws, epoch : int, default=100, 5 and 5
        The length of a vector, the radius of the window, and the passes over the file.
    minCount : int, default=5
        Words that occur less often have no row of their own, and are not trained.
    minn, maxn : int, default=3 and 6
        The fewest and most characters in a subword. With ``maxn=0`` there are none.
    neg : int, default=5
        Noise words for each prediction, with ``loss="ns"``.
    loss : {"ns", "hs", "softmax"}, default="ns"
        Negative sampling, hierarchical softmax, or the full softmax.
    bucket : int, default=2000000
        The rows that subwords are hashed into. Those that no word uses take no memory.
    thread : int, optional
        Threads. By default, every usable core.
    t : float, default=0.0001
        Words more frequent than about this fraction of the text are subsampled.
    label : str, default="__label__"
        Tokens with this prefix are left out.
    verbose : int, default=2
        From 2 up, a terminal or a notebook shows progress bars.
    pretrainedVectors : str or path-like, optional
        A vector file. Its words join the vocabulary, and their rows start as its vectors.
    minCountLabel, wordNgrams, lrUpdateRate
        Refused unless left at their defaults.

    Returns
    -------
    _FastText
        The model.
    """
    # Only a program that trains pays for importing the trainer.
    from fastmlp.workflows._fasttext.vectors import LIMITS, train_vectors

    refuse(
        minCountLabel=minCountLabel != 0,
        wordNgrams=wordNgrams != 1,
        lrUpdateRate=lrUpdateRate != 100,
    )
    for name, value in {"lr": lr, "t": t}.items():
        if not check_real(name, value, 0):
            raise ValueError(f"{name} must be above 0, or nothing is learnt")
    if not check_string("label", label):
        raise ValueError("label must not be empty, or every word is a label")
    maxn = check_integer("maxn", maxn, 0, LIMITS["maxn"])
    arguments = Arguments(
        dim=check_integer("dim", dim, 1, LIMITS["dim"]),
        ws=check_integer("ws", ws, 1, MAX_SETTING),
        epoch=check_integer("epoch", epoch, 1, MAX_SETTING),
        min_count=check_integer("minCount", minCount, 0, MAX_SETTING),
        neg=check_integer("neg", neg, int(loss == "ns"), LIMITS["neg"]),
        word_ngrams=1,
        loss=check_choice("loss", loss, ("ns", "hs", "softmax")),
        model=check_choice("model", model, ("skipgram", "cbow")),
        bucket=check_integer("bucket", bucket, 0, LIMITS["bucket"]),
        minn=check_integer("minn", minn, 0, LIMITS["maxn"]),
        maxn=maxn,
        lr_update_rate=100,
        t=float(t),
    )
    workers = count_workers(thread, "thread")
    file = train_vectors(
        check_path("input", input),
        arguments,
        lr=float(lr),
        workers=workers,
        label_prefix=label,
        progress=progress_of(verbose),
        pretrained=check_path("pretrainedVectors", pretrainedVectors or "") or None,
    )
    options = {"lr": lr, "thread": workers, "label": label, "verbose": verbose}
    options |= {"minCountLabel": minCountLabel, "pretrainedVectors": pretrainedVectors}
    return _FastText.from_trained(file, options)
