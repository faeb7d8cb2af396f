"""Makes other libraries use our classes where they import those of gensim or fastText.

Besides changing this process's modules, a patch puts a temporary folder on sys.path. Worker
processes inherit sys.path, and find there a stub of the peer that repeats the patch.
"""

import atexit
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from fastmlp._util.checks import check_choice, warn
from fastmlp._util.public import public


class _Peer(NamedTuple):
    version: str  # the release whose interface fastmlp follows
    distributions: Sequence[str]  # the names under which pip installs it
    replaced: Mapping[str, Sequence[str]]  # for each of its modules, the names that become ours
    # These modules are imported before the patch, so that they derive from the peer's own classes.
    subclassing: Sequence[str] = ()
    logger: str | None = None  # the logger whose settings then apply to our messages


_PEERS = {
    "gensim": _Peer(
        "4.4.0",
        ["gensim"],
        {
            "models.word2vec": ["Word2Vec", "LineSentence", "PathLineSentences", "Text8Corpus"],
            "models.doc2vec": ["Doc2Vec", "TaggedLineDocument"],
            "models.keyedvectors": ["KeyedVectors"],
            "models.phrases": ["Phrases", "FrozenPhrases"],
            "models.fasttext": [
                "FastText",
                "FastTextKeyedVectors",
                "load_facebook_model",
                "load_facebook_vectors",
                "save_facebook_model",
            ],
        },
        subclassing=["models.poincare"],
        logger="gensim.models.word2vec",
    ),
    "fasttext": _Peer(
        "0.9.3",
        [
            "fasttext",
            "fasttext-community",
            "fasttext-numpy2",
            "fasttext-numpy2-wheel",
            "fasttext-wheel",
        ],
        {"FastText": ["_FastText", "load_model", "train_supervised", "train_unsupervised"]},
    ),
}
_FOLDER_PREFIX = "fastmlp-patch-"
# An import statement returns whatever is in sys.modules once the module has run.
_STUB = "import sys, fastmlp\ndel sys.modules[__name__]\nfastmlp.patch(__name__)\n"
_METADATA = "Metadata-Version: 2.1\nName: {}\nVersion: {}\nSummary: A stand-in from fastmlp.patch\n"

_patched: set[str] = set()


@public
def patch(*names: str) -> None:
    """Make libraries that import gensim or fastText use fastmlp's classes.

    If the package is installed, only its word-vector models, phrases, sentence readers and fastText
    models are replaced, also in modules that have imported them already. If it is not installed,
    `fastmlp.gensim` or `fastmlp.fasttext` is imported under its name, and `importlib.metadata`
    lists it. Calling this again has no effect.

    Worker processes that start later are patched too if they inherit ``sys.path``, as those of
    `multiprocessing` and joblib do.

    Parameters
    ----------
    *names : {"gensim", "fasttext"}
        The packages to replace. With no name, both are replaced.

    Raises
    ------
    ValueError
        For any other name. Nothing is then replaced.
    ImportError
        If gensim 3 or earlier is installed, since libraries would then use its interface.
    """
    for name in [check_choice("each name", name, tuple(_PEERS)) for name in names or _PEERS]:
        if name not in _patched or name not in sys.modules:
            _patch(name, _PEERS[name])
            _patched.add(name)


def _patch(name: str, peer: _Peer) -> None:
    # A worker has inherited the folder, whose stub would hide the peer itself.
    inherited = [entry for entry in sys.path if f"{_FOLDER_PREFIX}{name}-" in str(entry)]
    for entry in inherited:
        sys.path.remove(entry)
    if _import_peer(name):
        _replace_names(name, peer)
    else:
        _alias_modules(name)
    # Scripts take the first entry for their own folder.
    sys.path.insert(1, inherited[0] if inherited else _new_folder(name, peer))
    if peer.logger:
        ours = logging.getLogger("fastmlp")
        ours.parent = logging.getLogger(peer.logger)
        ours.setLevel(ours.level)  # This clears the cache of enabled levels.


