"""An alignment's weights, and the connected pair frequencies that a Potts model must match.

A sequence's weight is one over the number of sequences like it, and the connected frequencies are
C_ij(a, b) = f_ij(a, b) - f_i(a) f_j(b) (Morcos and others 2011).
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from skbm._kernels import layout, pairs, sites
from skbm._models.potts.tiles import TILE, Tiles
from skbm._utils.threads import SERIAL, Workers, per_task, slices

_AT_ONCE = 1024  # sequences, whose residuals then stay in level 2
_MOST_SHARED = 0.2  # of the columns, as gaps of two sequences; ordinary families have under 0.1
_Members = tuple[np.ndarray, np.ndarray, np.ndarray]  # each unit's sequences, in CSC form
Residuals = Callable[[int, slice], np.ndarray]  # of a tile's units, for some of the sequences


def compared_columns(symbols: np.ndarray, gap: int | None) -> np.ndarray:
    """All the columns, as in plmc, unless shared gaps would make unrelated sequences alike."""
    shares = (symbols == gap).mean(axis=0)
    kept = shares <= 0.5
    return (
        symbols[:, kept].copy("C") if (shares**2).mean() > _MOST_SHARED and kept.any() else symbols
    )


def sequence_weights(
    symbols: np.ndarray, repeats: np.ndarray, identity: float, workers: Workers
) -> np.ndarray:
    """Each sequence's repeats, over those of all that are at least so identical to it."""
    n_rows, n_sites = symbols.shape
    allowed = int(n_sites * (1 - identity) + 1e-9)
    n_padded = layout.round_up(n_rows, TILE)
    panels = layout.padded(symbols, n_padded, n_sites, dtype=np.int8).reshape(-1, TILE, n_sites)
    others = panels.swapaxes(1, 2).copy(), np.pad(repeats, (0, n_padded - n_rows)).reshape(-1, TILE)
    near = workers.map(
        lambda part: sites.weigh_neighbours(symbols[part], *others, allowed),
        slices(n_rows, per_task(symbols.size / 32, 256)),
    )
    return repeats / np.concatenate(near)


def frequencies(symbols: np.ndarray, shares: np.ndarray, n_states: int) -> np.ndarray:
    """The frequency of each state at each site, of shape (sites, states)."""
    return np.array([np.bincount(column, shares, n_states) for column in symbols.T])


def connected_frequencies(symbols: np.ndarray, weights: np.ndarray, n_states: int) -> np.ndarray:
    """f_ij(a, b) - f_i(a) f_j(b) for every two states of different sites, as a flat array."""
    tiles = Tiles(symbols.shape[1], n_states)
    shares = weights / weights.sum()
    measured = Covariances(tiles, frequencies(symbols, shares, n_states))
    measured.measure_counts(symbols, shares, SERIAL)
    site = np.arange(len(tiles.units)) // n_states
    return measured.matrix()[site[:, None] < site]


