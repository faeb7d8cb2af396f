"""Reading labelled text and tagged sentences."""

from fastmlp.io._conll import read_conll
from fastmlp.io._labeled import read_labeled

__all__ = ["read_conll", "read_labeled"]
