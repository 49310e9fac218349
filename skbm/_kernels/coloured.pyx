"""A rounded graph with its units in order of colour, for ``vector/coloured.h``.

Each colour is padded to whole vectors, so a unit has a place as well as a number.
"""

from libc.stdint cimport int16_t, int32_t, int64_t, uint32_t

from skbm._kernels.isa cimport BUNDLE_BYTES, GROUP, WIDE, ColouredChain, Colouring, simd
from skbm._kernels.rounded cimport NarrowGraph

import numpy as np

from skbm._kernels.layout import aligned_zeros


cdef object greedy_colours(NarrowGraph narrow):
    """Each unit takes the first colour that none of its earlier neighbours has."""
    cdef int64_t n_units = narrow.graph.n_units, unit, k, other
    cdef int32_t colour
    cdef int32_t[::1] colours = np.zeros(n_units, np.int32)
    cdef int64_t[::1] barred_for = np.full(n_units + 1, -1, np.int64)
    for unit in range(n_units):
        for k in range(narrow.entries[unit + 1] - narrow.entries[unit]):
            other = narrow.offsets[narrow.start[unit] + k] // BUNDLE_BYTES
            if other < unit:
                barred_for[colours[other]] = unit
        colour = 0
        while barred_for[colour] == unit:
            colour += 1
        colours[unit] = colour
    return np.asarray(colours)


cdef class ColouredGraph:
    """It copies the weights of a ``narrow`` graph of 16 bits."""

    cdef Colouring graph
    cdef readonly double step
    cdef int64_t n_places
    cdef int64_t[::1] bounds, places
    cdef int32_t[::1] start, others, weights, biases

    def __init__(self, NarrowGraph narrow):
        assert narrow.n_bits == 16
        colours, run_lengths = greedy_colours(narrow), np.diff(narrow.start)
        sizes = np.bincount(colours)
        spare = -sizes % WIDE
        self.bounds = np.append(0, (sizes + spare).cumsum()).astype(np.int64)
        self.n_places, self.step = self.bounds[len(sizes)], narrow.step

        # Neighbouring flips with as many edges let the processor predict their loops.
        order = np.lexsort((run_lengths, colours))
        places = np.empty(len(order), np.int64)
        places[order] = np.arange(len(order)) + (spare.cumsum() - spare)[colours[order]]
        lengths = np.zeros(self.n_places + 1, np.int32)
        lengths[places + 1] = run_lengths
        self.places, self.start = places, lengths.cumsum(dtype=np.int32)
        self.others, self.weights = np.zeros((2, self.start[self.n_places] + 1), np.int32)
        self.biases = np.zeros(self.n_places, np.int32)
        self.copy_edges(narrow)
        self.graph = Colouring(n_colours=len(sizes), bounds=&self.bounds[0], start=&self.start[0],
                               others=&self.others[0], weights=&self.weights[0])

    cdef void copy_edges(self, NarrowGraph narrow) noexcept:
        cdef int64_t unit, place, k, edge
        for unit in range(self.places.shape[0]):
            place = self.places[unit]
            self.biases[place] = <int16_t>narrow.biases[unit]
            for k in range(narrow.start[unit + 1] - narrow.start[unit]):
                edge = narrow.start[unit] + k
                self.weights[self.start[place] + k] = <int16_t>narrow.weights[edge]
                # Padding adds zero to the unit itself, so that no one field holds up every flip.
                self.others[self.start[place] + k] = <int32_t>(
                    self.places[narrow.offsets[edge] // BUNDLE_BYTES] if narrow.weights[edge] else place)

    cdef void load(self, ColouredChain chain, const uint32_t *on, const uint32_t *movable,
                   int64_t c) noexcept nogil:
        cdef int64_t unit, place, edge
        for unit in range(self.places.shape[0]):
            place = self.places[unit]
            chain.states[place] = -<int32_t>(on[unit] >> c & 1)
            chain.movable[place] = -<int32_t>(movable[unit] >> c & 1)
            chain.fields[place] += self.biases[place]
            if chain.states[place]:
                for edge in range(self.start[place], self.start[place + 1]):
                    chain.fields[self.others[edge]] += self.weights[edge]

    cdef void store(self, ColouredChain chain, uint32_t *on, int64_t c) noexcept nogil:
        cdef int64_t unit
        for unit in range(self.places.shape[0]):
            on[unit] ^= (on[unit] ^ chain.states[self.places[unit]]) & <uint32_t>1 << c

    def run(self, bint metropolis, const double[::1] betas, int64_t n_chains, uint32_t[::1] on,
            const uint32_t[::1] movable, uint32_t[::1] stream):
        """Sweeps the first chains of one group, at betas above 0 and below infinity."""
        cdef int32_t[:, :, ::1] memory = aligned_zeros(n_chains, 3, self.n_places, dtype=np.int32)
        cdef ColouredChain[GROUP] chains
        cdef int64_t t, c
        assert n_chains <= GROUP
        with nogil:
            for c in range(n_chains):
                chains[c] = ColouredChain(&memory[c, 0, 0], &memory[c, 1, 0], &memory[c, 2, 0])
                self.load(chains[c], &on[0], &movable[0], c)
            for t in range(betas.shape[0]):
                for c in range(n_chains):
                    simd.sweep_coloured(&self.graph, &chains[c], &stream[0],
                                        <float>(1 / (betas[t] * self.step)), metropolis)
            for c in range(n_chains):
                self.store(chains[c], &on[0], c)
