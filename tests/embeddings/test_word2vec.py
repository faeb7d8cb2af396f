import _thread
import contextlib
import copy
import math
import re
import threading

import numpy as np
import pytest
from tqdm import tqdm

from fastmlp import Corpus, Word2Vec
from fastmlp._native import word2vec as kernels

SMALL = {"vector_size": 20, "sample": 0, "workers": 1}
MODES = {
    "skip-gram": {"sg": 1},
    "classic skip-gram": {"sg": 1, "shared_negatives": False},
    "CBOW": {},
    "classic CBOW": {"shared_negatives": False},
    "CBOW sum": {"cbow_mean": 0},
    "skip-gram tree": {"sg": 1, "hs": 1, "negative": 0},
    "CBOW tree": {"hs": 1, "negative": 0},
    "skip-gram tree and noise": {"sg": 1, "hs": 1},
    "CBOW tree and noise": {"hs": 1},
    "skip-gram softmax": {"sg": 1, "loss": "softmax"},
    "CBOW softmax": {"loss": "softmax"},
}
each_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def topic_purity(model):
    """Return the share of each word's five neighbours that are from its topic."""
    keys = model.wv.index_to_key
    return np.mean([n[0] == key[0] for key in keys for n, _ in model.wv.most_similar(key, topn=5)])


def assert_same(first, second):
    assert first.wv.index_to_key == second.wv.index_to_key
    assert first.wv.vectors.tobytes() == second.wv.vectors.tobytes()
    assert first.syn1neg.tobytes() == second.syn1neg.tobytes()
    assert first.syn1.tobytes() == second.syn1.tobytes()
    assert first.loss_history == second.loss_history


def count_examples(model, source):
    """Train for one epoch, and return the pairs or windows that its loss is the mean of."""
    model.build_vocab(source)
    model.train(source, epochs=1)
    return round(model.get_latest_training_loss() / model.loss_history[0])


@each_mode
@pytest.mark.parametrize("workers", [1, 4])
def test_learns_topics(target, sentences, mode, workers):
    model = Word2Vec(sentences, **SMALL | mode | {"workers": workers})
    assert topic_purity(model) > 0.98
    assert len(model.loss_history) == 5
    assert model.loss_history[-1] < 0.9 * model.loss_history[0]
    assert model.wv.vectors.flags.c_contiguous
    assert model.wv.vectors.dtype == np.float32


@pytest.mark.parametrize("sg", [0, 1])
@pytest.mark.parametrize(
    "options",
    [
        {"vector_size": 7, "window": 1, "negative": 1},
        {"vector_size": 301, "window": 999_999, "negative": 23},
        {"ns_exponent": -0.5, "shrink_windows": False, "sample": 0.01},
    ],
)
def test_learns_with_unusual_sizes(sentences, sg, options):
    assert topic_purity(Word2Vec(sentences, sg=sg, **SMALL | options)) > 0.95


@each_mode
def test_a_seed_gives_identical_bits(sentences, mode):
    first = Word2Vec(sentences, seed=3, **SMALL, **mode)
    assert_same(first, Word2Vec(sentences, seed=3, **SMALL, **mode))
    assert not np.allclose(first.wv.vectors, Word2Vec(sentences, **SMALL, **mode).wv.vectors)


def test_every_kind_of_source_gives_the_same_model(sentences, text_file):
    expected = Word2Vec(sentences, **SMALL)
    for source in (
        (sentence for sentence in sentences),
        map(" ".join, sentences),
        [" ".join(sentence) for sentence in sentences],
        Corpus(text_file, workers=3),
    ):
        assert_same(Word2Vec(source, **SMALL), expected)
    assert_same(Word2Vec(corpus_file=str(text_file), **SMALL), expected)
    assert_same(Word2Vec(corpus_file=[text_file], **SMALL), expected)


def test_build_vocab_and_train_share_one_generator(sentences):
    model, generator = Word2Vec(**SMALL), (sentence for sentence in sentences)
    model.build_vocab(generator)
    counts = model.train(generator, total_examples=model.corpus_count, epochs=model.epochs)
    assert counts == (5 * model.corpus_total_words,) * 2
    assert_same(model, Word2Vec(sentences, **SMALL))
    with pytest.raises(ValueError, match=r"empty.*only once"):
        copy.deepcopy(model).train(generator)


def test_training_on_other_text_moves_only_its_known_words(sentences):
    model = Word2Vec(sentences, **SMALL)
    before = copy.deepcopy(model.wv)
    assert model.train([["new", "b1", "a2"]] * 50, epochs=2) == (200, 300)
    moved = np.flatnonzero((model.wv.vectors != before.vectors).any(axis=1))
    assert {before.index_to_key[row] for row in moved} == {"b1", "a2"}
    assert len(model.loss_history) == 7
    with pytest.raises(ValueError, match="none of the corpus's 2 tokens"):
        model.train([["all", "new"]])
    with pytest.warns(UserWarning, match="total_examples=3, but the corpus has 1500"):
        model.train(sentences, total_examples=3)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("window", [1, 5, 8, 9, 16, 40])
