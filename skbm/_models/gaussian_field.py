"""A fully visible machine of Gaussian units: a normal distribution with a full covariance.

It finds the nearly collinear columns of a table with gaps.
"""

from typing import NamedTuple

import numpy as np

from skbm._utils.threads import slices

MAX_UNITS = 64  # each row with gaps inverts a matrix of this order
_MOST_ROWS = 2000
_ROWS_IN_HAND = 256
_ROUNDS = 15
_PRIOR_ROWS_PER_UNIT = 0.15


class GaussianField(NamedTuple):
    """For standardised columns."""

    mean: np.ndarray
    precision: np.ndarray

    def _posterior(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean and covariance, given its known cells."""
        gaps = np.isnan(rows)
        among_gaps = gaps[:, :, None] & gaps[:, None, :]
        covariances = among_gaps * np.linalg.inv(
            np.where(among_gaps, self.precision, np.eye(len(self.mean)))
        )
        known = np.where(gaps, 0, rows - self.mean)
        pull = np.einsum("ij,rj->ri", self.precision, known)
        return self.mean + known - np.einsum("rij,rj->ri", covariances, pull), covariances

    def complete(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's mean and variance."""
        means, variances = np.empty((2, *rows.shape))
        for part in slices(len(rows), _ROWS_IN_HAND):
            means[part], covariances = self._posterior(rows[part])
            variances[part] = covariances.diagonal(axis1=1, axis2=2)
        return means, variances

    @classmethod
    def fit(cls, rows: np.ndarray) -> "GaussianField":
        """By expectation-maximisation, with a weak prior of independent columns.

        The gaps of wider rows than ``MAX_UNITS`` count as zeros, which weakens every relation.
        """
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]]
        n_rows, n_units = rows.shape
        field, prior = cls(np.zeros(n_units), np.eye(n_units)), _PRIOR_ROWS_PER_UNIT * n_units
        gapped = np.flatnonzero(np.isnan(rows).any(axis=1) & (n_units <= MAX_UNITS))
        for _ in range(_ROUNDS if len(gapped) else 1):
            means, scatter = np.nan_to_num(rows), prior * np.eye(n_units)
            for part in slices(len(gapped), _ROWS_IN_HAND):
                means[gapped[part]], covariances = field._posterior(rows[gapped[part]])
                scatter += covariances.sum(axis=0)
            centred = means - means.mean(axis=0)
            scatter += np.einsum("ri,rj->ij", centred, centred)
            field = cls(means.mean(axis=0), np.linalg.inv(scatter / (n_rows + prior)))
        return field
