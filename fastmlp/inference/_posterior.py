"""The probabilities of a tagger's states, and of spans of them. It needs only NumPy."""

from typing import NamedTuple

import numpy as np

from fastmlp._native.network import posterior
from fastmlp.inference._spans import BEGIN, END, INSIDE, SINGLE, Runs, state_of
from fastmlp.network._labels import Array, softmax


class Likely(NamedTuple):
    """Spans, and the probability of each."""

    runs: Runs
    probabilities: Array


class Posterior:
    """The forward-backward posterior over the states of tokens that have these `scores`.

    `follows` says which tokens continue a sentence. Without `transitions`, the tokens are
    independent. csrc/kernels/network/chain.h explains the arrays.
    """

    def __init__(self, scores: Array, transitions: Array | None, follows: Array) -> None:
        self.follows = follows
        width = scores.shape[1]
        if transitions is None:
            probabilities = softmax(scores)
            factors = np.broadcast_to(np.float32(1), (width, width))
            backward = np.broadcast_to(np.float32(1), probabilities.shape)
            arrays = factors, probabilities, probabilities, backward
        else:
            arrays = posterior(scores, transitions, follows)
        self.factors, self.emissions, self.forward, self.backward = arrays

    def marginals(self) -> Array:
        """Return the probability of each state, for each token."""
        return np.asarray(np.minimum(self.forward * self.backward, 1))

    def of_runs(self, runs: Runs) -> Array:
        """Return the probability that each run is a span with exactly those ends and that type."""
        tokens, states = runs.members()
        sizes = runs.ends - runs.starts
        if not len(tokens):
            return np.zeros(0)
        firsts = sizes.cumsum() - sizes
        lasts = sizes.cumsum() - 1
        steps = self.factors[np.roll(states, 1), states] * self.emissions[tokens, states]
        steps[firsts] = self.forward[tokens[firsts], states[firsts]]
        with np.errstate(divide="ignore"):
            logs = np.add.reduceat(np.log(steps, dtype=np.float64), firsts)
        return np.asarray(np.minimum(np.exp(logs) * self.backward[tokens, states][lasts], 1))

    def _candidates(self, least: float) -> Runs:
        """Return runs that include every span whose probability is at least `least`."""
        marginals = self.marginals()
        starts, kinds = np.nonzero(marginals[:, 1 + SINGLE :: 4] >= least)
        found = [(kinds, starts, starts + 1)]
        starts, kinds = np.nonzero(marginals[:, 1 + BEGIN :: 4] >= least)
        at = starts + 1
        states = state_of(kinds, BEGIN)
        so_far = self.forward[starts, states].astype(np.float64)
        continues = np.append(self.follows, False)
        # A span is no likelier than its beginning, so an unlikely one is followed no further.
        while (is_open := continues[at] & (so_far * self.backward[at - 1, states] >= least)).any():
            starts, kinds, at, states, so_far = (
                array[is_open] for array in (starts, kinds, at, states, so_far)
            )
            can_end = marginals[at, state_of(kinds, END)] >= least
            found.append((kinds[can_end], starts[can_end], at[can_end] + 1))
            inside = state_of(kinds, INSIDE)
            so_far = so_far * self.factors[states, inside] * self.emissions[at, inside]
            at = at + 1
            states = inside
        return Runs(*map(np.concatenate, zip(*found, strict=True)))

    def likely_spans(self, least: float) -> Likely:
        """Return the spans whose probability reaches `least`. Of overlapping ones, the likelier."""
        runs = self._candidates(0.999 * least)  # rounding must not lose one that is on the edge
        probabilities = self.of_runs(runs)
        taken = bytearray(len(self.follows))
        kept = []
        order = np.argsort(-probabilities, kind="stable")[: np.sum(probabilities >= least)]
        likeliest_first = np.column_stack([order, runs.starts[order], runs.ends[order]])
        for n, start, end in likeliest_first.tolist():
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                kept.append((start, n))
        chosen = np.array([n for _, n in sorted(kept)], int)
        return Likely(Runs(*(array[chosen] for array in runs)), probabilities[chosen])
