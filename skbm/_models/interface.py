"""What the algorithms need from a model and from its chains."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from skbm._models.modes import Modes
from skbm._models.units.units import Units
from skbm._utils.matrices import Matrix
from skbm._utils.threads import Workers


class Marginals(NamedTuple):
    """What the known cells of each row imply."""

    log_weights: np.ndarray  # log p(known cells) + log Z
    means: np.ndarray  # of every unit, visible ones first


class Population(Protocol):
    """Markov chains of one model. It hides their lanes, packing and spare lanes.

    At the inverse temperature beta, a chain follows exp(-beta E(s) + (1 - beta) base . s): from the
    independent units of its base at 0, to the model at 1. A unit's own energy is never tempered.
    """

    n_chains: int

    def sweep(self, betas: np.ndarray, workers: Workers) -> None:
        """A sweep for each row of ``betas``, which has a column for each chain or one for all."""

    def anneal(self, betas: np.ndarray, workers: Workers) -> np.ndarray:
        """A sweep at each beta but the first. Returns each chain's log importance weight."""

    def log_weights(self, betas: np.ndarray, workers: Workers) -> np.ndarray:
        """Unnormalised log probabilities, for each row of ``betas`` and each chain."""

    def average(self, n_sweeps: int, workers: Workers) -> np.ndarray:
        """Sweeps at beta = 1, and averages each unit's mean given the others."""

    def states(self, chains: np.ndarray | None = None) -> np.ndarray:
        """A row for each chain, or for those named, with the visible units first."""

    def take(self, chains: np.ndarray, rng: np.random.Generator) -> Self:
        """Copies of some chains, with their clamps and bases and with new random streams."""

    def put(self, chains: np.ndarray, states: np.ndarray) -> None:
        """Moves some chains, which have no clamp, to these states."""

    def rebase(self, base_of: np.ndarray) -> None:
        """Gives each chain a row of the population's bases. They start with the first."""

    def reseed(self, rng: np.random.Generator, n_copies: int = 1) -> None:
        """The chains come in ``n_copies`` runs, of whole groups, that get the same numbers."""


class Model(Protocol):
    """Rows hold a value per visible unit. A row's result never depends on the other rows.

    Costs are rough cycles: of ``hidden_means`` for a row, and of a sweep for a chain.
    """

    @property
    def visible(self) -> Units: ...

    @property
    def n_hidden(self) -> int: ...

    @property
    def base(self) -> np.ndarray:
        """The fields of independent units that resemble the model's, visible ones first."""

    @property
    def modes(self) -> Modes | None:
        """None for given weights, which come with no data."""

    @property
    def melting_beta(self) -> float:
        """Where the weights hardly matter any more."""

    @property
    def n_lanes(self) -> int:
        """The chains that sweep as one group."""

    @property
    def row_cost(self) -> float: ...

    @property
    def sweep_cost(self) -> float: ...

    def population(
        self,
        n_chains: int,
        rng: np.random.Generator,
        states: np.ndarray | None = None,
        clamp: np.ndarray | None = None,
        bases: np.ndarray | None = None,
    ) -> Population:
        """``clamp`` has visible values or NaN, in a row for each chain or in one for all.

        Without ``states``, sweep at beta = 0 first. The one base is the model's own by default.
        """

    def hidden_fields(self, rows: np.ndarray) -> np.ndarray:
        """The hidden units' log-odds, or a cheap approximation."""

    def visible_fields(self, rows: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Given the means of all the units."""

    def hidden_means(self, rows: Matrix) -> np.ndarray: ...

    def visible_means(self, hidden: np.ndarray) -> np.ndarray: ...

    def log_weights(self, rows: Matrix) -> np.ndarray:
        """log p(v) + log Z."""

    def pseudo_log_likelihoods(self, rows: Matrix) -> np.ndarray:
        """The sum over columns of log p(v_i | the others)."""

    def exact_log_partition(self, workers: Workers) -> float | None: ...

    def exact_marginals(self, rows: np.ndarray) -> Marginals:
        """Sums over the NaN cells of each row. A row that is too costly gets a NaN log weight."""

    def tilted(self, shifts: np.ndarray) -> Self:
        """The same model, with the shifts added to the visible units' biases."""

    def climb(self, rows: np.ndarray, imputed: np.ndarray) -> np.ndarray:
        """Moves the imputed values of the rows to a local optimum."""
