"""An approximate inverse of the Fisher information of a fully coupled Potts model (Amari 1998).

The information of the couplings is about C x C, for the covariance C of the units. Subfamilies give
C a few large eigenvalues, along which plain steps overshoot by tens of nats, and chains follow
slowly. So a gradient G becomes M G M, where

    M = diag(scales) - damped directions'

inverts the diagonal of C, and brings its largest eigenvalues down to the next one.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from skbm._models.potts.statistics import triangle_row
from skbm._models.potts.tiles import TILE
from skbm._utils.threads import Workers

_DIRECTIONS = 24
_LEAST_FREQUENCY = 0.02  # added to each, so that a rare state's noise is not blown up


def units_of(tile: int) -> slice:
    return slice(tile * TILE, (tile + 1) * TILE)


def symmetric_product(
    row_of: Callable[[int], np.ndarray], vectors: np.ndarray, workers: Workers
) -> np.ndarray:
    """A symmetric matrix, given by the rows of tiles of its triangle, times some vectors."""

    def part(tile: int) -> np.ndarray:
        row = row_of(tile).reshape(-1, TILE)
        return np.vstack([row[:-TILE] @ vectors[units_of(tile)], row.T @ vectors[: len(row)]])

    out = np.zeros_like(vectors)
    for found in workers.map(part, range(len(vectors) // TILE)[::-1]):
        out[: len(found)] += found
    return out


class Preconditioner(NamedTuple):
    scales: np.ndarray
    field_scales: np.ndarray  # the same for the fields, which have no penalty
    directions: np.ndarray
    damped: np.ndarray
    curvature: float  # the largest eigenvalue that is left

    @classmethod
    def of(cls, means: np.ndarray, covariances: np.ndarray, alpha: float, workers: Workers) -> Self:
        """``covariances`` are those between sites, as a triangle."""
        # A penalty adds alpha to the information, or about its root to each side.
        scales = (means > 0) / (means + np.float32(max(alpha**0.5, _LEAST_FREQUENCY)))
        field_scales = (means > 0) / (means + np.float32(_LEAST_FREQUENCY))
        roots = np.sqrt(scales)[:, None]

        def correlation_times(vector: np.ndarray) -> np.ndarray:
            scaled = roots * vector.reshape(-1, 1)
            between = symmetric_product(lambda k: covariances[triangle_row(k)], scaled, workers)
            return vector + (roots * between).ravel()  # a site's own block is about the identity

        correlation = LinearOperator((len(means), len(means)), correlation_times, dtype=np.float32)
        first = np.random.default_rng(0).standard_normal(len(means), np.float32)
        values, vectors = eigsh(correlation, _DIRECTIONS, which="LA", v0=first, tol=0.01)
        values = values.clip(1)
        directions = roots * vectors
        damped = directions * (1 - values[0] / values)
        return cls(scales, field_scales, directions, damped, float(values[0]))
