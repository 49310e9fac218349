"""Rows as a grid of small images."""

import math
from typing import Any, Self

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skbm._estimators.pipelines import machine_in
from skbm._utils.checks import as_floats, check_count, check_option
from skbm._utils.matrices import as_dense
from skbm._utils.validation import with_nan_for_missing
from skbm.plot._columns import ColumnWeightsDisplay
from skbm.plot._curves import FiltersDisplay
from skbm.plot._display import Display

Shape = tuple[int, ...] | None


def _as_images(rows: ArrayLike, image_shape: Shape) -> np.ndarray:
    values = np.atleast_2d(as_floats(with_nan_for_missing(as_dense(rows)), "rows"))
    side = math.isqrt(values.shape[1])
    shape = (side, side) if image_shape is None else tuple(image_shape)
    if (
        values.ndim != 2
        or not values.size
        or shape[2:] not in ((), (3,))
        or len(shape) < 2
        or math.prod(shape) != values.shape[1]
    ):
        raise ValueError(
            f"Rows of shape {values.shape} make no images of shape {shape}. Pass at least one "
            "row, and image_shape=(height, width)."
        )
    return values.reshape(-1, *shape)


def _is_image(estimator: Any) -> bool:
    """Named columns are pixels only if there are many, and of one kind."""
    n = estimator.components_.shape[1]
    kinds = set(getattr(estimator, "column_kinds_", ()))
    few_names = hasattr(estimator, "feature_names_in_") and n < 64
    words = getattr(estimator, "_coding", {}).get("reading") == "counts"
    return (
        math.isqrt(n) ** 2 == n and not words and kinds <= {"binary", "gaussian"} and not few_names
    )


def _mosaic(images: np.ndarray, n_columns: int | None, blank: float) -> np.ndarray:
    if images.ndim == 4:
        return np.dstack([_mosaic(images[..., k], n_columns, blank) for k in range(3)])
    count, height, width = images.shape
    n_columns = math.ceil(count**0.5) if n_columns is None else check_count(n_columns, "n_columns")
    n_columns = min(n_columns, count)
    framed = np.pad(images, ((0, -count % n_columns), (1, 0), (1, 0)), constant_values=blank)
    grid = framed.reshape(-1, n_columns, height + 1, width + 1).swapaxes(1, 2)
    return grid.reshape(-1, n_columns * (width + 1))[1:, 1:]


