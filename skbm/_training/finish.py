"""The last correction of each stratum's share, which training leaves a little noisy."""

from typing import TypeVar

import numpy as np

from skbm._algorithms.ais import blank_row, walk
from skbm._algorithms.partition import count_walks
from skbm._models.interface import Model
from skbm._utils.threads import Workers

AnyModel = TypeVar("AnyModel", bound=Model)

_MOST_ROUNDS = 4
_NEAR_ENOUGH = 0.0008  # nats a row that the wrong shares cost: some 0.02 in a share
_LEAST_VARIANCE = 0.01  # a cell that seems certain in a few rows must not take all of the tilt


def balanced(
    model: AnyModel,
    strata: np.ndarray,
    n_inputs: int,
    n_sweeps: float,
    rng: np.random.Generator,
    workers: Workers,
) -> AnyModel:
    """Tilts the biases of the first ``n_inputs`` units, which changes no feature and no p(y | x).

    A tilt d adds d . mean_k to the log share of stratum k, and costs d' Cov d / 2 within it. The
    step is the least-squares one that trades this against the error of the shares.
    """
    modes, visible = model.modes, model.visible
    assert modes is not None
    members = np.eye(strata.max() + 1)[strata].T * modes.shares
    wanted = members.sum(axis=1)
    offsets = members @ modes.means / wanted[:, None] - modes.shares @ modes.means
    variances = (modes.shares @ (modes.means * (1 - modes.means))).clip(_LEAST_VARIANCE)
    variances[visible.gaussian.units] = 1 / modes.units.gaussian.precisions
    directions = offsets / variances * (np.arange(visible.n_units) < n_inputs)
    effects = np.einsum("ku,ju->kj", offsets, directions) + np.diag(1 / wanted)
    n_walks = count_walks(model)
    for _ in range(_MOST_ROUNDS):
        walks = walk(
            model, blank_row(model), n_walks, max(20, int(n_sweeps / n_walks)), rng, workers
        )
        ends = walks.chains.states()[:, : visible.n_units]
        labels = strata[modes.nearest(ends)]
        found, errors = walks.log_shares(labels, len(wanted))
        lacks = np.where(np.isfinite(found), np.log(wanted) - found, 0)
        if (lost := wanted @ (np.expm1(-lacks) + lacks)) < _NEAR_ENOUGH:
            break
        lacks -= wanted @ lacks
        lacks *= lacks**2 / (lacks**2 + errors**2 + 1e-9)
        tilt = np.linalg.solve(effects, lacks) @ directions
        # Columns that move together within a stratum make a tilt cost more than the step assumes.
        gains = ends @ tilt
        centres = np.bincount(labels, gains) / np.bincount(labels).clip(1)
        cost = walks.shares[0] @ (gains - centres[labels]) ** 2 / 2
        model = model.tilted(tilt * lost / (lost + cost))
    return model
