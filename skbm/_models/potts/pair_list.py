"""Couplings as a list of blocks, for a mask, or for a protein too long for the tiles' table."""

from functools import cached_property

import numpy as np
from scipy import sparse

from skbm._kernels.site_graph import SiteGraph
from skbm._models.potts.tiles import Tiles
from skbm._utils.checks import check_size
from skbm._utils.threads import slices

PAIRS_IN_HAND = 2**10


def pair_tiles(n_sites: int, n_states: int, n_pairs: int) -> Tiles:
    return Tiles(n_sites, n_states, 30.0 * n_pairs + n_sites * (40 + 6 * n_states))


class PairList:
    """A block of ``cells`` for each listed pair i < j, which serves as a ``CouplingTable``."""

    step = 0.0

    def __init__(self, tiles: Tiles, pairs: np.ndarray, cells: np.ndarray) -> None:
        self.tiles = tiles
        self.pairs = pairs
        self.cells = cells

    @property
    def parts(self) -> list[slice]:
        return slices(len(self.pairs), PAIRS_IN_HAND)

    @property
    def largest(self) -> float:
        return max(float(self.cells.max(initial=0)), -float(self.cells.min(initial=0)))

    @cached_property
    def _neighbours(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        numbers = np.arange(1, len(self.pairs) + 1)
        shape = (self.tiles.n_sites,) * 2
        half = sparse.csr_array((numbers, tuple(self.pairs.T)), shape)
        both = (half + half.T).tocsr()
        return both.indptr.astype(np.int64), both.indices.astype("i4"), (both.data - 1).astype("i4")

    def kernel(self, fields: np.ndarray) -> SiteGraph:
        """A kernel that shares the memory of the blocks and of the padded ``fields``."""
        return SiteGraph(*self._neighbours, self.cells, self.tiles.firsts.astype(np.int64), fields)

    def pulls(self, means: np.ndarray) -> np.ndarray:
        """What each row of the units' means adds to their fields."""
        means = means.reshape(len(means), self.tiles.n_sites, -1).transpose(1, 2, 0).astype("f4")
        out = np.zeros(means.shape, np.float32)
        for part in self.parts:
            first, second = self.pairs[part].T
            blocks = self.cells[part]
            np.add.at(out, first, np.einsum("pab,pbr->par", blocks, means[second]))
            np.add.at(out, second, np.einsum("pab,par->pbr", blocks, means[first]))
        return out.transpose(2, 0, 1).reshape(means.shape[2], -1)

    def scaled(self, factor: float) -> "PairList":
        return PairList(self.tiles, self.pairs, self.cells * np.float32(factor))

    def couplings(self) -> np.ndarray:
        """The dense array, of shape (sites, sites, states, states)."""
        shape = (self.tiles.n_sites,) * 2 + (self.tiles.n_states,) * 2
        check_size(
            4.0 * np.prod(shape, dtype=float), "couplings_", "Use pairs_ and pair_couplings_."
        )
        out = np.zeros(shape, np.float32)
        first, second = self.pairs.T
        out[first, second] = self.cells
        out[second, first] = self.cells.swapaxes(1, 2)
        return out
