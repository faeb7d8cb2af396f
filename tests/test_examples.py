import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTS = {
    "dropout": "Lowest validation loss",
    "naive_bayes_or_logistic": "but the test texts do not",
    "pretrained": "frozen",
    "contracts": "$48,500",
}


@pytest.mark.parametrize(
    "name", sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"reviews"})
)
@pytest.mark.filterwarnings("ignore:.*no better than guessing")
def test_it_runs(name, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr("sys.argv", [name, "--rows", "400"])
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert PRINTS[name] in capsys.readouterr().out
