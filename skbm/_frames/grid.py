"""The grid that a column's values keep to, and how much one of them can tell."""

from typing import NamedTuple

import numpy as np

_COARSE = 1000  # points; on so few, a value singles nobody out


class Grid(NamedTuple):
    step: float  # of which all the differences are multiples, or 0
    decimals: int


def differ_by_rounding(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Whether the two are one number but for floating-point error, as sums of shares are.

    Whole numbers are exact, and those that came as float32 have its error.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        single = (lows == lows.astype(np.float32)) & (highs == highs.astype(np.float32))
        errors = np.where(single, 8 * np.finfo(np.float32).eps, 64 * np.finfo(np.float64).eps)
        whole = (lows % 1 == 0) & (highs % 1 == 0)
        return (lows < highs) & (highs - lows <= errors * abs(highs)) & ~whole


def roundest(low: float, high: float) -> float:
    """The number between the two that has the fewest digits."""
    candidates = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 18))
    return next((each for each in candidates if low <= each <= high), low)


def without_rounding(values: np.ndarray) -> np.ndarray:
    """With one value in place of each few that differ by rounding alone."""
    distinct, copies = np.unique(values, return_inverse=True)
    apart = ~differ_by_rounding(distinct[:-1], distinct[1:])
    firsts = np.flatnonzero(np.append(True, apart))
    lasts = np.flatnonzero(np.append(apart, True))
    for run in np.flatnonzero(differ_by_rounding(distinct[firsts], distinct[lasts])):
        first = firsts[run]
        last = lasts[run]
        distinct[first : last + 1] = roundest(distinct[first], distinct[last])
    return distinct[copies]


def find_grid(values: np.ndarray) -> Grid:
    # Numbers that came as float32 are round only to its precision.
    with np.errstate(over="ignore"):
        precision = 2e-7 if (values == values.astype(np.float32)).all() else 1e-14
    for decimals in range(9):
        scaled = values * 10.0**decimals
        slack = precision * abs(scaled).max() * bool(decimals)
        if abs(scaled).max() > 2**53 or slack > 0.02:
            break
        if (abs(scaled - scaled.round()) <= slack).all():
            step = np.gcd.reduce(np.diff(scaled.round()).astype(np.int64))
            step = step if len(values) != 2 else 1  # two values make a grid by themselves
            return Grid(float(step) / 10**decimals, decimals)
    return Grid(0.0, 0)


def may_be_stored(values: np.ndarray, counts: np.ndarray, step: float) -> np.ndarray:
    """Which distinct values a model may hold exactly: those that stand for no one row or person.

    A payroll repeats every salary about as often, so a precise value must stand out by its count.
    """
    if values[-1] - values[0] <= _COARSE * step:
        return np.ones(len(values), bool)
    least = min(counts.sum() / 20, max(5 * np.median(counts), 10)) if len(values) > 10 else 0
    return counts >= max(least, 5 if len(values) > 10 else 3)


def rounded_outward(low: int, high: int) -> list[int]:
    """A range of whole numbers that holds that one, and does not give its ends away."""
    unit = 10 ** (len(str(high - low)) - 1) if high - low > _COARSE else 1
    return [low // unit * unit, -(-high // unit) * unit]
