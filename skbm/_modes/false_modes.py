"""Finds the modes that training dug away from every row, so that AIS and the finish can see them.

Tight Gaussian units freeze a chain: the row that a hidden state gives, gives that state back. With
the visible units summed out, though, a search can flip one hidden unit at a time.
"""

from dataclasses import replace

import numpy as np

from skbm._models.layered.model import LayeredModel
from skbm._models.modes import Modes
from skbm._utils.threads import one_blas_thread

_STARTS = 128
_MOST = 4
_SHARE = 0.002  # of the rows, which is what the finish then leaves to each
_SLIGHT = 5.0  # nats below the highest cluster, at which a mode holds too little to matter


def _peaks(model: LayeredModel, rng: np.random.Generator) -> np.ndarray:
    """The visible means of hidden states that no single flip makes likelier."""
    gaussian = model.visible.gaussian
    hidden = rng.integers(2, size=(_STARTS, model.n_hidden)) * 1.0
    # The gain of a flip is exact for Gaussian units, and a lower bound for the others.
    curvatures = model.weights[gaussian.units].T ** 2 @ (0.5 / gaussian.precisions)
    moving = np.arange(_STARTS)
    for _ in range(4 * model.n_hidden):
        fields = model.up(model.visible_means(hidden[moving]))
        gains = (1 - 2 * hidden[moving]) * fields + curvatures
        rises = gains.max(axis=1) > 0
        moving = moving[rises]
        units = gains.argmax(axis=1)[rises]
        if not len(moving):
            break
        hidden[moving, units] = 1 - hidden[moving, units]
    return model.visible_means(np.unique(hidden, axis=0))


def with_false_modes(model: LayeredModel, rng: np.random.Generator) -> LayeredModel:
    """Each one becomes a mode with a stratum of its own."""
    modes = model.modes
    gaussian = model.visible.gaussian
    if modes is None or not len(gaussian.units):
        return model
    with one_blas_thread():
        peaks = _peaks(model, rng)
    heights = model.log_weights(peaks)
    means = modes.means
    least = model.log_weights(means).max() - _SLIGHT
    for peak in peaks[np.argsort(-heights)[: (heights > least).sum()]]:
        squares = (peak - means)[:, gaussian.units] ** 2 * modes.units.gaussian.precisions
        # A cluster's own rows lie at a mean square of about 1.
        if squares.mean(axis=1).min() > 2 and len(means) < len(modes) + _MOST:
            means = np.vstack([means, peak])
    if not (count := len(means) - len(modes)):
        return model
    shares = np.append(modes.shares * (1 - count * _SHARE), np.full(count, _SHARE))
    strata = np.append(modes.strata, modes.strata.max() + 1 + np.arange(count))
    return replace(model, modes=Modes(modes.units, shares, means, strata))
