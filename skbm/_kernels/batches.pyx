"""The minibatch loop of a restricted machine.

A batch has four phases, each a list of tasks that threads share:

1. sample: the signals of chunks of data rows and of chains (see ``ascent.pyx``);
2. collect: pair each signal with its visible units;
3. step the weights of each strip of visible units, and of each strip of their direct edges;
4. step the hidden biases, and move the visible ones as those edges' steps imply.

Every row and chain has its own random stream, so threads never change a result.
"""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from skbm._kernels cimport mean_field
from skbm._kernels.ascent cimport Ascent
from skbm._kernels.blocks cimport CHUNK, Chains, Scratch, Span, Weights
from skbm._kernels.clamping cimport Clamper
from skbm._kernels.coupling_ascent cimport CouplingAscent
from skbm._kernels.discriminative cimport Discriminator
from skbm._kernels.isa cimport simd
from skbm._kernels.labels cimport Posterior
from skbm._kernels.phases cimport Phases

cdef int PASSES = 10  # of mean field, as in Salakhutdinov and Hinton (2009)
cdef float TOLERANCE = 0.01


cdef class Memory:
    cdef Scratch scratch
    cdef Posterior posterior


cdef class BatchLoop(Phases):
    """The objective is ``generative`` log p(x, y) + ``discriminative`` log p(y | x).

    Unless the chains are ``persistent``, each starts from a row of the batch.
    """

    cdef Weights weights
    cdef readonly Ascent ascent
    cdef readonly Clamper clamper
    cdef Discriminator discriminator
    cdef public CouplingAscent coupling_ascent  # or None, if no direct edge learns
    cdef bint persistent
    cdef float generative, mean_update, tolerance
    cdef int64_t batch_size, n_chains, data_chunk, n_data_tasks, n_deep

    # The batches in hand.
    cdef Chains chains
    cdef const float[::1] shares, chain_shares, rates
    cdef const int64_t[::1] bounds
    cdef int64_t n_sweeps, chain_chunk, n_chain_tasks

    def __init__(self, Weights weights, visible_means, hidden_means, float mean_update,
                 int64_t batch_size, int64_t n_chains, bint persistent, int64_t n_classes,
                 float generative, float discriminative, bint adam, float l1, float l2,
                 float sparsity, float sparsity_cost, bint graded=False):
        self.weights, self.batch_size, self.n_chains = weights, batch_size, n_chains
        self.generative, self.mean_update = generative, mean_update
        self.persistent = persistent and generative > 0
        assert persistent or n_chains >= batch_size
        # Each task sums its rows' gradients for the classes, so its size must not follow n_jobs.
        self.data_chunk = min(max(2**25 // (weights.n_visible * weights.n_hidden or 1), 1), CHUNK // 2)
        self.n_data_tasks = (batch_size - 1) // self.data_chunk + 1
        n_listed = batch_size + n_chains + (batch_size if discriminative else 0)
        self.ascent = Ascent(weights, visible_means, hidden_means,
                             n_listed + self.n_data_tasks * n_classes, n_listed, adam, l1, l2,
                             sparsity, sparsity_cost, generative > 0)
        self.clamper = Clamper(weights, batch_size, n_classes, graded)
        if discriminative:
            self.discriminator = Discriminator(self.ascent, self.clamper, discriminative,
                                               not generative, self.data_chunk, batch_size + n_chains)

    def deepen(self, int64_t n_inputs, reaches):
        """The visible units past ``n_inputs`` are a deep machine's even hidden layers."""
        self.clamper.n_inputs, self.ascent.reaches = n_inputs, reaches
        self.weights.first_deep, self.clamper.slots.whole.graded = n_inputs, True
        self.n_deep = self.weights.n_visible - n_inputs
        self.tolerance = TOLERANCE if self.weights.n_visible * self.weights.n_hidden > 2**14 else 0

    cdef void relax(self, Span rows, Scratch scratch) noexcept nogil:
        mean_field.relax(self.weights, rows, self.clamper.n_inputs, &self.ascent.mu[0], PASSES,
                         self.tolerance, scratch)

    def load(self, const int64_t[::1] bounds, const float[::1] shares, const float[:, ::1] greys,
             const float[::1] rates, Chains chains, const float[::1] chain_shares, int64_t n_sweeps,
             int64_t chunk, const float[:, ::1] offsets=None):
        """Queues batches of the clamper's rows, with at most ``chunk`` chains to a task."""
        cdef int64_t batch
        assert chains.whole.n == self.n_chains == chain_shares.shape[0]
        for batch in range(rates.shape[0]):
            assert bounds[batch + 1] - bounds[batch] <= self.batch_size
        self.bounds, self.shares, self.rates = bounds, shares, rates
        self.chains, self.chain_shares, self.n_sweeps = chains, chain_shares, n_sweeps
        if self.discriminator is not None:
            self.discriminator.greys, self.discriminator.offsets = greys, offsets
        self.chain_chunk = min(chunk, <int64_t>CHUNK)
        self.n_chain_tasks = self.persistent * ((self.n_chains - 1) // self.chain_chunk + 1)
        n_strips = self.ascent.n_strips
        if self.coupling_ascent is not None:
            n_strips += self.coupling_ascent.n_strips
        self.queue([self.n_chain_tasks + self.n_data_tasks, 1, n_strips, 1], rates.shape[0],
                   self.weights.visible_width * (self.weights.hidden_width + 1) * (n_sweeps + 1.0))

    cdef object new_memory(self):
        memory = Memory()
        memory.scratch = Scratch(self.weights)
        if self.clamper.n_classes:
            memory.posterior = Posterior(self.weights, self.clamper.n_classes)
        return memory

    cdef void do(self, int64_t batch, int phase, int64_t task, object memory) noexcept nogil:
        cdef int64_t first = task * self.chain_chunk
        if phase == 0 and task < self.n_chain_tasks:
            self.advance(first, min(self.chain_chunk, self.n_chains - first), (<Memory>memory).scratch)
        elif phase == 0:
            self.sample_data(batch, task - self.n_chain_tasks, (<Memory>memory).posterior,
                             (<Memory>memory).scratch)
        elif phase == 1:
            self.collect(batch, (<Memory>memory).scratch)
        elif phase == 2 and task < self.ascent.n_strips:
            self.ascent.step_strip(task, self.rates[batch], (<Memory>memory).scratch)
        elif phase == 2:
            self.coupling_ascent.step_strip(task - self.ascent.n_strips, self.rates[batch])
        else:
            self.ascent.step_hidden_biases(self.rates[batch])
            if self.coupling_ascent is not None:
                self.coupling_ascent.recentre(self.weights.a)

    cdef void record_hidden_means(self, Span rows, int64_t first_signal) noexcept nogil:
        cdef int64_t r
        for r in range(rows.n):
            simd.sigmoid32(rows.fields + r * self.weights.hidden_width, self.weights.n_hidden,
                           &self.ascent.signal[first_signal + r, 0])

    cdef void advance(self, int64_t first, int64_t n, Scratch scratch) noexcept nogil:
        """From hidden states to hidden states, which a change of the weights leaves valid."""
        cdef int64_t _, r
        cdef Span chains = self.chains.span(first, n)
        if self.n_sweeps > 1:
            chains = scratch.follow(chains)
        for _ in range(self.n_sweeps):
            self.weights.down(chains, scratch)
            self.weights.draw_visible(chains, NULL, scratch)
            self.weights.up(chains, scratch)
            self.weights.draw_hidden(chains, NULL)
        for r in range(first, first + n):
            if self.chain_shares[r]:
                self.record_hidden_means(self.chains.span(r, 1), self.batch_size + r)

    cdef void sample_data(self, int64_t batch, int64_t task, Posterior posterior,
                          Scratch scratch) noexcept nogil:
        cdef int64_t r, first = task * self.data_chunk, row = self.bounds[batch] + first
        cdef Span rows = self.clamper.slots.span(first, min(self.data_chunk, self.bounds[batch + 1] - row))
        cdef Span chains
        if rows.n <= 0:
            return
        if self.n_deep and self.clamper.imputed is not None:  # missing values are drawn beside them
            for r in range(rows.n):
                memcpy(rows.visible + r * self.weights.visible_width, &self.clamper.imputed[row + r, 0],
                       self.clamper.n_inputs * sizeof(float))
            self.relax(rows, scratch)
        self.clamper.clamp(first, rows.n, row, posterior, scratch)
        if self.n_deep:
            self.relax(rows, scratch)
        if self.discriminator is not None:
            self.discriminator.infer(task, row, rows.n, &self.shares[0], posterior, scratch)
        if not self.generative:
            return
        self.weights.up(rows, scratch)
        self.record_hidden_means(rows, first)
        if not self.persistent:
            chains = self.chains.span(first, rows.n)
            memcpy(chains.visible, rows.visible, rows.n * self.weights.visible_width * sizeof(float))
            memcpy(chains.fields, rows.fields, rows.n * self.weights.hidden_width * sizeof(float))
            self.weights.draw_hidden(chains, NULL)
            self.advance(first, rows.n, scratch)

    cdef void collect(self, int64_t batch, Scratch scratch) noexcept nogil:
        cdef int64_t n_rows = self.bounds[batch + 1] - self.bounds[batch], r, j
        cdef const float *shares = &self.shares[self.bounds[batch]]
        cdef const float *free = &self.chain_shares[0] if self.persistent else shares
        cdef float *means = &self.ascent.lam[0]
        cdef float weight = self.generative or 1
        self.ascent.clear()
        if self.coupling_ascent is not None:
            self.coupling_ascent.clear()
        for r in range(n_rows):
            self.add_signal(r, self.clamper.slots.span(r, 1), weight * shares[r], scratch)
        for j in range(self.weights.n_hidden):
            scratch.noise[j] = means[j] + self.mean_update / weight * self.ascent.total[j]
        for j in range(self.clamper.n_inputs, self.clamper.n_inputs + self.n_deep):
            self.ascent.mu[j] += self.mean_update * (self.ascent.visible_gradient[j] - self.ascent.mu[j])
        if not self.generative:
            self.ascent.clear()
        for r in range(self.n_chains if self.persistent else n_rows if self.generative else 0):
            if free[r]:
                self.add_signal(self.batch_size + r, self.chains.span(r, 1), -weight * free[r], scratch)
        if self.discriminator is not None:
            self.discriminator.collect(n_rows, scratch)
        if self.coupling_ascent is not None:
            self.coupling_ascent.transpose()
        memcpy(means, scratch.noise, self.weights.n_hidden * sizeof(float))

    cdef void add_signal(self, int64_t signal, Span row, float share, Scratch scratch) noexcept nogil:
        simd.centre(&self.ascent.signal[signal, 0], &self.ascent.lam[0], share,
                    self.weights.hidden_width, self.ascent.total)
        if self.clamper.n_classes:
            memcpy(&self.ascent.label_signal[signal, 0], row.visible + self.clamper.n_inputs,
                   self.clamper.n_classes * sizeof(float))
            self.ascent.count_label_signal(signal, &self.ascent.label_means[0], share)
        if self.coupling_ascent is not None:
            self.coupling_ascent.record(signal, row.visible, share)
        if self.generative:
            self.ascent.list_row(signal, row.visible, self.weights.n_visible, share, scratch)
