"""Contrast normalisation and ZCA whitening of patches (Bell and Sejnowski 1997).

With the patches' covariance V diag(v) V', a whitening is V diag(g(v)) V', scaled to a mean variance
of 1. The gain g is about one over the root of v, with a floor that keeps noise small.
"""

import numpy as np


def normalised(patches: np.ndarray, floor: float) -> np.ndarray:
    """Each patch less its mean, over its contrast, as in ``patches.pyx``. A floor of 0 is none."""
    if not floor:
        return patches
    patches = patches - patches.mean(axis=1, keepdims=True)
    return patches / np.sqrt(patches.var(axis=1, keepdims=True) + floor)


def _components(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(patches.T, bias=True)))
    return variances.clip(0) + 1e-12, directions


def _with_gains(variances: np.ndarray, directions: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return directions * (gains / np.sqrt((gains**2 * variances).mean())) @ directions.T


def image_whitening(patches: np.ndarray) -> np.ndarray:
    variances, directions = _components(patches)
    return _with_gains(variances, directions, (variances + 0.3 * variances.mean()) ** -0.5)


def signal_whitening(patches: np.ndarray) -> np.ndarray:
    """The leading component is a signal's level, which its shape must outweigh."""
    variances, directions = _components(patches)
    *of_shape, of_level = variances
    gains = (variances + 1e-3 * np.mean(of_shape or 0)) ** -0.35
    gains[-1] *= 0.3 * (max(of_shape, default=of_level) / of_level) ** 0.25
    return _with_gains(variances, directions, gains)
