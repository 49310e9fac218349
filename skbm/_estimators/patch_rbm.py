"""``PatchRBM``: filters learnt on patches, applied everywhere and pooled."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skbm._columns.images import geometry
from skbm._columns.validation import all_or_nothing
from skbm._estimators.stored import StoredEstimator
from skbm._kernels.patches import Pooler
from skbm._training.filters import CONTRAST_FLOOR, learn_filters
from skbm._training.request import Request
from skbm._utils.checks import (
    Matrix,
    Seed,
    as_csr,
    as_floats,
    check_count,
    check_option,
    check_seed,
    check_size,
    is_auto,
)
from skbm._utils.threads import Workers, per_task, slices

_CELLS_IN_HAND = 2**23  # of the images that patches and the output's scale come from
_CELLS_IN_A_TASK = 2**18
_OUTPUT_SPREAD = 0.6  # a logistic regression's default penalty then suits it


class PatchRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, StoredEstimator):
    """Features of images or signals, from a sparse RBM over small patches.

    The RBM learns from random patches, and is applied at every position. Its hidden units'
    probabilities are pooled over a grid, and scaled to suit a linear model as they are.

    Strokes on a blank ground get binary units. Other images get Gaussian units, on patches that
    are normalised for brightness and contrast, and whitened; signals are only whitened.

    Parameters
    ----------
    n_components : int, default=128
        Filters. Each gives a feature for each cell of the grid.
    image_shape : tuple or "auto", default="auto"
        (height, width), (height, width, channels), or (length,) for signals; (1, length, channels)
        for signals with channels. "auto" takes it from stacked images, or finds a square, grey or
        with three channels last.
    patch_size : int, (height, width) or "auto", default="auto"
        "auto" is about a quarter of each side, and at most 12.
    pool_shape : (rows, columns), default=(4, 4)
        The grid. Signals are cut into rows times columns stretches.
    pooling : {"auto", "mean", "max"}, default="auto"
        "auto" is the square root of the mean. Means use overlapping windows.
    n_patches : int, default=100_000
    n_iter : int, default=12
        Passes over the patches.
    sparsity : float or "auto", default="auto"
        How often each hidden unit should be on: 0.01 beside binary units, and 0.1 beside Gaussian.
    n_jobs : int, optional
        Threads, or -1 for one per core. It never changes a result.
    verbose : int or bool, default=0
        Whether to show a progress bar for training.
    random_state : int, RandomState or Generator, optional

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_patch_values)
        The filters, for patches of an image that is scaled to its training range.
    intercept_hidden_ : ndarray of shape (n_components,)
    image_shape_, patch_shape_ : (height, width, channels)
    pool_shape_ : (rows, columns)
        The grid, which has no more cells than there are positions.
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
        pool_shape: tuple[int, int] = (4, 4),
        pooling: str = "auto",
        n_patches: int = 100_000,
        n_iter: int = 12,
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

    def _choose_geometry(self, stacked: tuple[int, ...] | None) -> None:
        shape = self.image_shape_ = geometry.choose_shape(
            self.image_shape, stacked, self.n_features_in_
        )
        if is_auto(self.patch_size):
            most = 12 if shape[0] > 1 else 32
            sides = [min(max(round(side / 4), 3), most, side) for side in shape[:2]]
        else:
            sides = list(np.resize(geometry.read_sizes(self.patch_size, "patch_size", (1, 2)), 2))
            sides[0] = sides[0] if shape[0] > 1 or np.size(self.patch_size) > 1 else 1
        if sides[0] > shape[0] or sides[1] > shape[1]:
            raise ValueError(
                f"patch_size={self.patch_size!r} does not fit images of shape {shape[:2]}."
            )
        self.patch_shape_ = int(sides[0]), int(sides[1]), shape[2]
        grid = geometry.read_sizes(self.pool_shape, "pool_shape", (1, 2))
        cells = np.resize(grid, 2) if shape[0] > 1 else np.array([1, np.prod(grid)])
        self.pool_shape_ = tuple(np.minimum(cells, np.subtract(shape[:2], sides) + 1).tolist())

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
        n_filters, n_patches, _ = (
            check_count(getattr(self, name), name)
            for name in ("n_components", "n_patches", "n_iter")
        )
        request = Request.of("layers", n_filters, self.get_params())
        with all_or_nothing(self), Workers(self.n_jobs, self.verbose) as workers:
            self._pooling = check_option(self.pooling, "pooling", ("auto", "mean", "max"))
            rows, stacked = self._read(X, reset=True)
            self._choose_geometry(stacked)
            size = (
                24
                * np.prod(self.patch_shape_)
                * (n_patches + n_filters + np.prod(self.patch_shape_))
            )
            check_size(
                float(size), f"n_patches={n_patches} of shape {self.patch_shape_}", "Lower them."
            )
            rng = check_seed(self.random_state)
            rows = rows[
                np.sort(rng.permutation(rows.shape[0])[: max(_CELLS_IN_HAND // rows.shape[1], 64)])
            ]
            low, high = float(rows.min()), float(rows.max())
            self._range = low, high - low or 1.0
            some = geometry.as_images(rows, self.image_shape_, *self._range)
            blank, inverted = (some < 0.05).mean(), (some > 0.95).mean()
            if inverted > max(blank, 0.4):  # dark strokes on a light ground
                self._range, some = (high, low - high), 1 - some
            strokes = max(blank, inverted) > 0.4 and self.image_shape_[2] == 1
            self.visible_ = "binary" if strokes else "gaussian"
            patches = geometry.random_patches(some, self.patch_shape_, n_patches, rng)
            self.components_, self.intercept_hidden_ = learn_filters(
                patches, self.visible_, self._floor, request, rng, workers
            )
            self.n_iter_, self._n_features_out = (
                self.n_iter,
                n_filters * int(np.prod(self.pool_shape_)),
            )
            self._standardise(rows[:2000], workers)
        return self

    @property
    def _floor(self) -> float:
        return CONTRAST_FLOOR if self.visible_ == "gaussian" and self.image_shape_[0] > 1 else 0.0

    def _standardise(self, rows: Matrix, workers: Workers) -> None:
        self.mean_, self.scale_ = np.zeros(self._n_features_out), np.ones(self._n_features_out)
        pooled = self._pool(rows, np.float32, workers)
        # A feature that hardly varies must not be blown up.
        variances = pooled.var(axis=0, dtype=float)
        self.mean_ = pooled.mean(axis=0, dtype=float)
        self.scale_ = np.sqrt(variances + variances.mean() / 4 + 1e-12) / _OUTPUT_SPREAD

    def _pool(self, rows: Matrix, dtype: DTypeLike, workers: Workers) -> np.ndarray:
        filters, biases = (
            as_floats(getattr(self, name), name) for name in ("components_", "intercept_hidden_")
        )
        shape = len(self.mean_) // np.prod(self.pool_shape_), np.prod(self.patch_shape_)
        if (filters.shape, biases.shape) != (shape, shape[:1]):
            raise ValueError("components_ and intercept_hidden_ must keep their shapes. Fit again.")
        positions, largest = (
            np.subtract(self.image_shape_, self.patch_shape_)[:2] + 1,
            self._pooling == "max",
        )
        windows = [
            geometry.windows(*sizes, not largest)
            for sizes in zip(positions, self.pool_shape_, strict=True)
        ]
        pooler = Pooler(filters, biases, self.patch_shape_, windows, self._floor, largest)
        n_bytes = rows.shape[0] * len(self.mean_) * np.dtype(dtype).itemsize
        check_size(n_bytes, f"The features of {rows.shape[0]:,} images", "Pass them in parts.")
        out = np.empty((rows.shape[0], len(self.mean_)), dtype)
        mean, scale = self.mean_.astype(np.float32), self.scale_.astype(np.float32)

        def fill(part: slice) -> None:
            some = geometry.as_images(rows[part], self.image_shape_, *self._range)
            pooled = np.empty((len(some), *self.pool_shape_, len(biases)), np.float32)
            pooler.run(some, pooled)
            flat = pooled.reshape(len(some), -1)
            out[part] = ((np.sqrt(flat) if self._pooling == "auto" else flat) - mean) / scale

        most = 1 + _CELLS_IN_A_TASK // (rows.shape[1] + out.shape[1])
        workers.map(fill, slices(len(out), per_task(positions.prod() * filters.size / 8, most)))
        return out

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The pooled and scaled response of each filter in each cell.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), or stacked images

        Returns
        -------
        ndarray of shape (n_samples, n_cells * n_components)
            Float32 for float32 input, else float64.
        """
        check_is_fitted(self)
        rows, stacked = self._read(X, reset=False)
        if (
            stacked
            and np.trim_zeros(np.subtract(stacked, 1)).tolist()
            != np.trim_zeros(np.subtract(self.image_shape_, 1)).tolist()
        ):
            raise ValueError(f"X has images of shape {stacked}, but fit saw {self.image_shape_}.")
        with Workers(self.n_jobs) as workers:
            return self._pool(rows, np.float32 if rows.dtype == np.float32 else np.float64, workers)
