"""Imputes past a column's observed range, where a machine's levels have next to no rows.

There a missing value is imputed by least squares on up to three complete columns, its neighbours.
If a neighbour is noisy and long-tailed, the true regression on it is curved (Tweedie's formula;
Efron 2011), so its normal score is a regressor too. A neighbour that matters by its distance from
its centre adds its square. The regression is used only where it predicts a value beyond nearly all
the observed ones, and only if its slope holds for the rows nearest that end.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.interpolate import make_interp_spline

from skbm._coding.levels import Levels

_MOST_TERMS = 3
_LEAST_GAIN = 0.2  # the share of the variance that the first neighbour must explain
_OUTER_ROWS = 30  # whose mean marks the end of the range that the levels serve
_OUTER_SHARE = 0.15  # of the rows, which check the regression at that end
_FEWEST_ROWS = 100
_ROWS_TO_CHOOSE = 1000
_LONG_TAILED = 5  # a normal column's kurtosis is 3


def _kurtosis(levels: Levels) -> float:
    means = levels.means / abs(levels.means).max()
    squares = (means - levels.shares @ means) ** 2
    return float(levels.shares @ squares**2 / (levels.shares @ squares) ** 2)


def _regressors(
    numbers: np.ndarray, neighbours: list[int], curved: list[int], ordinals: dict[int, Levels]
) -> np.ndarray:
    found = [np.ones(len(numbers))]
    for column in neighbours:
        levels = ordinals[column]
        values = numbers[:, column]
        standard = (values - levels.means[0]) / np.ptp(levels.means)
        found.append(standard)
        if column in curved:
            found.append(standard**2)
        elif _kurtosis(levels) > _LONG_TAILED:
            found.append(make_interp_spline(levels.means, levels.scores, k=1)(values))
    return np.column_stack(found)


def _centred(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0)
    return centred / abs(centred).max(axis=0).clip(1e-300)


def _choose_neighbours(values: np.ndarray, columns: np.ndarray) -> tuple[list[int], list[int]]:
    """Forward selection: the positions of the chosen columns, and of those that need squares.

    The first neighbour gets no square, because the regression extrapolates furthest along it.
    """
    n_rows, width = columns.shape
    left = values - values.mean()
    offered = np.hstack([_centred(columns), _centred(_centred(columns) ** 2)])
    by_chance = 2 * np.log(n_rows * width) / n_rows  # the extended Bayesian information criterion
    terms: list[int] = []
    while len(terms) < _MOST_TERMS:
        lengths = np.linalg.norm(offered, axis=0) + 1e-6
        gains = (left @ offered / lengths) ** 2
        if terms:
            gains[width + terms[0]] = 0
        else:
            gains[width:] = 0
        best = int(gains.argmax())
        if gains[best] <= (by_chance if terms else _LEAST_GAIN) * (left @ left) + 1e-12:
            break
        terms.append(best)
        direction = offered[:, best] / lengths[best]
        left = left - direction * (direction @ left)
        offered = offered - np.outer(direction, direction @ offered)
    neighbours = sorted({term % width for term in terms})
    curved = [term - width for term in terms if term >= width]
    return neighbours, curved


class Tail(NamedTuple):
    """One end of one column. ``side`` is 1 for the upper end, and -1 for the lower."""

    column: int
    side: int
    neighbours: list[int]
    curved: list[int]  # the neighbours that have squares too
    coefficients: np.ndarray
    spread: float  # of the residuals near that end
    edge: float

    @classmethod
    def fit(
        cls,
        column: int,
        side: int,
        neighbours: list[int],
        curved: list[int],
        regressors: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray,
    ) -> Self | None:
        """None if that end is a bound, or if the values level off towards it."""
        ordered = np.sort(side * values)[::-1]
        if ordered[0] == ordered[2]:
            return None
        roots = np.sqrt(weights / weights.max())
        coefficients = np.linalg.lstsq(regressors * roots[:, None], values * roots)[0]
        guesses = regressors @ coefficients
        outer = np.argsort(-side * guesses)[: int(_OUTER_SHARE * len(values))]
        residuals = (values - guesses)[outer]
        centred = guesses[outer] - guesses[outer].mean()
        length = np.linalg.norm(centred) + 1e-300
        shortfall = -(centred / length) @ residuals  # of the slope there, times that length
        spread = float(np.std(residuals + shortfall * centred / length))
        if shortfall > 3 * spread + 1e-9 * length:
            return None
        edge = side * ordered[: min(_OUTER_ROWS, len(outer))].mean()
        return cls(column, side, neighbours, curved, coefficients, spread, float(edge))

    def impute(
        self,
        out: np.ndarray,
        given: np.ndarray,
        ordinals: dict[int, Levels],
        rng: np.random.Generator | None,
    ) -> None:
        """Overwrites cells of ``out`` that ``given`` lacks: by their means, or by draws."""
        rows = np.flatnonzero(np.isnan(given[:, self.column]))
        regressors = _regressors(given[rows], self.neighbours, self.curved, ordinals)
        guesses = np.einsum("rk,k->r", regressors, self.coefficients)
        beyond = np.isfinite(guesses) & (self.side * (guesses - self.edge) > 0)
        rows = rows[beyond]
        guesses = guesses[beyond]
        levels = ordinals[self.column]
        if rng:
            guesses = guesses + self.spread * rng.standard_normal(len(rows))
        out[rows, self.column] = levels.possible_or_beyond(guesses)


def _is_usable(levels: Levels) -> bool:
    return levels.size > 1 and bool(np.isfinite(levels.overall_moments).all())


def find_tails(
    cells: np.ndarray, weights: np.ndarray, ordinals: dict[int, Levels]
) -> list[dict[str, object]]:
    """``cells`` has a column for each of the ``ordinals``."""
    numbers = np.full((len(cells), max(ordinals, default=0) + 1), np.nan)
    numbers[:, list(ordinals)] = cells
    usable = [c for c, levels in ordinals.items() if _is_usable(levels)]
    complete = [c for c in usable if not np.isnan(numbers[:, c]).any()]
    tails = []
    for column in usable:
        known = ~np.isnan(numbers[:, column])
        others = [c for c in complete if c != column]
        if not others or known.sum() < _FEWEST_ROWS or ordinals[column].few_valued:
            continue
        values = numbers[known, column]
        some = slice(None, None, 1 + known.sum() // _ROWS_TO_CHOOSE)
        offered = numbers[np.flatnonzero(known)[some]][:, others]
        chosen = _choose_neighbours(values[some] / abs(values).max(), offered)
        neighbours, curved = ([others[k] for k in positions] for positions in chosen)
        if neighbours:
            regressors = _regressors(numbers, neighbours, curved, ordinals)[known]
            tails += [
                Tail.fit(column, side, neighbours, curved, regressors, values, weights[known])
                for side in (-1, 1)
            ]
    return [tail._asdict() for tail in tails if tail]
