"""fastmlp.fasttext beside fastText's own binding, and beside the reference."""

import gzip
import json
import pickle
import struct
import subprocess
import sys

import fasttext as binding
import numpy as np
import pytest

from fastmlp import fasttext
from fastmlp.inference import _fasttext_predictor as _fasttext
from fastmlp.io._formats.fasttext_model import read_fasttext_model
from fastmlp.reference._fasttext import FeatureSettings, probabilities
from tests.fasttext.cases import MODELS, TEXTS, TRAINING, labelled_lines
from tests.support.fasttext_files import expanded, tiny


@pytest.mark.parametrize("name", MODELS)
def test_labels_and_probabilities_are_fasttexts(made, name):
    ours, theirs = fasttext.load_model(made(name)), binding.load_model(made(name))
    is_stepped, stepped_apart = name.startswith(("ova", "ns")), 0
    for k, threshold in [(1, 0.0), (4, 0.0), (-1, 0.02), (-1, 0.0)]:
        for text in TEXTS:
            (labels, shares), wanted = (m.predict(text, k, threshold) for m in (ours, theirs))
            assert (type(labels), shares.dtype) == (tuple, wanted[1].dtype)
            np.testing.assert_allclose(shares, wanted[1], 0, 1 / 128 if is_stepped else 1e-5)
            if is_stepped and np.abs(shares - wanted[1]).max(initial=0) > 1e-6:
                stepped_apart += 1  # Rounding put a score on the table's next step.
            elif (k, threshold) == (-1, 0) and not is_stepped:
                assert set(labels) == set(wanted[0])  # The least differ only by rounding.
            else:
                assert labels == wanted[0]
    assert stepped_apart < 5


@pytest.mark.peer_vectors
@pytest.mark.parametrize("name", MODELS)
def test_vectors_dictionary_and_scores_are_fasttexts(made, name):
    ours, theirs = fasttext.FastText._FastText(made(name)), binding.load_model(made(name))
    for text in TEXTS:
        for method in ("get_sentence_vector", "get_word_vector"):
            found, wanted = (getattr(model, method)(text) for model in (ours, theirs))
            assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
            np.testing.assert_allclose(found, wanted, atol=1e-5)
    for ask in (
        lambda model: (model.words, model.labels, model.get_dimension(), model.is_quantized()),
        lambda model: (model.get_words(True), model.get_labels(include_freq=True)),
        lambda model: [(model.get_word_id(word), word in model) for word in ("猫7", "none")],
        lambda model: [model.get_label_id(label) for label in (model.labels[9], "none")],
        lambda model: [model.test(f"{made(name)}.txt", *own) for own in [(), (30,), (-1, 0.9)]],
    ):
        np.testing.assert_equal(ask(ours), ask(theirs))
    np.testing.assert_allclose(ours["</s>"], theirs["</s>"], 1e-6)
    np.testing.assert_allclose(ours.get_input_matrix()[17], theirs.get_input_vector(17), 1e-6)


@pytest.mark.parametrize("name", ["softmax.ftz", "hs", "hs.ftz", "ova", "ova.ftz", "ns"])
@pytest.mark.parametrize("as_stored", [False, True])
def test_the_kernels_match_the_reference(made, target, name, as_stored, monkeypatch):
    monkeypatch.setattr(_fasttext, "_DECODED_BYTES", 0 if as_stored else 1 << 26)
    model, file = fasttext.load_model(made(name), mmap=as_stored), read_fasttext_model(made(name))
    own, kept = file.arguments, None if file.pruned is None else file.pruned.tolist()
    lengths = range(own.minn, own.maxn + 1)
    features = FeatureSettings(file.words, file.labels, own.bucket, lengths, own.word_ngrams, kept)
    inputs, outputs = model.get_input_matrix().astype(float), model.get_output_matrix()
    for text in TEXTS[::4]:
        vector = inputs[features.text_rows(text.encode())].mean(axis=0)
        np.testing.assert_allclose(model.get_sentence_vector(text), vector, atol=1e-6)
        # The sigmoid has steps, and a score that lies on one may be rounded to either side.
        nearby = (outputs @ vector + error for error in (-1e-5, 1e-5))
        low, high = np.sort([probabilities(own.loss, one, file.label_counts) for one in nearby], 0)
        labels, shares = model.predict(text, 7)
        chosen = list(map(model.get_label_id, labels))
        np.testing.assert_allclose(shares, shares.clip(low[chosen], high[chosen]), atol=1e-5)
        assert np.sort(low)[-len(labels) - 1] <= shares[-1] + 1e-5


