"""A function as ``tokenize=``."""

import pickle
import threading

import pytest

import fastmlp
from fastmlp import Corpus, Doc2Vec, FastText, LineSentence, TextClassifier, Word2Vec, workflows

TEXTS = ["我爱 北京", "", "北京A\u3000"]
TOKENS = [["我", "爱", "北", "京"], ["北", "京", "A"]]
SMALL = {"min_count": 1, "sample": 0, "vector_size": 4, "workers": 1}


class Characters:
    """Like a real segmenter, it yields spaces, cannot be copied, and serves only one thread."""

    def __init__(self):
        self.lock, self.thread = threading.Lock(), threading.get_ident()

    def cut(self, text):
        assert threading.get_ident() == self.thread
        yield from text


@pytest.fixture
def path(tmp_path):
    (tmp_path / "zh.txt").write_text("\r\n".join(TEXTS), "utf-8-sig", newline="")
    return tmp_path / "zh.txt"


def test_every_source_of_raw_text_is_split(path):
    table = path.with_suffix(".csv")
    table.write_text("id,text\n" + "".join(f"1,{text}\n" for text in TEXTS), "utf-8")
    frame = pytest.importorskip("pandas").DataFrame({"text": TEXTS})
    for source in (TEXTS, path, table, LineSentence(path), frame):
        assert list(Corpus(source, tokenize=Characters().cut, workers=4)) == TOKENS
    assert Corpus(path, tokenize=list).n_sentences == 2
    assert list(Corpus(LineSentence(path, 3, 1), tokenize=list)) == [["我", "爱", "北"], ["京"]]


def test_a_long_line_is_given_whole(path):
    path.write_text("ab " * 1_000_000 + "\nc\n")
    assert list(Corpus(path, tokenize=lambda text: [len(text)], workers=4)) == [[3_000_000], [1]]


def fails_late(text):
    yield "a"
    raise KeyError(text)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (fails_late, ValueError, "raised KeyError"),
        (" ".join, TypeError, "not the str .*split it"),
        (lambda _: None, TypeError, "not the NoneType"),
        (enumerate, TypeError, "not the tuple"),
    ],
)
def test_a_faulty_function_is_blamed_with_the_line(function, error, message, path):
    def tokenize(text):
        return function(text) if "A" in text else list(text)

    with pytest.raises(error, match=f"zh.txt, line 3: the tokenize function .*{message}"):
        Corpus(path, tokenize=tokenize)
    with pytest.raises(error, match=f"index 2: the tokenize function .*{message}"):
        Corpus(TEXTS, tokenize=tokenize)


def test_what_is_not_raw_text_or_a_function_is_refused():
    with pytest.raises(TypeError, match="takes raw text"):
        Corpus(TOKENS, tokenize=list)
    with pytest.raises(ValueError, match="or a function"):
        Corpus(TEXTS, tokenize="jieba")
    with pytest.raises(NotImplementedError, match="tokenize"):
        Doc2Vec(tokenize=list)
    with pytest.raises(ValueError, match="has a tokenize function, but this Corpus"):
        Word2Vec(Corpus(TEXTS, tokenize=True), tokenize=list)


@pytest.mark.parametrize("kind", [Word2Vec, lambda *a, **k: FastText(*a, bucket=10, **k)])
def test_a_loaded_model_never_splits_text_in_another_way(kind, path):
    model = kind(path, tokenize=Characters().cut, checkpoint=path.with_name("run"), **SMALL)
    assert set(model.wv.index_to_key) == set("我爱北京A")
    loss = model.evaluate_loss(path)
    model.save(path.with_name("model"))
    for loaded in (fastmlp.load(path.with_name("model")), pickle.loads(pickle.dumps(model))):
        for source in (path, TEXTS):
            with pytest.raises(ValueError, match=r"set model\.tokenize"):
                loaded.build_vocab(source, update=True)
        assert loaded.evaluate_loss(TOKENS) == loss
        loaded.tokenize = list
        assert loaded.evaluate_loss(path) == loss


def test_a_saved_corpus_tells_its_models_how_it_was_split(path):
    saved, output = path.with_name("corpus"), str(path.with_name("zh.model"))
    Corpus(path, tokenize=list).save(saved)
    assert Word2Vec(saved, tokenize=list, **SMALL).tokenize is list
    workflows.embed([str(saved)], output, **SMALL)
    assert fastmlp.load(output).tokenize == "function"
    with pytest.raises(KeyError):
        workflows.similar(output, "北!")
    with pytest.raises(ValueError, match=r"embeddings=model\.wv"):
        TextClassifier(embeddings=output).fit(["我爱", "北京"] * 5, ["a", "b"] * 5)
