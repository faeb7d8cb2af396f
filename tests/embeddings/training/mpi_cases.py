"""What each rank runs for test_mpi.py: mpiexec python mpi_cases.py CASE."""

import gzip
import itertools
import logging.handlers
import os
import signal
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI

from fastmlp import CallbackAny2Vec, Corpus, Doc2Vec, FastText, LineSentence, Word2Vec
from fastmlp.embeddings.training.parallel import _replicas, _sweeps
from fastmlp.embeddings.training.parallel._ranks import Ranks
from fastmlp.embeddings.training.weights._working_copy import padded_like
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

    if comm.rank == 0:
        rows = "".join(f"{n % 50},item {n % 7},{-n}\n" for n in range(400))
        Path("log.csv").write_text(f"user,item,time\n{rows}")
    comm.Barrier()
    log = {"source": ["log.csv", "log.csv"], "group": "user", "order": "time"}
    divided, whole = Corpus(**log, comm=comm), Corpus(**log)
    assert repr(divided) == repr(whole)
    assert 0 < divided.encoded.shard_tokens < divided.n_tokens
    assert sorted(comm.allreduce(list(divided))) == sorted(whole)
    with pytest.raises(ValueError, match="every MPI rank the same files"):
        Corpus(["log.csv"] * (comm.rank + 1), group="user", order="time", comm=comm)

    # Each rank has a folder of its own, as if on another machine.
    Path(f"node{comm.rank}").mkdir()
    os.chdir(f"node{comm.rank}")
    Path("shard.txt").write_text(f"a b\nword{comm.rank} c\nd e\n")
    Path("copy.txt").write_text("a b\nc d\ne f\n")
    Path("t.csv").write_text("text,label\n" + '"a\nb",x\n' * 50)
    assert Corpus("shard.txt", comm=comm).n_tokens == 6 * comm.size
    assert Corpus("copy.txt", comm=comm).n_tokens == 6
    assert Corpus("t.csv", comm=comm).most_common() == [("a", 50), ("b", 50)]


def logging_once():
    logger, handler = logging.getLogger("fastmlp"), logging.handlers.BufferingHandler(100)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    Word2Vec("text.txt", comm=comm, **SMALL)
    messages = "\n".join(record.getMessage() for record in handler.buffer)
    assert bool(messages) == (comm.rank == 0)
    if comm.rank == 0:
        assert f"read {sum(map(len, LINES)):,} words, 100 distinct" in messages
        assert f"epoch 3/3: {sum(map(len, LINES)):,} words" in messages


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


def rates():
    class Slows(CallbackAny2Vec):
        def on_epoch_end(self, model):
            model.alpha /= 1 + 3 * comm.rank

    check_learnt(Word2Vec("text.txt", comm=comm, callbacks=[Slows()], sg=1, **SMALL))


def merging():
    """Undamped merges must add up every replica's changes, whatever is rounded off on the way."""
    n_rows, dim, rng = 300, 5, np.random.default_rng(comm.rank)
    usage = {"": _replicas.Usage(np.arange(n_rows)[::-1], np.zeros(n_rows), np.arange(n_rows))}
    for n_replicas in (1, 1 + 2 * comm.rank):
        zeros, ranks = np.zeros((n_rows, dim), np.float32), Ranks(comm)
        base, *copies = ({"": padded_like(zeros, True)} for _ in range(1 + n_replicas))
        replicas, total = (
            _replicas.Replicas(base, copies, usage, n_rows, False, ranks),
            zeros.copy(),
        )
        for done in range(1, 41):
            if replicas.leaving:
                assert replicas.exchange(comm.rank) == list(range(comm.size))
            for copy in copies:
                change = rng.normal(size=(n_rows // 10, dim))
                copy[""].shared[9::10] += change
                total[9::10] += change
            replicas.merge(replicas.every_place if done == 40 else replicas.due(done, 1))
        merged, total = base[""].shared, comm.allreduce(total)
        assert len(set(comm.allgather(merged.tobytes()))) == 1
        assert all(np.array_equal(copy[""].shared, merged) for copy in copies)
        assert np.linalg.norm(merged - total) < 0.01 * np.linalg.norm(total)
        # Only every tenth row has changed, and a record of this size takes 16 bytes.
        assert 0 < ranks.bytes_sent < 40 * (n_rows // 10) * 16 * 2

    # Changes far too small for 8 bits beside a large one are carried until they count.
    base, copy = ({"": padded_like(zeros, True)} for _ in range(2))
    replicas = _replicas.Replicas(base, [copy], usage, n_rows, False, ranks)
    for _ in range(100):
        copy[""].shared[-1, :2] += (1, 0.001) if comm.rank == 0 else 0
        replicas.merge([range(1)])
        replicas.exchange(None)
    replicas.merge(replicas.every_place)
    np.testing.assert_allclose(base[""].shared[-1, :2], (100, 0.1), atol=0.01)


def interruptions():
    """Ctrl-C in any wait of an exchange reaches every rank, even if another has just failed."""

    class Interrupted(Ranks):
        def _wait(self, request):
            self.waits_left -= 1
            if self.waits_left == 0 and self.rank == 0:
                raise KeyboardInterrupt
            super()._wait(request)

    def swap_twice(ranks, fails):
        with ranks.together():
            if fails and ranks.rank == 1:
                raise OSError("out of luck")
            for _ in range(2):
                ranks.gather(bytes(1 << 20))

    for wait, fails in itertools.product((1, 2, 3), (False, True)):
        ranks = Interrupted(comm)
        ranks.waits_left = wait
        with pytest.raises((KeyboardInterrupt, OSError) if fails else KeyboardInterrupt):
            swap_twice(ranks, fails)
        assert ranks.gather(comm.rank) == list(range(comm.size))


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
