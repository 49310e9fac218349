"""Systematic resampling (Kitagawa 1996): draws at even spaces along the cumulative weights.

Each item is drawn within one of its expected number of times, which varies less than free draws.
"""

import numpy as np


def systematic(weights: np.ndarray, count: int, offset: float = 0.5) -> np.ndarray:
    """The items drawn, in order, for each row of weights. A uniform ``offset`` is unbiased."""
    edges = weights.cumsum(axis=-1)
    marks = (np.arange(count) + offset) / max(count, 1) * edges[..., -1:]
    if weights.ndim == 1:
        return np.searchsorted(edges[:-1], marks)
    return (marks[..., None] > edges[..., None, :-1]).sum(axis=-1)
