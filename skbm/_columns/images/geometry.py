"""Rows as images, images as patches, and the windows that pool positions."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from skbm._utils.checks import Matrix, as_dense

Shape = tuple[int, int, int]  # height, width and channels; a signal has a height of 1
_SHORTEST_IMAGE = 16  # values; a shorter row can only be a signal


def flattened(X: Any) -> tuple[Any, tuple[int, ...] | None]:
    """A row for each image, and the images' shape if they came stacked."""
    X = np.asarray(X) if isinstance(X, list | tuple) else X
    shape: Any = getattr(X, "shape", ())
    return (
        (np.reshape(X, (shape[0], math.prod(shape[1:]))), shape[1:])
        if len(shape) > 2
        else (X, None)
    )


def read_sizes(value: Any, name: str, lengths: tuple[int, ...]) -> tuple[int, ...]:
    sizes = tuple(np.ravel(np.array(value, object)))
    if len(sizes) not in lengths or not all(
        isinstance(size, Integral) and int(size) > 0 for size in sizes
    ):
        raise ValueError(
            f"{name} must be up to {max(lengths)} positive whole numbers; got {value!r}."
        )
    return tuple(map(int, sizes))


def choose_shape(image_shape: Any, stacked: tuple[int, ...] | None, n_values: int) -> Shape:
    if not (isinstance(image_shape, str) and image_shape == "auto"):
        sizes = read_sizes(image_shape, "image_shape", (1, 2, 3))
    elif stacked:
        sizes = stacked
        if len(sizes) > 3 or (len(sizes) == 3 and sizes[0] <= 4 < sizes[2] and sizes[0] > 1):
            raise ValueError(
                f"X has images of shape {stacked}, but channels must come last. Pass "
                "np.moveaxis(X, 1, -1), or set image_shape."
            )
    elif n_values < _SHORTEST_IMAGE:
        sizes = (n_values,)
    elif (side := math.isqrt(n_values)) ** 2 == n_values:
        sizes = side, side
    elif 3 * (side := math.isqrt(n_values // 3)) ** 2 == n_values:
        sizes = side, side, 3
    else:
        sizes = ()
    if not sizes or math.prod(sizes) != n_values:
        raise ValueError(
            f"Rows of {n_values} values fit no image of image_shape={image_shape!r}. Pass "
            f"image_shape=(height, width), (height, width, channels), or ({n_values},) for signals."
        )
    return (1, sizes[0], 1) if len(sizes) == 1 else (sizes[0], sizes[1], (*sizes, 1)[2])


def as_images(rows: Matrix, shape: Shape, low: float, span: float) -> np.ndarray:
    """Float32 (image, row, column and channel), scaled."""
    images = np.ascontiguousarray((as_dense(rows) - np.float64(low)) / span, np.float32)
    return images.reshape(-1, shape[0], shape[1] * shape[2])


def random_patches(
    images: np.ndarray, patch: Shape, count: int, rng: np.random.Generator
) -> np.ndarray:
    span = patch[1] * patch[2]
    every = np.lib.stride_tricks.sliding_window_view(images, (patch[0], span), (1, 2))[
        :, :, :: patch[2]
    ]
    places = tuple(rng.integers(size, size=count) for size in every.shape[:3])
    return every[places].reshape(count, -1)


def windows(n_positions: int, n_cells: int, soft: bool) -> sparse.csr_array:
    """Each cell's share of each position. Soft windows overlap, so a small shift changes little."""
    distances = abs(
        (np.arange(n_positions) + 0.5) * n_cells / n_positions - 0.5 - np.arange(n_cells)[:, None]
    )
    shares = (1 - distances).clip(0) if soft else (distances <= 0.5) * 1.0
    return sparse.csr_array(shares / shares.sum(axis=1, keepdims=True))
