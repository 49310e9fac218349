"""Early stopping on held-out rows."""

import math
from collections.abc import Callable

import numpy as np

from skbm._models.interface import Model
from skbm._training.learner import Learner, State
from skbm._training.table import Table

_PATIENCE = 8  # checkpoints, of at most 50
_MOST_ROWS = 5000  # their mean's error is then below that of the short AIS run

Scorer = Callable[[Model, list[Table]], list[float]]


def hold_out(table: Table, fraction: float, seed: int) -> tuple[Table, Table]:
    """Training and validation rows: the same ones whenever a model trains on."""
    n_held = math.ceil(fraction * len(table))
    if n_held >= len(table):
        raise ValueError(
            f"validation_fraction={fraction} leaves none of the n_samples={len(table)} rows to "
            "train on. Lower it, or set early_stopping=False."
        )
    order = np.random.default_rng(seed).permutation(len(table))
    return table.subset(np.sort(order[n_held:])), table.subset(np.sort(order[:n_held]))


class EarlyStopping:
    """Keeps the best checkpoint, and says when the model has gone on to overfit.

    A held-out score that stalls is not enough: at a high rate both scores wander, and both rise
    once the rate falls. Overfitting shows as a training score that rises alone.
    """

    def __init__(
        self, training: Table, validation: Table, scorer: Scorer, rng: np.random.Generator
    ) -> None:
        self.tables = [training.sample(_MOST_ROWS // 5, rng), validation.sample(_MOST_ROWS, rng)]
        self.scorer = scorer
        self.best: tuple[Model, State] | None = None
        self.best_scores = (-math.inf, -math.inf)
        self.waited = 0
        self.overfitting = False

    def check(self, learner: Learner) -> float:
        """Returns the held-out score."""
        model = learner.trainer.model()
        training, validation = self.scorer(model, self.tables)
        self.waited += 1
        if validation > self.best_scores[1]:
            self.best, self.waited = (model, learner.state()), 0
            self.best_scores = training, validation
        self.overfitting = self.waited >= _PATIENCE and training > self.best_scores[0]
        return validation
