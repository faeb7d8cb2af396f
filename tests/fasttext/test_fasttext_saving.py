"""save_model and quantize. fastText itself opens each file, and gives our labels."""

import pickle
from dataclasses import replace
from pathlib import Path

import fasttext as binding
import numpy as np
import pytest

from fastmlp import fasttext
from fastmlp.io._formats.fasttext_model import SparseMatrix, read_fasttext_model
from fastmlp.io._formats.fasttext_writing import file_size
from fastmlp.training.fasttext import _compression
from tests.fasttext.cases import MODELS, TEXTS
from tests.support.fasttext_files import tiny


def assert_fasttext_agrees(model, path):
    model.save_model(path)
    for other in (binding.load_model(str(path)), fasttext.load_model(path)):
        assert (other.words, other.labels) == (model.words, model.labels)
        assert other.is_quantized() == model.is_quantized()
        for text in [*TEXTS[::3], "a é b"]:
            (labels, found), wanted = model.predict(text, 3), other.predict(text, 3)
            error = 1 / 128 if model.loss in ("ova", "ns") else 1e-5  # a step of the sigmoid
            np.testing.assert_allclose(found, wanted[1], 0, error)
            assert labels == wanted[0] or np.abs(found - wanted[1]).max() > 1e-6


def with_unused_buckets(path):
    """Return a file in which a third of the buckets have rows, in no order."""
    file = read_fasttext_model(path)
    buckets = np.random.default_rng(0).permutation(file.arguments.bucket)[::3].astype(np.int32)
    rows = file.inputs[np.r_[: len(file.words), len(file.words) + buckets]]
    return replace(file, inputs=SparseMatrix(rows, buckets, file.arguments.bucket))


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_is_saved_as_it_was(made, name, tmp_path):
    assert_fasttext_agrees(fasttext.load_model(made(name)), path := tmp_path / name)
    saved, original = path.read_bytes(), Path(made(name)).read_bytes()
    assert len(saved) == len(original)
    assert name.endswith(".ftz") or saved == original


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("softmax", {}),
        ("softmax", {"cutoff": 280, "qnorm": True, "qout": True, "dsub": 9}),
        ("hs", {"cutoff": 400, "qnorm": True, "dsub": 3}),
        ("hs", {"qout": True, "dsub": 1}),
        ("ova", {"cutoff": 300, "qout": True, "qnorm": True, "dsub": 5}),
        ("ns", {"qnorm": True, "cutoff": 10**6}),
    ],
)
def test_quantize_gives_fasttexts_size_and_no_more_error(made, name, options, tmp_path):
    ours, theirs = fasttext.load_model(made(name), mmap=True), binding.load_model(made(name))
    assert ours.words
    for model in (ours, theirs):
        model.quantize(**options)
    assert_fasttext_agrees(ours, path := tmp_path / "ours.ftz")
    theirs.save_model(str(other := tmp_path / "theirs.ftz"))
    assert (path.stat().st_size, ours.words) == (other.stat().st_size, theirs.words)
    whole, files = read_fasttext_model(made(name)), list(map(read_fasttext_model, (path, other)))
    errors = []
    for file in files:
        buckets = np.arange(ours.bucket) if file.pruned is None else file.pruned
        rows = np.r_[list(map(whole.words.index, file.words)), len(whole.words) + buckets]
        errors.append(np.square(file.inputs.decoded() - whole.inputs[rows]).mean())
    assert errors[0] <= errors[1]


@pytest.mark.parametrize("cutoff", [0, 1, 2, 9])
@pytest.mark.parametrize("settings", [{"loss": 1, "dim": 1}, {"loss": 4, "bucket": 0, "maxn": 0}])
def test_matrices_too_small_for_fasttext_to_quantise_lose_nothing(write, settings, cutoff):
    model = fasttext.load_model(path := write(tiny(word_ngrams=1, **settings), "a.bin"))
    end, outputs = model["</s>"], model.get_output_matrix()
    model.quantize(cutoff=cutoff, qout=True, qnorm=bool(cutoff % 2))
    np.testing.assert_allclose(model["</s>"], end, 1e-6)
    np.testing.assert_allclose(model.get_output_matrix(), outputs, 1e-6)
    assert_fasttext_agrees(model, path)


