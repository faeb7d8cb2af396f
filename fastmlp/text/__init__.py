"""Turning text into word ids."""

from fastmlp.text._corpus import Corpus

__all__ = ["Corpus"]
