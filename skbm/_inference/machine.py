"""What estimators and training need from a model with visible and hidden units."""

from typing import Protocol

import numpy as np

from skbm._inference.partition import Normalisable
from skbm._utils.checks import Matrix
from skbm._utils.threads import Workers


class Machine(Normalisable, Protocol):
    """Rows hold a value per visible unit. A row's result never depends on the other rows."""

    @property
    def n_visible(self) -> int: ...

    @property
    def n_hidden(self) -> int: ...

    @property
    def row_cost(self) -> float:
        """Rough cycles for ``hidden_means`` or ``log_weights`` of one row."""

    def hidden_means(self, rows: Matrix) -> np.ndarray: ...

    def visible_means(self, hidden: np.ndarray) -> np.ndarray: ...

    def log_weights(self, rows: Matrix) -> np.ndarray:
        """log p(v) + log Z."""

    def pseudo_log_likelihoods(self, rows: Matrix) -> np.ndarray:
        """The sum over visible units of log p(v_i | the others)."""

    def sample(self, n_samples: int, rng: np.random.Generator, workers: Workers) -> np.ndarray: ...
