"""The grid that a column's values lie on, and which of them are too precise to be stored."""

from typing import NamedTuple

import numpy as np

_COARSE = 1000  # points; a value on a grid of no more points identifies nobody


class Grid(NamedTuple):
    step: float  # of which all the differences are multiples, or 0
    decimals: int


def differ_by_rounding(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Whether each pair differs only by floating-point error, as two sums of shares may.

    Whole numbers are exact. Numbers that came as float32 are allowed the error of float32.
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
    """Replaces each run of values that differ only by rounding with the roundest of them."""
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
            if len(values) == 2:  # their one difference is no evidence of a coarser step
                step = 1
            return Grid(float(step) / 10**decimals, decimals)
    return Grid(0.0, 0)


def may_be_stored(values: np.ndarray, counts: np.ndarray, step: float) -> np.ndarray:
    """Which distinct values a model may store exactly, because they identify no row or person.

    A payroll repeats every salary about as often, so a precise value must stand out by its count.
    """
    if values[-1] - values[0] <= _COARSE * step:
        return np.ones(len(values), bool)
    if len(values) <= 10:
        return counts >= 3
    stands_out = max(5 * np.median(counts), 10)
    return counts >= max(min(stands_out, counts.sum() / 20), 5)


def rounded_outward(low: int, high: int) -> list[int]:
    """Rounds a range outward to one digit of its span, so that it reveals no row's value."""
    unit = 10 ** (len(str(high - low)) - 1) if high - low > _COARSE else 1
    return [low // unit * unit, -(-high // unit) * unit]
