"""Learns filters from patches, with a sparse restricted machine."""

import numpy as np
from scipy.special import logit
from sklearn.cluster import MiniBatchKMeans

from skbm._models.layered.model import LayeredModel
from skbm._models.units.units import BINARY, GAUSSIAN, Units
from skbm._training.dataset import Dataset, UnitCoder
from skbm._training.plan import PatchPlan
from skbm._training.request import Request
from skbm._training.single import train_layer
from skbm._utils.threads import Workers

CONTRAST_FLOOR = 0.02  # a variance, for images in [0, 1]: fainter patches stay faint


def normalised(patches: np.ndarray, floor: float) -> np.ndarray:
    """As ``patches.pyx`` does it."""
    if not floor:
        return patches
    patches = patches - patches.mean(axis=1, keepdims=True)
    return patches / np.sqrt(patches.var(axis=1, keepdims=True) + floor)


def _whitening(patches: np.ndarray, is_signal: bool) -> np.ndarray:
    """A floor keeps noise from being magnified. A signal's shape must outweigh its level."""
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(patches.T, bias=True)))
    variances = variances.clip(0) + 1e-12
    if is_signal:
        rest = variances[:-1].mean() if len(variances) > 1 else 0
        gains = (variances + 1e-3 * rest) ** -0.35
        gains[-1] *= 0.3 * (variances[-2:][0] / variances[-1]) ** 0.25
    else:
        gains = (variances + 0.3 * variances.mean()) ** -0.5
    return directions * (gains / np.sqrt((gains**2 * variances).mean())) @ directions.T


def _from_k_means(
    patches: np.ndarray, visible: Units, request: Request, rng: np.random.Generator
) -> LayeredModel | None:
    """A machine with a unit for each centre, which is on for the patches that are most like it."""
    if request.n_hidden is None or len(patches) < 10 * request.n_hidden:
        return None
    seed = int(rng.integers(2**31))
    activity = request.sparsity or 0.5
    centres = (
        MiniBatchKMeans(request.n_hidden, random_state=seed, compute_labels=False)
        .fit(patches)
        .cluster_centers_
    )
    biases = -np.quantile(patches[:5000] @ centres.T, 1 - activity, axis=0)
    base = np.append(np.zeros(visible.n_units), np.full(len(centres), logit(activity)))
    return LayeredModel(centres.T, -activity * centres.sum(axis=0), biases, base, visible)


def learn_filters(
    groups: list[np.ndarray],
    visible: str,
    is_signal: bool,
    plan: PatchPlan,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[np.ndarray, np.ndarray]:
    """The (filter, value) weights and the biases, for each group of patches in turn.

    The groups share one machine, but each is whitened in its own way.
    """
    n_values = groups[0].shape[1]
    request = plan.request
    if visible == "binary":
        (patches,) = groups
        centres = [np.zeros(n_values)]
        whitenings = [np.eye(n_values)]
        inked = patches.sum(axis=1) > 0.02 * n_values  # a blank patch teaches nothing
        patches = patches[inked] if inked.any() else patches
    else:
        centres = [group.mean(axis=0) for group in groups]
        whitenings = [_whitening(group, is_signal) for group in groups]
        each = zip(groups, centres, whitenings, strict=True)
        patches = np.vstack(
            [(group - centre) @ np.float32(matrix) for group, centre, matrix in each]
        )
    coder = UnitCoder(Units(np.full(n_values, BINARY if visible == "binary" else GAUSSIAN)))
    start = _from_k_means(patches, coder.visible, request, rng) if plan.from_k_means else None
    model = train_layer(Dataset.of_rows(patches, coder), request, "PatchRBM", rng, workers, start)
    weights = [matrix @ model.weights for matrix in whitenings]
    biases = [
        model.hidden_bias - centre @ own for centre, own in zip(centres, weights, strict=True)
    ]
    return np.hstack(weights).T, np.concatenate(biases)
