"""Models that are shared between threads and processes, tampered with, or used for a long time."""

import gc
import multiprocessing
import sys
import threading
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
import pytest
from scipy import sparse

import fastmlp
from fastmlp._util import threads as _threads

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = sparse.csr_array(np.arange(600).reshape(200, 3) % 7 / 7), np.arange(200) % 3
ON_MATRICES = ["MLPClassifier", "MLPRegressor", "LogisticRegression", "Perceptron", "MultinomialNB"]


@pytest.fixture(
    params=[*ON_MATRICES, "TfidfVectorizer", "TextClassifier", "WindowTagger", "Word2Vec"]
)
def case(request, tickets, tagged, sentences):
    """Return a model on two threads, and its training data."""
    kind = getattr(fastmlp, request.param)
    if request.param == "Word2Vec":
        model = kind(vector_size=9, workers=2, epochs=1, sample=0)
        model.build_vocab(sentences)
        return model, (sentences[:300],)
    model = kind(n_jobs=2)
    short = {name: 2 for name in ("max_iter", "epochs") if name in model.get_params()}
    data = tagged if kind is fastmlp.WindowTagger else tickets
    data = (X, Y) if request.param in ON_MATRICES else [part[:60] for part in data]
    return model.set_params(**short), data


def train(model, data):
    (getattr(model, "fit", None) or model.train)(*data)


def predict(model, data):
    if isinstance(model, fastmlp.Word2Vec):
        return model.wv.most_similar_batch(["a1", "b2"])
    return (getattr(model, "predict", None) or model.transform)(data[0][:2])


def train_and_count(model, data):
    train(model, data)
    found = predict(model, data)
    return found.shape[0] if sparse.issparse(found) else len(found)


def test_training_twice_at_once_is_an_error(case):
    errors = []

    def second():
        with pytest.raises(RuntimeError, match="while this model is in") as caught:
            train(*case)
        errors.append(caught.value)

    def when_work_begins(frame, event, _):
        if frame.f_code is _threads.run_slices.__code__:
            sys.setprofile(None)
            (thread := threading.Thread(target=second)).start()
            thread.join()

    sys.setprofile(when_work_begins)
    try:
        assert train_and_count(*case) == 2
    finally:
        sys.setprofile(None)
    assert len(errors) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_use_after_fork(case):
    train(*case)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(40 + train_and_count(*case)), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 42


def test_use_under_joblib(case):
    train(*case)
    # Every array reaches the workers as a read-only map.
    jobs = (joblib.delayed(train_and_count)(*case) for _ in range(2))
    assert joblib.Parallel(2, max_nbytes=0)(jobs) == [2, 2]


@pytest.mark.memory
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat(case):
    sizes, files = [], []
    for _ in range(10):
        for _ in range(20):
            train_and_count(*case)
        gc.collect()
        sizes.append(int(Path("/proc/self/statm").read_text().split()[1]) * 4096)
        files.append(len(list(Path("/proc/self/fd").iterdir())))
    assert min(sizes[-3:]) - max(sizes[:3]) < 3 << 20
    assert files[-1] <= files[0]


def array_places(owner):
    for key, value in enumerate(owner) if isinstance(owner, list) else list(owner.items()):
        if isinstance(value, np.ndarray) and value.dtype.kind in "iuf":
            yield owner, key
        elif isinstance(value, list | dict):
            yield from array_places(value)
        elif type(value).__module__.startswith("fastmlp") and hasattr(value, "__dict__"):
            yield from array_places(vars(value))


def test_swapped_arrays_never_reach_a_kernel_unchecked(case):
    """A read out of bounds may pass here; under `make sanitize` it does not."""
    model, data = case
    train(model, data)
    places = list(array_places(vars(model)))
    assert places
    for owner, key in places:
        whole = owner[key]
        for swapped in (whole[:1], whole[..., :-1], whole.T, whole[::-1], whole.astype(np.int8)):
            owner[key] = swapped.copy(order="K")
            with suppress(ValueError, IndexError, TypeError, RuntimeWarning):
                predict(model, data)
                if isinstance(model, fastmlp.Word2Vec):
                    model.evaluate_loss(*data)
        owner[key] = whole
    assert train_and_count(model, data) == 2
