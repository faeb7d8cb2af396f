from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

LINE_FLOATS: int
MAX_CONTEXT: int
MAX_BATCH: int
JOURNAL_CLAIM: int
ALWAYS_KEEP: int

class Noise:
    def __init__(self, weights: ArrayLike) -> None: ...
    def draw(self, count: int, seed: int) -> NDArray[np.uint32]: ...

def build_tree(counts: ArrayLike) -> NDArray[np.uint32]: ...
def tree_depth(tree: NDArray[np.uint32], n_words: int) -> int: ...
def draw_rows(rows: NDArray[np.float32], seed: int, first_row: int) -> None: ...

class Journal:
    def __init__(
        self,
        matrix: NDArray[np.float32],
        copies: NDArray[np.float32] | None,
        writers: int,
        seed: int = 0,
        first_row: int = 0,
    ) -> None: ...
    def note(self, writer: int, rows: ArrayLike) -> None: ...
    def noted(self) -> NDArray[np.intp]: ...
    def largest_before(self) -> float: ...
    def largest_now(self, begin: int, end: int) -> float: ...
    def undo(self) -> None: ...

class Model:
    def __init__(
        self,
        inputs: NDArray[np.float32],
        outputs: NDArray[np.float32] | None,
        dim: int,
        negatives: int,
        objective: str,
        *,
        nodes: NDArray[np.float32] | None = None,
        update_scales: NDArray[np.float32] | None = None,
        softmax_words: int = 0,
        power: float = 0.5,
        subwords: tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.uint32]] | None = None,
        documents: NDArray[np.float32] | None = None,
        document_scales: NDArray[np.float32] | None = None,
        pieces: int = 1,
        padding: int = 0,
        frozen: bool = False,
    ) -> None: ...
    def take_steps(
        self,
        words: NDArray[np.uint32],
        steps: NDArray[np.uint32],
        negatives: NDArray[np.uint32],
        rate: float,
        paths: Sequence[Sequence[tuple[int, int]]] = (),
        tags: Sequence[int] = (),
    ) -> float: ...

class Trainer:
    def __init__(
        self,
        model: Model,
        noise: Noise,
        tree: ArrayLike,
        rows: ArrayLike,
        keep: ArrayLike,
        *,
        window: int,
        shrink_windows: bool,
        step_context: int,
        noise_uses: int,
        workers: int,
        patience: NDArray[np.uint32],
        summed_uses: float,
        batch_steps: int,
        journals: Mapping[str, Journal] | None = None,
    ) -> None: ...
    def merge_hot_rows(self) -> None: ...
    def train(
        self,
        worker: int,
        ids: NDArray[np.uint32],
        begin: int,
        end: int,
        first_rate: float,
        last_rate: float,
        seed: int,
        tags: tuple[NDArray[np.int64], NDArray[np.uint32]] | None = None,
        rehearsal: bool = False,
    ) -> tuple[float, int, int]: ...
    def infer(
        self,
        vectors: NDArray[np.float32],
        offsets: NDArray[np.int64],
        n_tags: int,
        epochs: tuple[int, int, int],
        rates: tuple[float, float],
        seed: int,
    ) -> None: ...
