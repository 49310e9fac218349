"""How many rows some sample weights stand for."""

import numpy as np

_MOST_REPEATS = 1e4  # of a row, on average; float32 could not hold the rarest rates of more
FEWEST_ROWS = 5  # as in OneHotEncoder(min_frequency=5), and in most rules of disclosure control


def count_rows(weights: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """The rows in each group, or in all.

    A weight counts as that many repeats of its row. Weights that add up to less than their own
    number can only be shares, and then each row counts once.
    """
    if groups is None:
        return np.clip(weights.sum(), len(weights), _MOST_REPEATS * len(weights))
    sizes = np.bincount(groups)
    return np.clip(np.bincount(groups, weights), sizes, _MOST_REPEATS * sizes)


def as_repeats(weights: np.ndarray) -> np.ndarray:
    """The same proportions, adding up to ``count_rows``."""
    shares = weights / weights.max()
    return shares * (count_rows(weights) / shares.sum())


def fewest_rows(n_rows: float) -> float:
    """What a label or a cluster must hold for a model to store it. A tiny table needs less."""
    return min(FEWEST_ROWS, n_rows / 10)
