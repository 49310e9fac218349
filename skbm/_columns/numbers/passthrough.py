"""The columns themselves, as features on the scale that a linear model's default penalty suits.

A number gives its standardised value, and a few graded steps between its quantiles, from which a
linear model can build any curve. A category gives an indicator. Every feature is centred, and a
missing cell gives zeros.
"""

from typing import Any

import numpy as np

from skbm._columns.numbers.columns import Columns
from skbm._columns.numbers.grid import find_grid, may_be_stored
from skbm._columns.numbers.survey import spaced_rows
from skbm._columns.tables import fields
from skbm._utils.checks import Matrix, as_dense

_STEPS = 8
_VALUE_SCALE = 0.7
_STEP_SCALE = 1.2  # for up to 16 columns. More share the same total, and past 512 get no steps.
_FAR = 5  # standard deviations, past which a value grows only as its logarithm


def _unrevealing(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A knot at a rare value moves towards the next one, so that it is not stored."""
    distinct, counts = np.unique(values, return_counts=True)
    places = np.searchsorted(distinct, knots)
    others = distinct[np.where(places + 1 < len(distinct), places + 1, places - 1)]
    exact = may_be_stored(distinct, counts, find_grid(distinct)[0])[places]
    return np.unique(np.where(exact, knots, 0.7 * knots + 0.3 * others))


class Passthrough:
    """``state`` has plain arrays, with an entry for each feature."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state, self.sources = state, state["sources"]
        self.starts, self.widths = state["starts"], state["widths"]
        self.values, self.steps, self.codes = (state["roles"] == role for role in range(3))

    @classmethod
    def fit(
        cls, X: Matrix, rows: np.ndarray, weights: np.ndarray, columns: Columns, chosen: np.ndarray
    ) -> "Passthrough":
        some = spaced_rows(X, np.arange(len(rows)), 2**19, 1000)
        cells, weights = (
            as_dense(X[rows[some]][:, chosen]).astype(np.float64),
            weights[some] / weights.max(),
        )
        found: list[tuple[int, int, float, float]] = []  # source, role, start and width
        tail = np.clip(2.5 / len(cells), 0.01, 0.1)  # so that an outlier sets no scale
        kinds, marks = columns.kinds, np.r_[tail, np.arange(1, _STEPS) / _STEPS, 1 - tail]
        for column, values in zip(chosen.tolist(), cells.T, strict=True):
            known = ~np.isnan(values)
            if kinds[column] == "categorical":
                found += [(column, 2, code, 1) for code in columns.codes_of(column)]
            elif kinds[column] != "skipped" and known.any():
                values, shares = values[known], weights[known]
                knots = np.unique(np.quantile(values, marks, weights=shares, method="inverted_cdf"))
                knots = knots if len(knots) > 1 else np.unique([values.min(), values.max()])
                knots = _unrevealing(knots, values)
                size = np.ptp(knots) or max(abs(knots[0]), 1)
                values = (values.clip(knots[0], knots[-1]) - knots[0]) / size
                mean = np.average(values, weights=shares)
                spread = np.average((values - mean) ** 2, weights=shares) ** 0.5 or 1
                found.append((column, 0, knots[0] + size * mean, size * spread))
                steps = zip(knots[:-1], np.diff(knots), strict=True)
                found += [
                    (column, 1, *step) for step in steps if len(knots) > 2 and len(chosen) <= 512
                ]
        sources, roles, starts, widths = np.reshape(found, (-1, 4)).T
        state = {"sources": sources.astype(int), "roles": roles.astype(int)}
        state |= {"starts": starts, "widths": widths, "means": np.zeros(len(found))}
        features = cls(state)._raw(cells[:, np.searchsorted(chosen, state["sources"])])
        totals = np.einsum("r,rf->f", weights, ~np.isnan(features))
        return cls(
            state
            | {
                "means": np.einsum("r,rf->f", weights, np.nan_to_num(features))
                / totals.clip(1e-300)
            }
        )

    def _raw(self, cells: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            ratios = (cells - self.starts) / self.widths
        out = _STEP_SCALE * min(1, 16 / max(self.values.sum(), 1)) ** 0.5 * ratios.clip(0, 1)
        out[:, self.values] = (
            _VALUE_SCALE * _FAR * np.arcsinh(ratios[:, self.values].clip(-1e300, 1e300) / _FAR)
        )
        out[:, self.codes] = 1 - abs(np.sign(ratios[:, self.codes]))
        return out

    def transform(self, rows: Matrix) -> np.ndarray:
        features = self._raw(as_dense(rows[:, self.sources])) - self.state["means"]
        return np.nan_to_num(features, copy=False)

    def restore(self, features: np.ndarray, numbers: np.ndarray) -> None:
        """Writes the values that these features stand for into ``numbers``."""
        raw, values = features + self.state["means"], self.values
        ratios = _FAR * np.sinh(raw[:, values] / (_VALUE_SCALE * _FAR))
        numbers[:, self.sources[values]] = self.starts[values] + self.widths[values] * ratios
        for column in np.unique(self.sources[self.codes]):
            own = self.sources == column
            numbers[:, column] = self.starts[own][raw[:, own].argmax(axis=1)]

    def names(self, column_names: np.ndarray, columns: Columns) -> list[str]:
        """Such as "age_value", "age_step2" and "city=Oslo"."""
        out, ranks = [], np.arange(len(self.sources)) - np.searchsorted(self.sources, self.sources)
        for k, column in enumerate(self.sources.tolist()):
            suffix = f"_step{ranks[k]}" if self.steps[k] else "_value"
            if self.codes[k]:
                code = self.starts[k, None].astype(int)
                blank = code[0] == columns.blanks.get(column)
                suffix = "=" if blank else f"={fields.decode(code, columns.field(column))[0]}"
            out.append(f"{column_names[column]}{suffix}")
        return out
