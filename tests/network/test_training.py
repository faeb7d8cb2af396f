"""The training loop, on a source that is not in memory."""

import weakref
from functools import partial

import numpy as np

from fastmlp._native.network import Examples
from fastmlp.network._batches import InMemory, Part, Piece
from fastmlp.network._design import Design, Layer, initial_parameters
from fastmlp.network._network import Network, slices
from fastmlp.network._training import Plan, train

X = np.random.default_rng(0).normal(size=(600, 5)).astype(np.float32)
Y = X[:, :3].argmax(axis=1).astype(np.int32)
PLAN = Plan("adam", 10, 20, 0.02, schedule="linear", beta1=0.9, beta2=0.999)


class OnDisk:
    """Reads one file at a time, and notes the most that were ever in memory."""

    def __init__(self, folder):
        self.paths = [folder / f"{n}.npz" for n in range(6)]
        for path, rows, labels in zip(self.paths, np.split(X, 6), np.split(Y, 6), strict=True):
            np.savez(path, rows=rows, labels=labels)
        self.n_rows = self.weight = len(X)
        self.read, self.most = [], 0

    def part(self, path):
        with np.load(path) as file:
            rows, labels = file["rows"], file["labels"]
        self.read.append(weakref.ref(rows))
        self.most = max(self.most, sum(one() is not None for one in self.read))
        return Part(Examples(len(rows), rows, (), labels), np.arange(len(rows), dtype=np.int64))

    def epoch(self, rng, cutting):
        return [Piece(100, partial(self.part, path)) for path in self.paths]

    def sample(self):
        return self.part(self.paths[0])


def trained(batches):
    design, rng = Design((Layer(8, "relu"), Layer(3)), "softmax", 5), np.random.default_rng(0)
    return train(Network(design, initial_parameters(design, rng)), batches, PLAN, rng)


def test_parts_from_disk_train_as_the_whole_does(tmp_path):
    source, whole = OnDisk(tmp_path), Part(Examples(600, X, (), Y), np.arange(600, dtype=np.int64))
    streamed, expected = trained(source), trained(InMemory(whole, shuffle=False))
    assert source.most <= 2
    np.testing.assert_allclose(streamed.history.losses, expected.history.losses, rtol=1e-4)
    for name, array in expected.network.parameters.items():
        np.testing.assert_allclose(streamed.network.parameters[name], array, atol=1e-4)
    assert (streamed.network.forward(whole.examples)[0].argmax(axis=1) == Y).mean() > 0.95


def test_slices_begin_long_and_end_short():
    cuts = list(slices(100_000, 10, 16))
    lengths = [cut.stop - cut.start for cut in cuts]
    assert [cut.start for cut in cuts] == [0, *np.cumsum(lengths)[:-1]]
    assert lengths == sorted(lengths, reverse=True)
    assert (lengths[0], lengths[-16:], sum(lengths)) == (160, [10] * 16, 100_000)
