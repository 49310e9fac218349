"""The minibatch loop of a restricted machine.

A batch has four phases, each a list of tasks that threads share:

1. sample: the signals of chunks of data rows and of chains (see ``ascent.pyx``);
2. collect: pair each signal with its visible units;
3. step the weights of each strip of visible units;
4. step the hidden biases.

Every row and chain has its own random stream, so threads never change a result.
"""

from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset
from libc.time cimport CLOCKS_PER_SEC, clock, clock_t

from skbm._kernels.ascent cimport Ascent
from skbm._kernels.isa cimport simd
from skbm._kernels.labels cimport Posterior
from skbm._kernels.layers cimport CHUNK, Layers, Particles, Scratch, Span

from skbm._kernels.layout import aligned_zeros


cdef extern from "tickets.h" nogil:
    ctypedef struct Tickets:
        int64_t taken, done
    int64_t take_ticket(Tickets *)
    void wait_for_tickets(Tickets *, int64_t)
    void finish_ticket(Tickets *)


cdef float MEAN_UPDATE = 0.05  # how far a batch moves the hidden units' running means
cdef int64_t GAP_SWEEPS = 3  # of a row's gaps, each time that it comes round


cdef class Trainer:
    cdef Layers layers
    cdef readonly Ascent ascent
    cdef readonly Particles data, chains
    cdef bint persistent
    cdef int64_t n_sweeps, n_chains, batch_size, n_inputs, n_classes
    cdef float generative, discriminative  # the weights of log p(x, y) and of log p(y | x)

    # Under tempering each chain is the first row of a ladder of `n_levels`.
    cdef int64_t n_levels
    cdef public int64_t round
    cdef readonly object betas, swaps
    cdef float[::1] beta
    cdef float[:, ::1] swap

    # Signal rows: the data's, the chains', then for p(y | x) the data's and each task's classes'.
    cdef int64_t chain_signals, input_signals, class_signals
    cdef Particles inputs
    cdef float[:, ::1] class_gradient

    # The batches in hand.
    cdef const float[:, ::1] values, levels
    cdef float[:, ::1] filled
    cdef const int32_t[::1] labels
    cdef const float[::1] shares, rates
    cdef const int64_t[::1] bounds
    cdef Tickets tickets
    cdef int64_t data_chunk, chain_chunk, n_data_tasks, n_chain_tasks

    def __init__(self, Layers layers, settings, visible_means, hidden_means, batch_size, n_chains):
        self.layers = layers
        self.batch_size, self.n_chains = batch_size, n_chains
        self.n_sweeps, self.n_levels = settings.n_sweeps, settings.n_levels
        self.n_classes, self.n_inputs = settings.n_classes, layers.n_visible - settings.n_classes
        self.generative, self.discriminative = settings.generative, settings.discriminative
        self.persistent = settings.solver != "cd" and self.generative > 0
        self.data = Particles(layers, batch_size, clamped=True)
        self.chains = Particles(layers, n_chains * self.n_levels)
        self.beta = self.betas = aligned_zeros(self.n_levels)
        self.swap = self.swaps = aligned_zeros(n_chains, self.n_levels)

        # Each task sums its rows' gradients for the classes, so its size must not follow n_jobs.
        self.data_chunk = min(max(2**25 // (layers.n_visible * layers.n_hidden), 1), 16)
        self.n_data_tasks = (batch_size + self.data_chunk - 1) // self.data_chunk
        n_inputs, n_tasks = (batch_size, self.n_data_tasks) if self.discriminative else (0, 0)
        self.inputs = Particles(layers, max(n_inputs, 1))
        self.class_gradient = aligned_zeros(n_tasks, self.n_classes)
        self.chain_signals = batch_size
        self.input_signals = self.chain_signals + n_chains
        self.class_signals = self.input_signals + n_inputs
        self.ascent = Ascent(layers, settings, visible_means, hidden_means,
                             self.class_signals + n_tasks * self.n_classes, self.class_signals)

    def load(self, block, rates, int64_t chunk):
        """Queues a ``Block``, with at most ``chunk`` chains to a task."""
        self.values, self.filled, self.levels = block.values, block.filled, block.levels
        self.labels, self.shares, self.bounds = block.labels, block.shares, block.bounds
        self.rates = rates
        self.chain_chunk = min(chunk, <int64_t>CHUNK)
        self.n_chain_tasks = self.persistent * ((self.n_chains - 1) // self.chain_chunk + 1)
        self.tickets = Tickets(0, 0)

    def work(self):
        """Takes tasks for a moment, alone or beside other threads. True once none is left."""
        cdef Scratch scratch = Scratch(self.layers)
        cdef Posterior posterior = Posterior(self.layers, self.n_classes)
        cdef int64_t n_sampling = self.n_chain_tasks + self.n_data_tasks
        cdef int64_t per_batch = n_sampling + 1 + self.ascent.n_strips + 1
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
                        self.sample_chains(batch, task * self.chain_chunk, scratch)
                    else:
                        self.sample_data(batch, task - self.n_chain_tasks, posterior, scratch)
                elif task == n_sampling:
                    wait_for_tickets(&self.tickets, ticket)
                    self.collect(batch, scratch)
                elif task < per_batch - 1:
                    wait_for_tickets(&self.tickets, ticket - task + n_sampling + 1)
                    self.ascent.step_strip(task - n_sampling - 1, self.rates[batch], scratch)
                else:
                    wait_for_tickets(&self.tickets, ticket)
                    self.ascent.step_hidden_biases(self.rates[batch])
                finish_ticket(&self.tickets)
                turn += 1
                if turn % turns_per_look == 0 and clock() - began > CLOCKS_PER_SEC // 10:
                    break
        return ticket >= total

    cdef void record_hidden_means(self, Span rows, int64_t first_signal) noexcept nogil:
        cdef int64_t r
        for r in range(rows.n):
            simd.sigmoid32(rows.fields + r * self.layers.hidden_width, self.layers.n_hidden,
                           &self.ascent.signal[first_signal + r, 0])

    cdef void sample_chains(self, int64_t batch, int64_t first, Scratch scratch) noexcept nogil:
        cdef int64_t n = min(self.chain_chunk, self.n_chains - first), chain, sweep
        if self.n_levels == 1:
            self.advance(self.chains.span(first, n), first, scratch)
            return
        for chain in range(first, first + n):
            for sweep in range(self.n_sweeps):
                self.layers.temper(self.chains.span(chain * self.n_levels, self.n_levels),
                                   &self.beta[0], self.round + batch * self.n_sweeps + sweep,
                                   &self.swap[chain, 0], scratch)
            self.record_hidden_means(self.chains.span(chain * self.n_levels, 1),
                                     self.chain_signals + chain)

    cdef void advance(self, Span chains, int64_t first, Scratch scratch) noexcept nogil:
        cdef int64_t _
        if self.n_sweeps > 1:
            chains = scratch.follow(chains)
        for _ in range(self.n_sweeps):
            self.layers.draw_visible(chains, NULL, scratch)
            self.layers.up(chains, scratch)
            self.layers.draw_hidden(chains, NULL)
        self.record_hidden_means(chains, self.chain_signals + first)

    cdef void sample_data(self, int64_t batch, int64_t task, Posterior posterior,
                          Scratch scratch) noexcept nogil:
        cdef int64_t r, first = task * self.data_chunk, row = self.bounds[batch] + first
        cdef Span rows = self.data.span(first, min(self.data_chunk, self.bounds[batch + 1] - row))
        cdef Span chains
        if rows.n <= 0:
            return
        for r in range(rows.n):
            self.clamp(self.data.span(first + r, 1), row + r, posterior, scratch)
        if self.discriminative:
            self.discriminate(task, row, rows.n, posterior, scratch)
        if not self.generative:
            return
        self.layers.up(rows, scratch)
        self.record_hidden_means(rows, first)
        if not self.persistent:
            chains = self.chains.span(first, rows.n)
            memcpy(chains.fields, rows.fields, rows.n * self.layers.hidden_width * sizeof(float))
            self.layers.draw_hidden(chains, NULL)
            self.advance(chains, first, scratch)

    cdef bint has_gaps(self, int64_t row, Scratch scratch) noexcept nogil:
        return self.filled is not None and isnan(
            simd.dot32(&self.values[row, 0], scratch.zeros, self.n_inputs)
        )

    cdef void clamp(self, Span slot, int64_t row, Posterior posterior, Scratch scratch) noexcept nogil:
        """Sets a slot's visible units to a data row, and draws whatever that row lacks."""
        cdef int64_t size = self.n_inputs * sizeof(float)
        cdef int32_t label = self.labels[row] if self.n_classes else 0
        cdef bint gaps = self.has_gaps(row, scratch)
        memcpy(slot.visible, &self.filled[row, 0] if gaps else &self.values[row, 0], size)
        # Gaps that p(y | x) will read must be filled without sight of the label.
        cdef bint blind = label < 0 or (gaps and self.discriminative)
        if blind:
            posterior.draw_label(slot, scratch)
        elif self.n_classes:
            posterior.set_label(slot.visible, label)
        if not gaps:
            return
        self.redraw_gaps(slot, row, scratch)
        memcpy(&self.filled[row, 0], slot.visible, size)
        if blind and label >= 0:
            posterior.set_label(slot.visible, label)
            self.redraw_gaps(slot, row, scratch)

    cdef void redraw_gaps(self, Span slot, int64_t row, Scratch scratch) noexcept nogil:
        cdef int64_t _
        memcpy(slot.known, slot.visible, self.layers.visible_width * sizeof(float))
        memcpy(slot.known, &self.values[row, 0], self.n_inputs * sizeof(float))
        for _ in range(GAP_SWEEPS):
            self.layers.step(slot, 1, 1, NULL, scratch)

    cdef void discriminate(self, int64_t task, int64_t row, int64_t n, Posterior posterior,
                           Scratch scratch) noexcept nogil:
        """The exact gradient of log p(y | x): class c's signal has the share [c = y] - p(c | x)."""
        cdef int64_t first = task * self.data_chunk, width = self.layers.hidden_width, r, c
        cdef int64_t classes = self.class_signals + task * self.n_classes, label
        cdef Span rows = self.inputs.span(first, n)
        cdef float *visible
        cdef float *signal
        cdef float share
        for r in range(n):
            visible = rows.visible + r * self.layers.visible_width
            memcpy(visible, &self.levels[row + r, 0], self.n_inputs * sizeof(float))
            for c in range(0 if self.filled is None else self.n_inputs):
                visible[c] = self.filled[row + r, c] if isnan(visible[c]) else visible[c]
        self.layers.up(rows, scratch)
        memset(&self.class_gradient[task, 0], 0, self.n_classes * sizeof(float))
        memset(&self.ascent.signal[classes, 0], 0,
               self.n_classes * self.layers.hidden_stride * sizeof(float))
        for r in range(n):
            signal = &self.ascent.signal[self.input_signals + first + r, 0]
            label = self.labels[row + r]
            memset(signal, 0, width * sizeof(float))
            if label < 0:
                continue
            posterior.infer(rows.fields + r * width)
            for c in range(self.n_classes):
                share = (c == label) - posterior.chances[c]
                if abs(share) < 1e-7:  # it would add only denormals, which are slow
                    continue
                share *= self.discriminative * self.shares[row + r]
                self.class_gradient[task, c] += share
                simd.add_centred(&posterior.means[c, 0], &self.ascent.lam[0], share, width, signal,
                                 &self.ascent.signal[classes + c, 0])
            if not self.generative:
                memcpy(&self.ascent.signal[first + r, 0], &posterior.means[label, 0],
                       self.layers.n_hidden * sizeof(float))

    cdef void collect(self, int64_t batch, Scratch scratch) noexcept nogil:
        cdef int64_t n_rows = self.bounds[batch + 1] - self.bounds[batch], r, j
        cdef const float *shares = &self.shares[self.bounds[batch]]
        cdef float *means = &self.ascent.lam[0]
        cdef float *total = self.ascent.total
        cdef float weight = self.generative or 1
        self.ascent.clear()
        for r in range(n_rows):
            self.add_signal(r, self.data.span(r, 1), weight * shares[r], scratch)
        for j in range(self.layers.n_hidden):
            scratch.noise[j] = means[j] + MEAN_UPDATE / weight * total[j]
        if not self.generative:
            self.ascent.clear()
        elif self.persistent:
            for r in range(self.n_chains):
                self.add_signal(self.chain_signals + r, self.chains.span(r * self.n_levels, 1),
                                -weight / self.n_chains, scratch)
        else:
            for r in range(n_rows):
                self.add_signal(self.chain_signals + r, self.chains.span(r, 1), -weight * shares[r],
                                scratch)
        if self.discriminative:
            self.collect_discriminative(n_rows, scratch)
        memcpy(means, scratch.noise, self.layers.n_hidden * sizeof(float))
        if self.persistent and (self.n_levels > 1 or self.has_gaps(self.bounds[batch], scratch)):
            self.restart_chain((self.round + batch) % self.n_chains)

    cdef void restart_chain(self, int64_t chain) noexcept nogil:
        """Starts a chain again from the batch's first row.

        Data in a mode that no chain finds would deepen it forever. That befalls a model whose
        chains mix badly, and rows with gaps, which drift into new modes of their own. On a
        ladder the row enters a few levels up, and sinks to the chain only if its mode is too deep.
        """
        cdef Span row = self.data.span(0, 1)
        row.hidden = self.chains.span(chain * self.n_levels + self.n_levels // 5, 1).hidden
        self.layers.draw_hidden(row, NULL)

    cdef void add_signal(self, int64_t signal, Span row, float share, Scratch scratch) noexcept nogil:
        simd.centre(&self.ascent.signal[signal, 0], &self.ascent.lam[0], share,
                    self.layers.hidden_width, self.ascent.total)
        if self.generative:
            self.ascent.list_row(signal, row.visible, self.layers.n_visible, share, scratch)

    cdef void collect_discriminative(self, int64_t n_rows, Scratch scratch) noexcept nogil:
        cdef int64_t r, task, c
        cdef float *label_gradient = &self.ascent.visible_gradient[self.n_inputs]
        for r in range(n_rows):
            simd.centre(&self.ascent.signal[self.input_signals + r, 0], scratch.zeros, 1,
                        self.layers.hidden_width, self.ascent.total)
            self.ascent.list_row(self.input_signals + r, self.inputs.span(r, 1).visible,
                                 self.n_inputs, 0, scratch)
        for task in range((n_rows + self.data_chunk - 1) // self.data_chunk):
            for c in range(self.n_classes):
                self.ascent.list_signal(self.n_inputs + c,
                                        self.class_signals + task * self.n_classes + c, 1)
                label_gradient[c] += self.class_gradient[task, c]