def test_every_pair_is_trained_once_across_slices(shared, window):
    lengths = [1, 2, 3000, 17, 1, 1100]
    text = [[n % 50 for n in range(length)] for length in lengths]
    model = Word2Vec(
        sg=1, window=window, shrink_windows=False, epochs=1, shared_negatives=shared, **SMALL
    )
    model.alpha = model.min_alpha = 1e-12
    pairs = sum(2 * max(0, n - d) for n in lengths for d in range(1, window + 1))
    assert count_examples(model, text) == pairs
    # Nothing is learnt at this rate, so each score costs ln 2, and 1 negative in 50 is skipped.
    assert model.loss_history[0] == pytest.approx((1 + 5 * 49 / 50) * math.log(2), rel=0.005)


def test_windows_shrink_uniformly():
    pairs = count_examples(Word2Vec(sg=1, epochs=1, **SMALL), [[1, 2, 3] * 20_000])
    assert pairs / 60_000 == pytest.approx(2 * np.mean([1, 2, 3, 4, 5]), rel=0.01)


def test_rare_words_go_before_windows_form():
    text = [["left", f"rare{n}", f"odd{n}", "right"] for n in range(10)]
    assert count_examples(Word2Vec(sg=1, window=1, epochs=1, **SMALL), text) == 20


def test_subsampling_keeps_the_stated_share():
    model, text = Word2Vec(sample=0.01, vector_size=4), [["often"] * 9 + ["seldom"]] * 5000
    model.build_vocab(text)
    kept = sum(count * (math.sqrt(500 / count) + 500 / count) for count in (45_000, 5000))
    assert model.train(text)[0] == pytest.approx(5 * kept, rel=0.02)


def test_the_rate_falls_linearly(sentences, monkeypatch):
    rates = []

    class Spy(kernels.Trainer):
        def train(self, worker, ids, begin, end, first_rate, last_rate, seed, tags):
            rates.append((end - begin, first_rate, last_rate))
            return super().train(worker, ids, begin, end, first_rate, last_rate, seed)

    monkeypatch.setattr(kernels, "Trainer", Spy)
    Word2Vec(sentences, sg=1, shared_negatives=False, alpha=0.05, min_alpha=0.01, epochs=3, **SMALL)
    sizes, first, last = np.array(rates).T
    np.testing.assert_allclose(last, 0.05 - 0.04 * sizes.cumsum() / sizes.sum())
    np.testing.assert_allclose(first, [0.05, *last[:-1]])


def test_one_long_line_trains_to_its_end_on_every_thread(tmp_path, monkeypatch):
    barrier, seen = threading.Barrier(3, timeout=30), set()

    class Spy(kernels.Trainer):
        def train(self, worker, *arguments, tags):
            if worker not in seen:
                seen.add(worker)
                barrier.wait()
            return super().train(worker, *arguments)

    monkeypatch.setattr(kernels, "Trainer", Spy)
    path = tmp_path / "line.txt"
    path.write_text("x y " * 24_900 + "tail end " * 100)
    model = Word2Vec(**SMALL | {"workers": 3})
    model.build_vocab(corpus_file=path)
    before = model.wv["tail"].copy()
    assert model.train(corpus_file=path, epochs=1) == (50_000, 50_000)
    assert seen == {0, 1, 2}
    assert not np.array_equal(model.wv["tail"], before)


def test_integer_walks_keep_their_keys():
    rng = np.random.default_rng(0)
    walks = rng.integers(5, size=(600, 10)) + rng.choice([0, 1000], size=(600, 1))
    wv = Word2Vec(walks, sg=1, **SMALL).wv
    assert sorted(wv.index_to_key) == [*range(5), *range(1000, 1005)]
    assert np.array_equal(wv[3], wv.vectors[wv.index_to_key.index(3)])
    assert {key for key, _ in wv.most_similar(np.int32(1000), topn=4)} == {1001, 1002, 1003, 1004}
    assert 7 not in wv
    assert "3" not in wv


def test_vocabulary_order_counts_and_limits():
    text = [list("cbbaaaddd"), list("ee")]
    wv = Word2Vec(text, min_count=2, **SMALL).wv
    assert wv.index_to_key == ["a", "d", "b", "e"]
    assert wv.get_vecattr("b", "count") == 2
    assert Word2Vec(text, min_count=0, max_final_vocab=3, **SMALL).wv.index_to_key == ["a", "d"]


def test_tokenize_carries_over_to_later_training():
    model = Word2Vec(Corpus(["The Cat, the DOG."] * 5, tokenize=True), **SMALL)
    assert model.wv.index_to_key == ["the", "cat", "dog"]
    assert model.train(["CAT! DOG!"], epochs=1) == (2, 2)
    with pytest.raises(ValueError, match="tokenize"):
        model.train(Corpus(["CAT! DOG!"]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ([], "0 tokens in 0 sentences"),
        ([[], []], "0 tokens in 2 sentences"),
        ([["a", "b", "a"]], "min_count=5 .* 3 tokens, 2 distinct, .* count 2"),
        (["word"] * 9, "single token"),
        ([["a", n] for n in range(9)], "no sentence holds two words"),
    ],
)
def test_nothing_to_train_on_is_an_error_with_counts(text, message):
    with pytest.raises(ValueError, match=message):
        Word2Vec(text, **SMALL)


