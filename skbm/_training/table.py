"""Training rows. They stay as the user holds them, and are coded a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skbm._utils.checks import Matrix, as_dense
from skbm._utils.threads import Workers, per_task, slices

BLOCK_CELLS = 2**21


class Block(NamedTuple):
    """Batch k is the rows from bounds[k] to bounds[k + 1]; its shares add up to 1."""

    values: np.ndarray
    shares: np.ndarray
    bounds: np.ndarray


@dataclass(frozen=True, eq=False)
class Table:
    X: Matrix
    rows: np.ndarray  # those in use
    weights: np.ndarray  # of those rows, all positive
    encode: Callable[[Matrix], Matrix]  # to float32 unit values
    n_units: int
    probabilities: bool  # whether those values are chances, to draw bits from afresh each epoch

    def __len__(self) -> int:
        return len(self.rows)

    def parts(self, cells: int = BLOCK_CELLS) -> list[slice]:
        return slices(len(self), max(1, cells // self.n_units))

    def read(self, positions: np.ndarray | slice) -> Matrix:
        return self.encode(self.X[self.rows[positions]])

    def draw(self, positions: np.ndarray | slice, rng: np.random.Generator) -> np.ndarray:
        values = np.ascontiguousarray(as_dense(self.read(positions)))
        if self.probabilities:
            return (rng.random(values.shape, np.float32) < values).astype(np.float32)
        return values

    def totals(self) -> np.ndarray:
        """The weighted sum of each unit's values."""
        return np.sum([self.weights[part] @ self.read(part) for part in self.parts()], axis=0)

    def average(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        row_cost: float,
        rng: np.random.Generator,
        workers: Workers,
    ) -> float:
        """The weighted mean of a function of the rows."""
        parts = slices(len(self), per_task(row_cost, max(1, BLOCK_CELLS // self.n_units)))
        tasks = list(zip(parts, rng.spawn(len(parts)), strict=True))
        found = workers.map(lambda task: function(self.draw(*task)), tasks)
        return float(np.average(np.concatenate(found), weights=self.weights))

    def subset(self, positions: np.ndarray) -> "Table":
        rows, weights = self.rows[positions], self.weights[positions]
        return Table(self.X, rows, weights, self.encode, self.n_units, self.probabilities)

    def sample(self, size: int, rng: np.random.Generator) -> "Table":
        return self.subset(np.sort(rng.choice(len(self), min(size, len(self)), replace=False)))

    def _shuffled(self, rng: np.random.Generator) -> np.ndarray:
        """Positions, as often as their weights say: systematic resampling, then a shuffle.

        Scaling the gradient by the weights would have the same mean, but skewed weights would
        leave most batches nearly empty.
        """
        if self.weights.min() == self.weights.max():
            return rng.permutation(len(self))
        edges = self.weights.cumsum()
        marks = (np.arange(len(self)) + rng.random()) * (edges[-1] / len(self))
        return rng.permutation(np.searchsorted(edges[:-1], marks, side="right"))

    def epoch(self, n_batches: int, rng: np.random.Generator) -> Iterator[Block]:
        """Batches whose sizes differ by at most one, so that no short one ends the epoch."""
        if n_batches == 1:
            shares = (self.weights / self.weights.sum()).astype(np.float32)
            yield Block(self.draw(slice(None), rng), shares, np.array([0, len(self)]))
            return
        order = self._shuffled(rng)
        bounds = np.arange(n_batches + 1) * len(self) // n_batches
        for part in slices(
            n_batches, max(1, min(BLOCK_CELLS // self.n_units, 4096) // int(bounds[1]))
        ):
            edges = bounds[part.start : part.stop + 1]
            sizes = np.diff(edges)
            shares = np.repeat(1 / sizes, sizes).astype(np.float32)
            yield Block(self.draw(order[edges[0] : edges[-1]], rng), shares, edges - edges[0])
