"""Early stopping on held-out rows."""

import math
from collections.abc import Callable

import numpy as np

from skbm._models.interface import Model
from skbm._training.dataset import Dataset
from skbm._training.trainer import State

_CHECKS = 8, 50
_STEPS = 60, 500  # of the short AIS run
_STEP_SWEEPS, _GAP_SWEEPS = 150, 150  # what a step of it and a row with gaps cost
_MOST_ROWS = 5000  # their mean's error is then below that of the short AIS run

Scorer = Callable[[Model, list[Dataset], int], list[float]]  # given the steps of AIS


def hold_out(dataset: Dataset, fraction: float, seed: int) -> tuple[Dataset, Dataset]:
    """Training and validation rows: the same ones whenever a model trains on."""
    n_held = math.ceil(fraction * len(dataset))
    if n_held >= len(dataset):
        raise ValueError(
            f"validation_fraction={fraction} leaves none of the n_samples={len(dataset)} rows to "
            "train on. Lower it, or set early_stopping=False."
        )
    order = np.random.default_rng(seed).permutation(len(dataset))
    return dataset.subset(np.sort(order[n_held:])), dataset.subset(np.sort(order[:n_held]))


class EarlyStopping:
    """Keeps the best checkpoint, and says when the model has gone on to overfit.

    A held-out score that stalls is not enough: at a high rate both scores wander, and both rise
    once the rate falls. Overfitting shows as a training score that rises alone. The checks
    take about ``budget`` sweeps in all.
    """

    def __init__(
        self,
        training: Dataset,
        validation: Dataset,
        scorer: Scorer,
        budget: float,
        rng: np.random.Generator,
    ) -> None:
        n_rows = min(len(validation), _MOST_ROWS)
        self.datasets = [training.sample(max(n_rows // 5, 32), rng), validation.sample(n_rows, rng)]
        self.n_steps = int(np.clip(budget / _STEP_SWEEPS / 20, *_STEPS))
        cost = self.n_steps * _STEP_SWEEPS + n_rows * (_GAP_SWEEPS if training.has_missing else 3)
        self.n_checks = int(np.clip(budget / cost, *_CHECKS))
        self.scorer = scorer
        self.best: tuple[Model, State] | None = None
        self.best_scores = (-math.inf, -math.inf)
        self.waited = 0
        self.overfitting = False

    def check(self, model: Model, state: State) -> float:
        """Returns the held-out score."""
        training, validation = self.scorer(model, self.datasets, self.n_steps)
        self.waited += 1
        if validation > self.best_scores[1]:
            self.best = (model, state)
            self.waited = 0
            self.best_scores = training, validation
        self.overfitting = self.waited > 1 + self.n_checks // 8 and training > self.best_scores[0]
        return validation
