"""Sequential sweeps along a list of inverse temperatures, for groups of bit-packed chains."""

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from skbm._kernels.isa cimport GROUP, Graph, Group, Rule, simd

from skbm._kernels.layout import aligned_zeros

cdef enum:
    LANES, LANES64, SPARSE, DENSE

KERNELS = {"lanes": LANES, "lanes64": LANES64, "sparse": SPARSE, "dense": DENSE}

# In units of the largest weight. Float32 cannot tell colder from T = 0, nor hotter from infinity.
cdef double EXTREME = 1e30
COLDEST_BETA = EXTREME


cdef class Sweeper:
    """Borrows a graph's arrays, as ``Graph`` in ``vector/kernels.h`` describes them."""

    cdef Graph graph
    cdef tuple arrays

    def __init__(self, const int64_t[::1] start, const int32_t[::1] index,
                 const double[::1] weights, const double[::1] biases,
                 const float[::1] scaled_weights, const float[::1] scaled_biases, double scale,
                 int64_t stride):
        self.arrays = start, index, weights, biases, scaled_weights, scaled_biases
        self.graph = Graph(
            n_units=biases.shape[0], stride=stride, start=&start[0], index=&index[0],
            weights=&weights[0], biases=&biases[0], scaled_weights=&scaled_weights[0],
            scaled_biases=&scaled_biases[0], dense=NULL, scale=scale,
        )

    def energies(self, const uint32_t[:, ::1] on, const float[:, ::1] bases, double[::1] energies,
                 float[::1] base_terms):
        """Writes each lane's energy, and unless ``bases`` is None, its base . s."""
        cdef Py_ssize_t g
        cdef Group group
        with nogil:
            for g in range(on.shape[0]):
                simd.energies(&self.graph, &on[g, 0], &energies[g * GROUP])
                if bases is not None:
                    group.on, group.base = <uint32_t *>&on[g, 0], &bases[g, 0]
                    simd.base_terms(&self.graph, &group, &base_terms[g * GROUP])

    def run(
        self,
        int kernel,
        const float[:, ::1] dense,          # for that kernel, else None
        bint metropolis,
        bint shuffled,
        const double[:, :] betas,           # (sweep, chain), or one column for all the chains
        int64_t n_chains,
        uint32_t[:, ::1] on,                # in and out: (group, unit)
        const uint32_t[:, ::1] movable,
        const float[:, ::1] bases,          # or None: (group, unit and lane)
        uint32_t[:, ::1] streams,           # in and out
        const int64_t[::1] slots,           # or None: where to record each sweep, or -1
        double[:, :] energies,              # out, or None: (slot, chain)
        float[:, :] base_terms,             # the same
        uint32_t[:, :, :] draws,            # out, or None: (slot, group, unit)
    ):
        cdef Py_ssize_t g, t, c, column
        cdef Graph graph = self.graph
        cdef Group group
        cdef Rule rule
        cdef bint cached, settled, caches = kernel == SPARSE or kernel == DENSE
        cdef float[:, ::1] fields = aligned_zeros(min(n_chains, GROUP), graph.stride) if caches else None
        cdef float *cache = NULL
        if caches:
            cache = &fields[0, 0]
        if dense is not None:
            graph.dense = &dense[0, 0]
        with nogil:
            for g in range(on.shape[0]):
                group = Group(
                    n_chains=<int>min(n_chains - g * GROUP, GROUP), on=&on[g, 0],
                    movable=&movable[g, 0], rng=&streams[g, 0],
                    fields=cache, base=NULL,
                )
                if bases is not None:
                    group.base = &bases[g, 0]
                cached = settled = False
                for t in range(betas.shape[0]):
                    if betas.shape[1] == 1 and betas[t, 0] * graph.scale > EXTREME and not shuffled:
                        settled = settled or not simd.descend(&graph, &group)
                        cached = False
                    else:
                        for c in range(GROUP):
                            column = min(g * GROUP + c, betas.shape[1] - 1)
                            rule.temperatures[c] = rule.temperatures[0] if c and not column else (
                                <float>min(1 / (betas[t, column] * graph.scale), EXTREME))
                            rule.base_shares[c] = <float>(1 - betas[t, column])
                        # Metropolis would flip every unit at T = infinity, which is no fair coin.
                        rule.metropolis = metropolis and rule.temperatures[0] < <float>EXTREME
                        if caches and not cached:
                            simd.cache_fields(&graph, &group)
                        if shuffled:
                            simd.sweep_shuffled(&graph, &group, &rule)
                        else:
                            sweep(kernel, &graph, &group, &rule)
                        cached, settled = True, False
                    if slots is None or slots[t] < 0:
                        continue
                    if energies is not None:
                        simd.energies(&graph, group.on, &energies[slots[t], g * GROUP])
                    if base_terms is not None:
                        simd.base_terms(&graph, &group, &base_terms[slots[t], g * GROUP])
                    if draws is not None:
                        memcpy(&draws[slots[t], g, 0], group.on, on.shape[1] * sizeof(uint32_t))


cdef inline void sweep(int kernel, Graph *graph, Group *group, Rule *rule) noexcept nogil:
    if kernel == LANES:
        simd.sweep_lanes(graph, group, rule)
    elif kernel == LANES64:
        simd.sweep_lanes64(graph, group, rule)
    elif kernel == SPARSE:
        simd.sweep_sparse(graph, group, rule)
    else:
        simd.sweep_dense(graph, group, rule)