class WeightsDisplay(Display):
    """Each hidden unit's weights as an image: red for positive and blue for negative.

    Parameters
    ----------
    weights : array-like of shape (n_units, n_pixels)
    image_shape : (height, width), optional
        Square by default.
    n_columns : int, optional

    Attributes
    ----------
    im_ : matplotlib.image.AxesImage
    """

    def __init__(
        self, weights: ArrayLike, *, image_shape: Shape = None, n_columns: int | None = None
    ) -> None:
        self.images = _as_images(weights, image_shape)
        self.n_columns = n_columns

    def _draw(self, ax: Axes) -> None:
        sizes = abs(self.images).max(axis=tuple(range(1, self.images.ndim)), keepdims=True)
        mosaic = _mosaic(self.images / np.where(sizes, sizes, 1), self.n_columns, np.nan)
        if mosaic.ndim == 3:  # colour filters, about mid-grey
            mosaic = np.nan_to_num(mosaic, nan=1) / 2 + 0.5
        colours = mpl.colormaps["RdBu_r"].with_extremes(bad="0.6")
        self.im_ = ax.imshow(mosaic, cmap=colours, vmin=-1, vmax=1, interpolation="nearest")
        ax.set_axis_off()

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        n_units: int = 64,
        layer: int | None = None,
        image_shape: Shape = None,
        n_columns: int | None = None,
        ax: Axes | None = None,
    ) -> Self | ColumnWeightsDisplay | FiltersDisplay:
        """Plot the strongest hidden units of a fitted machine, each on its own scale.

        Columns that make no image go to :class:`ColumnWeightsDisplay`, and a signal's filters to
        :class:`FiltersDisplay`.

        Parameters
        ----------
        estimator : estimator with ``components_``
        n_units : int, default=64
        layer : int, optional
            Of a deep machine, counted from 1. An upper unit shows what it responds to.
        image_shape, n_columns, ax
            As for the class and for ``plot``.

        Returns
        -------
        WeightsDisplay, ColumnWeightsDisplay or FiltersDisplay
        """
        given = estimator
        estimator, _ = machine_in(given)
        check_is_fitted(estimator)
        weights = estimator.components_
        if patch := getattr(estimator, "patch_shape_", None):
            weights = weights[: len(weights) // len(estimator.dilations_)]
            image_shape = patch if patch[2] == 3 else (patch[0], patch[1] * patch[2])
        if layer is not None:
            ends = np.cumsum([0, *map(len, getattr(estimator, "intercepts_", [(), weights])[1:])])
            layer = check_option(layer, "layer", range(1, len(ends)))
            weights = weights[ends[layer - 1] : ends[layer]]
        if image_shape is None and not _is_image(estimator):
            return ColumnWeightsDisplay.from_estimator(given, n_units=min(n_units, 6), ax=ax)
        order = np.argsort(-np.linalg.norm(weights, axis=1))[: check_count(n_units, "n_units")]
        if patch and patch[0] == 1:
            return FiltersDisplay(
                weights[order].reshape(len(order), *patch[1:]), n_columns=n_columns
            ).plot(ax)
        return cls(weights[order], image_shape=image_shape, n_columns=n_columns).plot(ax)


class SamplesDisplay(Display):
    """Rows as grey images, with missing values in orange.

    Parameters
    ----------
    rows : array-like of shape (n_rows, n_pixels)
    image_shape : (height, width), optional
        Square by default.
    n_columns : int, optional

    Attributes
    ----------
    im_ : matplotlib.image.AxesImage
    """

    def __init__(
        self, rows: ArrayLike, *, image_shape: Shape = None, n_columns: int | None = None
    ) -> None:
        self.images = _as_images(rows, image_shape)
        self.n_columns = n_columns

    def _draw(self, ax: Axes) -> None:
        known = self.images[~np.isnan(self.images)]
        low, high = (known.min(), known.max()) if known.size else (0, 1)
        levels = (self.images - low) / (high - low or 1)
        colours = mpl.colormaps["gray_r"].with_extremes(bad="#f7b366", under="0.8")
        mosaic = _mosaic(levels, self.n_columns, -1)
        self.im_ = ax.imshow(mosaic, cmap=colours, vmin=0, vmax=1, interpolation="nearest")
        ax.set_axis_off()

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        n_samples: int = 64,
        *,
        image_shape: Shape = None,
        n_columns: int | None = None,
        ax: Axes | None = None,
        **sample_params: Any,
    ) -> Self:
        """Plot samples from a fitted machine or classifier.

        Parameters
        ----------
        estimator : estimator with ``sample``
        n_samples : int, default=64
        image_shape, n_columns, ax
            As for the class and for ``plot``.
        **sample_params
            Such as ``y`` and ``random_state``.

        Returns
        -------
        SamplesDisplay
        """
        drawn = machine_in(estimator)[0].sample(n_samples, **sample_params)
        rows = drawn[0] if isinstance(drawn, tuple) else drawn
        return cls(rows, image_shape=image_shape, n_columns=n_columns).plot(ax)

    @classmethod
    def from_completion(
        cls,
        estimator: Any,
        X: ArrayLike,
        *,
        image_shape: Shape = None,
        ax: Axes | None = None,
        **complete_params: Any,
    ) -> Self:
        """Plot incomplete rows above the machine's completions of them.

        Parameters
        ----------
        estimator : RBM or BoltzmannMachine
        X : array-like of shape (n_rows, n_pixels)
        image_shape, ax
            As for the class and for ``plot``.
        **complete_params
            Such as ``method`` and ``random_state``.

        Returns
        -------
        SamplesDisplay
        """
        estimator, X = machine_in(estimator, X)
        imputed = as_dense(estimator.complete(X, **complete_params))
        rows = np.vstack([as_floats(with_nan_for_missing(as_dense(X)), "X"), imputed])
        return cls(rows, image_shape=image_shape, n_columns=len(imputed)).plot(ax)
