"""The rule that merges replicas' changes to one row."""

from fastmlp.reference._differences import Array


def adasum(a: Array, b: Array, damping: float) -> Array:
    """Return a + b, less `damping` times half of each one's projection on the other."""
    if not (a.any() and b.any()):
        return a + b
    return a + b - damping * (a @ b / (a @ a) * a + a @ b / (b @ b) * b) / 2
