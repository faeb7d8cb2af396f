"""Plain float64 NumPy twins of the compiled kernels, and the finite differences that check them.

They exist to be read and tested against, and are never a fallback. The twins are private,
because they change with the kernels.
"""

__all__: list[str] = []
