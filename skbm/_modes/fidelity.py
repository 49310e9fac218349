"""Measures how a model's samples differ from its training rows.

The samples are the weighted ends of annealed chains, from which ``sample`` draws too. Chains that
start from the rows would stay near them, and hide a mode with the wrong weight. Only where the
weights are too uneven to trust do the chains of calibration stand in.
"""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from skbm._algorithms.ais import TRUSTED_STDERR, AnnealedChains, blank_row, run_ais
from skbm._algorithms.partition import count_annealed
from skbm._kernels.layout import GROUP, round_up
from skbm._models.interface import Model
from skbm._models.modes import Modes
from skbm._modes.calibration import FEWEST_STEPS
from skbm._modes.mode_chains import ROUND, ModeChains
from skbm._modes.profile import Profile
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import Workers, one_blas_thread

_FLAT_SHARE = 0.1  # of the mixture from which the chains start
_ENOUGH_STEPS = 150  # a larger budget goes to more chains first
_MOST_CHAINS = 2048
_MOST_LOOKS = 8
_MOST_OPTIMISM = 5  # nats; clusters of fewer rows for their width mostly cut up noise
_SURE_OF_WORST = 3  # standard errors, for the worst of many clusters or directions
_SURE_OF_ONE = 2  # standard errors, for a single figure

Look = tuple[np.ndarray, np.ndarray]  # visible states, and their shares


class Figures(NamedTuple):
    """The entries of ``fidelity_``."""

    mean_error: float
    direction_error: float
    pair_slope: float
    stray_share: float
    share_error: float


class Fidelity(NamedTuple):
    """A sure error is less what the noise of the chains could explain."""

    figures: Figures
    sure_mean_error: float
    sure_direction_error: float
    sure_cluster_error: float  # of the worst share, even among the clusters of one stratum
    highest_pair_slope: float  # that the noise leaves possible
    is_noisy: bool  # whether more annealed chains would sharpen those
    annealed: AnnealedChains


def anneal_from_everywhere(
    model: Model, n_chains: int, n_sweeps: float, rng: np.random.Generator, workers: Workers
) -> AnnealedChains:
    """Anneals from the rows' clusters, and from fair coins, which can reach far modes."""
    modes = model.modes
    assert modes is not None
    flat = model.visible.mean(np.zeros(model.visible.n_units))
    shares = np.append(modes.shares * (1 - _FLAT_SHARE), _FLAT_SHARE)
    widened = copy(model)
    widened.modes = Modes(modes.units, shares, np.vstack([modes.means, flat]))  # type: ignore[misc]
    n_steps = max(int(n_sweeps / n_chains), FEWEST_STEPS)
    return run_ais(widened, blank_row(model), n_chains, n_steps, rng, workers)


def stray_threshold(modes: Modes, rows: Matrix) -> float:
    """Under the rows' own mixture, a sample between separate clusters scores less than this.

    The lowest score of a training row would be too strict: the mixture was fitted to those rows,
    and some clusters have no noise. So a stray must also lose part of what the clusters gain.
    """
    if modes.n_strata == 1:
        return -np.inf
    rows = as_dense(rows)
    scores = modes.scores(rows)
    independent = Modes(modes.units, np.ones(1), (modes.shares @ modes.means)[None])
    gain = max(float(np.mean(scores - independent.scores(rows))), 0)
    return float(scores.min()) - gain / 4 - modes.optimism(len(rows))


def _pair_slope(columns: np.ndarray, shares: np.ndarray, profile: Profile) -> tuple[float, float]:
    """The regression of the samples' correlations on the rows', or NaN if those are too faint.

    It is a mean over the samples, and comes with the standard deviation of their terms. That is
    large where a few rare rows carry the correlations.
    """
    of_rows = np.triu(profile.correlations, 1)
    n_pairs = len(of_rows) * (len(of_rows) - 1) // 2
    by_chance = n_pairs / profile.n_rows
    signal = float(np.sum(of_rows**2) - by_chance)
    if signal <= 0.02 * max(n_pairs, 25):
        return np.nan, np.nan
    with one_blas_thread():
        centred = columns - shares @ columns
        terms = np.sum(centred @ of_rows * centred, axis=1) / signal
        slope = shares @ terms
        return float(slope), float(np.sqrt(shares @ (terms - slope) ** 2))


def _share_error(modes: Modes, annealed: AnnealedChains) -> float:
    """The largest error of a stratum's share, beyond the noise of its estimate."""
    members = np.eye(modes.n_strata)[modes.nearest_stratum(annealed.chains.states())]
    (shares,), (stderrs,) = annealed.means(members)
    return float((abs(shares - modes.stratum_shares) - _SURE_OF_WORST * stderrs).max().clip(0))


