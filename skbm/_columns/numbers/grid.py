"""The grid that a column's values keep to, and how much one of them can tell."""

import numpy as np

_COARSE = 1000  # points; on so few, a value singles nobody out


def find_grid(values: np.ndarray) -> tuple[float, int]:
    """The step of which all differences are multiples, or 0; and its decimals."""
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
            return float(step) / 10**decimals, decimals
    return 0.0, 0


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
