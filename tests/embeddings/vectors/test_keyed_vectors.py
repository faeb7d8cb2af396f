import numpy as np
import pytest

from fastmlp import KeyedVectors
from fastmlp.embeddings.vectors import _spelling
from fastmlp.embeddings.vectors._keyed_table import fill
from fastmlp.embeddings.vectors.search import _nearest

ROWS = {
    "man": [1, 0, 0],
    "woman": [1, 1, 0],
    "king": [2, 0, 2],
    "queen": [1, 1, 1],
    "Woman": [0.4, 0.9, 0.6],
    "apple": [-1, 0, 0],
    "nothing": [0, 0, 0],
}


@pytest.fixture
def wv():
    return fill(KeyedVectors(3), list(ROWS), np.array(list(ROWS.values()), np.float32))


def test_lookup(wv):
    assert wv["king"].tolist() == wv[2].tolist() == [2, 0, 2]
    assert wv[["man", "apple"]].tolist() == [[1, 0, 0], [-1, 0, 0]]
    assert np.linalg.norm(wv.get_vector("king", norm=True)) == pytest.approx(1)
    assert (len(wv), "man" in wv, "Man" in wv, 99 in wv) == (7, True, False, False)
    with pytest.raises(KeyError, match="'pear' is not in the vocabulary"):
        wv["pear"]
    with pytest.raises(ValueError, match="read-only"):
        wv["king"][0] = 1


def test_similarity(wv):
    assert wv.similarity("man", "woman") == pytest.approx(0.5**0.5)
    assert wv.similarity("man", "nothing") == 0


def test_most_similar(wv):
    nearest = wv.most_similar("queen", topn=99)
    assert [key for key, _ in nearest] == ["Woman", "woman", "king", "man", "nothing", "apple"]
    assert [cosine for _, cosine in nearest] == pytest.approx(
        [wv.similarity("queen", key) for key, _ in nearest], abs=1e-6
    )
    assert wv.most_similar("queen", topn=0) == []
    assert wv.most_similar("queen", topn=None).shape == (7,)
    assert wv.most_similar(wv["queen"], topn=1)[0][0] == "queen"
    assert wv.most_similar(["king", "woman"], ["man"], restrict_vocab=4)[0][0] == "queen"
    assert wv.most_similar([("man", -1.0)], topn=1)[0][0] == "apple"
    assert [key for key, _ in wv.most_similar("king", clip_start=2, clip_end=4)] == ["queen"]
    with pytest.raises(ValueError, match="at least one"):
        wv.most_similar([])
    with pytest.raises(ValueError, match="3 finite numbers"):
        wv.most_similar(np.ones(4))


def test_new_vectors_get_new_norms(wv):
    before = wv.most_similar("man")
    wv.vectors = wv.vectors * 4
    assert wv.most_similar("man") == before


def test_analogies(wv, tmp_path):
    path = tmp_path / "questions.txt"
    path.write_text(": royal\nMan Woman King Queen\nman woman king apple\n: other\na b c d\n")
    # "Woman" is nearer than "queen", but is one of the question's words in another case.
    accuracy, sections = wv.evaluate_word_analogies(path)
    assert accuracy == 0.5
    assert [section["section"] for section in sections] == ["royal", "other", "Total accuracy"]
    assert sections[0]["correct"] == [("MAN", "WOMAN", "KING", "QUEEN")]
    assert wv.evaluate_word_analogies(path, dummy4unknown=True)[0] == 1 / 3
    assert wv.evaluate_word_analogies(path, case_insensitive=False)[0] == 0
    with pytest.raises(ValueError, match="without a vector"):
        wv.evaluate_word_analogies(path, restrict_vocab=2)
    path.write_text(": royal\nman woman king\n")
    with pytest.raises(ValueError, match="line 2: expected four words"):
        wv.evaluate_word_analogies(path)


