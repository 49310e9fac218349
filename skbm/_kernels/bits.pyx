"""Small conversions that training needs on every update, where NumPy's overhead would show."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uintptr_t
from libc.string cimport memcmp

from skbm._kernels.isa cimport GROUP


def address(const uint8_t[::1] buffer):
    return <uintptr_t>&buffer[0]


def same_bytes(const uint8_t[::1] one, const uint8_t[::1] other):
    return one.shape[0] == other.shape[0] and not memcmp(&one[0], &other[0], one.shape[0])


def pack(const uint8_t[:, ::1] bits, uint32_t[:, ::1] words):
    """Sets the (group, unit) words from (chain, unit) values that are each 0 or 1."""
    cdef Py_ssize_t chain, unit
    cdef const uint8_t *row
    cdef uint32_t *out
    with nogil:
        for chain in range(bits.shape[0]):
            row, out = &bits[chain, 0], &words[chain // GROUP, 0]
            for unit in range(bits.shape[1]):
                out[unit] |= <uint32_t>(row[unit] != 0) << chain % GROUP


def unpack(const uint32_t[:, ::1] words, const int64_t[::1] chains, uint8_t[:, ::1] bits):
    cdef Py_ssize_t r, unit, n_units = bits.shape[1]
    cdef const uint32_t *row
    cdef uint8_t *out
    cdef int lane
    with nogil:
        for r in range(bits.shape[0]):
            row, lane, out = &words[chains[r] // GROUP, 0], chains[r] % GROUP, &bits[r, 0]
            for unit in range(n_units):
                out[unit] = row[unit] >> lane & 1


def unpack_columns(const uint32_t[:, ::1] words, float[:, ::1] columns):
    """As (unit, chain), with the groups' spare lanes."""
    cdef Py_ssize_t group, unit, lane
    cdef uint32_t word
    cdef uint32_t[GROUP] masks
    cdef float *out
    with nogil:
        for lane in range(GROUP):
            masks[lane] = 1u << lane
        for unit in range(columns.shape[0]):
            for group in range(words.shape[0]):
                word, out = words[group, unit], &columns[unit, group * GROUP]
                for lane in range(GROUP):
                    out[lane] = word & masks[lane] != 0
