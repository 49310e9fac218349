"""Finds the clusters of the training rows: k-means with many centres, then merging.

A spare cluster costs a few chains, and a missed one gives wrong answers, so it errs towards many.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skbm._models.affine import Affine
from skbm._models.modes import Modes
from skbm._models.units.units import Units

MOST_MODES = 32
_SEEDS = 48
_ROUNDS = 4
_PRIOR_ROWS = 0.5  # at the overall means, so that no cluster is sure of a cell
_CHANCE_GAIN = 0.6  # nats for each uncertain column: a half by chance, and k-means finds more
_MIDDLE = 0.15  # of the distance between two clusters, on either side of their border
_IN_THE_MIDDLE = 0.08  # of the smaller one's rows, or their density has a deep dip
_CROSSABLE = 6  # nats of Bhattacharyya distance: a chain then crosses every few hundred sweeps
_FEW_ROWS = 8
_STRAYS = 0.003  # so small a share of rows apart from the rest is not worth slower training
_LEAST_VARIANCE = 1e-3  # as for a Gaussian unit


def rows_to_cluster(n_units: int) -> int:
    """Enough to hold a cluster of 1% some 30 times, unless the rows are very wide."""
    return int(np.clip(2**20 // n_units, 300, 3000))


def _distances(filled: np.ndarray, known: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Squared, over each row's known cells, less the row's own square."""
    zeros = np.zeros(len(centres))
    products = Affine(-2 * centres.T, zeros, np.float32)(filled)
    if known.all():
        return products + (centres**2).sum(axis=1)
    return products + Affine((centres**2).T, zeros, np.float32)(known)


