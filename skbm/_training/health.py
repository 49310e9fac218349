"""Notices training that went wrong without overflowing."""

import numpy as np

from skbm._algorithms import gaps
from skbm._algorithms.partition import rough_log_partition
from skbm._models.interface import Model
from skbm._models.units.units import Units
from skbm._training.settings import Settings
from skbm._utils.threads import SERIAL


def _fills_badly(
    model: Model, values: np.ndarray, visible_base: np.ndarray, rng: np.random.Generator
) -> bool:
    """Whether the columns' means guess some known cells better than the model does."""
    visible = Units(model.visible.kinds)
    asked = (rng.random((len(values), len(visible.kinds))) < 0.2).repeat(visible.sizes, axis=1)
    found = gaps.visible_means(model, np.where(asked, np.nan, values))
    ours, plain = (
        np.nansum(asked * (values - m) ** 2) for m in (found, visible.mean(visible_base))
    )
    return not ours <= 1.25 * plain + 5


def find_trouble(
    model: Model,
    values: np.ndarray,
    weights: np.ndarray,
    visible_base: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
) -> str | None:
    """What is wrong and its remedy, if some training rows show the model to be useless."""
    log_weights, features = gaps.log_weights(model, values), gaps.hidden_means(model, values)
    rate = f"learning_rate (now {settings.learning_rate:g})"
    if not settings.discriminative:
        # So short a walk underestimates Z, which gives the model the benefit of the doubt.
        log_z = rough_log_partition(model, 25, rng, SERIAL)
        score = np.average(log_weights, weights=weights) - log_z
        columns = Units(model.visible.kinds).log_densities(values, visible_base)
        independent = np.average(columns, weights=weights)
        if not score >= 1.1 * independent - 1:
            return (
                f"Training diverged: the model gives its training rows a log-likelihood of about "
                f"{score:.1f}, below the {independent:.1f} of independent columns. Lower {rate}, "
                "or raise n_sweeps or alpha."
            )
        if np.isnan(values).any() and _fills_badly(model, values, visible_base, rng):
            return (
                "Training diverged: the model fills gaps worse than the columns' means do. Lower "
                f"{rate}, or raise n_sweeps or alpha."
            )
    varied = (np.fmax.reduce(values) > np.fmin.reduce(values)).any()
    if model.n_hidden and varied and np.ptp(features, axis=0).max() <= 1e-3:
        return (
            "Training collapsed: every row gets the same features. Lower alpha (now "
            f"{settings.alpha:g}) or {rate}, and check that the columns of X depend on each other."
        )
    return None
