"""A graph whose weights are whole multiples of one step, for ``vector/narrow.h``."""

from libc.math cimport copysign, fabs
from libc.stdint cimport int16_t

from skbm._kernels.isa cimport BLOCK, BUNDLE_BYTES, EDGE_RUN, GROUP, WIDE, Group, Rule, simd

import numpy as np

from skbm._kernels.layout import aligned_zeros, round_up

cdef int64_t LEAST_NOISE = 256  # in a pool, so that the chains of a small graph share little


def _next_prime(n):
    while any(n % factor == 0 for factor in range(2, int(n**0.5) + 1)):
        n += 1
    return n


cdef inline int32_t nearest(double x) noexcept nogil:
    return <int32_t>(x + copysign(0.5, x))


def field_reach(const int64_t[::1] start, const double[::1] weights, const double[::1] biases):
    """The largest size that any unit's field can have."""
    cdef int64_t unit, k
    cdef double total, size, most = 0
    for unit in range(biases.shape[0]):
        total = size = 0
        for k in range(start[unit], start[unit + 1]):
            total, size = total + weights[k], size + fabs(weights[k])
        most = max(most, fabs(biases[unit] + total / 2) + size / 2)
    return most


def largest_rest(const double[::1] values, double step, double enough):
    """The most that rounding to the step takes from a value; or the first to pass ``enough``."""
    cdef int64_t k
    cdef double most = 0
    for k in range(values.shape[0]):
        most = max(most, fabs(values[k] - step * nearest(values[k] / step)))
        if most > enough:
            break
    return most


