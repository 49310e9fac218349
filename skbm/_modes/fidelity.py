"""Measures how a model's samples differ from its training rows.

The samples are the weighted ends of annealed chains, from which ``sample`` draws too. Chains that
start from the rows would stay near them, and hide a mode with the wrong weight. Only where the
weights are too uneven to trust do the chains of the finish stand in.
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
from skbm._modes.calibration import ROUND, ModeChains, unit_variances
from skbm._modes.profile import Profile
from skbm._utils.checks import Matrix, as_dense
from skbm._utils.threads import Workers, one_blas_thread

_FLAT_SHARE = 0.1  # of the mixture from which the chains start
_ENOUGH_STEPS = 150  # a larger budget goes to more chains first
_FEWEST_STEPS = 20
_MOST_WALKS = 2048
_MOST_LOOKS = 8
_MOST_OPTIMISM = 5  # nats; clusters of fewer rows for their width mostly cut up noise
_SURE = 3  # standard errors, for the worst of many clusters or directions
_SURE_OF_MEANS = 2  # and for one figure

Look = tuple[np.ndarray, np.ndarray]  # visible states, and their shares


class Fidelity(NamedTuple):
    figures: dict[str, float]  # as measured, for ``fidelity_``
    sure_mean_error: float  # these three are less what the noise of the chains could explain
    sure_direction_error: float
    sure_cluster_error: float  # of the worst share, even among clusters that rows join
    is_noisy: bool  # whether more annealed chains would sharpen them
    annealed: AnnealedChains


def walks_from_everywhere(
    model: Model, n_annealed: int, n_sweeps: float, rng: np.random.Generator, workers: Workers
) -> AnnealedChains:
    """From the rows' clusters, and from fair coins, which can reach a mode far from every row."""
    modes = model.modes
    widened = copy(model)
    assert modes is not None
    flat = model.visible.mean(np.zeros(model.visible.n_units))
    shares = np.append(modes.shares * (1 - _FLAT_SHARE), _FLAT_SHARE)
    widened.modes = Modes(modes.units, shares, np.vstack([modes.means, flat]))  # type: ignore[misc]
    n_steps = max(int(n_sweeps / n_annealed), _FEWEST_STEPS)
    return run_ais(widened, blank_row(model), n_annealed, n_steps, rng, workers)


def _pair_slope(columns: np.ndarray, shares: np.ndarray, profile: Profile) -> float:
    """Of the samples' correlations on the rows', or NaN if those are too faint to compare."""
    centred = columns - np.einsum("r,rc->c", shares, columns)
    pairs = np.triu_indices(len(profile.correlations), 1)
    wanted = profile.correlations[pairs]
    found = np.einsum("r,ri,rj->ij", shares, centred, centred)[pairs]
    signal = float(wanted @ wanted - len(wanted) / profile.n_rows)  # less what chance gives
    return float(wanted @ found / signal) if signal > 0.02 * max(len(wanted), 25) else np.nan


def _share_error(model: Model, annealed: AnnealedChains, strata: np.ndarray) -> float:
    """Of the worst stratum, beyond the noise of the estimate."""
    assert model.modes is not None
    members = np.eye(strata.max() + 1)[strata[model.modes.nearest(annealed.chains.states())]]
    (found,), (errors,) = annealed.means(members)
    wanted = np.bincount(strata, model.modes.shares)
    return float((abs(found - wanted) - _SURE * errors).max().clip(0))


def _looks_at_walks(model: Model, annealed: AnnealedChains, workers: Workers) -> Iterator[Look]:
    """Sweeps at beta = 1 leave the weights valid."""
    for _ in range(_MOST_LOOKS):
        annealed.chains.sweep(np.ones((2, 1)), workers)
        rows = annealed.chains.states()[:, : model.visible.n_units]
        yield rows.astype(np.float32, copy=False), annealed.shares[0].astype(np.float32)