def test_lists_threads_and_pickles_give_each_text_its_own_answer(made, monkeypatch):
    monkeypatch.setattr(_fasttext, "_SLICE_CHARACTERS", 1000)
    model = fasttext.load_model(made("hs.ftz"), n_jobs=3)
    wanted = [model.predict(text, 3) for text in TEXTS]
    for own, texts in [
        (model, TEXTS),
        (pickle.loads(pickle.dumps(model)), np.array(TEXTS, object)),
    ]:
        labels, shares = own.predict(texts, 3)
        assert labels == [list(labels) for labels, _ in wanted]
        np.testing.assert_equal(shares, [shares for _, shares in wanted])
    assert shares[0].dtype == np.float32
    assert model.predict([]) == ([], [])


def test_a_vector_is_the_same_after_the_tokens_seen_are_forgotten(write):
    model = fasttext.load_model(write(tiny(dim=4000)))  # so that about a thousand fill the memory
    texts = [" ".join(f"w{n}" for n in range(start, start + 700)) for start in range(0, 3000, 500)]
    first = [model.get_sentence_vector(text) for text in texts]
    np.testing.assert_equal([model.get_sentence_vector(text) for text in texts[::-1]], first[::-1])


@pytest.mark.peer_vectors
@pytest.mark.parametrize("maxn", [0, 5])
def test_unsupervised_vectors_are_fasttexts(write, maxn):
    lines = write(labelled_lines("topic"), "a.txt")
    theirs = binding.train_unsupervised(str(lines), dim=6, maxn=maxn, bucket=99, **TRAINING)
    theirs.save_model(str(lines.with_suffix(".bin")))
    ours = fasttext.load_model(lines.with_suffix(".bin"))
    assert ours.labels == ours.words == theirs.words
    np.testing.assert_equal(ours.get_output_matrix(), theirs.get_output_matrix())
    for text in TEXTS:
        np.testing.assert_allclose(ours[text], theirs[text], atol=1e-5)
        found, wanted = (model.get_sentence_vector(text) for model in (ours, theirs))
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(found, wanted, atol=1e-5)
    with pytest.raises(ValueError, match="word vectors, and predicts no labels"):
        ours.predict("w1")


@pytest.mark.parametrize(
    "settings",
    [
        {"version": 11},
        {"loss": 1, "counts": [1]},
        {"loss": 1, "counts": [0] * 300},
        {"words": [b"a", b"__label__word"], "bucket": 0, "maxn": 0, "word_ngrams": 1},
        {"quantised": True, "pairs": []},
    ],
)
def test_unusual_files_agree_with_fasttext(write, settings):
    path, lines = write(expanded(tiny(**settings))), write("__label__0 b\n__label__1 a\n", "lines")
    ours, theirs = fasttext.load_model(path), binding.load_model(str(path))
    for text in ("", "a é b", "b", "__label__word"):
        (labels, shares), wanted = (model.predict(text, 3) for model in (ours, theirs))
        assert labels == wanted[0]
        np.testing.assert_allclose(shares, wanted[1], atol=1e-6)
    assert ours.test(lines) == theirs.test(str(lines))


def test_test_reads_files_as_people_save_them(trained, write):
    model, theirs = fasttext.load_model(trained[0]), binding.load_model(str(trained[0]))
    text, wanted = trained[1].read_text(), theirs.test(str(trained[1]), 2)
    for data in (gzip.compress(text.encode()), text.encode("utf-16"), text.encode("utf-8-sig")):
        assert model.test(write(data), 2) == wanted
    assert model.test(write(text.replace("\n", "\r\n\r\nno label\r\n")), 2) == wanted
    scores = model.test_label(write("__label__login password\n__label__login refund\n"))
    assert scores["__label__login"] == {"precision": 1, "recall": 0.5, "f1score": 2 / 3}
    np.testing.assert_equal(list(scores["__label__billing"].values()), [0, np.nan, 0])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.predict("a\nb"), ValueError, "one line"),
        (lambda m: m.predict(["a", "b\n"]), ValueError, "row 1 must be one line"),
        (lambda m: m.predict(["a", None]), ValueError, "row 1 is None"),
        (lambda m: m.predict(b"a"), TypeError, "not a bytes"),
        (lambda m: m.predict("a", 0), ValueError, "k, unless -1, must be at least 1"),
        (lambda m: m.predict("a", 1, np.nan), ValueError, "threshold"),
        (lambda m: m.get_word_vector(3), TypeError, "word must be a str"),
        (lambda m: m.get_sentence_vector("a\n"), ValueError, "one line"),
        (lambda m: m.words, UnicodeDecodeError, "on_unicode_error='replace'"),
        (lambda m: m.get_nearest_neighbors("a", -1), ValueError, "k must be at least 0"),
        (lambda m: m.get_analogies("a", 1, "b"), TypeError, "word must be a str"),
        (lambda m: m.get_input_vector(8), ValueError, "ind must be from 0 to 7"),
        (lambda m: m.get_line("a\nb"), ValueError, "one line"),
        (lambda m: m.get_line(["a", "\n"]), ValueError, "row 1 must be one line"),
        (lambda m: m.save_model(None), TypeError, "path must be a str or a path"),
        (lambda m: m.f, AttributeError, "its settings are attributes"),
        (lambda m: m.lr, AttributeError, "file does not hold that setting"),
        (lambda m: fasttext.skipgram, AttributeError, "use train_unsupervised"),
        (lambda m: fasttext.util.download_model, AttributeError, "give load_model the path"),
        (lambda m: type(m)("a", args=1), NotImplementedError, "args"),
        (lambda m: type(m)("a", n_jobs=0), ValueError, "n_jobs"),
    ],
)
def test_refusals(write, call, error, message):
    with pytest.raises(error, match=message):
        call(fasttext.load_model(write(tiny([b"caf\xe9"]))))


