"""Reading labelled text and tagged sentences."""

from fastmlp.io._conll import read_conll
from fastmlp.io._labeled import read_labeled
from fastmlp.io._tagged_rows import read_spans

__all__ = ["read_conll", "read_labeled", "read_spans"]
