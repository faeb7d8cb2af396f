"""Runs the Python examples of the README and the docs."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (code := "".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, text_file, monkeypatch):
    text_file.write_text(text_file.read_text() + "king queen man woman\n" * 20)
    monkeypatch.chdir(text_file.parent)
    exec(compile(EXAMPLES[page], page, "exec"), {})
