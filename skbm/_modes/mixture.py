"""Hard clusters of independent columns: their sufficient statistics, and greedy merging.

A cluster of n rows scores

    sum over its known cells of log p(cell | its means) + 2 n log n.

The last term charges each row twice for its label. Charged once, the pieces that k-means cuts from
one cloud would stay apart. Two clusters merge if that loses no more than chance would gain.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skbm._models.units.units import Units
from skbm._utils.matrices import Matrix, as_dense

PRIOR_ROWS = 0.5  # at the overall means, so that no cluster is sure of a cell
_MOST_CLUSTERS = 32
_CHANCE_GAIN = 0.6  # nats for each uncertain column: a half by chance, and k-means finds more


def membership(labels: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """The rows' weights by (cluster, row), for the clusters that have rows."""
    _, clusters = np.unique(labels, return_inverse=True)
    return sparse.csr_array((weights, (clusters, np.arange(len(labels)))))


def unit_log_likelihoods(
    units: Units, sums: np.ndarray, counts: Any, means: np.ndarray
) -> np.ndarray:
    """Each unit's log-likelihood over its known cells, less any Gaussian's own energy."""
    means = means.astype(np.float32)
    terms = sums * np.log(means.clip(1e-7))
    bits = units.binary.units
    terms[:, bits] += (counts - sums)[:, bits] * np.log((1 - means[:, bits]).clip(1e-7))
    gaussian = units.gaussian.units
    fields = means[:, gaussian] * units.gaussian.precisions
    terms[:, gaussian] = fields * (sums[:, gaussian] - counts[:, gaussian] * means[:, gaussian] / 2)
    return terms


class Totals(NamedTuple):
    sums: np.ndarray  # of the known values, by (cluster, unit)
    counts: np.ndarray  # of those
    sizes: np.ndarray  # of the clusters

    @classmethod
    def of(cls, rows: Matrix, labels: np.ndarray, weights: np.ndarray) -> Self:
        members = membership(labels, weights)
        sizes = members.sum(axis=1)
        if not np.isnan(rows.data if sparse.issparse(rows) else rows).any():
            sums = as_dense(members @ rows)
            return cls(sums, np.tile(sizes[:, None], sums.shape[1]), sizes)
        rows = as_dense(rows)
        return cls(members @ np.nan_to_num(rows), members @ ~np.isnan(rows), sizes)

    @property
    def shares(self) -> np.ndarray:
        return self.sizes / self.sizes.sum()

    def means(self, units: Units, overall: np.ndarray) -> np.ndarray:
        priors = np.full(len(overall), PRIOR_ROWS)
        priors[units.gaussian.units] = 1e-3
        return (self.sums + priors * overall) / (self.counts + priors)

    def scores(self, units: Units, overall: np.ndarray) -> np.ndarray:
        means = (self.sums + PRIOR_ROWS * overall) / (self.counts + PRIOR_ROWS)
        of_cells = unit_log_likelihoods(units, self.sums, self.counts, means).sum(axis=1)
        return of_cells + 2 * self.sizes * np.log(self.sizes)


def merge_clusters(
    units: Units, totals: Totals, overall: np.ndarray, fewest_rows: float
) -> np.ndarray:
    """The cluster that each one ends in. It adds up ``totals`` in place."""
    n_clusters = len(totals.sizes)
    scores = totals.scores(units, overall)
    uncertainties = 4 * overall * (1 - overall)
    uncertainties[units.gaussian.units] = 1

    def losses_with(k: int, others: slice) -> np.ndarray:
        together = Totals(*(array[k] + array[others] for array in totals))
        # A column that hardly varies in so few rows gains nothing by chance.
        smaller = np.minimum(totals.sizes[k], totals.sizes[others])
        n_uncertain = np.minimum(1, smaller[:, None] * uncertainties).sum(axis=1)
        lost = scores[k] + scores[others] - together.scores(units, overall)
        return lost - _CHANCE_GAIN * n_uncertain

    losses = np.full((n_clusters, n_clusters), np.inf)
    for k in range(1, n_clusters):
        losses[k, :k] = losses[:k, k] = losses_with(k, slice(k))
    owners = np.arange(n_clusters)
    alive = np.ones(n_clusters, bool)
    while alive.sum() > 1:
        kept, gone = np.unravel_index(losses.argmin(), losses.shape)
        if losses[kept, gone] > 0 and alive.sum() <= _MOST_CLUSTERS:
            gone = np.where(alive, totals.sizes, np.inf).argmin()
            if totals.sizes[gone] >= fewest_rows:
                break
            kept = losses[gone].argmin()
        for array in totals:
            array[kept] += array[gone]
        owners[owners == gone] = kept
        alive[gone] = False
        (scores[kept],) = Totals(*(array[[kept]] for array in totals)).scores(units, overall)
        with_kept = np.where(alive, losses_with(int(kept), slice(None)), np.inf)
        losses[kept] = losses[:, kept] = with_kept
        losses[gone] = losses[:, gone] = losses[kept, kept] = np.inf
    return owners
