"""No training text can be read from a saved or pickled text model."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone

import fastmlp
from fastmlp import FastText, TextClassifier, TextEncoder, TextRegressor, WindowTagger, Word2Vec
from fastmlp.pretrained._words import WordSplitter

pytestmark = pytest.mark.filterwarnings("ignore:the model .* no better than guessing")

SECRET = ["quilloby", "vandermast", "owes", "brixwell", "eleventy", "zlotys", "since", "martober"]
SECRET += ["fernacre", "tollgrove", "hushpenny", "marlspike"]
LATER = ["wrenhallow", "dunsprocket"]
TEXTS = ["my invoice refund", "the parcel delayed", "refund the payment", "my parcel van"] * 5
TEXTS += [" ".join(SECRET)]
LABELS = [n % 2 for n in range(len(TEXTS))]
KINDS = ["none", "table", "word2vec", "fasttext", "fasttext-rare", "fasttext-wv", "file", "bin"]


@pytest.fixture(scope="module", params=KINDS)
def embeddings(request, tmp_path_factory):
    """Give each kind of `embeddings`. The word vectors are trained on the very same texts."""
    if request.param == "none":
        return None
    if request.param == "table":
        return request.getfixturevalue("token_table")
    sentences = [text.split() for text in TEXTS]
    options = {"vector_size": 8, "epochs": 1, "workers": 1, "sample": 0}
    if request.param == "word2vec":
        return Word2Vec(sentences, min_count=1, **options)
    least = 1 if request.param == "fasttext-rare" else 2
    model = FastText(sentences, min_count=least, bucket=50, **options)
    path = tmp_path_factory.mktemp("vectors") / "v"
    if request.param == "file":
        model.save(path)
    elif request.param == "bin":
        fastmlp.save_facebook_model(model, path)
    else:
        return model.wv if request.param == "fasttext-wv" else model
    return path


def assert_private(model, path):
    model.save(path)
    copies = [model, fastmlp.load(path)]
    if not isinstance(model, TextEncoder):
        copies.append(fastmlp.Predictor.load(path))
    for data in (path.read_bytes(), *map(pickle.dumps, copies)):
        for encoding in ("utf-8", "utf-32-le"):
            found = [w for w in SECRET + LATER if len(w) > 5 and w.encode(encoding) in data]
            assert not found


@pytest.mark.parametrize("features", ["tfidf", "embeddings"])
@pytest.mark.parametrize("kind", [TextClassifier, TextRegressor])
def test_a_text_model_holds_no_words(embeddings, kind, features, tmp_path):
    options = {"hidden_layer_sizes": (8,), "max_iter": 1, "random_state": 0}
    model = kind(features, embeddings=embeddings, **options).fit(TEXTS, LABELS)
    model.predict(LATER)
    assert_private(model, path := tmp_path / "m")
    assert_private(model.partial_fit(LATER, [0, 1]), path)
    assert_private(model.compress(0.98e-6 * path.stat().st_size), path)


def test_the_pooled_vector_of_a_lone_text_is_not_kept(token_table):
    model = TextClassifier(embeddings=token_table).fit(TEXTS, [*LABELS[:-1], 2])
    assert model._progress["summary"]["vectors"].any(axis=1).tolist() == [True, True, False, False]


def test_a_tagger_holds_no_words(embeddings, tmp_path):
    sentences = [text.split() for text in TEXTS]
    tags = [["B-X", *["O"] * (len(own) - 1)] for own in sentences]
    model = WindowTagger(embeddings=embeddings, max_iter=1).fit(sentences, tags)
    model.extract(" ".join(LATER))
    assert_private(model, tmp_path / "m")


def test_a_fitted_encoder_holds_no_words(embeddings, tmp_path):
    encoder = TextEncoder(embeddings or Word2Vec([["my", "the", *SECRET]] * 5, sample=0).wv).fit(
        TEXTS
    )
    expected = encoder.encode(TEXTS + LATER)
    assert_private(encoder, tmp_path / "m")
    for other in (fastmlp.load(tmp_path / "m"), pickle.loads(pickle.dumps(encoder))):
        assert np.array_equal(other.encode(TEXTS + LATER), expected)


@pytest.mark.parametrize("least", [1, 2])
@pytest.mark.parametrize("kind", [TextClassifier, TextEncoder])
def test_guessed_words_are_not_in_their_texts_order(kind, least, tmp_path):
    def places(secret):
        texts = [*TEXTS[:-1], " ".join(secret)]
        vectors = FastText([text.split() for text in texts], min_count=least, bucket=50, sample=0)
        kind(embeddings=vectors).fit(texts, LABELS).save(tmp_path / "m")
        data = (tmp_path / "m").read_bytes()
        return [data.find(guess.tobytes()) for guess in WordSplitter.of(SECRET).hashes]

    forwards, backwards = places(SECRET), places(SECRET[::-1])
    # An encoder holds only the vocabulary, and makes other words from their subwords.
    assert (min(forwards) > 0) == (kind is TextClassifier or least == 1)
    assert np.argsort(forwards).tolist() == np.argsort(backwards).tolist()


def test_a_word_seen_once_keeps_the_vector_of_its_subwords(tmp_path):
    vectors = FastText([text.split() for text in TEXTS], min_count=2, bucket=50, sample=0)
    TextClassifier(embeddings=vectors).fit(TEXTS, LABELS).save(tmp_path / "m")
    pool = fastmlp.load(tmp_path / "m")._predictor.featurizer.pool
    assert pool.vectors([SECRET[0], LATER[0]]).any(axis=1).tolist() == [True, False]


@pytest.mark.parametrize("kind", [TextClassifier, TextEncoder])
def test_only_a_fitted_models_pickle_loses_the_vectors(kind):
    vectors = Word2Vec([text.split() for text in TEXTS], min_count=1, sample=0).wv
    model = pickle.loads(pickle.dumps(kind(embeddings=vectors))).fit(TEXTS, LABELS)
    for other in (copy.copy(model), copy.deepcopy(model), clone(model)):
        assert other.fit(TEXTS, LABELS).embeddings.index_to_key == vectors.index_to_key
    with pytest.raises(ValueError, match="set embeddings= again"):
        clone(pickle.loads(pickle.dumps(model))).fit(TEXTS, LABELS)
