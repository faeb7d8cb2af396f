"""A tiny sentence encoder with ONNX weights, in the layouts that the Hub has."""

import json

import numpy as np
import pytest

from tests.support.token_tables import definition, library_pieces, table

CLS = 1
_FIRST = {"SpecialToken": {"id": "[CLS]", "type_id": 0}}
_TEMPLATE = {
    "type": "TemplateProcessing",
    "single": [_FIRST, {"Sequence": {"id": "A", "type_id": 0}}],
    "pair": [_FIRST, *({"Sequence": {"id": part, "type_id": 0}} for part in "AB")],
    "special_tokens": {"[CLS]": {"id": "[CLS]", "ids": [CLS], "tokens": ["[CLS]"]}},
}


def token_vectors(text, most=None):
    """Return what the graph gives for a text's tokens: each one's row, plus the mean row."""
    rows = table()[[CLS, *library_pieces("uncased")(text)][:most]]
    return rows + rows.mean(axis=0)


def _graph(inputs, pooled, ids_type):
    pytest.importorskip("onnxruntime")
    onnx = pytest.importorskip("onnx")
    helper, kinds = onnx.helper, onnx.TensorProto
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["rows"]),
        helper.make_node("ReduceMean", ["rows"], ["mean"], axes=[1]),
        helper.make_node("Add", ["rows", "mean"], ["last_hidden_state"]),
        helper.make_node("ReduceMin", ["rows"], [pooled], axes=[1], keepdims=0),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(n, getattr(kinds, ids_type), ["b", "t"]) for n in inputs],
        [
            helper.make_tensor_value_info(name, kinds.FLOAT, None)
            for name in (pooled, "last_hidden_state")
        ],
        [onnx.numpy_helper.from_array(table(), "table")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    return model.SerializeToString()


def make(
    folder,
    files=None,
    graph="onnx/model.onnx",
    inputs=("input_ids", "attention_mask", "token_type_ids"),
    pooled="pooler_output",
    ids_type="INT64",
):
    """Write a model with these JSON `files`, and return its folder's name."""
    tokenizer = definition() | {"post_processor": _TEMPLATE}
    contents = {name: json.dumps(value).encode() for name, value in (files or {}).items()}
    contents.setdefault("tokenizer.json", json.dumps(tokenizer).encode())
    for name, content in (contents | {graph: _graph(inputs, pooled, ids_type)}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return str(folder)


def steps(*kinds):
    """Return what a modules.json holds."""
    return [
        {"path": f"{n}_{kind}" if n else "", "type": f"sentence_transformers.models.{kind}"}
        for n, kind in enumerate(("Transformer", *kinds))
    ]


def mean_vectors(texts):
    """Be a teacher that is a function, and needs no ONNX."""
    pieces, rows = library_pieces("uncased"), table()
    return np.array([rows[[CLS, *pieces(text)]].mean(axis=0) for text in texts])
