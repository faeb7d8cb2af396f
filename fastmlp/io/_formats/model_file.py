"""The model file: safetensors, with a JSON description and a checksum in its metadata.

What gensim 4 saved is read through the same functions, as the model file that it stands for.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from fastmlp._util.checks import check_choice
from fastmlp._util.public import public
from fastmlp.io._files.source import Layout, Source
from fastmlp.io._files.text import COMPRESSED_SUFFIXES, PathLike, read_chunks
from fastmlp.io._formats.array_file import AnyArray, ArrayFile
from fastmlp.io._formats.tensor_file import TensorFile, checksum, file_size, write_tensors
from fastmlp.io._formats.tensor_file import pack_json as pack_json

if TYPE_CHECKING:
    from fastmlp.io._formats.gensim.file import GensimFile

Tensors = dict[str, NDArray[Any]]

# The newest format that this release reads. A file has the version in which its class last changed.
FORMAT_VERSION = 2
_PLACEHOLDER = "placeholder"
# Building an object raises one of these if a part is missing, or has the wrong type or size.
_MALFORMED_ERRORS = (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


class Saveable:
    """Gives ``save`` and ``load`` to a class that describes itself as JSON and tensors."""

    _saved_as: str
    _also_opens: tuple[str, ...] = ()  # classes that gensim's scripts open through this one
    _format_version = 1
    _left_in_file: tuple[str, ...] = ()  # tensors that _from_plain gets as an ArrayFile

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_saved_as" in vars(cls):  # Every class that a model file names is a public one.
            public(cls)

    @classmethod
    def _library_class(cls) -> type[Any]:
        """Return the class that the file names. A subclass may take other arguments."""
        return next(base for base in cls.__mro__ if "_saved_as" in vars(base))

    def _to_plain(self) -> tuple[dict[str, Any], Tensors]:
        raise NotImplementedError

    @classmethod
    def _from_plain(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        raise NotImplementedError

    def _saved_size(self) -> int:
        """Return the bytes that `save` would write."""
        return file_size(*_contents(self._saved_as, *self._to_plain(), self._format_version))

    def save(self, path: PathLike) -> None:
        """Write the object to one model file. A failure leaves an existing file untouched.

        Parameters
        ----------
        path : str or path-like
            Where to write. A name that ends in .gz, .bz2, .xz or .zst is compressed.

        Raises
        ------
        ValueError
            If `load` would refuse the file, as it may after attributes were edited.
        """
        state, tensors = self._to_plain()
        try:
            self._try_loading(state, tensors)
        except (ValueError, *_MALFORMED_ERRORS) as error:
            raise ValueError(
                f"cannot save this {self._saved_as}, since it could not be loaded again: {error}"
            ) from error
        write_model(path, self._saved_as, state, tensors, self._format_version)

    @classmethod
    def _try_loading(cls, state: dict[str, Any], tensors: Tensors) -> None:
        """Build an object from what a file would hold, so that `save` makes every check of `load`.

        The arrays are shared and read-only, as those of a mapped file are.
        """
        arrays, description = _contents(cls._saved_as, state, tensors, cls._format_version)
        as_read: dict[str, Any] = {}
        for name in tensors:
            array = arrays[name]
            if not isinstance(array, ArrayFile):
                array = np.ascontiguousarray(array).view()
                array.flags.writeable = False
            as_read[name] = array
        cls._from_plain(json.loads(description)["state"], as_read)

    @classmethod
    def load(cls, path: PathLike, mmap: str | None = None) -> Self:
        """Open a file written by ``save``, here or in gensim 4. Nothing in it is run as code.

        Parameters
        ----------
        path : str or path-like
            The model file.
        mmap : {None, "r", "c"}, default=None
            "r" maps the vectors or weights read-only, so they are not copied and processes share
            them. "c" also allows changes, which stay in memory. The file is still read once, a
            block at a time, to verify its checksum.

        Returns
        -------
        object
            An instance of this class.

        Raises
        ------
        ValueError
            If the file is damaged, holds another class, or is from a newer release.
        """
        check_choice("mmap", mmap, (None, "r", "c"))
        with _open(path) as file:
            if file.class_name in cls._also_opens:
                cls = getattr(import_module("fastmlp"), file.class_name)
            _check_class(file, cls._saved_as)
            loaded = cls._from_plain(file.state(), file.tensors(mmap, cls._left_in_file))
        _log("loaded {} from {}", cls._saved_as, path)
        return loaded


class Mappable(Saveable):
    """Lets ``save`` take gensim's arguments."""

    def save(
        self,
        path: PathLike,
        separately: object = None,
        sep_limit: object = None,
        *,
        pickle_protocol: object = None,
    ) -> None:
        """Write the object to one model file. A failure leaves an existing file untouched.

        Parameters
        ----------
        path : str or path-like
            Where to write. A name that ends in .gz, .bz2, .xz or .zst is compressed.
        separately, sep_limit, pickle_protocol : ignored
            gensim's arguments. The one file can always be mapped.
        """
        super().save(path)


