"""train_unsupervised, beside fastText's own."""

import gzip
import pickle

import fasttext as binding
import numpy as np
import pytest

from fastmlp import fasttext
from fastmlp.embeddings.training.weights._word_choice import MAX_SOFTMAX_WORDS
from tests.fasttext.cases import TEXTS, TRAINING

SMALL = {"dim": 12, "bucket": 3000, "thread": 1, "t": 1}
TOPICS = [["cat", "dog", "mouse", "żółw"], ["red", "green", "blue", "pink"]]
RNG = np.random.default_rng(0)
LINES = "".join(" ".join(RNG.choice(TOPICS[n % 2], 9)) + "\n" for n in range(600))


@pytest.mark.peer_vectors
@pytest.mark.parametrize(
    "options",
    [{}, {"model": "cbow", "maxn": 0}, {"loss": "hs", "minn": 1}, {"loss": "softmax", "minn": 7}],
)
def test_it_learns_and_fasttext_opens_it_with_our_vectors(write, tmp_path, options):
    model = fasttext.train_unsupervised(write(LINES), **SMALL, **options)
    assert {word for _, word in model.get_nearest_neighbors("cat", 3)} == {*TOPICS[0][1:]}
    model.save_model(path := tmp_path / "a.bin")
    theirs, copy = binding.load_model(str(path)), pickle.loads(pickle.dumps(model))
    assert theirs.words == model.words
    for text in ["cat", "cats", "żółwik", "</s>", *TEXTS[::5]]:
        for method in ("get_word_vector", "get_sentence_vector"):
            wanted = getattr(theirs, method)(text)
            np.testing.assert_allclose(getattr(copy, method)(text), wanted, atol=1e-5)
    assert (copy.lr, copy.dim, copy.loss) == (0.05, 12, options.get("loss", "ns"))


@pytest.mark.parametrize(
    "odd", ["", "a\u00a0b c\u2003d\x1c e\u3000\n", "a\0b\vc\rd\f\n\n", "#a b#\n", "__label__a\n"]
)
def test_the_words_are_fasttexts(write, odd):
    path = write((3 * odd + LINES + "rare\n").encode(), "a.txt")
    options = {"dim": 2, "bucket": 10, "epoch": 1, "min_count": 3, "label": "#"}
    found = fasttext.train_unsupervised(path, **options).get_words(True)
    wanted = binding.train_unsupervised(str(path), **options, **TRAINING).get_words(True)
    assert dict(zip(*found, strict=True)) == dict(zip(*wanted, strict=True))


def test_one_long_compressed_line(write, monkeypatch):
    monkeypatch.setattr("fastmlp.io._files.text.MAX_RUN_BYTES", 1 << 21)
    path = write(gzip.compress((LINES.replace("\n", " ") * 100).encode(), 1))
    counts = fasttext.train_unsupervised(path, "cbow", 0.05, 2, 1, 1, maxn=0).get_words(True)[1]
    assert counts.sum() == 100 * 9 * 600


def test_pretrained_vectors_join_the_words_and_start_their_rows(write):
    vectors = write("2 2\nunseen 1 2\ncat 30 -40\n", "a.vec")
    model = fasttext.train_unsupervised(
        write(LINES), dim=2, lr=1e-6, bucket=50, pretrained_vectors=vectors
    )
    rows = [model.get_input_vector(model.get_word_id(word)) for word in ("unseen", "cat")]
    np.testing.assert_allclose(rows, [[1, 2], [30, -40]], atol=0.01)
    with pytest.raises(ValueError, match="have 2 numbers each, and dim is 100"):
        fasttext.train_unsupervised(write(LINES), pretrainedVectors=vectors)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"model": "supervised"}, ValueError, "model must be one of"),
        ({"loss": "ova"}, ValueError, "loss must be one of"),
        ({"wordNgrams": 2}, NotImplementedError, "wordNgrams"),
        ({"minCountLabel": 2}, NotImplementedError, "minCountLabel"),
        ({"lr_update_rate": 2}, NotImplementedError, "lrUpdateRate"),
        ({"min_count": 1, "minCount": 1}, TypeError, "another name for minCount"),
        ({"size": 1}, TypeError, "size"),
        ({"ws": 0}, ValueError, "ws must be from 1"),
        ({"neg": 0}, ValueError, "neg must be from 1"),
        ({"lr": 0}, ValueError, "lr must be above 0"),
        ({"lr": 1e6, "t": 1}, FloatingPointError, "diverged.* lr=1e"),
        ({"label": ""}, ValueError, "label must not be empty"),
        ({"minCount": 10_000}, ValueError, "occurs minCount=10000 times"),
    ],
)
def test_refusals(write, options, error, message):
    with pytest.raises(error, match=message):
        fasttext.train_unsupervised(write(LINES), **options)


def test_files_that_cannot_be_trained_on(write, tmp_path):
    with pytest.raises(ValueError, match=r"a\.txt, line 2: byte 0xe9 is not valid UTF-8"):
        fasttext.train_unsupervised(write(b"a\ncaf\xe9 b\n", "a.txt"))
    with pytest.raises(ValueError, match="no word of"):
        fasttext.train_unsupervised(write("\n" * 9))
    with pytest.raises(FileNotFoundError):
        fasttext.train_unsupervised(tmp_path / "none")


def test_the_trainers_advice_names_the_bindings_arguments(write):
    options = {"dim": 2, "bucket": 10, "thread": 1, "minCount": 1}
    with pytest.warns(UserWarning, match="learnt: minCount and .* try t=1 and minCount=1$"):
        fasttext.train_unsupervised(write("a b c\n"), **options, t=1e-9)
    fasttext.train_unsupervised(write("a b c\n"), **options, t=1)
    many = write(" ".join(map(str, range(MAX_SOFTMAX_WORDS + 1))))
    with pytest.raises(ValueError, match=r"use negative sampling, raise minCount$"):
        fasttext.train_unsupervised(many, **options, loss="softmax")
