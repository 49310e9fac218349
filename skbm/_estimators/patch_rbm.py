"""``PatchRBM``: filters learnt on patches, applied everywhere and pooled."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skbm._estimators.stored import StoredEstimator
from skbm._images import geometry, patches, shapes
from skbm._images.pooling import Pooling
from skbm._images.whitening import normalised
from skbm._models.rectifier import Rectifier, spread_thresholds
from skbm._training.filters import PATCH_RECIPES, learn_filters
from skbm._training.request import Request
from skbm._utils.checks import (
    Seed,
    as_csr,
    as_floats,
    check_count,
    check_option,
    check_seed,
    check_size,
    is_auto,
)
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import Workers, one_blas_thread
from skbm._utils.validation import all_or_nothing

_CELLS_IN_HAND = 2**23  # of the images that patches come from
_PATCHES_FOR_THRESHOLDS = 4000
_IMAGES_FOR_SCALES = 2000
_THRESHOLDS = 1.0, 0.6  # middle and spread: low ones see textures, and high ones rare marks


def _at_random_quantiles(fields: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Thresholds in standard deviations, for a signal that may have rare large swings."""
    n_rows, n_units = fields.shape
    ranks = (rng.uniform(0.1, 0.9, n_units) * n_rows).astype(int)
    offsets = np.sort(fields, axis=0)[ranks, np.arange(n_units)] - fields.mean(axis=0)
    return offsets / fields.std(axis=0).clip(1e-12) + 1e-3  # so that ties are off


class PatchRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, StoredEstimator):
    """Features of images or signals, from a sparse RBM over small patches.

    The RBM learns from random patches, and is applied at every position. Its hidden units are
    pooled over a grid, and scaled to suit a default logistic regression.

    Strokes on a blank ground get binary units. Other images get Gaussian units, on patches that
    are normalised for brightness and contrast, and whitened, and start from k-means centres.
    Signals are seen at several scales, through patches whose steps lie further and further apart.

    Parameters
    ----------
    n_components : int, default=128
        Filters. Each gives a feature for each cell of the grid and each dilation.
    image_shape : tuple or "auto", default="auto"
        (height, width), (height, width, channels), or (length,) for signals; (1, length, channels)
        for signals with channels. "auto" takes it from stacked images. Flat rows are square images,
        grey or with three channels last, if their values show lines; it warns where that is unsure.
    patch_size : int, (height, width) or "auto", default="auto"
        "auto" is 9 steps of a signal, 5 pixels square for most images, and for strokes a
        quarter of each side, from 3 to 8.
    pool_shape : (rows, columns) or "auto", default="auto"
        The grid. Signals are cut into rows times columns stretches. "auto" is (4, 4) for images,
        and takes a signal whole.
    pooling : {"auto", "mean", "max"}, default="auto"
        "auto" is the square root of the mean, or the mean of steps. Means use overlapping windows.
    activation : {"auto", "logistic", "rectified", "step"}, default="auto"
        What is pooled: a unit's probability, the excess of its input over a threshold, or whether
        there is one. "auto" is "logistic" for strokes, "rectified" for other images, and "step"
        for signals.
    dilations : sequence of int or "auto", default="auto"
        The distances between the steps of a signal's patches. "auto" is up to 8, from 1 to the
        one that spans the signal. Images have only 1.
    n_patches : int or "auto", default="auto"
        "auto" is 100,000 for images and 8,000 for signals.
    n_iter : int or "auto", default="auto"
        Passes over the patches. "auto" is 12 for strokes, and otherwise 1.
    sparsity : float or "auto", default="auto"
        How often each hidden unit should be on. "auto" is 0.01 or so, and 0.1 for signals.
    n_jobs : int, optional
        Threads, or -1 for one per core. It never changes a result.
    verbose : int or bool, default=0
        Whether to show a progress bar for training.
    random_state : int, RandomState or Generator, optional
        Seeds the choice of patches, and training.

    Attributes
    ----------
    components_ : ndarray of shape (n_dilations * n_components, n_patch_values)
        The filters, for patches of an image that is scaled to its training range.
    intercept_hidden_ : ndarray of shape (n_dilations * n_components,)
    image_shape_, patch_shape_ : (height, width, channels)
    pool_shape_ : (rows, columns)
        The grid, which has no more cells than there are positions.
    dilations_ : list of int
    activation_ : str
    visible_ : {"binary", "gaussian"}
    mean_, scale_ : ndarray of shape (n_features_out,)
        What is taken from each pooled value, and what it is then divided by.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Present if X had column names.

    References
    ----------
    Coates, Lee and Ng (2011), An analysis of single-layer networks in unsupervised feature
    learning.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skbm import PatchRBM
    >>> PatchRBM(8, n_patches=2000).fit_transform(load_digits().images).shape
    (1797, 128)
    """

    def __init__(
        self,
        n_components: int = 128,
        *,
        image_shape: tuple[int, ...] | str = "auto",
        patch_size: int | tuple[int, int] | str = "auto",
        pool_shape: tuple[int, int] | str = "auto",
        pooling: str = "auto",
        activation: str = "auto",
        dilations: Sequence[int] | str = "auto",
        n_patches: int | str = "auto",
        n_iter: int | str = "auto",
        sparsity: float | str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.image_shape = image_shape
        self.patch_size = patch_size
        self.pool_shape = pool_shape
        self.pooling = pooling
        self.activation = activation
        self.dilations = dilations
        self.n_patches = n_patches
        self.n_iter = n_iter
        self.sparsity = sparsity
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _read(self, X: Any, reset: bool) -> tuple[Matrix, tuple[int, ...] | None]:
        X, stacked = geometry.flattened(X)
        X = validate_data(self, X, accept_sparse="csr", reset=reset)
        return X if isinstance(X, np.ndarray) else as_csr(X, "X"), stacked

    def _choose_shapes(self) -> None:
        shape = self.image_shape_
        reading = self._reading
        self.patch_shape_ = patch = shapes.choose_patch(self.patch_size, shape, reading)
        self.dilations_ = shapes.choose_dilations(self.dilations, shape, patch, reading)
        self.pool_shape_ = shapes.choose_grid(
            self.pool_shape, shape, patch, self.dilations_, reading
        )
        n_filters = self.n_components * len(self.dilations_)
        self._n_features_out = n_filters * math.prod(self.pool_shape_)

    def _draw_patches(
        self, images: np.ndarray, usual_count: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """A group for each dilation."""
        count = usual_count if is_auto(self.n_patches) else check_count(self.n_patches, "n_patches")
        n_values = float(math.prod(self.patch_shape_))
        size = 24 * n_values * (count + self.n_components + n_values)
        check_size(size, f"n_patches={count} of shape {self.patch_shape_}", "Lower them.")
        n_each = math.ceil(count / len(self.dilations_))
        groups = []
        for dilation in self.dilations_:
            found = patches.random_patches(images, self.patch_shape_, dilation, n_each, rng)
            groups.append(normalised(patches.scaled(found, *self._range), self._floor))
        return groups

    def _fit_rectifiers(self, groups: list[np.ndarray], rng: np.random.Generator) -> None:
        self._rectifiers: list[dict[str, Any]] = []
        if self.activation_ == "logistic":
            return
        for group, (weights, biases) in zip(groups, self._layers(), strict=True):
            fields = group[:_PATCHES_FOR_THRESHOLDS] @ weights + biases
            if self.activation_ == "step":
                thresholds = _at_random_quantiles(fields, rng)
            else:
                thresholds = spread_thresholds(fields.shape[1], *_THRESHOLDS)
            rectifier = Rectifier.fit(fields, np.ones(len(fields)), thresholds, 1.0)
            self._rectifiers.append(rectifier._asdict())

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the filters, and the scale of the output.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), or stacked images
        y : ignored

        Returns
        -------
        self
        """
        params = self.get_params()
        del params["activation"]  # which has other options here than in a request
        check_option(self.activation, "activation", ("auto", "logistic", "rectified", "step"))
        check_option(self.pooling, "pooling", ("auto", "mean", "max"))
        request = Request.of("layers", check_count(self.n_components, "n_components"), params)
        with all_or_nothing(self), Workers(self.n_jobs, self.verbose) as workers, one_blas_thread():
            rows, stacked = self._read(X, reset=True)
            rng = check_seed(self.random_state)
            self.image_shape_ = geometry.choose_shape(self.image_shape, stacked, rows)
            some = rng.permutation(rows.shape[0])[: max(_CELLS_IN_HAND // rows.shape[1], 32)]
            rows = as_dense(rows[np.sort(some)])
            images = rows.reshape(-1, *self.image_shape_)
            self._reading, self._range = shapes.read_images(images)
            self._choose_shapes()

            recipe = PATCH_RECIPES[self._reading]
            request = recipe.completed(request)
            self.n_iter_ = request.n_iter
            self.visible_ = "binary" if self._reading == "strokes" else "gaussian"
            self.activation_ = recipe.activation if is_auto(self.activation) else self.activation
            counts_steps = self.pooling == "auto" and self.activation_ == "step"
            self._pooling = "mean" if counts_steps else self.pooling
            self._floor = recipe.contrast_floor

            groups = self._draw_patches(images, recipe.n_patches, rng)
            filters = learn_filters(groups, self._reading, request, rng, workers)
            self.components_, self.intercept_hidden_ = filters
            self._fit_rectifiers(groups, rng)
            self._standardise(rows[:_IMAGES_FOR_SCALES], recipe.feature_variance, workers)
        return self

    def _standardise(self, rows: np.ndarray, total: float, workers: Workers) -> None:
        pooled = self._pooler().pool(rows, np.float32, workers)
        variances = pooled.var(axis=0, dtype=float)
        # A feature that hardly varies must not be blown up.
        spreads = np.sqrt(variances + variances.mean() / 10 + 1e-12)
        self.mean_ = pooled.mean(axis=0, dtype=float)
        self.scale_ = spreads * np.sqrt(max((variances / spreads**2).sum(), 1) / total)

    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The weights and biases of each dilation."""
        filters = as_floats(self.components_, "components_")
        biases = as_floats(self.intercept_hidden_, "intercept_hidden_")
        n_filters = self._n_features_out // np.prod(self.pool_shape_)
        if (filters.shape, biases.shape) != ((n_filters, np.prod(self.patch_shape_)), (n_filters,)):
            raise ValueError("components_ and intercept_hidden_ must keep their shapes. Fit again.")
        weights = np.hsplit(filters.T, len(self.dilations_))
        return list(zip(weights, np.split(biases, len(weights)), strict=True))

    def _pooler(self) -> Pooling:
        layers = self._layers()
        if self._rectifiers:
            layers = [
                Rectifier(**own).affine(*layer)
                for own, layer in zip(self._rectifiers, layers, strict=True)
            ]
        return Pooling(
            dict(zip(self.dilations_, layers, strict=True)),
            self.image_shape_,
            self.patch_shape_,
            self.pool_shape_,
            self._range,
            self._floor,
            self._reading == "signals",
            self.activation_,
            self._pooling,
        )

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The pooled and scaled response of each filter in each cell.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), or stacked images

        Returns
        -------
        ndarray of shape (n_samples, n_dilations * n_cells * n_components)
            Float32 for float32 input, else float64.
        """
        check_is_fitted(self)
        rows, stacked = self._read(X, reset=False)
        geometry.check_stack(stacked, self.image_shape_)
        dtype = np.float32 if rows.dtype == np.float32 else np.float64
        with Workers(self.n_jobs) as workers:
            out = self._pooler().pool(rows, dtype, workers)
        out -= self.mean_.astype(out.dtype)
        out /= self.scale_.astype(out.dtype)
        return out