def _contents(
    class_name: str, state: dict[str, Any], tensors: Mapping[str, AnyArray], version: int
) -> tuple[dict[str, AnyArray], str]:
    """Return a file's arrays and its description."""
    # Older versions of safetensors cannot read a file with no tensor.
    arrays: dict[str, AnyArray] = {
        name: array if isinstance(array, ArrayFile) else np.atleast_1d(array)
        for name, array in (tensors or {_PLACEHOLDER: np.zeros(1, np.uint8)}).items()
    }
    description = {"format_version": version, "class": class_name, "state": state}
    return arrays, json.dumps(description, allow_nan=False, default=_plain_value)


def write_model(
    path: PathLike,
    class_name: str,
    state: dict[str, Any],
    tensors: Mapping[str, AnyArray],
    version: int = 1,
) -> None:
    """Write a model file."""
    from fastmlp.io._files.replace import writing  # A process that only serves never needs it.

    arrays, description = _contents(class_name, state, tensors, version)
    with writing(path) as file:
        if Path(path).suffix not in COMPRESSED_SUFFIXES:
            write_tensors(file, arrays, description)
        else:
            # The header is written last, and a compressed stream cannot go back to it.
            with tempfile.TemporaryFile(dir=Path(path).resolve().parent) as plain:
                write_tensors(plain, arrays, description)
                plain.seek(0)
                shutil.copyfileobj(plain, file)
    _log("saved {} to {}", class_name, path)


def _log(template: str, *values: object) -> None:
    # A Predictor reads its file without logging, so its service does not load this.
    from fastmlp._util.display import log

    log(template, *values)


