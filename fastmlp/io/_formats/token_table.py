"""Reads the token table and the tokenizer of a pretrained model, from a folder or the Hub."""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from fastmlp._util.memory import check_memory
from fastmlp.io._formats.model_folder import fetch, json_in
from fastmlp.io._formats.tensor_file import TensorFile

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_FILE_SUFFIXES = (".bin", ".txt", ".vec", ".model", ".kv", ".ftz", ".gz", ".bz2", ".xz", ".zst")
_TOKENIZER = "tokenizer.json"
_WEIGHTS = "model.safetensors"
_SHARDS = "model.safetensors.index.json"
_NESTED = "0_StaticEmbedding"  # where sentence-transformers may keep a static model
_MODEL2VEC = "embeddings"
_MODEL2VEC_EXTRAS = ("mapping", "weights")
_STATIC = (_MODEL2VEC, "embedding.weight")  # The second is sentence-transformers' name.
# The first line matches the table's name in static models, and the second in transformers.
_TABLE = re.compile(
    r"embeddings|embedding\.weight"
    r"|(.*\.)?(word_embeddings?|tok_embeddings|embed_tokens|embed_in|wte|shared)\.weight"
)
_MOST_WEIGHTS = 1 << 30


class TokenTable(NamedTuple):
    """A vector for each token, and the JSON of the tokenizer that finds those.

    The last two fields are how a Model2Vec model makes a text's vector from them.
    """

    name: str
    tokenizer: str
    vectors: NDArray[np.float32]
    normalize: bool = False
    max_tokens: int | None = None


def names_token_table(given: Any) -> bool:
    """Return whether this is a folder or a name on the Hub, rather than vectors or their file."""
    if not isinstance(given, str | os.PathLike):
        return False
    if os.path.exists(given):
        return os.path.isdir(given)
    # A mistyped path must not start a download.
    if not isinstance(given, str) or given.lower().endswith(_FILE_SUFFIXES):
        return False
    return bool(_HUB_NAME.fullmatch(given)) and not os.path.isdir(given.partition("/")[0])


def _table_among(names: Any) -> str:
    found = [name for name in names if _TABLE.fullmatch(name)]
    if not found:
        raise ValueError("none of its tensors is named as a table of tokens is")
    return str(min(found, key=len))


def _weights_in(folder: Path, name: str) -> Path:
    if (folder / _WEIGHTS).is_file():
        return folder / _WEIGHTS
    if not (folder / _SHARDS).is_file():
        raise ValueError(f"it has no {_WEIGHTS}; weights in other formats are not read")
    shards = json_in(folder / _SHARDS).get("weight_map", {})
    shard = Path(str(shards[_table_among(shards)])).name
    return fetch(name, [shard]) / shard


def _check_not_packed(header: dict[str, Any], key: str) -> None:
    """Refuse integers that mean something only with scales, or that hold several weights each.

    Model2Vec's own int8 tables are used as they are, since all their weights have one scale.
    """
    kind = header[key]["dtype"]
    is_static = key in _STATIC and header.keys() <= {key, *_MODEL2VEC_EXTRAS}
    if not (kind.startswith(("F", "BF")) or (kind == "I8" and is_static)):
        raise ValueError(
            f"its {key} is quantised, with the type {kind}; name a version of the model that has "
            "floating-point weights"
        )


def _read_vectors(path: Path) -> tuple[NDArray[np.float32], bool]:
    """Return a row for each token, and whether the file is Model2Vec's."""
    try:
        safe_open(path, "np")
    except SafetensorError as error:
        raise ValueError(f"its {path.name} is damaged ({error})") from None
    with path.open("rb") as opened:
        file = TensorFile(opened)
        key = _table_among(file.header)
        _check_not_packed(file.header, key)
        extras = {name: file.numbers(name) for name in file.header if name in _MODEL2VEC_EXTRAS}
        shape = file.header[key]["shape"]
        if len(shape) != 2 or not all(shape):
            raise ValueError(f"its {key} has the shape {shape}, and a table needs two sides")
        n_rows = extras["mapping"].size if "mapping" in extras else shape[0]
        if (size := max(n_rows, shape[0]) * shape[1]) > _MOST_WEIGHTS:
            raise ValueError(f"its table has {size:,} weights, and the limit is {_MOST_WEIGHTS:,}")
        check_memory(12 * size, "the token table", "name a smaller model")
        vectors = file.numbers(key).astype(np.float32, copy=False)
    try:
        if "mapping" in extras:
            vectors = vectors[extras["mapping"].reshape(-1)]
        if "weights" in extras:
            vectors *= extras["weights"].reshape(len(vectors), 1)
    except (IndexError, ValueError):
        raise ValueError("its mapping or weights do not fit its table") from None
    if not np.isfinite([vectors.min(), vectors.max()]).all():
        raise ValueError("its table holds NaN or infinity")
    return vectors, key == _MODEL2VEC


def read_token_table(given: str | os.PathLike[str]) -> TokenTable:
    """Read a folder, or a model on the Hub through its cache. Nothing in it is run as code."""
    name = os.fspath(given)
    wanted = [_TOKENIZER, _WEIGHTS, _SHARDS, "config.json"]
    root = fetch(name, [*wanted, f"{_NESTED}/{_TOKENIZER}", f"{_NESTED}/{_WEIGHTS}"])
    folder = root / _NESTED if (root / _NESTED).is_dir() else root
    try:
        if not (folder / _TOKENIZER).is_file():
            raise ValueError(f"it has no {_TOKENIZER}; other kinds of tokenizer are not read")
        # Padding and truncation suit a transformer's input, and would only lose tokens here.
        tokenizer = json_in(folder / _TOKENIZER) | {"padding": None, "truncation": None}
        vectors, is_model2vec = _read_vectors(_weights_in(folder, name))
        text = json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":"))
        if not is_model2vec:
            return TokenTable(name, text, vectors, normalize=True)
        config = json_in(root / "config.json") if (root / "config.json").is_file() else {}
        most = config.get("max_length", 512)
        if not (most is None or (isinstance(most, int) and most > 0)):
            raise ValueError(f"its max_length is {most!r:.40}")
        return TokenTable(name, text, vectors, bool(config.get("normalize")), most)
    except ValueError as error:
        raise ValueError(f"cannot use {name} as embeddings: {error}") from None
