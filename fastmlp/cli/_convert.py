"""Write vectors in another format, or a whole model as a model file."""

import argparse
import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

from fastmlp.cli._output import show
from fastmlp.cli._vectors import VectorOutput, add_vectors_argument, load_vectors

if TYPE_CHECKING:
    from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors

_CLASSIFIER = "fastText classifier"
_WITH_WORDS = ("KeyedVectors", "FastTextKeyedVectors", "Word2Vec", "FastText", "Doc2Vec")
_TRAINING = "the output vectors and settings that more training needs"
_BESIDE_VECTORS = {
    "Word2Vec": [_TRAINING],
    "Doc2Vec": ["the document vectors", _TRAINING],
    "FastText": ["the subwords", _TRAINING],
    "FastTextKeyedVectors": ["the subwords"],
    _CLASSIFIER: ["the classifier's labels and weights", "any subwords and word n-grams"],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add_vectors_argument(parser)
    parser.add_argument("target", nargs="?", metavar="OUTPUT", help=VectorOutput.HELP)
    parser.add_argument("-o", "--output", metavar="FILE", help="the same as OUTPUT")
    VectorOutput.add_format_argument(parser)
    parser.add_argument("--limit", type=int, metavar="N", help="keep only the first N vectors")


def _class_in(path: str) -> str:
    """Return the name of the class that the file holds, or would if it were a model file."""
    from fastmlp.io._fasttext_model import fasttext_kind
    from fastmlp.io._model_file import is_model_file, saved_class_name

    if kind := fasttext_kind(path):
        return _CLASSIFIER if kind == "supervised" else "FastText"
    return saved_class_name(path) if is_model_file(path) else "KeyedVectors"


def _left_out_of_vectors(kind: str, vectors: "KeyedVectors", is_model_file: bool) -> list[str]:
    """List what the input has besides the vectors that are written."""
    parts = list(_BESIDE_VECTORS.get(kind, ()))
    if not is_model_file:
        parts += [f"the keys' attribute {name!r}" for name in vectors.expandos]
        if vectors.vectors.dtype == "float64":
            parts.append("the digits beyond float32's")
        if (vectors.vectors_lockf != 1).any():
            parts.append("vectors_lockf")
    return parts


def _left_out_of_model(model: Any, path: str, output: VectorOutput) -> list[str]:
    """List what the input has besides the model that is written."""
    from fastmlp.io._model_file import is_model_file, saved_state

    parts = []
    if is_model_file(path) and "run" in saved_state(path):
        parts.append("the checkpoint's place in its run")
    if is_model_file(path) and output.format == "fasttext":
        parts.append("the settings and the losses that fastText's format lacks")
        parts += [f"the keys' attribute {name!r}" for name in model.wv.expandos if name != "count"]
        if model.hs and model.negative:
            parts.append("the nodes of hierarchical softmax")
    return parts


def _left_out_lines(parts: list[str]) -> list[str]:
    return [f"Left out: {'; '.join(parts)}"] if parts else []


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from fastmlp import load, load_facebook_model
    from fastmlp.io._fasttext_model import fasttext_kind
    from fastmlp.io._model_file import is_model_file
    from fastmlp.io._paths import check_outputs

    if (args.output is None) == (args.target is None):
        raise argparse.ArgumentError(None, "give either OUTPUT or -o")
    path, output = args.vectors, VectorOutput(args.output or args.target, args.format)
    check_outputs([output.path], models=[path])
    kind, is_fasttext = _class_in(path), bool(fasttext_kind(path))
    keeps_model = args.limit is None and output.format in ("model", "fasttext")
    if keeps_model and kind == _CLASSIFIER:
        raise ValueError(
            f"{path} is a fastText classifier, which the commands read as it is and which cannot "
            "be converted whole; for its word vectors alone, write a .vec or .bin file"
        )
    if not (keeps_model and (is_fasttext or is_model_file(path))):
        vectors = load_vectors(args, args.limit)
        output.write(vectors)
        parts = _left_out_of_vectors(kind, vectors, output.format == "model")
        return output.show(args.json, vectors, {"left_out": parts}, _left_out_lines(parts))

    model: Any = load_facebook_model(path, args.encoding) if is_fasttext else load(path)
    output.write(model)
    parts = _left_out_of_model(model, path, output)
    result: dict[str, Any] = {"output": output.path, "format": output.format}
    result |= {"class": kind, "left_out": parts}
    if kind in _WITH_WORDS:
        words = getattr(model, "wv", model)
        result |= {"words": len(words), "vector_size": words.vector_size}
    wrote = f"Wrote the {kind if parts else f'whole {kind}'} to {output.path}"
    with redirect_stdout(sys.stderr if output.is_stdout else sys.stdout):
        show(args.json, result, [*_left_out_lines(parts), wrote])
