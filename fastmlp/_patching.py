"""Makes other libraries use our classes where they import those of gensim or fastText."""

import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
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
_patched: set[str] = set()


@public
def patch(*names: str) -> None:
    """Make libraries that import gensim or fastText use fastmlp's classes, in this process.

    If the package is installed, only its word-vector models, phrases, sentence readers and fastText
    models are replaced, also in modules that have imported them already. If it is not installed,
    `fastmlp.gensim` or `fastmlp.fasttext` is imported under its name, and `importlib.metadata`
    lists it. Calling this again has no effect.

    Call it at the top of the main script, outside ``if __name__ == "__main__"``, so that the
    workers of `multiprocessing` call it too.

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
        if name in _patched:
            continue
        peer = _PEERS[name]
        if _import_peer(name):
            _replace_names(name, peer)
        else:
            _alias_modules(name)
        sys.meta_path.append(_DistributionFinder(name, peer))
        if peer.logger:
            ours = logging.getLogger("fastmlp")
            ours.parent = logging.getLogger(peer.logger)
            ours.setLevel(ours.level)  # This clears the cache of enabled levels.
        _patched.add(name)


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


class _StandIn(metadata.Distribution):
    """The metadata of a distribution that is not installed."""

    def __init__(self, name: str, version: str, package: str) -> None:
        fields = f"Name: {name}\nVersion: {version}\nSummary: A stand-in from fastmlp.patch\n"
        self._texts = {"METADATA": f"Metadata-Version: 2.1\n{fields}", "top_level.txt": package}

    def read_text(self, filename: str) -> str | None:
        return self._texts.get(filename)

    def locate_file(self, path: Any) -> Any:
        return Path(__file__).parent / path


class _DistributionFinder:
    """Lists each of a peer's distributions that is not installed, for libraries that check."""

    def __init__(self, package: str, peer: _Peer) -> None:
        self._stand_ins = {
            name: _StandIn(name, peer.version, package)
            for name in peer.distributions
            if not any(metadata.distributions(name=name))
        }

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Find no module."""

    def find_distributions(self, context: Any = None) -> Iterator[metadata.Distribution]:
        context = context or metadata.DistributionFinder.Context()
        if context.path == sys.path:
            for name, stand_in in self._stand_ins.items():
                if not context.name or context.name.lower().replace("_", "-") == name:
                    yield stand_in
