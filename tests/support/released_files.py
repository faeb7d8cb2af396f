"""Records the files and pickles of a release, with the answers that they give.

To record a release, run ``python -m tests.support.released_files tests/saved/NAME`` in its built
checkout. A folder is written once and never again. Only public names are used, so `answers`
can ask any later release the same questions.
"""

import inspect
import json
import os
import pickle
import shutil
import sys
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import fastmlp
from fastmlp import reference
from tests.support import fasttext_files

MODULES = ["fastmlp", "fastmlp.io", "fastmlp.sparse", "fastmlp.reference", "fastmlp.fasttext"]
TEXTS = ["lost my card", "my card is stolen", "send money to New York", "New York money fee"] * 3
LABELS = ["card", "card", "transfer", "transfer"] * 3
SENTENCES = [text.split() for text in TEXTS]
TAGS = [[{"New": "B-LOC", "York": "I-LOC"}.get(word, "O") for word in own] for own in SENTENCES]
DOCUMENTS = [fastmlp.TaggedDocument(own, [n % 4]) for n, own in enumerate(SENTENCES)]
X, Y = np.arange(60).reshape(20, 3) % 7 / 7, np.arange(20) % 3
QUESTIONS = ["Lost my café cards, the van", "send 50 € to New York", "猫" * 9 + " van my card"]
# A Predictor has these methods, and refuses them for these tasks.
NOT_SERVED = {
    ("regress", "predict_proba"),
    ("regress", "decision_function"),
    ("tag", "decision_function"),
}
VECTOR_OPTIONS = {"vector_size": 4, "min_count": 1, "sample": 0, "epochs": 3, "workers": 1}
CHECKPOINTS = {
    "checkpoint-word2vec": ("Word2Vec", SENTENCES, {"sg": 1}),
    "checkpoint-tree": ("Word2Vec", SENTENCES, {"hs": 1, "negative": 0}),
    "checkpoint-sums": ("Word2Vec", SENTENCES, {"add_outputs": True}),
    "checkpoint-replicas": ("Word2Vec", SENTENCES, {"deterministic": True, "workers": 2}),
    "checkpoint-fasttext": ("FastText", SENTENCES, {"bucket": 20}),
    "checkpoint-doc2vec": ("Doc2Vec", DOCUMENTS, {}),
}


def with_columns(texts):
    """Return rows that have a number and a category beside each text."""
    return [{"text": own, "size": len(own), "short": len(own) < 18} for own in texts]


def with_features(sentences):
    """Return tokens that have features of the user's own."""
    return [[{"word": word, "size": len(word) / 5} for word in own] for own in sentences]


def write_inputs():
    """Write the files that some objects name, in the current folder."""
    Path("lines").mkdir()
    Path("lines", "a.txt").write_text("lost my card\nsend money abroad\n")


def train_with_checkpoint(name, **more):
    kind, text, options = CHECKPOINTS[name]
    return getattr(fastmlp, kind)(text, checkpoint=name, **VECTOR_OPTIONS | options | more)


def fit(estimator):
    """Fit an estimator on the data that suit its class, and return it."""
    name = type(estimator).__name__
    if name == "WindowTagger":
        return estimator.fit(SENTENCES, TAGS)
    if name in ("TextClassifier", "TextEncoder") or name.endswith("Vectorizer"):
        return estimator.fit(TEXTS, LABELS)
    if name == "TextRegressor":
        return estimator.fit(TEXTS, list(map(len, SENTENCES)))
    return estimator.fit(X, Y)


def plain(value):
    """Return a value as JSON holds it. Of any other object, only the name is kept."""
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float):
        return float(f"{value:.6g}") if np.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    return getattr(value, "__name__", type(value).__name__)


def _attributes(one, names):
    return {name: getattr(one, name) for name in names if hasattr(one, name)}


def _vector_answers(wv):
    found = {"keys": wv.index_to_key, "vectors": wv.vectors, "attributes": wv.expandos}
    if isinstance(wv, fastmlp.FastTextKeyedVectors) and len(wv):
        found |= {"unseen": wv["cards"], "own rows": wv.vectors_vocab}
    return found


def _embedding_answers(model):
    names = ["sg", "hs", "window", "epochs", "alpha", "corpus_count", "loss_history"]
    found = _attributes(model, [*names, "syn1", "syn1neg"]) | {"wv": _vector_answers(model.wv)}
    found["raw_vocab"] = model.raw_vocab or {}
    if isinstance(model, fastmlp.Doc2Vec):
        found["dv"] = _vector_answers(model.dv)
    return found