def triangle_row(tile: int) -> slice:
    """See ``_kernels/pairs.pyx``."""
    return slice(tile * (tile + 1) // 2, (tile + 1) * (tile + 2) // 2)


def new_triangle(tiles: Tiles) -> np.ndarray:
    return layout.aligned_zeros(triangle_row(tiles.count).start, TILE * TILE)


class Covariances:
    """The mean of residual x (unit - its entry in ``means``), for every two units."""

    def __init__(self, tiles: Tiles, means: np.ndarray) -> None:
        self.tiles = tiles
        self.means = tiles.padded(means.ravel())
        self._commonest = means.argmax(axis=1)
        self._table = layout.aligned_zeros(tiles.count, tiles.width, TILE)
        self.totals = layout.aligned_zeros(tiles.count, TILE)  # of the residuals alone
        site = np.arange(TILE) // tiles.n_states
        self.between_sites = (site[:, None] != site).astype(np.float32).ravel()

    def centres(self, tile: int) -> np.ndarray:
        return self.means[tile * TILE : (tile + 1) * TILE]

    def indicators(self, symbols: np.ndarray, tile: int) -> np.ndarray:
        """Which of a tile's units each sequence has on."""
        out = layout.aligned_zeros(len(symbols), TILE)
        own = self.tiles.sites_of(tile)
        np.put_along_axis(out, symbols[:, own] + self.tiles.firsts[own] % TILE, 1, axis=1)
        return out

    def _members(self, symbols: np.ndarray, shares: np.ndarray) -> _Members:
        rare = symbols != self._commonest
        counts = rare.sum(axis=1)
        entries = (
            shares.repeat(counts),
            (symbols + self.tiles.firsts)[rare],
            np.r_[0, counts.cumsum()],
        )
        lists = sparse.csr_array(entries, (len(symbols), self.tiles.width)).tocsc()
        return lists.indptr.astype(np.int64), lists.indices.astype(np.int32), lists.data

    def measure(
        self, symbols: np.ndarray, shares: np.ndarray, residuals: Residuals, workers: Workers
    ) -> None:
        tiles = self.tiles
        shares = shares.astype(np.float32)
        places = tiles.firsts, tiles.firsts + self._commonest, tiles.n_states

        def add(task: tuple[int, slice, _Members]) -> None:
            tile, part, members = task
            values = residuals(tile, part)
            total = np.einsum("s,su->u", shares[part], values)
            self.totals[tile] += total
            out = self._table[tile]
            pairs.add_covariances(values, *members, total, self.means, *places, not part.start, out)

        self.totals[:] = 0
        for part in slices(len(symbols), _AT_ONCE):
            members = self._members(symbols[part], shares[part])
            workers.map(add, [(tile, part, members) for tile in range(tiles.count)])

    def measure_counts(self, symbols: np.ndarray, shares: np.ndarray, workers: Workers) -> None:
        self.measure(
            symbols,
            shares,
            lambda tile, part: self.indicators(symbols[part], tile) - self.centres(tile),
            workers,
        )

    def matrix(self) -> np.ndarray:
        """The dense matrix, of shape (units, units)."""
        units = self.tiles.units
        return self._table[units[:, None] // TILE, units, units[:, None] % TILE]

    def row(self, tile: int) -> np.ndarray:
        """One row of tiles of the symmetric part's triangle, without the pairs within a site."""
        out = np.empty((tile + 1, TILE * TILE), np.float32)
        pairs.fold(self._table, tile, self.between_sites, out)
        return out

    def add_connected(self, triangle: np.ndarray, workers: Workers) -> np.ndarray:
        """Adds the same about the sequences' own means, if the residuals were about ``means``."""

        def add(tile: int) -> None:
            shifts = (self.totals[: tile + 1, :, None] * self.totals[tile]).reshape(tile + 1, -1)
            shifts[-1] *= self.between_sites
            triangle[triangle_row(tile)] += self.row(tile) - shifts

        workers.map(add, range(self.tiles.count)[::-1])
        return triangle


def agreement(data: np.ndarray, model: np.ndarray) -> tuple[float, float]:
    """The Pearson correlation and the slope, between two triangles of connected frequencies.

    Those add up to zero, so there are no means to take away.
    """
    counts = np.ones(len(data))
    rows = np.arange(int((2 * len(data)) ** 0.5))
    counts[rows * (rows + 3) // 2] = 0.5  # a tile on the diagonal holds each pair twice
    return correlation(data, model, counts)


def correlation(data: np.ndarray, model: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """Pearson's correlation and the slope, over blocks that count ``counts`` times each."""
    data, model = (each.reshape(len(counts), math.prod(each.shape[1:])) for each in (data, model))
    of_data, of_model, of_both = (
        float(np.einsum("tu,tu->t", *pair) @ counts)
        for pair in ((data, data), (model, model), (data, model))
    )
    if of_data < 1e-12:  # no two columns are related, so there is nothing to match
        return 1.0, 1.0
    return of_both / (of_data * max(of_model, 1e-30)) ** 0.5, of_both / of_data
