"""A ``PottsMachine``'s public weights, as the model that the shared algorithms take."""

from typing import Any

import numpy as np
from scipy import sparse

from skbm._estimators.fitted import Attributes, Version
from skbm._estimators.imputation import METHODS
from skbm._models.modes import Modes
from skbm._models.potts.model import PottsModel
from skbm._models.potts.pair_list import PairList, pair_tiles
from skbm._models.potts.readings import Couplings
from skbm._models.potts.tiles import CouplingTable, Tiles
from skbm._sequences.alphabet import UNKNOWN
from skbm._utils.checks import MAX_BYTES, as_square_csr, check_size
from skbm._utils.threads import Workers, slices

WEIGHTS = "fields_", "couplings_", "pairs_", "pair_couplings_"
_ROWS_AT_ONCE = 16


def listed_pairs(
    connectivity: Any, tiles: Tiles, n_rows: int, by_chains: bool
) -> tuple[np.ndarray | None, float]:
    """The pairs of sites i < j, or None if the tiles' table serves; and the bytes of the fit."""
    n_sites = tiles.n_sites
    rest = 16.0 * n_rows * tiles.n_sites
    if isinstance(connectivity, str):
        # For each pair of units: a float32 sum, half each of four more, and a 16-bit weight.
        n_bytes = 14.0 * tiles.width**2 + rest
        if n_bytes <= MAX_BYTES:
            return None, n_bytes
        n_pairs = n_sites * (n_sites - 1) // 2
    else:
        mask = as_square_csr(connectivity, "connectivity").astype(bool)
        if mask.shape[0] != n_sites or (mask != mask.T).nnz:
            raise ValueError(
                f"connectivity must be a symmetric mask of shape ({n_sites}, {n_sites}); got shape "
                f"{mask.shape}. If it lists each pair once, pass mask | mask.T."
            )
        upper = sparse.triu(mask, 1)
        n_pairs = int(np.count_nonzero(upper.data))
    n_bytes = (12.0 + 8 * by_chains) * n_pairs * tiles.n_states**2 + rest
    n_in_hand = max(n_rows, 1024) if by_chains else min(n_rows, 2048)
    n_bytes += 20.0 * n_in_hand * tiles.width
    request = f"Fitting {n_sites:,} columns of {tiles.n_states} states"
    check_size(
        n_bytes, request, "Couple fewer pairs with connectivity, or fit one domain at a time."
    )
    ends = np.triu_indices(n_sites, 1) if isinstance(connectivity, str) else upper.nonzero()
    return np.stack(ends, axis=1).astype(np.int32), n_bytes


class DenseCouplings:
    """``couplings_`` of a machine that holds them as a list: a read-only copy, made when asked."""

    def __get__(self, machine: Any, owner: type) -> Any:
        if machine is None:
            return self
        if "pairs_" not in vars(machine):
            raise AttributeError(f"{owner.__name__!r} object has no attribute 'couplings_'")
        dense = machine._fitted().model.table.couplings()
        dense.flags.writeable = False
        return dense


def _are_distinct_pairs(pairs: np.ndarray, n_sites: int) -> bool:
    first, second = pairs.T
    in_order = (first >= 0) & (first < second) & (second < n_sites)
    return bool(in_order.all()) and len(np.unique(pairs, axis=0)) == len(pairs)


def _pair_list(pairs: Any, blocks: Any, n_sites: int, q: int) -> PairList:
    pairs = np.asarray(pairs, np.int32)
    blocks = np.ascontiguousarray(blocks, np.float32)
    has_shapes = pairs.shape == (len(pairs), 2) and blocks.shape == (len(pairs), q, q)
    if not (has_shapes and _are_distinct_pairs(pairs, n_sites) and np.isfinite(blocks.sum())):
        raise ValueError(
            "pairs_ must list distinct sites i < j, each with a finite block in pair_couplings_."
        )
    return PairList(pair_tiles(n_sites, q, len(pairs)), pairs, blocks)


def model_of(fields: np.ndarray, couplings: np.ndarray, base: np.ndarray) -> PottsModel:
    for site, blocks in enumerate(couplings):
        if not (np.isfinite(blocks).all() and np.isfinite(fields[site]).all()):
            raise ValueError("fields_ and couplings_ must be finite.")
        if blocks[site].any() or (blocks != couplings[:, site].swapaxes(1, 2)).any():
            raise ValueError(
                "couplings_[i, j, a, b] must equal couplings_[j, i, b, a], and be 0 where i == j; "
                f"it fails for i = {site}."
            )
    return PottsModel(fields, CouplingTable.of(couplings), base)


class HeldPotts(Version):
    couplings: Couplings

    def __init__(self, attributes: Attributes) -> None:
        super().__init__(attributes, WEIGHTS)
        n_sites = attributes["n_features_in_"]
        q = len(attributes["alphabet_"])
        fields, dense, pairs, blocks = self._sources.values()
        fields = np.asarray(fields, np.float32)
        if fields.shape != (n_sites, q) or np.shape(dense) not in ((), (n_sites, n_sites, q, q)):
            raise ValueError(f"fields_ and couplings_ must have {n_sites} sites of {q} states.")
        if dense is None:
            self.couplings = _pair_list(pairs, blocks, n_sites, q)
            self.model = PottsModel(fields, self.couplings, attributes["_base"])
        else:
            self.couplings = np.asarray(dense, np.float32)
            self.model = model_of(fields, self.couplings, attributes["_base"])
        self.model.modes = Modes.read(self.model.visible.kinds, attributes["_modes"])
        self._arrays = [fields, self.model.table.cells, np.array(self.model.table.step)]


def impute_unknown(
    model: PottsModel, symbols: np.ndarray, method: str, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    out = symbols.copy()
    tiles = model.tiles
    unknown = symbols == UNKNOWN
    positions = np.flatnonzero(unknown.any(axis=1))

    def impute_part(part: slice, rng: np.random.Generator) -> None:
        chosen = positions[part]
        rows = tiles.one_hot(symbols[chosen], float)
        rows[unknown[chosen].repeat(tiles.n_states, axis=1)] = np.nan
        out[chosen] = tiles.read_one_hot(METHODS[method](model, rows, rng))

    workers.map_seeded(impute_part, slices(len(positions), _ROWS_AT_ONCE), rng)
    return out
