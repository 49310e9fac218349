"""Early stopping (Prechelt 1998), on the log-likelihood of held-out rows."""

import math
from collections.abc import Callable

import numpy as np

from skbm._algorithms import missing_values
from skbm._algorithms.partition import rough_log_partition
from skbm._models.interface import Model
from skbm._training.dataset import Dataset
from skbm._training.memory import State
from skbm._utils.threads import Workers

_CHECKS = 8, 50
_STEPS = 60, 500  # of the short AIS run
_STEP_SWEEPS = 150  # what a step of it costs
_MOST_ROWS = 5000  # their mean's error is then below that of the short AIS run

Scorer = Callable[[Model, list[Dataset], int], list[float]]  # given the steps of AIS


def mean_log_likelihoods(
    model: Model, datasets: list[Dataset], n_steps: int, seed: int, workers: Workers
) -> list[float]:
    # Every checkpoint uses one seed, so that much of the noise cancels in their differences.
    rng = np.random.default_rng(seed)
    log_z = rough_log_partition(model, n_steps, rng, workers)

    def score(dataset: Dataset) -> float:
        def log_weights(part: slice, rng: np.random.Generator) -> np.ndarray:
            return missing_values.rough_log_weights(model, dataset.draw_with_labels(part, rng), rng)

        cost = missing_values.rough_cost(model) if dataset.has_missing else model.row_cost
        return dataset.average(log_weights, cost, rng, workers) - log_z

    return list(map(score, datasets))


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
        cost = self.n_steps * _STEP_SWEEPS + n_rows * (
            missing_values.ROUGH_ROW_SWEEPS if training.has_missing else 3
        )
        self.n_checks = int(np.clip(budget / cost, *_CHECKS))
        self.scorer = scorer
        self.best: tuple[Model, State] | None = None
        self.best_validation = -math.inf
        self.training_at_best = -math.inf
        self.waited = 0
        self.is_overfitting = False

    def check(self, model: Model, state: State) -> float:
        """Returns the held-out score."""
        training, validation = self.scorer(model, self.datasets, self.n_steps)
        self.waited += 1
        if validation > self.best_validation:
            self.best = (model, state)
            self.waited = 0
            self.best_validation = validation
            self.training_at_best = training
        has_stalled = self.waited > 1 + self.n_checks // 8
        self.is_overfitting = has_stalled and training > self.training_at_best
        return validation
