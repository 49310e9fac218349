"""Learns filters from patches, with a sparse restricted machine."""

from dataclasses import replace

import numpy as np

from skbm._models.units.units import BINARY, GAUSSIAN, Units
from skbm._training.request import Request
from skbm._training.single import train_layer
from skbm._training.table import Table, UnitCoder
from skbm._utils.threads import Workers

CONTRAST_FLOOR = 0.002  # a variance, for images in [0, 1]: fainter patches stay faint
_WHITENING_FLOOR = 1.0  # of the mean variance, so that noise is not magnified


def learn_filters(
    patches: np.ndarray,
    visible: str,
    floor: float,
    request: Request,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases, for patches that a ``floor`` has normalised as ``patches.pyx`` does."""
    n_values = patches.shape[1]
    centre, whitening = np.zeros(n_values), np.eye(n_values)
    sparsity = 0.01 if visible == "binary" else 0.1
    sparsity = sparsity if request.sparsity is None else request.sparsity
    request = replace(request, sparsity=sparsity, n_sweeps=1, alpha=1e-5)
    if visible == "binary":
        inked = patches.sum(axis=1) > 0.02 * n_values  # a blank patch teaches nothing
        patches = patches[inked] if inked.any() else patches
    else:
        if floor:
            patches = patches - patches.mean(axis=1, keepdims=True)
            patches /= np.sqrt(patches.var(axis=1, keepdims=True) + floor)
        centre = patches.mean(axis=0, dtype=float)
        variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(patches.T, bias=True)))
        whitening = (
            directions
            / np.sqrt(variances.clip(0) + _WHITENING_FLOOR * variances.mean() + 1e-12)
            @ directions.T
        )
        patches = ((patches - centre) @ whitening).astype(np.float32)
    coder = UnitCoder(Units(np.full(n_values, BINARY if visible == "binary" else GAUSSIAN)))
    model = train_layer(Table.of_rows(patches, coder), request, "PatchRBM", rng, workers)
    weights = whitening @ model.weights
    return weights.T, model.hidden_bias - centre @ weights
