from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastmlp._native.words import WordTable

class Splitter:
    def compose(self, text: str) -> str: ...
    def split(self, text: str) -> list[str]: ...

class Documents:
    def __init__(self, tokenized: bool) -> None: ...
    def __len__(self) -> int: ...
    def fill(
        self,
        documents: Iterator[Any],
        prepare: Callable[[Any], Any],
        always_prepare: bool,
        size: int,
    ) -> None: ...

class ColumnMap:
    def __init__(self, columns: ArrayLike, n_columns: int) -> None: ...

class Rows:
    @property
    def n_entries(self) -> int: ...
    def __len__(self) -> int: ...
    def ends(self) -> NDArray[np.int64]: ...
    def to_columns(self, columns: ColumnMap) -> None: ...
    def add_frequencies(self, frequencies: NDArray[np.int64]) -> None: ...
    def weigh(
        self,
        columns: NDArray[np.int32],
        values: NDArray[Any],
        idf: NDArray[np.float64] | None,
        binary: bool,
        sublinear: bool,
        norm: str | None,
    ) -> None: ...

class Counter:
    @property
    def terms(self) -> WordTable: ...
    def __init__(
        self,
        terms: WordTable | None,
        *,
        grams: str,
        min_n: int,
        max_n: int,
        stop_words: WordTable | None,
        lower: bool,
        accents: str | None,
        compose: bool,
        whole_words: bool,
    ) -> None: ...
    def count(self, documents: Documents) -> Rows: ...
    def frequencies(self) -> NDArray[np.int64]: ...

def weigh_counts(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    values: NDArray[Any],
    idf: NDArray[np.float64] | None,
    sublinear: bool,
    norm: str | None,
) -> None: ...
