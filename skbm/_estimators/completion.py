"""Writes a model's fills into the gaps of the user's rows."""

import numpy as np
from scipy import sparse

from skbm._algorithms import gaps
from skbm._estimators.fitted import Fitted
from skbm._estimators.rows import Rows, rows_with_gaps
from skbm._utils.checks import Matrix, as_dense
from skbm._utils.threads import Workers, per_task, slices

METHODS = {"marginal": gaps.means_to_fill, "map": gaps.likeliest, "sample": gaps.draw}


def fill_gaps(fitted: Fitted, rows: Rows, method: str, rng: np.random.Generator) -> Matrix:
    """A copy of the rows' numbers."""
    out, positions = rows.X.copy(), np.flatnonzero(rows_with_gaps(rows.X))
    model, columns = fitted.model, rows.columns
    if method == "map" and columns.ordinals:  # a wide level is likely, but none of its values is
        model = model.tilted(columns.peak_heights())

    def fill_part(task: tuple[slice, np.random.Generator]) -> None:
        chosen = positions[task[0]]
        given = as_dense(rows.X[chosen])
        values = columns.encode(given, np.float64, graded=False)
        units = METHODS[method](model, values, task[1])
        if method == "marginal":
            found = columns.decode_fills(units, given, 1 / model.visible.gaussian.precisions)
        else:
            found = (
                columns.decode_peaks(units)
                if method == "map"
                else columns.decode_states(units, task[1], given)
            )
        if not sparse.issparse(out):
            out[chosen] = np.where(np.isnan(given), found, given)
            return
        for row, cells in zip(chosen, found, strict=True):
            stored = slice(*out.indptr[row : row + 2])
            np.copyto(
                out.data[stored], cells[out.indices[stored]], where=np.isnan(out.data[stored])
            )

    parts = slices(len(positions), per_task(fitted.costs[1] / 8, 256))
    with Workers(rows.n_jobs) as workers:
        workers.map(fill_part, list(zip(parts, rng.spawn(len(parts)), strict=True)))
    return out
