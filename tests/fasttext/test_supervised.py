"""train_supervised: its features and files beside the reference's and fastText's; autotune."""

import _thread
import codecs
import errno
import gzip
import inspect
import io
import lzma
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from fastmlp import fasttext
from fastmlp.io._formats.fasttext_model import Arguments, read_fasttext_model
from fastmlp.reference._fasttext import FeatureSettings
from fastmlp.training.fasttext import _batches, _fitting, _lines
from fastmlp.training.fasttext._dictionary import Dictionary
from fastmlp.training.fasttext._search import Choice, Search
from fastmlp.workflows._fasttext import autotune

QUICK = {"dim": 8, "lr": 0.5, "epoch": 10, "thread": 1, "verbose": 0}
ODD_LINES = [
    "__label__a naïve 日本語 x\0y\vz __label__b __label__a".encode(),
    b"__label__b caf\xe9 \x80\xbf the the rare",
    b"the __label__c",
    b"__label__a",
    b"__label__b\tthe x \xff " + b"long" * 400,
]


def lines_of(tickets, prefix="__label__"):
    return [f"{prefix}{label} {text}\n" for text, label in zip(*tickets, strict=True)]


@pytest.fixture
def save(tmp_path):
    def save(content, name="lines.txt"):
        content = content if isinstance(content, bytes) else "".join(content).encode()
        (path := tmp_path / name).write_bytes(content)
        return str(path)

    return save


@pytest.fixture
def files(save, tickets):
    return save(lines_of(tickets)[:300], "train.txt"), save(lines_of(tickets)[300:], "valid.txt")


def train(path, **options):
    return fasttext.train_supervised(path, **QUICK | options)


def same(first, second):
    return first.words == second.words and all(
        np.array_equal(getattr(first, name)(), getattr(second, name)())
        for name in ("get_input_matrix", "get_output_matrix")
    )


@pytest.mark.parametrize("is_pruned", [False, True])
@pytest.mark.parametrize("min_count", [1, 4])
@pytest.mark.parametrize(("minn", "maxn", "words"), [(0, 0, 1), (0, 0, 3), (1, 3, 1), (3, 6, 2)])
def test_lines_become_the_rows_that_prediction_uses(
    save, monkeypatch, minn, maxn, words, min_count, is_pruned
):
    monkeypatch.setattr(_lines, "_RUN_TOKENS", 5)
    monkeypatch.setattr(_lines, "text_blocks", lambda *_: (line + b"\n" for line in ODD_LINES * 2))
    lines = _lines.Lines("lines")
    dictionary = Dictionary.chosen(lines, b"__label__", min_count, 3)
    assert (dictionary.labels, lines.n_runs > 2) == ([b"__label__a", b"__label__b"], True)
    arguments = Arguments(4, 5, 1, 1, 5, words, "ova", "supervised", 97, minn, maxn, 100, 0)
    kept = np.arange(90, 0, -3, np.int32) if is_pruned else None
    numbers = dictionary.terms, len(dictionary.words), dictionary.label_tokens
    encoder, rng = (
        _batches.Encoder(lines.tokens, *numbers, arguments, kept),
        np.random.default_rng(0),
    )
    stored, found = _batches.StoredBags(lines, encoder, 3, rng, lambda: None), []
    for piece in stored.epoch(rng, None):
        examples, order = piece.load()
        for n in order:
            found.append([sorted(ids[at[n] : at[n + 1]]) for at, ids, _ in examples.entries])
    entries = dictionary.words, dictionary.labels
    reference = FeatureSettings(*entries, 97, range(minn, maxn + 1), words, list(encoder.buckets()))
    expected = [
        [sorted(reference.text_rows(line)), labels]
        for line, labels in zip(ODD_LINES, [[0, 0, 1], [1], [], [0], [1]], strict=True)
        if labels
    ]
    assert sorted(found) == sorted(expected * 2)


@pytest.mark.parametrize("loss", ["softmax", "ova", "hs", "ns"])
@pytest.mark.parametrize("thread", [1, 2])
def test_each_loss_learns_and_fasttext_reads_the_result(files, tmp_path, loss, thread):
    peer = pytest.importorskip("fasttext")
    options = {"wordNgrams": 2, "minn": 3, "maxn": 4, "bucket": 50_000, "epoch": 30}
    model = train(files[0], loss=loss, thread=thread, **options)
    assert model.test(files[1])[1] > 0.95
    model.save_model(path := str(tmp_path / "model.bin"))
    theirs = peer.load_model(path)
    assert theirs.test(files[1]) == model.test(files[1])
    # Most n-grams of these have no row until the model is saved.
    texts = ["invoice unheard of", "zzzz qqqq parcel", "passwords"]
    ours, found = model.predict(texts, 2), theirs.predict(texts, 2)
    assert ours[0] == found[0]
    np.testing.assert_allclose(ours[1], found[1], atol=0.01 if loss in ("ova", "ns") else 1e-5)
    assert np.allclose(model["unheard"], fasttext.load_model(path)["unheard"])
    assert np.allclose(model["invoices"], fasttext.load_model(path)["invoices"])


