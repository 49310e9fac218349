"""A ``PottsMachine``'s public weights, as the model that the shared algorithms take."""

import numpy as np

from skbm._columns.sequences.alphabet import UNKNOWN
from skbm._estimators.completion import METHODS
from skbm._estimators.fitted import Attributes, Version
from skbm._models.modes import Modes
from skbm._models.potts.model import PottsModel
from skbm._models.potts.tiles import Table
from skbm._utils.threads import Workers, slices

FORBIDDEN = -40.0  # a field that no sum of fitted couplings makes up for
_ROWS_AT_ONCE = 16


def model_of(fields: np.ndarray, couplings: np.ndarray, base: np.ndarray) -> PottsModel:
    for site, blocks in enumerate(couplings):
        if not (np.isfinite(blocks).all() and np.isfinite(fields[site]).all()):
            raise ValueError("fields_ and couplings_ must be finite.")
        if blocks[site].any() or (blocks != couplings[:, site].swapaxes(1, 2)).any():
            raise ValueError(
                "couplings_[i, j, a, b] must equal couplings_[j, i, b, a], and be 0 where i == j; "
                f"it fails for i = {site}."
            )
    return PottsModel(fields, Table.of(couplings), base)


class HeldPotts(Version):
    def __init__(self, attributes: Attributes) -> None:
        super().__init__(attributes, ("fields_", "couplings_"))
        n_sites, q = attributes["n_features_in_"], len(attributes["alphabet_"])
        fields, self.couplings = (np.asarray(each, np.float32) for each in self._sources.values())
        if (fields.shape, self.couplings.shape) != ((n_sites, q), (n_sites, n_sites, q, q)):
            raise ValueError(f"fields_ and couplings_ must have {n_sites} sites of {q} states.")
        self.model = model_of(fields, self.couplings, attributes["_base"])
        self.model.modes = Modes.read(self.model.visible.kinds, attributes["_modes"])
        self._arrays = [fields, self.model.table.cells, np.array(self.model.table.step)]


def fill_unknown(
    model: PottsModel, symbols: np.ndarray, method: str, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    out, tiles, unknown = symbols.copy(), model.tiles, symbols == UNKNOWN
    positions = np.flatnonzero(unknown.any(axis=1))

    def fill(task: tuple[slice, np.random.Generator]) -> None:
        chosen = positions[task[0]]
        rows = tiles.one_hot(symbols[chosen], float)
        rows[unknown[chosen].repeat(tiles.n_states, axis=1)] = np.nan
        out[chosen] = tiles.read_one_hot(METHODS[method](model, rows, task[1]))

    parts = slices(len(positions), _ROWS_AT_ONCE)
    workers.map(fill, list(zip(parts, rng.spawn(len(parts)), strict=True)))
    return out
