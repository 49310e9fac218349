"""Adam, and an approximate natural gradient for the likelihood of a fully coupled model."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from skbm._kernels import isa
from skbm._kernels.gradient import ascend as step_in_place
from skbm._models.potts.statistics import new_triangle, triangle_row
from skbm._models.potts.tiles import TILE
from skbm._training.potts.trainer import FamilyTrainer, PottsGradient, PottsTrainer
from skbm._utils.threads import Workers

_FIELD_PACE = 5  # a field has one noisy gradient, where a site's couplings have thousands
_DIRECTIONS = 24
_LEAST_FREQUENCY = 0.02  # added to each, so that a rare state's noise is not blown up


class Adam:
    def __init__(self, trainer: FamilyTrainer, alpha: float) -> None:
        self.trainer = trainer
        self.alpha = alpha
        self._n_steps = 0
        self._moments = [np.zeros(trainer.couplings.shape, np.float32) for _ in range(2)]
        self._field_moments = np.zeros((2, trainer.tiles.width), np.float32)

    def ascend(self, gradient: PottsGradient, rate: float) -> None:
        trainer = self.trainer
        self._n_steps = self._n_steps + 1
        momentum, power = (1 - decay**self._n_steps for decay in isa.ADAM_DECAYS)
        rate *= power**0.5 / momentum

        def ascend_row(part: int) -> None:
            own = trainer.parts[part]
            values, first, second = (
                each[own].ravel() for each in (trainer.couplings, *self._moments)
            )
            slopes = gradient.of_row(part).ravel()
            step_in_place(slopes, values, first, second, True, rate, 0, self.alpha)

        fields = trainer.centred_fields, self._field_moments[0], self._field_moments[1]
        step_in_place(gradient.of_fields, *fields, True, _FIELD_PACE * rate, 0, 0)
        trainer.workers.map(ascend_row, range(len(trainer.parts))[::-1])
        trainer.publish()


def _own(tile: int) -> slice:
    return slice(tile * TILE, (tile + 1) * TILE)


def _times(
    row_of: Callable[[int], np.ndarray], vectors: np.ndarray, workers: Workers
) -> np.ndarray:
    """A symmetric matrix, given by the rows of its triangle, times some vectors."""

    def part(tile: int) -> np.ndarray:
        row = row_of(tile).reshape(-1, TILE)
        return np.vstack([row[:-TILE] @ vectors[_own(tile)], row.T @ vectors[: len(row)]])

    out = np.zeros_like(vectors)
    for found in workers.map(part, range(len(vectors) // TILE)[::-1]):
        out[: len(found)] += found
    return out


class NaturalGradient:
    """The couplings' Fisher information is about C x C, for the covariance C of the units.

    Subfamilies give C a few large eigenvalues, along which plain steps overshoot by tens of nats,
    and chains follow slowly. So a gradient G becomes M G M, where M inverts C's diagonal, and
    brings its largest eigenvalues down to the next one: M = diag(scales) - damped directions'.
    """

    def __init__(self, trainer: PottsTrainer, alpha: float) -> None:
        self.trainer = trainer
        self.alpha = np.float32(alpha)
        self._gradient = new_triangle(trainer.tiles)
        means = trainer.measured.means[:-TILE]
        wanted = trainer.wanted
        # A penalty adds alpha to the information, or about its root to each side.
        self._scales = (means > 0) / (means + np.float32(max(alpha**0.5, _LEAST_FREQUENCY)))
        self._field_scales = (means > 0) / (means + np.float32(_LEAST_FREQUENCY))
        roots = np.sqrt(self._scales)[:, None]

        def covariance_times(vector: np.ndarray) -> np.ndarray:
            vectors = roots * vector.reshape(-1, 1)
            between = _times(lambda i: wanted[triangle_row(i)], vectors, trainer.workers)
            return vector + (roots * between).ravel()  # a site's own block is about the identity

        covariance = LinearOperator((len(means),) * 2, covariance_times, dtype=np.float32)
        first = np.random.default_rng(0).standard_normal(len(means), np.float32)
        values, directions = eigsh(covariance, _DIRECTIONS, which="LA", v0=first, tol=0.01)
        values = values.clip(1)
        self._directions = roots * directions
        self._damped = self._directions * (1 - values[0] / values)
        self.rate = 0.15 / max(float(values[0]), 1.5)  # that suits the curvature that is left

    def ascend(self, gradient: PottsGradient, rate: float) -> None:
        trainer = self.trainer
        damped = self._damped
        scales = self._scales

        def penalised(tile: int) -> np.ndarray:
            own = triangle_row(tile)
            couplings = trainer.couplings
            return np.subtract(
                gradient.of_row(tile), self.alpha * couplings[own], self._gradient[own]
            )

        pulled = _times(penalised, self._directions, trainer.workers)
        other = scales[:, None] * pulled - damped @ (self._directions.T @ pulled) / 2
        left = np.hstack([damped, other])
        right = rate * np.hstack([other, damped])

        def ascend_row(tile: int) -> None:
            step = self._gradient[triangle_row(tile)].reshape(-1, TILE)
            step *= scales[: len(step), None]
            step *= rate * scales[_own(tile)]
            step -= left[: len(step)] @ right[_own(tile)].T
            # A pair within one tile is stored twice, and must round alike both times.
            square = step[-TILE:]
            square[:] = (square + square.T) / 2 * trainer.measured.between_sites.reshape(TILE, TILE)
            trainer.couplings[triangle_row(tile)] += step.reshape(tile + 1, -1)

        trainer.workers.map(ascend_row, range(trainer.tiles.count)[::-1])
        of_fields = gradient.of_fields
        trainer.centred_fields += rate * (
            self._field_scales * of_fields - damped @ (of_fields @ self._directions)
        )
        trainer.publish()
