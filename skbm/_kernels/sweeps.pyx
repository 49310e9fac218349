"""Sequential sweeps along a list of temperatures, for groups of bit-packed chains."""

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
