"""The graph: values, the chain rule, and the gates that the operators on nodes apply."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

Float64Array = NDArray[np.float64]
Axes = int | tuple[int, ...] | None

# With an array on the left of an operator, NumPy hands the node the matching function of these.
_OPERATORS = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
    np.matmul: operator.matmul,
}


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

    def __post_init__(self) -> None:
        # In a dataclass, Softmax(x) would otherwise make a gate whose axis is x.
        for name, setting in vars(self).items():
            if isinstance(setting, Node):
                raise TypeError(
                    f"{name} is a setting of the gate, and cannot be a node; create the gate and "
                    f"then call it on nodes, as in {type(self).__name__}(...)(x)"
                )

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
    """A value in a graph.

    ``+``, ``-``, ``*``, ``/``, ``**``, ``@`` and indexing work as on a NumPy array, and apply the
    matching gates. The other operand may be a node, an array or a number, on either side.
    NumPy's functions refuse a node, because they would lose its gradient. Give them its `value`.

    Parameters
    ----------
    value : array-like
        It is copied, as a dense array of float64.

    Attributes
    ----------
    value : ndarray
        The value.
    gradient : ndarray
        The gradient here of whichever later node last ran `backward`.
    """

    __pandas_priority__ = 5000  # above a data frame's, so that pandas leaves operators to the node

    def __init__(self, value: ArrayLike) -> None:
        if value is None:  # which NumPy would turn into NaN
            raise TypeError("a node's value, such as what forward returns, cannot be None")
        dense = value.toarray() if hasattr(value, "toarray") else value
        self.value: Float64Array = np.array(dense, np.float64)
        self.gradient: Float64Array = np.zeros(self.value.shape)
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

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        # NumPy would treat the node as a single number, so that X.dot(node) would be X * node.
        raise TypeError(
            "a node cannot become an array or a number, which would lose its gradient. To get its "
            "numbers, use node.value. To extend the graph, use a gate or an operator, as in "
            "Concatenate()(a, b) or Node(X) @ weights"
        )

    __float__ = __array__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc not in _OPERATORS or method != "__call__" or options:
            raise TypeError(
                f"np.{ufunc.__name__} cannot pass a gradient back to a node here. To get its "
                "numbers, use node.value. To extend the graph, use a gate or an operator, as in "
                "Exp()(x), ReLU()(x) or total = total + x"
            )
        return _OPERATORS[ufunc](*(x if isinstance(x, Node) else Node(x) for x in inputs))

    def __iter__(self) -> Iterator["Node"]:
        return (self[row] for row in range(len(self.value)))

    @property
    def ndim(self) -> int:
        """The number of axes of the value."""
        return self.value.ndim

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the value."""
        return self.value.shape

    @property
    def T(self) -> "Node":
        """The node with its axes reversed."""
        return Transpose()(self)

    def transpose(self, *axes: Any) -> "Node":
        """Apply `Transpose`. The axes are given one by one, or as a tuple."""
        return Transpose(tuple(np.ravel(axes).tolist()) or None)(self)

    def reshape(self, *shape: Any) -> "Node":
        """Apply `Reshape`. The lengths are given one by one, or as a tuple."""
        return Reshape(tuple(np.ravel(shape).tolist()))(self)

    def sum(self, axis: Axes = None, keepdims: bool = False) -> "Node":
        """Apply `Sum`."""
        return Sum(axis, keepdims)(self)

    def mean(self, axis: Axes = None, keepdims: bool = False) -> "Node":
        """Apply `Sum`, and divide by the number of elements in each sum."""
        lengths = self.shape if axis is None else np.take(self.shape, axis)
        return self.sum(axis, keepdims) / np.prod(lengths)

    def __getitem__(self, index: Any) -> "Node":
        return Lookup(index)(self)

    def __neg__(self) -> "Node":
        return self * -1

    def __add__(self, other: "Node | ArrayLike") -> "Node":
        return Add()(self, other)

    def __sub__(self, other: "Node | ArrayLike") -> "Node":
        return self + Multiply()(other, -1)

    def __rsub__(self, other: ArrayLike) -> "Node":
        return -self + other

    def __mul__(self, other: "Node | ArrayLike") -> "Node":
        return Multiply()(self, other)

    def __truediv__(self, other: "Node | ArrayLike") -> "Node":
        return Divide()(self, other)

    def __rtruediv__(self, other: ArrayLike) -> "Node":
        return Divide()(other, self)

    def __pow__(self, other: "Node | ArrayLike") -> "Node":
        return Power()(self, other)

    def __rpow__(self, other: ArrayLike) -> "Node":
        return Power()(other, self)

    def __matmul__(self, other: "Node | ArrayLike") -> "Node":
        return MatMul()(self, other)

    def __rmatmul__(self, other: ArrayLike) -> "Node":
        return MatMul()(other, self)

    __radd__, __rmul__ = __add__, __mul__

    def __iadd__(self, other: "Node | ArrayLike") -> "Node":
        return self._unless_updated("+", other) + other

    def __isub__(self, other: "Node | ArrayLike") -> "Node":
        return self._unless_updated("-", other) - other

    def __imul__(self, other: "Node | ArrayLike") -> "Node":
        return self._unless_updated("*", other) * other

    def __itruediv__(self, other: "Node | ArrayLike") -> "Node":
        return self._unless_updated("/", other) / other

    def _unless_updated(self, sign: str, other: "Node | ArrayLike") -> "Node":
        """Return this node, unless ``node -= other`` or the like seems meant as a training step.

        That makes a new node, so a loop over a list of parameters would train none of them.
        """
        if self._gate is None and self.gradient.any() and not isinstance(other, Node):
            raise TypeError(
                f"{sign}= would leave this node unchanged, and make a new one. To update a "
                f"parameter, write node.value {sign}= ... To extend the graph, write "
                f"node = node {sign} ..."
            )
        return self


