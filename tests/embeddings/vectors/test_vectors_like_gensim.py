"""KeyedVectors beside gensim's, on the same vectors."""

import gensim.models
import numpy as np
import pytest

from fastmlp import KeyedVectors

KEYS = [f"w{n}" for n in range(300)]
VECTORS = np.random.default_rng(0).normal(size=(300, 13)).astype(np.float32)
QUERY = VECTORS[:5].sum(axis=0)


@pytest.fixture
def both():
    pair = KeyedVectors(13), gensim.models.KeyedVectors(13)
    for wv in pair:
        wv.add_vectors(KEYS, VECTORS.copy())
    return pair


def assert_alike(ours, theirs):
    if isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    elif isinstance(theirs, np.ndarray | np.floating | float):
        np.testing.assert_allclose(ours, theirs, atol=2e-6, rtol=1e-5)
        assert np.shape(ours) == np.shape(theirs)
    else:
        assert ours == theirs


CALLS = {
    "attributes": lambda wv: [wv.vectors, wv.index_to_key, wv.key_to_index, wv.vector_size],
    "in and len": lambda wv: ["w1" in wv, "x" in wv, 5 in wv, 300 in wv, len(wv)],
    "items": lambda wv: [wv["w3"], wv[3], wv[["w3", "w1"]], wv[np.array([4, 2])]],
    "get_vector": lambda wv: [wv.get_vector("w3"), wv.get_vector("w3", norm=True)],
    "get_index": lambda wv: [wv.get_index("w3"), wv.get_index("x", -1), wv.has_index_for("x")],
    "get_normed_vectors": lambda wv: wv.get_normed_vectors(),
    "get_mean_vector": lambda wv: [
        wv.get_mean_vector(["w1", "w2", "x"]),
        wv.get_mean_vector(["w1", QUERY], [2, -1], pre_normalize=False, post_normalize=True),
        wv.get_mean_vector(["x"]),
    ],
    "most_similar": lambda wv: [
        wv.most_similar("w1"),
        wv.most_similar(["w1", "w2"], ["w3"], topn=400),
        wv.most_similar([("w1", 0.5), QUERY], "w2", restrict_vocab=50),
        wv.most_similar(negative=["w1"], clip_start=10, clip_end=90),
        wv.most_similar("w1", topn=None),
    ],
    "most_similar_cosmul": lambda wv: [
        wv.most_similar_cosmul("w1"),
        wv.most_similar_cosmul(["w1", "w2"], ["w3"], topn=20),
    ],
    "similar_by": lambda wv: [
        wv.similar_by_word("w1", 3),
        wv.similar_by_key("w1", restrict_vocab=20),
        wv.similar_by_vector(QUERY, 4, 100),
    ],
    "similarity": lambda wv: [wv.similarity("w1", "w2"), wv.distance("w1", "w2")],
    "n_similarity": lambda wv: wv.n_similarity(["w1", "w2", "x"], ["w3"]),
    "distances": lambda wv: [wv.distances("w1"), wv.distances(QUERY, ["w5", "w2"])],
    "cosine_similarities": lambda wv: wv.cosine_similarities(QUERY, VECTORS),
    "doesnt_match": lambda wv: [wv.doesnt_match(KEYS[n : n + 4]) for n in range(20)],
    "rank_by_centrality": lambda wv: wv.rank_by_centrality(KEYS[:9]),
    "rank": lambda wv: [wv.rank("w1", "w2"), wv.closer_than("w1", "w2")],
    "most_similar_to_given": lambda wv: wv.most_similar_to_given("w0", KEYS[1:]),
    "vectors_for_all": lambda wv: wv.vectors_for_all(["w9", "x", "w2", "w9"]).vectors,
}


@pytest.mark.filterwarnings("ignore:Call to deprecated `init_sims`")  # inside gensim
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_queries(both, call):
    assert_alike(*map(call, both))


def test_changes(both):
    for wv in both:
        wv["w1"] = QUERY
        wv[["new", "w2"]] = VECTORS[7:9]
        wv.add_vectors(["w3", "newer"], VECTORS[:2] * 3)
        wv.set_vecattr("new", "count", 12)
        wv.fill_norms(force=True)
    for call in (CALLS["attributes"], CALLS["similarity"], lambda w: w.get_vecattr("new", "count")):
        assert_alike(*map(call, both))


def test_evaluation(both, tmp_path):
    rng, questions, pairs = np.random.default_rng(1), tmp_path / "q.txt", tmp_path / "p.tsv"
    lines = [": first", "w1 w2 w3 unknown"]
    for n in range(60):
        a, b, c, d = rng.choice(KEYS, 4, replace=False).tolist()
        lines.append(f"{a} {b} {c} {both[0].most_similar([b, c], [a])[0][0] if n % 3 else d}")
    questions.write_text("\n".join(lines) + "\n")
    pairs.write_text("".join(f"W{n}\tw{n * 7}\t{rng.random()}\n" for n in range(1, 50)))
    for options in ({}, {"dummy4unknown": True, "restrict_vocab": 250}):
        assert_alike(*(wv.evaluate_word_analogies(questions, **options) for wv in both))
        assert_alike(*(wv.evaluate_word_pairs(pairs, **options) for wv in both))


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # gensim leaves headerless files open
@pytest.mark.parametrize("name", ["v", "v.gz", "v.bz2"])
@pytest.mark.parametrize("options", [{}, {"binary": True}, {"write_header": False}])
def test_each_reads_what_the_other_writes(both, tmp_path, name, options):
    path, binary = str(tmp_path / name), options.get("binary", False)
    for writer, reader in (both, both[::-1]):
        writer.add_vectors(["猫"], [QUERY])
        writer.save_word2vec_format(path, **options)
        read = reader.load_word2vec_format(path, binary=binary, no_header="write_header" in options)
        assert read.index_to_key == writer.index_to_key
        assert np.array_equal(read.vectors, writer.vectors)


def test_counts_travel_in_fvocab(both, tmp_path):
    files = str(tmp_path / "v"), str(tmp_path / "counts")
    for writer, reader in (both, both[::-1]):
        for row, key in enumerate(KEYS):
            writer.set_vecattr(key, "count", 1000 - row)
        writer.save_word2vec_format(*files)
        assert reader.load_word2vec_format(*files).get_vecattr("w7", "count") == 993


def test_gensims_own_file_is_no_vector_file(both, tmp_path):
    both[1].save(str(tmp_path / "v.kv"))
    with pytest.raises(ValueError, match=r"gensim.*fastmlp.load"):
        KeyedVectors.load_word2vec_format(tmp_path / "v.kv")
