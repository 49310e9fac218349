"""Images and signals as patches, and the windows that pool their positions."""

import math

import numpy as np
from scipy import sparse

from skbm._images.geometry import Shape


def scaled(values: np.ndarray, low: float, span: float) -> np.ndarray:
    out = np.subtract(values, low, dtype=np.result_type(values.dtype, np.float32), order="C")
    out /= span
    return out.astype(np.float32, copy=False)


def random_patches(
    images: np.ndarray, patch: Shape, dilation: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Random patches of an (images, rows, columns, channels) array, in its own dtype."""
    reach = patch[0], (patch[1] - 1) * dilation + 1
    every = np.lib.stride_tricks.sliding_window_view(images, reach, (1, 2))[..., ::dilation]
    places = tuple(rng.integers(size, size=count) for size in every.shape[:3])
    return np.moveaxis(every[places], 1, -1).reshape(count, -1)


def interleaved(signals: np.ndarray, length: int, dilation: int) -> np.ndarray:
    """Each signal as an image whose row k has every ``dilation``-th step from step k on.

    A plain patch of that image is a dilated patch of the signal. The ends are drawn out, so that
    every step is the middle of a patch.
    """
    n_steps = signals.shape[2]
    before = (length - 1) * dilation // 2
    n_columns = math.ceil(n_steps / dilation) + length - 1
    steps = np.arange(n_columns * dilation).reshape(n_columns, dilation).T - before
    return signals[:, 0].take(steps, axis=1, mode="clip")


def windows(n_positions: int, n_cells: int, soft: bool) -> sparse.csr_array:
    """Each cell's share of each position. Soft windows overlap, so a small shift changes little."""
    distances = abs(
        (np.arange(n_positions) + 0.5) * n_cells / n_positions - 0.5 - np.arange(n_cells)[:, None]
    )
    shares = (1 - distances).clip(0) if soft else (distances <= 0.5) * 1.0
    return sparse.csr_array(shares / shares.sum(axis=1, keepdims=True))
