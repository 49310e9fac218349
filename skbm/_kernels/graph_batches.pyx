"""The minibatch loop of a machine of any connectivity. A batch has four phases:

1. sweep each group of clamped rows and of free chains, and write its states, less the means m;
2. step each strip of edges along sum_r c_r (s_ri - m_i)(s_rj - m_j), where the shares c_r are
   positive for data and negative for chains;
3. step each strip of biases, which also undo what the centred step implies, and copy the weights
   to where the sweeps read them;
4. move the hidden units' means.
"""

from libc.math cimport ceil, exp2, fabs, isnan, log2
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from skbm._kernels.isa cimport GROUP, PAD, Bundle, Graph, Group, Rule, Step, simd
from skbm._kernels.phases cimport Phases
from skbm._kernels.rounded cimport NarrowGraph

import numpy as np

from skbm._kernels.layout import aligned_zeros, word_width

cdef enum:
    EDGE_STRIP = 256 * PAD
    UNIT_STRIP = 4 * PAD

cdef double ROOM = 32  # for a field to grow within a block
cdef double COARSEST_STEP = 2**-6  # as for a restricted machine


cdef class Memory:
    cdef uint32_t[:, ::1] words  # on and movable
    cdef signed char[::1] lanes


cdef class GraphLoop(Phases):
    """It steps ``weights``, ``biases`` and ``means`` in place, and copies them to the CSR arrays.

    ``narrow`` has the same pattern, or is None. It sweeps whenever no field can wrap.
    """

    cdef const int64_t[::1] start
    cdef const int32_t[::1] index, numbers, first, second
    cdef double[::1] entries, exact_biases, reaches
    cdef float[::1] weights, biases, means, entries32, steps, bias_slopes, data_means
    cdef float[:, ::1] weight_moments, bias_moments, states, weighted
    cdef NarrowGraph narrow
    cdef Graph graph
    cdef Step step
    cdef float mean_update
    cdef int64_t n_visible, n_units
    cdef bint couples_hidden, given, from_noise

    # The batches in hand.
    cdef const int64_t[::1] bounds
    cdef const float[:, ::1] values
    cdef float[:, ::1] imputed
    cdef const float[::1] shares, chain_shares, rates
    cdef const double[::1] clamped_betas, free_betas
    cdef const uint32_t[:, ::1] coins
    cdef uint32_t[:, ::1] on, streams, clamped_streams

    def __init__(self, graph_arrays, edge_arrays, parameters, NarrowGraph narrow, int64_t n_visible,
                 float mean_update, bint adam, float l1, float l2):
        self.start, self.index, self.entries, self.exact_biases = graph_arrays
        self.first, self.second, self.numbers = edge_arrays
        self.weights, self.weight_moments, self.biases, self.bias_moments, self.means = parameters
        self.narrow, self.n_visible, self.n_units = narrow, n_visible, self.start.shape[0] - 1
        self.couples_hidden = (np.asarray(self.first) >= n_visible).any()
        self.step, self.mean_update = Step(adam=adam, rate=0, l1=l1, l2=l2), mean_update
        self.entries32, self.steps = aligned_zeros(len(self.index) + 1), aligned_zeros(len(self.weights))
        self.bias_slopes, self.data_means = aligned_zeros(2, len(self.biases))
        self.reaches = np.zeros((self.n_units - 1) // UNIT_STRIP + 1)
        self.states = self.weighted = aligned_zeros(0, 0)
        self.graph.n_units, self.graph.start, self.graph.index = self.n_units, &self.start[0], &self.index[0]
        self.graph.scaled_weights, self.graph.scaled_biases = &self.entries32[0], &self.biases[0]
        if narrow is not None:
            narrow.step = COARSEST_STEP
        self.publish_all()

    cdef publish_all(self):
        for strip in range(self.reaches.shape[0]):
            self.publish(strip)

    def rescale(self):
        """Chooses the step of the narrow weights for the weights as they stand."""
        cdef double step = exp2(ceil(log2((np.max(self.reaches) + ROOM) / 2**15)))
        if self.narrow is not None and self.narrow.step != min(step, COARSEST_STEP):
            self.narrow.step = min(step, COARSEST_STEP)
            self.publish_all()

    def load(self, batches, const float[::1] rates, chains, betas, bint from_noise,
             const uint32_t[:, ::1] coins, uint32_t[:, ::1] clamped_streams):
        """``coins`` has random words for each batch and group: the clamped ones, then the free."""
        self.bounds, self.values, self.imputed, self.shares = batches
        self.on, self.streams, self.chain_shares = chains
        self.clamped_betas, self.free_betas = betas
        self.rates, self.from_noise, self.coins = rates, from_noise, coins
        self.clamped_streams, self.given = clamped_streams, False
        n_groups = clamped_streams.shape[0] + self.on.shape[0]
        assert np.diff(self.bounds).max() <= GROUP * clamped_streams.shape[0]
        assert coins.shape[0] == n_groups * rates.shape[0] and coins.shape[1] >= self.n_units
        if self.states.shape[1] != GROUP * n_groups:
            self.states, self.weighted = aligned_zeros(2, self.n_units, GROUP * n_groups)
        self.queue_steps(n_groups, (len(self.index) + self.n_units) * (len(self.clamped_betas) + 1))

    def load_gradient(self, edges, biases, data_means, const float[::1] rates):
        """Queues one step along a centred gradient that was found some other way."""
        np.asarray(self.steps)[: len(edges)] = edges
        np.asarray(self.bias_slopes)[: self.n_units] = biases
        np.asarray(self.data_means)[: self.n_units] = data_means
        self.rates, self.given = rates, True
        self.queue_steps(0, EDGE_STRIP)

    cdef queue_steps(self, int64_t n_groups, double task_cost):
        n_strips = (self.weights.shape[0] + EDGE_STRIP - 1) // EDGE_STRIP
        self.queue([n_groups, n_strips, self.reaches.shape[0], 1], self.rates.shape[0], task_cost)

    cdef object new_memory(self):
        memory = Memory()
        memory.words = np.zeros((2, word_width(self.n_units)), np.uint32)
        if self.narrow is not None and not self.given:
            memory.lanes = self.narrow.new_memory()
        return memory

    cdef void do(self, int64_t batch, int phase, int64_t task, object memory) noexcept nogil:
        if phase == 1:
            self.step_edges(task, self.rates[batch])
        elif phase == 2:
            self.step_units(task, self.rates[batch])
        elif phase == 3:
            self.move_means()
        elif task < self.clamped_streams.shape[0]:
            self.clamp(batch, task, <Memory>memory)
        else:
            self.run_free(batch, task, <Memory>memory)

    cdef void sweep(self, uint32_t *on, uint32_t *rng, const double *betas, int64_t n,
                    Memory memory) noexcept nogil:
        cdef int64_t t, c
        cdef Bundle bundle
        cdef Rule rule
        cdef Group group = Group(n_chains=GROUP, on=on, movable=&memory.words[1, 0], rng=rng,
                                 fields=NULL, base=NULL)
        cdef bint fits = self.narrow is not None and n > 0
        for t in range(self.reaches.shape[0] * fits):
            fits &= self.reaches[t] < 2**15 * self.narrow.step
        if fits:
            bundle = self.narrow.bundle(<char *>&memory.lanes[0], on, group.movable, rng)
            self.narrow.spread(&bundle)
            for t in range(n):
                self.narrow.sweep(&bundle, betas[t], False)
            self.narrow.gather(&bundle)
            return
        rule.metropolis = False
        for t in range(n):
            for c in range(GROUP):
                rule.temperatures[c] = <float>min(1 / betas[t], 1e30)
            simd.sweep_lanes(&self.graph, &group, &rule)

    cdef const uint32_t *coins_of(self, int64_t batch, int64_t group) noexcept nogil:
        return &self.coins[batch * self.states.shape[1] // GROUP + group, 0]

    cdef void clamp(self, int64_t batch, int64_t group, Memory memory) noexcept nogil:
        cdef int64_t first = self.bounds[batch] + group * GROUP, r, unit, n_visible = self.n_visible
        cdef int64_t n = min(self.bounds[batch + 1] - first, <int64_t>GROUP)
        cdef int64_t n_betas = self.clamped_betas.shape[0]
        cdef uint32_t *on = &memory.words[0, 0]
        cdef uint32_t *movable = &memory.words[1, 0]
        cdef uint32_t *rng = &self.clamped_streams[group, 0]
        cdef const double *betas = &self.clamped_betas[0]
        cdef const float *row
        cdef bint incomplete = self.imputed is not None
        memcpy(on, self.coins_of(batch, group), self.n_units * sizeof(uint32_t))
        memset(on, 0, n_visible * sizeof(uint32_t))
        self.free_from(n_visible, memory)
        for r in range(n):
            row = <const float *>&self.imputed[first + r, 0] if incomplete else &self.values[first + r, 0]
            for unit in range(n_visible):
                on[unit] |= <uint32_t>(row[unit] > 0.5) << r
        # Missing values come first in a sweep, so the hidden units must suit them before it starts.
        if self.couples_hidden:
            self.sweep(on, rng, betas, n_betas, memory)
        elif incomplete:
            self.sweep(on, rng, betas + n_betas - 1, 1, memory)
        if incomplete:
            for r in range(n):
                for unit in range(n_visible):
                    movable[unit] |= <uint32_t>(isnan(self.values[first + r, unit]) != 0) << r
            self.sweep(on, rng, betas, n_betas, memory)
            for r in range(n):
                for unit in range(n_visible):
                    self.imputed[first + r, unit] = on[unit] >> r & 1
        self.record(on, group, &self.shares[0] + first, n, 1, memory)

    cdef void run_free(self, int64_t batch, int64_t group, Memory memory) noexcept nogil:
        cdef int64_t own = group - self.clamped_streams.shape[0]
        cdef uint32_t *on = &self.on[own, 0]
        if self.from_noise:
            memcpy(on, self.coins_of(batch, group), self.n_units * sizeof(uint32_t))
        self.free_from(0, memory)
        self.sweep(on, &self.streams[own, 0], &self.free_betas[0], self.free_betas.shape[0], memory)
        self.record(on, group, &self.chain_shares[own * GROUP],
                    self.chain_shares.shape[0] - own * GROUP, -1, memory)

    cdef void free_from(self, int64_t unit, Memory memory) noexcept nogil:
        memset(&memory.words[1, 0], 0, unit * sizeof(uint32_t))
        memset(&memory.words[1, 0] + unit, 255, (self.n_units - unit) * sizeof(uint32_t))

    cdef void record(self, const uint32_t *on, int64_t group, const float *shares, int64_t n,
                     float sign, Memory memory) noexcept nogil:
        cdef int64_t unit
        cdef int c
        cdef float[GROUP] signed_shares
        cdef uint32_t[GROUP] lanes
        cdef float *row
        cdef float *weighted
        cdef float mean
        for c in range(GROUP):
            signed_shares[c], lanes[c] = sign * shares[c] if c < n else 0, <uint32_t>1 << c
        for unit in range(self.n_units):
            row = &self.states[unit, group * GROUP]
            for c in range(GROUP):
                row[c] = on[unit] & lanes[c] != 0
        if not self.couples_hidden:  # their probabilities say the same with less noise
            self.free_from(self.n_visible, memory)
            simd.relax32(&self.start[0], &self.index[0], &self.entries32[0], &self.biases[0],
                         self.n_units, &memory.words[1, 0], &self.states[0, group * GROUP],
                         self.states.shape[1])
        for unit in range(self.n_units):
            row, weighted = &self.states[unit, group * GROUP], &self.weighted[unit, group * GROUP]
            mean = self.means[unit]
            for c in range(GROUP):
                row[c] -= mean
                weighted[c] = signed_shares[c] * row[c]

    cdef void step_edges(self, int64_t strip, float rate) noexcept nogil:
        cdef int64_t e, first = strip * EDGE_STRIP
        cdef int64_t n = min(self.weights.shape[0] - first, <int64_t>EDGE_STRIP)
        cdef float *steps = &self.steps[first]
        cdef float *weights = &self.weights[first]
        cdef float[EDGE_STRIP] before
        cdef Step step = self.step
        if not self.given:
            memset(steps, 0, n * sizeof(float))
            simd.edge_products(&self.weighted[0, 0], &self.states[0, 0], self.states.shape[1],
                               &self.first[first], &self.second[first],
                               min(n, self.first.shape[0] - first), steps)
        step.rate = rate
        memcpy(before, weights, n * sizeof(float))
        simd.ascend(&step, steps, n, weights, &self.weight_moments[0, first],
                    &self.weight_moments[1, first], NULL)
        for e in range(n):
            steps[e] = weights[e] - before[e]

    cdef void move_means(self) noexcept nogil:
        cdef int64_t unit, c
        cdef float excess
        for unit in range(self.n_visible, self.n_units):
            excess = self.data_means[unit] - self.means[unit] if self.given else 0
            for c in range(0 if self.given else GROUP * self.clamped_streams.shape[0]):
                excess += self.weighted[unit, c]
            self.means[unit] += self.mean_update * excess

    cdef void step_units(self, int64_t strip, float rate) noexcept nogil:
        cdef int64_t unit, k, first = strip * UNIT_STRIP
        cdef Step step = Step(adam=self.step.adam, rate=rate, l1=0, l2=0)
        cdef float total
        for unit in range(first, min(first + UNIT_STRIP, self.n_units)):
            total = 0
            for k in range(self.start[unit], self.start[unit + 1]):
                total += self.steps[self.numbers[k]] * self.means[self.index[k]]
            self.biases[unit] -= total
            if not self.given:
                total = 0
                for k in range(self.states.shape[1]):
                    total += self.weighted[unit, k]
                self.bias_slopes[unit] = total
        simd.ascend(&step, &self.bias_slopes[first], min(self.biases.shape[0] - first, <int64_t>UNIT_STRIP),
                    &self.biases[first], &self.bias_moments[0, first], &self.bias_moments[1, first], NULL)
        self.publish(strip)

    cdef void publish(self, int64_t strip) noexcept nogil:
        cdef int64_t unit, k
        cdef float weight, total, size
        cdef double reach, most = 0
        for unit in range(strip * UNIT_STRIP, min((strip + 1) * UNIT_STRIP, self.n_units)):
            total = size = 0
            for k in range(self.start[unit], self.start[unit + 1]):
                self.entries[k] = self.entries32[k] = weight = self.weights[self.numbers[k]]
                total, size = total + weight, size + abs(weight)
            self.exact_biases[unit] = self.biases[unit]
            if self.narrow is not None:
                reach = fabs(self.biases[unit] + total / 2) + size / 2
                reach += COARSEST_STEP * (2 + (self.start[unit + 1] - self.start[unit]) // 2)
                if reach < 2**15 * self.narrow.step:
                    self.narrow.round_unit(unit, &self.entries[self.start[unit]], self.biases[unit])
                most = most if reach <= most else reach
        self.reaches[strip] = most
