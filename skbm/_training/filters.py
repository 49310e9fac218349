"""Learns filters from whitened patches, with a sparse RBM (Coates and others 2011)."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit
from sklearn.cluster import MiniBatchKMeans

from skbm._images.whitening import image_whitening, signal_whitening
from skbm._models.layered.model import LayeredModel
from skbm._models.units.units import GAUSSIAN, Units
from skbm._training.dataset import Dataset, UnitCoder
from skbm._training.request import Request, first_given
from skbm._training.single import train_layer
from skbm._utils.threads import Workers

_PATCHES_PER_CENTRE = 10
_LEAST_INK = 0.02  # of a patch's values; a blank patch teaches nothing


class PatchRecipe(NamedTuple):
    settings: dict[str, Any]  # of the machine that learns the filters
    n_patches: int
    activation: str
    feature_variance: float  # in all
    contrast_floor: float = 0.0  # a variance, for images in [0, 1]: fainter patches stay faint
    starts_from_k_means: bool = False

    def completed(self, request: Request) -> Request:
        settings = {"n_sweeps": 1, "alpha": 1e-5} | self.settings
        given = request._asdict()
        return request._replace(**{key: first_given(given[key], settings[key]) for key in settings})


PATCH_RECIPES = {
    "strokes": PatchRecipe({"n_iter": 12, "sparsity": 0.01}, 100_000, "logistic", 500.0),
    # Filters that start at random do worse than those from k-means. The features are noisy, so a
    # small variance keeps a linear model from overfitting them.
    "photographs": PatchRecipe(
        {"n_iter": 1, "sparsity": 0.015, "solver": "cd", "learning_rate": 0.001},
        100_000,
        "rectified",
        25.0,
        contrast_floor=0.02,
        starts_from_k_means=True,
    ),
    # Longer training makes the filters alike, and the features worse.
    "signals": PatchRecipe({"n_iter": 1, "sparsity": 0.1}, 8000, "step", 300.0),
}


class Filters(NamedTuple):
    weights: np.ndarray  # by (filter, value of a patch)
    biases: np.ndarray


def _from_k_means(
    patches: np.ndarray, visible: Units, request: Request, rng: np.random.Generator
) -> LayeredModel | None:
    """A machine with a unit for each centre, which is on for the patches that are most like it."""
    if request.n_hidden is None or len(patches) < _PATCHES_PER_CENTRE * request.n_hidden:
        return None
    seed = int(rng.integers(2**31))
    k_means = MiniBatchKMeans(request.n_hidden, random_state=seed, compute_labels=False)
    centres = k_means.fit(patches).cluster_centers_
    activity = request.sparsity or 0.5
    biases = -np.quantile(patches[:5000] @ centres.T, 1 - activity, axis=0)
    base = np.append(np.zeros(visible.n_units), np.full(len(centres), logit(activity)))
    return LayeredModel(centres.T, -activity * centres.sum(axis=0), biases, base, visible)


def _train(
    patches: np.ndarray,
    visible: Units,
    recipe: PatchRecipe,
    request: Request,
    rng: np.random.Generator,
    workers: Workers,
) -> LayeredModel:
    earlier = _from_k_means(patches, visible, request, rng) if recipe.starts_from_k_means else None
    dataset = Dataset.of_rows(patches, UnitCoder(visible))
    return train_layer(dataset, request, "PatchRBM", rng, workers, earlier)


def learn_filters(
    groups: list[np.ndarray],
    reading: str,
    request: Request,
    rng: np.random.Generator,
    workers: Workers,
) -> Filters:
    """Filters for each group of patches. The groups share a machine, but not a whitening."""
    recipe = PATCH_RECIPES[reading]
    n_values = groups[0].shape[1]
    if reading == "strokes":
        (patches,) = groups
        is_inked = patches.sum(axis=1) > _LEAST_INK * n_values
        patches = patches[is_inked] if is_inked.any() else patches
        model = _train(patches, Units.of_bits(n_values), recipe, request, rng, workers)
        return Filters(model.weights.T, model.hidden_bias)

    centres = [group.mean(axis=0) for group in groups]
    whitenings = list(map(signal_whitening if reading == "signals" else image_whitening, groups))
    whitened = [
        (group - centre) @ np.float32(whitening)
        for group, centre, whitening in zip(groups, centres, whitenings, strict=True)
    ]
    visible = Units(np.full(n_values, GAUSSIAN))
    model = _train(np.vstack(whitened), visible, recipe, request, rng, workers)
    weights = [whitening @ model.weights for whitening in whitenings]
    shifts = [centre @ own for centre, own in zip(centres, weights, strict=True)]
    return Filters(np.hstack(weights).T, np.concatenate(model.hidden_bias - np.array(shifts)))
