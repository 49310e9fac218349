"""Finds the clusters of the training rows: k-means with many centres, and then merging.

The seeds are those of k-means++ (Arthur and Vassilvitskii 2007). A spare cluster costs a few
chains, and a missed one gives wrong answers, so it errs towards many.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.cluster import kmeans_plusplus

from skbm._models.interface import Model
from skbm._models.modes import Modes
from skbm._models.units.units import GAUSSIAN, Units
from skbm._modes.mixture import Totals, membership, merge_clusters
from skbm._modes.strata import find_strata
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import one_blas_thread

_CENTRES = 48
_ROUNDS = 4
_PROJECTED_WIDTH = 96  # so many random directions keep distances well enough for seeds
_MOST_UNITS = 2048  # wider rows are clustered by their most variable columns
_LEAST_VARIANCE = 1e-3  # as for a Gaussian unit
_MOST_EARLIER_ROWS = 1e4


class EarlierModes(NamedTuple):
    """The modes of a stream's earlier rows, which are no longer in hand."""

    modes: Modes
    weight: float  # of those rows, over that of the rows in hand


def rows_to_cluster(n_units: int) -> int:
    """Enough to hold a cluster of 1% some 30 times, unless the rows are very wide."""
    return int(np.clip(2**20 // n_units, 300, 3000))


def _k_means(
    rows: np.ndarray, weights: np.ndarray, overall: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each row's label. scikit-learn's own rounds cannot skip missing cells, so it only seeds."""
    known = ~np.isnan(rows)
    centred = np.where(known, rows - overall, 0).astype(np.float32)
    seed = int(rng.integers(2**31))
    n_rows, width = rows.shape
    with one_blas_thread():  # or the result would depend on their number
        projected = centred
        if width > _PROJECTED_WIDTH:
            projected = centred @ rng.standard_normal((width, _PROJECTED_WIDTH), np.float32)
        _, seeds = kmeans_plusplus(
            projected.astype(float), min(_CENTRES, n_rows), random_state=seed, n_local_trials=2
        )
        centres = centred[seeds]
        for _ in range(_ROUNDS):
            squares = (centres**2).sum(axis=1) if known.all() else known @ (centres**2).T
            labels = (squares - 2 * centred @ centres.T).argmin(axis=1)
            members = membership(labels, weights).astype(np.float32)
            centres = members @ centred / (members @ known + np.float32(1e-3))
    return labels


def _variable_columns(units: Units, overall: np.ndarray, most_units: int) -> np.ndarray:
    """A flag for the most variable columns, and for every Gaussian one."""
    is_gaussian = units.kinds == GAUSSIAN
    variances = np.add.reduceat(overall * (1 - overall), units.starts)
    order = np.argsort(-np.where(is_gaussian, np.inf, variances), kind="stable")
    chosen = is_gaussian.copy()
    chosen[order[units.sizes[order].cumsum() <= most_units]] = True
    return chosen


def _with_noise(units: Units, rows: np.ndarray, means: np.ndarray, labels: np.ndarray) -> Units:
    """The units, with each Gaussian column's precision within the clusters."""
    gaussian = units.gaussian.units
    errors = rows[:, gaussian] - means[:, gaussian][labels]
    n_free = np.maximum((~np.isnan(errors)).sum(axis=0) - len(means), 0)
    variances = (np.nansum(errors**2, axis=0) + 1) / (n_free + 1)
    return Units(units.kinds, 1 / variances.clip(_LEAST_VARIANCE))


def _cluster(
    units: Units,
    rows: np.ndarray,
    weights: np.ndarray,
    n_real: int,
    overall: np.ndarray,
    fewest_rows: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Modes]:
    """The rows' labels, and their mixture. Only the first ``n_real`` rows show the noise."""

    def fit(labels: np.ndarray) -> tuple[np.ndarray, Totals, Modes]:
        _, labels = np.unique(labels, return_inverse=True)
        totals = Totals.of(rows, labels, weights)
        means = totals.means(units, overall)
        noisy = _with_noise(units, rows[:n_real], means, labels[:n_real])
        return labels, totals, Modes(noisy, totals.shares, means)

    def merged(labels: np.ndarray) -> np.ndarray:
        labels, totals, mixture = fit(labels)
        return merge_clusters(mixture.units, totals, overall, fewest_rows)[labels]

    labels = _k_means(rows, weights, overall, rng)
    if (units.sizes > 1).any():
        # To k-means, any two levels of a column are equally far apart, so some rows must move.
        _, _, mixture = fit(merged(labels))
        labels = mixture.log_odds(rows).argmax(axis=1)
    # A merger widens the noise of Gaussian columns, which may allow further ones.
    for _ in range(3 if len(units.gaussian.units) else 1):
        labels = merged(labels)
    labels, _, mixture = fit(labels)
    return labels, mixture


def find_modes(
    kinds: np.ndarray,
    rows: Matrix,
    weights: np.ndarray,
    rng: np.random.Generator,
    earlier: EarlierModes | None = None,
    fewest_rows: float = 0,
) -> Modes:
    """No cluster has under ``fewest_rows``, since its mean would give them away."""
    units = Units(kinds)
    n_real = rows.shape[0]
    weights = weights * (n_real / weights.sum())
    if earlier:  # each earlier cluster stands as one heavy row
        n_earlier = min(earlier.weight * n_real, _MOST_EARLIER_ROWS)
        rows = np.vstack([as_dense(rows), earlier.modes.means])
        weights = np.append(weights, earlier.modes.shares * n_earlier)
    whole = Totals.of(rows, np.zeros(len(weights)), weights)
    overall = units.mean(units.fields_for(whole.sums[0], whole.counts[0]))

    most_units = _MOST_UNITS // 4 if sparse.issparse(rows) else _MOST_UNITS  # they are made dense
    columns = _variable_columns(units, overall, most_units)
    chosen = np.flatnonzero(columns.repeat(units.sizes))
    narrow = as_dense(rows[:, chosen])
    labels, mixture = _cluster(
        Units(kinds[columns]), narrow, weights, n_real, overall[chosen], fewest_rows, rng
    )
    return Modes(
        Units(kinds, mixture.units.gaussian.precisions),
        mixture.shares,
        Totals.of(rows, labels, weights).means(units, overall),
        find_strata(mixture, narrow[:n_real]),
    )


def modes_of_chains(model: Model, state: dict[str, Any]) -> Modes:
    """Finds the modes of a model that has no rows in hand, from its training chains."""
    visible = model.visible
    fields = model.base[None, : visible.n_units]
    chains = coldest_chains(state, len(model.base))
    if len(chains):
        rows, hidden = np.hsplit(chains.astype(float), [visible.n_units])
        fields = np.vstack([model.visible_fields(rows, hidden), fields])
    rng = np.random.default_rng(0)
    return find_modes(visible.kinds, visible.mean(fields), np.ones(len(fields)), rng)


def coldest_chains(state: dict[str, Any], n_units: int) -> np.ndarray:
    """A learner's stored chains that are at beta = 1."""
    n_temperatures = len(state.get("betas", [1]))
    return state.get("chains", np.zeros((0, n_units)))[::n_temperatures]