def test_the_dictionary_is_fasttexts(save, tickets, tmp_path):
    peer = pytest.importorskip("fasttext")
    path = save("".join(lines_of(tickets)).encode() + b"\n".join(ODD_LINES[:4]) + b"\n\n")
    options = {"minCount": 2, "minCountLabel": 2, "dim": 4, "epoch": 1, "verbose": 0}
    found = []
    for module in (fasttext, peer):
        module.train_supervised(path, thread=12, **options).save_model(str(tmp_path / "model"))
        file = read_fasttext_model(tmp_path / "model")
        counts = [*file.word_counts, *file.label_counts]
        entries = dict(zip(file.words + file.labels, counts, strict=True))
        found.append((file.arguments, file.n_tokens, counts, entries))
    assert found[0] == found[1]


@pytest.mark.parametrize("loss", ["softmax", "hs"])
def test_a_file_sorted_by_label_trains_well(save, monkeypatch, loss):
    monkeypatch.setattr(_lines, "_RUN_TOKENS", 3000)
    monkeypatch.setattr(_batches, "_LEAST_READ", 100)
    lines = [f"__label__{n // 200} w{n // 200} the of and {n % 7}\n" for n in range(8000)]
    path = save(lines)
    monkeypatch.setattr(_lines, "text_blocks", lambda *_: map(str.encode, lines))
    assert train(path, epoch=1, lr=1, dim=24, thread=2, loss=loss).test(path)[1] > 0.95


def test_several_labels_of_a_line_are_all_learnt(save):
    path = save([f"__label__{n % 4} __label__x{n % 5} a{n % 4} b{n % 5}\n" for n in range(400)])
    for loss in ("softmax", "ova", "hs", "ns"):
        assert train(path, loss=loss, epoch=30, dim=16, lr=0.2).test(path, 2)[1] > 0.95


def test_files_as_people_save_them_give_the_same_model(save, tickets, monkeypatch):
    text = "".join(lines_of(tickets))
    data, expected = text.encode(), train(save(text))
    middle = data.index(b"\n", 999) + 1
    forms = [
        gzip.compress(data),
        lzma.compress(data),
        codecs.BOM_UTF8 + data[:middle] + codecs.BOM_UTF8 + data[middle:],
        text.encode("utf-16"),
        data.replace(b"\n", b"\r\n"),
        data.replace(b"\n", b"\r"),
        data.replace(b"\n", b" </s> ", 9),
        data.rstrip(),
    ]
    for form in forms:
        assert same(train(save(form)), expected)
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(data)))
    assert same(train("-"), expected)
    assert not same(train(save(text), seed=1), expected)


def test_a_line_may_be_longer_than_a_block(save):
    path = save(["__label__a " + "x " * 400_000 + "end __label__c\n", "__label__b y\n"])
    model = train(path, wordNgrams=2, epoch=3, loss="ova")
    assert dict(zip(*model.get_words(True), strict=True)) == {"x": 4e5, "</s>": 2, "end": 1, "y": 1}
    assert set(model.predict("x x", 2)[0]) == {"__label__a", "__label__c"}


def test_thousands_of_labels(save):
    path = save([f"__label__{n % 2000} w{n % 2000}\n" for n in range(4000)])
    assert train(path, loss="hs", dim=32, epoch=25, lr=1, thread=2).test(path)[1] > 0.9


@pytest.mark.parametrize("loss", ["softmax", "ova", "hs", "ns"])
def test_short_lines_at_a_high_rate_do_not_run_away(save, loss):
    path = save([f"__label__{n % 150} w{n % 150}\n" for n in range(1500)])
    assert train(path, loss=loss, dim=32, epoch=15, lr=1.5).test(path)[1] > 0.9


def test_lines_without_labels_are_counted_in_a_warning(save, tickets):
    with pytest.warns(UserWarning, match="2 of the 403 lines .* have no label"):
        model = train(save([*lines_of(tickets), "new words\n", "\n", "more\n"]))
    assert "more" in model.words


def test_unused_buckets_take_no_memory(files):
    model = train(files[0], wordNgrams=2, bucket=10_000_000, dim=1000, epoch=1)
    assert model.bucket == 10_000_000
    assert model.predict("invoice refund")[0] == ("__label__billing",)


