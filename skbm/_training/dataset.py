"""Training rows. They stay as the user holds them, and are coded a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skbm._models.units.units import Units
from skbm._utils.checks import Matrix, as_dense
from skbm._utils.threads import Workers, per_task, slices

BLOCK_CELLS = 2**18  # a block stays in the cache, and reuses freed memory
_BLOCK_ROWS = 4096  # learners adapt between blocks


def take_rows(X: Matrix, rows: np.ndarray) -> Matrix:
    """A view, if the rows are consecutive."""
    consecutive = rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
    return X[rows[0] : rows[-1] + 1] if consecutive else X[rows]


def with_labels(values: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    one_hot = np.where(labels[:, None] < 0, np.nan, labels[:, None] == np.arange(n_classes))
    return np.hstack([values, one_hot], dtype=np.float32)


Smoother = Callable[[float], np.ndarray]  # from a strength, a matrix over a column's levels


class Coder(Protocol):
    visible: Units
    sizes: np.ndarray  # the units of each column
    reading: str  # "bits", "grey", "counts" or "table"
    images: bool  # whether the rows are, of bits or of grey levels
    has_steps: bool  # whether ordinal columns are ordered bits
    n_levels: int  # of all the ordinal columns
    smoothers: dict[int, Smoother]  # by their first units
    ordinals: dict[int, Any]  # the levels of each ordinal column
    holds_chances: bool  # whether binary cells are probabilities, to draw from afresh each epoch

    @property
    def is_grey(self) -> bool: ...

    def encode(self, rows: Matrix, dtype: DTypeLike, graded: bool) -> Matrix: ...

    def slopes(self) -> sparse.csr_array: ...


class UnitCoder:
    """For rows that already hold unit values, or their probabilities."""

    reading = "bits"
    images = False
    is_grey = False
    has_steps = False

    def __init__(self, visible: Units) -> None:
        self.visible = visible
        self.holds_chances = visible.all_binary
        self.n_levels = 0
        self.sizes = visible.sizes
        self.smoothers: dict[int, Smoother] = {}
        self.ordinals: dict[int, Any] = {}

    def encode(self, rows: Matrix, dtype: DTypeLike, graded: bool) -> Matrix:
        return rows.astype(dtype)

    def slopes(self) -> sparse.csr_array:
        return sparse.eye_array(self.visible.n_units, format="csr")


class Block(NamedTuple):
    """Batch k is the rows from bounds[k] to bounds[k + 1]; its shares add up to 1."""

    positions: np.ndarray
    values: np.ndarray  # of the input units, with NaN at the gaps
    shares: np.ndarray
    bounds: np.ndarray
    labels: np.ndarray | None
    greys: np.ndarray | None  # the values with their grey levels, for p(y | x)
    offsets: np.ndarray | None = None  # what the covariates add to the fields of the label
    imputed: np.ndarray | None = None  # in and out: the values with each gap's current state

    def batches(self, first: int, last: int) -> "Block":
        """A view of the batches from ``first`` up to ``last``."""
        bounds = self.bounds[first : last + 1]
        rows = slice(bounds[0], bounds[-1])
        cut: Any = (None if array is None else array[rows] for array in self)
        return Block(*cut)._replace(bounds=bounds - bounds[0])

    def batch(self, number: int) -> "Block":
        return self.batches(number, number + 1)

    def visible_rows(self, n_classes: int) -> np.ndarray:
        """With the gaps as they are now filled, and with any label."""
        rows = self.values if self.imputed is None else self.imputed
        return rows if self.labels is None else with_labels(rows, self.labels, n_classes)


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Matrix
    rows: np.ndarray  # those in use
    weights: np.ndarray  # of those rows, all positive
    coder: Coder
    has_missing: bool = False
    varies: bool = True  # whether any column does
    labels: np.ndarray | None = None  # of those rows: int32, or -1 if unknown
    n_classes: int = 0
    class_shifts: np.ndarray | None = None  # for the label's biases, once the rows are learnt
    covariates: Any = None  # a sparse row for each of X's; see ``_columns/plain/on_units.py``
    edges: Any = None  # a classifier's first ones, and those of its covariates

    @classmethod
    def of_rows(
        cls, rows: np.ndarray, coder: Coder, weights: np.ndarray | None = None
    ) -> "Dataset":
        weights = np.ones(len(rows)) if weights is None else weights
        return cls(rows, np.arange(len(rows)), weights, coder)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def visible(self) -> Units:
        """The inputs, and then any label."""
        inputs = self.coder.visible
        return Units(np.append(inputs.kinds, self.n_classes)) if self.n_classes else inputs

    @property
    def _block_rows(self) -> int:
        return max(1, min(BLOCK_CELLS // self.coder.visible.n_units, _BLOCK_ROWS))

    def parts(self) -> list[slice]:
        return slices(len(self), self._block_rows)

    def read(self, positions: np.ndarray | slice, graded: bool = False) -> Matrix:
        graded |= self.coder.holds_chances
        return self.coder.encode(take_rows(self.X, self.rows[positions]), np.float32, graded)

    def draw(self, positions: np.ndarray | slice, rng: np.random.Generator) -> np.ndarray:
        values = np.ascontiguousarray(as_dense(self.read(positions)))
        if self.coder.holds_chances:
            visible = self.coder.visible
            units = slice(None) if visible.all_binary else visible.binary.units
            chances = values[:, units]
            values[:, units] = np.ceil(chances - rng.random(chances.shape, np.float32)) + 0
        return values

    def draw_with_labels(
        self, positions: np.ndarray | slice, rng: np.random.Generator
    ) -> np.ndarray:
        values = self.draw(positions, rng)
        if self.labels is None:
            return values
        return with_labels(values, self.labels[positions], self.n_classes)

    def offsets(self, positions: np.ndarray | slice) -> np.ndarray:
        """What the covariates of some rows add to the fields of the label."""
        return self.covariates[self.rows[positions]] @ self.edges.of_covariates.astype(np.float32)

    def without_labels(self, values: np.ndarray) -> np.ndarray:
        return np.pad(values, ((0, 0), (0, self.n_classes)), constant_values=np.nan)

    def totals(self) -> np.ndarray:
        """For each unit, the weighted sum of its known values, and the share of those rows."""
        scaled = self.weights / self.weights.max()  # so that float32 holds them
        totals = np.zeros((2, self.coder.visible.n_units))
        totals[1] = total = scaled.sum()
        for part in self.parts():
            values = self.read(part)
            weights = scaled[part]
            if self.has_missing:
                values = as_dense(values)
                totals[1] -= np.einsum("r,ru->u", weights, np.isnan(values))
                values = np.nan_to_num(values)
            if sparse.issparse(values):
                totals[0] += weights @ values
            else:  # not a matrix product, which would wake BLAS's threads
                totals[0] += np.einsum("r,ru->u", weights.astype(np.float32), values)
        if self.labels is None:
            return totals / total
        classes = np.bincount(self.labels + 1, scaled, self.n_classes + 1)[1:]
        return np.hstack([totals, [classes, np.full(self.n_classes, classes.sum())]]) / total

    def average(
        self,
        function: Callable[[slice, np.random.Generator], np.ndarray],
        row_cost: float,
        rng: np.random.Generator,
        workers: Workers,
    ) -> float:
        """The weighted mean of a function of the rows at some positions."""
        parts = slices(len(self), per_task(row_cost, self._block_rows))
        tasks = list(zip(parts, rng.spawn(len(parts)), strict=True))
        found = workers.map(lambda task: function(*task), tasks)
        return float(np.average(np.concatenate(found), weights=self.weights / self.weights.max()))

    def subset(self, positions: np.ndarray) -> "Dataset":
        labels = None if self.labels is None else self.labels[positions]
        return replace(
            self, rows=self.rows[positions], weights=self.weights[positions], labels=labels
        )

    def choose(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return np.sort(rng.choice(len(self), min(size, len(self)), replace=False))

    def sample(self, size: int, rng: np.random.Generator) -> "Dataset":
        return self.subset(self.choose(size, rng))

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

    def epoch(self, n_batches: int, with_greys: bool, rng: np.random.Generator) -> Iterator[Block]:
        """Batches whose sizes differ by at most one, so that no short one ends the epoch."""
        order = self._shuffled(rng) if n_batches > 1 else np.arange(len(self))
        bounds = np.arange(n_batches + 1) * len(self) // n_batches
        for part in slices(n_batches, max(1, self._block_rows // int(bounds[1]))):
            edges = bounds[part.start : part.stop + 1]
            positions = order[edges[0] : edges[-1]]
            sizes = np.diff(edges)
            shares = (
                np.repeat(1 / sizes, sizes) if n_batches > 1 else self.weights / self.weights.sum()
            )
            yield Block(
                positions,
                self.draw(positions, rng),
                shares.astype(np.float32),
                edges - edges[0],
                None if self.labels is None else self.labels[positions],
                np.ascontiguousarray(as_dense(self.read(positions, True))) if with_greys else None,
                self.offsets(positions) if with_greys and self.covariates.shape[1] else None,
            )
