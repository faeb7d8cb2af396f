"""Subwords and tags: the kernels against the reference, on every target."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmlp._native.subwords import find_buckets, sum_rows
from fastmlp._native.word2vec import LINE_FLOATS, Model
from fastmlp.reference import _word2vec as reference
from tests.support.window_steps import stepped, windows_of

OBJECTIVES = ["skip_gram", "cbow_mean", "cbow_sum", "concatenated"]
RATE, POWER, N_WORDS, N_OTHERS = 0.02, 0.2, 9, 5
each_loss = pytest.mark.parametrize(("n_negatives", "depth"), [(5, 0), (0, 8), (13, 3), (1, 0)])
each_dim = pytest.mark.parametrize("dim", [1, 16, 19, 150])


class Case:
    """Random steps, and the references' way through them. The other rows follow the words'."""

    def __init__(self, objective, dim, n_negatives, depth, radius, tags=(), seed=0):
        self.rng = rng = np.random.default_rng(seed)
        self.objective, self.dim, self.radius, self.tags = objective, dim, radius, list(tags)
        self.pieces = len(tags) + 2 * radius if objective == "concatenated" else 1
        width, self.depth = dim * self.pieces, depth
        self.inputs = (rng.normal(size=(N_WORDS + N_OTHERS, dim)) / width**0.25).astype(np.float32)
        self.outputs = (rng.normal(size=(2, N_WORDS, width)) / width**0.25).astype(np.float32)
        self.words = rng.integers(N_WORDS, size=2 * radius + 3, dtype=np.uint32)
        last = len(self.words)
        centres = [0, last - 1, *rng.integers(last, size=3)]
        self.steps = [(c, max(0, c - radius), min(last, c + radius + 1)) for c in centres]
        self.negatives = rng.integers(N_WORDS, size=(5, n_negatives), dtype=np.uint32)
        self.paths = [
            [(node, rng.integers(2)) for node in rng.permutation(N_WORDS)[: max(0, depth - k)]]
            for k in range(5)
        ]

    def expected(self, inputs, input_scales=1.0, output_scale=1.0):
        """Return the loss, and the inputs and outputs after every step."""
        matrices = {"inputs": inputs[:N_WORDS], "documents": inputs[N_WORDS:]}
        matrices |= {"outputs": self.outputs[0], "nodes": self.outputs[1]}
        of_inputs = np.resize(input_scales, len(inputs))
        scales = {"inputs": of_inputs[:N_WORDS], "documents": of_inputs[N_WORDS:]}
        scales |= dict.fromkeys(["outputs", "nodes"], np.full(N_WORDS, output_scale))
        windows = windows_of(self.words, self.steps, self.negatives, self.paths, self.tags)
        options = {"update_scales": scales, "radius": self.radius, "padding": 1}
        loss, after = stepped(self.objective, windows, matrices, RATE, POWER, **options)
        inputs = np.vstack([after["inputs"], after["documents"]])
        return loss, inputs, (after["outputs"], after["nodes"])

    def check(self, expected, name, lists=(), frozen=False, **more):
        inputs, others, outputs, nodes = map(
            np.copy, (self.inputs[:N_WORDS], self.inputs[N_WORDS:], *self.outputs)
        )
        given = np.pad(others[:1], [(0, 0), (0, -self.dim % LINE_FLOATS)]) if frozen else others
        model = Model(
            inputs,
            outputs,
            self.dim,
            self.negatives.shape[1],
            self.objective,
            nodes=nodes if self.depth else None,
            power=POWER,
            pieces=self.pieces,
            padding=1,
            frozen=frozen,
            **{name: (others, *lists) if lists else given},
            **more,
        )
        steps = np.array(self.steps, np.uint32)
        loss = model.take_steps(self.words, steps, self.negatives, RATE, self.paths, self.tags)
        others[: len(given)] = given[:, : others.shape[1]]
        assert loss == pytest.approx(expected[0], rel=2e-5, abs=1e-5)
        assert np.abs(expected[1][N_WORDS:] - self.inputs[N_WORDS:]).max() > 1e-5
        found = np.vstack([inputs, others]), outputs, nodes
        for matrix, wanted in zip(found, (expected[1], *expected[2]), strict=True):
            np.testing.assert_allclose(matrix, wanted, rtol=2e-5, atol=1e-5)


def check_subwords(objective, dim, n_negatives, depth, seed=0):
    case = Case(objective, dim, n_negatives, depth, radius=3, seed=seed)
    lengths = case.rng.integers(1, 9, size=N_WORDS) * (np.arange(N_WORDS) != 4)
    offsets = np.cumsum([0, *lengths])
    members = case.rng.integers(N_OTHERS, size=offsets[-1], dtype=np.uint32)
    own = np.split(N_WORDS + members, offsets[1:-1])
    lists, parts = [[word, *rows] for word, rows in enumerate(own)], case.inputs.astype(float)
    # A batch composes each word's vector once, and in the end adds its change to each of its parts.
    before = np.array([parts[rows].mean(axis=0) for rows in lists])
    loss, after, outputs = case.expected(before)
    for rows, change in zip(lists, after - before, strict=True):
        np.add.at(parts, rows, change)
    case.check((loss, parts, outputs), "subwords", (offsets, members))


@pytest.mark.parametrize("objective", OBJECTIVES[:3])
@each_dim
@each_loss
def test_subword_steps_match_reference(target, objective, dim, n_negatives, depth):
    check_subwords(objective, dim, n_negatives, depth)


@given(dim=st.integers(1, 300), seed=st.integers(0, 1000))
def test_subword_steps_match_reference_at_any_size(target, dim, seed):
    check_subwords("skip_gram", dim, 3, 0, seed)


@pytest.mark.parametrize("objective", OBJECTIVES)
@each_dim
@each_loss
@pytest.mark.parametrize(("radius", "tags"), [(0, [3]), (2, [0]), (3, [4, 1, 4])])
def test_document_steps_match_reference(target, objective, dim, n_negatives, depth, radius, tags):
    case = Case(objective, dim, n_negatives, depth, radius, tags)
    case.check(case.expected(case.inputs), "documents")


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_words_and_tags_take_their_share_of_the_step(target, objective):
    case = Case(objective, 19, 5, 3, radius=2, tags=[0, 1, 2])
    scales = np.resize(np.float32([0, 0.5, 1]), N_WORDS + N_OTHERS)
    more = {"update_scales": scales[:N_WORDS], "document_scales": scales[N_WORDS:]}
    case.check(case.expected(case.inputs, scales[:, None]), "documents", **more)


@pytest.mark.parametrize("objective", OBJECTIVES)
@each_dim
@each_loss
def test_inference_moves_only_the_document(target, objective, dim, n_negatives, depth):
    radius, tags = (0, [0]) if objective == "skip_gram" else (2, [0, 0])
    case = Case(objective, dim, n_negatives, depth, radius, tags)
    is_document = np.arange(N_WORDS + N_OTHERS)[:, None] >= N_WORDS
    case.check(case.expected(case.inputs, is_document, 0), "documents", frozen=True)


def test_stray_subwords_and_tags_are_refused():
    rows = np.zeros((2, LINE_FLOATS), np.float32)
    arrays = [np.array(x, np.uint32) for x in ([0, 1], [[0, 0, 2]], [[1]])]
    for offsets, members in (([0, 1, 2], [0, 2]), ([0, 2, 1], [0, 1]), ([0, 1, 3], [0, 1])):
        with pytest.raises(ValueError, match=r"no row|offsets"):
            Model(rows, rows, 4, 1, "skip_gram", subwords=(rows, offsets, np.uint32(members)))
    with pytest.raises(ValueError, match="no row"):
        Model(rows, rows, 4, 1, "skip_gram", documents=rows).take_steps(*arrays, 0.1, tags=[2])
    joined = Model(rows, rows, 4, 1, "concatenated", documents=rows, pieces=3)
    with pytest.raises(ValueError, match="concatenation"):
        joined.take_steps(*arrays, 0.1, tags=[0, 1])


@given(
    st.lists(st.text(st.characters(codec="utf-8"), max_size=9), max_size=4),
    st.integers(0, 4),
    st.integers(0, 7),
    st.integers(1, 2**32 - 1),
)
def test_buckets_match_reference(words, min_n, max_n, n_buckets):
    offsets, buckets = find_buckets([f"<{w}>".encode() for w in words], min_n, max_n, n_buckets)
    found = [own.tolist() for own in np.split(buckets, offsets[1:])[:-1]]
    assert found == [reference.subword_buckets(word, min_n, max_n, n_buckets) for word in words]


def test_sums_take_unaligned_rows_and_skip_missing_ones():
    matrix = np.frombuffer(b"\0" + np.arange(6, dtype=np.float32).tobytes(), np.float32, offset=1)
    sums = sum_rows(matrix.reshape(2, 3), np.array([0, 3, 3, 4]), np.uint32([1, 0, 1, 2]))
    assert sums.tolist() == [[6, 9, 12], [0, 0, 0], [0, 0, 0]]
