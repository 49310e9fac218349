"""Imputes the user's missing values: by their means, their jointly likeliest values or draws."""

import numpy as np
from scipy import sparse

from skbm._algorithms import missing_values
from skbm._coding import decoding
from skbm._coding.columns import Columns
from skbm._estimators.fitted import Fitted
from skbm._estimators.rows import Rows, are_incomplete
from skbm._frames.labels import POOLED
from skbm._models.interface import Model
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import Workers, per_task, slices

METHODS = {
    "marginal": missing_values.means_to_impute,
    "map": missing_values.likeliest,
    "sample": missing_values.draw,
}
_MOST_ROWS = 256
_FEWEST_PARTS = 8


def _name_labels(
    model: Model,
    columns: Columns,
    numbers: np.ndarray,
    imputed: np.ndarray,
    pooled: list[int],
    rng: np.random.Generator | None,
) -> None:
    """A pool has no label to write, so a cell ``imputed`` with one gets one of the others.

    That is the likeliest, given the rest of its row, or with ``rng`` a draw.
    """
    for column in pooled:
        rows = np.flatnonzero(imputed[:, column] & (numbers[:, column] == POOLED))
        if not len(rows):
            continue
        numbers[rows, column] = np.nan
        means = missing_values.visible_means(
            model, columns.encode(numbers[rows], np.float64, graded=False)
        )
        codes = columns.codes_of(column)
        scores = np.log(columns.chances(means, column)[:, codes >= 0].clip(1e-300))
        if rng:
            scores += rng.gumbel(size=scores.shape)
        numbers[rows, column] = codes[codes >= 0][scores.argmax(axis=1)]


def _impute_rows(
    model: Model, columns: Columns, given: np.ndarray, method: str, rng: np.random.Generator
) -> np.ndarray:
    """Numbers for every cell, of which those that ``given`` lacks are meant."""
    units = METHODS[method](model, columns.encode(given, np.float64, graded=False), rng)
    if method == "marginal":
        numbers = decoding.best_guesses(columns, units, given)
    elif method == "map":
        numbers = decoding.peaks(columns, units)
    else:
        numbers = decoding.values(columns, units, rng, given)
    for tail in columns.tails:
        tail.impute(numbers, given, columns.ordinals, rng if method == "sample" else None)
    return numbers


def _write_sparse(out: sparse.csr_array, rows: np.ndarray, numbers: np.ndarray) -> None:
    for row, cells in zip(rows, numbers, strict=True):
        stored = slice(*out.indptr[row : row + 2])
        np.copyto(out.data[stored], cells[out.indices[stored]], where=np.isnan(out.data[stored]))


def impute(
    fitted: Fitted, rows: Rows, method: str, pooled: list[int], rng: np.random.Generator
) -> Matrix:
    """A copy of the rows' numbers. ``pooled`` are the columns whose rare labels are."""
    out = rows.X.copy()
    positions = np.flatnonzero(are_incomplete(rows.X))
    model = fitted.model
    columns = rows.columns
    if method == "map" and columns.ordinals:  # a wide level is likely, but none of its values is
        model = model.tilted(decoding.peak_heights(columns))

    def impute_part(part: slice, rng: np.random.Generator) -> None:
        chosen = positions[part]
        given = as_dense(rows.X[chosen])
        numbers = _impute_rows(model, columns, given, method, rng)
        if sparse.issparse(out):
            _write_sparse(out, chosen, numbers)
            return
        numbers = np.where(np.isnan(given), numbers, given)
        draws = rng if method == "sample" else None
        _name_labels(model, columns, numbers, np.isnan(given), pooled, draws)
        out[chosen] = numbers

    # A part runs as short tasks of its own, and a small one would spend its time in Python.
    size = max(per_task(fitted.costs.incomplete / 8, _MOST_ROWS), len(positions) // _FEWEST_PARTS)
    with Workers(rows.n_jobs) as workers:
        workers.map_seeded(impute_part, slices(len(positions), min(size, _MOST_ROWS)), rng)
    return out
