"""Finds the clusters of the training rows: k-means with many centres, then merging.

A spare cluster costs a few chains, and a missed one gives wrong answers, so it errs towards many.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import kmeans_plusplus

from skbm._models.interface import Model
from skbm._models.modes import Modes
from skbm._models.units.units import GAUSSIAN, Units
from skbm._utils.checks import Matrix, as_dense
from skbm._utils.threads import one_blas_thread, slices

MOST_MODES = 32
_SEEDS = 48
_ROUNDS = 4
_MOST_UNITS = 2048  # wider rows are clustered by their most variable columns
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


def _k_means(
    rows: np.ndarray, weights: np.ndarray, overall: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each row's label. scikit-learn's own rounds cannot skip gaps, so it only seeds these."""
    known = ~np.isnan(rows)
    centred = np.where(known, rows - overall, 0).astype(np.float32)
    seed = int(rng.integers(2**31))
    n = min(_SEEDS, len(rows))
    with one_blas_thread():  # or the result would depend on their number
        # Random directions keep distances well enough for seeds, and are far fewer.
        width = centred.shape[1]
        some = centred @ rng.standard_normal((width, 96), np.float32) if width > 96 else centred
        centres = centred[
            kmeans_plusplus(some.astype(float), n, random_state=seed, n_local_trials=2)[1]
        ]
        for _ in range(_ROUNDS):
            squares = (centres**2).sum(axis=1) if known.all() else known @ (centres**2).T
            labels = (squares - 2 * centred @ centres.T).argmin(axis=1)
            members = _members(labels, weights).astype(np.float32)
            centres = members @ centred / (members @ known + np.float32(1e-3))
    return labels


