"""The JSON state that a model file would hold for each of gensim's classes."""

from collections.abc import Callable
from typing import Any

from fastmlp.io._formats.gensim.saved import Saved
from fastmlp.io._formats.gensim.unpickling import GlobalName

State = dict[str, Any]

_SETTINGS = (
    *("vector_size", "alpha", "min_alpha", "window", "seed", "sg", "hs", "negative"),
    *("ns_exponent", "cbow_mean", "epochs"),
)
# What each of these is if it is missing or None.
_OPTIONAL = {"min_count": 0, "sample": 0, "sorted_vocab": 0, "shrink_windows": True}
_TOTALS = (
    *("corpus_count", "corpus_total_words", "effective_min_count", "train_count"),
    *("total_train_time", "running_training_loss"),
)
_SCORINGS = {
    "gensim.models.phrases.original_scorer": "default",
    "gensim.models.phrases.npmi_scorer": "npmi",
}


def _whole(number: Any) -> Any:
    """Return a limit that was written as 1e7, say, as an integer."""
    return int(number) if type(number) is float and number.is_integer() else number


def _subwords(wv: Saved) -> State:
    return {name: wv.plain(name) for name in ("min_n", "max_n", "bucket")}


def _word2vec(model: Saved, **more_settings: Any) -> State:
    settings = {name: model.plain(name) for name in _SETTINGS}
    settings |= {name: model.plain(name, default) for name, default in _OPTIONAL.items()}
    settings["min_count"] = _whole(settings["min_count"])
    for name in ("max_final_vocab", "max_vocab_size", "workers"):
        settings[name] = _whole(model.plain(name, None)) or None
    if type(model.attributes.get("comment")) is str:
        settings["comment"] = model.plain("comment")
    totals = {name: model.plain(name, 0) for name in _TOTALS}
    return {"settings": settings | more_settings, "keep_joiners": True, **totals}


def _doc2vec(model: Saved) -> State:
    names = "dm_concat", "dbow_words", "dm_tag_count"
    return _word2vec(model, **{name: model.plain(name) for name in names})


def _frozen_phrases(model: Saved) -> State:
    state = {name: _whole(model.plain(name)) for name in ("min_count", "delimiter")}
    if type(state["delimiter"]) is not str:
        raise ValueError("its delimiter is not a string")
    return state | {"threshold": float(model.plain("threshold"))}


def scoring_of(model: Saved) -> str | None:
    """Return our name for a Phrases' scoring function, or None if it is the user's own."""
    return _SCORINGS.get(model["scoring"].name) if type(model["scoring"]) is GlobalName else None


def _phrases(model: Saved) -> State:
    counting = {
        "max_vocab_size": _whole(model.plain("max_vocab_size")),
        "scoring": scoring_of(model),
    }
    words = model.plain("corpus_word_count")
    return {"settings": _frozen_phrases(model) | counting, "corpus_word_count": words}


STATES: dict[str, Callable[[Saved], State]] = {
    "KeyedVectors": lambda wv: {},
    "FastTextKeyedVectors": _subwords,
    "Word2Vec": _word2vec,
    "FastText": lambda model: _word2vec(model, **_subwords(model.part("wv"))),
    "Doc2Vec": _doc2vec,
    "Phrases": _phrases,
    "FrozenPhrases": _frozen_phrases,
}
