"""Reading labelled text and tagged sentences."""

from typing import TYPE_CHECKING

from fastmlp._util.public import lazy_names

if TYPE_CHECKING:
    from fastmlp.io._annotations.conll import read_conll
    from fastmlp.io._annotations.tagged_rows import read_spans
    from fastmlp.io._labels.reading import read_labeled

__all__ = ["read_conll", "read_labeled", "read_spans"]

# The readers are imported on first use, since opening a model file needs none of them.
_HOMES = {
    "read_conll": "_annotations.conll",
    "read_labeled": "_labels.reading",
    "read_spans": "_annotations.tagged_rows",
}
__getattr__ = lazy_names(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
