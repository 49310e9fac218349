"""Finds the modes that training dug far from every row, so that AIS and calibration can see them.

Tight Gaussian units freeze a chain: the row that a hidden state gives, gives that state back. With
the visible units summed out, though, a greedy search can flip one hidden unit at a time. Flipping
unit j gains

    (1 - 2 h_j) (b_j + W_j . E[v | h]) + sum_i W_ij^2 / (2 precision_i),

which is exact for Gaussian units, and a lower bound for the others.
"""

from dataclasses import replace

import numpy as np

from skbm._models.layered.model import LayeredModel
from skbm._models.modes import Modes
from skbm._utils.threads import one_blas_thread

_STARTS = 128
_MOST_FALSE_MODES = 4
_SHARE = 0.002  # of the rows, which is what calibration then leaves to each
_SLIGHT = 5.0  # nats below the highest cluster, at which a mode holds too little to matter


def _peaks(model: LayeredModel, rng: np.random.Generator) -> np.ndarray:
    """The visible means of hidden states that no single flip makes likelier."""
    gaussian = model.visible.gaussian
    curvatures = model.weights[gaussian.units].T ** 2 @ (0.5 / gaussian.precisions)
    hidden = rng.integers(2, size=(_STARTS, model.n_hidden)).astype(float)
    moving = np.arange(_STARTS)
    for _ in range(4 * model.n_hidden):
        fields = model.up(model.visible_means(hidden[moving]))
        gains = (1 - 2 * hidden[moving]) * fields + curvatures
        rises = gains.max(axis=1) > 0
        if not rises.any():
            break
        moving = moving[rises]
        units = gains.argmax(axis=1)[rises]
        hidden[moving, units] = 1 - hidden[moving, units]
    return model.visible_means(np.unique(hidden, axis=0))


def with_false_modes(model: LayeredModel, rng: np.random.Generator) -> LayeredModel:
    """Each one joins the model's clusters, as a stratum of its own."""
    modes = model.modes
    assert modes is not None
    gaussian = modes.units.gaussian
    with one_blas_thread():
        peaks = _peaks(model, rng)
    heights = model.log_weights(peaks)
    n_high = (heights > model.log_weights(modes.means).max() - _SLIGHT).sum()

    means = modes.means
    for peak in peaks[np.argsort(-heights)[:n_high]]:
        squares = (peak - means)[:, gaussian.units] ** 2 * gaussian.precisions
        # A cluster's own rows lie at a mean square of about 1.
        if squares.mean(axis=1).min() > 2 and len(means) < len(modes) + _MOST_FALSE_MODES:
            means = np.vstack([means, peak])
    count = len(means) - len(modes)
    if not count:
        return model
    shares = np.append(modes.shares * (1 - count * _SHARE), np.full(count, _SHARE))
    strata = np.append(modes.strata, modes.n_strata + np.arange(count))
    return replace(model, modes=Modes(modes.units, shares, means, strata))
