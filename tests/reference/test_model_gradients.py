"""`check_gradients` on each family of models: it passes, changes nothing, and catches mistakes."""

import pickle
from functools import cache, partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest

import fastmlp
from fastmlp import (
    Doc2Vec,
    FastText,
    KeyedVectors,
    LogisticRegression,
    MLPClassifier,
    TaggedDocument,
    TextClassifier,
    TextEncoder,
    TextRegressor,
    WindowTagger,
    Word2Vec,
    fasttext,
    reference,
)
from fastmlp.embeddings.training import _gradient_case as word_cases
from fastmlp.estimators import _gradient_case as network_cases
from fastmlp.reference import _bags, _checking, _word2vec
from fastmlp.training.fasttext import _gradient_case as bag_cases

check = partial(reference.check_gradients, max_entries=4)

rng = np.random.default_rng(0)
WORDS = [f"{a}{b}n" for a in "bcdfgh" for b in "aeiou"]
LABELS = np.arange(60) % 3
SENTENCES = [rng.choice(WORDS[8 * n : 8 * n + 14], rng.integers(3, 9)).tolist() for n in LABELS]
TEXTS = list(map(" ".join, SENTENCES))
DOCUMENTS = [TaggedDocument(words, [n]) for n, words in enumerate(SENTENCES)]
TAGS = [["B-X" if word < "d" else "O" for word in words] for words in SENTENCES]
LINES = [f"__label__{n % 20} __label__{n % 7} {text}" for n, text in enumerate(TEXTS)]
VECTORS = KeyedVectors(5)
VECTORS.add_vectors(WORDS, rng.normal(size=(len(WORDS), 5)))
SMALL = {"vector_size": 9, "workers": 1}
QUICK = {"hidden_layer_sizes": (9,), "max_iter": 8, "random_state": 0}


def passes(model, *data, **options):
    """Check the model, and that this leaves it as it was. Return the parameters' names."""
    before = pickle.dumps(model)
    errors = check(model, *data, **options)
    assert pickle.dumps(model) == before
    assert max(errors.values()) < 1e-3
    return set(errors)


def teacher(texts):
    return np.array([[len(text), text.count("a"), text.count("b")] for text in texts], float)


def supervised(folder, **options):
    (path := folder / "lines.txt").write_text("\n".join(LINES) + "\n")
    return fasttext.train_supervised(path, dim=9, thread=1, verbose=0, bucket=500, **options)


@pytest.mark.parametrize(
    ("kind", "options", "names"),
    [
        (Word2Vec, {"sg": 1}, "vectors syn1neg"),
        (Word2Vec, {"sg": 1, "shared_negatives": False}, "vectors syn1neg"),
        (Word2Vec, {"sg": 1, "preset": "fast", "sample": 0}, "vectors syn1neg"),
        (Word2Vec, {"hs": 1, "window": None}, "vectors syn1neg syn1"),
        (Word2Vec, {"hs": 1, "negative": 0, "cbow_mean": 0}, "vectors syn1"),
        (Word2Vec, {"loss": "softmax"}, "vectors syn1neg"),
        (FastText, {"sg": 1, "bucket": 50}, "vectors_vocab vectors_ngrams syn1neg"),
        (FastText, {"hs": 1, "negative": 0}, "vectors_vocab vectors_ngrams syn1"),
        (FastText, {"max_n": 0}, "vectors_vocab syn1neg"),
        (Doc2Vec, {}, "vectors dv.vectors syn1neg"),
        (Doc2Vec, {"dm": 0}, "dv.vectors syn1neg"),
        (Doc2Vec, {"dm": 0, "dbow_words": 1}, "vectors dv.vectors syn1neg"),
        (Doc2Vec, {"dm_concat": 1, "window": 2, "hs": 1}, "vectors dv.vectors syn1neg syn1"),
    ],
    ids=str,
)
def test_embedding_models(kind, options, names):
    corpus = DOCUMENTS if kind is Doc2Vec else SENTENCES
    for model in kind(**options, **SMALL), kind(corpus, **options, **SMALL):
        assert {name.removeprefix("wv.") for name in passes(model, corpus)} == set(names.split())


