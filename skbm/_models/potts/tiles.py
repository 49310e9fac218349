"""Where a Potts model's units lie for the kernels: in tiles, each of as many sites as fit."""

import math

import numpy as np
from numpy.typing import DTypeLike

from skbm._kernels import layout, sites
from skbm._kernels.layout import PAD

TILE, MOST_STATES = sites.SIZES
MOST_STEPS = 2**15 - 1  # that a 16-bit sum holds
FINEST_STEP = 2.0**-14


class Tiles:
    def __init__(self, n_sites: int, n_states: int, sweep_cost: float | None = None) -> None:
        self.n_sites = n_sites
        self.n_states = n_states
        self.per_tile = TILE // n_states
        self.count = math.ceil(n_sites / self.per_tile)
        self.width = self.count * TILE
        tile, place = np.divmod(np.arange(n_sites), self.per_tile)
        self.firsts = tile * TILE + place * n_states
        self.units = (self.firsts[:, None] + np.arange(n_states)).ravel()
        self.sweep_cost = sweep_cost or 2.5 * self.count * n_sites + n_sites * (20 + 2 * n_states)

    def sites_of(self, tile: int) -> slice:
        return slice(tile * self.per_tile, min((tile + 1) * self.per_tile, self.n_sites))

    def padded(self, values: np.ndarray) -> np.ndarray:
        """Values of the units, along the last axis, in their places and with a spare tile."""
        out = layout.aligned_zeros(*values.shape[:-1], self.width + TILE)
        out[..., self.units] = values
        return out

    def hold(self, symbols: np.ndarray) -> np.ndarray:
        """Sequences as the kernels hold them. The last one fills any spare lanes."""
        rows = np.arange(layout.round_up(len(symbols))).clip(max=len(symbols) - 1)
        lanes = symbols[rows].reshape(-1, PAD, self.n_sites).swapaxes(1, 2)
        return np.ascontiguousarray((lanes + self.firsts[:, None].astype(np.int32)) * TILE)

    def symbols(self, held: np.ndarray, chains: np.ndarray) -> np.ndarray:
        units = held[chains // PAD, :, chains % PAD] // TILE
        return (units - self.firsts.astype(np.int32)).astype(np.int8)

    def one_hot(self, symbols: np.ndarray, dtype: DTypeLike = np.int8) -> np.ndarray:
        return np.eye(self.n_states, dtype=dtype)[symbols].reshape(len(symbols), -1)

    def read_one_hot(self, rows: np.ndarray) -> np.ndarray:
        return rows.reshape(len(rows), self.n_sites, -1).argmax(axis=2).astype(np.int8)


class CouplingTable:
    """Couplings by (tile, unit, unit of the tile): whole multiples of ``step``, or if 0, floats."""

    def __init__(self, tiles: Tiles, step: float) -> None:
        self.tiles = tiles
        self.step = step
        dtype = np.int16 if step else np.float32
        self._buffer = layout.aligned_zeros(tiles.count * tiles.width + 1, TILE, dtype=dtype)
        self.cells = self._buffer[:-1].reshape(tiles.count, tiles.width, TILE)

    @classmethod
    def of(cls, couplings: np.ndarray) -> "CouplingTable":
        """A table of dense couplings, in 16 bits if that changes none of them."""
        reach = max(abs(site).max(axis=2).sum(axis=0).max() for site in couplings)
        step = 2.0 ** np.ceil(np.log2(max(reach / MOST_STEPS, FINEST_STEP)))
        exact = all((np.rint(site / step) == site / step).all() for site in couplings)
        tiles = Tiles(*couplings.shape[1:3])
        table = cls(tiles, float(step * exact))
        for tile, cells in enumerate(table.cells):
            rows = couplings[tiles.sites_of(tile)].transpose(1, 3, 0, 2)
            rows = rows.reshape(len(tiles.units), -1)
            cells[tiles.units, : rows.shape[1]] = rows / (table.step or 1)
        return table

    @property
    def largest(self) -> float:
        return max(float(self.cells.max()), -float(self.cells.min())) * (self.step or 1)

    def pulls(self, means: np.ndarray) -> np.ndarray:
        """What each row of the units' means adds to their fields."""
        means = self.tiles.padded(means)[:, : self.tiles.width]
        pulls = np.hstack([means @ cells.astype(np.float32) for cells in self.cells])
        return pulls[:, self.tiles.units] * (self.step or 1)

    def scaled(self, factor: float) -> "CouplingTable":
        table = CouplingTable(self.tiles, self.step * factor)
        table.cells[:] = self.cells if self.step else self.cells * np.float32(factor)
        return table

    def couplings(self) -> np.ndarray:
        """The dense array, of shape (sites, sites, states, states)."""
        tiles = self.tiles
        q = self.tiles.n_states
        out = np.empty((tiles.n_sites, tiles.n_sites, q, q), np.float32)
        for tile, cells in enumerate(self.cells):
            some = out[tiles.sites_of(tile)]
            rows = cells[tiles.units, : len(some) * q] * np.float32(self.step or 1)
            some[:] = rows.reshape(tiles.n_sites, q, -1, q).transpose(2, 0, 3, 1)
        return out

    def kernel(self, fields: np.ndarray) -> sites.Sites:
        """A kernel that shares the memory of the table and of the padded ``fields``."""
        raw = self._buffer.ravel().view(np.uint8)
        return sites.Sites(self.tiles.n_sites, self.tiles.n_states, raw, self.step, fields)
