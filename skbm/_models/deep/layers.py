"""Where each layer lies on the two sides of the restricted machine. Layer 0 is the visible one."""

from itertools import pairwise

import numpy as np


class Layers:
    def __init__(self, sizes: list[int]) -> None:
        self.sizes = sizes
        self.places = [
            slice(sum(sizes[k % 2 : k : 2]), sum(sizes[k % 2 : k + 1 : 2]))
            for k in range(len(sizes))
        ]
        self.shape = sum(sizes[::2]), sum(sizes[1::2])

    def join(self, vectors: list[np.ndarray]) -> np.ndarray:
        """A value for each unit: the even layers', then the odd ones'."""
        return np.concatenate(vectors[::2] + vectors[1::2], axis=-1)

    def split(self, joined: np.ndarray) -> list[np.ndarray]:
        sides = np.split(joined, [self.shape[0]], axis=-1)
        return [sides[k % 2][..., place] for k, place in enumerate(self.places)]

    def blocks(self, matrix: np.ndarray) -> list[np.ndarray]:
        """Views of the weights from each layer up to the next."""
        return [
            matrix[upper, lower].T if k % 2 else matrix[lower, upper]
            for k, (lower, upper) in enumerate(pairwise(self.places))
        ]

    def matrix(self, blocks: list[np.ndarray]) -> np.ndarray:
        matrix = np.zeros(self.shape)
        for view, block in zip(self.blocks(matrix), blocks, strict=True):
            view[:] = block
        return matrix

    def reaches(self) -> np.ndarray:
        """The range of the odd side that each unit of an even layer connects to."""
        last = len(self.sizes) - 1
        ends = [
            (self.places[max(k - 1, 1)].start, self.places[k + 1 if k < last else k - 1].stop)
            for k in range(0, last + 1, 2)
        ]
        return np.repeat(ends, self.sizes[::2], axis=0).astype(np.int32)

    def bottom_up(self) -> np.ndarray:
        """The hidden units' places, with the layers in order."""
        return np.concatenate(self.split(np.arange(sum(self.sizes)))[1:]) - self.sizes[0]
