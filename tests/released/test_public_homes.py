"""Public classes have public modules, so that new pickles survive the moving of files."""

import doctest
import io
import pickle
from importlib import import_module

import pytest

import fastmlp
from tests.support.paths import SAVED

RELEASE = SAVED / "7d2fa44"
PUBLIC = [
    pytest.param(package, getattr(package, name), id=name)
    for package in (fastmlp, fastmlp.reference)
    for name in package.__all__
    if callable(getattr(package, name))
]


@pytest.mark.parametrize(("package", "value"), PUBLIC)
def test_a_class_is_pickled_under_its_public_name(package, value):
    if isinstance(value, type):
        assert value.__module__ == package.__name__
    assert pickle.loads(pickle.dumps(value)) is value


@pytest.mark.parametrize(("package", "value"), PUBLIC)
def test_the_examples_in_docstrings(package, value):
    """Run them here, since --doctest-modules skips a class whose module is not its file's."""
    home = package
    if package is fastmlp and value is not fastmlp.load:
        home = import_module(f"fastmlp.{fastmlp._HOMES[value.__name__]}")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for examples in doctest.DocTestFinder().find(value, module=False, globs=vars(home)):
        assert not runner.run(examples).failed


def test_a_subclass_keeps_its_own_module():
    class Mine(fastmlp.KeyedVectors):
        pass

    assert Mine.__module__ == __name__


class Recording(pickle.Unpickler):
    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.modules = set()

    def find_class(self, module, name):
        self.modules.add(module)
        return super().find_class(module, name)


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(RELEASE.glob("*.model")) if not path.name.startswith("corpus")],
    ids=lambda path: path.stem,
)
def test_a_pickled_model_names_no_private_module(path):
    unpickler = Recording(pickle.dumps(model := fastmlp.load(path)))
    assert type(unpickler.load()) is type(model)
    assert {name for name in unpickler.modules if name.startswith("fastmlp")} == {"fastmlp"}
