import importlib
import inspect
import pickle
import pkgutil
import subprocess
import sys

import pytest

import fastmlp
from fastmlp import gensim

PATHS = [
    found.name.removeprefix("fastmlp.")
    for found in pkgutil.walk_packages(gensim.__path__, "fastmlp.gensim.")
    if "._" not in found.name
]


def test_a_script_runs_with_its_import_changed(text_file, tmp_path):
    assert gensim.models.word2vec.FAST_VERSION > 0
    assert gensim.__version__.startswith("4.")
    sentences = gensim.models.word2vec.LineSentence(text_file)
    phrases = gensim.models.phrases.Phraser(gensim.models.Phrases(sentences))
    model = gensim.models.Word2Vec(phrases[sentences], vector_size=16, sample=0, workers=1)
    with gensim.test.utils.temporary_file("vectors") as path:
        model.wv.save(path)
        vectors = gensim.models.keyedvectors.Word2VecKeyedVectors.load(path, mmap="r")
    assert vectors.most_similar("a1")[0][0].startswith("a")


def test_the_classes_are_those_at_the_top_of_the_package():
    modules = [importlib.import_module(f"fastmlp.{path}") for path in PATHS]
    shared = [(m, name) for m in modules for name in m.__all__ if name in fastmlp.__all__]
    assert len(shared) > 20
    assert all(getattr(module, name) is getattr(fastmlp, name) for module, name in shared)


@pytest.mark.parametrize("path", PATHS)
def test_every_name_is_where_gensim_has_it(path):
    theirs, ours = importlib.import_module(path), importlib.import_module(f"fastmlp.{path}")
    importlib.import_module("gensim.utils").to_unicode("This skips the test without gensim.")
    for name in set(ours.__all__) - {"FAST_VERSION"}:
        if inspect.ismodule(value := getattr(ours, name)):
            assert f"{path}.{name}" in PATHS
            continue
        expected = getattr(theirs, name)
        if inspect.isfunction(value):
            wanted = list(inspect.signature(expected).parameters)
            assert list(inspect.signature(value).parameters)[: len(wanted)] == wanted
        elif not callable(value):
            assert value == expected


@pytest.mark.parametrize(
    ("module", "name", "advice"),
    [
        ("gensim", "downloader", "load_word2vec_format"),
        ("gensim", "corpora", "CountVectorizer"),
        ("gensim.models", "LdaModel", "no topic models"),
        ("gensim.models.word2vec", "BrownCorpus", "install gensim"),
        ("gensim.parsing.preprocessing", "STOPWORDS", "ENGLISH_STOP_WORDS"),
        ("gensim.test.utils", "common_texts", "sample data"),
        ("fasttext", "cbow", "train_unsupervised"),
        ("fasttext.util", "download_model", "give load_model the path"),
    ],
)
def test_a_missing_name_says_what_to_use_however_it_is_reached(module, name, advice):
    module = f"fastmlp.{module}"
    for statement in (
        f"from {module} import {name}",
        f"import {module}.{name}",
        f"import {module}.{name} as short",
        f"from {module}.{name} import part",
        f"from {module}.{name}.deeper import *",
    ):
        with pytest.raises(ModuleNotFoundError, match=advice):
            exec(statement, {})
    with pytest.raises(AttributeError, match=advice):
        getattr(sys.modules[module], name)
    assert not hasattr(sys.modules[module], name)


@pytest.mark.parametrize("path", ["gensim", *PATHS])
def test_the_modules_can_be_inspected(path):
    module, names = importlib.import_module(f"fastmlp.{path}"), {}
    exec(f"from fastmlp.{path} import *", names)
    assert names.keys() - {"__builtins__"} == set(module.__all__)
    assert inspect.unwrap(module) is module
    for _, function in inspect.getmembers(module, inspect.isfunction):
        assert pickle.loads(pickle.dumps(function)) is function


def test_importing_fastmlp_loads_none_of_this():
    code = "import sys, fastmlp; assert not {'fastmlp.gensim', 'numpy'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", f"{code}; fastmlp.gensim.models.FastText"], check=True)