def _looks_at_annealed(model: Model, annealed: AnnealedChains, workers: Workers) -> Iterator[Look]:
    """Sweeps at beta = 1 leave the importance weights valid."""
    for _ in range(_MOST_LOOKS):
        annealed.chains.sweep(np.ones((2, 1)), workers)
        rows = annealed.chains.states()[:, : model.visible.n_units]
        yield rows.astype(np.float32, copy=False), annealed.shares[0].astype(np.float32)


def _looks_at_mode_chains(
    model: Model, chains: ModeChains, n_sweeps: float, rng: np.random.Generator, workers: Workers
) -> Iterator[Look]:
    """The first half of the sweeps lets the chains settle, with no controller to hold them."""
    n_rounds = int(np.clip(n_sweeps / ROUND / len(chains.states), 2, 100))
    n_looks = min(n_rounds // 2, _MOST_LOOKS)
    spacing = n_rounds // 2 // n_looks
    chains = chains.swept(model, n_rounds - n_looks * spacing, rng, workers)
    for _ in range(n_looks):
        chains = chains.swept(model, spacing, rng, workers)
        yield chains.weighted_rows(model.visible.n_units)


def _compare(
    model: Model, looks: Iterator[Look], profile: Profile, stray_score: float, share_error: float
) -> tuple[Figures, float]:
    """The figures, and the standard deviation of one sample's term in the slope of the pairs.

    Each look is reduced at once, since rows may be very wide.
    """
    assert model.modes is not None
    means = []
    columns = []
    weights = []
    strays = []
    for rows, shares in looks:
        inputs = rows[:, : len(profile.means)]
        with one_blas_thread():
            means.append(shares @ inputs)
            columns.append(inputs @ profile.columns)
        weights.append(shares)
        strays.append(shares[model.modes.scores(rows) < stray_score].sum())
    errors = profile.means - np.mean(means, axis=0)
    of_components = np.einsum("ud,u->d", profile.directions, errors)
    all_shares = np.hstack(weights) / len(weights)
    slope, slope_spread = _pair_slope(np.vstack(columns), all_shares, profile)
    figures = Figures(
        mean_error=float(np.sqrt(np.mean(errors**2 / profile.unit_variances(model.visible)))),
        direction_error=float(abs(of_components).max(initial=0)),
        pair_slope=slope,
        stray_share=float(np.mean(strays)),
        share_error=share_error,
    )
    return figures, slope_spread


def measure_fidelity(
    model: Model,
    chains: ModeChains,
    profile: Profile,
    stray_score: float,
    n_sweeps: float,
    rng: np.random.Generator,
    workers: Workers,
) -> Fidelity:
    """``stray_score`` is from ``stray_threshold``."""
    modes = chains.modes
    affordable = round_up(int(n_sweeps / _ENOUGH_STEPS), GROUP)
    n_annealed = int(np.clip(affordable, count_annealed(model), _MOST_CHAINS))
    annealed = anneal_from_everywhere(model, n_annealed, n_sweeps, rng, workers)
    is_trusted = annealed.stderr <= TRUSTED_STDERR

    # At worst each chain stands for one sample, and ``noise`` is the variance of their mean.
    cluster_error = 0.0
    if is_trusted:
        share_error = _share_error(modes, annealed)
        if modes.optimism(profile.n_rows) < _MOST_OPTIMISM:
            cluster_error = _share_error(modes.separated(), annealed)
        looks = _looks_at_annealed(model, annealed, workers)
        noise = np.sum(annealed.shares**2)
    else:
        share_error = np.nan if modes.n_strata > 1 else 0.0
        looks = _looks_at_mode_chains(model, chains, n_sweeps / 2, rng, workers)
        noise = 1 / len(chains.states)
    figures, slope_spread = _compare(model, looks, profile, stray_score, share_error)

    # The rows' own means are off by chance too, and a prior rightly pulls the model from them.
    by_chance = _SURE_OF_ONE**2 * noise + 1 / profile.n_rows
    sure_direction_error = figures.direction_error - _SURE_OF_WORST * np.sqrt(noise)
    return Fidelity(
        figures=figures,
        sure_mean_error=float(np.sqrt(max(figures.mean_error**2 - by_chance, 0))),
        sure_direction_error=float(max(sure_direction_error, 0)),
        sure_cluster_error=cluster_error,
        highest_pair_slope=float(figures.pair_slope + _SURE_OF_ONE * slope_spread * np.sqrt(noise)),
        is_noisy=is_trusted and n_annealed < _MOST_CHAINS,
        annealed=annealed,
    )
