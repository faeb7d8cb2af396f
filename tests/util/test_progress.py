"""Where progress bars appear, tried in a real Jupyter kernel."""

import io
import sys

import pytest

from fastmlp import Word2Vec

TRAIN = "fastmlp.Word2Vec([['a', 'b', 'c']] * 50, vector_size=4, workers=1{})"


@pytest.fixture(scope="module")
def run_cell(tmp_path_factory):
    """Return a function that runs a notebook's cell, and returns what it wrote to stderr."""
    jupyter = pytest.importorskip("jupyter_client.manager")
    folder = str(tmp_path_factory.mktemp("jupyter"))
    with pytest.MonkeyPatch.context() as patch:
        # With none of the user's own settings in reach, the kernel is this interpreter.
        for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
            patch.setenv(name, folder)
        manager, client = jupyter.start_new_kernel(kernel_name="python3")

    def run(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        outputs = [message["content"] for message in messages]
        return "".join(output["text"] for output in outputs if output.get("name") == "stderr")

    try:
        run("import contextlib, io, fastmlp")
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_word_vectors_show_a_bar_in_a_notebook(run_cell):
    shown = run_cell(TRAIN.format(""))
    assert "training:   0%|" in shown
    assert "Warning" not in shown


def test_a_verbose_network_shows_a_bar_in_a_notebook(run_cell):
    fit = "fastmlp.MLPClassifier(verbose={}).partial_fit([[0], [1]], [0, 1], classes=[0, 1])"
    assert "0%|" in run_cell(fit.format(True))
    assert run_cell(fit.format(False)) == ""


def test_a_notebook_shows_no_bar_if_told_not_to(run_cell):
    assert run_cell(TRAIN.format(", progress=False")) == ""


def test_a_notebook_writes_no_bar_to_a_log(run_cell):
    run_cell(f"with contextlib.redirect_stderr(io.StringIO()) as log: {TRAIN.format('')}")
    run_cell("assert log.getvalue() == ''")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_elsewhere_only_a_terminal_gets_a_bar(sentences, monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    Word2Vec(sentences, vector_size=4, epochs=1, workers=1)
    assert ("training" in stream.getvalue()) == is_terminal
