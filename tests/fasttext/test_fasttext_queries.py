"""The binding's methods that look into a model, beside fastText's own."""

import fasttext as binding
import numpy as np
import pytest

from fastmlp import fasttext
from tests.fasttext.cases import TEXTS
from tests.support.fasttext_files import expanded, tiny

ASKED = ["w1", "żółw7", "猫猫", "new", "</s>", "<", "x"]


def both(path):
    return fasttext.load_model(path), binding.load_model(str(path))


def test_tokenize_and_the_marks():
    for text in [*TEXTS, "a\nb \n\n", "\n"]:
        assert fasttext.tokenize(text) == binding.tokenize(text)
    assert (fasttext.EOS, fasttext.BOW, fasttext.EOW) == (binding.EOS, binding.BOW, binding.EOW)


@pytest.mark.parametrize("name", ["softmax", "hs", "ova", "ns.ftz"])
def test_subwords_lines_and_rows(made, name):
    ours, theirs = both(made(name))
    for word in ASKED:
        np.testing.assert_equal(ours.get_subwords(word), theirs.get_subwords(word))
        assert ours.get_subword_id(word) == (theirs.get_subword_id(word) if ours.bucket else -1)
    assert ours.get_line(TEXTS) == theirs.get_line(TEXTS)
    assert ours.get_line(TEXTS[-2]) == theirs.get_line(TEXTS[-2])
    for row in (0, 17, len(ours.words) + ours.bucket - 1):
        np.testing.assert_allclose(ours.get_input_vector(row), theirs.get_input_vector(row), 1e-6)


def test_the_subwords_of_a_pruned_model_are_those_with_rows(made):
    ours, theirs = both(made("hs.ftz"))
    for word in ASKED:
        subwords, rows = ours.get_subwords(word)
        np.testing.assert_equal(rows, theirs.get_subwords(word)[1])
        own = word in ours
        assert list(map(ours.get_subword_id, subwords[own:])) == rows[own:].tolist()


@pytest.mark.parametrize("name", ["softmax", "hs", "hs.ftz"])
def test_neighbours_and_analogies(made, name):
    ours, theirs = both(made(name))
    for ask in (
        lambda model: model.get_nearest_neighbors(model.words[5]),
        lambda model: model.get_nearest_neighbors(model.words[9], k=3),
        lambda model: model.get_analogies(*model.words[20:22], "żółwik", 4),
    ):
        (cosines, words), wanted = (list(zip(*ask(m), strict=True)) for m in (ours, theirs))
        assert words == wanted[1]
        np.testing.assert_allclose(cosines, wanted[0], atol=1e-5)
    assert len(ours.get_nearest_neighbors(ours.words[0], 10**6)) == len(ours.words) - 1


def test_settings_are_attributes(made):
    model, stored = fasttext.load_model(made("hs")), binding.load_model(made("hs")).f.getArgs()
    names = ["dim", "ws", "epoch", "minCount", "neg", "wordNgrams", "bucket", "minn", "maxn", "t"]
    assert [getattr(model, name) for name in names] == [getattr(stored, name) for name in names]
    assert model.loss.name == stored.loss.name == model.loss


@pytest.mark.parametrize("k", [-1, 1, 30])
def test_the_meter(made, k):
    # The sigmoid's steps make many ties, and leave rounding nothing to reorder.
    ours, theirs = both(made("ns"))
    # The binding's own wrapper needs NumPy 1, so this asks the compiled meter under it.
    meter, wanted = ours.get_meter(path := f"{made('ns')}.txt", k), theirs.get_meter(path, k).m
    for label in (None, "__label__1", "__label__2", "__label__200"):
        own, suffix = ((), "") if label is None else ((ours.get_label_id(label),), "Label")
        curve = getattr(wanted, f"precisionRecallCurve{suffix}")(*own)
        found = np.transpose(meter.precision_recall_curve(label))
        np.testing.assert_allclose(found, np.reshape(curve, (-1, 2)), atol=1e-3)
        for least in (0, 0.004, 0.3, 1):
            found = meter.precision_at_recall(least, label), meter.recall_at_precision(least, label)
            names = f"precisionAtRecall{suffix}", f"recallAtPrecision{suffix}"
            assert found == pytest.approx(
                [getattr(wanted, n)(*own, least) for n in names], abs=1e-3
            )
        if label:
            found = np.transpose(meter.score_vs_true(label))
            np.testing.assert_allclose(found, wanted.scoreVsTrue(*own), atol=1 / 128)
    with pytest.raises(ValueError, match="has no label '1'"):
        meter.precision_recall_curve("1")


def test_a_meter_with_no_cases(made, write):
    meter = fasttext.load_model(made("ns")).get_meter(write("no label\n"))
    assert [len(own) for own in meter.precision_recall_curve()] == [0, 0]
    assert meter.precision_at_recall(0.5) == meter.recall_at_precision(0.5) == 0


def test_set_matrices(made, tmp_path):
    model, rng = fasttext.load_model(made("hs")), np.random.default_rng(0)
    inputs, outputs = rng.normal(size=(len(model.words) + 500, 4)), rng.normal(size=(260, 4))
    before = model.predict("w1 w2"), model.get_nearest_neighbors("w1")
    for matrices, message in [
        ((inputs[1:], outputs), "input_matrix must be a matrix of 801 rows"),
        ((inputs, outputs[:, 0]), "output_matrix must be a matrix of 260 rows"),
        ((inputs, outputs[:, 1:]), "4 and 3 columns"),
        ((inputs[:, :0], outputs[:, :0]), "dim must be from 1"),
        ((inputs * 1e300, outputs), "nan or infinity"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.set_matrices(*matrices)
    np.testing.assert_equal(model.predict("w1 w2"), before[0])
    model.set_matrices(inputs, outputs)
    model.save_model(path := tmp_path / "a.bin")
    theirs = binding.load_model(str(path))
    np.testing.assert_equal(theirs.get_input_matrix(), inputs.astype(np.float32))
    assert (model.dim, model.predict("w1 w2", 3)[0]) == (4, theirs.predict("w1 w2", 3)[0])
    assert model.get_nearest_neighbors("w1")[0][1] == theirs.get_nearest_neighbors("w1")[0][1]


def test_reduce_model_keeps_the_directions_that_vary(write):
    model, rng = fasttext.load_model(write(tiny(dim=6))), np.random.default_rng(0)
    inputs = rng.normal(size=(10, 2)) @ rng.normal(size=(2, 6))
    model.set_matrices(inputs, model.get_output_matrix())
    before = model.predict("a é", 3)
    assert fasttext.util.reduce_model(model, 2).get_dimension() == model.dim == 2
    np.testing.assert_allclose(model.predict("a é", 3)[1], before[1], atol=1e-5)
    with pytest.raises(ValueError, match="target_dim must be from 1 to 2"):
        fasttext.util.reduce_model(model, 3)
    with pytest.raises(ValueError, match="quantised model's matrices cannot be set"):
        fasttext.util.reduce_model(fasttext.load_model(write(expanded(tiny(quantised=True)))), 2)
