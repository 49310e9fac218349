"""Split R-hat and effective sample size, as in Gelman and others, Bayesian Data Analysis, 11.4-5.

R-hat equals ArviZ's "split" method. The sample size is within a tenth of its "mean" one where
chains mix fast, and may be a third higher where they mix slowly. ArviZ spends about 100 times as
long on a unit as the sweeps that it judges; this takes every unit at once, on packed bits.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skbm._utils.threads import slices

_CELLS_IN_HAND = 2**24


class Diagnosis(NamedTuple):
    rhat: np.ndarray
    ess: np.ndarray


def _decorrelation(
    halves: np.ndarray, means: np.ndarray
) -> Callable[[int, np.ndarray], np.ndarray]:
    """The variance within chains less their autocovariance at a lag, for some columns."""
    packed = halves.dtype == bool
    n_chains, n = halves.shape[:2]
    series = (np.packbits(halves, axis=0) if packed else halves).transpose(2, 1, 0).copy()
    if packed:
        squares = np.einsum("cnu,cu->nu", halves, 1 - 2 * means) + (means**2).sum(axis=0)
    else:
        squares = ((halves - means[:, None]) ** 2).sum(axis=0)
    first = squares.cumsum(axis=0)

    def at(lag: int, columns: np.ndarray) -> np.ndarray:
        late = series[columns, lag:]
        early = series[columns, :-lag]
        changes = np.bitwise_count(late ^ early) if packed else (late - early) ** 2
        whole = first[-1, columns]
        head = first[-1 - lag, columns]
        tail = first[lag - 1, columns]
        products = (head + whole - tail - changes.sum(axis=(1, 2))) / 2
        return (whole / (n - 1) - products / n) / n_chains

    return at


def _autocorrelation_times(
    halves: np.ndarray, means: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """Geyer's initial monotone sequence. Far out, one pair of lags stands for its neighbours."""
    decorrelation = _decorrelation(halves, means)
    n_pairs = halves.shape[1] // 2
    times = np.where(variance > 0, -1.0, 1.0)
    active = np.flatnonzero(variance > 0)
    pair = 0
    earlier = np.full(len(active), 2.0)
    while len(active) and pair < n_pairs:
        lost = sum(decorrelation(lag, active) for lag in (2 * pair, 2 * pair + 1) if lag)
        correlations = np.minimum(2 - lost / variance[active], earlier)
        width = min(1 + pair // 64, n_pairs - pair)
        active = active[correlations > 0]
        earlier = correlations[correlations > 0]
        times[active] += 2 * width * earlier
        pair += width
    return times


def _diagnose_part(values: np.ndarray, groups: np.ndarray) -> Diagnosis:
    n = values.shape[1] // 2
    halves = np.concatenate([values[:, :n], values[:, -n:]])
    groups = np.tile(groups, 2)
    means = halves.mean(axis=1)
    variances = means * (1 - means) if halves.dtype == bool else halves.var(axis=1)
    centres = np.zeros((groups.max() + 1, means.shape[1]))
    np.add.at(centres, groups, means)
    centres /= np.bincount(groups)[:, None]
    between = ((means - centres[groups]) ** 2).sum(axis=0) / (len(means) - len(centres))
    within = variances.mean(axis=0)
    variance = within + between
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.where(variance > 0, np.sqrt(variance * (n - 1) / (within * n)), 1)
    total = len(halves) * n
    times = _autocorrelation_times(halves, means, variance).clip(1 / np.log10(max(total, 10)))
    return Diagnosis(rhat, total / times)


def diagnose(values: np.ndarray, groups: np.ndarray) -> Diagnosis:
    """R-hat and effective sample size of each column of a (chains, draws, columns) array.

    Only chains of one group, which share a clamp, should agree. A constant column gets an R-hat
    of 1, and one that is frozen at different values gets infinity.
    """
    size = max(1, _CELLS_IN_HAND // (values.shape[0] * values.shape[1]))
    parts = [_diagnose_part(values[:, :, part], groups) for part in slices(values.shape[2], size)]
    return Diagnosis(*(np.concatenate([[], *(part[k] for part in parts)]) for k in range(2)))


def diagnose_energies(energies: np.ndarray, groups: np.ndarray) -> Diagnosis:
    """Energies that differ only by rounding count as equal."""
    size = abs(energies).max() or 1
    reference = energies[np.unique(groups, return_index=True)[1][groups], :1]
    return diagnose(np.rint((energies - reference) / size * 1e11)[:, :, None], groups)