@pytest.mark.parametrize(
    "text",
    [
        "# a comment\nman\twoman\t7.5\nman\tqueen\t5\nMAN\tapple\t1\nman\tpear\t2\n",
        "man woman 7.5\rman queen 5\rman apple 1\rman  pear 2",
        '\ufeff"man";woman;7,5\r\n;;\r\nman;queen;5\r\nman;apple;1\r\nman;pear;2;\r\n',
    ],
)
def test_word_pairs(wv, tmp_path, text, tiny_chunks):
    path = tmp_path / "pairs"
    path.write_bytes(text.encode())
    pearson, spearman, unknown = wv.evaluate_word_pairs(path)
    assert pearson[0] == pytest.approx(np.corrcoef([7.5, 5, 1], [2**-0.5, 3**-0.5, -1])[0, 1])
    assert (spearman[0], unknown) == (pytest.approx(1), 25)


@pytest.mark.parametrize("head", ["first,second,mean", "My list\nWort 1,Wort 2,Note", "Title,,"])
def test_a_title_and_a_header_are_skipped(wv, tmp_path, head):
    path = tmp_path / "pairs"
    path.write_text(f"{head}\nman,woman,7\nman,queen,5\nman,apple,1\n")
    assert wv.evaluate_word_pairs(path)[2] == 0


@pytest.mark.parametrize("row", ["man,king", "man,king,n/a", "man,king,7.x", "man,king,7,5", '"a'])
def test_a_broken_first_pair_is_no_header(wv, tmp_path, row):
    path = tmp_path / "pairs"
    path.write_text(f"{row}\nman,woman,7\nman,queen,5\nman,apple,1\n")
    with pytest.raises(ValueError, match=r"line 1: .*or # before"):
        wv.evaluate_word_pairs(path)


def test_a_broken_pair_is_placed(wv, tmp_path, tiny_chunks):
    path = tmp_path / "pairs"
    path.write_bytes(b"man\twoman\t7\r\n" * 9 + b"man\tqueen\thigh\r\n")
    with pytest.raises(ValueError, match="pairs, line 10"):
        wv.evaluate_word_pairs(path)


@pytest.mark.parametrize("topn", [0, 1, 7, 500])
@pytest.mark.parametrize("restrict_vocab", [None, 40])
def test_a_batch_equals_a_loop(monkeypatch, topn, restrict_vocab):
    monkeypatch.setattr(_nearest, "_TILE_ROWS", 16)
    monkeypatch.setattr(_nearest, "TILE_QUERIES", 3)
    wv = KeyedVectors(9)
    wv.add_vectors([f"w{n}" for n in range(101)], np.random.default_rng(0).normal(size=(101, 9)))
    queries = [*wv.index_to_key[::9], wv["w3"], ["w1", ("w2", -1)]]
    batch = wv.most_similar_batch(queries, topn, restrict_vocab)
    for query, found in zip(queries, batch, strict=True):
        alone = wv.most_similar(query, topn=topn, restrict_vocab=restrict_vocab)
        assert [key for key, _ in found] == [key for key, _ in alone]
        assert dict(found) == pytest.approx(dict(alone), abs=1e-6)


def test_near_spellings_are_sought_only_when_shown(wv, monkeypatch):
    with pytest.raises(KeyError, match="did you mean 'queen'"):
        wv["qeuen"]
    monkeypatch.setattr(_spelling, "_near_keys", lambda *_: pytest.fail("sought"))
    with pytest.raises(KeyError):
        wv["qeuen"]


@pytest.mark.parametrize("vectors", [[[1, 2]], [[1, 2, np.nan]], [[1, 2, 3]] * 2])
def test_bad_vectors_are_not_added(wv, vectors):
    with pytest.raises(ValueError, match=r"shape|nan|finite"):
        wv.add_vectors(["pear"], vectors)
    assert (wv.index_to_key, len(wv.vectors)) == (list(ROWS), len(ROWS))


def test_mapped_vectors_stay_in_the_file(wv, tmp_path):
    wv.save(path := tmp_path / "wv")
    mapped = KeyedVectors.load(path, mmap="r")
    assert isinstance(mapped.vectors, np.memmap)
    assert mapped.most_similar("queen") == wv.most_similar("queen")
    KeyedVectors.load(path, mmap="c")["king"] = [9, 9, 9]
    assert KeyedVectors.load(path)["king"].tolist() == ROWS["king"]
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match="cut short"):
        KeyedVectors.load(tmp_path / "cut", mmap="r")
