"""Training rows. They stay as the user holds them, and are coded a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skbm._coding.levels import Levels, Smoother
from skbm._models.units.units import Units
from skbm._utils.matrices import BLOCK_CELLS, Matrix, as_dense, take_rows
from skbm._utils.resampling import systematic
from skbm._utils.threads import Workers, per_task, slices

_BLOCK_ROWS = 4096  # learners adapt between blocks


def with_labels(values: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    one_hot = np.where(labels[:, None] < 0, np.nan, labels[:, None] == np.arange(n_classes))
    return np.hstack([values, one_hot], dtype=np.float32)


class Coder(Protocol):
    """Turns rows into the values of visible units. For the user's rows it is a ``Columns``."""

    visible: Units
    sizes: np.ndarray  # the units of each column
    reading: str  # "bits", "grey", "counts" or "table"
    images: bool  # whether the rows are, of bits or of grey levels
    has_steps: bool  # whether ordinal columns are ordered bits
    n_levels: int  # of all the ordinal columns
    smoothers: dict[int, Smoother]  # by their first units
    ordinals: dict[int, Levels]  # by column
    holds_chances: bool  # whether binary cells are probabilities, to draw from afresh each epoch

    @property
    def is_grey(self) -> bool: ...

    def encode(self, rows: Matrix, dtype: DTypeLike, graded: bool) -> Matrix: ...

    def slopes(self) -> sparse.csr_array: ...


class UnitCoder:
    """The coder of rows that already hold unit values, or their probabilities."""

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
        self.ordinals: dict[int, Levels] = {}

    def encode(self, rows: Matrix, dtype: DTypeLike, graded: bool) -> Matrix:
        return rows.astype(dtype)

    def slopes(self) -> sparse.csr_array:
        return sparse.eye_array(self.visible.n_units, format="csr")


class Block(NamedTuple):
    """Batch k is the rows from bounds[k] to bounds[k + 1]; its shares add up to 1."""

    positions: np.ndarray
    values: np.ndarray  # of the input units, with NaN where missing
    shares: np.ndarray
    bounds: np.ndarray
    labels: np.ndarray | None
    graded: np.ndarray | None = None  # the values with their grey levels, for p(y | x)
    offsets: np.ndarray | None = None  # what the covariates add to the fields of the label
    imputed: np.ndarray | None = None  # in and out: the values with the missing ones as now drawn

    @property
    def n_batches(self) -> int:
        return len(self.bounds) - 1

    def batches(self, first: int, last: int) -> "Block":
        """A view of the batches from ``first`` up to ``last``."""
        bounds = self.bounds[first : last + 1]
        rows = slice(bounds[0], bounds[-1])
        cut: Any = (None if array is None else array[rows] for array in self)
        return Block(*cut)._replace(bounds=bounds - bounds[0])

    def batch(self, number: int) -> "Block":
        return self.batches(number, number + 1)

    def visible_rows(self, n_classes: int) -> np.ndarray:
        """The rows, with their missing values as now drawn, and with any label's units."""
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
    covariates: Any = None  # a sparse row for each of X's; see ``_coding/plain/on_units.py``
    regression: Any = None  # the ``Coefficients`` that a classifier starts from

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

    def dense_rows(self) -> np.ndarray:
        return np.vstack([as_dense(self.read(part)) for part in self.parts()])

    def draw(self, positions: np.ndarray | slice, rng: np.random.Generator) -> np.ndarray:
        """Dense rows, in which any probabilities have become bits."""
        values = np.ascontiguousarray(as_dense(self.read(positions)))
        if self.coder.holds_chances:
            visible = self.coder.visible
            units = slice(None) if visible.all_binary else visible.binary.units
            chances = values[:, units]
            # The ceiling keeps a NaN, and adding 0 turns a -0 into 0.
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
        coefficients = self.regression.of_covariates.astype(np.float32)
        return self.covariates[self.rows[positions]] @ coefficients

    def without_labels(self, values: np.ndarray) -> np.ndarray:
        return np.pad(values, ((0, 0), (0, self.n_classes)), constant_values=np.nan)

    def totals(self) -> np.ndarray:
        """Each unit's weighted sum of known values, and the share of the rows that have one."""
        scaled = self.weights / self.weights.max()  # so that float32 holds them
        total = scaled.sum()
        sums = np.zeros(self.coder.visible.n_units)
        known = np.full(self.coder.visible.n_units, total)
        for part in self.parts():
            values = self.read(part)
            weights = scaled[part]
            if self.has_missing:
                values = as_dense(values)
                known -= np.einsum("r,ru->u", weights, np.isnan(values))
                values = np.nan_to_num(values)
            if sparse.issparse(values):
                sums += weights @ values
            else:  # not a matrix product, which would wake BLAS's threads
                sums += np.einsum("r,ru->u", weights.astype(np.float32), values)
        if self.labels is not None:
            of_classes = np.bincount(self.labels + 1, scaled, self.n_classes + 1)[1:]
            sums = np.append(sums, of_classes)
            known = np.append(known, np.full(self.n_classes, of_classes.sum()))
        return np.array([sums, known]) / total

    def average(
        self,
        function: Callable[[slice, np.random.Generator], np.ndarray],
        row_cost: float,
        rng: np.random.Generator,
        workers: Workers,
    ) -> float:
        """The weighted mean of a function of the rows at some positions."""
        parts = slices(len(self), per_task(row_cost, self._block_rows))
        found = workers.map_seeded(function, parts, rng)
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
        return rng.permutation(systematic(self.weights, len(self), rng.random()))

    def _block(
        self,
        positions: np.ndarray,
        bounds: np.ndarray,
        shares: np.ndarray,
        rng: np.random.Generator,
    ) -> Block:
        labels = None if self.labels is None else self.labels[positions]
        values = self.draw(positions, rng)
        return Block(positions, values, shares.astype(np.float32), bounds, labels)

    def with_graded_inputs(self, block: Block) -> Block:
        """The block, with the inputs that p(y | x) reads."""
        graded = np.ascontiguousarray(as_dense(self.read(block.positions, graded=True)))
        offsets = self.offsets(block.positions) if self.covariates.shape[1] else None
        return block._replace(graded=graded, offsets=offsets)

    def epoch(self, n_batches: int, rng: np.random.Generator) -> Iterator[Block]:
        """Batches whose sizes differ by at most one, so that no short one ends the epoch."""
        if n_batches == 1:
            shares = self.weights / self.weights.sum()
            yield self._block(np.arange(len(self)), np.array([0, len(self)]), shares, rng)
            return
        order = self._shuffled(rng)
        every_bound = np.arange(n_batches + 1) * len(self) // n_batches
        batches_in_a_block = max(1, self._block_rows // int(every_bound[1]))
        for batches in slices(n_batches, batches_in_a_block):
            bounds = every_bound[batches.start : batches.stop + 1]
            sizes = np.diff(bounds)
            shares = np.repeat(1 / sizes, sizes)
            yield self._block(order[bounds[0] : bounds[-1]], bounds - bounds[0], shares, rng)
