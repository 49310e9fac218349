"""Numbers and categories as dense features.

A number gives its standardised value, and a few graded steps between its quantiles, from which a
linear model can build any curve. A category gives an indicator. A missing cell gives zeros.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from skbm._coding.columns import Columns
from skbm._coding.levels import graded_steps
from skbm._coding.survey import Survey, spaced_rows
from skbm._frames import fields
from skbm._frames.grid import find_grid, may_be_stored, without_rounding
from skbm._frames.labels import POOLED
from skbm._utils.matrices import Matrix, as_dense

VALUE, STEP, CODE = range(3)
_MOST_STEPS = 8
_STEP_SCALE = 1.2
_FULL_STEPS = 16  # numeric columns; with more, the steps' total variance stops growing
_MOST_STEPPED = 512
_BEND = 1e6  # standard deviations, beyond which a value is compressed to stay finite in float32


def count_steps(n_rows: int) -> int:
    """The number of steps grows with the root of the rows, as a histogram's bins do."""
    return min(max(round(math.sqrt(n_rows) / 5), 2), _MOST_STEPS)


def step_gain(n_numbers: int) -> float:
    return _STEP_SCALE * math.sqrt(_FULL_STEPS / max(n_numbers, _FULL_STEPS))


def _unrevealing(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Moves a knot off a rare value, towards the next, so that no row's own value is stored."""
    distinct, counts = np.unique(values, return_counts=True)
    places = np.searchsorted(distinct, knots)
    others = distinct[np.where(places + 1 < len(distinct), places + 1, places - 1)]
    exact = may_be_stored(distinct, counts, find_grid(distinct).step)[places]
    return np.unique(np.where(exact, knots, 0.7 * knots + 0.3 * others))


def _knots(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    n_steps = count_steps(len(values))
    tail = np.clip(2.5 / len(values), 0.01, 0.1)  # so that an outlier flattens no step
    marks = np.r_[tail, np.arange(1, n_steps) / n_steps, 1 - tail]
    knots = np.unique(np.quantile(values, marks, weights=weights, method="inverted_cdf"))
    return _unrevealing(knots if len(knots) > 1 else np.unique(values)[[0, -1]], values)


def _centre_and_spread(values: np.ndarray, weights: np.ndarray, knots: np.ndarray) -> Any:
    """The centre is a winsorised mean, or an outlier would round away the other values' digits."""
    size = abs(values).max() or 1  # so that no square overflows
    centre = np.average(values.clip(knots[0], knots[-1]) / size, weights=weights)
    spread = np.sqrt(np.average((values / size - centre) ** 2, weights=weights))
    return size * centre, size * spread if np.ptp(values) else max(size, 1)


class _Feature(NamedTuple):
    source: int
    role: int
    start: float = 0
    width: float = 1
    gain: float = 1
    mean: float = 0


def _features_of_number(
    column: int, cells: np.ndarray, weights: np.ndarray, gain: float | None
) -> list[_Feature]:
    """A numeric column's value, and its graded steps unless ``gain`` is None."""
    known = ~np.isnan(cells)
    if not known.any():
        return [_Feature(column, VALUE)]
    values = without_rounding(cells[known])
    weights = weights[known]
    knots = _knots(values, weights)
    features = [_Feature(column, VALUE, *_centre_and_spread(values, weights, knots))]
    if gain and len(knots) > 2:
        for start, width in zip(knots[:-1], np.diff(knots), strict=True):
            mean = gain * np.average(graded_steps(values, start, width), weights=weights)
            features.append(_Feature(column, STEP, start, width, gain, mean))
    return features


class Curves(NamedTuple):
    """Arrays by feature. With r = (cell - start) / width, a feature is gain * f(r) - mean."""

    sources: np.ndarray  # the column of each
    roles: np.ndarray
    starts: np.ndarray
    widths: np.ndarray
    gains: np.ndarray
    means: np.ndarray
    bend: float  # the r from which a value grows only as its logarithm

    @classmethod
    def fit(cls, survey: Survey, columns: Columns, chosen: np.ndarray, code_gain: float) -> Self:
        kinds = np.array(columns.kinds)[chosen]
        numeric = chosen[kinds != "categorical"]
        some = spaced_rows(len(numeric), np.arange(len(survey.rows)), 2**19, 1000)
        cells = columns.without_blanks(survey.X[survey.rows[some]], numeric)
        weights = survey.weights[some] / survey.weights[some].max()

        features = []
        for column in chosen[kinds == "categorical"]:
            codes = columns.codes_of(column)
            features += [_Feature(column, CODE, code, gain=code_gain) for code in codes]
        gain_of_steps = step_gain(len(numeric)) if len(numeric) <= _MOST_STEPPED else None
        for column, values in zip(numeric, cells.T, strict=True):
            features += _features_of_number(column, values, weights, gain_of_steps)
        features.sort(key=lambda feature: feature.source)
        sources, roles, starts, widths, gains, means = np.reshape(features, (-1, 6)).T.astype(float)
        return cls(sources.astype(int), roles.astype(int), starts, widths, gains, means, _BEND)

    def _shapes(
        self, role: int, cells: np.ndarray, starts: np.ndarray, widths: np.ndarray
    ) -> np.ndarray:
        if role == CODE:
            return cells == starts
        if role == STEP:
            return graded_steps(cells, starts, widths)
        with np.errstate(over="ignore"):
            ratios = (cells - starts) / widths
        return self.bend * np.arcsinh(ratios.clip(-1e300, 1e300) / self.bend)

    def transform(self, cells: np.ndarray) -> np.ndarray:
        """``cells`` has a column for each distinct source."""
        places = np.unique(self.sources, return_inverse=True)[1]
        out = np.empty((len(cells), len(places)))
        for role in VALUE, STEP, CODE:
            own = self.roles == role
            sources = cells[:, places[own]]
            shapes = self._shapes(role, sources, self.starts[own], self.widths[own])
            out[:, own] = np.where(np.isnan(sources), 0, self.gains[own] * shapes - self.means[own])
        return out

    def restore(self, features: Matrix, numbers: np.ndarray) -> None:
        """Writes the values that these features stand for into ``numbers``."""
        shapes = (as_dense(features) + self.means) / self.gains
        values = self.roles == VALUE
        ratios = self.bend * np.sinh(shapes[:, values] / self.bend)
        numbers[:, self.sources[values]] = self.starts[values] + self.widths[values] * ratios
        for column in np.unique(self.sources[self.roles == CODE]):
            own = self.sources == column
            known = shapes[:, own].any(axis=1)
            numbers[known, column] = self.starts[own][shapes[known][:, own].argmax(axis=1)]

    def names(self, column_names: np.ndarray, columns: Columns) -> list[str]:
        """Such as "age_value", "age_step2", "city=Oslo" and "city_infrequent"."""
        ranks = np.arange(len(self.sources)) - np.searchsorted(self.sources, self.sources)
        out = []
        features = zip(self.sources.tolist(), self.roles, self.starts, ranks, strict=True)
        for column, role, start, rank in features:
            if role != CODE:
                suffix = "_value" if role == VALUE else f"_step{rank}"
            elif start == columns.blanks.get(column):
                suffix = "="
            elif start == POOLED and column in columns.pooled:
                suffix = "_infrequent"
            else:
                suffix = f"={fields.decode(np.array([int(start)]), columns.field(column))[0]}"
            out.append(f"{column_names[column]}{suffix}")
        return out