def _model_answers(model):
    """Ask an estimator or a Predictor."""
    name, task = type(model).__name__, getattr(model, "task", None)
    found = {}
    if task is None:
        # A pickle may leave out vectors that were given as an object.
        found["settings"] = model.get_params(deep=False)
        found["settings"].pop("embeddings", None)
        found["settings"].pop("teacher", None)
        try:
            check_is_fitted(model)
        except NotFittedError:
            return found
    if name == "WindowTagger" or task == "tag":
        inputs = [text.split() for text in QUESTIONS]
        try:
            found["spans"] = [answers(span) for span in model.extract(QUESTIONS[1])]
        except ValueError:
            # A tagger that learned features refuses raw text.
            inputs = with_features(inputs)
    elif getattr(model, "origin_", {}).get("numeric"):
        inputs = with_columns(QUESTIONS)
    elif task or name.startswith("Text") or name.endswith("Vectorizer"):
        inputs = QUESTIONS
    else:
        inputs = X[:3]
    for method in ("predict", "predict_proba", "decision_function", "transform"):
        if hasattr(model, method) and (task, method) not in NOT_SERVED:
            found[method] = getattr(model, method)(inputs)
    names = ["classes_", "threshold_", "span_types_", "origin_", "settings_", "loss_curve_"]
    return found | _attributes(model, [*names, "n_iter_", "vocabulary_", "idf_"])


def _fasttext_answers(model):
    found = {"words": model.words, "labels": model.labels, "vector": model["cards"]}
    if model.labels != model.words:
        found["predict"] = model.predict(QUESTIONS, k=2)
    return found | {"line": model.get_sentence_vector(QUESTIONS[0]), "n_jobs": model.n_jobs}


def _answers_of(one):
    if isinstance(one, fastmlp.KeyedVectors):
        return _vector_answers(one)
    if isinstance(one, fastmlp.Word2Vec):
        return _embedding_answers(one)
    if isinstance(one, fastmlp.Predictor) or hasattr(one, "get_params"):
        return _model_answers(one)
    if isinstance(one, fastmlp.fasttext.FastText._FastText):
        return _fasttext_answers(one)
    if isinstance(one, fastmlp.Phrases) and callable(one.scoring):
        return {"vocab": one.vocab}
    if isinstance(one, fastmlp.Phrases | fastmlp.FrozenPhrases):
        return {"joined": one[SENTENCES[2]], **_attributes(one, ["threshold", "vocab"])}
    if isinstance(one, fastmlp.Corpus):
        return {"sentences": list(one), "counts": one.most_common()}
    if isinstance(one, fastmlp.CallbackAny2Vec):
        return one.on_epoch_end(None)
    if isinstance(one, reference.Node):
        one.backward()
        return one.value
    if isinstance(one, reference.Gate):
        return one.forward(*[X[:3]] * len(inspect.signature(one.forward).parameters))
    if isinstance(one, Exception):
        kinds = [kind.__name__ for kind in type(one).__mro__ if kind.__module__ == "builtins"]
        return {"message": str(one), "kinds": sorted(kinds)}
    if isinstance(one, tuple):
        return _attributes(one, [*one._fields, "confidence"])
    if isinstance(one, Mapping):
        return one
    return one(QUESTIONS[0]) if callable(one) else list(one)


def answers(one):
    """Return what an object says, as plain data."""
    if isinstance(one, list):
        return list(map(answers, one))
    return plain({"class": type(one), "answers": _answers_of(one)})


def public_callables():
    """Return each public class and function, by its path. A pickle holds those by reference."""
    modules = map(import_module, MODULES)
    named = {f"{m.__name__}.{name}": getattr(m, name) for m in modules for name in m.__all__}
    return {path: value for path, value in named.items() if callable(value)}


