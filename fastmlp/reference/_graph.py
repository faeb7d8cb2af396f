"""The graph: values, the gates that make them, and the chain rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Float64Array = NDArray[np.float64]


class Gate:
    """One operation. A subclass writes `forward` and `backward`; calling it extends the graph.

    Examples
    --------
    >>> class Square(Gate):
    ...     def forward(self, x):
    ...         return x * x
    ...
    ...     def backward(self, gradient, x):
    ...         return gradient * 2 * x
    >>> x = Node([1, 3])
    >>> Square()(x).backward()
    >>> x.gradient
    array([2., 6.])
    """

    def forward(self, *inputs: Any, **unused: Any) -> Any:
        """Return the output, given each input as a float64 array."""
        raise NotImplementedError

    def backward(self, gradient: Float64Array, *inputs: Any, **unused: Any) -> Any:
        """Return a tuple of the gradient at each input, given that at the output and the inputs.

        A gate with one input may return its gradient alone.
        """
        raise NotImplementedError

    def __call__(self, *inputs: "Node | ArrayLike") -> "Node":
        """Apply the gate to nodes or plain values, and return the node of its output."""
        nodes = [given if isinstance(given, Node) else Node(given) for given in inputs]
        return _Output(self, nodes)


class Node:
    """A value in a graph. ``+``, ``-``, ``*`` and ``@`` apply the matching gates.

    Parameters
    ----------
    value : array-like
        It is copied, as float64.

    Attributes
    ----------
    value : ndarray
        The value.
    gradient : ndarray
        The gradient here of whichever later node last ran `backward`.
    """

    __array_ufunc__ = None  # so that an array on the left leaves the operation to this class

    def __init__(self, value: ArrayLike) -> None:
        self.value: Float64Array = np.array(value, np.float64)
        self.gradient: Float64Array = np.zeros_like(self.value)
        self._gate: Gate | None = None
        self._inputs: Sequence[Node] = ()

    def backward(self, gradient: ArrayLike = 1.0) -> None:
        """Set the gradient of every node that this one depends on.

        Parameters
        ----------
        gradient : array-like, default=1
            The gradient at this node. The default differentiates the sum of its elements.
        """
        nodes = self._history()
        for node in nodes:
            node.gradient = np.zeros_like(node.value)
        self.gradient += np.asarray(gradient, np.float64)
        for node in reversed(nodes):
            node._pass_back()  # noqa: SLF001 (a node of the same graph)

    def _history(self) -> list["Node"]:
        """Return this node and those it depends on, each after its inputs."""
        ordered, seen, pending = [], set(), [(self, False)]
        while pending:
            node, inputs_are_in = pending.pop()
            if inputs_are_in:
                ordered.append(node)
            elif node not in seen:
                seen.add(node)
                inputs = node._inputs  # noqa: SLF001 (a node of the same graph)
                pending += [(node, True), *((before, False) for before in inputs)]
        return ordered

    def _pass_back(self) -> None:
        if self._gate is None:
            return
        found = self._gate.backward(self.gradient, *(node.value for node in self._inputs))
        gradients = found if isinstance(found, tuple | list) else (found,)
        shapes = [None if gradient is None else np.shape(gradient) for gradient in gradients]
        needed = [node.value.shape for node in self._inputs]
        if shapes != needed:
            raise ValueError(
                f"{type(self._gate).__name__}.backward gave gradients of shapes {shapes} "
                f"for inputs of shapes {needed}"
            )
        for node, gradient in zip(self._inputs, gradients, strict=True):
            node.gradient += gradient

    def __repr__(self) -> str:
        return f"Node({self.value})"

    def __add__(self, other: "Node | ArrayLike") -> "Node":
        return Add()(self, other)

    def __mul__(self, other: "Node | ArrayLike") -> "Node":
        return Multiply()(self, other)

    def __neg__(self) -> "Node":
        return self * -1

    def __sub__(self, other: "Node | ArrayLike") -> "Node":
        return self + Multiply()(other, -1)

    def __rsub__(self, other: ArrayLike) -> "Node":
        return -self + other

    def __matmul__(self, other: "Node | ArrayLike") -> "Node":
        return MatMul()(self, other)

    def __rmatmul__(self, other: ArrayLike) -> "Node":
        return MatMul()(other, self)

    __radd__, __rmul__ = __add__, __mul__


class _Output(Node):
    """What a gate made of some nodes."""

    def __init__(self, gate: Gate, inputs: Sequence[Node]) -> None:
        super().__init__(gate.forward(*(node.value for node in inputs)))
        self._gate, self._inputs = gate, inputs


def _unbroadcast(gradient: Float64Array, like: Float64Array) -> Float64Array:
    """Add up the gradients of all the copies that broadcasting made of a value."""
    summed = gradient.sum(axis=tuple(range(gradient.ndim - like.ndim)))
    stretched = tuple(axis for axis, size in enumerate(like.shape) if size == 1)
    return np.asarray(summed.sum(axis=stretched, keepdims=True))


class Add(Gate):
    """``a + b``, with broadcasting. It hands the gradient to both."""

    def forward(self, a: Float64Array, b: Float64Array) -> Float64Array:
        return a + b

    def backward(
        self, gradient: Float64Array, a: Float64Array, b: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        return _unbroadcast(gradient, a), _unbroadcast(gradient, b)


class Multiply(Gate):
    """``a * b``, with broadcasting. Each gets the gradient times the other."""

    def forward(self, a: Float64Array, b: Float64Array) -> Float64Array:
        return a * b

    def backward(
        self, gradient: Float64Array, a: Float64Array, b: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        return _unbroadcast(gradient * b, a), _unbroadcast(gradient * a, b)


class MatMul(Gate):
    """``a @ b``, for matrices and vectors."""

    def forward(self, a: Float64Array, b: Float64Array) -> Float64Array:
        return a @ b

    def backward(
        self, gradient: Float64Array, a: Float64Array, b: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        left, right = a.reshape(-1, len(b)), b.reshape(len(b), -1)
        gradient = gradient.reshape(len(left), -1)
        return (gradient @ right.T).reshape(a.shape), (left.T @ gradient).reshape(b.shape)
