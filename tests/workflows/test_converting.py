"""`convert` keeps a whole model where the format can, and otherwise says what it left out."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fastmlp
from fastmlp.io._formats.model_file import read_model, saved_class_name
from tests.support.paths import SAVED

NAMES = ["doc2vec", "fasttext", "fasttextvectors", "word2vec-tree", "word2vec-sums", "vectors"]
NAMES += ["phrases", "frozenphrases", "tfidf", "mlpclassifier"]


@pytest.mark.parametrize("name", NAMES)
def test_a_model_file_is_converted_whole(run, name):
    path = SAVED / f"{name}-1.model"
    kind = saved_class_name(path)
    assert run("convert", path, "x.model.gz")[:2] == (0, f"Wrote the whole {kind} to x.model.gz\n")
    with read_model(path, kind) as (_, old), read_model("x.model.gz", kind) as (_, new):
        for tensor in old:
            np.testing.assert_array_equal(new[tensor], old[tensor])


def test_fasttexts_file_is_converted_whole(run, sentences):
    model = fastmlp.FastText(sentences[:200], vector_size=4, bucket=99, epochs=1)
    fastmlp.save_facebook_model(model, "a.bin")
    assert run("convert", "a.bin", "x.model")[0] == 0
    assert np.array_equal(fastmlp.load("x.model").syn1neg, model.syn1neg)
    assert run("convert", "a.bin", "b.bin", "--format", "fasttext")[0] == 0
    assert Path("b.bin").read_bytes() == Path("a.bin").read_bytes()


@pytest.mark.parametrize(
    ("name", "output", "part"),
    [
        ("doc2vec", ["x.vec"], "document vectors"),
        ("doc2vec", ["x.model", "--limit", 2], "document vectors"),
        ("fasttext", ["x.bin"], "subwords"),
        ("fasttextvectors", ["x.model", "--limit", 2], "subwords"),
        ("fasttext", ["x.bin", "--format", "fasttext"], "settings"),
        ("word2vec", ["x.txt"], "output vectors"),
        ("vectors", ["x.txt"], "'count'"),
        ("checkpoint", ["x.model"], "its run"),
    ],
)
def test_what_is_left_out_is_listed(run, sentences, name, output, part):
    path, text = "m.model", sentences[:200]
    if name == "doc2vec":
        fastmlp.Doc2Vec([fastmlp.TaggedDocument(words, [0]) for words in text]).save(path)
    elif name in ("word2vec", "vectors"):
        model = fastmlp.Word2Vec(text)
        (model if name == "word2vec" else model.wv).save(path)
    else:
        path = SAVED / f"{name}-1.model"
    assert part in run("convert", path, *output)[1].partition("Left out: ")[2]
    assert part in " ".join(json.loads(run("convert", path, *output, "--json")[1])["left_out"])


def test_gensims_side_files_are_not_written_over(run, sentences):
    gensim = pytest.importorskip("gensim")
    gensim.models.Word2Vec(sentences[:200], vector_size=4, epochs=1).save("g.model", sep_limit=1)
    shutil.copy(side := Path("g.model.wv.vectors.npy"), "copy")
    Path("plot.svg").hardlink_to(side)
    for command in (
        ["convert", "g.model", side, "--format", "binary"],
        ["convert", "g.model", "./g.model"],
        ["similar", "g.model", "a1", "--plot", "plot.svg"],
    ):
        assert "one of the inputs" in run(*command)[2]
    assert side.read_bytes() == Path("copy").read_bytes()
