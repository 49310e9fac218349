"""bias + rows @ matrix, as a sum of the matrix rows that a row's non-zero cells select."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skbm._kernels import layout, sums
from skbm._utils.matrices import Matrix, as_dense

LinearMap = Callable[[Matrix], np.ndarray]
_SPARSEST = 1 / 16  # below so many non-zeros, SciPy's scalar product beats whole vectors


class Affine:
    def __init__(self, matrix: np.ndarray, bias: np.ndarray, dtype: DTypeLike = np.float64) -> None:
        self.n_outputs = len(bias)
        self.width = layout.round_up(len(bias))
        self.matrix = layout.padded(matrix, len(matrix), layout.row_stride(len(bias)), dtype=dtype)
        self.bias = layout.padded(bias, self.width, dtype=dtype)

    def fields(self, rows: Matrix) -> np.ndarray:
        """Padded to ``width`` columns, as the other kernels want them."""
        dtype = self.bias.dtype
        if sparse.issparse(rows):
            entries = (
                np.ascontiguousarray(rows.indptr, np.int64),
                np.ascontiguousarray(rows.indices, np.int32),
                np.ascontiguousarray(rows.data, dtype),
            )
        else:
            entries = sums.nonzeros(np.ascontiguousarray(rows, dtype))
        out = layout.aligned_zeros(rows.shape[0], self.width, dtype=dtype)
        sums.add_rows(self.matrix, self.bias, *entries, out)
        return out

    def __call__(self, rows: Matrix) -> np.ndarray:
        return self.fields(rows)[:, : self.n_outputs]

    def sigmoids(self, rows: Matrix) -> np.ndarray:
        out = np.empty((rows.shape[0], self.n_outputs), self.bias.dtype)
        sums.sigmoid(self.fields(rows), out)
        return out

    def softplus_sums(self, rows: Matrix) -> np.ndarray:
        no_shift = np.zeros((1, self.width)), np.zeros((rows.shape[0], 1))
        return sums.softplus_sums(self.fields(rows), self.n_outputs, *no_shift)[:, 0]

    def softplus_sums_with(self, fields: np.ndarray, inputs: slice) -> np.ndarray:
        """``softplus_sums`` of ``fields``, with each of some inputs raised by 1 in turn."""
        shifts = self.matrix[inputs]
        return sums.softplus_sums(
            fields, self.n_outputs, shifts, np.ones((len(fields), len(shifts)))
        )

    def flip_gains(self, bits: np.ndarray) -> np.ndarray:
        """How much ``softplus_sums`` rises if each input bit alone is flipped."""
        fields = self.fields(bits)
        flipped = sums.softplus_sums(fields, self.n_outputs, self.matrix, 1 - 2 * bits)
        return flipped - self.softplus_sums(bits)[:, None]


def linear_map(matrix: sparse.sparray) -> LinearMap:
    """rows @ matrix, by whichever product is the faster. Neither mixes one row with another."""
    if matrix.nnz >= _SPARSEST * np.prod(matrix.shape):
        return Affine(matrix.toarray(), np.zeros(matrix.shape[1]))
    return lambda rows: as_dense(rows @ matrix)