def test_subsampling_everything_away_warns():
    with pytest.warns(UserWarning, match="nothing was learnt.*sample=0") as caught:
        Word2Vec([["a", "b"]], min_count=1, sample=1e-9)
    assert caught[0].filename == __file__


@each_mode
@pytest.mark.parametrize("alpha", [5, 1e30, 1e300])
def test_divergence_names_the_rate_and_spares_the_model(sentences, mode, alpha):
    model = Word2Vec(sentences, **SMALL, **mode)
    before = copy.deepcopy(model)
    with pytest.raises(FloatingPointError, match=r"diverged.*alpha=(5|1e\+30)"):
        model.train(sentences, start_alpha=alpha)
    assert_same(model, before)
    assert model.alpha == 0.025


def test_divergence_in_the_last_steps_is_caught():
    with pytest.raises(FloatingPointError, match="alpha=1e"):
        Word2Vec([["a", "b"]], min_count=1, epochs=1, alpha=1e9, **SMALL)


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_training_and_keeps_its_progress(sentences, monkeypatch, workers):
    @contextlib.contextmanager
    def interrupt_in_third_epoch(*_):
        yield lambda tokens, note: note.startswith("epoch 3/") and _thread.interrupt_main()

    model = Word2Vec(**SMALL | {"workers": workers})
    model.build_vocab(sentences)
    monkeypatch.setattr(
        "fastmlp.embeddings.training._trainer.progress_bar", interrupt_in_third_epoch
    )
    with pytest.raises(KeyboardInterrupt):
        model.train(sentences, epochs=10**6)
    assert len(model.loss_history) == 2
    assert topic_purity(model) > 0.9


def test_progress_advances_to_the_end_and_shows_only_when_wanted(sentences, capsys, monkeypatch):
    Word2Vec(sentences, **SMALL)
    assert capsys.readouterr() == ("", "")
    # A bar draws itself only now and then, so here it does at every step.
    update = tqdm.update
    monkeypatch.setattr(tqdm, "update", lambda bar, n: (update(bar, n), bar.refresh()))
    Word2Vec(sentences, progress=True, **SMALL)
    shown = capsys.readouterr().err
    assert re.search(r"reading: [1-9][\d.]*k words", shown)
    shares = [int(share) for share in re.findall(r"training: +(\d+)%", shown)]
    assert shares == sorted(shares)
    assert {share // 10 for share in shares} == set(range(11))
    assert re.search(r"<00:\d\d, [\d.]+[kM] words/s, epoch 5/5, loss \d", shown)


def test_the_callers_denormals_survive(sentences):
    Word2Vec(sentences, **SMALL)
    assert np.float32(1e-38) / np.float32(16) > 0


def test_swapped_vectors_are_checked(sentences):
    model = Word2Vec(sentences, **SMALL)
    model.wv.vectors = np.asfortranarray(model.wv.vectors, float)
    model.train(sentences)
    assert topic_purity(model) > 0.98
    model.wv.vectors[0, 0] = np.nan
    with pytest.raises(ValueError, match="hold nan"):
        model.train(sentences)
    model.wv.vectors = model.wv.vectors[:5]
    with pytest.raises(ValueError, match="shape"):
        model.train(sentences)


def test_calls_out_of_order(sentences):
    with pytest.raises(RuntimeError, match="build_vocab first"):
        Word2Vec().train(sentences)
    with pytest.raises(RuntimeError, match="discard"):
        Word2Vec(sentences, **SMALL).build_vocab(sentences)
    with pytest.raises(TypeError, match="either"):
        Word2Vec(sentences, corpus_file="text.txt")
    with pytest.raises(FileNotFoundError):
        Word2Vec(corpus_file=["no such file"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("vector_size", 0),
        ("vector_size", 10**6),
        ("vector_size", 2.5),
        ("window", 0),
        ("negative", 0),
        ("epochs", 0),
        ("alpha", 0),
        ("alpha", float("nan")),
        ("sample", -1),
        ("seed", -1),
        ("workers", 0),
        ("sg", 2),
        ("hs", 2),
        ("loss", "hinge"),
        ("max_vocab_size", 0),
        ("null_word", 1),
        ("callbacks", [object()]),
    ],
)
def test_bad_or_unsupported_arguments_are_named(name, value):
    with pytest.raises((ValueError, TypeError, NotImplementedError), match=name):
        Word2Vec(**{name: value})


def test_a_rewound_file_is_read_again(text_file):
    with text_file.open("r+") as file:
        model = Word2Vec(corpus_file=file, **SMALL)
        text_file.write_text("a1 a2 a3\n")
        file.seek(0)
        assert model.train(corpus_file=file, epochs=1)[1] == 3