@contextmanager
def read_model(
    path: PathLike, class_name: str, mmap: str | None = None, left_in_file: Container[str] = ()
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Yield a checked file's state and tensors. An error in using them will name the file."""
    with _open(path) as file:
        _check_class(file, class_name)
        yield file.state(), file.tensors(mmap, left_in_file)


def _check_class(file: "_NativeFile | GensimFile", class_name: str) -> None:
    if file.class_name != class_name:
        raise ValueError(
            f"it holds a {file.class_name!r}, not a {class_name!r}; fastmlp.load opens any class"
        )


def check_known(names: Iterable[str], known: Container[str], what: str) -> None:
    """Refuse a file with a setting or part that this release lacks, and so cannot honour."""
    for name in names:
        if name not in known:
            raise ValueError(
                f"a newer release wrote it, with the {what} {name!r:.60}; upgrade fastmlp"
            )


def foreign_model(head: bytes) -> str | None:
    """Say how to open a peer's model file, if these bytes begin one."""
    if head.startswith(b"\xba\x16\x4f\x2f"):
        return (
            "a fastText model. Open it with fastmlp.load_facebook_model or load_facebook_vectors, "
            "or a classifier with fastmlp.fasttext.load_model"
        )
    if _begins_as_pickle(head):
        return "a pickle, as gensim's save writes, which fastmlp.load opens by its path"
    return None


def _begins_as_pickle(head: bytes) -> bool:
    return bool(re.match(rb"\x80[\x02-\x05]", head)) and not begins_as_model(head)


def begins_as_model(head: bytes) -> bool:
    """Return whether these bytes begin a safetensors file."""
    return head[4:10] == b'\0\0\0\0{"'


def _head(path: PathLike) -> bytes:
    return next(read_chunks(Path(path)), b"") if os.path.isfile(path) else b""


def is_model_file(path: PathLike) -> bool:
    """Return whether `path` is a regular file that begins as a model file or gensim's does."""
    return begins_as_model(head := _head(path)) or _begins_as_pickle(head)


def is_gensim_file(path: PathLike) -> bool:
    """Return whether `path` is a regular file that begins as gensim's do."""
    return _begins_as_pickle(_head(path))


def saved_class_name(path: PathLike) -> str:
    """Return the name of the class in a model file."""
    with _open(path) as file:
        return file.class_name


def saved_version(path: PathLike) -> int | str:
    """Return a model file's format version."""
    with _open(path) as file:
        return file.format_version


def saved_state(path: PathLike) -> Any:
    """Return the JSON state in a model file, without checking its tensors."""
    with _open(path) as file:
        return file.state()


class _NativeFile:
    """A model file that this package wrote."""

    def __init__(self, file: TensorFile) -> None:
        if "fastmlp" not in file.metadata:
            raise ValueError("it is a safetensors file that fastmlp did not write")
        self._file = file
        self._description = json.loads(file.metadata["fastmlp"])
        if (version := self._description["format_version"]) > FORMAT_VERSION:
            raise ValueError(
                f"it has format version {version} and this release reads up to {FORMAT_VERSION}; "
                "upgrade fastmlp"
            )
        self.class_name = str(self._description["class"])
        self.format_version = int(version)

    def state(self) -> Any:
        return self._description["state"]

    def tensors(self, mmap: str | None, left_in_file: Container[str]) -> dict[str, Any]:
        tensors: dict[str, Any] = dict(self._file.unread())
        in_file = {name: array for name, array in tensors.items() if name in left_in_file}
        if not mmap:
            tensors = {name: array[:] for name, array in tensors.items() if name not in in_file}
        # What is to be mapped is checked a block at a time, which takes no lasting memory.
        self._check_sum(tensors | in_file)
        if mmap:
            tensors = self._file.mapped(mmap)
        tensors.pop(_PLACEHOLDER, None)
        return tensors | in_file

    def _check_sum(self, tensors: Mapping[str, AnyArray]) -> None:
        metadata = self._file.metadata
        if metadata["checksum"] != checksum(metadata["fastmlp"], tensors):
            raise ValueError("it is damaged (the checksum does not match)")


@contextmanager
def _open(path: PathLike) -> Iterator["_NativeFile | GensimFile"]:
    """Yield the file, turning any fault into an error that names it."""
    name = os.fspath(path)
    if not is_model_file(path):
        with open(path, "rb") as other:  # raises if it is missing or unreadable
            foreign = os.path.isfile(path) and foreign_model(other.read(10))
        what = f"; it is {foreign}" if foreign else ""
        raise ValueError(
            f"{name} is not a fastmlp model file{what}. KeyedVectors.load_word2vec_format reads "
            "vector files"
        )
    source = Source(Path(path), Layout())  # It owns the unpacked copy of a compressed file.
    plain = None if _begins_as_pickle(source.head) else source.path()
    try:
        if plain is None:
            from fastmlp.io._formats.gensim.file import GensimFile

            yield GensimFile(source)
            return
        with source.open() as raw:
            with safe_open(plain, framework="np"):
                file = TensorFile(raw)
            yield _NativeFile(file)
    except (SafetensorError, json.JSONDecodeError, *_MALFORMED_ERRORS) as error:
        raise ValueError(f"cannot load {name}: it is damaged or cut short ({error})") from None
    except ValueError as error:
        raise ValueError(f"cannot load {name}: {error}") from None


def _plain_value(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a model file cannot hold the setting {value!r:.60}")


def unpack_json(packed: NDArray[np.uint8]) -> Any:
    """Undo `pack_json`."""
    return json.loads(packed.tobytes().decode("utf-8", "surrogatepass"))


def unpack_keys(packed: NDArray[np.uint8]) -> list[str | int]:
    """Undo `pack_json` for a list of words or terms."""
    keys = unpack_json(packed)
    if not isinstance(keys, list) or not set(map(type, keys)) <= {str, int}:
        raise ValueError("its keys are not a list of strings and integers")
    return keys
