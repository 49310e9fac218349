"""Applies filters at every position of images or signals, in tasks short enough for Ctrl-C."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from skbm._images import patches
from skbm._images.geometry import Shape
from skbm._kernels.patches import Pooler
from skbm._utils.checks import Matrix, as_dense, check_size
from skbm._utils.threads import SERIAL, Workers, per_task, slices

_CELLS_IN_A_TASK = 2**18


class Pooling(NamedTuple):
    layers: dict[int, tuple[np.ndarray, np.ndarray]]  # by dilation: (value, filter) weights, biases
    image_shape: Shape
    patch_shape: Shape
    grid: tuple[int, ...]
    scale: tuple[float, float]  # what is 0, and how far from it 1 is
    floor: float
    pads: bool  # a signal's ends
    activation: str
    pooling: str

    def _positions(self, dilation: int) -> tuple[int, int]:
        (height, width, _) = self.image_shape
        patch = self.patch_shape
        return (
            (dilation, -(-width // dilation))
            if self.pads
            else (height - patch[0] + 1, width - patch[1] + 1)
        )

    def _pooler(self, dilation: int) -> Pooler:
        (weights, biases) = self.layers[dilation]
        largest = self.pooling == "max"
        sizes = zip(self._positions(dilation), self.grid, strict=True)
        windows = [
            patches.windows(*each, soft=not largest and (each[1] > 1 or not self.pads))
            for each in sizes
        ]
        return Pooler(
            weights.T, biases, self.patch_shape, windows, self.floor, largest, self.activation
        )

    def _add_band(self, pooler: Pooler, images: np.ndarray, out: np.ndarray, lines: slice) -> None:
        band = patches.scaled(
            images[:, lines.start : lines.stop + self.patch_shape[0] - 1], *self.scale
        )
        pooler.run(band.reshape(*band.shape[:2], -1), lines.start, out)

    def pool(self, rows: Matrix, dtype: DTypeLike, workers: Workers) -> np.ndarray:
        """By (row; dilation, cell and filter). A large image is converted a band at a time."""
        n_values, n_filters = next(iter(self.layers.values()))[0].shape
        shape = rows.shape[0], len(self.layers), math.prod(self.grid) * n_filters
        n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        check_size(n_bytes, f"The features of {shape[0]:,} images", "Pass them in parts.")
        out = np.empty(shape, dtype)
        poolers = {d: self._pooler(d) for d in self.layers}
        position_cost = (n_values + 8) * n_filters / 8

        def fill(part: slice) -> None:
            images = as_dense(rows[part]).reshape(-1, *self.image_shape)
            for k, (dilation, pooler) in enumerate(poolers.items()):
                some = (
                    patches.interleaved(images, self.patch_shape[1], dilation)
                    if self.pads
                    else images
                )
                pooled = np.zeros((len(some), *self.grid, n_filters), np.float32)
                n_lines, n_columns = self._positions(dilation)
                bands = slices(n_lines, per_task(len(some) * n_columns * position_cost, n_lines))
                SERIAL.map(partial(self._add_band, pooler, some, pooled), bands)
                out[part, k] = (np.sqrt(pooled) if self.pooling == "auto" else pooled).reshape(
                    len(some), -1
                )

        most = 1 + _CELLS_IN_A_TASK // (rows.shape[1] + shape[2])
        workers.map(
            fill,
            slices(len(out), per_task(rows.shape[1] / self.image_shape[2] * position_cost, most)),
        )
        return out.reshape(len(out), -1)
