"""Notices training that went wrong without overflowing."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skbm._inference.machine import Machine
from skbm._inference.partition import rough_log_partition
from skbm._training.settings import Settings
from skbm._utils.threads import SERIAL, per_task, slices


def check_health(
    machine: Machine,
    values: np.ndarray,
    weights: np.ndarray,
    visible_base: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
) -> None:
    """Warns if some training rows show the model to be useless."""
    parts = slices(len(values), per_task(machine.row_cost, len(values)))
    # So short a walk underestimates Z, which gives the model the benefit of the doubt.
    log_z = rough_log_partition(machine, 25, rng, SERIAL)
    log_weights = np.concatenate([machine.log_weights(values[part]) for part in parts])
    score = np.average(log_weights, weights=weights) - log_z
    independent = -np.average(
        np.logaddexp(0, (1 - 2 * values) * visible_base).sum(axis=1), weights=weights
    )
    rate = f"learning_rate (now {settings.learning_rate:g})"
    if score < 1.1 * independent - 1:
        message = (
            f"Training diverged: the model gives its training rows a log-likelihood of about "
            f"{score:.1f}, below the {independent:.1f} of independent columns. Lower {rate}, or "
            "raise n_sweeps or alpha."
        )
    elif machine.n_hidden and np.ptp(values, axis=0).any():
        features = np.vstack([machine.hidden_means(values[part]) for part in parts])
        if np.ptp(features, axis=0).max() > 1e-3:
            return
        message = (
            "Training collapsed: every row gets the same features. Lower alpha (now "
            f"{settings.alpha:g}) or {rate}, and check that the columns of X depend on each other."
        )
    else:
        return
    warnings.warn(message, ConvergenceWarning, stacklevel=2)
