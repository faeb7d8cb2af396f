"""Run the installed tests of gensim and scikit-learn on our classes, from a scratch folder.

Usage: python tools/peer_tests.py [pytest's arguments]

Many fail, on private attributes, the wording of messages, and the differences in docs/start/.
"""

import ast
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

SKLEARN = {
    "neural_network/tests/test_mlp.py": {"MLPClassifier", "MLPRegressor"},
    "feature_extraction/tests/test_text.py": {
        "CountVectorizer",
        "TfidfTransformer",
        "TfidfVectorizer",
    },
    "linear_model/tests/test_logistic.py": {"LogisticRegression"},
    "linear_model/tests/test_perceptron.py": {"Perceptron"},
    "tests/test_naive_bayes.py": {"BernoulliNB", "MultinomialNB"},
}
GENSIM = ["word2vec", "keyedvectors", "phrases", "fasttext", "doc2vec"]
CONFTEST = """
from sklearn.conftest import *
import fastmlp
fastmlp.patch("gensim")
"""


def source_of(package: str, file: str) -> str:
    """Return the text of an installed file."""
    return Path(find_spec(package).origin).parent.joinpath(file).read_text("utf-8")


def with_our_classes(source: str, names: set[str]) -> str:
    """Import ours after scikit-learn's, and leave out the tests that use none of them."""
    module, ours = ast.parse(source), set(names)
    for node in list(module.body):
        used = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        if isinstance(node, ast.Assign) and used & ours:
            ours |= {target.id for target in node.targets if isinstance(target, ast.Name)}
        elif getattr(node, "name", "").startswith("test_") and not used & ours:
            module.body.remove(node)
    last = max(n for n, node in enumerate(module.body) if isinstance(node, ast.ImportFrom))
    module.body.insert(last + 1, ast.parse(f"from fastmlp import {', '.join(names)}").body[0])
    return ast.unparse(module)


def main() -> int:
    """Run them, and return pytest's status."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "conftest.py").write_text(CONFTEST)
        for file, names in SKLEARN.items():
            text = with_our_classes(source_of("sklearn", file), names)
            Path(folder, Path(file).name).write_text(text, "utf-8")
        for name in GENSIM:
            text = source_of("gensim", f"test/test_{name}.py")
            Path(folder, f"test_{name}.py").write_text(text, "utf-8")
        command = [sys.executable, "-m", "pytest", "-q", "--tb=line", *sys.argv[1:]]
        return subprocess.run(command, cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(main())