def _embeddings():
    for kind, text in (("Word2Vec", SENTENCES), ("FastText", SENTENCES), ("Doc2Vec", DOCUMENTS)):
        options = VECTOR_OPTIONS | ({"bucket": 20} if kind == "FastText" else {})
        make, name = getattr(fastmlp, kind), kind.lower()
        yield f"{name}-unfitted", make(**options)
        yield name, make(text, **options)
        yield f"{name}-tree", make(text, hs=1, negative=0, **options)
    yield "word2vec-fast", fastmlp.Word2Vec(SENTENCES, preset="fast", **VECTOR_OPTIONS)
    yield "word2vec-tokenized", fastmlp.Word2Vec(iter(TEXTS), tokenize=True, **VECTOR_OPTIONS)
    (counted := fastmlp.Word2Vec(**VECTOR_OPTIONS)).build_vocab(SENTENCES, keep_raw_vocab=True)
    yield "word2vec-counted", counted
    named = [fastmlp.TaggedDocument(*pair) for pair in zip(SENTENCES, zip(LABELS), strict=True)]
    yield "doc2vec-dbow", fastmlp.Doc2Vec(named, dm=0, **VECTOR_OPTIONS)
    yield "doc2vec-concat", fastmlp.Doc2Vec(named, dm_concat=1, window=1, **VECTOR_OPTIONS)
    yield "vectors-empty", fastmlp.KeyedVectors(2)
    (vectors := fastmlp.KeyedVectors(3)).add_vectors(["card", "猫", 7], X[:3])
    vectors.set_vecattr("card", "kind", "noun")
    vectors.set_vecattr("猫", "weight", 0.5)
    yield "vectors", vectors
    yield "fasttextvectors-empty", fastmlp.FastTextKeyedVectors(2, 3, 4, 20)
    subwords = fastmlp.FastText(SENTENCES, bucket=20, **VECTOR_OPTIONS)
    yield "fasttextvectors", subwords.wv
    fastmlp.save_facebook_model(subwords, "words.bin")
    yield "fasttextvectors-facebook", fastmlp.load_facebook_vectors("words.bin", mmap="r")
    yield "fasttext-facebook", fastmlp.load_facebook_model("words.bin")


def _scorer(worda_count, wordb_count, bigram_count, len_vocab, min_count, corpus_word_count):
    return bigram_count


def _text():
    yield "phrases-unfitted", fastmlp.Phrases()
    phrases = fastmlp.Phrases(SENTENCES, min_count=1, threshold=1, connector_words=["to"])
    yield from (("phrases", phrases), ("frozenphrases", phrases.freeze()))
    yield "phrases-npmi", fastmlp.Phrases(SENTENCES, min_count=1, threshold=0.8, scoring="npmi")
    yield "phrases-parts", [phrases.vocab, phrases[SENTENCES[:3]], phrases.freeze()[SENTENCES[:3]]]
    # gensim's file names a scoring function, which is not loaded. A stand-in takes its place.
    import_module("gensim.models").Phrases(SENTENCES, scoring=_scorer).save("gensim.model")
    yield "phrases-function", fastmlp.load("gensim.model")
    yield "corpus", fastmlp.Corpus([["the", "猫", 7], ["the", "7"]])
    yield "corpus-tokenized", fastmlp.Corpus(iter(TEXTS[:5]), tokenize=True, min_count=2)
    readers = [fastmlp.LineSentence, fastmlp.Text8Corpus, fastmlp.TaggedLineDocument]
    yield (
        "readers",
        [*(kind("lines/a.txt") for kind in readers), fastmlp.PathLineSentences("lines")],
    )
    yield "helpers", [DOCUMENTS[0], fastmlp.CallbackAny2Vec()]


def _estimators():
    small = {"hidden_layer_sizes": (3,), "max_iter": 20, "random_state": 0}
    estimators = {
        "mlpclassifier": fastmlp.MLPClassifier(normalization="batch", **small),
        "mlpregressor": fastmlp.MLPRegressor(solver="lbfgs", **small),
        "logisticregression": fastmlp.LogisticRegression(C=10),
        "perceptron": fastmlp.Perceptron(),
        "multinomialnb": fastmlp.MultinomialNB(),
        "bernoullinb": fastmlp.BernoulliNB(binarize=0.4),
        "countvectorizer": fastmlp.CountVectorizer(binary=True),
        "countvectorizer-function": fastmlp.CountVectorizer(analyzer=fastmlp.simple_preprocess),
        "tfidfvectorizer": fastmlp.TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 1)),
        "tfidftransformer": fastmlp.TfidfTransformer(sublinear_tf=True),
    }
    for name, estimator in estimators.items():
        yield f"{name}-unfitted", estimator
        yield name, fit(estimator)
    yield "mlpclassifier-labels", fastmlp.MLPClassifier(**small).fit(X, (X > 0.4).astype(int))
    yield "mlpregressor-continued", fastmlp.MLPRegressor(**small).partial_fit(X, X[:, :2])
    functions = []
    for options in (
        {},
        {"strip_accents": "unicode", "analyzer": "char"},
        {"token_pattern": "[a-z]+"},
    ):
        own = fit(fastmlp.CountVectorizer(**options))
        functions += [own.build_analyzer(), own.build_tokenizer(), own.build_preprocessor()]
    yield "analyzers", functions