def test_arguments_are_the_bindings(save, tickets, capsys):
    listed = """input lr dim ws epoch minCount minCountLabel minn maxn neg wordNgrams loss bucket
        thread lrUpdateRate t label verbose pretrainedVectors seed autotuneValidationFile
        autotuneMetric autotunePredictions autotuneDuration autotuneModelSize"""
    names = listed.split()
    assert list(inspect.signature(fasttext.train_supervised).parameters) == names
    path = save(lines_of(tickets, "#"))
    values = [0.3, 6, 4, 7, 2, 3, 2, 3, 9, 2, "ns", 999, 1, 50, 0.01, "#", 1, ""]
    model = fasttext.train_supervised(path, *values)
    assert [getattr(model, name) for name in names[1:19]] == values
    assert "Number of labels: 3" in capsys.readouterr().err
    assert np.array_equal(*map(model.get_sentence_vector, ["my #unseen parcel", "my parcel"]))
    plain = train(path, label_prefix="#", min_count=2)
    assert (plain.bucket, plain.minCount, capsys.readouterr()) == (0, 2, ("", ""))
    assert not same(train(path, label="#", lr_update_rate=10**6), plain)


def test_pretrained_vectors_reach_words_that_the_file_lacks(save):
    rows = ["good 1 0 0", "great 1 0 0", "bad 0 1 0", "awful 0 1 0", "__label__x 0 0 1"]
    vectors = save(["5 3\n", *(row + "\n" for row in rows)], "words.vec")
    path = save(["__label__yes good\n", "__label__no bad\n"] * 20)
    model = train(path, dim=3, pretrainedVectors=vectors, minCount=30)
    assert model.predict(["great", "awful"])[0] == [["__label__yes"], ["__label__no"]]
    assert (model["great"].tolist(), len(model.labels)) == ([1, 0, 0], 2)
    with pytest.raises(ValueError, match="give dim=3"):
        train(path, pretrainedVectors=vectors)


def test_pretrained_vectors_may_be_a_fasttext_model(save, tmp_path):
    text = save(["good great fine\n"] * 20, "text.txt")
    start = fasttext.train_unsupervised(text, dim=3, bucket=50, t=1, thread=1)
    start.save_model(vectors := tmp_path / "vectors.bin")
    model = train(save(["__label__a good\n", "__label__b bad\n"]), dim=3, pretrainedVectors=vectors)
    np.testing.assert_allclose(model["great"], start["great"], atol=1e-6)


def test_a_full_temporary_folder_is_named_with_what_moves_it(files, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: Full())
    with pytest.raises(OSError, match=r"No space left .* another folder with TMPDIR\)"):
        train(files[0])


def test_retraining_improves_a_pruned_model_and_leaves_the_first_alone(files, tmp_path):
    model = train(files[0], wordNgrams=2, minn=3, maxn=3, bucket=500, epoch=1, lr=0.05)
    model.save_model(path := tmp_path / "model.bin")
    file, options = read_fasttext_model(path), {"workers": 1, "seed": 0, "verbose": 0}
    _fitting.retrain(file, files[0], epoch=1, lr=0.5, label="__label__", **options)
    assert np.array_equal(file.inputs, model.get_input_matrix())
    before = model.test(files[1])[1]
    model.quantize(files[0], cutoff=300, retrain=True, epoch=30, lr=0.5)
    assert model.test(files[1])[1] > max(before, 0.95)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "is empty"),
        (b"\n \n", {}, "is empty"),
        (b"a b\n", {}, "no labels.*label="),
        (b"__label__a b\n__label__a c\n", {}, "only one label"),
        (b"PK\x03\x04", {}, "zip"),
        (None, {"minCountLabel": 999}, "0 of the 3 labels .* minCountLabel=999"),
        (None, {"minCount": 999}, "no word .* minCount=999"),
        (None, {"lr": 1e12}, r"diverged.* at lr=1e\+12"),
        (None, {"lr": 1e30, "loss": "hs", "thread": 2}, r"diverged.* at lr=1e\+30"),
        (None, {"lr": 0}, "lr must be above 0"),
        (None, {"loss": "hinge"}, "loss must be one of"),
        (None, {"minn": 4, "maxn": 2}, "below minn"),
        (None, {"bucket": 0, "wordNgrams": 2}, "bucket=0"),
        (None, {"label": ""}, "label must be"),
        (None, {"autotuneDuration": 5}, "autotuneDuration has no effect"),
        (None, {"autotuneModelSize": "1M"}, "autotuneModelSize has no effect"),
    ],
)
def test_refusals(save, files, content, options, message):
    with pytest.raises(ValueError, match=message):
        train(files[0] if content is None else save(content), **options)


def test_ctrl_c_ends_training(files, monkeypatch):
    load = _batches.StoredBags.epoch
    monkeypatch.setattr(
        _batches.StoredBags, "epoch", lambda *given: _thread.interrupt_main() or load(*given)
    )
    with pytest.raises(KeyboardInterrupt):
        train(files[0], epoch=10**9, thread=2)


