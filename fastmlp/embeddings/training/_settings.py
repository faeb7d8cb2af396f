"""The embedding models' settings, checked. Users may change a model's attributes between calls."""

import functools
import inspect
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, ParamSpec, Self

import numpy as np

from fastmlp._util.checks import check_choice, check_flag, check_integer, check_real, refuse
from fastmlp._util.cores import count_workers
from fastmlp.embeddings.vectors._subwords import Rule
from fastmlp.io._files.text import check_encoding
from fastmlp.text._segmenter import PlainTokenize, plain_tokenize

MAX_VECTOR_SIZE = 16384
MAX_CONCATENATION = 1 << 18
MAX_NEGATIVE = 1000
MAX_WINDOW = 2**31 - 1
_FLAGS = ("shrink_windows", "shared_negatives", "deterministic", "add_outputs")


def whole_to_int(value: Any) -> Any:
    """Return a whole number, such as 5.0 or 2e6, as an int, and any other value as it is.

    gensim takes these, and they are what a search over settings or a row of a data frame gives.
    """
    number = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
    if isinstance(number, numbers.Real) and not isinstance(number, numbers.Integral):
        return int(float(number)) if float(number).is_integer() else value
    return number


@dataclass(frozen=True)
class Settings:
    """What a model file keeps of the constructor's arguments, as plain Python values."""

    vector_size: int
    alpha: float
    min_alpha: float
    window: int | None
    min_count: int
    max_final_vocab: int | None
    sample: float
    seed: int
    workers: int | None
    sg: int
    hs: int
    loss: str | None
    negative: int
    ns_exponent: float
    cbow_mean: int
    epochs: int
    sorted_vocab: int
    shrink_windows: bool
    shared_negatives: bool
    tokenize: PlainTokenize
    encoding: str
    comment: str | None
    max_vocab_size: int | None
    deterministic: bool
    add_outputs: bool

    _least_window: ClassVar = 1

    @classmethod
    def names(cls) -> tuple[str, ...]:
        """Return the fields' names."""
        return tuple(field.name for field in fields(cls))

    @classmethod
    def integers(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values of the integer fields, with whole floats as ints."""
        names = [field.name for field in fields(cls) if field.type in (int, int | None)]
        return {name: whole_to_int(values[name]) for name in names}

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Check a value for each field."""
        given = dict(values)
        for name, low, high in (
            ("vector_size", 1, MAX_VECTOR_SIZE),
            ("negative", 0, MAX_NEGATIVE),
            ("min_count", 0, None),
            ("seed", 0, None),
            ("epochs", 1, None),
        ):
            given[name] = check_integer(name, given[name], low, high)
        for name in ("alpha", "min_alpha", "sample"):
            given[name] = check_real(name, given[name], 0)
        if not given["alpha"]:
            raise ValueError("alpha must be above 0, or nothing is learnt")
        given["ns_exponent"] = check_real("ns_exponent", given["ns_exponent"], -10, 10)
        for name in _FLAGS:
            given[name] = check_flag(name, given[name])
        given["tokenize"] = plain_tokenize(given["tokenize"])
        for name in ("sg", "hs", "cbow_mean", "sorted_vocab"):
            given[name] = int(check_flag(name, given[name]))
        for name, low, high in (
            ("max_final_vocab", 1, None),
            ("max_vocab_size", 1, None),
            ("window", cls._least_window, MAX_WINDOW),
        ):
            if given[name] is not None:
                given[name] = check_integer(name, given[name], low, high)
        if check_choice("loss", given["loss"], (None, "softmax")):
            if given["hs"] or given["negative"] not in (0, 5):
                raise ValueError(
                    "loss='softmax' takes the place of hs and negative; leave them out"
                )
        elif not given["hs"] and not given["negative"]:
            raise ValueError("negative=0 needs hs=1 or loss='softmax', or nothing is learnt")
        elif given["add_outputs"] and not given["negative"]:
            raise ValueError(
                "with negative=0 there are no output vectors to add, as preset='fast' does too; "
                "give add_outputs=False or --no-add-outputs"
            )
        if given["workers"] is not None:
            given["workers"] = -1 if given["workers"] == -1 else count_workers(given["workers"])
        if not isinstance(given["comment"], str | None):
            raise TypeError(f"comment must be a str, not {given['comment']!r:.60}")
        check_encoding(given["encoding"])
        return cls(**given)

    @property
    def noise_words(self) -> int:
        """The number of negatives that are drawn for each prediction."""
        return 0 if self.loss else self.negative

    @property
    def objective(self) -> str:
        """The kernels' name for how input rows make a prediction."""
        if self.sg:
            return "skip_gram"
        return "cbow_mean" if self.cbow_mean else "cbow_sum"

    @property
    def radius(self) -> int | None:
        """The window that is really used."""
        return self.window

    @property
    def shrinks(self) -> bool:
        """Whether windows really shrink."""
        return self.shrink_windows and self.window is not None and self.objective != "concatenated"

    @property
    def output_size(self) -> int:
        """The length of an output vector."""
        return self.vector_size

    @property
    def word_matrices(self) -> tuple[str, ...]:
        """The names of the matrices with a row for each word that these losses train."""
        needed = {"inputs": True, "outputs": self.loss or self.negative, "nodes": self.hs}
        return tuple(name for name in needed if needed[name])

    @property
    def most_words(self) -> int | None:
        """The tighter of the two limits on the vocabulary."""
        return min(filter(None, (self.max_vocab_size, self.max_final_vocab)), default=None)


@dataclass(frozen=True)
class SubwordSettings(Settings):
    """FastText's settings."""

    min_n: int
    max_n: int
    bucket: int

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Check a value for each field."""
        refuse(add_outputs=values["add_outputs"])
        return super().checked({**values, **Rule.checked(*map(values.get, Rule._fields))._asdict()})

    @property
    def rule(self) -> Rule:
        """How words are cut and hashed."""
        return Rule(self.min_n, self.max_n, self.bucket)


@dataclass(frozen=True)
class DocumentSettings(Settings):
    """Doc2Vec's settings. `sg` is 1 for PV-DBOW."""

    dbow_words: int
    dm_concat: int
    dm_tag_count: int

    _least_window: ClassVar = 0

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Check a value for each field."""
        refuse(**{name: values[name] for name in ("add_outputs", "loss", "tokenize")})
        extra = {name: int(check_flag(name, values[name])) for name in ("dbow_words", "dm_concat")}
        extra["dm_tag_count"] = check_integer("dm_tag_count", values["dm_tag_count"], 1)
        check_integer("window", values["window"], 0)
        settings = super().checked({**values, **extra})
        if settings.output_size > MAX_CONCATENATION:
            raise ValueError(
                f"dm_concat=1 joins at most {MAX_CONCATENATION:,} numbers, not "
                f"{settings.output_size:,}; lower window or vector_size"
            )
        return settings

    @property
    def objective(self) -> str:
        """The kernels' name for how input rows make a prediction."""
        return "concatenated" if self.dm_concat and not self.sg else super().objective

    @property
    def radius(self) -> int:
        """The window that is really used."""
        return 0 if self.sg and not self.dbow_words else self.window or 0

    @property
    def output_size(self) -> int:
        """The length of an output vector."""
        pieces = self.dm_tag_count + 2 * self.radius if self.objective == "concatenated" else 1
        return pieces * self.vector_size


Parameters = ParamSpec("Parameters")

PRESETS: dict[str | None, dict[str, Any]] = {
    None: {},
    "fast": {
        "alpha": 0.05,
        "window": 8,
        "sample": 3e-4,
        "ns_exponent": 0.6,
        "add_outputs": True,
    },
}


def with_presets(init: Callable[Parameters, None]) -> Callable[Parameters, None]:
    """Fill in the arguments left out. Only here can they be told from ones equal to the default."""

    @functools.wraps(init)
    def filled_in(*args: Parameters.args, **kwargs: Parameters.kwargs) -> None:
        if preset := PRESETS[check_choice("preset", kwargs.get("preset"), tuple(PRESETS))]:
            given = inspect.signature(init).bind(*args, **kwargs).arguments
            kwargs.update({name: value for name, value in preset.items() if name not in given})
        init(*args, **kwargs)

    return filled_in
