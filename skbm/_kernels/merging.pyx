"""Two states differ in clusters that share no edge, so each cluster can take its better side."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


def merge(const int64_t[::1] start, const int32_t[::1] index, const double[::1] weights,
          const double[::1] biases, signed char[:, ::1] states, const signed char[:, ::1] offers):
    """Each state takes what is no worse from its offer, and then from the offer's mirror image.

    A single state takes from every offer in turn.
    """
    cdef int64_t n = biases.shape[0], pair, first, head, size, k
    cdef int32_t[::1] cluster = np.empty(n + 1, np.int32)
    cdef signed char[::1] waiting = np.empty(n, np.int8), sums = np.empty(n, np.int8)
    cdef signed char *state
    cdef const signed char *offer
    cdef signed char mirror
    cdef int32_t unit, other
    cdef double gain, field
    with nogil:
        for pair in range(2 * offers.shape[0]):
            state = &states[min(pair // 2, states.shape[0] - 1), 0]
            offer, mirror = &offers[pair // 2, 0], pair % 2
            for k in range(n):
                sums[k] = state[k] + (offer[k] ^ mirror)
                waiting[k] = sums[k] & 1
            for first in range(n):
                if not waiting[first]:
                    continue
                cluster[0], waiting[first], head, size, gain = <int32_t>first, 0, 0, 1, 0
                while head < size:
                    unit, field = cluster[head], 0
                    head += 1
                    for k in range(start[unit], start[unit + 1]):
                        other = index[k]
                        field += weights[k] * sums[other]
                        cluster[size] = other  # kept only if it was waiting, with no branch
                        size += waiting[other]
                        waiting[other] = 0
                    # The change of a quadratic is its slope half way.
                    gain += (1 - 2 * state[unit]) * (biases[unit] + field / 2)
                for k in range(size if gain >= 0 else 0):
                    state[cluster[k]] ^= 1