def _looks_at_crowd(
    model: Model, crowd: ModeChains, n_sweeps: float, rng: np.random.Generator, workers: Workers
) -> Iterator[Look]:
    """Once the chains have run on with no force upon them."""
    n_rounds = int(np.clip(n_sweeps / len(ROUND) / len(crowd.states), 2, 100))
    n_looks = min(n_rounds // 2, _MOST_LOOKS)
    spacing = n_rounds // 2 // n_looks
    crowd = crowd.swept(model, n_rounds - n_looks * spacing, rng, workers)
    for _ in range(n_looks):
        crowd = crowd.swept(model, spacing, rng, workers)
        yield crowd.rows(model, model.visible.n_units)


def _compare(
    model: Model, looks: Iterator[Look], profile: Profile, stray_score: float
) -> dict[str, float]:
    """Each look is reduced at once, since rows may be very wide."""
    assert model.modes is not None
    n_inputs = len(profile.means)
    means = []
    columns = []
    weights = []
    strays = []
    for rows, shares in looks:
        with one_blas_thread():
            means.append(shares @ rows[:, :n_inputs])
            columns.append(rows[:, :n_inputs] @ profile.columns)
        weights.append(shares)
        strays.append(shares[model.modes.scores(rows) < stray_score].sum())
    lacks = profile.means - np.mean(means, axis=0)
    shifts = np.einsum("ud,u->d", profile.directions, lacks)
    return {
        "mean_error": float(np.sqrt(np.mean(lacks**2 / unit_variances(model, profile)))),
        "direction_error": float(abs(shifts).max(initial=0)),
        "pair_slope": _pair_slope(np.vstack(columns), np.hstack(weights) / len(weights), profile),
        "stray_share": float(np.mean(strays)),
    }


def measure_fidelity(
    model: Model,
    crowd: ModeChains,
    profile: Profile,
    stray_score: float,
    n_sweeps: float,
    rng: np.random.Generator,
    workers: Workers,
) -> Fidelity:
    """A sample is a stray if the rows' own mixture scores it below ``stray_score``."""
    affordable = round_up(int(n_sweeps / _ENOUGH_STEPS), GROUP)
    n_annealed = int(np.clip(affordable, count_annealed(model), _MOST_WALKS))
    annealed = walks_from_everywhere(model, n_annealed, n_sweeps, rng, workers)
    trusted = bool(annealed.log_totals()[1][0] <= TRUSTED_STDERR)
    if trusted:
        share_error = _share_error(model, annealed, crowd.strata)
        assert model.modes is not None
        are_real = model.modes.optimism(profile.n_rows) < _MOST_OPTIMISM
        cluster_error = are_real * _share_error(model, annealed, np.arange(len(crowd.strata)))
        looks = _looks_at_walks(model, annealed, workers)
        noise = np.sum(annealed.shares**2)
    else:
        share_error = np.nan if crowd.strata.any() else 0.0
        cluster_error = 0.0
        looks = _looks_at_crowd(model, crowd, n_sweeps / 2, rng, workers)
        noise = 1 / len(crowd.states)
    figures = _compare(model, looks, profile, stray_score) | {"share_error": share_error}

    # At worst each chain stands for one sample, and ``noise`` is the variance of their mean. The
    # rows' own means are off by chance too, and a prior rightly pulls the model from them.
    by_chance = _SURE_OF_MEANS**2 * noise + 1 / profile.n_rows
    return Fidelity(
        figures,
        float(np.sqrt(max(figures["mean_error"] ** 2 - by_chance, 0))),
        float(max(figures["direction_error"] - _SURE * np.sqrt(noise), 0)),
        cluster_error,
        trusted and n_annealed < _MOST_WALKS,
        annealed,
    )


def lowest_usual_score(modes: Modes, rows: Matrix) -> float:
    """The mixture's score for a row in the empty space between separate clusters, at the most.

    The lowest of the training rows' own scores is too strict a bar: the mixture was fitted to
    them, and some clusters have no noise. So a stray must also lose part of what the clusters gain.
    """
    if not modes.strata.any():
        return -np.inf
    rows = as_dense(rows)
    scores = modes.scores(rows)
    independent = Modes(modes.units, np.ones(1), (modes.shares @ modes.means)[None]).scores(rows)
    gain = max(float(np.mean(scores - independent)), 0)
    return float(scores.min()) - gain / 4 - modes.optimism(len(rows))
