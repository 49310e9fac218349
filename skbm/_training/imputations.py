"""The missing values of each training row, as a chain that persists from one epoch to the next.

That makes training a stochastic EM algorithm (Celeux and Diebolt 1985). The kernels redraw a row's
missing values each time that it comes round.
"""

import zlib

import numpy as np

from skbm._models.interface import Model
from skbm._training.dataset import Block, Dataset
from skbm._training.memory import State
from skbm._utils.matrices import as_dense
from skbm._utils.threads import Workers

_BURN_IN = np.append(0.0, np.ones(10))[:, None]  # betas, for rows that a model has not met


def _first_draws(
    dataset: Dataset, model: Model, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    values = []
    for part in dataset.parts():
        rows = as_dense(dataset.read(part))
        chains = model.population(len(rows), rng, clamp=dataset.without_labels(rows))
        chains.sweep(_BURN_IN, workers)
        values.append(chains.states()[:, : rows.shape[1]][np.isnan(rows)])
    return np.concatenate(values, dtype=np.float32)


class Imputations:
    """``values`` has those of the first row, then those of the second, and so on.

    ``stored`` is the state of an earlier fit, which serves again if the rows are the same.
    """

    def __init__(
        self,
        dataset: Dataset,
        model: Model,
        stored: State | None,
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
        if stored and stored["checksum"] == self.checksum:
            self.values = stored["values"].copy()
        else:
            self.values = _first_draws(dataset, model, rng, workers)

    def state(self) -> State:
        return {"checksum": self.checksum, "values": self.values.copy()}

    def _places(self, positions: np.ndarray) -> np.ndarray:
        """Where the imputed values of the rows at these positions are stored."""
        counts = self.counts[positions]
        shifts = self.starts[positions] - (counts.cumsum() - counts)
        return np.arange(counts.sum()) + shifts.repeat(counts)

    def _imputed(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        imputed = np.array(rows)
        imputed[np.isnan(rows)] = self.values[self._places(positions)]
        return imputed

    def rows(self, dataset: Dataset, positions: np.ndarray) -> np.ndarray:
        return self._imputed(as_dense(dataset.read(positions)), positions)

    def means(self, dataset: Dataset) -> np.ndarray:
        shares = dataset.weights / dataset.weights.sum()
        every = np.arange(len(dataset))
        sums = [
            np.einsum("r,ru->u", shares[part], self.rows(dataset, every[part]))
            for part in dataset.parts()
        ]
        return np.sum(sums, axis=0)

    def lend(self, block: Block) -> Block:
        return block._replace(imputed=self._imputed(block.values, block.positions))

    def take_back(self, block: Block) -> None:
        assert block.imputed is not None
        self.values[self._places(block.positions)] = block.imputed[np.isnan(block.values)]