def _modules_of(package: str) -> list[str]:
    return [name for name in list(sys.modules) if f"{name}.".startswith(f"{package}.")]


def _import_peer(name: str) -> bool:
    """Import a peer, and return whether it is there and works."""
    # A folder with no __init__.py, such as one that holds fastText's models, has no origin.
    if (spec := find_spec(name)) is None or spec.origin is None:
        return False
    try:
        version = getattr(import_module(name), "__version__", None)
    except Exception as error:  # A build for another NumPy or SciPy fails in various ways.
        warn(f"{name} is installed but fails to import ({error}), so fastmlp replaces all of it")
        return False
    if version and _major(version) < _major(_PEERS[name].version):
        raise ImportError(f"{name} {version} is too old to patch; upgrade it, or uninstall it")
    return True


def _major(version: str) -> int:
    return int(version.partition(".")[0])


def _alias_modules(name: str) -> None:
    """List each of our modules under the peer's name for it."""
    import_module(f"fastmlp.{name}")
    for left_over in _modules_of(name):
        del sys.modules[left_over]
    for ours in _modules_of(f"fastmlp.{name}"):
        sys.modules[ours.removeprefix("fastmlp.")] = sys.modules[ours]


class _Replacements:
    """Maps objects by identity, since a module's values may be unhashable or compare oddly."""

    def __init__(self) -> None:
        self._pairs: dict[int, tuple[object, object]] = {}

    def add(self, original: object, replacement: object) -> None:
        self._pairs[id(original)] = original, replacement  # Holding the original reserves its id.

    def of(self, value: object) -> object:
        return self._pairs.get(id(value), (value, value))[1]


def _replace_names(name: str, peer: _Peer) -> None:
    """Replace the peer's classes and functions in every module that holds one."""
    for path in peer.subclassing:
        import_module(f"{name}.{path}")
    homes, replacements = [], _Replacements()
    for path, names in peer.replaced.items():
        theirs, ours = import_module(f"{name}.{path}"), import_module(f"fastmlp.{name}.{path}")
        homes.append(theirs)
        # A build of fastText that only predicts lacks the functions that train.
        for each in vars(theirs).keys() & names:
            replacements.add(getattr(theirs, each), getattr(ours, each))

    class PatchedModule(ModuleType):
        """Gives importers our classes, and leaves the peer's own code its global names.

        That code calls ``super(Word2Vec, self)``, so rebinding the name would break the peer's
        subclasses and its existing models.
        """

        def __getattribute__(self, attribute: str) -> Any:
            return replacements.of(super().__getattribute__(attribute))

    for module in list(sys.modules.values()):
        if any(module is home for home in homes):
            module.__class__ = PatchedModule
        elif issubclass(type(module), ModuleType):
            # Ordinary attribute access would make a lazily loaded module load itself.
            held = ModuleType.__getattribute__(module, "__dict__")
            for key, value in list(held.items()):
                if (replacement := replacements.of(value)) is not value:
                    held[key] = replacement


def _new_folder(name: str, peer: _Peer) -> str:
    """Make a folder for sys.path, with a stub of the peer and any metadata that is missing."""
    folder = tempfile.mkdtemp(prefix=f"{_FOLDER_PREFIX}{name}-")
    atexit.register(_remove_folder, folder, os.getpid())
    Path(folder, f"{name}.py").write_text(_STUB)
    for distribution in peer.distributions:
        if not any(metadata.distributions(name=distribution)):
            info = Path(folder, f"{distribution.replace('-', '_')}-{peer.version}.dist-info")
            info.mkdir()
            (info / "METADATA").write_text(_METADATA.format(distribution, peer.version))
            (info / "top_level.txt").write_text(name)
    return folder


def _remove_folder(folder: str, owner: int) -> None:
    # A forked process inherits this call, and must leave the folder to its parent.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
