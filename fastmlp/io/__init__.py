"""Reading labelled text and tagged sentences."""

from typing import TYPE_CHECKING

from fastmlp._public import lazy_names

if TYPE_CHECKING:
    from fastmlp.io._conll import read_conll
    from fastmlp.io._labeled import read_labeled
    from fastmlp.io._tagged_rows import read_spans

__all__ = ["read_conll", "read_labeled", "read_spans"]

# The readers are imported on first use, since opening a model file needs none of them.
_HOMES = {"read_conll": "_conll", "read_labeled": "_labeled", "read_spans": "_tagged_rows"}
__getattr__ = lazy_names(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