def test_embedding_models_take_any_corpus_and_state(tmp_path):
    (path := tmp_path / "text.txt").write_text("\n".join(TEXTS))
    model = Word2Vec(SENTENCES, **SMALL)
    model.save(tmp_path / "model")
    passes(Word2Vec.load(tmp_path / "model", mmap="r"), path)
    passes(Word2Vec(**SMALL), cycle([["an", "endless", "corpus"]]))
    passes(Doc2Vec(**SMALL), path)
    model.use_pretrained(model.keyed_vectors(), freeze=WORDS[:12])
    model.hs = 1
    assert "syn1" in passes(model, fastmlp.Corpus(SENTENCES))
    with pytest.raises(ValueError, match="two words of the model's vocabulary"):
        check(model, [["unknown", "words"]])


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (TextClassifier(**QUICK), LABELS),
        (TextClassifier(class_weight={"a": 3}, **QUICK), [["a", "b"][:n] for n in LABELS]),
        (TextClassifier(**QUICK), 0.1 + 0.7 * np.eye(3)[LABELS]),
        (TextClassifier("embeddings", vector_size=7, **QUICK), LABELS > 0),
        (TextClassifier(embeddings=VECTORS, **QUICK), LABELS),
        (TextRegressor(**QUICK), np.c_[LABELS, 1e6 * LABELS**2]),
    ],
    ids=["classes", "labels", "soft", "embeddings", "pooled", "regressor"],
)
def test_text_models(model, y, tmp_path):
    names = passes(model, TEXTS, y, sample_weight=LABELS)
    assert passes(model.fit(TEXTS, y), TEXTS, y) == names
    model.save(tmp_path / "model")
    assert passes(fastmlp.load(tmp_path / "model"), TEXTS, y) == names


def test_columns_and_frozen_embeddings():
    frame = pytest.importorskip("pandas").DataFrame(
        {"text": TEXTS, "size": rng.random(60) + LABELS}
    )
    passes(model := TextClassifier(**QUICK), frame, LABELS)
    passes(model.fit(frame, LABELS), frame, LABELS)
    frozen = TextClassifier("embeddings", embeddings=VECTORS, freeze_embeddings=True, **QUICK)
    frozen.set_params(max_iter=60, early_stopping=False)
    assert "word_vectors" not in passes(frozen, TEXTS, LABELS)
    assert "word_vectors" not in passes(frozen.fit(TEXTS, LABELS), TEXTS, LABELS)


@pytest.mark.parametrize("form", ["classes", "labels", "soft"])
def test_sampled_outputs(form):
    model, y = TextClassifier(**QUICK), np.arange(1200) % 600
    if form != "classes":
        y = (np.eye(600)[y] + np.eye(600)[y - 1]) / (2 if form == "soft" else 1)
    case = model.__fastmlp_gradient_case__(0, TEXTS * 20, y)
    assert len(case.step(case.parameters).candidates) < 600
    passes(model, TEXTS * 20, y)


def test_a_model_of_the_first_format():
    model = fastmlp.load(Path(__file__).parents[1] / "saved" / "textclassifier-1.model")
    passes(model, ["the a of and good bad w1 w2"] * 2, model.classes_[:2])


@pytest.mark.parametrize("crf", [False, True])
@pytest.mark.parametrize("features", [False, True])
def test_taggers(crf, features):
    tokens = [[{"word": w, "vowel": w[1]} if features else w for w in own] for own in SENTENCES]
    model = WindowTagger(1, crf=crf, embeddings=VECTORS, freeze_embeddings=crf, **QUICK)
    names = passes(model, tokens, TAGS)
    assert ("transitions" in names, "vectors" in names) == (crf, not crf)
    assert ("features" in names) == features
    assert passes(model.fit(tokens, TAGS), tokens, TAGS) == names


def test_an_encoder_with_a_teacher():
    encoder = TextEncoder(None, teacher=teacher, random_state=0, n_jobs=1)
    assert "hidden" in passes(encoder, TEXTS)
    assert "hidden" in passes(encoder.fit(TEXTS), TEXTS)


@pytest.mark.parametrize("loss", ["softmax", "ova", "hs", "ns"])
def test_fasttext_classifiers(loss, tmp_path):
    model = supervised(tmp_path, loss=loss, wordNgrams=2, minn=2, maxn=3, lr=1, epoch=20)
    assert passes(model, tmp_path / "lines.txt") == {"input_matrix", "output_matrix"}
    model.save_model(tmp_path / "model.bin")
    passes(fasttext.load_model(tmp_path / "model.bin"), [*LINES[:3], "__label__1 new", "bare"])


@pytest.mark.parametrize("loss", ["ns", "hs"])
def test_fasttext_vectors(loss, tmp_path):
    (path := tmp_path / "text.txt").write_text("\n".join(TEXTS))
    model = fasttext.train_unsupervised(path, dim=9, loss=loss, t=1, thread=1, verbose=0)
    assert len(passes(model, path)) == 3


