"""The minibatch loop of a restricted machine.

A batch has four phases, each a list of tasks that threads share:

1. sample: hidden means for chunks of data rows and of chains;
2. collect: the signal c_r (h_r - lambda) of every such row r, with c_r > 0 for data, c_r < 0 for
   chains and lambda the hidden units' running means;
3. ascend: for strips of visible units, the centred gradient sum_r (v_ri - mu_i) signal_r and the
   optimiser's step;
4. shift: the hidden biases' step.

A chain owns its random stream and a strip its partial sums, so threads never change a result.
"""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset
from libc.time cimport CLOCKS_PER_SEC, clock, clock_t

from skbm._kernels.isa cimport PAD, Centring, Step, simd
from skbm._kernels.layers cimport CHUNK, Layers, Particles, Scratch, Span

import numpy as np

from skbm._kernels.layout import aligned_zeros, padded


cdef extern from "tickets.h" nogil:
    ctypedef struct Tickets:
        int64_t taken, done
    int64_t take_ticket(Tickets *)
    void wait_for_tickets(Tickets *, int64_t)
    void finish_ticket(Tickets *)


cdef enum:
    STRIP = 4 * PAD

cdef float MEAN_UPDATE = 0.05  # how far a batch moves the hidden units' running means


cdef class Trainer:
    cdef Layers layers
    cdef readonly Particles data, chains
    cdef readonly object weight_moments, visible_moments, hidden_moments, hidden_means
    cdef float[:, :, ::1] weight_moment
    cdef float[:, ::1] visible_moment, hidden_moment
    cdef float[::1] mu, lam
    cdef Step step
    cdef bint persistent
    cdef int64_t n_sweeps, n_chains, batch_size
    cdef float sparsity, sparsity_cost

    # Under tempering each chain is the first row of a ladder of `n_levels`.
    cdef int64_t n_levels
    cdef public int64_t round
    cdef readonly object betas, swaps
    cdef float[::1] beta
    cdef float[:, ::1] swap

    # The batch's gradient: `signal` ends with its own sum, the hidden biases' gradient, and
    # column i lists the signal rows that visible unit i multiplies.
    cdef float[:, ::1] signal, shifts, column_value
    cdef int32_t[:, ::1] column_index
    cdef int64_t[::1] column_size
    cdef float[::1] visible_gradient

    # The batches in hand.
    cdef const float[:, ::1] values
    cdef const float[::1] shares, rates
    cdef const int64_t[::1] bounds
    cdef Tickets tickets
    cdef int64_t chunk, n_data_tasks, n_chain_tasks, n_strips

    def __init__(self, Layers layers, settings, visible_means, hidden_means, batch_size, n_chains):
        self.layers = layers
        self.data = Particles(layers, batch_size)
        self.chains = Particles(layers, n_chains * settings.n_levels)
        self.n_levels = settings.n_levels
        self.beta = self.betas = aligned_zeros(self.n_levels)
        self.swap = self.swaps = aligned_zeros(n_chains, self.n_levels)
        self.batch_size, self.n_chains = batch_size, n_chains
        self.persistent = settings.solver != "cd"
        self.n_sweeps = settings.n_sweeps
        self.step = Step(adam=settings.optimizer == "adam", rate=0, l1=settings.l1, l2=settings.l2)
        self.sparsity = settings.sparsity or 0
        self.sparsity_cost = settings.sparsity_cost

        n_visible, n_hidden = layers.visible_width, layers.hidden_width
        self.mu = padded(visible_means, n_visible)
        self.lam = self.hidden_means = padded(hidden_means, n_hidden)
        self.weight_moment = self.weight_moments = aligned_zeros(
            n_visible, 2, n_hidden if self.step.adam else 0
        )
        self.visible_moment = self.visible_moments = aligned_zeros(2, n_visible)
        self.hidden_moment = self.hidden_moments = aligned_zeros(2, n_hidden)

        n_signals = self.batch_size + self.n_chains + 1
        self.n_strips = (n_visible + STRIP - 1) // STRIP
        self.signal = aligned_zeros(n_signals, layers.hidden_stride)
        self.shifts = aligned_zeros(self.n_strips, n_hidden)
        self.column_index = np.empty((n_visible, n_signals), np.int32)
        self.column_value = np.empty((n_visible, n_signals), np.float32)
        self.column_size = np.zeros(n_visible, np.int64)
        self.visible_gradient = aligned_zeros(n_visible)

    def load(self, values, shares, bounds, rates, int64_t chunk):
        """Queues the batches values[bounds[k]:bounds[k + 1]], whose shares each add up to 1."""
        self.values, self.shares, self.bounds, self.rates = values, shares, bounds, rates
        self.chunk = min(chunk, <int64_t>CHUNK)
        self.n_data_tasks = (self.batch_size + self.chunk - 1) // self.chunk
        self.n_chain_tasks = self.persistent * ((self.n_chains + self.chunk - 1) // self.chunk)
        self.tickets = Tickets(0, 0)

    def work(self):
        """Takes tasks for a moment, alone or beside other threads. True once none is left."""
        cdef Scratch scratch = Scratch(self.layers)
        cdef int64_t n_sampling = self.n_chain_tasks + self.n_data_tasks
        cdef int64_t per_batch = n_sampling + 1 + self.n_strips + 1
        cdef int64_t total = per_batch * self.rates.shape[0], ticket, batch, task, turn = 0
        cdef int64_t turns_per_look = max(1, 2**22 // (
            self.layers.visible_width * self.layers.hidden_width * self.n_sweeps * self.n_levels))
        cdef clock_t began = clock()
        with nogil:
            while True:
                ticket = take_ticket(&self.tickets)
                if ticket >= total:
                    break
                batch, task = ticket // per_batch, ticket % per_batch
                if task < n_sampling:
                    wait_for_tickets(&self.tickets, ticket - task)
                    if task < self.n_chain_tasks:
                        self.sample_chains(batch, task * self.chunk, scratch)
                    else:
                        self.sample_data(batch, (task - self.n_chain_tasks) * self.chunk, scratch)
                elif task == n_sampling:
                    wait_for_tickets(&self.tickets, ticket)
                    self.collect(batch, scratch)
                elif task < per_batch - 1:
                    wait_for_tickets(&self.tickets, ticket - task + n_sampling + 1)
                    self.ascend_strip(batch, task - n_sampling - 1, scratch)
                else:
                    wait_for_tickets(&self.tickets, ticket)
                    self.shift_hidden_biases(batch)
                finish_ticket(&self.tickets)
                turn += 1
                if turn % turns_per_look == 0 and clock() - began > CLOCKS_PER_SEC // 10:
                    break
        return ticket >= total

    cdef void record_hidden_means(self, Span rows, int64_t first_signal) noexcept nogil:
        cdef int64_t r
        for r in range(rows.n):
            simd.sigmoid32(rows.fields + r * self.layers.hidden_width, self.layers.n_hidden,
                           &self.signal[first_signal + r, 0])

    cdef void sample_data(self, int64_t batch, int64_t first, Scratch scratch) noexcept nogil:
        cdef int64_t r, row = self.bounds[batch] + first
        cdef Span rows = self.data.span(first, min(self.chunk, self.bounds[batch + 1] - row))
        cdef Span chains
        if rows.n <= 0:
            return
        for r in range(rows.n):
            memcpy(rows.visible + r * self.layers.visible_width, &self.values[row + r, 0],
                   self.layers.n_visible * sizeof(float))
        self.layers.up(rows, scratch)
        self.record_hidden_means(rows, first)
        if not self.persistent:
            chains = self.chains.span(first, rows.n)
            memcpy(chains.fields, rows.fields, rows.n * self.layers.hidden_width * sizeof(float))
            self.layers.draw_hidden(chains, NULL)
            self.advance(chains, first, scratch)

    cdef void sample_chains(self, int64_t batch, int64_t first, Scratch scratch) noexcept nogil:
        cdef int64_t n = min(self.chunk, self.n_chains - first), chain, sweep
        if self.n_levels == 1:
            self.advance(self.chains.span(first, n), first, scratch)
            return
        for chain in range(first, first + n):
            for sweep in range(self.n_sweeps):
                self.layers.temper(self.chains.span(chain * self.n_levels, self.n_levels),
                                   &self.beta[0], self.round + batch * self.n_sweeps + sweep,
                                   &self.swap[chain, 0], scratch)
            self.record_hidden_means(self.chains.span(chain * self.n_levels, 1),
                                     self.batch_size + chain)

    cdef void advance(self, Span chains, int64_t first, Scratch scratch) noexcept nogil:
        cdef int64_t _
        for _ in range(self.n_sweeps):
            self.layers.draw_visible(chains, NULL, scratch)
            self.layers.up(chains, scratch)
            self.layers.draw_hidden(chains, NULL)
        self.record_hidden_means(chains, self.batch_size + first)

    cdef void collect(self, int64_t batch, Scratch scratch) noexcept nogil:
        cdef int64_t n_rows = self.bounds[batch + 1] - self.bounds[batch], r, j
        cdef int64_t n_hidden = self.layers.n_hidden
        cdef const float *shares = &self.shares[self.bounds[batch]]
        cdef float *total = &self.signal[self.signal.shape[0] - 1, 0]
        memset(total, 0, n_hidden * sizeof(float))
        memset(&self.column_size[0], 0, self.layers.n_visible * sizeof(int64_t))
        memset(&self.visible_gradient[0], 0, self.layers.n_visible * sizeof(float))
        for r in range(n_rows):
            self.add_signal(r, self.data.span(r, 1).visible, shares[r], scratch)
        for j in range(n_hidden):
            scratch.noise[j] = self.lam[j] + MEAN_UPDATE * total[j]
        for r in range(self.n_chains if self.persistent else n_rows):
            self.add_signal(self.batch_size + r, self.chains.span(r * self.n_levels, 1).visible,
                            -1.0 / self.n_chains if self.persistent else -shares[r], scratch)
        memcpy(&self.lam[0], scratch.noise, n_hidden * sizeof(float))

    cdef void add_signal(self, int64_t row, const float *visible, float share,
                         Scratch scratch) noexcept nogil:
        cdef int64_t k, unit
        simd.centre(&self.signal[row, 0], &self.lam[0], share, self.layers.hidden_width,
                    &self.signal[self.signal.shape[0] - 1, 0])
        for k in range(simd.nonzeros32(visible, self.layers.n_visible, scratch.index, scratch.value)):
            unit = scratch.index[k]
            self.list_signal(unit, row, scratch.value[k])
            self.visible_gradient[unit] += share * scratch.value[k]

    cdef inline void list_signal(self, int64_t unit, int64_t row, float value) noexcept nogil:
        self.column_index[unit, self.column_size[unit]] = <int32_t>row
        self.column_value[unit, self.column_size[unit]] = value
        self.column_size[unit] += 1

    cdef void ascend_strip(self, int64_t batch, int64_t strip, Scratch scratch) noexcept nogil:
        cdef int64_t first = strip * STRIP, last = min(first + STRIP, self.layers.visible_width)
        cdef int64_t unit, width = self.layers.hidden_width, stride = self.layers.hidden_stride
        cdef int64_t[2] entries = [0, 0]
        cdef float *visible_bias = self.layers.a
        cdef Step step = self.step
        cdef Centring centring = Centring(
            mean=0, own_shift=0, means=&self.lam[0], other_shift=&self.shifts[strip, 0]
        )
        step.rate = self.rates[batch]
        memset(centring.other_shift, 0, width * sizeof(float))
        for unit in range(first, last):
            if unit < self.layers.n_visible:
                self.list_signal(unit, self.signal.shape[0] - 1, -self.mu[unit])
                entries[1] = self.column_size[unit]
                simd.add_rows32(&self.signal[0, 0], stride, width, entries,
                                &self.column_index[unit, 0], &self.column_value[unit, 0], 1,
                                scratch.zeros, scratch.row, width)
                centring.mean = self.mu[unit]
                simd.ascend(&step, scratch.row, width, self.layers.W + unit * stride,
                            &self.weight_moment[unit, 0, 0], &self.weight_moment[unit, 1, 0],
                            &centring)
                visible_bias[unit] -= centring.own_shift
            if (unit + 1) % PAD == 0:
                simd.transpose_strip(self.layers.W + (unit + 1 - PAD) * stride, stride, width,
                                     self.layers.Wt + unit + 1 - PAD, self.layers.visible_stride)
        step.l1 = step.l2 = 0
        simd.ascend(&step, &self.visible_gradient[first], last - first, visible_bias + first,
                    &self.visible_moment[0, first], &self.visible_moment[1, first], NULL)

    cdef void shift_hidden_biases(self, int64_t batch) noexcept nogil:
        cdef int64_t strip, j
        cdef float *hidden_bias = self.layers.b
        cdef float *gradient = &self.signal[self.signal.shape[0] - 1, 0]
        cdef Step step = Step(adam=self.step.adam, rate=self.rates[batch], l1=0, l2=0)
        for j in range(self.layers.n_hidden):
            gradient[j] += self.sparsity_cost * (self.sparsity - self.lam[j])
        simd.ascend(&step, gradient, self.layers.hidden_width, hidden_bias,
                    &self.hidden_moment[0, 0], &self.hidden_moment[1, 0], NULL)
        for strip in range(self.n_strips):
            for j in range(self.layers.n_hidden):
                hidden_bias[j] -= self.shifts[strip, j]