cdef class NarrowGraph:
    """It takes the pattern of a CSR matrix. The owner chooses a step at which no field wraps."""

    def __init__(self, const int64_t[::1] start, const int32_t[::1] index, int n_bits,
                 bint shares_noise=False):
        self.shares_noise = shares_noise
        n_units, degrees = start.shape[0] - 1, np.diff(start)
        assert n_bits in (8, 16) and n_units * BUNDLE_BYTES < 2**31
        self.n_bits, self.n_groups, self.entries = n_bits, 8 * BUNDLE_BYTES // n_bits // GROUP, start
        self.start = padded = np.append(0, (-(-degrees // EDGE_RUN) * EDGE_RUN).cumsum())
        self.offsets = offsets = np.zeros(padded[n_units] + 1, np.int32)
        cdef int64_t unit, k
        for unit in range(start.shape[0] - 1):
            for k in range(start[unit + 1] - start[unit]):
                self.offsets[self.start[unit] + k] = index[start[unit] + k] * BUNDLE_BYTES
        self.weights, self.biases = np.zeros_like(offsets), np.zeros(n_units, np.int32)
        self.graph = Narrow(
            n_units=n_units, start=&self.start[0], offsets=&self.offsets[0], weights=&self.weights[0],
            biases=&self.biases[0], n_noise=_next_prime(max(n_units, LEAST_NOISE)), dense=NULL,
            stride=round_up(n_units, BLOCK) | WIDE,
        )

    cdef void round_unit(self, int64_t unit, const double *weights, double bias) noexcept nogil:
        """The bias takes up half of the weights' errors, which keeps the symmetry of spins."""
        cdef int64_t k, n = self.entries[unit + 1] - self.entries[unit]
        cdef int32_t whole, mask = (1 << self.n_bits) - 1, total = 0
        cdef uint32_t copies = 0x01010101 if self.n_bits == 8 else 0x00010001
        cdef int32_t *out = &self.weights[self.start[unit]]
        cdef double per_step = 1 / self.step, exact = 0
        for k in range(n):
            whole = nearest(weights[k] * per_step)
            exact, total = exact + weights[k], total + whole
            out[k] = <uint32_t>(whole & mask) * copies
        self.biases[unit] = <uint32_t>(nearest((bias + exact / 2) * per_step - total / 2.0) & mask) * copies

    def round(self, const double[::1] weights, const double[::1] biases, double step, bint dense):
        cdef int64_t unit, k
        self.step = step
        for unit in range(self.graph.n_units):
            self.round_unit(unit, &weights[self.entries[unit]], biases[unit])
        if not dense:
            return
        assert self.n_bits == 16
        self.dense = aligned_zeros(self.graph.n_units, self.graph.stride, dtype=np.int16)
        cdef int16_t[:, ::1] rows = self.dense
        self.graph.dense = &rows[0, 0]
        for unit in range(self.graph.n_units):
            for k in range(self.entries[unit + 1] - self.entries[unit]):
                rows[unit, self.offsets[self.start[unit] + k] // BUNDLE_BYTES] = (
                    <int16_t>self.weights[self.start[unit] + k])

    def new_memory(self):
        """For one thread's ``bundle``."""
        size = (self.graph.n_units + 2) * BUNDLE_BYTES + 2 * self.graph.n_noise
        return aligned_zeros(size, dtype=np.int8)

    cdef Bundle bundle(self, char *memory, uint32_t *on, const uint32_t *movable,
                       uint32_t *rng) noexcept nogil:
        cdef Bundle bundle
        bundle.on[0], bundle.on[1], bundle.movable[0], bundle.movable[1] = on, NULL, movable, NULL
        bundle.rng, bundle.states = rng, memory
        bundle.pool = memory + self.graph.n_units * BUNDLE_BYTES if self.shares_noise else NULL
        return bundle

    cdef void spread(self, Bundle *bundle) noexcept nogil:
        (simd.spread_bits8 if self.n_bits == 8 else simd.spread_bits16)(&self.graph, bundle)

    cdef void sweep(self, Bundle *bundle, double beta, bint metropolis) noexcept nogil:
        (simd.sweep_narrow8 if self.n_bits == 8 else simd.sweep_narrow16)(
            &self.graph, bundle, <float>(1 / (beta * self.step)), metropolis)

    cdef void gather(self, Bundle *bundle) noexcept nogil:
        (simd.gather_bits8 if self.n_bits == 8 else simd.gather_bits16)(&self.graph, bundle)

    def run(self, bint metropolis, const double[::1] betas, int64_t n_chains, uint32_t[:, ::1] on,
            const uint32_t[:, ::1] movable, bint clamped, uint32_t[:, ::1] streams):
        """Sweeps ``n_groups`` groups, or the last one alone, at betas above 0 and below infinity."""
        if self.dense is not None:
            return self._run_dense(metropolis, betas, n_chains, on, movable, streams)
        cdef signed char[::1] memory = self.new_memory()
        cdef Bundle bundle = self.bundle(<char *>&memory[0], &on[0, 0], NULL, &streams[0, 0])
        cdef int64_t g, t
        assert on.shape[0] <= self.n_groups
        for g in range(on.shape[0]):
            bundle.on[g] = &on[g, 0]
            if clamped:
                bundle.movable[g] = &movable[g, 0]
        with nogil:
            self.spread(&bundle)
            for t in range(betas.shape[0]):
                self.sweep(&bundle, betas[t], metropolis)
            self.gather(&bundle)

    def _run_dense(self, bint metropolis, const double[::1] betas, int64_t n_chains,
                   uint32_t[:, ::1] on, const uint32_t[:, ::1] movable, uint32_t[:, ::1] streams):
        cdef int16_t[:, ::1] fields = aligned_zeros(GROUP, self.graph.stride, dtype=np.int16)
        cdef Group group = Group(n_chains=<int>min(n_chains, GROUP), on=&on[0, 0], movable=&movable[0, 0],
                                 rng=&streams[0, 0], fields=<float *>&fields[0, 0], base=NULL)
        cdef Rule rule
        cdef int64_t t, c
        rule.metropolis = metropolis
        with nogil:
            simd.cache_fields16(&self.graph, &group)
            for t in range(betas.shape[0]):
                for c in range(GROUP):
                    rule.temperatures[c] = <float>(1 / (betas[t] * self.step))
                simd.sweep_dense16(&self.graph, &group, &rule)