def test_what_has_no_training_step_is_refused(tmp_path):
    (quantised := supervised(tmp_path)).quantize()
    compressed = TextClassifier(**QUICK).fit(TEXTS, LABELS)
    with pytest.raises(ValueError, match="none of the model's terms"):
        check(compressed, ["", ""], [0, 1])
    compressed.save(tmp_path / "model")
    compressed.compress(0.8e-6 * (tmp_path / "model").stat().st_size)
    for model, data, why in [
        (fastmlp.MultinomialNB(), (np.eye(2), [0, 1]), "fitted by counting"),
        (TextEncoder(VECTORS), (TEXTS,), "only averages"),
        (compressed, (TEXTS, LABELS), "compressed model only predicts"),
        (quantised, (LINES,), "quantised model only predicts"),
        (supervised(tmp_path), (TEXTS,), "none of the model's labels"),
    ]:
        with pytest.raises(ValueError, match=why):
            check(model, *data)
    with pytest.raises(TypeError, match="for a TextClassifier, check_gradients takes texts, y"):
        check(TextClassifier(), TEXTS)
    with pytest.raises(TypeError, match=r"takes sentences: .*sample_weight"):
        check(Word2Vec(), SENTENCES, sample_weight=LABELS)
    with pytest.raises(TypeError, match="not its class"):
        check(Word2Vec, SENTENCES)


@cache
def learned_by_heart():
    X = np.eye(3)[LABELS]
    model = LogisticRegression().fit(X, LABELS)
    model.coef_ = 10 * model.coef_
    return model, X, LABELS


FAMILIES = {
    "skip-gram": (word_cases, lambda _: (Word2Vec(sg=1, hs=1), SENTENCES)),
    "subwords": (word_cases, lambda _: (FastText(), SENTENCES)),
    "documents": (word_cases, lambda _: (Doc2Vec(), DOCUMENTS)),
    "texts": (network_cases, lambda _: (TextClassifier(**QUICK), TEXTS, LABELS)),
    "tagger": (network_cases, lambda _: (WindowTagger(**QUICK), SENTENCES, TAGS)),
    "saturated": (network_cases, lambda _: learned_by_heart()),
    "bags": (bag_cases, lambda folder: (supervised(folder, loss="ova"), LINES)),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_one_wrong_entry_of_any_parameter_is_caught(family, tmp_path, monkeypatch):
    """The mistake is a multiple of the gradient, so a gradient of zero would hide it."""
    module, arguments = FAMILIES[family][0], FAMILIES[family][1](tmp_path)
    function = "open_step" if module is network_cases else "take_steps"
    real, names = getattr(module, function), check(*arguments)

    def spoiled(*given, **options):
        step = real(*given, **options)
        for gradient in step.gradients.values():
            sizes = np.abs(gradient).ravel()
            gradient.flat[np.flatnonzero(sizes >= sizes.max() / 3)[-1]] *= 1.05
        return step

    monkeypatch.setattr(module, function, spoiled)
    with pytest.raises(AssertionError) as caught:
        check(*arguments)
    for name in names:
        assert f"the gradient of {name} is off" in str(caught.value)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_wrong_reference_is_caught(family, tmp_path, monkeypatch):
    arguments, real = FAMILIES[family][1](tmp_path), reference.MatMul.backward
    monkeypatch.setattr(reference.MatMul, "backward", lambda *x: [1.01 * g for g in real(*x)])
    with pytest.raises(AssertionError, match="the reference gradient of"):
        check(*arguments)
    monkeypatch.setattr(reference.MatMul, "forward", lambda _, a, b: 1.2 * a @ b + 0.5)
    with pytest.raises(AssertionError, match="the loss is"):
        check(*arguments)


def test_a_step_that_breaks_its_documented_rule_is_caught(tmp_path, monkeypatch):
    monkeypatch.setitem(_word2vec._SIGNS, "cbow_mean", 0)
    with pytest.raises(AssertionError, match=r"the gradient of wv\.vectors is off"):
        check(Word2Vec(), SENTENCES)
    monkeypatch.setattr(_bags, "_MOST_MOVE", 1e9)
    with pytest.raises(AssertionError, match="the gradient of output_matrix is off"):
        check(supervised(tmp_path, loss="ova", lr=1, epoch=20), LINES)


def test_a_relu_at_its_kink_is_no_false_alarm():
    """The unit's input is 0 in float32, and 1e-4 in float64."""
    model = MLPClassifier((1,), learning_rate="linear", max_iter=1).fit(np.eye(2), [0, 1])
    model.coefs_[0][:], model.intercepts_[0][:] = [[1e4], [1e-4]], -1e4
    passes(model, [[1, 1], [2, 0]], [0, 1])


def test_large_features_do_not_saturate_the_check():
    X = rng.normal(1000, 300, (60, 3))
    for seed in range(20):
        case = fastmlp.Perceptron(activation="tanh").__fastmlp_gradient_case__(seed, X, LABELS)
        weights = _checking._informative_weights(case, np.random.default_rng(seed))
        assert np.abs(case.step(weights).gradients["weights0"]).max() > 1
