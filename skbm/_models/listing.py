"""Exact sums over states. Units that share no edge are summed out, and the rest are listed."""

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from skbm._kernels import layout, sums
from skbm._utils.threads import Workers, per_task, slices

MAX_LISTED = 25
MAX_TERMS = 2**35  # listed states times units: under a minute


def all_states(n_units: int) -> np.ndarray:
    """Every 0/1 state as int8, counting in binary with the first unit slowest."""
    states = np.zeros((2**n_units, n_units), np.int8)
    for unit in range(n_units):
        size = 2**unit
        states[size : 2 * size] = states[:size]
        states[size : 2 * size, -1 - unit] = 1
    return states


def all_log_weights(matrix: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """-E of ``all_states``, built up from the last unit to the first by additions alone."""
    log_weights = np.zeros(1)
    fields = biases[:, None]
    for unit in reversed(range(len(biases))):
        log_weights = np.concatenate([log_weights, log_weights + fields[unit]])
        fields = np.hstack([fields[:unit], fields[:unit] + matrix[:unit, unit, None]])
    return log_weights


def _greedy_cover(matrix: sparse.csr_array, limit: int) -> np.ndarray | None:
    degrees = np.diff(matrix.indptr)
    cover: list[int] = []
    while degrees.max() > 0:
        if len(cover) == limit:
            return None
        unit = int(degrees.argmax())
        if (degrees == 1).any():  # a leaf's neighbour is never a worse choice than the leaf
            leaf = (degrees == 1).argmax()
            others = matrix.indices[matrix.indptr[leaf] : matrix.indptr[leaf + 1]]
            unit = int(others[degrees[others].argmax()])
        degrees[matrix.indices[matrix.indptr[unit] : matrix.indptr[unit + 1]]] -= 1
        degrees[unit] = 0
        cover.append(unit)
    return np.sort(cover)


def units_to_list(matrix: sparse.csr_array, limit: int) -> np.ndarray | None:
    """Few units that between them touch every edge, or None if no ``limit`` were found."""
    if not matrix.nnz:
        return np.zeros(0, int)
    coupled = np.flatnonzero(np.diff(matrix.indptr))
    lowest = matrix.indices[matrix.indptr[coupled]]
    highest = matrix.indices[matrix.indptr[coupled + 1] - 1]
    # Listing the earlier end of every edge, or the later, finds the sides of a layered network.
    covers = [coupled[highest > coupled], coupled[lowest < coupled], _greedy_cover(matrix, limit)]
    best = min((cover for cover in covers if cover is not None), key=len)
    return best if len(best) <= limit else None


def is_affordable(n_listed: int, n_units: int) -> bool:
    return n_listed <= MAX_LISTED and 2**n_listed * n_units <= MAX_TERMS


class StateSum:
    """Sums exp(-E) over one set of couplings, under any biases.

    ``rows`` holds the weights of the ``listed`` units, which touch every edge.
    """

    def __init__(self, rows: np.ndarray, listed: np.ndarray) -> None:
        n_units = rows.shape[1]
        self.order = np.concatenate([np.setdiff1d(np.arange(n_units), listed), listed])
        self.n_summed = n_units - len(listed)
        self.n_states = 2 ** len(listed)
        self.state_cost = 100 + 2 * n_units
        self.width = layout.round_up(max(n_units, 1))
        self.couplings = self._arrange(rows)

    def _arrange(self, rows: np.ndarray) -> np.ndarray:
        return layout.padded(rows[:, self.order], len(rows), self.width, dtype=np.float64)

    def log_total(self, biases: np.ndarray, workers: Workers) -> float:
        arranged = self._arrange(biases[None])

        def total(states: slice) -> np.ndarray:
            count = states.stop - states.start
            return sums.sum_states(
                self.couplings, arranged, self.n_summed, states.start, count, None
            )

        parts = slices(self.n_states, per_task(self.state_cost, self.n_states))
        return float(logsumexp(workers.map(total, parts)))

    def log_totals_and_means(self, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A log sum and the units' means for each row of ``biases``."""
        arranged = self._arrange(biases)
        means = np.zeros_like(arranged)
        totals = sums.sum_states(self.couplings, arranged, self.n_summed, 0, self.n_states, means)
        return totals, means[:, np.argsort(self.order)]
