"""Runs the Python examples of the README and the docs, and checks the results that they show.

A result is a comment that begins with a bracket, after its statement. In it, ... is any text.
"""

import ast
import doctest
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]


def sections_of(page):
    """Return the Python code before the page's first heading of level two, and under each."""
    parts = re.split(r"^## ", page.read_text("utf-8"), flags=re.MULTILINE)
    return ["".join(re.findall(r"```python\n(.*?)```", part, re.DOTALL)) for part in parts]


SECTIONS = {
    page.relative_to(ROOT).as_posix(): sections_of(page)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
# A section that needs FAISS has a test of its own, so the rest of its page runs everywhere.
EXAMPLES = {
    page: code
    for page, sections in SECTIONS.items()
    if (code := "".join(section for section in sections if "import faiss" not in section))
}
FAISS_EXAMPLES = {
    page: sections[0] + section
    for page, sections in SECTIONS.items()
    for section in sections
    if "import faiss" in section
}


def run_example(code, name):
    names, lines = {}, code.splitlines()
    for statement in ast.parse(code).body:
        shown = re.search(r"  # ([\[({].*)", lines[statement.end_lineno - 1])
        if shown:
            statement.value = ast.NamedExpr(ast.Name("_", ast.Store()), statement.value)
        module = ast.fix_missing_locations(ast.Module([statement], []))
        exec(compile(module, name, "exec"), names)
        if shown:
            wanted, found = (text.replace('"', "'") for text in (shown[1], repr(names["_"])))
            matches = doctest.OutputChecker().check_output(wanted, found, doctest.ELLIPSIS)
            assert matches, f"{name} shows {wanted}, and the result is {found}"


@pytest.fixture
def sample_files(text_file, monkeypatch):
    text = text_file.read_text() + "king queen man woman\n" * 20
    monkeypatch.chdir(text_file.parent)
    for name in (text_file.name, "1990s.txt", "2020s.txt"):
        Path(name).write_text(text)
    pyplot.switch_backend("agg")
    # Most examples leave random_state out, and then draw their seeds from the global generator.
    np.random.seed(0)  # noqa: NPY002
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_give_what_they_show(page, sample_files):
    run_example(EXAMPLES[page], page)


@pytest.mark.skipif(not find_spec("faiss"), reason="needs FAISS: pip install faiss-cpu")
@pytest.mark.skipif(not find_spec("numpy._core"), reason="FAISS does not import on NumPy 1.26.0")
def test_the_faiss_recipe_finds_the_exact_neighbours(sample_files):
    ((page, code),) = FAISS_EXAMPLES.items()
    code += "assert recall > 0.95, recall"
    # FAISS starts OpenMP's threads, which would stay in this process when later tests fork it.
    script = f"import runpy; runpy.run_path({__file__!r})['run_example']({code!r}, {page!r})"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_wrong_result_is_noticed():
    run_example('x = ["a", 1 / 3]  # ["a", 0.3...]', "page")
    with pytest.raises(AssertionError, match=r"the result is \['a', 0.5\]"):
        run_example('["a", 1 / 2]  # ["a", 0.3...]', "page")