def _text_models():
    from tests.support.token_tables import make, table

    small = {"hidden_layer_sizes": (3,), "max_iter": 10, "random_state": 0}
    text, tagger = small | {"max_features": 40}, small | {"vector_size": 2, "window": 0}
    tagger |= {"max_iter": 100, "learning_rate_init": 0.03}
    words = fastmlp.Word2Vec(SENTENCES, **VECTOR_OPTIONS).wv
    subwords = fastmlp.FastText(SENTENCES[:4], bucket=20, **VECTOR_OPTIONS | {"min_count": 2})
    rows = np.ascontiguousarray(table()[:, :3])
    make(Path("table"), tensors={"embeddings": rows}, config={"max_length": 8})
    models = {
        "textclassifier": fastmlp.TextClassifier(**text),
        "textclassifier-words": fastmlp.TextClassifier(embeddings=words, **text),
        "textregressor": fastmlp.TextRegressor(**text),
        "windowtagger": fastmlp.WindowTagger(**tagger),
        "textencoder-words": fastmlp.TextEncoder(words),
        "textencoder-subwords": fastmlp.TextEncoder(subwords),
        "textencoder-table": fastmlp.TextEncoder("table"),
    }
    for name, model in models.items():
        if isinstance(model, fastmlp.TextEncoder):
            model.encode(TEXTS)  # It has then read its table.
        yield f"{name}-unfitted", model
        yield name, fit(model)
    more = {
        "textclassifier-subwords": fastmlp.TextClassifier(embeddings=subwords, **text),
        "textclassifier-table": fastmlp.TextClassifier(embeddings="table", **text),
        "textclassifier-pooled": fastmlp.TextClassifier("embeddings", vector_size=3, **text),
        "textregressor-pooled": fastmlp.TextRegressor("embeddings", embeddings=subwords, **text),
        "windowtagger-words": fastmlp.WindowTagger(embeddings=words, crf=False, **tagger),
        "windowtagger-table": fastmlp.WindowTagger(embeddings="table", **tagger),
    }
    for name, model in more.items():
        yield name, fit(model)
    for name in ("textclassifier", "textregressor", "windowtagger", "textclassifier-table"):
        (models | more)[name].save(f"{name}.model")
        yield f"predictor-{name}", fastmlp.Predictor.load(f"{name}.model", "r", n_jobs=2)
    lists = [[label, "urgent"] if label == "card" else [label] for label in LABELS]
    yield "textclassifier-lists", fastmlp.TextClassifier(**text).fit(TEXTS, lists)
    matrix = [[int("card" in own), int("my" in own or "fee" in own), 1] for own in TEXTS]
    yield "textclassifier-matrix", fastmlp.TextClassifier(**text).fit(TEXTS, np.array(matrix))
    yield "textregressor-targets", fastmlp.TextRegressor(**text).fit(TEXTS, X[: len(TEXTS)])
    Path("t.csv").write_text("body,team\n" + "".join(map("{},{}\n".format, TEXTS, LABELS)))
    yield "textclassifier-file", fastmlp.TextClassifier(**text).fit_file("t.csv", "body", "team")
    frame = import_module("pandas").DataFrame(with_columns(TEXTS))
    yield "textclassifier-columns", fastmlp.TextClassifier(**text).fit(frame, LABELS)
    yield (
        "windowtagger-features",
        fastmlp.WindowTagger(**tagger).fit(with_features(SENTENCES), TAGS),
    )
    soft = [[0.8, 0.2] if label == "card" else [0.3, 0.7] for label in LABELS]
    yield "textclassifier-soft", fastmlp.TextClassifier(**text).fit(TEXTS, soft)
    taught = fastmlp.TextEncoder(words, teacher=fastmlp.TextEncoder(subwords).encode)
    yield (
        "textencoder-taught",
        taught.fit([f"{a} {b} {n}" for a in TEXTS[:4] for n, b in enumerate(TEXTS)]),
    )
    continued = fit(fastmlp.TextClassifier(**text)).partial_fit(["reset password"], ["login"])
    yield "textclassifier-continued", continued
    for name, given in (("", None), ("-words", words)):
        model = fit(fastmlp.TextClassifier(embeddings=given, **small))
        model.save("whole.model")
        yield (
            f"textclassifier{name}-compressed",
            model.compress(6e-7 * os.path.getsize("whole.model")),
        )
    lengths = [list(map(len, own)) for own in SENTENCES]
    yield (
        "windowtagger-numbers",
        fastmlp.WindowTagger(**tagger | {"window": 1}).fit(SENTENCES, lengths),
    )
    model = models["windowtagger"]
    yield "spans", [*model.extract(QUESTIONS[1]), *model.tokenize("my card")[0]]