def _seeds(
    rows: np.ndarray, centres: list[np.ndarray], overall: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The farthest row, which finds small clusters, and a k-means++ draw, in turn."""
    rows = np.where(np.isnan(rows), overall, rows).astype(np.float32)
    squares, nearest = np.einsum("ru,ru->r", rows, rows), np.full(len(rows), np.inf)
    centres = centres or [rows[0]]
    for done in range(_SEEDS):
        if done == len(centres):
            if nearest.max() < 1e-3:
                break
            centres.append(
                rows[(nearest * (1 if done % 2 else 1 / rng.exponential(size=len(rows)))).argmax()]
            )
        centre = np.float32(centres[done])
        found = squares - 2 * np.einsum("ru,u->r", rows, centre) + np.square(centre).sum()
        nearest = np.minimum(nearest, found)
    return np.array(centres)


def _merged(
    units: Units, totals: np.ndarray, sizes: np.ndarray, overall: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Joins clusters while that loses no more likelihood than chance would have gained.

    A row's label is charged twice, or the pieces that k-means cuts from one cloud would stay apart.
    ``totals`` holds each cluster's sums of the known values, and its counts of them.
    """

    def log_likelihoods(totals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        sums, counts = totals[:, 0], totals[:, 1]
        fields = units.fields_at((sums + _PRIOR_ROWS * overall) / (counts + _PRIOR_ROWS))
        normalisers = units.cumulant(fields) * counts[:, units.starts]
        return (sums * fields).sum(axis=1) - normalisers.sum(axis=1) + 2 * sizes * np.log(sizes)

    def losses_with(k: int, others: slice) -> np.ndarray:
        both = log_likelihoods(totals[k] + totals[others], sizes[k] + sizes[others])
        # A column that hardly varies in so few rows gains nothing by chance.
        uncertain = np.minimum(1, np.minimum(sizes[k], sizes[others])[:, None] * spreads).sum(
            axis=1
        )
        return own[k] + own[others] - both - _CHANCE_GAIN * uncertain

    spreads = 4 * overall * (1 - overall)
    spreads[units.gaussian.units] = 1
    own, n = log_likelihoods(totals, sizes), len(sizes)
    losses, alive = np.full((n, n), np.inf), np.ones(n, bool)
    for k in range(1, n):
        losses[k, :k] = losses[:k, k] = losses_with(k, slice(k))
    while alive.sum() > 1:
        kept, gone = np.unravel_index(losses.argmin(), losses.shape)
        if losses[kept, gone] > 0 and alive.sum() <= MOST_MODES:
            break
        totals[kept] += totals[gone]
        sizes[kept] += sizes[gone]
        own[kept], alive[gone] = log_likelihoods(totals[[kept]], sizes[[kept]])[0], False
        losses[kept] = losses[:, kept] = np.where(alive, losses_with(int(kept), slice(n)), np.inf)
        losses[gone] = losses[:, gone] = losses[kept, kept] = np.inf
    return totals[alive], sizes[alive]


def _strata(modes: Modes, rows: np.ndarray) -> np.ndarray:
    """Joins two clusters if their rows, on the line between them, do not avoid the middle,
    or if the clusters overlap enough for a chain to cross.
    """
    units, log_odds = modes.units, modes.log_odds(rows) - np.log(modes.shares)
    labels, n, each = log_odds.argmax(axis=1), len(modes), np.arange(len(rows))
    # Wide rows pull their own centre so hard that any clusters seem apart, so leave each row out.
    means, sizes = modes.means[labels], np.maximum(modes.shares * len(rows), 1)[labels, None]
    others = means + np.nan_to_num(means - rows) / (sizes - 1 + _PRIOR_ROWS)
    own = log_odds[each, labels] - units.log_densities(rows, units.fields_at(means))
    own += units.log_densities(rows, units.fields_at(others))
    log_odds[each, labels] = -np.inf
    second = log_odds.argmax(axis=1)
    margins = np.nan_to_num(own[:, None] - log_odds, posinf=0)
    counts, near = np.bincount(labels, minlength=n), np.zeros((n, n))
    usual = np.array([margins[labels == k].sum(axis=0) for k in range(n)]) / counts.clip(1)[:, None]
    across = usual[labels, second] + usual[second, labels]
    np.add.at(near, (labels, second), margins[each, second] < _MIDDLE * abs(across))
    smaller = np.minimum.outer(counts, counts)
    joined = near + near.T >= np.maximum(_IN_THE_MIDDLE * smaller, smaller.clip(1, 2))
    # One row among many cannot show an empty space.
    alone = (counts[labels] == 1) & (len(rows) > _FEW_ROWS)
    joined[labels[alone], second[alone]] = True
    fields = units.fields_at(modes.means)
    halves = units.cumulant(fields).sum(axis=1) / 2
    for k in range(n):
        distances = halves[k] + halves - units.cumulant((fields[k] + fields) / 2).sum(axis=1)
        joined[k] |= distances < _CROSSABLE
    strata = connected_components(joined, directed=False)[1]
    return strata * (np.bincount(strata, modes.shares).max() < 1 - _STRAYS)


def find_modes(
    kinds: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
    earlier: tuple[Modes, float] | None = None,
) -> Modes:
    """``earlier`` has the modes of rows that are gone, and their weight over that of these."""
    known, filled = (~np.isnan(rows)).astype(np.float32), np.nan_to_num(rows).astype(np.float32)
    weights = weights * (len(rows) / weights.sum())
    gaussian, cells = Units(kinds).gaussian.units, np.hstack([filled, known])
    old_totals, old_sizes = np.zeros((0, 2, rows.shape[1])), np.zeros(0)
    if earlier:
        old_sizes = earlier[0].shares * min(earlier[1] * len(rows), 1e4)
        old_totals = (
            np.stack([earlier[0].means, 1 + 0 * earlier[0].means], 1) * old_sizes[:, None, None]
        )
    sums, counts = np.einsum("r,ru->u", weights, cells).reshape(2, -1) + old_totals.sum(axis=0)
    overall = Units(kinds).mean(Units(kinds).fields_for(sums, counts))

    def gather(labels: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        members = sparse.csr_array((weights, (labels, np.arange(len(rows)))), (n, len(rows)))
        totals, sizes = (members @ cells).reshape(n, 2, -1), np.bincount(labels, weights, n) * 1.0
        totals[: len(old_sizes)] += old_totals
        sizes[: len(old_sizes)] += old_sizes
        return totals, sizes, (totals[:, 0] + 1e-3 * overall) / (totals[:, 1] + 1e-3)

    centres = _seeds(rows, list(earlier[0].means) if earlier else [], overall, rng)
    for _ in range(_ROUNDS):
        labels = _distances(filled, known, centres).argmin(axis=1)
        totals, sizes, centres = gather(labels, len(centres))

    def noise(centres: np.ndarray, labels: np.ndarray) -> Units:
        squares = np.nan_to_num(rows[:, gaussian] - centres[:, gaussian][labels]) ** 2
        n_free = np.maximum(known[:, gaussian].sum(axis=0) - len(centres), 0)
        return Units(kinds, 1 / ((squares.sum(axis=0) + 1) / (n_free + 1)).clip(_LEAST_VARIANCE))

    units, totals, sizes = noise(centres, labels), totals[sizes > 0], sizes[sizes > 0]
    for _ in range(3 if len(gaussian) else 1):  # merging widens the noise, which merges more
        totals, sizes = _merged(units, totals, sizes, overall)
        means = (totals[:, 0] + _PRIOR_ROWS * overall) / (totals[:, 1] + _PRIOR_ROWS)
        means[:, gaussian] = (totals[:, 0] / (totals[:, 1] + 1e-3))[:, gaussian]
        units = noise(means, Modes(units, sizes, means).log_odds(rows).argmax(axis=1))
    modes = Modes(units, sizes / sizes.sum(), means)
    modes.strata = _strata(modes, rows)
    return modes
