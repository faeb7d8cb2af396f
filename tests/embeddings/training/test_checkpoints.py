import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastmlp
from fastmlp import CallbackAny2Vec, Doc2Vec, FastText, TaggedDocument, Word2Vec
from fastmlp._native.word2vec import build_tree
from fastmlp.embeddings.training import _plan
from fastmlp.embeddings.training.parallel import _slices, _sweeps
from fastmlp.embeddings.training.weights._huffman import Tree
from fastmlp.embeddings.training.weights._weights import Weights

SMALL = {"vector_size": 8, "workers": 1, "epochs": 3, "sample": 0}


def interrupt_at(monkeypatch, count, action=signal.SIGINT):
    """Send a signal, or raise an error, in the middle of that many slices."""
    real, calls = _sweeps.Sweeper._train_slice, []

    def train(*arguments):
        calls.append(None)
        if len(calls) == count:
            if isinstance(action, Exception):
                raise action
            signal.raise_signal(action)
        return real(*arguments)

    monkeypatch.setattr(_sweeps.Sweeper, "_train_slice", train)


def assert_same(model, other):
    assert model.wv.vectors.tobytes() == other.wv.vectors.tobytes()
    assert model.syn1neg.tobytes() == other.syn1neg.tobytes()
    assert model.syn1.tobytes() == other.syn1.tobytes()
    assert model.loss_history == other.loss_history
    assert model.get_latest_training_loss() == other.get_latest_training_loss()


