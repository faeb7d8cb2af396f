"""A small computation graph in float64 NumPy, and a checker of gradients.

Every layer and loss of the compiled network is built here again from gates, to be read and tested
against. Nothing here is ever a fallback. The float64 versions of the other kernels are private,
because they change with the kernels.

Examples
--------
>>> x, y, z = Node(-2), Node(5), Node(-4)
>>> f = (x + y) * z
>>> f.backward()
>>> [float(value) for value in (f.value, x.gradient, y.gradient, z.gradient)]
[-12.0, -4.0, -4.0, 3.0]
"""

from fastmlp.reference._checking import check_gradients
from fastmlp.reference._gates import (
    Concatenate,
    Dropout,
    Exp,
    Log,
    Logistic,
    LogSoftmax,
    Normalize,
    ReLU,
    Softmax,
    Tanh,
)
from fastmlp.reference._graph import (
    Add,
    Divide,
    Gate,
    Lookup,
    MatMul,
    Multiply,
    Node,
    Power,
    Reshape,
    Sum,
    Transpose,
)
from fastmlp.reference._losses import (
    PoissonDeviance,
    SigmoidCrossEntropy,
    SoftmaxCrossEntropy,
    SquaredError,
)

__all__ = [
    "Add",
    "Concatenate",
    "Divide",
    "Dropout",
    "Exp",
    "Gate",
    "Log",
    "LogSoftmax",
    "Logistic",
    "Lookup",
    "MatMul",
    "Multiply",
    "Node",
    "Normalize",
    "PoissonDeviance",
    "Power",
    "ReLU",
    "Reshape",
    "SigmoidCrossEntropy",
    "Softmax",
    "SoftmaxCrossEntropy",
    "SquaredError",
    "Sum",
    "Tanh",
    "Transpose",
    "check_gradients",
]

# Pickles record each class's module, so give them this one, which will not move.
for _name in __all__:
    globals()[_name].__module__ = __name__
