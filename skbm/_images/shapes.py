"""What "auto" makes of a patch, its dilations and the grid that pools it, for some images."""

import math
from typing import Any

import numpy as np

from skbm._images.geometry import Shape, read_sizes
from skbm._utils.checks import is_auto

_SIGNAL_PATCH = 9  # steps
_MOST_DILATIONS = 8
_IMAGE_GRID = 4  # cells on a side
_BLANK = 0.4  # of the pixels of strokes lie near one end of their range


def read_images(images: np.ndarray) -> tuple[str, tuple[float, float]]:
    """Whether they are "strokes", "photographs" or "signals"; and their zero and their span."""
    _, height, _, n_channels = images.shape
    low = float(images.min())
    high = float(images.max())
    margin = (high - low) / 20
    dark = (images < low + margin).mean()
    light = (images > high - margin).mean()
    upright = low, high - low or 1.0
    if height == 1:
        return "signals", upright
    if max(dark, light) <= _BLANK or n_channels > 1:
        return "photographs", upright
    # Dark strokes on a light ground are turned round.
    return "strokes", (high, low - high) if light > dark else upright


def choose_patch(patch_size: Any, shape: Shape, reading: str) -> Shape:
    if is_auto(patch_size):
        quarters = np.rint(np.divide(shape[:2], 4))
        usual: dict[str, Any] = {
            "strokes": quarters.clip(3, 8),
            "photographs": (2 * quarters).clip(3, 5),
            "signals": (1, _SIGNAL_PATCH),
        }
        height, width = np.minimum(usual[reading], shape[:2])
    else:
        sizes = read_sizes(patch_size, "patch_size", 2)
        height = 1 if reading == "signals" and len(sizes) == 1 else sizes[0]
        width = sizes[-1]
    if height > shape[0] or width > shape[1]:
        raise ValueError(f"patch_size={patch_size!r} does not fit images of shape {shape[:2]}.")
    return int(height), int(width), shape[2]


def choose_dilations(dilations: Any, shape: Shape, patch: Shape, reading: str) -> list[int]:
    """A signal's grow geometrically, up to the one at which a patch spans it."""
    widest = max((shape[1] - 1) // max(patch[1] - 1, 1), 1) if reading == "signals" else 1
    if is_auto(dilations):
        return np.unique(np.geomspace(1, widest, _MOST_DILATIONS).round().astype(int)).tolist()
    chosen = sorted(set(read_sizes(dilations, "dilations", 64)))
    if chosen[-1] > widest:
        raise ValueError(f"dilations can be at most {widest} here; got {dilations!r}.")
    return chosen


def choose_grid(
    pool_shape: Any, shape: Shape, patch: Shape, dilations: list[int], reading: str
) -> tuple[int, int]:
    """The shape of the pooling grid, which has no more cells than a patch has positions."""
    usual = 1 if reading == "signals" else _IMAGE_GRID
    sizes = read_sizes(usual if is_auto(pool_shape) else pool_shape, "pool_shape", 2)
    if reading == "signals":
        return 1, min(math.prod(sizes), math.ceil(shape[1] / dilations[-1]))
    return min(sizes[0], shape[0] - patch[0] + 1), min(sizes[-1], shape[1] - patch[1] + 1)
