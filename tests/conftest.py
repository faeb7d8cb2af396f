import signal
from importlib.metadata import distributions

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from fastmlp._native import dispatch
from fastmlp.cli import main
from tests.support.absent_peers import skip_users_if_absent

collect_ignore = ["embeddings/training/mpi_cases.py"]  # This is a script for mpiexec.

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

skip_users_if_absent("gensim", "needs gensim, which does not compile on Python 3.14 and later")


def pytest_configure():
    # A shell starts a background job with SIGINT ignored, and the job's own children inherit that.
    # The tests of Ctrl-C need it delivered, both here and in the processes that they start.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if "released" in item.name and "pickle" in item.name and np.__version__.startswith("1."):
        pytest.skip("NumPy 1 cannot read the pickles of NumPy 2")
    if item.get_closest_marker("peer_vectors") and any(distributions(name="fasttext-community")):
        pytest.skip("the binding from fasttext-community scales word vectors to length 1")


@pytest.fixture(params=dispatch.usable_targets())
def target(request):
    """Run the test on each instruction set that this machine has."""
    before = dispatch.active_target()
    dispatch.use_target(request.param)
    yield request.param
    dispatch.use_target(before)


@pytest.fixture(scope="session")
def sentences():
    """Sentences that each keep to one of four topics. A word's first letter is its topic."""
    rng = np.random.default_rng(0)
    return [
        [f"{topic}{word}" for word in rng.integers(25, size=rng.integers(4, 16))]
        for topic in rng.choice(list("abcd"), 1500)
    ]


@pytest.fixture
def text_file(tmp_path, sentences):
    path = tmp_path / "text.txt"
    path.write_text("".join(" ".join(sentence) + "\n" for sentence in sentences))
    return path


@pytest.fixture(params=[5, 64])
def tiny_chunks(request, monkeypatch):
    """Read files a few bytes at a time, so that every kind of boundary is met."""
    from fastmlp.io._files import text as _text

    real = _text._decompress

    def cut_small(*arguments):
        data = b"".join(real(*arguments))
        return (data[at : at + request.param] for at in range(0, len(data), request.param))

    monkeypatch.setattr(_text, "_decompress", cut_small)


@pytest.fixture(scope="session")
def tickets():
    """Texts and their topics. Each has two words of its topic among words that say nothing."""
    rng = np.random.default_rng(0)
    topics = {
        "billing": ["invoice", "refund", "charged", "payment"],
        "login": ["password", "locked", "account", "username"],
        "shipping": ["parcel", "courier", "delayed", "tracking"],
    }
    filler = ["please", "help", "with", "the", "my", "today", "again", "thanks", "hello", "about"]
    labels = rng.choice(list(topics), 400).tolist()
    words = ([*rng.choice(topics[label], 2), *rng.choice(filler, 5)] for label in labels)
    return [" ".join(rng.permutation(own)) for own in words], labels


@pytest.fixture(scope="session")
def tagged():
    """Sentences with IOB2 tags. The names are made up, so only context and shape tell them."""
    rng, sentences, tags = np.random.default_rng(0), [], []
    for _ in range(300):
        tokens, own = [], []
        for cue, kind in rng.permutation([("met", "PER"), ("in", "LOC")])[: rng.integers(1, 3)]:
            names = [
                "".join(rng.choice(list("aeioklmnst"), 5)).title()
                for _ in range(rng.integers(1, 3))
            ]
            tokens += ["we", str(cue), *names, ","]
            own += ["O", "O", f"B-{kind}", *[f"I-{kind}"] * (len(names) - 1), "O"]
        sentences.append([*tokens[:-1], "."])
        tags.append(own)
    return sentences, tags


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a scratch folder, and return its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def token_table(tmp_path_factory):
    """Make a pretrained model that knows more words of the tickets' topics."""
    from tests.support.token_tables import make

    return make(tmp_path_factory.mktemp("table"))
