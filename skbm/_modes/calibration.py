"""Calibration: a tilt d of the visible biases that gives a model the means of its training rows.

Training's chains are stirred by the updates, so they can cover the rows while the final model
favours a few of their modes. With the weights frozen, the likeliest tilt solves

    E_d[v] = mean of the rows,    where p_d(v) is proportional to p(v) exp(d . v).

It changes no feature and no p(y | x). Where chains can move, a feedback controller solves that
equation. Between strata, which they cannot cross, importance weights measure the shares instead.
"""

from typing import TypeVar

import numpy as np

from skbm._algorithms.ais import blank_row, run_ais
from skbm._algorithms.partition import count_annealed
from skbm._kernels.layout import GROUP, round_up
from skbm._models.interface import Model
from skbm._models.modes import Modes
from skbm._modes.controller import INTEGRAL_GAIN, Controller
from skbm._modes.mode_chains import ROUND, ModeChains
from skbm._modes.profile import LEAST_VARIANCE, Profile
from skbm._utils.threads import Workers

AnyModel = TypeVar("AnyModel", bound=Model)

FEWEST_CHAINS = 2 * GROUP
_MOST_CHAINS = 256
_MOST_ROUNDS = 400
_FEWEST_ROUNDS = 3 / INTEGRAL_GAIN  # three time constants; a shorter run leaves a harmful tilt
_WITHIN_STRATA = 0.3  # of the budget, since separate clusters have little slow drift within them
_NEGLIGIBLE = 0.002  # the variance of a tilt's energy; a smaller one moves no mean by 0.025
_MOST_CORRECTIONS = 5  # of the strata's shares
_CORRECTION_SHARE = 0.06  # of the budget, for each of those
_NEAR_ENOUGH = 0.0008  # nats a row that wrong shares may cost, which is some 0.02 in a share
FEWEST_STEPS = 20  # of an annealed chain


def _match_means(
    model: AnyModel,
    chains: ModeChains,
    profile: Profile,
    n_rounds: int,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[AnyModel, ModeChains]:
    """The controller holds the chains at the rows' means, and its average force is the tilt."""
    controller = Controller(profile, model.visible)
    early_look = max(n_rounds // 5, int(1 / INTEGRAL_GAIN))
    tilted = model
    last_tilt = np.zeros(model.visible.n_units)
    for done in range(1, n_rounds + 1):
        # Tilting the last round's model reuses its kernels' weights.
        tilt = controller.next_tilt()
        tilted = tilted.tilted(tilt - last_tilt)
        last_tilt = tilt
        chains = chains.swept(tilted, 1, rng, workers)
        controller.observe(*chains.weighted_rows(len(profile.means)))
        if done in (early_look, n_rounds):
            mean_tilt, energy_variance = controller.mean_tilt()
            if energy_variance < _NEGLIGIBLE:
                return model, chains
    return model.tilted(mean_tilt), chains


def _share_response(modes: Modes, n_inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """A direction of tilt for each stratum, and the normal equations of a step along them.

    A tilt d adds d . (mean_k - mean) to the log share of stratum k, and costs d' Cov d / 2 within
    it. Least squares trades that cost against the error of the shares.
    """
    members = np.eye(modes.n_strata)[modes.strata].T * modes.shares
    shares = members.sum(axis=1)
    offsets = members @ modes.means / shares[:, None] - modes.shares @ modes.means
    variances = (modes.shares @ (modes.means * (1 - modes.means))).clip(LEAST_VARIANCE)
    variances[modes.units.gaussian.units] = 1 / modes.units.gaussian.precisions
    is_input = np.arange(modes.units.n_units) < n_inputs
    directions = offsets / variances * is_input
    return directions, np.einsum("ku,ju->kj", offsets, directions) + np.diag(1 / shares)


def _match_shares(
    model: AnyModel,
    modes: Modes,
    n_inputs: int,
    n_sweeps: float,
    rng: np.random.Generator,
    workers: Workers,
) -> AnyModel:
    """Damped Newton steps on the strata's log shares, each measured by AIS in ``n_sweeps``."""
    directions, response = _share_response(modes, n_inputs)
    wanted = modes.stratum_shares
    n_chains = count_annealed(model)
    n_steps = max(FEWEST_STEPS, int(n_sweeps / n_chains))
    for _ in range(_MOST_CORRECTIONS):
        annealed = run_ais(model, blank_row(model), n_chains, n_steps, rng, workers)
        ends = annealed.chains.states()[:, : model.visible.n_units]
        strata = modes.nearest_stratum(ends)
        log_shares, stderrs = annealed.log_shares(strata, modes.n_strata)
        errors = np.where(np.isfinite(log_shares), np.log(wanted) - log_shares, 0)
        divergence = wanted @ (np.expm1(-errors) + errors)
        if divergence < _NEAR_ENOUGH:
            break
        errors -= wanted @ errors
        tilt = np.linalg.solve(response, beyond_noise(errors, stderrs)) @ directions

        # Columns that move together within a stratum make a tilt cost more than the step assumes.
        gains = ends @ tilt
        mean_gains = np.bincount(strata, gains) / np.bincount(strata).clip(1)
        cost = annealed.shares[0] @ (gains - mean_gains[strata]) ** 2 / 2
        model = model.tilted(tilt * divergence / (divergence + cost))
    return model


def beyond_noise(estimates: np.ndarray, stderrs: np.ndarray) -> np.ndarray:
    """Shrinks each estimate by the share of its square that noise could explain."""
    return estimates * (estimates**2 / (estimates**2 + stderrs**2 + 1e-9))


def calibrate(
    model: AnyModel, profile: Profile, n_sweeps: float, rng: np.random.Generator, workers: Workers
) -> tuple[AnyModel, ModeChains]:
    """The calibrated model, and chains at its equilibrium, after about ``n_sweeps`` in all."""
    # Few chains that run long see the slow drifts.
    affordable = round_up(int(n_sweeps / ROUND / _MOST_ROUNDS), GROUP)
    n_chains = int(np.clip(affordable, FEWEST_CHAINS, _MOST_CHAINS))
    chains = ModeChains.start(model, n_chains, rng, workers)
    has_strata = chains.modes.n_strata > 1

    share = _WITHIN_STRATA if has_strata else 1
    n_rounds = min(int(share * n_sweeps / ROUND / len(chains.states)), _MOST_ROUNDS)
    if n_rounds >= share * _FEWEST_ROUNDS:
        model, chains = _match_means(model, chains, profile, n_rounds, rng, workers)
    if has_strata:
        budget = _CORRECTION_SHARE * n_sweeps
        model = _match_shares(model, chains.modes, len(profile.means), budget, rng, workers)
    return model, chains
