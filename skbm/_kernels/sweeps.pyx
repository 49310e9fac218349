"""Sequential sweeps along a list of temperatures, for groups of bit-packed chains."""

from libc.math cimport INFINITY, exp
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from skbm._kernels.isa cimport GROUP, Graph, Group, Rule, simd

from skbm._kernels.layout import aligned_zeros

cdef enum:
    LANES, SPARSE, DENSE

METHODS = {"lanes": LANES, "sparse": SPARSE, "dense": DENSE}

# In units of the largest weight. Float32 cannot tell colder from T = 0, nor hotter from infinity.
cdef double COLDEST = 1e-30
cdef double HOTTEST = 1e30


cdef class Sweeper:
    """Borrows the arrays of a ``Graph`` for one method of sweeping."""

    cdef Graph graph
    cdef object owner
    cdef int method
    cdef double scale
    cdef bint metropolis, shuffled

    def __init__(self, graph, method="lanes", bint metropolis=False, bint shuffled=False):
        cdef const int64_t[::1] start = graph.start
        cdef const int32_t[::1] index = graph.index
        cdef const double[::1] weights = graph.weights, biases = graph.biases
        cdef const float[::1] scaled_weights = graph.scaled_weights
        cdef const float[::1] scaled_biases = graph.scaled_biases, base = graph.padded_base
        cdef const float[:, ::1] dense
        self.owner = graph
        self.method = METHODS[method]
        self.scale = graph.scale
        self.metropolis = metropolis
        self.shuffled = shuffled
        self.graph = Graph(
            n_units=graph.n_units, stride=graph.stride, start=&start[0], index=&index[0],
            weights=&weights[0], biases=&biases[0], scaled_weights=&scaled_weights[0],
            scaled_biases=&scaled_biases[0], dense=NULL, base=&base[0],
        )
        if self.method == DENSE:
            dense = graph.scaled_matrix
            self.graph.dense = &dense[0, 0]

    cdef void sweep(self, Group *group, double temperature) noexcept nogil:
        cdef Rule rule = Rule(
            temperature=<float>min(temperature / self.scale, HOTTEST),
            # Metropolis would flip every unit at T = infinity, which is no fair coin.
            metropolis=self.metropolis and temperature / self.scale < HOTTEST,
            shuffled=self.shuffled,
        )
        if self.method == LANES:
            simd.sweep_lanes(&self.graph, group, &rule)
        elif self.method == SPARSE:
            simd.sweep_sparse(&self.graph, group, &rule)
        else:
            simd.sweep_dense(&self.graph, group, &rule)

    def energies(self, const uint32_t[:, ::1] on, double[::1] out):
        cdef Py_ssize_t g
        with nogil:
            for g in range(on.shape[0]):
                simd.energies(&self.graph, &on[g, 0], &out[g * GROUP])

    def run(
        self,
        const double[::1] temperatures,
        int64_t n_chains,
        uint32_t[:, ::1] on,                # in and out: (group, unit)
        const uint32_t[:, ::1] movable,
        uint32_t[:, ::1] streams,           # in and out
        const int64_t[::1] slots,           # where to record each sweep, or -1
        double[:, :] energies,              # out, or None: (slot, chain)
        uint32_t[:, :, :] draws,            # out, or None: (slot, group, unit)
    ):
        cdef Py_ssize_t g, t
        cdef Group group
        cdef Rule cold = Rule(temperature=0, metropolis=False, shuffled=self.shuffled)
        cdef bint cached, settled
        cdef float[:, ::1] fields = aligned_zeros(
            0 if self.method == LANES else min(n_chains, GROUP), self.graph.stride
        )
        with nogil:
            for g in range(on.shape[0]):
                group = Group(
                    n_chains=<int>min(n_chains - g * GROUP, GROUP), on=&on[g, 0],
                    movable=&movable[g, 0], rng=&streams[g, 0], fields=&fields[0, 0],
                )
                # Each call starts from fresh fields, which bounds their rounding drift.
                cached = settled = False
                for t in range(temperatures.shape[0]):
                    if temperatures[t] / self.scale < COLDEST:
                        settled = settled or not simd.descend(&self.graph, &group, &cold)
                        cached = False
                    else:
                        if self.method != LANES and not cached:
                            simd.cache_fields(&self.graph, &group)
                        self.sweep(&group, temperatures[t])
                        cached, settled = True, False
                    if slots[t] < 0:
                        continue
                    if energies is not None:
                        simd.energies(&self.graph, group.on, &energies[slots[t], g * GROUP])
                    if draws is not None:
                        memcpy(&draws[slots[t], g, 0], group.on, on.shape[1] * sizeof(uint32_t))

    def temper(
        self,
        const double[::1] betas,            # falling, from the chains' own
        uint32_t[:, :, ::1] on,             # in and out: (group, level, unit)
        const uint32_t[:, ::1] movable,
        uint32_t[:, ::1] streams,           # in and out
        int64_t first_round,
        const int64_t[::1] slots,           # where to record each round, or -1
        uint32_t[:, :, :] draws,            # out, or None: (slot, group, unit)
        double[:, ::1] swaps,               # in and out: (group, pair), summed chances of a swap
    ):
        """A round sweeps every level in lanes, then offers swaps to the even or the odd pairs."""
        cdef Py_ssize_t g, t, level
        cdef Group group
        with nogil:
            for g in range(on.shape[0]):
                group = Group(n_chains=GROUP, on=NULL, movable=&movable[g, 0], rng=&streams[g, 0],
                              fields=NULL)
                for t in range(slots.shape[0]):
                    for level in range(betas.shape[0]):
                        group.on = &on[g, level, 0]
                        self.sweep(&group, 1 / betas[level] if betas[level] else INFINITY)
                    for level in range((first_round + t) % 2, betas.shape[0] - 1, 2):
                        swaps[g, level] += self.swap(&on[g, level, 0], &on[g, level + 1, 0],
                                                     betas[level] - betas[level + 1], group.rng)
                    if draws is not None and slots[t] >= 0:
                        memcpy(&draws[slots[t], g, 0], &on[g, 0, 0], on.shape[2] * sizeof(uint32_t))

    cdef double swap(self, uint32_t *cold, uint32_t *hot, double gap, uint32_t *rng) noexcept nogil:
        """Metropolis: accepts with chance exp(gap * (E_cold - E_hot)). Returns the mean chance."""
        cdef double[GROUP] cold_energy, hot_energy
        cdef float[GROUP] noise
        cdef uint32_t accepted = 0, differ
        cdef double gain, total = 0
        cdef int64_t c, unit
        simd.energies(&self.graph, cold, cold_energy)
        simd.energies(&self.graph, hot, hot_energy)
        simd.exponential_noise(rng, GROUP, noise)
        for c in range(GROUP):
            gain = gap * (cold_energy[c] - hot_energy[c])
            accepted |= <uint32_t>(gain > -noise[c]) << c
            total += exp(min(gain, 0))
        for unit in range(self.graph.n_units):
            differ = (cold[unit] ^ hot[unit]) & accepted
            cold[unit] ^= differ
            hot[unit] ^= differ
        return total / GROUP
