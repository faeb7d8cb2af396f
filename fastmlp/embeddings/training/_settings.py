"""Word2Vec's settings, checked. Users may change a model's attributes between calls."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from fastmlp._checks import check_choice, check_flag, check_integer, check_real
from fastmlp._cores import count_workers
from fastmlp.io._text import check_encoding

MAX_VECTOR_SIZE = 16384
MAX_NEGATIVE = 1000
MAX_WINDOW = 2**31 - 1
_FLAGS = ("shrink_windows", "shared_negatives", "tokenize", "deterministic", "add_outputs")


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
    tokenize: bool
    encoding: str
    comment: str | None
    max_vocab_size: int | None
    deterministic: bool
    add_outputs: bool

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
        for name in ("sg", "hs", "cbow_mean", "sorted_vocab"):
            given[name] = int(check_flag(name, given[name]))
        for name, high in (
            ("max_final_vocab", None),
            ("max_vocab_size", None),
            ("window", MAX_WINDOW),
        ):
            if given[name] is not None:
                given[name] = check_integer(name, given[name], 1, high)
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
        """The negatives that are really drawn."""
        return 0 if self.loss else self.negative

    @property
    def matrices(self) -> tuple[str, ...]:
        """The names of the weight matrices that these losses train."""
        needed = {"inputs": True, "outputs": self.loss or self.negative, "nodes": self.hs}
        return tuple(name for name in needed if needed[name])

    @property
    def most_words(self) -> int | None:
        """The tighter of the two limits on the vocabulary."""
        return min(filter(None, (self.max_vocab_size, self.max_final_vocab)), default=None)


SETTING_NAMES = tuple(field.name for field in fields(Settings))