def _members(labels: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """By (cluster, row), for the clusters that have rows."""
    return sparse.csr_array(
        (weights, (np.unique(labels, return_inverse=True)[1], np.arange(len(labels))))
    )


def _totals(rows: Matrix, members: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's sums of the known values and counts of them; and its size."""
    sizes = members.sum(axis=1)
    cells = rows.data if sparse.issparse(rows) else rows
    if not np.isnan(cells).any():
        sums = as_dense(members @ rows)
        return np.stack([sums, np.broadcast_to(sizes[:, None], sums.shape)], axis=1), sizes
    rows = as_dense(rows)
    return np.stack([members @ np.nan_to_num(rows), members @ ~np.isnan(rows)], axis=1), sizes


def _means(units: Units, totals: np.ndarray, overall: np.ndarray) -> np.ndarray:
    priors = np.full(len(overall), _PRIOR_ROWS)
    priors[units.gaussian.units] = 1e-3
    return (totals[:, 0] + priors * overall) / (totals[:, 1] + priors)


def _log_likelihoods(units: Units, sums: np.ndarray, counts: Any, means: np.ndarray) -> np.ndarray:
    """Of each unit's known cells, in float32 for speed. A Gaussian one's own energy is left out."""
    means = means.astype(np.float32)
    bits = units.binary.units
    gaussian = units.gaussian.units
    terms = sums * np.log(means.clip(1e-7))
    terms[:, bits] += (counts - sums)[:, bits] * np.log((1 - means[:, bits]).clip(1e-7))
    fields = means[:, gaussian] * units.gaussian.precisions
    terms[:, gaussian] = fields * (sums[:, gaussian] - counts[:, gaussian] * means[:, gaussian] / 2)
    return terms


def _merged(
    units: Units, totals: np.ndarray, sizes: np.ndarray, overall: np.ndarray, fewest: float
) -> np.ndarray:
    """Each cluster's new number. It joins them while that loses no more than chance would gain.

    A row's label is charged twice, or the pieces that k-means cuts from one cloud would stay apart.
    """

    def log_likelihoods(totals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        sums = totals[:, 0]
        counts = totals[:, 1]
        means = (sums + _PRIOR_ROWS * overall) / (counts + _PRIOR_ROWS)
        return _log_likelihoods(units, sums, counts, means).sum(axis=1) + 2 * sizes * np.log(sizes)

    def losses_with(k: int, others: slice) -> np.ndarray:
        both = log_likelihoods(totals[k] + totals[others], sizes[k] + sizes[others])
        # A column that hardly varies in so few rows gains nothing by chance.
        uncertain = np.minimum(1, np.minimum(sizes[k], sizes[others])[:, None] * spreads).sum(
            axis=1
        )
        return own[k] + own[others] - both - _CHANCE_GAIN * uncertain

    spreads = 4 * overall * (1 - overall)
    spreads[units.gaussian.units] = 1
    own = log_likelihoods(totals, sizes)
    n = len(sizes)
    losses = np.full((n, n), np.inf)
    alive = np.ones(n, bool)
    owners = np.arange(n)
    for k in range(1, n):
        losses[k, :k] = losses[:k, k] = losses_with(k, slice(k))
    while alive.sum() > 1:
        kept, gone = np.unravel_index(losses.argmin(), losses.shape)
        if losses[kept, gone] > 0 and alive.sum() <= MOST_MODES:
            if sizes[gone := np.where(alive, sizes, np.inf).argmin()] >= fewest:
                break
            kept = losses[gone].argmin()
        totals[kept] += totals[gone]
        sizes[kept] += sizes[gone]
        owners[owners == gone] = kept
        own[kept] = log_likelihoods(totals[[kept]], sizes[[kept]])[0]
        alive[gone] = False
        losses[kept] = losses[:, kept] = np.where(alive, losses_with(int(kept), slice(n)), np.inf)
        losses[gone] = losses[:, gone] = losses[kept, kept] = np.inf
    return owners


def _strata(modes: Modes, rows: np.ndarray) -> np.ndarray:
    """Joins two clusters if their rows, on the line between them, do not avoid the middle,
    or if the clusters overlap enough for a chain to cross.
    """
    units = modes.units
    log_odds = modes.log_odds(rows) - np.log(modes.shares)
    labels = log_odds.argmax(axis=1)
    n = len(modes)
    each = np.arange(len(rows))
    # Wide rows pull their own centre so hard that any clusters seem apart, so leave each row out.
    own = log_odds[each, labels]
    sizes = np.maximum(modes.shares * len(rows), 1)
    for part in slices(len(rows), 1 + 2**16 // rows.shape[1]):
        some = rows[part]
        means = modes.means[labels[part]]
        known = ~np.isnan(some)
        some = np.nan_to_num(some)
        others = means + known * (means - some) / (sizes[labels[part], None] - 1 + _PRIOR_ROWS)
        own[part] += _log_likelihoods(units, some, known, others).sum(axis=1)
        own[part] -= _log_likelihoods(units, some, known, means).sum(axis=1)
    log_odds[each, labels] = -np.inf
    second = log_odds.argmax(axis=1)
    margins = np.nan_to_num(own[:, None] - log_odds, posinf=0)
    counts = np.bincount(labels, minlength=n)
    near = np.zeros((n, n))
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
    rows: Matrix,
    weights: np.ndarray,
    rng: np.random.Generator,
    earlier: tuple[Modes, float] | None = None,
    fewest: float = 0,
) -> Modes:
    """``earlier`` has the modes of rows that are gone, and their weight over that of these.

    No cluster has under ``fewest`` rows, since its mean would give them away.
    """
    whole = Units(kinds)
    n_rows = rows.shape[0]
    weights = weights * (n_rows / weights.sum())
    if earlier:  # each old mode stands as one heavy row
        rows = np.vstack([as_dense(rows), earlier[0].means])
        weights = np.append(weights, earlier[0].shares * min(earlier[1] * n_rows, 1e4))
    overall = whole.mean(whole.fields_for(*_totals(rows, _members(0 * weights, weights))[0][0]))
    spreads = np.add.reduceat(overall * (1 - overall), whole.starts)
    order = np.argsort(-np.where(kinds == GAUSSIAN, np.inf, spreads), kind="stable")
    most = _MOST_UNITS // (4 if sparse.issparse(rows) else 1)  # they are made dense
    chosen = (kinds == GAUSSIAN) | np.isin(
        np.arange(len(kinds)), order[whole.sizes[order].cumsum() <= most]
    )
    own = np.flatnonzero(chosen.repeat(whole.sizes))
    some = as_dense(rows[:, own])
    units = Units(kinds[chosen])
    real = some[:n_rows]
    gaussian = units.gaussian.units

    def noise(means: np.ndarray, labels: np.ndarray) -> Units:
        errors = real[:, gaussian] - means[:, gaussian][labels[:n_rows]]
        n_free = np.maximum((~np.isnan(errors)).sum(axis=0) - len(means), 0)
        variances = (np.nansum(errors**2, axis=0) + 1) / (n_free + 1)
        return Units(units.kinds, 1 / variances.clip(_LEAST_VARIANCE))

    labels = _k_means(some, weights, overall[own], rng)
    # To k-means, any two levels of a column are equally far apart, so some rows must move later.
    steps = ["merge", "move"] * bool((units.sizes > 1).any())
    steps += ["merge"] * (3 if len(gaussian) else 1)  # each one widens the noise
    for step in [*steps, "measure"]:
        labels = np.unique(labels, return_inverse=True)[1]
        totals, sizes = _totals(some, _members(labels, weights))
        means = _means(units, totals, overall[own])
        units = noise(means, labels)
        if step == "merge":
            labels = _merged(units, totals, sizes, overall[own], fewest)[labels]
        elif step == "move":
            labels = Modes(units, sizes / sizes.sum(), means).log_odds(some).argmax(axis=1)
    strata = _strata(Modes(units, sizes / sizes.sum(), means), real)
    means = _means(whole, _totals(rows, _members(labels, weights))[0], overall)
    return Modes(Units(kinds, units.gaussian.precisions), sizes / sizes.sum(), means, strata)


def modes_of_chains(model: Model, state: dict[str, Any]) -> Modes:
    """For a model whose rows are gone, the training chains are the nearest thing to them."""
    visible = model.visible
    chains = state.get("chains", np.zeros((0, len(model.base))))[:: len(state.get("betas", [1]))]
    fields = model.base[None, : visible.n_units]
    if len(chains):
        found = model.visible_fields(*np.hsplit(chains.astype(float), [visible.n_units]))
        fields = np.vstack([found, fields])
    rng = np.random.default_rng(0)
    return find_modes(visible.kinds, visible.mean(fields), np.ones(len(fields)), rng)
