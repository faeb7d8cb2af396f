"""A saved TextClassifier behind fastText's interface."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import fastmlp
from fastmlp import fasttext

TEXTS = ["refund my parcel", "password", "", "unheard of"]
FORMS = {
    "strings": lambda label: label,
    "two": lambda label: label == "login",
    "prefixed": lambda label: f"__label__{label}",
    "several": lambda label: [label, "not login"] if label != "login" else [label],
}


@pytest.fixture(scope="module", params=FORMS)
def saved(request, tickets, tmp_path_factory):
    labels = list(map(FORMS[request.param], tickets[1]))
    model = fastmlp.TextClassifier(random_state=0, n_jobs=1).fit(tickets[0], labels)
    model.save(path := tmp_path_factory.mktemp("own") / "a.model")
    return model, path, labels


def test_predict_gives_the_classifiers_probabilities(saved):
    own, model = saved[0], fasttext.FastText._FastText(str(saved[1]))
    names = [f"__label__{str(name).removeprefix('__label__')}" for name in own.classes_]
    assert model.labels == model.get_labels() == names
    assert list(map(model.get_label_id, [names[1], "none"])) == [1, -1]
    for k, threshold in [(-1, 0.0), (1, 0.0), (2, 0.3), (-1, 2.0)]:
        lists = pickle.loads(pickle.dumps(model)).predict(TEXTS, k, threshold)
        for text, row, *listed in zip(TEXTS, own.predict_proba(TEXTS), *lists, strict=True):
            best = [n for n in np.argsort(-row, kind="stable") if row[n] >= threshold]
            best = best if k < 0 else best[:k]
            labels, found = model.predict(f"{text} {names[0]}", k, threshold)
            assert labels == tuple(listed[0]) == tuple(names[n] for n in best)
            assert (found.dtype, listed[1].dtype) == (np.float64, np.float32)
            np.testing.assert_allclose([found, listed[1]], [row[best]] * 2, atol=1e-6)
    assert model.predict([]) == ([], [])


def test_it_is_tested_on_labelled_lines(saved, tickets, write):
    model, lines = fasttext.load_model(saved[1], mmap=True), []
    for text, answer in zip(tickets[0], saved[2], strict=True):
        names = [str(n).replace(" ", "_") for n in (answer if type(answer) is list else [answer])]
        lines.append(
            " ".join(f"__label__{n.removeprefix('__label__')}" for n in names) + f" {text}"
        )
    path = write("\n".join([*lines, "__label__none refund"]))
    assert model.test(path, -1, 0.5) == pytest.approx((len(lines), 1, 1), abs=0.02)
    assert all(row["recall"] > 0.9 for row in model.test_label(path, -1, 0.5).values())
    assert model.get_meter(path).precision_at_recall(0.9) > 0.98
    for refused in (lambda: model.words, model.quantize, lambda: model.save_model("a.bin")):
        with pytest.raises(AttributeError, match=r"is a TextClassifier.*fastmlp\.load"):
            refused()


@pytest.mark.parametrize("saved", ["strings"], indirect=True)
def test_it_needs_neither_scipy_nor_scikit_learn(saved):
    code = "import sys, fastmlp; fastmlp.fasttext.load_model(sys.argv[1]).predict(['a'])\n"
    code += "assert not {'scipy', 'sklearn'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code, saved[1]], check=True)


def test_other_models_are_refused(tickets, tmp_path):
    texts = tickets[0][:30]
    fastmlp.TextRegressor(n_jobs=1).fit(texts, list(map(len, texts))).save(path := tmp_path / "a")
    with pytest.raises(ValueError, match="holds a TextRegressor, which gives a text no labels"):
        fasttext.load_model(path)
    fastmlp.KeyedVectors(3).save(path)
    with pytest.raises(ValueError, match="holds a KeyedVectors"):
        fasttext.load_model(path)