def _fasttext_models():
    kinds = ("softmax", "hs-pruned", "ova", "ns-quantised", "skipgram")
    for kind, data in zip(kinds, fasttext_files.SEEDS, strict=True):
        Path(f"{kind}.bin").write_bytes(fasttext_files.expanded(data))
        model = fastmlp.fasttext.load_model(f"{kind}.bin", n_jobs=2, mmap=kind == "ova")
        answers(model)  # A model that has been used has more attributes.
        yield f"binding-{kind}", model
    yield "binding-unused", fastmlp.fasttext.load_model("softmax.bin")
    Path("t.txt").write_text("".join(map("__label__{} {}\n".format, LABELS, TEXTS)))
    options = {"dim": 2, "wordNgrams": 2, "bucket": 300, "thread": 1, "verbose": 0}
    yield "binding-trained", (trained := fastmlp.fasttext.train_supervised("t.txt", **options))
    trained.quantize()
    yield "binding-trained-quantised", trained


def _others():
    plain_gates = ("Add", "Multiply", "MatMul", "Sum", "Logistic", "Tanh", "ReLU")
    gates = [getattr(reference, name)() for name in plain_gates]
    gates += [reference.Reshape((9,)), reference.Dropout(X[:3] > 0.3, 0.5), reference.Normalize(1)]
    losses = (reference.SigmoidCrossEntropy, reference.SquaredError, reference.PoissonDeviance)
    gates += [reference.SoftmaxCrossEntropy(Y[:3]), *(kind(X[3:6]) for kind in losses)]
    yield "reference", [*gates, (reference.Node(2) + reference.Node(3)) * reference.Node(4)]
    # A worker process sends its errors back as pickles.
    Path("cut.txt").write_text("2 2\na 1 2\n")
    errors = []
    for call in (
        lambda: fastmlp.Word2Vec(window="5"),
        lambda: fastmlp.Word2Vec([["rare"]]),
        lambda: fastmlp.KeyedVectors(2).n_similarity([], []),
        lambda: fastmlp.KeyedVectors.load_word2vec_format("cut.txt"),
    ):
        try:
            call()
        except ValueError as error:
            errors.append(error)
    yield "errors", errors


class _KeepsCheckpoint(fastmlp.CallbackAny2Vec):
    """Copies the checkpoint as it stands when the last epoch begins."""

    def __init__(self, name, path):
        self.name, self.path = name, path

    def on_epoch_begin(self, model):
        if os.path.exists(self.name):
            shutil.copyfile(self.name, self.path)


def record(folder):
    """Write everything into a new folder."""
    folder.mkdir()
    write_inputs()
    for group in (_embeddings, _text, _estimators, _text_models, _fasttext_models, _others):
        for name, one in group():
            if not isinstance(one, fastmlp.Corpus):
                (folder / f"{name}.pickle").write_bytes(pickle.dumps(one))
            # A file holds no function, and no vectorizer that is unfitted.
            if hasattr(one, "save") and not name.endswith("function"):
                with suppress(NotFittedError):
                    one.save(folder / f"{name}.model")
    for name in CHECKPOINTS:
        callback = _KeepsCheckpoint(name, folder / f"{name}.model")
        train_with_checkpoint(name, checkpoint_seconds=1e-9, callbacks=[callback])
    said = {}
    for path in sorted(folder.iterdir()):
        found = answers(opened(path))
        assert said.setdefault(path.stem, found) == found, f"{path.stem}: its two forms differ"
    lines = [f'"{name}": {json.dumps(own, separators=(",", ":"))}' for name, own in said.items()]
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    (folder / "public-names.pickle").write_bytes(pickle.dumps(public_callables()))


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else fastmlp.load(path)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    destination = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # so that no file holds a path of this machine
        record(destination)
