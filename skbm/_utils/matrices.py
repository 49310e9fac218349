"""Rows that may be dense or sparse."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = Any  # a NumPy array or a SciPy CSR array

BLOCK_CELLS = 2**18  # a block of rows stays in the cache, and reuses freed memory


def as_dense(rows: Matrix) -> np.ndarray:
    return rows.toarray() if sparse.issparse(rows) else rows


def take_rows(X: Matrix, rows: np.ndarray) -> Matrix:
    """A view, if the rows are consecutive."""
    consecutive = rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
    return X[rows[0] : rows[-1] + 1] if consecutive else X[rows]


def interleave(blocks: list[Matrix], places: list[np.ndarray], dtype: Any) -> Matrix:
    """One matrix, with each block's columns at its ``places``. It is sparse if any block is."""
    blocks = [block for block, own in zip(blocks, places, strict=True) if len(own)]
    if len(blocks) == 1:
        return blocks[0].astype(dtype, copy=False)
    order = np.concatenate(places).argsort()
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack(list(map(sparse.csr_array, blocks)), "csr", dtype)[:, order]
    return np.hstack(blocks, dtype=dtype, casting="unsafe").take(order, axis=1)
