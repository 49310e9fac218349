"""Applies a model to the user's rows, in chunks small enough for the cache and for Ctrl-C."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.base import BaseEstimator

from skbm._columns.columns import Columns
from skbm._columns.reading import Reading, read_again
from skbm._columns.survey import column_ranges, whole_range
from skbm._columns.validation import column_names
from skbm._utils.checks import Matrix, as_dense
from skbm._utils.threads import Workers, per_task, slices

_UNSEEN = -12.0  # log probability of a new category: rarer than any of a large table's own
RowFunction = Callable[[Matrix], np.ndarray]


def rows_with_gaps(values: Matrix) -> np.ndarray:
    return np.isnan(values.sum(axis=1))


class Rows(NamedTuple):
    reading: Reading
    columns: Columns
    has_gaps: bool
    n_jobs: int | None

    @classmethod
    def read(cls, estimator: BaseEstimator, X: Any, columns: Columns) -> "Rows":
        reading = read_again(estimator, X, columns)
        X, alike = reading.numbers, columns.visible.all_binary
        ranges = whole_range(X) if alike else column_ranges(X, np.arange(X.shape[0]))
        return cls(
            reading, columns, columns.check(X, ranges, column_names(estimator)), estimator.n_jobs
        )

    @property
    def X(self) -> Matrix:
        return self.reading.numbers

    def unseen(self) -> np.ndarray:
        """Which cells of a table hold a category that ``fit`` did not see."""
        if self.reading.cells is None:
            return np.zeros((self.X.shape[0], 1), bool)
        return np.isnan(self.X) & ~np.transpose([cells.missing for cells in self.reading.cells])

    def log_jacobians(self) -> np.ndarray:
        """What turns each row's density of unit values into one in the user's units."""
        out = _UNSEEN * self.unseen().sum(axis=1)
        if len(self.columns.scales) or self.columns.ordinals:
            for part in self.chunks(0, 0):
                out[part] += self.columns.log_jacobians(as_dense(self.X[part])).sum(axis=1)
        return out

    def refuse_gaps(self, method: str) -> None:
        if self.has_gaps:
            raise ValueError(f"{method} needs rows without gaps. Fill them first with complete.")

    def chunks(self, row_cost: float, out_width: int) -> list[slice]:
        width = self.columns.visible.n_units + out_width
        most = min(max(2**18 // width, 128 if sparse.issparse(self.X) else 32), 2048)
        return slices(self.X.shape[0], max(32, per_task(row_cost, most) // 32 * 32))

    def map(
        self,
        whole: RowFunction,
        gapped: RowFunction | None,
        costs: tuple[float, float],
        shape: tuple[int, ...] = (),
        dtype: DTypeLike = np.float64,
        graded: bool = False,
    ) -> np.ndarray:
        """Gives coded rows to ``whole``, or to ``gapped`` if they have gaps, at those costs."""
        out = np.empty((self.X.shape[0], *shape), dtype)
        deferred = np.zeros(len(out), bool)

        def fill(rows: slice) -> None:
            values = self.columns.encode(self.X[rows], dtype, graded)
            if not self.has_gaps:
                out[rows] = whole(values)
                return
            deferred[rows] = rows_with_gaps(values)
            if len(kept := np.flatnonzero(~deferred[rows])):
                out[rows][kept] = whole(values[kept])

        def fill_gapped(part: slice) -> None:
            assert gapped is not None
            rows = positions[part]
            out[rows] = gapped(as_dense(self.columns.encode(self.X[rows], np.float64, graded)))

        with Workers(self.n_jobs) as workers:
            workers.map(fill, self.chunks(costs[0], out[0].size))
            positions = np.flatnonzero(deferred)
            workers.map(fill_gapped, slices(len(positions), per_task(costs[1] / 8, 256)))
        return out