@pytest.mark.parametrize("count", [1, 16, 20, 48])
@pytest.mark.parametrize("options", [{"sg": 1}, {"hs": 1}, {"deterministic": True, "workers": 3}])
@pytest.mark.parametrize(
    ("action", "raised"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_resuming_equals_an_unbroken_run(
    sentences, tmp_path, monkeypatch, options, count, action, raised
):
    options, path = SMALL | options, tmp_path / "run"
    whole, handler = Word2Vec(sentences, **options), signal.getsignal(action)
    interrupt_at(monkeypatch, count, action)
    with pytest.raises(raised, match="can be resumed"):
        Word2Vec(sentences, checkpoint=path, **options)
    assert signal.getsignal(action) is handler
    assert len(fastmlp.load(path).loss_history) < 3
    assert_same(Word2Vec(sentences, checkpoint=path, resume=True, **options), whole)


@pytest.mark.parametrize("kind", [FastText, Doc2Vec])
@pytest.mark.parametrize("options", [{}, {"deterministic": True, "workers": 3}])
def test_subwords_and_documents_resume_too(sentences, tmp_path, monkeypatch, kind, options):
    if kind is Doc2Vec:
        sentences = [TaggedDocument(words, [n]) for n, words in enumerate(sentences)]
    options, path = SMALL | options, tmp_path / "run"
    whole = kind(sentences, **options)
    interrupt_at(monkeypatch, 20)
    with pytest.raises(KeyboardInterrupt, match="can be resumed"):
        kind(sentences, checkpoint=path, **options)
    assert type(fastmlp.load(path)) is kind
    assert_same(resumed := kind(sentences, checkpoint=path, resume=True, **options), whole)
    if kind is Doc2Vec:
        assert resumed.dv.vectors.tobytes() == whole.dv.vectors.tobytes()


def test_checkpoints_at_intervals_outlive_a_crash(sentences, tmp_path, monkeypatch):
    class Slower(CallbackAny2Vec):
        def on_epoch_begin(self, model):
            model.alpha *= 0.8

    options = SMALL | {"callbacks": [Slower()]}
    whole = Word2Vec(sentences, **options)
    options["checkpoint"] = tmp_path / "run"
    interrupt_at(monkeypatch, 25, OSError("the disk went away"))
    with pytest.raises(OSError, match="went away"):
        Word2Vec(sentences, checkpoint_seconds=0, **options)
    assert_same(Word2Vec(sentences, resume=True, **options), whole)
    with pytest.warns(UserWarning, match="had finished"):
        assert_same(Word2Vec(sentences, resume=True, **options), whole)


def test_many_threads_take_several_rounds_at_once(sentences, tmp_path, monkeypatch):
    monkeypatch.setattr(_slices, "_SLICE_IDS", 13)
    options = SMALL | {"checkpoint": tmp_path / "run"}
    model = Word2Vec(**SMALL | {"workers": 24})
    model.build_vocab(sentences)
    text = fastmlp.Corpus(sentences).encoded
    assert _slices.Slices(text, model._settings(), 6, _plan.Ranks()).rounds_at_once > 1
    interrupt_at(monkeypatch, 7)
    with pytest.raises(KeyboardInterrupt):
        Word2Vec(sentences, **options)
    tokens = 3 * sum(map(len, sentences))
    assert model.train(sentences, checkpoint=tmp_path / "run", resume=True) == (tokens, tokens)


def test_hogwild_resumes_with_any_workers(sentences, tmp_path, monkeypatch):
    model = Word2Vec(**SMALL | {"workers": 2})
    model.build_vocab(sentences)
    interrupt_at(monkeypatch, 20)
    with pytest.raises(KeyboardInterrupt):
        model.train(sentences, checkpoint=tmp_path / "run")
    model.workers, tokens = 3, 3 * sum(map(len, sentences))
    assert model.train(sentences, checkpoint=tmp_path / "run", resume=True) == (tokens, tokens)
    assert len(model.loss_history) == 3


def test_another_run_is_refused(sentences, tmp_path, monkeypatch):
    options = SMALL | {"checkpoint": tmp_path / "run"}
    interrupt_at(monkeypatch, 5)
    with pytest.warns(UserWarning, match="afresh"), pytest.raises(KeyboardInterrupt):
        Word2Vec(sentences, resume=True, **options)
    before = (tmp_path / "run").read_bytes()
    with pytest.raises(ValueError, match=r"differs in window \(5 then, 4 now\)"):
        Word2Vec(sentences, window=4, resume=True, **options)
    with pytest.raises(ValueError, match="differs in the corpus"):
        Word2Vec([*sentences[:-2], *sentences[:-3:-1]], resume=True, **options)
    with pytest.raises(FileExistsError, match="unfinished run"):
        Word2Vec(sentences, **options)
    assert (tmp_path / "run").read_bytes() == before
    Word2Vec(sentences, **SMALL).save(tmp_path / "run")
    with pytest.raises(ValueError, match="no checkpoint"):
        Word2Vec(sentences, **options)
    with pytest.raises(ValueError, match="needs a checkpoint's path"):
        Word2Vec(resume=True)


def test_resuming_never_undoes_training_or_freezing(sentences, tmp_path):
    options = {"checkpoint": tmp_path / "run", "resume": True}

    def frozen_at(value):
        model = Word2Vec(**SMALL)
        model.build_vocab(sentences)
        model.wv.vectors[:], model.wv.vectors_lockf = value, np.zeros(1, np.float32)
        return model

    (model := frozen_at(0.1)).train(sentences, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="already trained past"):
        model.train(sentences, **options)
    with pytest.raises(ValueError, match="frozen vectors"):
        frozen_at(0.2).train(sentences, **options)


def test_a_run_resumes_with_the_tree_that_it_began_with(sentences, tmp_path, monkeypatch):
    options, path = SMALL | {"hs": 1, "negative": 0}, tmp_path / "run"
    with monkeypatch.context() as other_ties:
        other_ties.setattr(Weights, "_new_tree", lambda _, counts: Tree(build_tree(counts)))
        whole = Word2Vec(sentences, **options)
        interrupt_at(other_ties, 20)
        with pytest.raises(KeyboardInterrupt):
            Word2Vec(sentences, checkpoint=path, **options)
    assert not np.array_equal(Word2Vec(sentences, **options).syn1, whole.syn1)
    assert_same(Word2Vec(sentences, checkpoint=path, resume=True, **options), whole)


def embed_after(prelude, text_file, *flags):
    """Run the command in a process that has been tampered with."""
    script = f"import os, sys\n{prelude}\nfrom fastmlp.cli import main\n"
    command = ["embed", text_file, "-o", "v.bin", "--workers", "1", "--checkpoint", "run", *flags]
    return subprocess.run(
        [sys.executable, "-c", script + "sys.exit(main(sys.argv[1:]))", *command],
        cwd=text_file.parent,
        capture_output=True,
        text=True,
    )


IN_SECOND_WRITE = """
from fastmlp.io._formats import model_file
real, calls = model_file.write_tensors, []
def write(file, *rest):
    calls.append(None)
    if len(calls) == 2:
        {}
    real(file, *rest)
model_file.write_tensors = write
"""
EVERY_SLICE = ("--resume", "--checkpoint-seconds", "0")


@pytest.mark.skipif(os.name != "posix", reason="leftovers are found by their locks")
def test_kill_in_mid_write(text_file, run):
    kill = IN_SECOND_WRITE.format("file.write(b'half'), file.flush(), os.kill(os.getpid(), 9)")
    for _ in range(3):
        assert embed_after(kill, text_file, *EVERY_SLICE).returncode == -9
        assert sorted(os.listdir()) == [".run.0.tmp", "run", "text.txt"]
        assert len(fastmlp.load("run").wv) == 100
    assert embed_after("", text_file, "--resume").returncode == 0
    assert sorted(os.listdir()) == ["run", "text.txt", "v.bin"]
    run("embed", text_file, "-o", "whole.bin", "--workers", 1)
    assert Path("v.bin").read_bytes() == Path("whole.bin").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="caps the size of files")
def test_a_full_disk_stops_checkpoints_but_not_training(text_file, run):
    # Room for the vectors, but not for a model of twice their size.
    fill = IN_SECOND_WRITE.format("resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))")
    done = embed_after("import resource" + fill, text_file, *EVERY_SLICE)
    assert (done.returncode, done.stderr.count("checkpoint was not written")) == (0, 1)
    assert sorted(os.listdir()) == ["run", "text.txt", "v.bin"]
    assert np.isfinite(fastmlp.load("run").wv.vectors).all()


def test_the_command_says_where_it_stopped(text_file, run, monkeypatch):
    assert run("embed", text_file, "-o", "whole.bin", "--workers", 1, "--save-corpus", "c")[0] == 0
    interrupt_at(monkeypatch, 30, signal.SIGTERM)
    flags = "-o", "v.bin", "--workers", 1, "--checkpoint", "run"
    stopped = 143, "", "fastmlp: interrupted (the run can be resumed from run)\n"
    assert run("embed", text_file, *flags) == stopped
    assert run("embed", "c", *flags, "--resume")[0] == 0
    assert Path("v.bin").read_bytes() == Path("whole.bin").read_bytes()


def test_writers_of_one_path_keep_apart(tmp_path):
    from fastmlp.io._files.replace import replacing

    with replacing(tmp_path / "f") as first:
        first.write_text("first")
        with replacing(tmp_path / "f") as second:
            second.write_text("second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]
