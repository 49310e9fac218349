"""The gaps of each training row, kept as a chain that persists from one epoch to the next."""

import numpy as np

from skbm._training.table import Block, Table
from skbm._utils.checks import as_dense


class Fills:
    def __init__(self, table: Table, base: np.ndarray, rng: np.random.Generator) -> None:
        layer, counts, values = table.coder.layer, [], []
        for part in table.parts():
            gaps = np.isnan(as_dense(table.read(part)))
            counts.append(gaps.sum(axis=1))
            fields = np.broadcast_to(base[: layer.n_units], gaps.shape)
            values.append(layer.draw(fields, rng)[gaps].astype(np.float32))
        self.counts, self.values = np.concatenate(counts), np.concatenate(values)
        self.starts = self.counts.cumsum() - self.counts

    def _cells(self, positions: np.ndarray) -> np.ndarray:
        counts = self.counts[positions]
        shifts = self.starts[positions] - (counts.cumsum() - counts)
        return np.arange(counts.sum()) + shifts.repeat(counts)

    def lend(self, block: Block) -> Block:
        filled = block.values.copy()
        filled[np.isnan(filled)] = self.values[self._cells(block.positions)]
        return block._replace(filled=filled)

    def take_back(self, block: Block) -> None:
        assert block.filled is not None
        self.values[self._cells(block.positions)] = block.filled[np.isnan(block.values)]
