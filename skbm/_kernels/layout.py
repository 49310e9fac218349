"""The array layouts that the vector code expects. The constants mirror ``vector/kernels.h``."""

import math

import numpy as np
from numpy.typing import DTypeLike

GROUP = 32
BLOCK = 64
PAD = 16
RNG_WORDS = 64
_CACHE_LINE = 64


def round_up(n: int, multiple: int = PAD) -> int:
    return -(-n // multiple) * multiple


def word_width(n_units: int) -> int:
    return round_up(max(n_units, 1), BLOCK)


def row_stride(n: int) -> int:
    """An odd number of cache lines, so that a tile of columns spreads over every cache set."""
    return round_up(n) | PAD


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE
    return buffer[start : start + n_bytes].view(dtype).reshape(shape)


def padded(values: np.ndarray, *shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """An aligned copy of ``values``, filled out to ``shape`` with zeros."""
    out = aligned_zeros(*shape, dtype=dtype)
    out[tuple(map(slice, values.shape))] = values
    return out


def new_streams(rng: np.random.Generator, count: int) -> np.ndarray:
    """The states of ``count`` independent vector generators."""
    return rng.integers(2**32, size=(count, RNG_WORDS), dtype=np.uint32)


def pack(bits: np.ndarray) -> np.ndarray:
    """(chain, unit) booleans as (group, unit) words: bit c is the group's chain c."""
    n_chains, n_units = bits.shape
    octets = np.zeros((n_units, round_up(n_chains, GROUP) // 8), np.uint8)
    octets[:, : -(-n_chains // 8)] = np.packbits(
        np.ascontiguousarray(bits.T), axis=1, bitorder="little"
    )
    words = np.zeros((octets.shape[1] // 4, word_width(n_units)), np.uint32)
    words[:, :n_units] = octets.view("<u4").T
    return words


def unpack_columns(words: np.ndarray, n_units: int) -> np.ndarray:
    """(..., group, unit) words as (..., unit, chain) uint8, with the groups' spare lanes."""
    by_unit = words[..., :n_units].swapaxes(-1, -2).astype("<u4", order="C")
    return np.unpackbits(by_unit.view(np.uint8), axis=-1, bitorder="little")


def unpack(words: np.ndarray, n_chains: int, n_units: int) -> np.ndarray:
    """(..., group, unit) words as (..., chain, unit) int8."""
    columns = unpack_columns(words, n_units)[..., :n_chains]
    return np.ascontiguousarray(columns.swapaxes(-1, -2)).view(np.int8)
