"""The imputer's best guesses at numbers, from its machine and from a full-covariance Gaussian.

Levels blur an exact linear relation, and a small table's weak ones. So each mean is averaged with
the Gaussian's, weighted by the inverse of the two models' variances; for levels by its square,
since the two guesses share most of their error.
"""

from functools import partial
from typing import Any

import numpy as np

from skbm._algorithms import gaps
from skbm._columns.numbers.columns import Columns
from skbm._estimators.density import DensityEstimator
from skbm._models.gaussian_field import MAX_UNITS, GaussianField
from skbm._utils.checks import as_dense


def _numeric(coding: Columns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Gaussian and then the ordinal columns, with their means and standard deviations."""
    moments = [
        levels.moments(levels.totals[None] / levels.totals.sum())
        for levels in coding.ordinals.values()
    ]
    means, variances = np.reshape(moments, (-1, 2)).T
    columns = np.array([*coding.visible.gaussian.columns, *coding.ordinals], int)
    return (
        columns,
        np.append(coding.centres, means),
        np.append(coding.scales, np.sqrt(variances).clip(1e-300)),
    )


def fit_field(model: DensityEstimator, numbers: np.ndarray) -> dict[str, np.ndarray] | None:
    columns, centres, scales = _numeric(Columns(model._coding))
    if not 2 <= len(columns) <= MAX_UNITS or not np.isfinite(scales).all():
        return None
    return GaussianField.fit((numbers[:, columns] - centres) / scales)._asdict()


def blended_fills(model: Any, field: dict[str, np.ndarray], numbers: np.ndarray) -> np.ndarray:
    fitted, rows = model._read(numbers)
    coding, find = fitted.columns, partial(gaps.means_to_fill, fitted.model, rng=None)
    chances = rows.map(as_dense, find, fitted.costs, (coding.visible.n_units,))
    filled, (columns, centres, scales) = coding.decode_fills(chances), _numeric(coding)
    normal, doubts = GaussianField(**field).complete((numbers[:, columns] - centres) / scales)
    normal, doubts = centres + scales * normal, scales**2 * doubts
    for k, column in enumerate(columns):
        if (levels := coding.ordinals.get(column)) is None:
            means, variances = filled[:, column], model.variances_[k]
        elif levels.few_valued:
            continue
        else:
            means, variances = levels.moments(chances[:, model.feature_slices_[column]])
        ratios = (doubts[:, k] / (variances + 1e-300)).clip(max=1e9) ** (1 if levels is None else 2)
        means = means + (normal[:, k] - means) / (1 + ratios)
        filled[:, column] = means if levels is None else levels.possible(means)
    return filled
