"""Errors with two base classes, for cases in which a peer raises a different type than we do.

Code that catches either type then works.
"""


class ArgumentTypeError(TypeError, ValueError):
    """An argument has the wrong type. scikit-learn's error for that is both."""


class NoWordsError(ValueError, RuntimeError):
    """There is no vocabulary to work with."""


class NoKeysError(ValueError, ZeroDivisionError):
    """There are no keys to take the mean of."""


class CutShortError(ValueError, EOFError):
    """A file of vectors ends too soon."""
