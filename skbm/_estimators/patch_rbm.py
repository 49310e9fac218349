"""``PatchRBM``: filters learnt on patches, applied everywhere and pooled."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skbm._estimators.stored import StoredEstimator
from skbm._images import geometry, patches
from skbm._images.pooling import Pooling
from skbm._models.rectifier import Rectifier, spread_thresholds
from skbm._training.filters import CONTRAST_FLOOR, learn_filters, normalised
from skbm._training.plan import PatchPlan, make_patch_plan
from skbm._training.request import Request
from skbm._utils.checks import (
    Matrix,
    Seed,
    as_csr,
    as_dense,
    as_floats,
    check_count,
    check_option,
    check_seed,
    check_size,
    is_auto,
)
from skbm._utils.threads import Workers, one_blas_thread
from skbm._utils.validation import all_or_nothing

_CELLS_IN_HAND = 2**23  # of the images that patches come from
_PATCHES_FOR_THRESHOLDS = 4000
_MOST_DILATIONS = 8
_THRESHOLDS = 1.0, 0.6  # middle and spread: low ones see textures, and high ones rare marks


class PatchRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, StoredEstimator):
    """Features of images or signals, from a sparse RBM over small patches.

    The RBM learns from random patches, and is applied at every position. Its hidden units are
    pooled over a grid, and scaled to suit a linear model as they are.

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

    @property
    def _is_signal(self) -> bool:
        return self.image_shape_[0] == 1

    def _choose_units(self, images: np.ndarray) -> None:
        low = float(images.min())
        high = float(images.max())
        margin = (high - low) / 20
        blank = (images < low + margin).mean()
        inverted = (images > high - margin).mean()
        strokes = max(blank, inverted) > 0.4 and images.shape[3] == 1 and not self._is_signal
        self.visible_ = "binary" if strokes else "gaussian"
        self._floor = 0.0 if strokes or self._is_signal else CONTRAST_FLOOR
        # Dark strokes on a light ground are turned round.
        self._range = (
            (high, low - high) if strokes and inverted > blank else (low, high - low or 1.0)
        )

    def _choose_geometry(self) -> None:
        shape = self.image_shape_
        is_signal = self._is_signal
        if is_auto(self.patch_size):
            quarters = np.rint(np.divide(shape[:2], 4))
            usual = quarters.clip(3, 8) if self.visible_ == "binary" else (2 * quarters).clip(3, 5)
            sides = np.minimum((1, 9) if is_signal else usual, shape[:2])
        else:
            sides = np.resize(geometry.read_sizes(self.patch_size, "patch_size", 2), 2)
            sides[0] = 1 if is_signal and np.size(self.patch_size) == 1 else sides[0]
        if sides[0] > shape[0] or sides[1] > shape[1]:
            raise ValueError(
                f"patch_size={self.patch_size!r} does not fit images of shape {shape[:2]}."
            )
        self.patch_shape_ = int(sides[0]), int(sides[1]), shape[2]
        widest = (shape[1] - 1) // max(self.patch_shape_[1] - 1, 1) if is_signal else 1
        if is_auto(self.dilations):
            self.dilations_ = sorted(
                set(np.geomspace(1, max(widest, 1), _MOST_DILATIONS).round().astype(int).tolist())
            )
        else:
            self.dilations_ = sorted(set(geometry.read_sizes(self.dilations, "dilations", 64)))
            if max(self.dilations_) > max(widest, 1):
                raise ValueError(
                    f"dilations can be at most {max(widest, 1)} here; got {self.dilations!r}."
                )
        usual_grid = 1 if is_signal else 4
        grid = geometry.read_sizes(
            usual_grid if is_auto(self.pool_shape) else self.pool_shape, "pool_shape", 2
        )
        cells = (1, np.prod(grid)) if is_signal else np.resize(grid, 2)
        positions = (
            (1, -(-shape[1] // max(self.dilations_)))
            if is_signal
            else np.subtract(shape[:2], sides) + 1
        )
        self.pool_shape_ = tuple(
            np.minimum(np.array(cells), np.array(positions)).astype(int).tolist()
        )

    def _learn(
        self,
        images: np.ndarray,
        plan: PatchPlan,
        n_patches: int,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        n_each = -(-n_patches // len(self.dilations_))
        groups = []
        for dilation in self.dilations_:
            found = patches.random_patches(images, self.patch_shape_, dilation, n_each, rng)
            groups.append(normalised(patches.scaled(found, *self._range), self._floor))
        self.components_, self.intercept_hidden_ = learn_filters(
            groups, self.visible_, self._is_signal, plan, rng, workers
        )
        self._rectifiers: list[dict[str, Any]] = []
        if self.activation_ == "logistic":
            return
        for group, (weights, biases) in zip(groups, self._layers(), strict=True):
            fields = group[:_PATCHES_FOR_THRESHOLDS] @ weights + biases
            thresholds = spread_thresholds(fields.shape[1], *_THRESHOLDS)
            if (
                self.activation_ == "step"
            ):  # at quantiles, since a signal may have rare large swings
                ranks = (rng.uniform(0.1, 0.9, len(thresholds)) * len(fields)).astype(int)
                marks = np.sort(fields, axis=0)[ranks, np.arange(len(ranks))] - fields.mean(axis=0)
                thresholds = marks / fields.std(axis=0).clip(1e-12) + 1e-3  # so that ties are off
            self._rectifiers.append(
                Rectifier.fit(fields, np.ones(len(fields)), thresholds, 1.0)._asdict()
            )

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
        check_option(
            params.pop("activation"), "activation", ("auto", "logistic", "rectified", "step")
        )
        request = Request.of("layers", check_count(self.n_components, "n_components"), params)
        with all_or_nothing(self), Workers(self.n_jobs, self.verbose) as workers, one_blas_thread():
            self._pooling = check_option(self.pooling, "pooling", ("auto", "mean", "max"))
            (rows, stacked) = self._read(X, reset=True)
            rng = check_seed(self.random_state)
            self.image_shape_ = geometry.choose_shape(self.image_shape, stacked, rows)
            some = rng.permutation(rows.shape[0])[: max(_CELLS_IN_HAND // rows.shape[1], 32)]
            rows = as_dense(rows[np.sort(some)])
            images = rows.reshape(-1, *self.image_shape_)
            self._choose_units(images)
            self._choose_geometry()
            reading = (
                "signals"
                if self._is_signal
                else "strokes"
                if self.visible_ == "binary"
                else "photographs"
            )
            plan = make_patch_plan(request, reading)
            n_patches = (
                plan.n_patches
                if is_auto(self.n_patches)
                else check_count(self.n_patches, "n_patches")
            )
            self.n_iter_ = plan.request.n_iter
            self.activation_ = plan.activation if is_auto(self.activation) else self.activation
            if self._pooling == "auto" and self.activation_ == "step":
                self._pooling = "mean"
            self._pads = self._is_signal
            n_values = float(np.prod(self.patch_shape_))
            size = 24 * n_values * (n_patches + self.n_components + n_values)
            check_size(size, f"n_patches={n_patches} of shape {self.patch_shape_}", "Lower them.")
            self._n_features_out = (
                self.n_components * len(self.dilations_) * int(np.prod(self.pool_shape_))
            )
            self._learn(images, plan, n_patches, rng, workers)
            self._standardise(rows[:2000], plan.feature_variance, workers)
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
        filters, biases = (
            as_floats(getattr(self, name), name) for name in ("components_", "intercept_hidden_")
        )
        n_filters = self._n_features_out // np.prod(self.pool_shape_)
        if (filters.shape, biases.shape) != ((n_filters, np.prod(self.patch_shape_)), (n_filters,)):
            raise ValueError("components_ and intercept_hidden_ must keep their shapes. Fit again.")
        return list(
            zip(
                np.hsplit(filters.T, len(self.dilations_)),
                np.split(biases, len(self.dilations_)),
                strict=True,
            )
        )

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
            self._pads,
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
        with Workers(self.n_jobs) as workers:
            out = self._pooler().pool(
                rows, np.float32 if rows.dtype == np.float32 else np.float64, workers
            )
        out -= self.mean_.astype(out.dtype)
        out /= self.scale_.astype(out.dtype)
        return out
