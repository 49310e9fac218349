"""Chooses the edges of a fully visible machine, by likelihood ratios.

An edge stays if it raises twice the log-likelihood by more than a threshold. That ratio allows for
each column's variance, so rare columns get a fair test. No kept edge is shrunk, so none is kept
only to make up for the shrinking of its neighbours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from skbm._models.graph.edges import Edges
from skbm._training.neighbourhoods import LinearNeighbourhood, LogisticNeighbourhood
from skbm._utils.threads import Workers, one_blas_thread

Neighbourhoods = Sequence[LogisticNeighbourhood | LinearNeighbourhood]  # one for each unit

_SIGNIFICANCE = 1e-4
_MOST_JUDGED = 62  # neighbours, whose bits must fit in one integer


class Candidate(NamedTuple):
    """An edge to drop, as one of its ends sees it."""

    gain: float  # at both ends
    tie_break: int  # the same from either end
    other: int


def _deviance(units: Sequence[LinearNeighbourhood], edges: np.ndarray) -> float:
    """Each edge is in two regressions."""
    total = 0.0
    for own in units:
        touching = edges[:, (edges == own.unit).any(axis=0)]
        total += own.deviance(np.setdiff1d(touching, own.unit).tolist())
    return total / 2


def edges_suffice(
    units: Sequence[LinearNeighbourhood], edges: np.ndarray, pairs: np.ndarray
) -> bool:
    """Whether a chi-squared test lets those edges stand for all the pairs. Both have two rows."""
    n_left_out = pairs.shape[1] - edges.shape[1]
    # With few rows for its columns, the full model gains more by chance than the test assumes.
    correction = 1 - len(units) / units[0].n_rows
    ratio = (_deviance(units, edges) - _deviance(units, pairs)) * correction
    return not n_left_out or ratio <= chdtri(n_left_out, _SIGNIFICANCE)


def _prune(units: Neighbourhoods, kept: list[set[int]], least: float, workers: Workers) -> None:
    """Drops the edges that gain too little and are the weakest at both ends, until none is left."""
    gains: dict[int, dict[int, float]] = {}

    def judge(unit: int) -> dict[int, float]:
        others = sorted(kept[unit])[:_MOST_JUDGED]
        return dict(zip(others, units[unit].gains(others, others).tolist(), strict=True))

    def weakest_edge(unit: int) -> Candidate:
        candidates = (
            Candidate(gains[unit].get(other, 0) + gains[other].get(unit, 0), unit + other, other)
            for other in kept[unit]
        )
        return min(candidates, default=Candidate(np.inf, 0, unit))

    changed = list(range(len(units)))
    while changed:
        gains.update(zip(changed, workers.map(judge, changed), strict=True))
        weakest = list(map(weakest_edge, range(len(units))))
        changed = [
            unit
            for unit, edge in enumerate(weakest)
            if edge.gain <= least and weakest[edge.other].other == unit
        ]
        for unit in changed:
            kept[unit].remove(weakest[unit].other)


def select_edges(
    units: Neighbourhoods, edges: Edges, threshold: float, workers: Workers
) -> np.ndarray:
    """Whether each edge is kept. Either end offers it at half the threshold, and both judge it."""
    pattern = edges.matrix(np.ones(len(edges)))

    def offer(unit: int) -> list[int]:
        allowed = pattern.indices[pattern.indptr[unit] : pattern.indptr[unit + 1]]
        return units[unit].neighbours(allowed, threshold / 2)

    kept: list[set[int]] = [set() for _ in units]
    with one_blas_thread():
        for unit, others in enumerate(workers.map(offer, range(len(units)))):
            kept[unit].update(others)
            for other in others:
                kept[other].add(unit)
        _prune(units, kept, 2 * threshold, workers)
    pairs = zip(edges.first.tolist(), edges.second.tolist(), strict=True)
    return np.array([second in kept[first] for first, second in pairs], bool)
