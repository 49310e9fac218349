"""A fully visible machine of Gaussian units: a normal distribution with a full covariance.

With precision P, the missing cells m of a row are normal given its known cells k, with covariance
inv(P_mm) and mean mu_m - inv(P_mm) P_mk (x_k - mu_k). Stochastic EM (Celeux and Diebolt 1985) fits
mu and P to rows that have missing cells.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skbm._utils.threads import slices

_ROWS_IN_HAND = 256


def moments(
    rows: np.ndarray, shares: np.ndarray, shrinkage: float, ridge: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the covariance with that share of independent columns mixed in.

    Each variance then gains ``ridge`` times the part that the other columns leave unexplained.
    That shrinks noisy regressions, and spares tight ones.
    """
    mean = shares @ rows
    covariance = (rows - mean).T * shares @ (rows - mean)
    own = np.diag(covariance.diagonal() + 1e-6)
    covariance = (1 - shrinkage) * covariance + shrinkage * own
    if ridge:
        covariance += np.diag(ridge / np.linalg.inv(covariance).diagonal())
    return mean, covariance


def draw_missing(
    rows: np.ndarray,
    sizes: np.ndarray,
    shares: np.ndarray,
    shrinkage: float,
    n_rounds: int,
    rng: np.random.Generator,
    ridge: float = 0.0,
) -> Iterator[np.ndarray]:
    """Stochastic EM. It yields the completed rows after each round, and the caller may edit them.

    The columns come in blocks of those ``sizes``, each of which is missing as a whole.
    """
    missing = np.isnan(rows)
    means = shares @ np.nan_to_num(rows) / (shares @ ~missing).clip(1e-300)
    imputed = np.where(missing, means, rows)
    ends = sizes.cumsum()
    blocks = [
        (slice(start, end), np.flatnonzero(missing[:, start]))
        for start, end in zip(ends - sizes, ends, strict=True)
        if missing[:, start].any()
    ]
    for _ in range(n_rounds if blocks else 1):
        mean, covariance = moments(imputed, shares, shrinkage, ridge)
        precision = np.linalg.inv(covariance) if blocks else covariance
        for block, some in blocks:
            root = np.linalg.inv(np.linalg.cholesky(precision[block, block]))
            pulls = (imputed[some] - mean) @ precision[:, block] @ root.T
            imputed[some, block] += (rng.standard_normal(pulls.shape) - pulls) @ root
        yield imputed


class GaussianFit(NamedTuple):
    rows: np.ndarray  # with their missing values drawn
    mean: np.ndarray
    covariance: np.ndarray


def fit_gaussian(
    rows: np.ndarray,
    sizes: np.ndarray,
    shares: np.ndarray,
    shrinkage: float,
    n_rounds: int,
    rng: np.random.Generator,
    ridge: float = 0.0,
) -> GaussianFit:
    """Runs ``draw_missing`` to its end, and takes the moments of the completed rows."""
    *_, imputed = draw_missing(rows, sizes, shares, shrinkage, n_rounds, rng, ridge)
    return GaussianFit(imputed, *moments(imputed, shares, shrinkage, ridge))


class GaussianField(NamedTuple):
    mean: np.ndarray
    precision: np.ndarray

    def complete(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's mean and variance, given its row's known cells."""
        means, variances = np.empty((2, *rows.shape))
        for part in slices(len(rows), _ROWS_IN_HAND):
            missing = np.isnan(rows[part])
            among_missing = missing[:, :, None] & missing[:, None, :]
            covariances = among_missing * np.linalg.inv(
                np.where(among_missing, self.precision, np.eye(len(self.mean)))
            )
            known = np.where(missing, 0, rows[part] - self.mean)
            pull = np.einsum("ij,rj->ri", self.precision, known)
            means[part] = self.mean + known - np.einsum("rij,rj->ri", covariances, pull)
            variances[part] = covariances.diagonal(axis1=1, axis2=2)
        return means, variances
