"""The gaps of each training row, kept as a chain that persists from one epoch to the next."""

import zlib

import numpy as np

from skbm._models.interface import Model
from skbm._training.dataset import Block, Dataset
from skbm._training.trainer import State
from skbm._utils.checks import as_dense
from skbm._utils.threads import Workers

_BURN_IN = 10  # sweeps, for gaps that a trained model meets for the first time


class Fills:
    """``stored`` is the state of an earlier fit, which serves again if the rows are the same."""

    def __init__(
        self,
        dataset: Dataset,
        model: Model,
        stored: State,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        counts = []
        self.checksum = 0
        for part in dataset.parts():
            rows = np.ascontiguousarray(as_dense(dataset.read(part)))
            counts.append(np.isnan(rows).sum(axis=1))
            self.checksum = zlib.crc32(np.nan_to_num(rows, nan=np.inf).data, self.checksum)
        self.counts = np.concatenate(counts)
        self.starts = self.counts.cumsum() - self.counts
        if stored.get("checksum") == self.checksum:
            self.values = stored["values"].copy()
            return
        values = []
        for part in dataset.parts():
            rows = as_dense(dataset.read(part))
            chains = model.population(len(rows), rng, clamp=dataset.without_labels(rows))
            chains.sweep(np.append(0.0, np.ones(_BURN_IN))[:, None], workers)
            values.append(chains.states()[:, : rows.shape[1]][np.isnan(rows)])
        self.values = np.concatenate(values, dtype=np.float32)

    def state(self) -> State:
        return {"checksum": self.checksum, "values": self.values.copy()}

    def _cells(self, positions: np.ndarray) -> np.ndarray:
        counts = self.counts[positions]
        shifts = self.starts[positions] - (counts.cumsum() - counts)
        return np.arange(counts.sum()) + shifts.repeat(counts)

    def imputed(self, dataset: Dataset, positions: np.ndarray) -> np.ndarray:
        rows = np.array(as_dense(dataset.read(positions)))
        rows[np.isnan(rows)] = self.values[self._cells(positions)]
        return rows

    def means(self, dataset: Dataset) -> np.ndarray:
        shares = dataset.weights / dataset.weights.sum()
        every = np.arange(len(dataset))
        sums = [
            np.einsum("r,ru->u", shares[part], self.imputed(dataset, every[part]))
            for part in dataset.parts()
        ]
        return np.sum(sums, axis=0)

    def lend(self, block: Block) -> Block:
        imputed = block.values.copy()
        imputed[np.isnan(imputed)] = self.values[self._cells(block.positions)]
        return block._replace(imputed=imputed)

    def take_back(self, block: Block) -> None:
        assert block.imputed is not None
        self.values[self._cells(block.positions)] = block.imputed[np.isnan(block.values)]
