"""The pace on corpora unlike prose, and what many threads do to the rate and the hot rows."""

import numpy as np
import pytest
from gensim.models import Word2Vec as Gensim

from fastmlp import FastText, Word2Vec
from fastmlp._native import word2vec as kernels
from fastmlp.embeddings.training import _schedule
from fastmlp.embeddings.training.parallel import _slices, _sweeps


def walks(nodes=200, groups=4):
    """Random walks on a graph whose edges mostly keep to the nodes' number modulo `groups`."""
    rng, group = np.random.default_rng(0), np.arange(nodes) % groups
    edges = np.triu(rng.random((nodes, nodes)) < np.where(group[:, None] == group, 0.14, 0.012), 1)
    neighbours = [np.flatnonzero(row) for row in edges | edges.T]
    path = [np.arange(1500) % nodes]
    for _ in range(39):
        path.append([rng.choice(neighbours[node]) for node in path[-1]])
    return np.transpose(path).astype(str).tolist()


@pytest.mark.parametrize("sg", [0, 1])
def test_communities_of_a_graph_are_found_as_well_as_by_gensim(sg):
    def purity(wv):
        near = [
            (key, other) for key in wv.index_to_key for other, _ in wv.most_similar(key, topn=5)
        ]
        return np.mean([int(key) % 4 == int(other) % 4 for key, other in near])

    text, options = walks(), {"sg": sg, "workers": 1, "vector_size": 32}
    assert purity(Word2Vec(text, **options).wv) > purity(Gensim(text, **options).wv) - 0.02


def plan_of(monkeypatch, sentences, kind=Word2Vec, **options):
    """Return the plan of a call, which does not train."""

    def stop(sweeper, *_):
        raise LookupError(sweeper.plan)

    monkeypatch.setattr(_sweeps.Sweeper, "sweep", stop)
    with pytest.raises(LookupError) as caught:
        kind(sentences, vector_size=8, **options)
    return caught.value.args[0]


def test_only_an_even_vocabulary_slows_the_pace(monkeypatch):
    rng = np.random.default_rng(0)
    even, zipf = rng.integers(1000, size=(5000, 40)), rng.zipf(1.3, (5000, 40)) % 1000
    paces = [plan_of(monkeypatch, ids.tolist()).pace for ids in (even, zipf)]
    assert paces == [(1, 0), (2, 0.5)]


@pytest.mark.parametrize("kind", [Word2Vec, FastText])
@pytest.mark.parametrize(
    "objective", [{"sg": 1}, {"sg": 0}, {"sg": 1, "hs": 1}, {"hs": 1}], ids=str
)
@pytest.mark.parametrize("epochs", [1, 5, 100])
def test_subsampling_never_makes_steps_smaller(monkeypatch, kind, objective, epochs):
    rng = np.random.default_rng(0)
    even, zipf = rng.integers(200, size=(500, 40)), rng.zipf(1.3, (500, 40)) % 200
    for ids in (even, zipf):
        text, options = ids.astype(str).tolist(), {"epochs": epochs, "min_count": 20, **objective}
        rates = [
            plan_of(monkeypatch, text, kind, sample=sample, **options).pace.rate_per_alpha
            for sample in (0, 1e-3, 1e-4, 1e-5, 1e-6)
        ]
        assert rates == sorted(rates)
        assert ids is even or rates[0] >= 1


@pytest.mark.parametrize("objective", [{}, {"hs": 1}], ids=str)
def test_subsampling_alone_does_not_speed_up_a_long_cbow_run(monkeypatch, objective):
    text = (np.random.default_rng(0).zipf(1.3, (500, 40)) % 200).tolist()
    assert plan_of(monkeypatch, text, sample=1e-6, epochs=20, **objective).pace == (1, 0)


def test_words_that_first_appear_together_are_not_siblings_in_the_tree(monkeypatch):
    text = np.arange(1024).reshape(-1, 8).tolist()
    tree = plan_of(monkeypatch, text, min_count=1, hs=1, negative=0).tree
    parents = tree.links[:1024].reshape(-1, 8) // 2
    assert tree.depth == 10
    assert np.mean([len(set(row)) for row in parents]) > 7.5


