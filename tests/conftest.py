import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from fastmlp._native import dispatch

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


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
    from fastmlp.io import _text

    real = _text._decompress

    def cut_small(*arguments):
        data = b"".join(real(*arguments))
        return (data[at : at + request.param] for at in range(0, len(data), request.param))

    monkeypatch.setattr(_text, "_decompress", cut_small)
