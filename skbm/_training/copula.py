"""A Gaussian copula of a table's numbers, whose means its categories shift.

This is the location model (Olkin and Tate 1961) on normal scores. With z the numbers' scores and c
the categories' indicators, z given c is normal with the mean B' c and the covariance S. So

    log p(z, c) = log p(c) - (z - B' c)' S^-1 (z - B' c) / 2.

The shares of the levels already hold -|z|^2 / 2, so the couplings are the rest of that quadratic.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from skbm._coding.levels import Levels
from skbm._models.gaussian_field import fit_gaussian, moments

_PRIOR_ROWS = 0.08  # of independent columns, for each column
_NOISE_ROWS = 3  # of what the other columns leave unexplained, for each column
_ROUNDS = 12  # of drawing the missing cells
_STIFFEST = 8  # a step to the next level costs at most half so many nats, so that chains can move
_STRIDES = 0.3, 2.2  # finer ties are left to relations.py; a rare flag may still be tied
_BLUR = 0.08  # of the variance that categories explain: any less would keep them from changing


class ScoredColumn(NamedTuple):
    """A column's arrays, by state. Of a bit's two states, only the second is a unit."""

    units: slice
    shares: np.ndarray
    scores: np.ndarray  # by (state, score)
    is_ordinal: bool  # then the first score is the normal one, and the others are curves

    @property
    def centred(self) -> np.ndarray:
        return self.scores - self.shares @ self.scores

    @property
    def is_plain(self) -> np.ndarray:
        """Which scores are no curves."""
        return np.arange(self.scores.shape[1]) < (1 if self.is_ordinal else np.inf)

    def fields(self, own_coupling: float) -> np.ndarray:
        """The log share of each state, corrected for the width of a level.

        Given the other columns, a tight column's score lies in a narrow band. A wide outer level
        holds more of the margin than of that band, and would otherwise draw too many samples.
        """
        if not self.is_ordinal:
            return np.log(self.shares)
        # A level's width is its share over the normal density, here without the root of 2 pi.
        widths = self.shares * np.exp((self.scores[:, 0] ** 2).clip(max=10) / 2)
        return np.log(self.shares) - np.log1p(max(-own_coupling, 0) * widths**2) / 2


def suits_a_copula(levels: Levels) -> bool:
    """Whether no level is so far out that it would outweigh the common ones.

    Where the other columns predict a level of score s, the copula raises its log share by s^2 / 2.
    In a column that is nearly always one value, the other values have very large scores. One of
    them, beside an equally rare category, would then be likelier than any row.
    """
    return bool((levels.scores**2 / 2 + 2 * np.log(levels.shares) <= 0).all())


def _covariance(
    rows: np.ndarray, sizes: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The scores' shrunken covariance, and the rows with their missing scores drawn."""
    shares = weights / weights.sum()
    shrinkage = 1 / (1 + weights.sum() / (_PRIOR_ROWS * len(sizes)))
    ridge = _NOISE_ROWS * len(sizes) / weights.sum()
    fit = fit_gaussian(rows, sizes, shares, shrinkage, _ROUNDS, rng, ridge)
    # The ridge is there to weaken the ties. In a wide table it would swell every tail as well.
    _, without_ridge = moments(fit.rows, shares, shrinkage)
    scales = np.sqrt(without_ridge.diagonal().clip(1e-12) / fit.covariance.diagonal())
    return fit.covariance * np.outer(scales, scales), fit.rows


def _least_noise(columns: list[ScoredColumn], explained: np.ndarray) -> np.ndarray:
    """A floor under S, which leaves chains room to change a level or a category."""
    numbers = [column for column in columns if column.is_ordinal]
    strides = np.array([own.shares @ abs(np.gradient(own.scores[:, 0])) for own in numbers])
    return np.diag(strides.clip(*_STRIDES) ** 2 / _STIFFEST) + _BLUR * explained


def _nearest_states(scores: np.ndarray, of_states: np.ndarray) -> np.ndarray:
    return (scores @ of_states.T - (of_states**2).sum(axis=1) / 2).argmax(axis=1)


def fit_copula(
    columns: list[ScoredColumn], states: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The couplings of the plain scores, and the states with a first guess at the missing ones."""
    blocks = [column.centred[:, column.is_plain] for column in columns]
    sizes = np.array([block.shape[1] for block in blocks])
    scores = [
        np.where(own[:, None] < 0, np.nan, block[own])
        for block, own in zip(blocks, states, strict=True)
    ]
    covariance, rows = _covariance(np.hstack(scores), sizes, weights, rng)

    numbers = np.repeat([column.is_ordinal for column in columns], sizes)
    categories = ~numbers
    prior = np.eye(categories.sum()) * 2 / weights.sum()
    of_categories = covariance[categories][:, categories] + prior
    slopes = np.linalg.solve(of_categories, covariance[categories][:, numbers])
    explained = covariance[numbers][:, categories] @ slopes
    noise = covariance[numbers][:, numbers] - explained
    over_floor, axes = eigh(noise, _least_noise(columns, explained))

    to_residuals = np.zeros((len(numbers), numbers.sum()))
    to_residuals[numbers] = np.eye(numbers.sum())
    to_residuals[categories] = -slopes
    whitening = to_residuals @ (axes / np.sqrt(over_floor.clip(1)))
    couplings = np.diag(numbers.astype(float)) - whitening @ whitening.T
    guesses = list(map(_nearest_states, np.hsplit(rows, sizes.cumsum()[:-1]), blocks))
    return couplings, np.where(states < 0, guesses, states)
