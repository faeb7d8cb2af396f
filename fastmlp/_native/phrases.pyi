import numpy as np
from numpy.typing import NDArray

from fastmlp._native.words import WordTable

MAX_PHRASE_BYTES: int

def count_pairs(
    pairs: WordTable,
    words: WordTable,
    is_connector: NDArray[np.uint8],
    delimiter: bytes,
    ids: NDArray[np.uint32],
) -> None: ...
def split_pairs(
    table: WordTable, delimiter: bytes, least: int, gaps: bool
) -> NDArray[np.uint32]: ...
def join_phrases(
    tokens: list[str],
    scores: dict[str, float],
    splits: dict[str, dict[tuple[str, str], float]],
    connectors: frozenset[str],
    delimiter: str,
    threshold: float,
    found: list[tuple[int, float]] | None = None,
) -> list[str]: ...
