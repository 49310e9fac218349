"""Adam (Kingma and Ba 2015), and the natural gradient, for the couplings of a Potts model."""

import numpy as np

from skbm._kernels.gradient import ascend as step_in_place
from skbm._models.potts.statistics import new_triangle, triangle_row
from skbm._models.potts.tiles import TILE
from skbm._training.loop import adam_correction
from skbm._training.potts.preconditioner import symmetric_product, units_of
from skbm._training.potts.trainer import FamilyTrainer, PottsGradient, PottsTrainer

_FIELD_PACE = 5  # a field has one noisy gradient, where a site's couplings have thousands


class Adam:
    def __init__(self, trainer: FamilyTrainer, alpha: float) -> None:
        self.trainer = trainer
        self.alpha = alpha
        self.n_steps = 0
        self.momenta = np.zeros(trainer.couplings.shape, np.float32)
        self.powers = np.zeros(trainer.couplings.shape, np.float32)
        self.field_momenta = np.zeros(trainer.tiles.width, np.float32)
        self.field_powers = np.zeros(trainer.tiles.width, np.float32)

    def ascend(self, gradient: PottsGradient, rate: float) -> None:
        trainer = self.trainer
        self.n_steps += 1
        rate *= float(adam_correction(self.n_steps))

        def ascend_part(part: int) -> None:
            own = trainer.parts[part]
            values = trainer.couplings[own].ravel()
            moments = self.momenta[own].ravel(), self.powers[own].ravel()
            slopes = gradient.of_part(part).ravel()
            step_in_place(slopes, values, *moments, True, rate, 0, self.alpha)

        fields = trainer.centred_fields, self.field_momenta, self.field_powers
        step_in_place(gradient.of_fields, *fields, True, _FIELD_PACE * rate, 0, 0)
        trainer.workers.map(ascend_part, range(len(trainer.parts))[::-1])
        trainer.publish()


class NaturalGradient:
    """A step is M G M, for the M = diag(s) - D U' of ``preconditioner.py``.

    That is s G s - D A' - A D', where A = s G U - D U' G U / 2, so G is multiplied only once.
    """

    def __init__(self, trainer: PottsTrainer, alpha: float) -> None:
        self.trainer = trainer
        self.alpha = np.float32(alpha)
        self.preconditioner = trainer.preconditioner(alpha)
        self.steps = new_triangle(trainer.tiles)  # G, and then M G M in its place

    def ascend(self, gradient: PottsGradient, rate: float) -> None:
        trainer = self.trainer
        scales, field_scales, directions, damped, _ = self.preconditioner

        def penalised(tile: int) -> np.ndarray:
            own = triangle_row(tile)
            penalty = self.alpha * trainer.couplings[own]
            return np.subtract(gradient.of_part(tile), penalty, out=self.steps[own])

        along = symmetric_product(penalised, directions, trainer.workers)
        across = scales[:, None] * along - damped @ (directions.T @ along) / 2
        left = np.hstack([damped, across])
        right = rate * np.hstack([across, damped])

        def ascend_row(tile: int) -> None:
            step = self.steps[triangle_row(tile)].reshape(-1, TILE)
            step *= scales[: len(step), None]
            step *= rate * scales[units_of(tile)]
            step -= left[: len(step)] @ right[units_of(tile)].T
            # A pair within one tile is stored twice, and must round alike both times.
            square = step[-TILE:]
            square[:] = (square + square.T) / 2 * trainer.measured.between_sites.reshape(TILE, TILE)
            trainer.couplings[triangle_row(tile)] += step.reshape(tile + 1, -1)

        trainer.workers.map(ascend_row, range(trainer.tiles.count)[::-1])
        of_fields = field_scales * gradient.of_fields - damped @ (gradient.of_fields @ directions)
        trainer.centred_fields += rate * of_fields
        trainer.publish()
