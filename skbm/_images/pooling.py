"""Applies filters at every position of images or signals, in tasks short enough for Ctrl-C."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from skbm._images import patches
from skbm._images.geometry import Shape
from skbm._kernels.patches import Pooler
from skbm._utils.checks import check_size
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import SERIAL, Workers, per_task, slices

_CELLS_IN_A_TASK = 2**18


class Pooling(NamedTuple):
    layers: dict[int, tuple[np.ndarray, np.ndarray]]  # by dilation: (value, filter) weights, biases
    image_shape: Shape
    patch_shape: Shape
    grid: tuple[int, ...]
    scale: tuple[float, float]  # what is 0, and how far from it 1 is
    floor: float
    is_signal: bool  # whose ends are padded
    activation: str
    pooling: str

    def _positions(self, dilation: int) -> tuple[int, int]:
        height, width, _ = self.image_shape
        patch = self.patch_shape
        if self.is_signal:
            return dilation, math.ceil(width / dilation)
        return height - patch[0] + 1, width - patch[1] + 1

    def _pooler(self, dilation: int) -> Pooler:
        weights, biases = self.layers[dilation]
        largest = self.pooling == "max"
        sizes = zip(self._positions(dilation), self.grid, strict=True)
        windows = [
            patches.windows(
                n_positions, n_cells, not largest and (n_cells > 1 or not self.is_signal)
            )
            for n_positions, n_cells in sizes
        ]
        return Pooler(
            weights.T, biases, self.patch_shape, windows, self.floor, largest, self.activation
        )

    def _add_band(self, pooler: Pooler, images: np.ndarray, out: np.ndarray, lines: slice) -> None:
        band = patches.scaled(
            images[:, lines.start : lines.stop + self.patch_shape[0] - 1], *self.scale
        )
        pooler.run(band.reshape(*band.shape[:2], -1), lines.start, out)

    @property
    def _weights_shape(self) -> tuple[int, ...]:
        weights, _ = next(iter(self.layers.values()))
        return weights.shape

    @property
    def _position_cost(self) -> float:
        n_values, n_filters = self._weights_shape
        return (n_values + 8) * n_filters / 8

    def _pool_at(self, dilation: int, pooler: Pooler, images: np.ndarray) -> np.ndarray:
        if self.is_signal:
            images = patches.interleaved(images, self.patch_shape[1], dilation)
        _, n_filters = self._weights_shape
        pooled = np.zeros((len(images), *self.grid, n_filters), np.float32)
        n_lines, n_columns = self._positions(dilation)
        line_cost = len(images) * n_columns * self._position_cost
        bands = slices(n_lines, per_task(line_cost, n_lines))
        SERIAL.map(partial(self._add_band, pooler, images, pooled), bands)
        return (np.sqrt(pooled) if self.pooling == "auto" else pooled).reshape(len(images), -1)

    def pool(self, rows: Matrix, dtype: DTypeLike, workers: Workers) -> np.ndarray:
        """Each row's features, by dilation, cell and filter. Large images go a band at a time."""
        _, n_filters = self._weights_shape
        shape = rows.shape[0], len(self.layers), math.prod(self.grid) * n_filters
        n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        check_size(n_bytes, f"The features of {shape[0]:,} images", "Pass them in parts.")
        out = np.empty(shape, dtype)
        poolers = {d: self._pooler(d) for d in self.layers}

        def pool_part(part: slice) -> None:
            images = as_dense(rows[part]).reshape(-1, *self.image_shape)
            for k, (dilation, pooler) in enumerate(poolers.items()):
                out[part, k] = self._pool_at(dilation, pooler, images)

        most = 1 + _CELLS_IN_A_TASK // (rows.shape[1] + shape[2])
        image_cost = rows.shape[1] / self.image_shape[2] * self._position_cost
        workers.map(pool_part, slices(len(out), per_task(image_cost, most)))
        return out.reshape(len(out), -1)
