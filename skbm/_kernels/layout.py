"""The array layouts that the vector code expects. ``vector/kernels.h`` explains the sizes."""

import math

import numpy as np
from numpy.typing import DTypeLike

from skbm._kernels import bits as _bits
from skbm._kernels import isa

GROUP, BLOCK, PAD, RNG_WORDS = isa.SIZES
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
    start = -_bits.address(buffer) % _CACHE_LINE
    return buffer[start : start + n_bytes].view(dtype).reshape(shape)


def padded(values: np.ndarray, *shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """An aligned copy of ``values``, filled out to ``shape`` with zeros."""
    out = aligned_zeros(*shape, dtype=dtype)
    out[tuple(map(slice, values.shape))] = values
    return out


def random_words(rng: np.random.Generator, count: int, width: int) -> np.ndarray:
    return rng.bit_generator.random_raw((count, width // 2)).view(np.uint32)


def new_streams(rng: np.random.Generator, count: int) -> np.ndarray:
    """The states of ``count`` independent vector generators."""
    return random_words(rng, count, RNG_WORDS)


def pack(bits: np.ndarray) -> np.ndarray:
    """(chain, unit) booleans as (group, unit) words: bit c is the group's chain c."""
    words = np.zeros((-(-len(bits) // GROUP), word_width(bits.shape[1])), np.uint32)
    _bits.pack(np.ascontiguousarray(bits, bool).view(np.uint8), words)
    return words


def unpack(words: np.ndarray, chains: np.ndarray, n_units: int) -> np.ndarray:
    """Some chains of (group, unit) words, as (chain, unit) int8."""
    bits = np.empty((len(chains), n_units), np.uint8)
    _bits.unpack(words, np.ascontiguousarray(chains, np.int64), bits)
    return bits.view(np.int8)


def unpack_columns(words: np.ndarray, n_units: int) -> np.ndarray:
    """(group, unit) words as (unit, chain) float32, with the groups' spare lanes."""
    columns = np.empty((n_units, len(words) * GROUP), np.float32)
    _bits.unpack_columns(words, columns)
    return columns
