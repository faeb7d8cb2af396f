"""The binding's utilities."""

import numpy as np

from fastmlp._util.checks import check_integer
from fastmlp._util.missing_names import explain_missing_names
from fastmlp.fasttext._model import _FastText

__all__ = ["reduce_model"]

# The principal components are those of this many input rows, as in the binding.
_SAMPLE_ROWS = 100_000
_ADVICE = {
    "download_model": "nothing is downloaded; give load_model the path of a .bin or .bin.gz file",
    "find_nearest_neighbor": "use a model's get_nearest_neighbors",
    "test": "use a model's test",
}


def reduce_model(ft_model: _FastText, target_dim: int) -> _FastText:
    """Shorten a model's vectors, by projecting both matrices on the inputs' principal components.

    Parameters
    ----------
    ft_model : _FastText
        A model that is not quantised. It is changed.
    target_dim : int
        The new length, at most the old one.

    Returns
    -------
    _FastText
        The same model.
    """
    dim = check_integer("target_dim", target_dim, 1, ft_model.get_dimension())
    inputs = ft_model.get_input_matrix()
    centred = inputs[:_SAMPLE_ROWS] - inputs[:_SAMPLE_ROWS].mean(axis=0)
    components = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :dim].copy()
    ft_model.set_matrices(inputs @ components, ft_model.get_output_matrix() @ components)
    return ft_model


explain_missing_names(__name__, _ADVICE)
