"""What shape rows have, as images or signals."""

import math
import warnings
from numbers import Integral
from typing import Any

import numpy as np

from skbm._utils.checks import is_auto
from skbm._utils.matrices import Matrix, as_dense

Shape = tuple[int, int, int]  # height, width and channels; a signal has a height of 1
_SHORTEST_IMAGE = 16  # values; a shorter row can only be a signal
_MOST_CHANNELS = 4  # of an image


def flattened(X: Any) -> tuple[Any, tuple[int, ...] | None]:
    """A row for each image, and the images' shape if they came stacked."""
    X = np.asarray(X) if isinstance(X, list | tuple) else X
    shape: Any = getattr(X, "shape", ())
    if len(shape) <= 2:
        return X, None
    return np.reshape(X, (shape[0], math.prod(shape[1:]))), shape[1:]


def read_sizes(value: Any, name: str, most: int) -> tuple[int, ...]:
    sizes = tuple(np.ravel(np.array(value, object)))
    if not 0 < len(sizes) <= most or not all(isinstance(n, Integral) and int(n) > 0 for n in sizes):
        raise ValueError(f"{name} must be up to {most} positive whole numbers; got {value!r}.")
    return tuple(map(int, sizes))


def check_stack(stacked: tuple[int, ...] | None, shape: Shape) -> None:
    if stacked and [n for n in stacked if n > 1] != [n for n in shape if n > 1]:
        raise ValueError(f"X has images of shape {stacked}, but image_shape is {shape}.")


def _shape_of_stack(sizes: tuple[int, ...]) -> tuple[int, ...]:
    if len(sizes) > 3 or (len(sizes) == 3 and sizes[0] <= _MOST_CHANNELS < sizes[2]):
        raise ValueError(
            f"X has images of shape {sizes}, but channels must come last. Pass "
            "np.moveaxis(X, 1, -1); or for signals, set image_shape=(1, length, channels)."
        )
    if len(sizes) == 2 and 1 < min(sizes) < max(sizes) / 4:
        warnings.warn(
            f"X is read as grey images of shape {sizes}. If it holds signals, put their channels "
            "last and set image_shape=(1, length, channels); if not, set image_shape as well.",
            stacklevel=4,
        )
    return sizes[:1] if sizes[1:] == (1,) else sizes


class _Lags:
    """How far apart the values of some rows are, by how far apart they lie in a row."""

    def __init__(self, rows: Matrix) -> None:
        self.n = n = rows.shape[1]
        self.some = as_dense(rows[:: 1 + rows.shape[0] * n // 2**20]).astype(np.float64)
        sides = ((math.isqrt(n // channels), channels) for channels in (1, 3))
        self.squares = [(side, side, c) for side, c in sides if side * side * c == n]

    def apart(self, lag: int) -> float:
        return float(np.nansum(abs(self.some[:, lag:] - self.some[:, :-lag]))) / (self.n - lag)

    def has_lines(self, line: int) -> bool:
        """Whether a value is more like the one a line below than those half a line off."""
        nearer = line - line // 2
        further = min(line + line // 2, self.n - 1)
        return self.apart(line) < 0.85 * min(self.apart(nearer), self.apart(further))

    def is_square(self) -> bool:
        return any(self.has_lines(width * channels) for _, width, channels in self.squares[:1])

    def is_oblong(self) -> bool:
        widths = range(math.isqrt(self.n // 3) + 1, math.isqrt(5 * self.n))
        return any(self.has_lines(width) for width in widths if self.n % width == 0)


def shows_lines(rows: Matrix) -> bool:
    """Whether flat rows are images."""
    if rows.shape[1] < _SHORTEST_IMAGE:
        return False
    lags = _Lags(rows)
    return lags.is_square() or lags.is_oblong()


def _shape_of_rows(rows: Matrix) -> tuple[int, ...]:
    n = rows.shape[1]
    if n < _SHORTEST_IMAGE:
        return (n,)
    lags = _Lags(rows)
    squares = lags.squares
    apart = lags.apart
    if lags.is_square():
        return squares[0]
    if not lags.is_oblong() and apart(1) < 0.7 * apart(max(math.isqrt(n), 2)):
        return (n,)
    guess = squares[0] if squares and apart(1) > 0.7 * apart(math.isqrt(n)) else (n,)
    if squares or lags.is_oblong():
        warnings.warn(
            f"Rows of {n} values may be images or signals, and are read with image_shape={guess}. "
            f"Set it to (height, width), (height, width, channels), or ({n},) for signals.",
            stacklevel=4,
        )
    return guess


def choose_shape(image_shape: Any, stacked: tuple[int, ...] | None, rows: Matrix) -> Shape:
    if not is_auto(image_shape):
        sizes = read_sizes(image_shape, "image_shape", 3)
    else:
        sizes = _shape_of_stack(stacked) if stacked else _shape_of_rows(rows)
    if math.prod(sizes) != rows.shape[1]:
        raise ValueError(
            f"Rows of {rows.shape[1]} values fit no image of image_shape={image_shape!r}. Pass "
            f"image_shape=(height, width), (height, width, channels), or ({rows.shape[1]},) for "
            "signals."
        )
    shape = (1, sizes[0], 1) if len(sizes) == 1 else (sizes[0], sizes[1], (*sizes, 1)[2])
    check_stack(stacked, shape)
    return shape
