"""The model file: safetensors, with a JSON description and a checksum in its metadata."""

import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from fastmlp._checks import check_choice
from fastmlp.io._replace import replacing
from fastmlp.io._text import PathLike

Tensors = dict[str, NDArray[Any]]

FORMAT_VERSION = 1
_PLACEHOLDER = "placeholder"
_DTYPES = {
    "BOOL": np.dtype(bool),
    **{f"{kind}{8 * n}": np.dtype(f"<{kind.lower()}{n}") for kind in "IU" for n in (1, 2, 4, 8)},
    **{f"F{8 * n}": np.dtype(f"<f{n}") for n in (2, 4, 8)},
}


class Saveable:
    """Gives ``save`` and ``load`` to a class that describes itself as JSON and tensors."""

    _saved_as: str

    def _to_saved(self) -> tuple[dict[str, Any], Tensors]:
        raise NotImplementedError

    @classmethod
    def _from_saved(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        raise NotImplementedError

    def save(self, path: PathLike) -> None:
        """Write the object to one model file. A failure leaves an existing file untouched.

        Parameters
        ----------
        path : str or path-like
            Where to write.
        """
        state, tensors = self._to_saved()
        # safetensors writes a view's underlying memory, not its elements.
        tensors = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
        # Older versions of safetensors write a broken header if there is no tensor.
        tensors = tensors or {_PLACEHOLDER: np.zeros(1, np.uint8)}
        description = json.dumps(
            {"format_version": FORMAT_VERSION, "class": self._saved_as, "state": state},
            allow_nan=False,
            default=_plain_value,
        )
        metadata = {"fastmlp": description, "checksum": _checksum(description, tensors)}
        with replacing(path) as temporary:
            try:
                save_file(tensors, temporary, metadata)
            except SafetensorError as error:
                raise OSError(f"cannot write {os.fspath(path)}: {error}") from None

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a file written by ``save``. Nothing in the file is run as code.

        Parameters
        ----------
        path : str or path-like
            The model file.

        Returns
        -------
        object
            An instance of this class.

        Raises
        ------
        ValueError
            If the file is damaged, holds another class, or is from a newer release.
        """
        return cls._load(path, None)

    @classmethod
    def _load(cls, path: PathLike, mmap: str | None) -> Self:
        with _open(path) as (file, description):
            if description["class"] != cls._saved_as:
                raise ValueError(
                    f"it holds a {description['class']!r}, not a {cls._saved_as!r}; "
                    "fastmlp.load opens any class"
                )
            names, metadata = file.keys(), file.metadata()
            tensors = _map(path, mmap) if mmap else {name: file.get_tensor(name) for name in names}
            if not mmap and metadata["checksum"] != _checksum(metadata["fastmlp"], tensors):
                raise ValueError("it is damaged (the checksum does not match)")
            tensors.pop(_PLACEHOLDER, None)
            return cls._from_saved(description["state"], tensors)


class Mappable(Saveable):
    """Lets ``load`` leave large arrays in the file."""

    @classmethod
    def load(cls, path: PathLike, mmap: str | None = None) -> Self:
        """Open a file written by ``save``. Nothing in the file is run as code.

        Parameters
        ----------
        path : str or path-like
            The model file.
        mmap : {None, "r", "c"}, default=None
            "r" maps the vectors read-only, so they are not copied and processes share them. "c"
            also allows changes, which stay in memory. Both check the file's structure and size,
            and skip its checksum.

        Returns
        -------
        object
            An instance of this class.

        Raises
        ------
        ValueError
            If the file is damaged, holds another class, or is from a newer release.
        """
        return cls._load(path, check_choice("mmap", mmap, (None, "r", "c")))


def _map(path: PathLike, mode: Any) -> Tensors:
    """Map the tensors of a file whose header safetensors has checked. Its own reader copies."""
    with open(path, "rb") as file:
        size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(size))
        data = np.memmap(file, np.uint8, mode)[8 + size :]
    del header["__metadata__"]
    return {
        name: data[slice(*entry["data_offsets"])]
        .view(_DTYPES[entry["dtype"]])
        .reshape(entry["shape"])
        for name, entry in header.items()
    }


def foreign_model(head: bytes) -> str | None:
    """Say how to get vectors out of a peer's model file, if these bytes begin one."""
    if head.startswith(b"\xba\x16\x4f\x2f"):
        return (
            "a fastText model. Give the .vec file that fastText wrote beside it, or in gensim run "
            "load_facebook_vectors(path).save_word2vec_format(new_path)"
        )
    if re.match(rb"\x80[\x02-\x05]", head):
        return (
            "a pickle, as gensim's save writes. In gensim, load it and export its vectors (the "
            "model's wv) with save_word2vec_format(new_path, binary=True)"
        )
    return None


def begins_as_model(head: bytes) -> bool:
    """Return whether these bytes begin a safetensors file."""
    return head[4:10] == b'\0\0\0\0{"'


def is_model_file(path: PathLike) -> bool:
    """Return whether `path` is a regular file that begins as a model file does."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return begins_as_model(file.read(10))


def saved_class_name(path: PathLike) -> str:
    """Return the name of the class in a model file."""
    with _open(path) as (_, description):
        return str(description["class"])


@contextmanager
def _open(path: PathLike) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield the open file and its description, turning any fault into an error that names it."""
    name = os.fspath(path)
    if not is_model_file(path):
        with open(path, "rb") as other:  # raises if it is missing or unreadable
            foreign = os.path.isfile(path) and foreign_model(other.read(10))
        what = f"; it is {foreign}" if foreign else ", or is compressed"
        raise ValueError(
            f"{name} is not a fastmlp model file{what}. KeyedVectors.load_word2vec_format reads "
            "vector files"
        )
    try:
        with safe_open(name, framework="np") as file:
            metadata = file.metadata() or {}
            if "fastmlp" not in metadata:
                raise ValueError("it is a safetensors file that fastmlp did not write")
            description = json.loads(metadata["fastmlp"])
            if description["format_version"] > FORMAT_VERSION:
                raise ValueError(
                    f"it has format version {description['format_version']} and this release "
                    f"reads up to {FORMAT_VERSION}; upgrade fastmlp"
                )
            yield file, description
    except (SafetensorError, json.JSONDecodeError, RecursionError, KeyError, TypeError) as error:
        raise ValueError(f"cannot load {name}: it is damaged or cut short ({error})") from None
    except ValueError as error:
        raise ValueError(f"cannot load {name}: {error}") from None


def _plain_value(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a model file cannot hold the setting {value!r:.60}")


def _checksum(description: str, tensors: Tensors) -> str:
    crc = zlib.crc32(description.encode())
    for name, array in sorted(tensors.items()):
        crc = zlib.crc32(f"{name} {array.dtype.name} {list(array.shape)}".encode(), crc)
        crc = zlib.crc32(array.reshape(-1).view(np.uint8).data, crc)
    return f"crc32:{crc:08x}"


def pack_json(items: Sequence[Any]) -> NDArray[np.uint8]:
    """Return a list as a tensor of JSON, since a safetensors header holds at most 100 MB."""
    text = json.dumps(items, ensure_ascii=False, separators=(",", ":"), default=int)
    return np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)


def unpack_json(packed: NDArray[np.uint8]) -> Any:
    """Undo `pack_json`."""
    return json.loads(packed.tobytes().decode("utf-8", "surrogatepass"))


def unpack_keys(packed: NDArray[np.uint8]) -> list[str | int]:
    """Undo `pack_json` for a list of words or terms."""
    keys = unpack_json(packed)
    if not isinstance(keys, list) or not set(map(type, keys)) <= {str, int}:
        raise ValueError("its keys are not a list of strings and integers")
    return keys