@pytest.mark.parametrize("options", [None, {}, {"qnorm": True}, {"cutoff": 350}, {"cutoff": 700}])
def test_unused_buckets_are_rows_of_zeros(made, options, tmp_path):
    file = with_unused_buckets(made("hs"))
    sparse, dense = (
        fasttext.FastText._FastText.from_trained(own, {})
        for own in (file, replace(file, inputs=file.inputs.decoded()))
    )
    for model in (sparse, dense) if options is not None else ():
        model.quantize(**options)
    assert_fasttext_agrees(sparse, tmp_path / "a.bin")
    assert sparse.words == dense.words
    found, wanted = sparse.get_input_matrix(), dense.get_input_matrix()
    np.testing.assert_equal(found.any(axis=1), wanted.any(axis=1))
    assert np.square(found - wanted).mean() < 0.05
    copy = pickle.loads(pickle.dumps(sparse))
    np.testing.assert_equal(copy.predict(TEXTS, 2), sparse.predict(TEXTS, 2))


@pytest.mark.parametrize("options", [{}, {"dsub": 7, "qnorm": True, "qout": True}])
def test_the_cutoff_for_a_size_is_the_largest_that_fits(made, options):
    file = with_unused_buckets(made("ns"))

    def size(cutoff):
        return file_size(_compression.quantised(_compression.pruned(file, cutoff), **options))

    assert _compression.cutoff_for_size(file, size(123), **options) == 123
    assert _compression.cutoff_for_size(file, size(123) - 1, **options) == 122
    assert _compression.cutoff_for_size(file, 1000, **options) == 0
    assert size(_compression.cutoff_for_size(file, 10**6, **options)) <= 10**6


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"retrain": True}, ValueError, "needs input="),
        ({"dsub": 0}, ValueError, "dsub must be at least 1"),
        ({"cutoff": -1}, ValueError, "cutoff must be at least 0"),
        ({"qnorm": "yes"}, ValueError, "qnorm must be"),
        ({"thread": -3}, ValueError, "thread must be from 1"),
        ({"lr": np.nan}, ValueError, "lr must be finite"),
        ({"cutoff": 5, "qout": True}, KeyboardInterrupt, None),
    ],
)
def test_a_failed_quantize_changes_nothing(write, monkeypatch, options, error, message):
    model, quantise = fasttext.load_model(write(tiny())), _compression.product_quantised
    before = pickle.dumps(model)

    def interrupted_at_the_outputs(rows, *more):
        assert not model.is_quantized()  # as another thread would find it
        if len(rows) == len(model.labels):
            raise KeyboardInterrupt
        return quantise(rows, *more)

    monkeypatch.setattr(_compression, "product_quantised", interrupted_at_the_outputs)
    with pytest.raises(error, match=message):
        model.quantize(**options)
    assert pickle.dumps(model) == before


def test_models_that_cannot_be_quantised(made, write):
    for cutoff in (0, 5):
        with pytest.raises(ValueError, match="quantised already"):
            fasttext.load_model(made("ns.ftz")).quantize(cutoff=cutoff)
    with pytest.raises(ValueError, match="only a classifier"):
        fasttext.load_model(write(tiny(model=2, counts=()))).quantize()
    model = fasttext.load_model(write(tiny()))
    model.set_matrices(model.get_input_matrix() * 1e30, model.get_output_matrix())
    with pytest.raises(ValueError, match="too large to quantise"):
        model.quantize()


def test_saving_over_the_loaded_file_and_into_no_folder(write, tmp_path):
    model = fasttext.load_model(path := write(tiny(), "a.bin"))
    model.save_model(path)
    assert path.read_bytes() == tiny()
    with pytest.raises(FileNotFoundError, match="No such folder"):
        model.save_model(tmp_path / "none" / "a.bin")
