"""A proportional-integral controller (Astrom and Murray 2008) that holds chains at given means.

With e(t) the error of the chains' means along the rows' principal components, the force there is

    K_p * smoothed e(t) + K_i * (e(1) + ... + e(t)).

Chains drift slowly along those components, and the proportional term stiffens them. The rest of
each unit's error, over its variance, has an integral term alone.
"""

import numpy as np

from skbm._models.units.units import Units
from skbm._modes.profile import Profile

INTEGRAL_GAIN = 0.05
_PROPORTIONAL_GAIN = 3.0
_SMOOTHING = 0.2  # the weight of the latest error
_UNIT_GAIN = 0.03  # the integral gain outside the principal components


def _project(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """``vector @ matrix``, without waking BLAS's threads."""
    return np.einsum("ud,u->d", matrix, vector)


def _settled_mean(history: list[np.ndarray], variances: np.ndarray | float) -> np.ndarray:
    """The mean of the later rounds, less what the difference of their halves shows to be noise."""
    halves = np.array_split(np.array(history[2 * len(history) // 5 :]), 2)
    first, second = (half.mean(axis=0) for half in halves)
    signal = float((variances * (first + second) ** 2).sum())
    noise = float((variances * (first - second) ** 2).sum())
    return (first + second) / 2 * max(1 - noise / (signal + 1e-30), 0)


class Controller:
    def __init__(self, profile: Profile, visible: Units) -> None:
        self.profile = profile
        self.variances = profile.unit_variances(visible)
        n_inputs, n_components = profile.directions.shape
        self.n_label_units = visible.n_units - n_inputs
        self.integral = np.zeros(n_components)
        self.smoothed_error = np.zeros(n_components)
        self.unit_integral = np.zeros(n_inputs)
        self.component_forces: list[np.ndarray] = []  # of each round so far
        self.unit_forces: list[np.ndarray] = []

    def _tilt(self, on_components: np.ndarray, on_units: np.ndarray) -> np.ndarray:
        """The force on the units leaves the components to their own."""
        lacking = on_components - _project(self.profile.loadings, on_units)
        tilt = on_units + _project(self.profile.directions.T, lacking)
        return np.pad(tilt, (0, self.n_label_units))

    def next_tilt(self) -> np.ndarray:
        self.component_forces.append(self.integral + _PROPORTIONAL_GAIN * self.smoothed_error)
        self.unit_forces.append(self.unit_integral)
        return self._tilt(self.component_forces[-1], self.unit_integral)

    def observe(self, rows: np.ndarray, weights: np.ndarray) -> None:
        errors = self.profile.means - _project(rows, weights)
        of_components = _project(self.profile.directions, errors)
        residuals = errors - _project(self.profile.loadings.T, of_components)
        self.integral += INTEGRAL_GAIN * of_components
        self.smoothed_error += _SMOOTHING * (of_components - self.smoothed_error)
        self.unit_integral = self.unit_integral + _UNIT_GAIN * residuals / self.variances

    def mean_tilt(self) -> tuple[np.ndarray, float]:
        """The tilt that the chains have needed on average, and the variance of its energy."""
        on_components = _settled_mean(self.component_forces, 1)
        on_units = _settled_mean(self.unit_forces, self.variances)
        variance = (on_components**2).sum() + (self.variances * on_units**2).sum()
        return self._tilt(on_components, on_units), float(variance)