def test_strongly_subsampled_topics_are_found_as_well_as_by_gensim():
    rng = np.random.default_rng(0)
    # Word w belongs to topic w % 10. Counts follow Zipf's law, and half of the words stray.
    popularity = 1 / np.arange(1, 31)
    ranks = rng.choice(30, (2000, 40), p=popularity / popularity.sum())
    strays = rng.random(ranks.shape) < 0.5
    topics = np.where(strays, rng.integers(10, size=ranks.shape), np.arange(2000)[:, None] % 10)
    text = (10 * ranks + topics).astype(str).tolist()

    def purity(wv):
        return np.mean([key[-1] == wv.most_similar(key)[0][0][-1] for key in wv.index_to_key])

    options = {"sg": 1, "sample": 2e-5, "epochs": 20, "window": 2, "workers": 1, "vector_size": 32}
    assert purity(Word2Vec(text, **options).wv) > purity(Gensim(text, **options).wv) - 0.05


@pytest.mark.parametrize("workers", [1, 5, 64])
def test_slices_cover_the_text_and_end_the_rate_together(monkeypatch, sentences, workers):
    monkeypatch.setattr(_slices, "_MIN_SLICE_IDS", 16)
    slices = plan_of(monkeypatch, sentences, workers=workers).slices
    assert slices.n_rounds == plan_of(monkeypatch, sentences, workers=1).slices.n_rounds
    parts = [slices.read(0, number) for number in range(slices.n_rounds * slices.per_round)]
    assert len(parts) >= 4 * workers
    centres = np.concatenate([part.ids[part.begin : part.end] for part in parts if part])
    assert np.array_equal(centres, slices.text.ids[:])
    assert len({part.fractions_done for part in parts[:workers]}) == 1
    assert parts[workers].fractions_done[0] == parts[0].fractions_done[1]


def test_a_pause_comes_between_whole_rounds(monkeypatch, sentences, tmp_path):
    monkeypatch.setattr(_slices, "_MIN_SLICE_IDS", 16)
    model = Word2Vec(vector_size=8, sample=0, epochs=1, workers=20)
    model.build_vocab(sentences)
    counts = model.train(sentences, checkpoint=tmp_path / "run", checkpoint_seconds=0)
    assert counts == (sum(map(len, sentences)),) * 2


@pytest.mark.parametrize("options", [{"sg": 1}, {"hs": 1}, {"preset": "fast"}, {"loss": "softmax"}])
def test_many_threads_keep_hot_rows_in_a_long_call(monkeypatch, sentences, options):
    short, long = (
        plan_of(monkeypatch, sentences, workers=64, epochs=epochs, **options).merging
        for epochs in (1, 50_000)
    )
    assert short is _schedule.NO_HOT_ROWS
    assert (len(long.patience), long.batch_steps) == (100, kernels.MAX_BATCH)


@pytest.mark.parametrize(("summed_uses", "share"), [(1000, 1), (24, 0.5), (1, 0.25)])
def test_a_merge_adds_less_of_a_change_that_took_many_uses(summed_uses, share):
    def merged(summed_uses):
        # Row 0 has eight tokens, which count as 48 uses.
        inputs, outputs = np.zeros((2, 1), np.float32), np.ones((2, 1), np.float32)
        trainer = kernels.Trainer(
            kernels.Model(inputs, outputs, 1, 1, "skip_gram"),
            kernels.Noise([1, 0]),
            (),
            [0, 1],
            [kernels.ALWAYS_KEEP] * 2,
            window=1,
            shrink_windows=False,
            step_context=2,
            noise_uses=1,
            workers=4,
            patience=[1000] if summed_uses else [],
            summed_uses=summed_uses or 1,
            batch_steps=512,
        )
        trainer.train(0, np.zeros(8, np.uint32), 0, 8, 0.1, 0.1, 0)
        assert (inputs[0, 0] == 0) == bool(summed_uses)
        trainer.merge_hot_rows()
        return inputs[0, 0]

    assert merged(summed_uses) == pytest.approx(share * merged(None), rel=1e-6)