def test_models_that_cannot_be_used(write):
    with pytest.raises(ValueError, match="has b'a' twice"):
        fasttext.load_model(write(tiny([b"a", b"b", b"a"])))
    with pytest.raises(ValueError, match="dim must be from 1 to 16,384"):
        fasttext.load_model(write(tiny(dim=16_385)))
    for loss in (1, 3, 4):
        # The weights are finite, and their products are not.
        weights = struct.pack("<f", 3e38)
        whole = tiny(loss=loss)
        path = write(whole[:-173] + weights * 30 + whole[-53:-36] + weights * 9, f"{loss}.bin")
        model = fasttext.load_model(path)
        with pytest.raises(ValueError, match="its weights give nan or infinity"):
            model.predict("a")


def test_it_needs_neither_scipy_nor_scikit_learn(trained):
    code = "import sys, fastmlp; fastmlp.fasttext.load_model(sys.argv[1]).predict(['a'])\n"
    code += "assert not {'scipy', 'sklearn'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code, trained[0]], check=True)


def test_predict_command(run, trained, write, tmp_path):
    assert (
        run("predict", trained[0], write("refund\nparcel\n", "a.txt"))[1] == "billing\nshipping\n"
    )
    table = write('id,text\n1,"my\npassword"\n')
    assert run("predict", trained[0], table, "-k", 2, "-o", "out.jsonl")[0] == 0
    row = json.loads((tmp_path / "out.jsonl").read_text())
    wanted = binding.load_model(str(trained[0])).predict("my password")[1][0]
    assert (row["label"], row["confidence"]) == ("login", pytest.approx(wanted, abs=1e-6))
    assert "(--explain) does not apply" in run("predict", trained[0], table, "--explain")[2]


def test_predict_command_keeps_a_row_with_no_answer(run, write, tmp_path):
    model, lines = write(tiny([b"a"], bucket=0), "a.bin"), write("b\na\n", "a.txt")
    assert run("predict", model, lines)[1].startswith("\n")
    assert run("predict", model, lines, "-k", 2, "-o", "out.csv")[0] == 0
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "b,,,,"


def test_evaluate_and_info_commands(run, made, trained, tmp_path):
    result = json.loads(run("evaluate", *trained, "--json", "--report", "a.html")[1])
    assert result["scores"]["accuracy"] > 0.95
    assert "shipping" in (tmp_path / "a.html").read_text()
    result = json.loads(run("evaluate", made("ns"), f"{made('ns')}.txt", "--json")[1])
    n, precision, recall = binding.load_model(made("ns")).test(f"{made('ns')}.txt")
    assert result["rows"] == n
    assert result["scores"]["micro-F1"] == pytest.approx(2 / (1 / precision + 1 / recall), 0.02)
    facts = json.loads(run("info", made("hs.ftz"), "--json")[1])
    assert (facts["quantised"], facts["words"] + facts["buckets"]) == (True, 400)
    assert (len(facts["labels"]), facts["settings"]["loss"]) == (260, "hs")


@pytest.mark.parametrize("command", ["predict", "evaluate", "info"])
def test_commands_name_a_cut_file_in_one_line(run, write, command):
    files = [write(tiny()[:30], "a.bin"), write("__label__0 a\n", "a.txt")]
    status, _, errors = run(command, *files[: 1 if command == "info" else 2])
    assert (status, errors.count("\n")) == (1, 1)
    assert "a.bin is cut short" in errors
