"""Direct edges between the visible columns of a layered machine.

Each column has scores, which are functions of its units: a bit is its own score, a category has an
indicator, and an ordered column has its normal score and up to two curves of it. With
s = v @ scores, the energy gains -s' couplings s / 2. Both matrices are sparse.
"""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from skbm._kernels.couplings import CURVES_LIMIT, RUN_KINDS, CouplingKernels
from skbm._kernels.settling import Settler
from skbm._models.affine import LinearMap, linear_map
from skbm._models.units.units import BINARY, Units
from skbm._utils.matrices import Matrix

MOST_CURVES = CURVES_LIMIT  # a column with more scores gets an indicator for each unit
_BITS, _CATEGORIES, _LEVELS = RUN_KINDS
NO_EDGES = np.zeros((2, 0), np.int32)


def _only(matrix: sparse.coo_array, kept: np.ndarray) -> sparse.csr_array:
    entries = matrix.data[kept], (matrix.row[kept], matrix.col[kept])
    return sparse.csr_array(entries, shape=matrix.shape)


class Lateral:
    """``scores`` is by (unit, score), for the first of the ``visible`` units."""

    def __init__(self, visible: Units, scores: Matrix, couplings: Matrix) -> None:
        self.visible = visible
        self.couplings = sparse.csr_array(couplings, dtype=np.float64)
        self.scores = sparse.csr_array(scores, dtype=np.float64, copy=True)
        self.scores.resize((visible.n_units, scores.shape[1]))
        self.scores.eliminate_zeros()

        entries = self.scores.tocoo()
        self.first_units = np.zeros(scores.shape[1], int)  # one that each score reads
        self.first_units[entries.col[::-1]] = entries.row[::-1]
        self.owners = visible.column_of[self.first_units]  # the column of each score
        self.columns = np.unique(self.owners)

        entries = self.couplings.tocoo()
        is_within = self.owners[entries.row] == self.owners[entries.col]
        self.within = _only(entries, is_within)
        self.between = _only(entries, ~is_within)

    @property
    def is_valid(self) -> bool:
        """Whether each score reads one discrete column."""
        entries = self.scores.tocoo()
        return bool(
            np.isfinite(entries.data).all()
            and (self.visible.column_of[entries.row] == self.owners[entries.col]).all()
            and np.isfinite(self.visible.counts[self.columns]).all()
        )

    def over(self, visible: Units) -> Self:
        """The same couplings, over other units that begin with the same columns."""
        return type(self)(visible, self.scores[: visible.n_units], self.couplings)

    def with_indicators(self, columns: np.ndarray) -> Self:
        """The same energy, with each unit of those columns as a score, and all in column order."""
        kept = np.flatnonzero(~np.isin(self.owners, columns))
        units = np.flatnonzero(np.isin(self.visible.column_of, columns))
        owners = np.append(self.owners[kept], self.visible.column_of[units])
        order = np.argsort(owners, kind="stable")
        indicators = sparse.eye_array(self.visible.n_units, format="csc")[:, units]
        scores = sparse.hstack([self.scores[:, kept], indicators], "csc")[:, order]
        unchanged = sparse.eye_array(len(self.owners), format="csr")[kept]
        to_old = sparse.vstack([unchanged, self.scores[units]], "csr")[order]
        return type(self)(self.visible, scores, to_old @ self.couplings @ to_old.T)

    def with_weights(self, edges: np.ndarray, weights: np.ndarray) -> Self:
        """``edges`` has two rows of scores, and lists each pair once."""
        pairs = tuple(edges)
        shape = self.couplings.shape
        listed = sparse.csr_array((np.ones(len(weights)), pairs), shape=shape)
        new = sparse.csr_array((weights.astype(np.float64), pairs), shape=shape)
        others = self.couplings - self.couplings * (listed + listed.T)
        return type(self)(self.visible, self.scores, others + new + new.T)

    @cached_property
    def own(self) -> np.ndarray:
        """What each unit gains from the couplings among its own column's scores."""
        return ((self.scores @ self.within) * self.scores).sum(axis=1) / 2

    def new_kernels(self, edges: np.ndarray = NO_EDGES) -> CouplingKernels:
        """Kernels with room for the ``edges``, whose bits and categories must have indicators."""
        visible = self.visible
        n_scores = np.bincount(self.owners)[self.columns]
        is_bit = visible.kinds[self.columns] == BINARY
        has_curves = ~is_bit & (n_scores <= MOST_CURVES)
        lateral = self.with_indicators(self.columns[~has_curves])
        first_scores = np.searchsorted(lateral.owners, self.columns)

        # Neighbouring bits make one run.
        continues = is_bit[1:] & is_bit[:-1] & (np.diff(self.columns) == 1)
        heads = np.flatnonzero(np.append(True, ~continues))
        runs = np.column_stack(
            [
                np.select([is_bit, has_curves], [_BITS, _LEVELS], _CATEGORIES)[heads],
                visible.starts[self.columns[heads]],
                np.add.reduceat(visible.sizes[self.columns], heads),
                first_scores[heads],
                np.diff(first_scores[heads], append=len(lateral.owners)),
            ]
        )

        scores = lateral.scores.tocoo()
        ranks = scores.col - np.searchsorted(lateral.owners, lateral.owners[scores.col])
        curves = np.zeros((MOST_CURVES, visible.n_units))
        few = ranks < MOST_CURVES
        curves[ranks[few], scores.row[few]] = scores.data[few]

        between = lateral.between.tocoo()
        room = np.hstack([edges, edges[::-1]])
        entries = (
            np.append(room[0], between.row),
            np.append(room[1], between.col),
            np.append(np.zeros(room.shape[1]), between.data),
        )
        return CouplingKernels(
            runs.astype(np.int32), curves, self.own, len(lateral.owners), entries
        )

    @cached_property
    def kernels(self) -> CouplingKernels:
        return self.new_kernels()

    @cached_property
    def _to_scores(self) -> LinearMap:
        return linear_map(self.scores)

    @cached_property
    def _to_pulls(self) -> LinearMap:
        """What a row's units add to the field of each other column's scores."""
        return linear_map(self.scores @ self.between)

    @cached_property
    def _to_units(self) -> LinearMap:
        return linear_map(self.scores.T)

    def energy(self, rows: Matrix) -> np.ndarray:
        pairs = (self._to_scores(rows) * self._to_pulls(rows)).sum(axis=1) / 2
        return -pairs - (rows * self.own).sum(axis=1)

    def fields(self, rows: np.ndarray) -> np.ndarray:
        """What the couplings add to each unit's field, given the other columns."""
        return self._to_units(self._to_pulls(rows)) + self.own

    @cached_property
    def _settler(self) -> Settler:
        visible = self.visible
        columns = np.column_stack([visible.starts, visible.sizes, visible.kinds == BINARY])
        return Settler(columns[self.columns].astype(np.int64), self.scores, self.between)

    def settle(
        self, fields: np.ndarray, means: np.ndarray, free: np.ndarray, n_passes: int = 1
    ) -> np.ndarray:
        """Mean field for the ``free`` units. ``fields`` hold the pull of ``means`` already.

        The columns move in turn, since tight ones would swing if they moved at once.
        """
        fields = np.ascontiguousarray(fields, float)
        means = np.array(means, float, order="C")
        out = fields.copy()
        self._settler.settle(fields, means, free.astype(np.uint8, order="C"), n_passes, out)
        return out
