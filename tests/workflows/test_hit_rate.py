"""Scoring vectors on held-out sequences."""

import json
from itertools import pairwise

import numpy as np
import pytest

from fastmlp import Corpus, KeyedVectors, TextClassifier, Word2Vec, evaluate
from fastmlp.cli import main
from fastmlp.embeddings.vectors import _hit_rate

SMALL = {"min_count": 1, "sample": 0, "vector_size": 8, "workers": 1}


@pytest.fixture
def wv(tmp_path, monkeypatch):
    """Five items on an arc, so that each is nearest to the one before it."""
    monkeypatch.chdir(tmp_path)
    vectors, angles = KeyedVectors(2), np.array([0, 0.1, 0.3, 0.6, 1])
    vectors.add_vectors([1, 2, 3, 4, 5], np.column_stack([np.cos(angles), np.sin(angles)]))
    vectors.save("v.model")
    with pytest.warns(UserWarning, match="as strings"):
        vectors.save_word2vec_format("v.txt")
    return vectors


def test_the_counts_and_the_baseline(wv):
    report = evaluate(wv, [[5, 4, 4, 3, 9, 1, 2], [3], [4, 1]], k=1)
    assert report.sequences == {
        "k": 1,
        "sequences": 3,
        "pairs": 6,
        "repeats": 1,
        "unknown_items": 1,
    }
    assert (report.rows, report.hit_rate, report.scores["hit rate of all pairs"]) == (4, 0.75, 0.5)
    assert report.baselines["most popular items"]["hit rate"] == 0.5
    assert "leaves out their 2 pairs" in str(report)
    assert "most popular items" in report.to_html()
    assert evaluate(wv, [[1, 5]], k=10**9).hit_rate == 1


def test_it_follows_the_definition_across_blocks(monkeypatch):
    monkeypatch.setattr(_hit_rate, "_NEIGHBOURS_AT_ONCE", 20)
    walks = np.random.default_rng(0).zipf(1.5, (80, 9)) % 40
    model = Word2Vec(walks[:20], sorted_vocab=0, **SMALL)
    wv, held_out = model.wv, walks[20:]
    pairs = [(a, b) for walk in held_out for a, b in pairwise(walk) if a != b]
    known = [(a, b) for a, b in pairs if a in wv.key_to_index and b in wv.key_to_index]
    popular = sorted(wv.index_to_key, key=lambda key: -wv.get_vecattr(key, "count"))
    report = evaluate(model, Corpus(held_out), k=3)
    assert report.rows == len(known) < len(pairs)
    assert report.score == np.mean([b in dict(wv.most_similar(a, topn=3)) for a, b in known])
    baseline = np.mean([b in [key for key in popular if key != a][:3] for a, b in known])
    assert report.baselines["most popular items"]["hit rate"] == baseline


@pytest.mark.parametrize("vectors", ["v.model", "v.txt"])
def test_the_command_scores_logs_and_lines_alike(vectors, wv, tmp_path, capsys):
    (tmp_path / "log.csv").write_text("u,i,t\na,4,10\nb,1,1\na,5,9\nb,5,2\n")
    (tmp_path / "lines.txt").write_text("5 4\n1 5\n")
    log = ["log.csv", "--text", "i", "--group", "u", "--order", "t"]
    for data in (log, ["lines.txt", "--sequences"]):
        assert not main(["evaluate", vectors, *data, "-k", "1", "--json"])
        result = json.loads(capsys.readouterr().out)
        assert (result["rows"], result["scores"]["hit rate"]) == (2, 0.5)
    assert evaluate(vectors, "log.csv", text="i", group="u", order="t", k=1).score == 0.5


@pytest.mark.parametrize(
    ("lines", "flags", "message"),
    [
        ("1 2 3\n3 4 5\n2 1 4\n", [], "three items, or two and a rating.*--sequences"),
        ("1 2 3 4 5\n3 4\n", [], "expected two words and a rating.*--sequences"),
        ("1 2\n", ["-k", "3"], "--sequences"),
        ("1 2\n", ["--sequences", "--label", "x"], "does not apply"),
        ("1 2\n", ["--sequences", "--restrict-vocab", "2"], "for analogies"),
        ("1\n2 2\n", ["--sequences"], "no held-out sequence has two"),
        ("1 x\n", ["--sequences"], "has an item without a vector"),
    ],
)
def test_unclear_input_is_refused(lines, flags, message, wv, tmp_path, capsys):
    (tmp_path / "lines.txt").write_text(lines)
    assert main(["evaluate", "v.model", "lines.txt", *flags]) == 1
    with pytest.raises(ValueError, match=message):
        raise ValueError(capsys.readouterr().err)


def test_other_models_and_pruned_corpora_are_refused(wv):
    with pytest.raises(ValueError, match="are for vectors"):
        evaluate(TextClassifier(), "log.csv", group="user")
    with pytest.raises(ValueError, match="without min_count"):
        evaluate(wv, Corpus([[1, 2, 1]], min_count=2))


def test_raw_lines_are_split_as_the_model_s_text_was(tmp_path):
    (path := tmp_path / "lines.txt").write_text("Ab, c!\n")
    assert evaluate(Word2Vec(path, tokenize=True, **SMALL), path, sequences=True).rows == 1
    model = Word2Vec(path, tokenize=list, **SMALL)
    assert evaluate(model, path, sequences=True).rows == 4
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="split by a function"):
        evaluate(tmp_path / "model", path, sequences=True)
