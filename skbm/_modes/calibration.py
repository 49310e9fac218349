"""Tilts the visible biases, so that a model's own equilibrium has the means of its rows.

Training's chains are stirred by the updates, so they can cover the rows while the final model
favours a few of their modes. With the weights frozen, the likeliest visible biases are those that
match the means. They change no feature and no p(y | x).

Where chains can move, feedback holds them at the rows' means, and the force that this takes on
average is the tilt. Between clusters that they cannot cross, importance weights give the shares.
"""

from typing import NamedTuple, TypeVar

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from skbm._algorithms.ais import blank_row, run_ais
from skbm._algorithms.partition import count_annealed
from skbm._kernels.layout import GROUP, round_up
from skbm._models.interface import Model
from skbm._modes.profile import LEAST_VARIANCE, Profile
from skbm._utils.threads import Workers

AnyModel = TypeVar("AnyModel", bound=Model)

ROUND = np.ones((25, 1))  # sweeps between two looks at the chains
_MOST_ROUNDS = 400
_MOST_CHAINS = 256
_HOLD, _DRIFT, _SMOOTHING = 3.0, 0.05, 0.2  # the feedback's two gains, and the filter of the first
_SETTLING = 3  # time constants of the drift; a shorter run leaves a tilt that does harm
_UNIT_DRIFT = 0.03  # the gain outside the leading directions
_NEGLIGIBLE = 0.002  # the variance of a tilt's energy: a smaller one moves no mean by 0.025
_LEAST_CROSSING = 0.7  # of the crossings of chains that forget their start
_MOST_CORRECTIONS = 5
_NEAR_ENOUGH = 0.0008  # nats a row that the wrong shares cost: some 0.02 in a share
_WALKS_SHARE = 0.06  # of the budget, for each correction


class ModeChains(NamedTuple):
    """Chains that started from every mode, weighted to give each stratum its share of the rows."""

    states: np.ndarray
    weights: np.ndarray
    strata: np.ndarray  # of the modes

    @classmethod
    def start(
        cls, model: Model, n_chains: int, rng: np.random.Generator, workers: Workers
    ) -> "ModeChains":
        """It joins the strata that chains turn out to cross between."""
        modes = model.modes
        assert modes is not None
        marks = (np.arange(max(n_chains - len(modes), 0)) + 0.5) / max(n_chains - len(modes), 1)
        labels = np.append(
            np.arange(len(modes)), np.searchsorted(modes.shares.cumsum()[:-1], marks)
        )
        rows = model.visible.draw(model.visible.fields_at(modes.means[labels]), rng)
        chances = expit(model.hidden_fields(rows))
        crowd = cls(
            np.hstack([rows, rng.random(chances.shape) < chances]),
            (modes.shares / np.bincount(labels))[labels],
            modes.strata,
        )
        if not modes.strata.any():
            return crowd
        moved = crowd.swept(model, 4, rng, workers)
        shares = np.bincount(modes.strata, modes.shares)
        crossings = np.eye(len(shares)) / 2
        np.add.at(crossings, (modes.strata[labels], modes.strata[modes.nearest(moved.states)]), 1)
        common = crossings > np.maximum(
            _LEAST_CROSSING * np.outer(crossings.sum(axis=1), shares), 1
        )
        return moved._replace(strata=connected_components(common & common.T)[1][modes.strata])

    def swept(
        self, model: Model, n_rounds: int, rng: np.random.Generator, workers: Workers
    ) -> "ModeChains":
        chains = model.population(len(self.states), rng, self.states)
        chains.sweep(np.tile(ROUND, (n_rounds, 1)), workers)
        return self._replace(states=chains.states())

    def rows(self, model: Model, n_inputs: int) -> tuple[np.ndarray, np.ndarray]:
        """The chains' inputs and shares. A stratum that has lost them stands in by its modes."""
        modes = model.modes
        rows = self.states[:, :n_inputs].astype(np.float32)
        if modes is None or not self.strata.any():
            return rows, self.weights
        labels = self.strata[modes.nearest(self.states)]
        wanted = np.bincount(self.strata, modes.shares)
        found = np.bincount(labels, self.weights, len(wanted))
        lost = found[self.strata] == 0
        shares = np.append(self.weights * wanted[labels] / found[labels], modes.shares[lost])
        return np.vstack([rows, modes.means[lost, :n_inputs]], dtype=np.float32), shares


def count_chains(n_sweeps: float) -> int:
    """Few chains that run long see the slow drifts."""
    return int(
        np.clip(round_up(int(n_sweeps / len(ROUND) / _MOST_ROUNDS), GROUP), 2 * GROUP, _MOST_CHAINS)
    )


def unit_variances(model: Model, profile: Profile) -> np.ndarray:
    variances = np.append(
        profile.means * (1 - profile.means), np.zeros(model.visible.n_units - len(profile.means))
    )
    variances[model.visible.gaussian.units] = 1
    return variances[: len(profile.means)] + LEAST_VARIANCE


