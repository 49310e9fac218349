"""Applies a model to the user's rows, in chunks small enough for the cache and for Ctrl-C."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skbm._algorithms import missing_values
from skbm._coding.columns import UNSEEN, Columns
from skbm._coding.parsing import Parsed
from skbm._models.interface import Model
from skbm._utils.checks import check_size
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import Workers, per_task, slices

RowFunction = Callable[[Matrix], np.ndarray]


class Costs(NamedTuple):
    """The cost of one row, in rough cycles."""

    complete: float
    incomplete: float = 0.0


def are_incomplete(values: Matrix) -> np.ndarray:
    return np.isnan(values.sum(axis=1))


class Rows(NamedTuple):
    parsed: Parsed
    columns: Columns
    n_jobs: int | None

    @property
    def X(self) -> Matrix:
        return self.parsed.numbers

    @property
    def has_missing(self) -> bool:
        return self.parsed.has_missing

    def unseen_scores(self, model: Model) -> np.ndarray:
        """The log probability of each cell whose category ``fit`` did not see, and 0 elsewhere.

        That is the least that any known value would have in its place, and at most ``UNSEEN``.
        """
        unseen = self.parsed.unseen
        columns = self.columns
        if unseen is None:
            return np.zeros((self.X.shape[0], 1))
        out = np.zeros(unseen.shape)
        some = np.flatnonzero(unseen.any(axis=1))
        for rows in np.array_split(some, 1 + len(some) // 256):
            units = as_dense(columns.encode(self.X[rows], np.float64, graded=False))
            labels = (0, 0), (0, model.visible.n_units - units.shape[1])
            means = missing_values.visible_means(
                model, np.pad(units, labels, constant_values=np.nan)
            )
            for column in np.flatnonzero(unseen[rows].any(axis=0)).tolist():
                chances = columns.chances(means[:, : units.shape[1]], column)
                out[rows, column] = np.log(chances.min(axis=1).clip(1e-300, np.exp(UNSEEN)))
        return out * unseen

    def log_jacobians(self, model: Model) -> np.ndarray:
        """What turns each row's density of known units into one in the user's units."""
        out = self.unseen_scores(model).sum(axis=1)
        for part in self.chunks(0, 0):
            out[part] += self.columns.log_jacobians(self.X[part]).sum(axis=1)
        return out

    def refuse_missing(self, method: str) -> None:
        if self.has_missing:
            raise ValueError(f"{method} takes no missing values. Impute them with complete.")

    def chunks(self, row_cost: float, out_width: int) -> list[slice]:
        width = self.columns.visible.n_units + out_width
        most = min(max(2**18 // width, 128 if sparse.issparse(self.X) else 32), 2048)
        return slices(self.X.shape[0], max(32, per_task(row_cost, most) // 32 * 32))

    def check_result(self, width: int, dtype: DTypeLike) -> None:
        n_bytes = self.X.shape[0] * width * np.dtype(dtype).itemsize
        check_size(n_bytes, f"A result for {self.X.shape[0]:,} rows", "Pass them in parts.")

    def map(
        self,
        complete: RowFunction,
        incomplete: RowFunction | None,
        costs: Costs,
        shape: tuple[int, ...] = (),
        dtype: DTypeLike = np.float64,
        graded: bool = False,
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        """Gives each coded row to one function or the other, by whether it lacks any values."""
        if out is None:
            self.check_result(math.prod(shape), dtype)
            out = np.empty((self.X.shape[0], *shape), dtype)
        is_incomplete = np.zeros(len(out), bool)

        def map_complete(rows: slice) -> None:
            values = self.columns.encode(self.X[rows], dtype, graded)
            if not self.has_missing:
                out[rows] = complete(values)
                return
            is_incomplete[rows] = are_incomplete(values)
            kept = np.flatnonzero(~is_incomplete[rows])
            if len(kept):
                out[rows][kept] = complete(values[kept])

        def map_incomplete(part: slice) -> None:
            assert incomplete is not None
            rows = positions[part]
            out[rows] = incomplete(as_dense(self.columns.encode(self.X[rows], np.float64, graded)))

        with Workers(self.n_jobs) as workers:
            workers.map(map_complete, self.chunks(costs.complete, out[0].size))
            positions = np.flatnonzero(is_incomplete)
            workers.map(map_incomplete, slices(len(positions), per_task(costs.incomplete / 8, 256)))
        return out
