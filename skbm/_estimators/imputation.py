"""Writes a model's fills into the gaps of the user's rows."""

import numpy as np
from scipy import sparse

from skbm._algorithms import missing_values
from skbm._coding.columns import Columns
from skbm._estimators.fitted import Fitted
from skbm._estimators.rows import Rows, are_incomplete
from skbm._frames.labels import POOLED
from skbm._models.interface import Model
from skbm._utils.checks import Matrix, as_dense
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
    pools: list[int],
    rng: np.random.Generator | None,
) -> None:
    """A pool has no label to write, so a cell ``filled`` with one gets one of the others.

    That is the likeliest, given the rest of its row, or with ``rng`` a draw.
    """
    for column in pools:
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


def impute(
    fitted: Fitted, rows: Rows, method: str, pools: list[int], rng: np.random.Generator
) -> Matrix:
    """A copy of the rows' numbers."""
    out = rows.X.copy()
    positions = np.flatnonzero(are_incomplete(rows.X))
    model = fitted.model
    columns = rows.columns
    if method == "map" and columns.ordinals:  # a wide level is likely, but none of its values is
        model = model.tilted(columns.peak_heights())

    def fill_part(task: tuple[slice, np.random.Generator]) -> None:
        chosen = positions[task[0]]
        given = as_dense(rows.X[chosen])
        values = columns.encode(given, np.float64, graded=False)
        units = METHODS[method](model, values, task[1])
        if method == "marginal":
            found = columns.decode_imputed(units, given, 1 / model.visible.gaussian.precisions)
        else:
            found = (
                columns.decode_peaks(units)
                if method == "map"
                else columns.decode_states(units, task[1], given)
            )
        draws = task[1] if method == "sample" else None
        for tail in columns.tails:
            tail.impute(found, given, columns.ordinals, draws)
        if not sparse.issparse(out):
            found = np.where(np.isnan(given), found, given)
            _name_labels(model, columns, found, np.isnan(given), pools, draws)
            out[chosen] = found
            return
        for row, cells in zip(chosen, found, strict=True):
            stored = slice(*out.indptr[row : row + 2])
            np.copyto(
                out.data[stored], cells[out.indices[stored]], where=np.isnan(out.data[stored])
            )

    # A part runs as short tasks of its own, and a small one would spend its time in Python.
    size = max(per_task(fitted.costs[1] / 8, _MOST_ROWS), len(positions) // _FEWEST_PARTS)
    parts = slices(len(positions), min(size, _MOST_ROWS))
    with Workers(rows.n_jobs) as workers:
        workers.map(fill_part, list(zip(parts, rng.spawn(len(parts)), strict=True)))
    return out