@pytest.fixture
def tune(files, monkeypatch):
    """Autotune by a clock on which each trial takes a second, and note the trials' results."""
    trials, real = [], autotune._Tuner.trial
    monkeypatch.setattr(autotune, "time", SimpleNamespace(monotonic=lambda: len(trials)))
    monkeypatch.setattr(autotune._Tuner, "is_quick", lambda *_: True)

    def trial(tuner, choice):
        if len(trials) == tune.interrupt_at:
            raise KeyboardInterrupt
        trials.append(real(tuner, choice))
        return trials[-1]

    def tune(**options):
        trials.clear()
        options = {"autotuneValidationFile": files[1], "autotuneDuration": 3} | options
        return fasttext.train_supervised(files[0], thread=1, verbose=0, **options)

    monkeypatch.setattr(autotune._Tuner, "trial", trial)
    tune.trials, tune.interrupt_at = trials, None
    return tune


def test_autotune_returns_its_best_trial_and_keeps_what_is_given(tune, files):
    model = tune(epoch=1, dim=4, autotuneDuration=6)
    scores = [trial.score for trial in tune.trials if trial]
    assert model.test(files[1])[1] == max(scores) > scores[0]
    assert {trial.choice[1:3] for trial in tune.trials if trial} == {(1, 4)}
    assert (len(tune.trials), model.lr) == (7, tune.trials[np.argmax(scores)].choice.lr)


@pytest.mark.parametrize("label", [None, "__label__login"])
def test_autotune_metrics(tune, files, label):
    def best(metric):
        metric += f":{label}" if label else ""
        model = tune(autotuneMetric=metric, autotunePredictions=2, autotuneDuration=0, epoch=1)
        return model, tune.trials[0].score

    model, score = best("f1")
    _, precision, recall = model.test(files[1], 2)
    overall = 2 * precision * recall / (precision + recall)
    by_label = model.test_label(files[1], 2)
    assert score == pytest.approx(by_label[label]["f1score"] if label else overall)
    meter = model.get_meter(files[1], 2)
    assert best("precisionAtRecall:70")[1] == meter.precision_at_recall(0.7, label) > 0
    assert best("recallAtPrecision:40.5")[1] == meter.recall_at_precision(0.405, label) > 0


def test_autotune_fits_a_size(tune, files, tmp_path):
    model = tune(autotuneModelSize="30K", wordNgrams=3)
    model.save_model(path := tmp_path / "model.ftz")
    assert model.is_quantized()
    assert path.stat().st_size <= 30_000
    assert model.test(files[1])[1] > 0.9
    with pytest.raises(RuntimeError, match="autotuneModelSize=100 bytes"):
        tune(autotuneModelSize=100)


def test_ctrl_c_ends_autotune_with_the_best_so_far(tune):
    tune.interrupt_at = 2
    with pytest.warns(UserWarning, match="best of 2 trials"):
        assert tune().labels
    tune.interrupt_at = 0
    with pytest.raises(KeyboardInterrupt):
        tune()


def test_autotune_refusals(tune, save):
    for options, error, message in [
        ({"autotuneMetric": "accuracy"}, ValueError, "autotuneMetric must be"),
        ({"autotuneMetric": "precisionAtRecall:130"}, ValueError, "autotuneMetric must be"),
        ({"autotuneMetric": "f1:login"}, ValueError, "'login', which is not a label"),
        ({"autotuneModelSize": "2 MB"}, ValueError, "autotuneModelSize must be"),
        ({"autotuneValidationFile": "absent"}, FileNotFoundError, "absent"),
        ({"autotuneValidationFile": save(b"__label__z a")}, ValueError, "none of the model's"),
        ({"lr": 1e9}, ValueError, "diverged"),
    ]:
        with pytest.raises(error, match=message):
            tune(**options)


def test_autotune_with_no_time(files):
    with pytest.raises(RuntimeError, match="autotuneDuration=0 seconds"):
        train(files[0], autotuneValidationFile=files[1], autotuneDuration=0, epoch=10**9)


def test_the_search_ends_and_proposes_only_what_there_is_time_for():
    first, rng = Choice(0.1, 5, 100, 1, 0, 0), np.random.default_rng(0)
    assert list(Search(first, Choice._fields, lambda _: False, 999, rng)) == [first]
    search = Search(first._replace(minn=5), ["minn"], lambda c: c.epoch * c.dim < 200, 30, rng)
    found = [choice for choice, _ in zip(search, range(99), strict=False)]
    assert len(set(found)) == 99
    assert all(c.epoch * c.dim < 200 and c.dim <= 30 and c.minn == 5 <= c.maxn for c in found)