Nodes = Mapping[str, Node]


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


class Divide(Gate):
    """``a / b``, with broadcasting."""

    def forward(self, a: Float64Array, b: Float64Array) -> Float64Array:
        return a / b

    def backward(
        self, gradient: Float64Array, a: Float64Array, b: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        # Dividing twice avoids the square of b, which could overflow or underflow.
        return _unbroadcast(gradient / b, a), _unbroadcast(-gradient * (a / b) / b, b)


class Power(Gate):
    """``base ** exponent``, with broadcasting.

    Where the base is negative, the exponent has no gradient, and gets NaN.
    """

    def forward(self, base: Float64Array, exponent: Float64Array) -> Float64Array:
        return base**exponent

    def backward(
        self, gradient: Float64Array, base: Float64Array, exponent: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        # One of the two is usually a constant, whose gradient must not cause a warning.
        with np.errstate(divide="ignore", invalid="ignore"):
            of_base = gradient * np.where(exponent == 0, 0, exponent * base ** (exponent - 1))
            of_exponent = gradient * np.where(base == 0, 0, base**exponent * np.log(base))
            return _unbroadcast(of_base, base), _unbroadcast(of_exponent, exponent)


class MatMul(Gate):
    """``a @ b``, for vectors, matrices and stacks of matrices."""

    def forward(self, a: Float64Array, b: Float64Array) -> Float64Array:
        return a @ b

    def backward(
        self, gradient: Float64Array, a: Float64Array, b: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        # A vector counts as a column on the right, and as a row on the left.
        left, right = a, b
        if b.ndim == 1:
            right, gradient = b[:, None], gradient[..., None]
        if a.ndim == 1:
            left, gradient = a[None], gradient[..., None, :]
        of_left = _unbroadcast(gradient @ right.swapaxes(-1, -2), left)
        of_right = _unbroadcast(left.swapaxes(-1, -2) @ gradient, right)
        return of_left.reshape(a.shape), of_right.reshape(b.shape)


@dataclass(eq=False)
class Sum(Gate):
    """The sum of all elements, or along some axes.

    Parameters
    ----------
    axis : int or tuple of int, optional
        The axes to sum over. By default, all of them.
    keepdims : bool, default=False
        Whether those axes remain, with a length of 1.
    """

    axis: Axes = None
    keepdims: bool = False

    def forward(self, x: Float64Array) -> Float64Array:
        return np.asarray(np.sum(x, self.axis, keepdims=self.keepdims))

    def backward(self, gradient: Float64Array, x: Float64Array) -> Float64Array:
        if self.axis is not None and not self.keepdims:
            gradient = np.expand_dims(gradient, self.axis)
        return np.full_like(x, gradient)


@dataclass
class Reshape(Gate):
    """The same elements in another shape.

    Parameters
    ----------
    shape : tuple of int
        As NumPy takes it.
    """

    shape: tuple[int, ...]

    def forward(self, x: Float64Array) -> Float64Array:
        return x.reshape(self.shape)

    def backward(self, gradient: Float64Array, x: Float64Array) -> Float64Array:
        return gradient.reshape(x.shape)


@dataclass
class Transpose(Gate):
    """The same elements, with the axes in another order.

    Parameters
    ----------
    axes : tuple of int, optional
        The new order. By default, the axes are reversed.
    """

    axes: tuple[int, ...] | None = None

    def forward(self, x: Float64Array) -> Float64Array:
        return x.transpose(self.axes)

    def backward(self, gradient: Float64Array, x: Float64Array) -> Float64Array:
        if self.axes is None:
            return gradient.T
        return gradient.transpose(np.argsort(np.mod(self.axes, x.ndim)))


@dataclass
class Lookup(Gate):
    """``table[index]``, such as the embeddings of some words.

    A row that is looked up several times gets the sum of their gradients.

    Parameters
    ----------
    index : array-like of int, or any other NumPy index
        The rows to take.

    Examples
    --------
    >>> table = Node([[1, 2], [3, 4], [5, 6]])
    >>> Lookup([2, 0, 2])(table).backward()
    >>> table.gradient.tolist()
    [[1.0, 1.0], [0.0, 0.0], [2.0, 2.0]]
    """

    index: Any

    def forward(self, table: Float64Array) -> Float64Array:
        return np.asarray(table[self.index])

    def backward(self, gradient: Float64Array, table: Float64Array) -> Float64Array:
        of_table = np.zeros(table.shape)
        np.add.at(of_table, self.index, gradient)
        return of_table
