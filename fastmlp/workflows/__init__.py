"""Whole jobs, from files to results: what each command does, as a Python function."""

from typing import TYPE_CHECKING

from fastmlp._util.public import lazy_names

if TYPE_CHECKING:
    from fastmlp.workflows._demo import demo as demo
    from fastmlp.workflows._describe import describe_machine as describe_machine
    from fastmlp.workflows._describe import describe_model as describe_model
    from fastmlp.workflows._encode import encode_files as encode_files
    from fastmlp.workflows._evaluate import evaluate as evaluate
    from fastmlp.workflows._predict import holds_predictor as holds_predictor
    from fastmlp.workflows._predict import predict_files as predict_files
    from fastmlp.workflows._predict import predictions as predictions
    from fastmlp.workflows._train import train as train
    from fastmlp.workflows._vectors.convert import convert as convert
    from fastmlp.workflows._vectors.embed import embed as embed
    from fastmlp.workflows._vectors.neighbours import write_neighbours as write_neighbours
    from fastmlp.workflows._vectors.scoring import score_vectors as score_vectors
    from fastmlp.workflows._vectors.similar import similar as similar

# Each job is imported on first use, so that the command line starts quickly.
_MODULE_OF = {
    "convert": "_vectors.convert",
    "demo": "_demo",
    "describe_machine": "_describe",
    "describe_model": "_describe",
    "embed": "_vectors.embed",
    "encode_files": "_encode",
    "evaluate": "_evaluate",
    "holds_predictor": "_predict",
    "predict_files": "_predict",
    "predictions": "_predict",
    "score_vectors": "_vectors.scoring",
    "similar": "_vectors.similar",
    "train": "_train",
    "write_neighbours": "_vectors.neighbours",
}
__all__ = list(_MODULE_OF)
__getattr__ = lazy_names(__name__, _MODULE_OF)
