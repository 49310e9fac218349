"""E(x) = -sum_i h_i(x_i) - sum_{i<j} J_ij(x_i, x_j). Rows are one-hot, and symbols are indices."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import logsumexp

from skbm._kernels.layout import GROUP
from skbm._models.interface import Marginals
from skbm._models.modes import Modes
from skbm._models.potts.pair_list import PairList
from skbm._models.potts.population import Kernel, PottsPopulation, held_log_weights, held_means
from skbm._models.potts.tiles import CouplingTable, Tiles
from skbm._models.units.units import Units
from skbm._utils.matrices import Matrix
from skbm._utils.threads import SERIAL, Workers, slices

FORBIDDEN = -40.0  # a field that no sum of fitted couplings makes up for
MOST_LISTED = 2**24  # sequences
_FROZEN = np.full((8, 1), 1e6)  # betas at which a sweep gives each site its best state


@dataclass(eq=False)
class PottsModel:
    fields: np.ndarray  # (site, state)
    table: CouplingTable | PairList
    base: np.ndarray
    modes: Modes | None = None
    n_hidden = 0
    n_lanes = GROUP

    @property
    def tiles(self) -> Tiles:
        return self.table.tiles

    @cached_property
    def visible(self) -> Units:
        return Units(np.full(self.tiles.n_sites, self.tiles.n_states))

    @cached_property
    def kernel(self) -> Kernel:
        return self.table.kernel(self.tiles.padded(self.fields.ravel()))

    @property
    def sweep_cost(self) -> float:
        return self.tiles.sweep_cost

    @property
    def row_cost(self) -> float:
        return self.sweep_cost + 4 * self.fields.size

    @cached_property
    def melting_beta(self) -> float:
        return 1 / max(self.table.largest, 16)

    def population(
        self,
        n_chains: int,
        rng: np.random.Generator,
        states: np.ndarray | None = None,
        clamp: np.ndarray | None = None,
        bases: np.ndarray | None = None,
    ) -> PottsPopulation:
        symbols = np.zeros((n_chains, self.tiles.n_sites), np.int8)
        known = None
        if states is not None:
            symbols = self.tiles.read_one_hot(states)
        if clamp is not None and not np.isnan(clamp).all():
            known = np.broadcast_to(~self.visible.missing_columns(clamp), symbols.shape)
            symbols = np.where(known, self.tiles.read_one_hot(clamp), symbols)
        bases = self.base[None] if bases is None else bases
        return PottsPopulation(self.kernel, self.tiles, symbols, rng, known, bases)

    def hidden_fields(self, rows: Matrix) -> np.ndarray:
        return np.zeros((len(rows), 0))

    hidden_means = hidden_fields

    def visible_fields(self, rows: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        return self.fields.ravel() + self.table.pulls(rows)

    def visible_means(self, hidden: np.ndarray) -> np.ndarray:
        return self.visible.mean(np.tile(self.base, (len(hidden), 1)))

    def energies(self, symbols: np.ndarray, workers: Workers) -> np.ndarray:
        return -held_log_weights(self.kernel, self.tiles.hold(symbols), workers)[: len(symbols)]

    def log_weights(self, rows: Matrix) -> np.ndarray:
        return -self.energies(self.tiles.read_one_hot(rows), SERIAL)

    def site_log_likelihoods(self, symbols: np.ndarray, workers: Workers) -> np.ndarray:
        """log p(a site's state | the other sites), by (sequence, site)."""
        out = np.empty(symbols.shape)
        firsts = self.visible.starts
        for part in slices(len(symbols), 1024):
            means = held_means(self.kernel, self.tiles, self.tiles.hold(symbols[part]), workers)
            own = np.take_along_axis(means[: len(out[part])], firsts + symbols[part], axis=1)
            out[part] = np.log(own)
        return out

    def pseudo_log_likelihoods(self, rows: Matrix) -> np.ndarray:
        return self.site_log_likelihoods(self.tiles.read_one_hot(rows), SERIAL).sum(axis=1)

    def exact_log_partition(self, workers: Workers) -> float | None:
        """Builds up the weights of all the sequences, and their fields on the sites to come."""
        n_sites, q = self.fields.shape
        if q**n_sites > MOST_LISTED:
            return None
        couplings = self.table.couplings()
        log_weights = np.zeros(1)
        fields = self.fields[None]
        for site in range(n_sites):
            log_weights = (log_weights[:, None] + fields[:, 0]).ravel()
            fields = fields[:, None, 1:] + couplings[site, site + 1 :].swapaxes(0, 1)
            fields = fields.reshape(len(log_weights), n_sites - site - 1, q)
        return float(logsumexp(log_weights))

    def exact_marginals(self, rows: np.ndarray) -> Marginals:
        return Marginals(np.full(len(rows), np.nan), np.empty(rows.shape))

    def tilted(self, shifts: np.ndarray) -> Self:
        return replace(self, fields=self.fields + shifts.reshape(self.fields.shape))

    def at(self, temperature: float) -> Self:
        """The model with its energies divided by the temperature. Forbidden states stay so."""
        fields = np.where(
            self.fields <= FORBIDDEN, FORBIDDEN / min(temperature, 1), self.fields / temperature
        )
        modes = self.modes and Modes(
            self.modes.units,
            self.modes.shares,
            self.visible.mean(self.visible.fields_at(self.modes.means) / temperature),
            self.modes.strata,
        )
        table = self.table.scaled(1 / temperature)
        return replace(self, fields=fields, table=table, base=self.base / temperature, modes=modes)

    def climb(self, rows: np.ndarray, imputed: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng(0)
        chains = self.population(len(rows), rng, imputed, rows, 0 * self.base[None])
        chains.sweep(_FROZEN, SERIAL)
        return chains.states().astype(float)
