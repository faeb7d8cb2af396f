"""A predictor in another process, and on texts that Arrow holds."""

import pickle
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmlp
from fastmlp import Predictor
from fastmlp.inference._sharing import fingerprint
from tests.support.fasttext_files import tiny
from tests.support.paths import SAVED

TEXTS = ["Lost my café card", "", " a é\nsend 50\u3000", "a a"]
WORKER = """
import pickle, sys
from fastmlp.inference import _sharing

loads, load = [], _sharing.load_predictor
_sharing.load_predictor = lambda *given: loads.append(given) or load(*given)
sent = sys.stdin.buffer.read()
found = [pickle.loads(sent).predict_proba(["a card"]).tolist() for _ in range(3)]
print(len(loads), found[-1])
"""


@pytest.fixture(params=["own", "fasttext"])
def path(request, tmp_path):
    if request.param == "own":
        return shutil.copy(SAVED / "7d2fa44" / "textclassifier.model", tmp_path / "m")
    (tmp_path / "m").write_bytes(tiny())
    return tmp_path / "m"


def test_a_shared_predictor_is_small_and_loads_once_in_a_worker(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    predictor = Predictor.load("m", shared=True)
    sent = pickle.dumps(predictor)
    assert len(sent) < 300 + len(str(path))
    assert pickle.loads(sent).model is predictor.model is Predictor.load(path, shared=True).model
    printed = subprocess.check_output([sys.executable, "-c", WORKER], input=sent, cwd="..")
    assert printed.decode().strip() == f"1 {predictor.predict_proba(['a card']).tolist()}"


def test_a_worker_refuses_a_file_that_has_changed_or_gone(path, monkeypatch):
    predictor = Predictor.load(path, shared=True)
    sent = pickle.dumps(predictor)
    path.write_bytes(tiny(dim=5))
    assert pickle.loads(sent).model is predictor.model
    assert Predictor.load(path, shared=True).model is not predictor.model
    with pytest.raises(ValueError, match="now holds another model"):
        pickle.loads(sent)
    path.unlink()
    with pytest.raises(FileNotFoundError, match="shared=True"):
        pickle.loads(sent)


@pytest.mark.parametrize("mmap", [None, "r"])
def test_any_other_pickle_needs_no_file(path, mmap):
    Predictor.load(path, shared=True)
    predictor = Predictor.load(path, mmap)
    stored, expected = pickle.dumps(predictor), predictor.predict_proba(TEXTS)
    del predictor
    path.unlink()
    assert np.array_equal(pickle.loads(stored).predict_proba(TEXTS), expected)


def test_a_fingerprint_follows_the_model_and_not_its_source(tickets, tmp_path):
    model, other = (fastmlp.TextClassifier(random_state=n).fit(*tickets) for n in range(2))
    model.save(tmp_path / "m")
    same = model.predictor_, *(Predictor.load(tmp_path / "m", mmap) for mmap in (None, "r"))
    assert len({fingerprint(predictor.model) for predictor in same}) == 1
    assert fingerprint(other.predictor_.model) != fingerprint(same[0].model)


COLUMNS = {
    "string": pa.array,
    "view": lambda texts: pa.array(texts, pa.string_view()),
    "slice": lambda texts: pa.array(["x", *texts, "y"], pa.large_string())[1:-1],
    "chunks": lambda texts: pa.chunked_array([texts[:1], [], texts[1:]], pa.string()),
    "dictionary": lambda texts: pa.array(texts, pa.string()).dictionary_encode(),
    "pandas": lambda texts: pd.Series(texts, dtype="string[pyarrow]"),
    "pandas arrow": lambda texts: pd.Series(texts, dtype=pd.ArrowDtype(pa.string())),
    "polars": lambda texts: pl.Series(texts, dtype=pl.String),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_arrows_texts_get_the_answers_of_strings(path, kind):
    predictor = Predictor.load(path)
    column = COLUMNS[kind](TEXTS)
    assert not isinstance(predictor.model.read(column, {}), list)
    assert np.array_equal(predictor.predict_proba(column), predictor.predict_proba(TEXTS))
    assert list(predictor.predict(column)) == list(predictor.predict(TEXTS))
    assert predictor.predict_top_k(column, 2) == predictor.predict_top_k(TEXTS, 2)
    assert predictor.predict_proba(COLUMNS[kind]([])).shape == (0, len(predictor.classes_))
    with pytest.raises(ValueError, match="row 1 is"):
        predictor.predict(COLUMNS[kind](["a", None]))


@pytest.mark.parametrize("frame", [pa.table, pa.record_batch, pl.DataFrame, pd.DataFrame])
def test_a_frames_columns_are_joined_in_place(path, frame):
    predictor = Predictor.load(path)
    predictor.origin_ = {"text": ["title", "body"]}
    batch = frame({"body": TEXTS, "n": range(4), "title": TEXTS[::-1]})
    batch = batch.convert_dtypes(dtype_backend="pyarrow") if frame is pd.DataFrame else batch
    joined = [f"{a.strip()}\n{b.strip()}" for a, b in zip(TEXTS[::-1], TEXTS, strict=True)]
    assert predictor.model.read(batch, predictor.origin_).strings() == joined


@pytest.mark.memory
def test_no_strings_are_made(path):
    predictor, column = Predictor.load(path), pa.array(["a card " * 150] * 4000)
    predictor.predict(column[:1])
    tracemalloc.start()
    predictor.predict(column)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert most < column.nbytes / 2
