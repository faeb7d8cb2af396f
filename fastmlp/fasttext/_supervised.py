"""The binding's train_supervised."""

from typing import Any

from fastmlp._util.checks import check_choice, check_integer, check_real
from fastmlp._util.cores import count_workers
from fastmlp.fasttext._arguments import check_path, check_string, progress_of, with_aliases
from fastmlp.fasttext._model import _FastText
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.fasttext_model import LONGEST_NGRAM, MAX_SETTING, Arguments

_MOST_DIM = 16_384
_MOST_NEGATIVES = 10_000
# Autotune chooses these, unless they are given.
_TUNED_DEFAULTS = {"lr": 0.1, "dim": 100, "epoch": 5, "minn": 0, "maxn": 0, "word_ngrams": 1}


@with_aliases
def train_supervised(
    input: PathLike,
    lr: float | None = None,
    dim: int | None = None,
    ws: int = 5,
    epoch: int | None = None,
    minCount: int = 1,
    minCountLabel: int = 0,
    minn: int | None = None,
    maxn: int | None = None,
    neg: int = 5,
    wordNgrams: int | None = None,
    loss: str = "softmax",
    bucket: int = 2_000_000,
    thread: int | None = None,
    lrUpdateRate: int = 100,
    t: float = 1e-4,
    label: str = "__label__",
    verbose: int = 2,
    pretrainedVectors: PathLike = "",
    seed: int = 0,
    autotuneValidationFile: PathLike = "",
    autotuneMetric: str = "f1",
    autotunePredictions: int = 1,
    autotuneDuration: float = 300,
    autotuneModelSize: str | int = "",
) -> _FastText:
    """Train a classifier on a file of labelled lines.

    Parameters
    ----------
    input : str or path-like
        A text and its labels on each line. It may be compressed, or a pipe, and is read once.
    lr : float, default=0.1
        The learning rate, which falls linearly to zero.
    dim, epoch : int, default=100 and 5
        The length of a vector, and the passes over the file.
    minCount, minCountLabel : int, default=1 and 0
        Words and labels that occur less often are left out of the dictionary.
    minn, maxn : int, default=0
        The fewest and most characters in a subword. With ``maxn=0`` there are none.
    neg : int, default=5
        Other labels for each line, with ``loss="ns"``.
    wordNgrams : int, default=1
        The most words in an n-gram.
    loss : {"softmax", "ova", "hs", "ns"}, default="softmax"
        A softmax, a sigmoid for each label, hierarchical softmax, or negative sampling.
    bucket : int, default=2000000
        The rows that subwords and word n-grams are hashed into. Unused ones take no memory.
    thread : int, optional
        The most threads. By default, every usable core.
    lrUpdateRate : int, default=100
        The rate is lowered after about this many words.
    ws, t : default=5 and 0.0001
        They are kept in the model. As in fastText, a classifier has no window and no subsampling.
    label : str, default="__label__"
        The prefix of labels.
    verbose : int, default=2
        1 prints a summary to standard error. 2 adds progress bars on a terminal or in a notebook,
        and 3 a line for each of autotune's trials.
    pretrainedVectors : str or path-like, optional
        A vector file of this `dim`. Its words join the dictionary, and start as its vectors.
    seed : int, default=0
        With one thread, the same seed gives the same model.
    autotuneValidationFile : str or path-like, optional
        Labelled lines. With them, whichever of `lr`, `dim`, `epoch`, `wordNgrams`, `minn` and
        `maxn` are not given are searched for.
    autotuneMetric : str, default="f1"
        "f1", "precisionAtRecall:PERCENT" or "recallAtPrecision:PERCENT". Each may end in ":LABEL".
    autotunePredictions : int, default=1
        The labels that each validation line is given, or -1 for all.
    autotuneDuration : float, default=300
        The seconds to search for. Ctrl-C ends the search sooner, with the best model so far.
    autotuneModelSize : str or int, optional
        The most bytes in the saved model, such as "2M". The model is then quantised.

    Returns
    -------
    _FastText
        The model, which has these arguments as attributes.

    Raises
    ------
    ValueError
        If the file has fewer than two labels, or training diverges.
    RuntimeError
        If autotune finds no model within its time and size.
    """
    # Only a program that trains pays for importing the trainer.
    from fastmlp.workflows._fasttext.training import Schedule, TrainingData, train_classifier

    # The settings that the user gave are fixed. The rest get defaults, or autotune chooses them.
    tunable = dict(zip(_TUNED_DEFAULTS, (lr, dim, epoch, minn, maxn, wordNgrams), strict=True))
    given = {name: value for name, value in tunable.items() if value is not None}
    chosen: dict[str, Any] = _TUNED_DEFAULTS | given
    if not (lr := check_real("lr", chosen["lr"], 0)):
        raise ValueError("lr must be above 0, or nothing is learnt")
    if check_string("label", label).split() != [label]:
        raise ValueError(f"label must be a prefix with no spaces, not {label!r:.40}")
    arguments = Arguments(
        dim=check_integer("dim", chosen["dim"], 1, _MOST_DIM),
        ws=check_integer("ws", ws, 0, MAX_SETTING),
        epoch=check_integer("epoch", chosen["epoch"], 1, MAX_SETTING),
        min_count=check_integer("minCount", minCount, 0, MAX_SETTING),
        neg=check_integer("neg", neg, int(loss == "ns"), _MOST_NEGATIVES),
        word_ngrams=check_integer("wordNgrams", chosen["word_ngrams"], 0, LONGEST_NGRAM),
        loss=check_choice("loss", loss, ("softmax", "ova", "hs", "ns")),
        model="supervised",
        bucket=check_integer("bucket", bucket, 0, MAX_SETTING),
        minn=check_integer("minn", chosen["minn"], 0, LONGEST_NGRAM),
        maxn=check_integer("maxn", chosen["maxn"], 0, LONGEST_NGRAM),
        lr_update_rate=check_integer("lrUpdateRate", lrUpdateRate, 0, MAX_SETTING),
        t=check_real("t", t, 0),
    )
    if 0 < arguments.maxn < arguments.minn:
        raise ValueError(f"maxn={maxn} is below minn={minn}; for no subwords, give maxn=0")
    if not arguments.bucket and (arguments.maxn or arguments.word_ngrams > 1):
        raise ValueError("bucket=0 leaves no rows for subwords or word n-grams")
    progress_of(verbose)  # This checks its value.
    seed = check_integer("seed", seed, -(2**63)) % 2**64
    schedule = Schedule(lr, count_workers(thread, "thread"), seed, int(verbose))
    min_counts = arguments.min_count, check_integer("minCountLabel", minCountLabel, 0)
    vectors = check_path("pretrainedVectors", pretrainedVectors or "")
    tuning = autotuneMetric, autotunePredictions, autotuneDuration, autotuneModelSize
    goal = _goal(autotuneValidationFile, *tuning, fixed=set(given))

    data = TrainingData.read(
        check_path("input", input), label, min_counts, vectors, arguments.dim, schedule
    )
    if goal:
        from fastmlp.workflows._fasttext.autotune import autotune

        file, lr = autotune(data, arguments, schedule, goal)
    else:
        file = train_classifier(data, arguments, schedule)
    options = {"lr": lr, "thread": schedule.workers, "label": label, "verbose": verbose}
    options |= {"minCountLabel": minCountLabel, "pretrainedVectors": vectors, "seed": seed}
    return _FastText.from_trained(file, options)


def _goal(path: Any, metric: Any, k: Any, seconds: Any, size: Any, fixed: set[str]) -> Any:
    """Return what autotune is asked for, or None if it is not."""
    if not path:
        changed = {
            "autotuneMetric": metric != "f1",
            "autotunePredictions": k != 1,
            "autotuneDuration": seconds != 300,
            "autotuneModelSize": bool(size),
        }
        for name, is_changed in changed.items():
            if is_changed:
                raise ValueError(f"{name} has no effect without autotuneValidationFile")
        return None
    from fastmlp.workflows._fasttext.autotune import Goal, Metric, parse_size

    return Goal(
        check_path("autotuneValidationFile", path),
        Metric.parse(check_string("autotuneMetric", metric)),
        -1 if k == -1 else check_integer("autotunePredictions, unless -1,", k, 1),
        check_real("autotuneDuration", seconds, 0),
        parse_size(size),
        fixed,
    )
