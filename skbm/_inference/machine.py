"""What estimators and training need from a model with visible and hidden units."""

from typing import NamedTuple, Protocol

import numpy as np

from skbm._inference.partition import Normalisable
from skbm._inference.units.layer import VisibleLayer
from skbm._utils.checks import Matrix
from skbm._utils.threads import Workers


class Marginals(NamedTuple):
    """What the known cells of each row imply."""

    log_weights: np.ndarray  # log p(known cells) + log Z
    visible: np.ndarray  # means
    hidden: np.ndarray


class Machine(Normalisable, Protocol):
    """Rows hold a value per visible unit. A row's result never depends on the other rows.

    Only the last three methods take rows with gaps, which are NaN; see ``gaps.py``.
    """

    @property
    def layer(self) -> VisibleLayer: ...

    @property
    def n_hidden(self) -> int: ...

    @property
    def row_cost(self) -> float:
        """Rough cycles for ``hidden_means`` or ``log_weights`` of one row."""

    @property
    def gap_cost(self) -> float:
        """The same for a row with gaps."""

    def hidden_means(self, rows: Matrix) -> np.ndarray: ...

    def visible_means(self, hidden: np.ndarray) -> np.ndarray: ...

    def log_weights(self, rows: Matrix) -> np.ndarray:
        """log p(v) + log Z."""

    def pseudo_log_likelihoods(self, rows: Matrix) -> np.ndarray:
        """The sum over columns of log p(v_i | the others)."""

    def sample(self, n_samples: int, rng: np.random.Generator, workers: Workers) -> np.ndarray: ...

    def marginalise(self, rows: np.ndarray) -> Marginals:
        """Deterministic, and exact where the machine's structure allows."""

    def draw_gaps(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row filled by a chain that anneals to temperature 1."""

    def cool_gaps(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row filled by a chain that anneals to a local optimum."""
