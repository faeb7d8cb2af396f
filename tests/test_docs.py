"""Runs the Python examples of the README and the docs, and checks the results that they show.

A result is a comment that begins with a bracket, after its statement. In it, ... is any text.
"""

import ast
import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.relative_to(ROOT).as_posix(): code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if (code := "".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)))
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


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_give_what_they_show(page, text_file, monkeypatch):
    text_file.write_text(text_file.read_text() + "king queen man woman\n" * 20)
    monkeypatch.chdir(text_file.parent)
    run_example(EXAMPLES[page], page)


def test_a_wrong_result_is_noticed():
    run_example('x = ["a", 1 / 3]  # ["a", 0.3...]', "page")
    with pytest.raises(AssertionError, match=r"the result is \['a', 0.5\]"):
        run_example('["a", 1 / 2]  # ["a", 0.3...]', "page")
