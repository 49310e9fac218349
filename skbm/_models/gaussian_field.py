"""A fully visible machine of Gaussian units: a normal distribution with a full covariance.

It captures nearly collinear columns, which an RBM's conditionally independent units cannot.
"""

from typing import NamedTuple

import numpy as np

from skbm._utils.threads import slices

MAX_UNITS = 64  # each row inverts a matrix of this order
_MOST_ROWS = 3000
_ROWS_IN_HAND = 256
_ROUNDS = 25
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
        """By expectation-maximisation, with a weak prior of independent columns."""
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]]
        n_rows, n_units = rows.shape
        field, prior = cls(np.zeros(n_units), np.eye(n_units)), _PRIOR_ROWS_PER_UNIT * n_units
        for _ in range(_ROUNDS):
            means, scatter = np.empty(rows.shape), prior * np.eye(n_units)
            for part in slices(n_rows, _ROWS_IN_HAND):
                means[part], covariances = field._posterior(rows[part])
                scatter += covariances.sum(axis=0)
            centred = means - means.mean(axis=0)
            scatter += np.einsum("ri,rj->ij", centred, centred)
            field = cls(means.mean(axis=0), np.linalg.inv(scatter / (n_rows + prior)))
        return field
