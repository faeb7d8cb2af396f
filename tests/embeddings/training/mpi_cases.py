"""What each rank runs for test_mpi.py: mpiexec python mpi_cases.py CASE."""

import gzip
import os
import signal
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI

from fastmlp import CallbackAny2Vec, Corpus, Doc2Vec, FastText, LineSentence, Word2Vec
from fastmlp.embeddings.training import _replicas, _sweeps
from fastmlp.text import _counting

comm = MPI.COMM_WORLD
SMALL = {"vector_size": 13, "sample": 0, "epochs": 3, "workers": 1}
LINES = [line.split() for line in Path("text.txt").read_text().splitlines()]
_replicas._ROWS_PER_REPLICA = 8


def check_learnt(model):
    assert len(set(comm.allgather((model.wv.vectors.tobytes(), *model.loss_history)))) == 1
    assert all(model.wv.most_similar(word)[0][0][0] == word[0] for word in model.wv.index_to_key)


def shares():
    _counting.TABLE_BYTES = 9000
    if comm.rank == 0:
        Path("text.gz").write_bytes(gzip.compress(Path("text.txt").read_bytes()))
        Path("wide.txt").write_text(Path("text.txt").read_text(), "utf-16")
        Path("empty.txt").touch()
    comm.Barrier()
    mixed = ["text.gz", "text.txt", "empty.txt", "wide.txt"]
    for source in ("text.txt", "text.gz", mixed, LineSentence("text.txt", limit=99)):
        divided, whole = Corpus(source, comm=comm), Corpus(source)
        assert dict(divided.most_common()) == dict(whole.most_common())
        assert repr(divided) == repr(whole)
        assert sorted(comm.allreduce(list(divided))) == sorted(whole)
    divided = Corpus("text.txt", min_count=140, comm=comm)
    assert divided.most_common() == Corpus("text.txt", min_count=140).most_common()
    assert divided.encoded.shard_tokens == pytest.approx(divided.n_tokens / comm.size, rel=0.05)
    with pytest.raises(ValueError, match="same text"):
        Corpus(LINES, comm=comm)

    # Each rank has a folder of its own, as if on another machine.
    Path(f"node{comm.rank}").mkdir()
    os.chdir(f"node{comm.rank}")
    Path("shard.txt").write_text(f"a b\nword{comm.rank} c\nd e\n")
    Path("copy.txt").write_text("a b\nc d\ne f\n")
    Path("t.csv").write_text("text,label\n" + '"a\nb",x\n' * 50)
    assert Corpus("shard.txt", comm=comm).n_tokens == 6 * comm.size
    assert Corpus("copy.txt", comm=comm).n_tokens == 6
    assert Corpus("t.csv", comm=comm).most_common() == [("a", 50), ("b", 50)]


def training():
    check_learnt(FastText(corpus_file="text.txt", comm=comm, **SMALL))
    with pytest.raises(NotImplementedError, match="comm"):
        Doc2Vec(corpus_file="text.txt", comm=comm)
    tokens = 3 * sum(map(len, LINES))
    uneven = [LINES[:1400], LINES[1400:], []][comm.rank]
    for source in ("text.txt", Corpus("text.txt"), uneven, [] if comm.rank == 0 else uneven * 14):
        for options in (
            {"sg": 1, "seed": None},
            {"workers": 2 + comm.rank, "hs": 1},
            {"sg": 1, "workers": 2, "deterministic": True},
        ):
            model = Word2Vec(comm=comm, **SMALL | options)
            model.build_vocab(source)
            assert model.train(source) == (3 * model.corpus_total_words,) * 2
            assert model.corpus_total_words * 3 == tokens or isinstance(source, list)
            check_learnt(model)
    assert model.evaluate_loss("text.txt") < model.loss_history[0]


def failures():
    class Fails(CallbackAny2Vec):
        def on_epoch_end(self, model):
            if comm.rank == 1:
                raise OSError("out of luck")

    for source, options, message in (
        ([[1.5]] if comm.rank else LINES, {}, "float"),
        ("text.txt", {"callbacks": [Fails()]}, "out of luck"),
        ("text.txt", {"window": 0 if comm.rank else 5}, "window must be"),
        ("text.txt", {"window": 2 + comm.rank}, "differ in window"),
        ("text.txt", {"alpha": 1000}, "diverged"),
        (Corpus([*LINES, ["a1"] * (1 + comm.rank)]), {}, "different Corpus"),
    ):
        with pytest.raises(Exception, match=message):
            Word2Vec(source, comm=comm, **SMALL | options)
    check_learnt(Word2Vec("text.txt", comm=comm, **SMALL))


def resuming():
    options = SMALL | {"comm": comm, "deterministic": True, "workers": 2}
    often = Word2Vec("text.txt", comm=comm, checkpoint="often", checkpoint_seconds=0, **SMALL)
    assert np.array_equal(often.wv.vectors, Word2Vec("text.txt", comm=comm, **SMALL).wv.vectors)
    whole, real = Word2Vec("text.txt", **options), _sweeps.Sweeper._train_slice

    def train(self, stream, rate, worker, number):
        if (comm.rank, stream, number) == (1, 1, 5):
            os.kill(os.getpid(), signal.SIGTERM)
        return real(self, stream, rate, worker, number)

    _sweeps.Sweeper._train_slice = train
    with pytest.raises(SystemExit):
        Word2Vec("text.txt", checkpoint="run", **options)
    _sweeps.Sweeper._train_slice = real
    assert len(Word2Vec.load("run").loss_history) == 1
    resumed = Word2Vec("text.txt", checkpoint="run", resume=True, **options)
    assert np.array_equal(resumed.wv.vectors, whole.wv.vectors)


if __name__ == "__main__":
    warnings.simplefilter("error")
    globals()[sys.argv[1]]()