def _shrunk(history: np.ndarray, metric: np.ndarray | float) -> np.ndarray:
    """The mean of the later rounds, less what the difference of their halves shows to be noise."""
    first, second = (
        part.mean(axis=0) for part in np.array_split(history[2 * len(history) // 5 :], 2)
    )
    signal, noise = (float((metric * each**2).sum()) for each in (first + second, first - second))
    return (first + second) / 2 * max(1 - noise / (signal + 1e-30), 0)


def _steered(
    model: AnyModel,
    crowd: ModeChains,
    profile: Profile,
    n_rounds: int,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[AnyModel, ModeChains]:
    directions = profile.directions
    loadings = profile.loadings
    variances = unit_variances(model, profile)
    (n_inputs, n_directions) = directions.shape
    pad = (0, model.visible.n_units - len(variances))
    drift = np.zeros(n_directions)
    smooth = np.zeros(n_directions)
    rest = np.zeros(n_inputs)
    pushes = []
    rests = []

    def along(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
        return np.einsum("ud,u->d", matrix, vector)  # a matrix product would wake BLAS's threads

    def tilt(push: np.ndarray, rest: np.ndarray) -> np.ndarray:
        return np.pad(rest + along(directions.T, push - along(loadings, rest)), pad)

    # Each round tilts the last round's model, and so reuses its kernels' weights.
    held = model
    last_tilt = np.zeros(model.visible.n_units)
    for done in range(1, n_rounds + 1):
        pushes.append(drift + _HOLD * smooth)
        rests.append(rest)
        new_tilt = tilt(pushes[-1], rest)
        held = held.tilted(new_tilt - last_tilt)
        last_tilt = new_tilt
        crowd = crowd.swept(held, 1, rng, workers)
        lacks = profile.means - along(*crowd.rows(model, n_inputs))
        leading = along(directions, lacks)
        drift = drift + _DRIFT * leading
        smooth = smooth + _SMOOTHING * (leading - smooth)
        rest = rest + _UNIT_DRIFT * (lacks - along(loadings.T, leading)) / variances
        if done in (n_rounds, max(n_rounds // 5, int(1 / _DRIFT))):
            forces = _shrunk(np.array(pushes), 1), _shrunk(np.array(rests), variances)
            if (forces[0] ** 2).sum() + (variances * forces[1] ** 2).sum() < _NEGLIGIBLE:
                return model, crowd
    return model.tilted(tilt(*forces)), crowd


def _balanced(
    model: AnyModel,
    strata: np.ndarray,
    n_inputs: int,
    n_sweeps: float,
    rng: np.random.Generator,
    workers: Workers,
) -> AnyModel:
    """A tilt d adds d . mean_k to the log share of stratum k, and costs d' Cov d / 2 within it.

    The step is the least-squares one that trades this against the error of the shares.
    """
    modes = model.modes
    visible = model.visible
    assert modes is not None
    members = np.eye(strata.max() + 1)[strata].T * modes.shares
    wanted = members.sum(axis=1)
    offsets = members @ modes.means / wanted[:, None] - modes.shares @ modes.means
    variances = (modes.shares @ (modes.means * (1 - modes.means))).clip(LEAST_VARIANCE)
    variances[visible.gaussian.units] = 1 / modes.units.gaussian.precisions
    directions = offsets / variances * (np.arange(visible.n_units) < n_inputs)
    effects = np.einsum("ku,ju->kj", offsets, directions) + np.diag(1 / wanted)
    n_annealed = count_annealed(model)
    for _ in range(_MOST_CORRECTIONS):
        annealed = run_ais(
            model, blank_row(model), n_annealed, max(20, int(n_sweeps / n_annealed)), rng, workers
        )
        ends = annealed.chains.states()[:, : visible.n_units]
        labels = strata[modes.nearest(ends)]
        found, errors = annealed.log_shares(labels, len(wanted))
        lacks = np.where(np.isfinite(found), np.log(wanted) - found, 0)
        if (lost := wanted @ (np.expm1(-lacks) + lacks)) < _NEAR_ENOUGH:
            break
        lacks -= wanted @ lacks
        lacks *= lacks**2 / (lacks**2 + errors**2 + 1e-9)
        tilt = np.linalg.solve(effects, lacks) @ directions
        # Columns that move together within a stratum make a tilt cost more than the step assumes.
        gains = ends @ tilt
        centres = np.bincount(labels, gains) / np.bincount(labels).clip(1)
        cost = annealed.shares[0] @ (gains - centres[labels]) ** 2 / 2
        model = model.tilted(tilt * lost / (lost + cost))
    return model


def finished(
    model: AnyModel, profile: Profile, n_sweeps: float, rng: np.random.Generator, workers: Workers
) -> tuple[AnyModel, ModeChains]:
    """In about so many sweeps of one chain. The crowd is at the new model's equilibrium."""
    crowd = ModeChains.start(model, count_chains(n_sweeps), rng, workers)
    # Clusters with no way between them have little slow drift within them.
    share = 0.3 if crowd.strata.any() else 1
    n_rounds = min(int(share * n_sweeps / len(ROUND) / len(crowd.states)), _MOST_ROUNDS)
    if n_rounds >= share * _SETTLING / _DRIFT:
        model, crowd = _steered(model, crowd, profile, n_rounds, rng, workers)
    if crowd.strata.any():
        model = _balanced(
            model, crowd.strata, len(profile.means), _WALKS_SHARE * n_sweeps, rng, workers
        )
    return model, crowd
