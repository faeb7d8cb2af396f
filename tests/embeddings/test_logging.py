import logging
import re
import subprocess
import sys

import pytest

import fastmlp
from fastmlp import Doc2Vec, FastText, KeyedVectors, Phrases, TaggedDocument, Word2Vec

SMALL = {"vector_size": 8, "epochs": 2, "workers": 1}


@pytest.fixture
def messages(caplog):
    caplog.set_level(logging.INFO, "fastmlp")
    # On a stalled machine, even a tiny corpus takes long enough for a message of progress.
    return lambda: [line for line in caplog.messages if not re.match("(reading|training):", line)]


@pytest.mark.parametrize("kind", [Word2Vec, FastText, Doc2Vec])
def test_each_stage_and_epoch_is_logged(kind, sentences, messages, tmp_path):
    words = f"{sum(map(len, sentences)):,} words"
    if kind is Doc2Vec:
        sentences = [TaggedDocument(sentence, [n]) for n, sentence in enumerate(sentences)]
    model = kind(sentences, **SMALL)
    model.save(path := tmp_path / "{100%}.model")
    fastmlp.load(path)
    speed = r"in [\d.]+ s, [\d,]+ words/s"
    expected = [
        "reading the corpus",
        f"read {words}, 100 distinct, in 1,500 sentences",
        "vocabulary: 100 words, 100 of them new, with min_count=5",
        "training with workers=1, vector_size=8, epochs=2, sg=0, .*",
        f"epoch 1/2: {words} {speed}, loss {model.loss_history[0]:.4f}",
        f"epoch 2/2: {words} {speed}, loss {model.loss_history[1]:.4f}",
        f"trained: {2 * model.corpus_total_words:,} words {speed}",
        re.escape(f"saved {kind.__name__} to {path}"),
        re.escape(f"loaded {kind.__name__} from {path}"),
    ]
    for pattern, line in zip(expected, messages(), strict=True):
        assert re.fullmatch(pattern, line)


def test_phrases_and_other_files_are_logged(sentences, messages, tmp_path):
    phrases = Phrases([*sentences, *[["new", "york"]] * 20]).freeze()
    assert messages()[-1] == f"phrases: {len(phrases.phrasegrams)} score above threshold=10.0"
    model, path = FastText(sentences, bucket=9, **SMALL), tmp_path / "vectors"
    model.wv.save_word2vec_format(path)
    KeyedVectors.load_word2vec_format(path)
    fastmlp.save_facebook_model(model, path)
    fastmlp.load_facebook_vectors(path)
    assert messages()[-4:] == [
        f"saved 100 vectors of size 8 to {path}",
        f"loaded 100 vectors of size 8 from {path}",
        f"saved a fastText model to {path}",
        f"loaded a fastText model from {path}",
    ]


@pytest.mark.parametrize(("delay", "last"), [(0, ["training: 100.0%"]), (1e6, [])])
def test_report_delay_sets_how_often_progress_is_logged(sentences, caplog, delay, last):
    model = Word2Vec(sentences, **SMALL)
    caplog.set_level(logging.INFO, "fastmlp")
    model.train(sentences, report_delay=delay)
    assert re.findall(r"training: [\d.]+%", caplog.text)[-1:] == last


def test_a_message_never_shares_a_line_with_the_bar(sentences, messages, capsys):
    logging.getLogger("fastmlp").addHandler(handler := logging.StreamHandler(sys.stderr))
    try:
        Word2Vec(sentences, progress=True, **SMALL)
    finally:
        logging.getLogger("fastmlp").removeHandler(handler)
    output = capsys.readouterr().err
    assert "%|" in output
    assert set(messages()) <= {line.rpartition("\r")[2] for line in output.split("\n")}


@pytest.mark.parametrize("before", ["", "import logging; logging.basicConfig()"])
def test_nothing_is_logged_by_default(before):
    code = f"{before}\nimport fastmlp; fastmlp.Word2Vec([['a', 'b']] * 9, sample=0)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""
