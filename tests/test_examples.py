import runpy
from importlib import import_module
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTS = {
    "dropout": "Lowest validation loss",
    "naive_bayes_or_logistic": "but the test texts do not",
    "pretrained": "frozen",
    "contracts": "$48,500",
    "xor": "linear model on the hidden units: 100%",
    "document_map": "Hidden vectors: the nearest document has the same label",
}


@pytest.mark.parametrize(
    "name", sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"reviews"})
)
@pytest.mark.filterwarnings("ignore:.*no better than guessing")
def test_it_runs(name, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr("sys.argv", [name, "--rows", "400"])
    # On a busy machine, t-SNE's OpenMP threads spend most of a minute waiting for each other.
    import_module("sklearn")  # A library must be loaded before it can be limited.
    with threadpool_limits(1):
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert PRINTS[name] in capsys.readouterr().out
    pictures = [path.stem for path in tmp_path.glob("*.png")]
    assert pictures == ([name] if name in ("xor", "document_map") else [])
