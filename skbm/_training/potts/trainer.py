"""A Potts model's couplings in training, and their two gradients.

Both gradients are the data's pair frequencies less the mean of p(x_i | the rest) x_j: over the data
for the pseudolikelihood, and over chains for the likelihood. That conditional is far less noisy
than the chains' own counts. Steps are taken in centred form, for x - <x>.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skbm._kernels import pairs
from skbm._models.potts.model import PottsModel
from skbm._models.potts.population import PottsPopulation
from skbm._models.potts.statistics import (
    Covariances,
    agreement,
    frequencies,
    new_triangle,
    triangle_row,
)
from skbm._models.potts.tiles import FINEST_STEP, MOST_STEPS, TILE, CouplingTable, Tiles
from skbm._training.potts.preconditioner import Preconditioner
from skbm._utils.resampling import systematic
from skbm._utils.threads import Workers


class PottsGradient(NamedTuple):
    of_fields: np.ndarray  # the centred ones
    of_part: Callable[[int], np.ndarray]  # of one of the trainer's parts


class FamilyTrainer(ABC):
    """An optimiser changes ``couplings`` and ``centred_fields``, and then calls ``publish``."""

    couplings: np.ndarray
    parts: list[slice]  # of the couplings, each with a gradient of its own
    wanted: np.ndarray  # the data's connected frequencies, laid out as the couplings are
    table: Any
    _kernel: Any

    def __init__(
        self, symbols: np.ndarray, weights: np.ndarray, tiles: Tiles, workers: Workers
    ) -> None:
        self.symbols = symbols
        self.shares = weights / weights.sum()
        self.workers = workers
        self.tiles = tiles
        self.seen = frequencies(symbols, self.shares, tiles.n_states)
        self.n_effective = float(weights.sum())
        pseudocount = 1 / max(self.n_effective, 2)
        self.means = (1 - pseudocount) * self.seen + pseudocount / tiles.n_states
        self.base = np.log(self.means).ravel()
        self._fields = tiles.padded(self.base)
        self.centred_fields = self._fields[:-TILE].copy()

    @abstractmethod
    def likelihood_gradient(self, chains: np.ndarray) -> PottsGradient: ...

    @abstractmethod
    def pseudolikelihood_gradient(self, rows: np.ndarray, shares: np.ndarray) -> PottsGradient:
        """The gradient of half the pseudolikelihood, in which each coupling counts twice."""

    @abstractmethod
    def pool(self, pooled: np.ndarray) -> None:
        """Adds the connected frequencies of the chains of the last gradient."""

    @abstractmethod
    def agreement(self, pooled: np.ndarray) -> tuple[float, float]:
        """Their Pearson correlation with the data's, and their slope."""

    @abstractmethod
    def publish(self) -> None: ...

    def draw_rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return systematic(self.shares, count, rng.random())

    def curvature(self, alpha: float) -> float:
        """What the natural gradient leaves of it, if the trainer has one."""
        raise NotImplementedError

    def chains(self, count: int, rng: np.random.Generator) -> PottsPopulation:
        """Chains that start from independent sites, and follow the weights as those change."""
        blank = np.zeros((count, self.tiles.n_sites), np.int8)
        chains = PottsPopulation(self._kernel, self.tiles, blank, rng, None, self.base[None])
        chains.sweep(np.zeros((1, 1)), self.workers)
        return chains

    def adopt_fields(self, model: PottsModel) -> None:
        """Takes a calibrated model's fields, to measure it. The next step would undo this."""
        self._fields[self.tiles.units] = model.fields.ravel()

    def model(self) -> PottsModel:
        """The current model. It shares the table, which the next step changes."""
        fields = self._fields[self.tiles.units].reshape(self.tiles.n_sites, -1)
        return PottsModel(fields, self.table, self.base)


class PottsTrainer(FamilyTrainer):
    """Every pair of sites, as a triangle of tiles."""

    def __init__(
        self, symbols: np.ndarray, weights: np.ndarray, n_states: int, workers: Workers
    ) -> None:
        tiles = Tiles(symbols.shape[1], n_states)
        super().__init__(symbols, weights, tiles, workers)
        self.measured = Covariances(tiles, self.means)
        self.couplings = new_triangle(tiles)
        self.parts = list(map(triangle_row, range(tiles.count)))
        self._data_totals = tiles.padded((self.seen - self.means).ravel())[:-TILE]
        self.table = CouplingTable(tiles, FINEST_STEP)
        self._kernel = self.table.kernel(self._fields)
        self._preconditioners: dict[float, Preconditioner] = {}

    @cached_property
    def wanted(self) -> np.ndarray:  # type: ignore[override]
        self.measured.measure_counts(self.symbols, self.shares, self.workers)
        return self.measured.add_connected(new_triangle(self.tiles), self.workers)

    def preconditioner(self, alpha: float) -> Preconditioner:
        if alpha not in self._preconditioners:
            means = self.measured.means[:-TILE]
            found = Preconditioner.of(means, self.wanted, alpha, self.workers)
            self._preconditioners[alpha] = found
        return self._preconditioners[alpha]

    def curvature(self, alpha: float) -> float:
        return self.preconditioner(alpha).curvature

    def pool(self, pooled: np.ndarray) -> None:
        self.measured.add_connected(pooled, self.workers)

    def agreement(self, pooled: np.ndarray) -> tuple[float, float]:
        return agreement(self.wanted, pooled)

    def _measure(
        self, symbols: np.ndarray, shares: np.ndarray, about: Callable[[int, slice], np.ndarray]
    ) -> None:
        held = self.tiles.hold(symbols)

        def residuals(tile: int, part: slice) -> np.ndarray:
            groups = slice(part.start // held.shape[2], math.ceil(part.stop / held.shape[2]))
            means = self._kernel.means(tile, held[groups])[: part.stop - part.start]
            return np.subtract(means, about(tile, part), out=means)

        self.measured.measure(symbols, shares, residuals, self.workers)

    def likelihood_gradient(self, chains: np.ndarray) -> PottsGradient:
        wanted = self.wanted
        measured = self.measured
        shares = np.full(len(chains), 1 / len(chains))
        self._measure(chains, shares, lambda tile, _: measured.centres(tile))
        return PottsGradient(
            -measured.totals.ravel(),
            lambda tile: wanted[triangle_row(tile)] - measured.row(tile),
        )

    def pseudolikelihood_gradient(self, rows: np.ndarray, shares: np.ndarray) -> PottsGradient:
        symbols = self.symbols[rows]
        measured = self.measured
        self._measure(symbols, shares, lambda tile, part: measured.indicators(symbols[part], tile))
        of_fields = -(measured.totals.ravel() + self._data_totals) / 2
        return PottsGradient(of_fields, lambda tile: -measured.row(tile))

    def publish(self) -> None:
        """Rounds the couplings into the kernel's table, at a step where no sum can wrap."""

        def round_column(tile: int) -> np.ndarray:
            given = self.couplings, tile, self.tiles.n_states, self.measured.means
            return pairs.round_column(*given, self.table.step, self.table.cells[tile])

        while True:
            reaches, pulls = np.hstack(self.workers.map(round_column, range(self.tiles.count)))
            if reaches.max() <= MOST_STEPS:
                break
            self.table.step *= 2
            self._kernel.coarsen(self.table.step)
            if self.table.step > 1 / 8:
                raise ValueError("Training diverged. Lower learning_rate, or leave it at 'auto'.")
        self._fields[:-TILE] = self.centred_fields - pulls
