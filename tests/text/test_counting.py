"""Counting in bounded memory, saved corpora, and sizes past 32 bits."""

import itertools
import pickle
import sys
from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest

import fastmlp
from fastmlp import Corpus, Phrases, Word2Vec
from fastmlp._native.word2vec import Model
from fastmlp.io._formats.array_file import ArrayFile
from fastmlp.text import _corpus_encoder, _counting

SMALL = {"vector_size": 8, "workers": 1, "epochs": 1}


@pytest.fixture(scope="module")
def zipf():
    ranks = np.random.default_rng(0).zipf(1.3, (600, 12))
    return [[f"wörd{'x' * (n % 13)}{n}" for n in row] for row in ranks.tolist()]


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(_counting, "TABLE_BYTES", 20_000)
    monkeypatch.setattr(_corpus_encoder, "_BATCH_BYTES", 200)


@pytest.mark.parametrize("options", [{}, {"min_count": 3}, {"max_vocab_size": 40}], ids=str)
@pytest.mark.parametrize("workers", [0, 1, 3])
@pytest.mark.parametrize("tiny_chunks", [64], indirect=True)
def test_spilled_counts_are_exact(zipf, tmp_path, little_memory, tiny_chunks, workers, options):
    (path := tmp_path / "text").write_text("\n".join(map(" ".join, zipf)), "utf-8")
    corpus = Corpus(path, workers=workers, **options) if workers else Corpus(zipf, **options)
    counts = Counter(itertools.chain(*zipf)).most_common()
    least = counts[40][1] + 1 if "max_vocab_size" in options else options.get("min_count", 1)
    kept = {word: count for word, count in counts if count >= least}
    assert corpus.most_common() == list(kept.items())
    assert list(corpus) == [own for row in zipf if (own := [w for w in row if w in kept])]
    assert (corpus.n_tokens, corpus.n_words) == (7200, len(kept))


def test_no_table_outgrows_the_budget(little_memory, monkeypatch):
    sizes, add_up = [], _counting._add_up

    def measured(pieces):
        table, firsts = add_up(pieces)
        sizes.append(table.nbytes)
        return table, firsts

    monkeypatch.setattr(_counting, "_add_up", measured)
    corpus = Corpus(([n, "and", n + 1] for n in range(0, 20_000, 2)), min_count=2, keep=[7, "x"])
    assert corpus.most_common() == [("and", 10_000), (7, 1)]
    assert max(sizes) < 20_000 < sum(sizes) / 50


def test_dropping_rare_words_early_changes_no_model(zipf):
    whole = Word2Vec(Corpus(zipf), max_final_vocab=30, **SMALL)
    for options in ({"max_vocab_size": 30}, {"max_final_vocab": 30}):
        model = Word2Vec(zipf, **options, **SMALL)
        assert np.array_equal(model.wv.vectors, whole.wv.vectors)
        assert model.effective_min_count == whole.effective_min_count


def test_a_corpus_that_lacks_wanted_words_says_so(zipf):
    with pytest.raises(ValueError, match="under 9 times; give min_count=9"):
        Word2Vec(Corpus(zipf, min_count=9), **SMALL)
    assert Word2Vec(Corpus(zipf, min_count=9), min_count=9, **SMALL).effective_min_count == 9
    with pytest.raises(ValueError, match="every word"):
        Phrases(Corpus(zipf, min_count=2))


def test_a_saved_corpus_trains_as_its_text_does(zipf, tmp_path):
    (corpus := Corpus(zipf, min_count=2)).save(path := tmp_path / "corpus")
    loaded = fastmlp.load(path)
    refused = pytest.raises(PermissionError, match="open or mapped")
    with refused if sys.platform == "win32" else nullcontext():
        loaded.save(path)  # over the file that it is reading
    assert not list(tmp_path.glob(".*"))
    assert (list(loaded), repr(loaded)) == (list(corpus), repr(corpus))
    from_path = Word2Vec(corpus_file=path, **SMALL)
    assert np.array_equal(from_path.wv.vectors, Word2Vec(zipf, **SMALL).wv.vectors)
    with pytest.raises(TypeError, match="save it"):
        pickle.dumps(loaded)
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(ValueError, match="checksum"):
        Corpus.load(path)


def test_a_model_past_memory_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr("fastmlp._util.memory._physical_memory", lambda: 4_096_000)
    with pytest.raises(MemoryError, match=r"2,000 words .* needs 0\.3 GB.*min_count.*vector_size"):
        Word2Vec(vector_size=16384).build_vocab_from_freq(dict.fromkeys(range(2000), 9))


def test_counts_past_32_bits(tmp_path):
    table, spilled = _counting.WordTable(), _counting.SpilledTables(None)
    table.add_arrays(np.frombuffer(b"ab", np.uint8), np.arange(3), np.array([2**32 + 1, 2**40]))
    spilled.add(table, np.array([2**33, 2**33 + 1]))
    spilled.add(table, np.array([2**34, 2**34 + 1]))
    counts = dict(spilled.vocabulary(_counting.Wanted(2**33), lambda own: [own]).most_common())
    assert counts == {"b": 2**41, "a": 2**33 + 2}
    model = Word2Vec(hs=1, sample=0.1, **SMALL)
    model.build_vocab_from_freq(counts)
    trained, _ = model.train([["a", "b"] * 5000])
    assert trained == pytest.approx(5000 * (1 + 0.1**0.5 + 0.1), rel=0.02)
    model.save(tmp_path / "m")
    assert fastmlp.load(tmp_path / "m").wv.get_vecattr("b", "count") == 2**41


def test_positions_past_32_bits(tmp_path):
    ids = ArrayFile.temporary(tmp_path, np.uint32)
    ids.write(2**32 + 5, np.arange(3))  # the file is sparse
    assert (len(ids), ids[2**32 + 4 :].tolist()) == (2**32 + 8, [0, 0, 1, 2])


@pytest.mark.skipif(sys.platform == "win32", reason="needs sparse files")
@pytest.mark.parametrize("objective", ["skip_gram", "cbow_mean"])
def test_rows_past_element_2_to_the_32(tmp_path, objective, target):
    def step(rows):
        shape = (rows[-1] + 1, 16384)
        pair = [np.memmap(tmp_path / name, np.float32, "w+", shape=shape) for name in "io"]
        for matrix in pair:
            matrix[rows, :3] = np.arange(9).reshape(3, 3) / 9
        steps, negatives = np.array([[0, 0, 2]], np.uint32), np.array([rows[2:]], np.uint32)
        Model(*pair, 16384, 1, objective).take_steps(
            np.array(rows, np.uint32), steps, negatives, 0.5
        )
        return [matrix[rows, :3].tolist() for matrix in pair]

    assert step([2**17 + 1, 2**18 + 1, 2**18 + 2]) == step([0, 1, 2])


@pytest.mark.parametrize("others", [[], range(100, 200_000), [None], [2**70]], ids=str)
def test_known_words_are_found_whichever_side_is_larger(others):
    text = [["rare", "猫", 7, "7", "猫", "unknown", "common"], ["common"] * 3]
    known = {key: row for row, key in enumerate([*others, "absent", 7, "猫", "rare"])}
    words = Corpus(text, min_count=4, keep=known).encoded.vocabulary
    assert words.words(slice(None)) == ["common", "猫", "rare", 7]
    assert words.look_up(known, -1).tolist() == [-1, known["猫"], known["rare"], known[7]]
