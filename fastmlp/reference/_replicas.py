"""The rule that merges replicas' changes to one row."""

from fastmlp.reference._differences import Array


def adasum(a: Array, b: Array) -> Array:
    """Return a + b, less half of each one's projection on the other."""
    if not (a.any() and b.any()):
        return a + b
    return a + b - (a @ b / (a @ a) * a + a @ b / (b @ b) * b) / 2
