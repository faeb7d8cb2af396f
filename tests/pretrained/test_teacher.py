"""Opening and running a teacher."""

import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from fastmlp.io._formats import sentence_model
from fastmlp.pretrained._teacher import open_teacher
from tests.support.sentence_models import make, steps, token_vectors
from tests.support.token_tables import table

TEXTS = ["My parcel, my van!", "", "the refund", "my invoice", "the " * 30 + "van"]
POOLING = "1_Pooling/config.json"


def vectors(given, texts=TEXTS, workers=1):
    return open_teacher(given, workers).vectors(texts, lambda count, note: None)


def assert_pools(found, pool, most=None, texts=TEXTS):
    np.testing.assert_allclose(found, [pool(token_vectors(t, most)) for t in texts], atol=1e-5)


def mean(rows):
    return rows.mean(axis=0)


@pytest.mark.parametrize(
    ("stated", "pool"),
    [
        ({}, mean),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda r: r[0]),
        ({"pooling_mode": "lasttoken"}, lambda r: r[-1]),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, lambda r: r.sum(0) / len(r) ** 0.5),
        (
            {"pooling_mode": "weightedmean"},
            lambda r: sum((n + 1) * row for n, row in enumerate(r)) / sum(range(len(r) + 1)),
        ),
        (
            {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True},
            lambda r: np.append(r.max(0), r.mean(0)),
        ),
    ],
)
def test_the_pooling_is_the_models_own(tmp_path, stated, pool):
    folder = make(tmp_path, {POOLING: stated, "modules.json": steps("Pooling")})
    assert_pools(vectors(folder), pool)


def test_a_model_may_normalize_and_have_a_prompt(tmp_path):
    prompts = {"prompts": {"query": "van "}, "default_prompt_name": "query"}
    files = {"modules.json": steps("Pooling", "Normalize")}
    folder = make(tmp_path, files | {"config_sentence_transformers.json": prompts})
    prompted = [f"van {text}" for text in TEXTS]
    assert_pools(vectors(folder), lambda r: mean(r) / np.linalg.norm(mean(r)), texts=prompted)


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({"tokenizer_config.json": {"model_max_length": 4}}, 4),
        ({"tokenizer_config.json": {"model_max_length": 1e30}}, None),
        ({"config.json": {"max_position_embeddings": 5}}, 5),
        (
            {
                "sentence_bert_config.json": {"max_seq_length": 6},
                "tokenizer_config.json": {"model_max_length": 4},
            },
            6,
        ),
    ],
)
def test_the_length_is_the_models_own(tmp_path, files, most):
    assert_pools(vectors(make(tmp_path, files)), mean, most)


def test_other_layouts_and_inputs_give_the_same_vectors(tmp_path):
    flat = make(tmp_path / "a", graph="model.onnx", inputs=["input_ids"], ids_type="INT32")
    named = Path(make(tmp_path / "b", graph="onnx/other.onnx"), "onnx/other.onnx")
    for given in (flat, Path(flat), named):
        assert_pools(vectors(given), mean)


def test_threads_and_odd_texts_change_nothing(tmp_path):
    texts = [*TEXTS * 300, "the \ud800 the", "the " * 500_000]
    found = vectors(folder := make(tmp_path), texts, workers=3)
    assert np.array_equal(found, vectors(folder, texts))
    assert_pools(found[-7:-2], mean)
    assert_pools(found[-1:], mean, 512, ["the " * 600])


def test_a_graph_that_pools_for_itself_is_believed(tmp_path):
    files = {"modules.json": steps("Pooling", "Dense")}
    found = vectors(make(tmp_path, files, pooled="sentence_embedding"), [""])
    np.testing.assert_allclose(found, table()[[1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graph": "weights.bin"}, "no model.onnx"),
        ({"files": {"modules.json": steps("Pooling", "Dense")}}, "a Dense step"),
        ({"files": {"modules.json": [3]}}, "malformed"),
        ({"files": {"modules.json": {}}}, "not a JSON list"),
        ({"files": {POOLING: {"pooling_mode": "median"}}}, "pooling 'median'"),
        ({"files": {"sentence_bert_config.json": {"max_seq_length": "long"}}}, "malformed"),
        ({"files": {"tokenizer.json": {}}}, "tokenizer"),
        ({"inputs": ["input_ids", "pixel_values"]}, "the input pixel_values"),
    ],
)
def test_a_model_that_cannot_be_followed_is_refused(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        vectors(make(tmp_path, **options))


def test_damaged_weights_are_refused(tmp_path):
    Path(folder := make(tmp_path), "onnx/model.onnx").write_bytes(b"not a graph")
    with pytest.raises(ValueError, match="as a teacher"):
        vectors(folder)


def test_only_the_weights_that_run_are_downloaded(tmp_path, monkeypatch):
    folder, asked = Path(make(tmp_path, graph="onnx/model_quantized.onnx")), []
    monkeypatch.setattr(sentence_model, "fetch", lambda name, files: asked.extend(files) or folder)
    assert_pools(vectors("someone/some-model"), mean)
    assert [name for name in asked if not name.endswith(".json")] == ["onnx/model_quantized.onnx*"]
    for path in ("missing", "a/b/c", str(tmp_path / "missing")):
        with pytest.raises(FileNotFoundError, match="neither a folder nor a name"):
            vectors(path)


def test_a_missing_runtime_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match="teacher extra"):
        vectors(tmp_path)


def test_a_function_or_an_encoder_is_a_teacher():
    def lengths(texts):
        return [[len(text), 1] for text in texts]

    class Encoder:
        encode = staticmethod(lengths)

        def __call__(self, features):
            raise AssertionError("this takes no texts")

    for given in (lengths, Encoder(), lambda texts: sparse.csr_array(lengths(texts))):
        assert vectors(given, TEXTS * 300).tolist() == lengths(TEXTS * 300)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: np.ones(len(texts)), "a row for each text"),
        (lambda texts: np.ones((3, 2)), "a row for each text"),
        (lambda texts: texts, "a matrix of numbers"),
        (lambda texts: np.ones((len(texts), len(texts))), "had 1024 numbers, and then 476"),
        (lambda texts: [[1e300 if "refund" in t else 1] for t in texts], "'the refund' holds NaN"),
    ],
)
def test_a_functions_answers_are_checked(function, message):
    with pytest.raises(ValueError, match=message):
        vectors(function, TEXTS * 300)


def test_what_is_no_teacher_is_refused():
    with pytest.raises(TypeError, match="teacher must be"):
        vectors(3)
