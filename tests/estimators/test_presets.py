import numpy as np
import pytest

import fastmlp
from fastmlp import KeyedVectors, Word2Vec

SMALL = {"vector_size": 9, "workers": 1, "sample": 0}


def test_given_arguments_win_even_at_their_defaults():
    model = Word2Vec(None, None, 9, 0.025, preset="fast", window=5)
    assert (model.alpha, model.window, model.sample, model.add_outputs) == (0.025, 5, 3e-4, True)
    with pytest.raises(ValueError, match="preset must be one of"):
        Word2Vec(preset="quick")


@pytest.mark.parametrize("options", [{}, {"workers": 2, "deterministic": True}])
def test_added_outputs_change_wv_and_nothing_else(sentences, tmp_path, options):
    options = SMALL | options | {"sg": 1}  # CBOW also keeps inputs and outputs at one scale.
    plain, summed = (Word2Vec(sentences, add_outputs=a, **options) for a in (False, True))
    for _ in range(2):
        summed.save(tmp_path / "m")
        summed = fastmlp.load(tmp_path / "m")
        np.testing.assert_allclose(summed.wv.vectors, plain.wv.vectors + plain.syn1neg, atol=1e-3)
        np.testing.assert_allclose(summed.keyed_vectors().vectors, plain.wv.vectors, atol=1e-3)
        assert summed.evaluate_loss(sentences) == pytest.approx(plain.evaluate_loss(sentences))
        ours, theirs = (dict(m.predict_output_word(["a1"], 100)) for m in (summed, plain))
        assert ours == pytest.approx(theirs, abs=1e-4)
        plain.train(sentences)
        summed.train(sentences)


def test_a_refused_call_leaves_the_sums(sentences):
    model = Word2Vec(sentences, preset="fast", **SMALL)
    before = model.keyed_vectors().vectors
    with pytest.raises(FloatingPointError):
        model.train(sentences, start_alpha=1000)
    model.wv.vectors_lockf = np.zeros(1, np.float32)
    with pytest.raises(ValueError, match="frozen words"):
        model.train(sentences)
    assert np.array_equal(model.keyed_vectors().vectors, before)
    with pytest.raises(ValueError, match="no output vectors"):
        Word2Vec(preset="fast", hs=1, negative=0)


def test_the_command_takes_the_preset(text_file, run):
    assert run("embed", text_file, "-o", "v.bin", "--preset", "fast", "--workers", 1)[0] == 0
    expected = Word2Vec(corpus_file=text_file, preset="fast", workers=1).wv.vectors
    assert np.array_equal(KeyedVectors.load_word2vec_format("v.bin").vectors, expected)


def test_pretrained_and_frozen_vectors_replace_the_sums(sentences):
    model, other = Word2Vec(sentences, preset="fast", **SMALL), Word2Vec(sentences, **SMALL).wv
    model.use_pretrained(other.vectors_for_all(["a1"]))
    assert np.array_equal(model.keyed_vectors()["a1"], other["a1"])
    model.add_outputs, model.wv.vectors_lockf = False, np.zeros(1, np.float32)
    before = model.wv.vectors.copy()
    model.train(sentences)
    assert np.array_equal(model.wv.vectors, before)
