"""Block sweeps of a restricted machine: a product with a state is a sum of its active rows.

A chain at inverse temperature beta follows the model that lies that fraction of the way from
its base, which is independent units. ``betas == NULL`` means 1 for every row.

A classifier's last visible units are a label, which may have direct edges from the others. A sweep
then draws the label given the hidden units and the old inputs, and the inputs given the new label.

Weights may be rounded to 16 bits, which halves the rows to add. That is a slightly different model:
fit for training, and otherwise to be corrected, as in ``block_sweeps.pyx``.
"""

from libc.math cimport ceil, exp2, isnan, log2
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from skbm._kernels.isa cimport GROUP, PAD, RNG_WORDS, TABLED, TOGETHER, WIDE, CoupledChains, simd

from skbm._kernels.units cimport draw_bits

import numpy as np

from skbm._kernels.layout import aligned_zeros, padded, round_up, row_stride

cdef int64_t LIFETIME = 16  # sweeps for which a product is corrected, and its rounding builds up
cdef int64_t FEWEST_TO_FOLLOW = 2**16  # weights; with fewer, finding the changes costs more
cdef float FINEST_STEP = 2**-12
cdef float COARSEST_STEP = 2**-6  # some hundreds of such errors add up to a tenth of a log-odds


cdef struct Side:  # one orientation of the weights
    const float *matrix
    const float *bias
    int64_t n_units, width, n_fields, stride
    const int16_t *rounded  # or NULL
    int64_t stride16
    float step


cdef float *floats(array) except? NULL:
    if array is None:
        return NULL
    cdef float[::1] flat = array.reshape(-1)
    return &flat[0]


cdef class Chains:
    """Each chain has its own random stream, which the owner seeds. ``bases`` has padded rows."""

    def __init__(self, Weights weights, int64_t n, bint clamped=False, bases=None, bint graded=False):
        self.visible_width, self.hidden_width = weights.visible_width, weights.hidden_width
        self.visible = aligned_zeros(n, self.visible_width)
        self.fields, self.hidden = aligned_zeros(2, n, self.hidden_width)
        self.known = aligned_zeros(n, self.visible_width) if clamped else None
        self.streams = np.zeros((n, RNG_WORDS), np.uint32)
        self.bases, self.base_of = bases, np.zeros(n, np.int32)
        cdef uint32_t[:, ::1] rng = self.streams
        cdef int32_t[::1] base_of = self.base_of
        self.whole = Span(n, floats(self.visible), floats(self.fields), floats(self.hidden),
                          &rng[0, 0], floats(self.known), floats(bases), &base_of[0], graded, NULL, NULL)

    cdef Span span(self, int64_t first, int64_t n) noexcept nogil:
        cdef Span rows = self.whole
        rows.n = n
        rows.visible += first * self.visible_width
        rows.fields += first * self.hidden_width
        rows.hidden += first * self.hidden_width
        rows.rng += first * RNG_WORDS
        rows.base_of += first
        if rows.known != NULL:
            rows.known += first * self.visible_width
        return rows


cdef class Scratch:
    """One thread's working memory, for spans of up to ``n_rows``."""

    def __init__(self, Weights weights, int64_t n_rows=CHUNK):
        assert n_rows <= CHUNK
        cdef int64_t width = max(weights.visible_width, weights.hidden_width)
        cdef int64_t size = max(n_rows, 1) * width
        cdef int64_t n_coupled = 0 if weights.couplings is None else weights.couplings.memory_size(n_rows)
        cdef int64_t n_pulls = (n_rows + 1) * weights.class_width
        cdef int64_t n_fields = TOGETHER * (weights.visible_width + PAD)
        self.memory = <char *>malloc((3 * width + 7 * size + n_coupled + n_pulls + n_fields + PAD)
                                     * sizeof(float))
        if self.memory == NULL:
            raise MemoryError
        self.row = <float *>(self.memory + (-<size_t>self.memory) % (PAD * sizeof(float)))
        memset(self.row, 0, 3 * width * sizeof(float))
        self.noise, self.zeros = self.row + width, self.row + 2 * width
        self.value = self.row + 3 * width
        self.index = <int32_t *>(self.value + size)
        self.products[0] = Product(self.value + 2 * size, self.value + 3 * size, 0)
        self.products[1] = Product(self.value + 4 * size, self.value + 5 * size, 0)
        self.sums, self.coupled = self.value + 6 * size, self.value + 7 * size
        self.pulls = self.coupled + n_coupled
        self.drawn_from = self.pulls + n_pulls
        memset(self.drawn_from, 0, n_fields * sizeof(float))
        # A group has one unit on, so its rows are too few to be worth following.
        self.worth_following = weights.units.n_ungrouped * weights.n_hidden >= FEWEST_TO_FOLLOW

    def __dealloc__(self):
        free(self.memory)

    cdef Span follow(self, Span rows, bint is_calm=True) noexcept nogil:
        """The same rows, whose sweeps will reuse each other's sums. The weights must hold still.

        Unless a chain ``is_calm``, it changes too much for its products to be worth keeping.
        """
        self.products[0].age = self.products[1].age = self.pulls_age = 0
        rows.pulls_age = &self.pulls_age
        if self.worth_following and is_calm:
            rows.products = self.products
        return rows


cdef void multiply(Side side, const float *states, int64_t n_rows, float *fields, Product *last,
                   Scratch scratch) noexcept nogil:
    """fields = bias + states @ matrix. A row that has changed little since ``last`` adds its changes."""
    cdef int64_t r, count = 0, size = side.n_fields * sizeof(float)
    cdef const float *row
    cdef bint narrow = side.rounded != NULL
    cdef bint fresh = last == NULL or (last.age == 0 if narrow else last.age % LIFETIME == 0)
    cdef float *sums = last.fields if last != NULL else scratch.sums if narrow else fields
    for r in range(n_rows):
        row = states + r * side.width
        if not fresh and simd.catch_up(row, side.width, last.states + r * side.width, scratch.row):
            row = scratch.row
        elif narrow:
            memset(sums + r * side.n_fields, 0, (side.n_fields + PAD) // WIDE * WIDE * sizeof(int16_t))
        elif last != NULL:
            memcpy(sums + r * side.n_fields, side.bias, size)
        count += simd.nonzeros32(row, side.n_units, scratch.index + count, scratch.value + count)
        scratch.start[r + 1] = count
    if narrow:
        simd.add_rows16(side.rounded, side.stride16, side.n_fields, scratch.start, scratch.index,
                        scratch.value, n_rows, <int16_t *>sums, 2 * side.n_fields)
        for r in range(n_rows):
            simd.widen_sums(<int16_t *>(sums + r * side.n_fields), side.step, side.bias,
                            side.n_fields, fields + r * side.n_fields)
    else:
        simd.add_rows32(side.matrix, side.stride, side.n_fields, scratch.start, scratch.index,
                        scratch.value, n_rows, side.bias if last == NULL else NULL, sums, side.n_fields)
        if sums != fields:
            memcpy(fields, sums, n_rows * size)
    if last != NULL:
        if fresh:
            memcpy(last.states, states, n_rows * side.width * sizeof(float))
        last.age += 1


def gumbel_table(int64_t width):
    """Evenly spaced quantiles in a fixed random order, repeated for a row that runs past them."""
    chances = (np.random.default_rng(0).permutation(TABLED) + 0.5) / TABLED
    return padded(np.resize(-np.log(-np.log(chances)), TABLED + width), TABLED + width)


cdef class Weights:
    """Float32 copies of a (visible, hidden) matrix in both orientations, and of the biases.

    With ``tabled_noise`` its chains reuse a table of noise, which only training can afford.
    """

    def __init__(self, matrix, visible_bias, hidden_bias, UnitKernels units, bint tabled_noise=False,
                 direct=None, CouplingKernels couplings=None):
        self.n_visible, self.n_hidden = self.shape = matrix.shape
        self.visible_width, self.hidden_width = round_up(self.n_visible), round_up(self.n_hidden)
        self.visible_stride = row_stride(self.n_visible)
        self.hidden_stride = row_stride(self.n_hidden)
        assert units.width == self.visible_width
        self.units, self.first_deep = units, self.visible_width + WIDE
        self.couplings = couplings
        self.matrix = padded(matrix, round_up(self.n_visible, WIDE), self.hidden_stride)
        self.transposed = padded(matrix.T, self.hidden_width, self.visible_stride)
        self.visible_bias = padded(visible_bias, self.visible_width)
        self.hidden_bias = padded(hidden_bias, self.hidden_width)
        self.W, self.Wt = floats(self.matrix), floats(self.transposed)
        self.a, self.b = floats(self.visible_bias), floats(self.hidden_bias)
        if direct is not None:
            assert len(direct) == self.n_visible
            self.n_classes, self.class_width = direct.shape[1], round_up(direct.shape[1])
            self.direct = padded(direct, self.n_visible, self.class_width)
            self.D = floats(self.direct)
        if tabled_noise and max(self.shape) <= TABLED:
            self.gumbel_table = gumbel_table(max(self.visible_width, self.hidden_width))
            self.gumbels = floats(self.gumbel_table)

    def with_visible_bias(self, visible_bias):
        """It shares every other array, so neither may train."""
        cdef Weights new = Weights.__new__(Weights)
        new.n_visible, new.n_hidden, new.shape = self.n_visible, self.n_hidden, self.shape
        new.visible_width, new.hidden_width = self.visible_width, self.hidden_width
        new.visible_stride, new.hidden_stride = self.visible_stride, self.hidden_stride
        new.units, new.couplings, new.first_deep = self.units, self.couplings, self.first_deep
        new.matrix, new.transposed, new.W, new.Wt = self.matrix, self.transposed, self.W, self.Wt
        new.hidden_bias, new.b = self.hidden_bias, self.b
        new.direct, new.D, new.n_classes, new.class_width = self.direct, self.D, self.n_classes, self.class_width
        new.rounded, new.rounded_transposed, new.step = self.rounded, self.rounded_transposed, self.step
        new.W16, new.Wt16 = self.W16, self.Wt16
        new.visible_stride16, new.hidden_stride16 = self.visible_stride16, self.hidden_stride16
        new.visible_bias = padded(visible_bias, self.visible_width)
        new.a = floats(new.visible_bias)
        return new

    def reach(self):
        """The most that the weights can add to a field, or take from it."""
        cdef float[:, ::1] columns = aligned_zeros(2, self.hidden_width)
        cdef float most = 0
        cdef int64_t unit
        for unit in range(self.n_visible):
            most = max(most, simd.add_reaches(self.W + unit * self.hidden_stride, self.hidden_width,
                                              &columns[0, 0], &columns[1, 0]))
        for unit in range(self.n_hidden):
            most = max(most, columns[0, unit], columns[1, unit])
        return most

    def round(self, double reach):
        """Sweeps in 16 bits from now on, if that is fine enough for sums of this size."""
        reach /= max(2**15 - 1 - max(self.shape) // 2, 1)
        cdef float step = <float>exp2(ceil(log2(max(reach, <double>FINEST_STEP))))
        cdef int16_t[:, ::1] view
        step = step if step <= COARSEST_STEP and not self.units.n_gaussian else 0
        if step == self.step:
            return
        if self.rounded is None:
            self.visible_stride16 = round_up(self.n_visible, WIDE) | WIDE
            self.hidden_stride16 = round_up(self.n_hidden, WIDE) | WIDE
            view = self.rounded = aligned_zeros(len(self.matrix), self.hidden_stride16, dtype=np.int16)
            self.W16 = &view[0, 0]
            view = self.rounded_transposed = aligned_zeros(
                self.hidden_width, self.visible_stride16, dtype=np.int16)
            self.Wt16 = &view[0, 0]
        self.step = step
        self.publish_all()

    def publish_all(self):
        """Call it after writing to ``matrix``."""
        cdef Scratch scratch = Scratch(self, PAD)
        for first in range(0, self.n_visible, WIDE):
            self.publish(first, scratch)

    cdef void publish(self, int64_t first, Scratch scratch) noexcept nogil:
        """Brings the copies that sweeps read up to date with WIDE rows of ``W``."""
        cdef int64_t k, row, width = self.hidden_width, stride = self.hidden_stride
        if not self.step or first + WIDE > self.first_deep:
            for k in range(min(<int64_t>WIDE, self.visible_width - first) // PAD):
                row = first + k * PAD
                simd.transpose_strip(self.W + row * stride, stride, width, self.Wt + row,
                                     self.visible_stride)
        if not self.step:
            return
        for k in range(PAD):
            row = first + 2 * k
            simd.round_rows(self.W + row * stride, stride, self.step, width,
                            self.W16 + row * self.hidden_stride16, self.hidden_stride16,
                            scratch.value + k * width)
        simd.transpose_strip(scratch.value, width, width, <float *>(self.Wt16 + first),
                             self.visible_stride16 // 2)

    cdef void up(self, Span rows, Scratch scratch) noexcept nogil:
        """fields = b + visible @ W"""
        cdef Side side = Side(self.W, self.b, self.n_visible, self.visible_width, self.hidden_width,
                              self.hidden_stride, NULL, self.hidden_stride16, self.step)
        if self.step and not rows.graded:
            side.rounded = self.W16
        multiply(side, rows.visible, rows.n, rows.fields, rows.products, scratch)

    cdef void pull_on_label(self, const float *visible, float *pulls, Scratch scratch) noexcept nogil:
        """pulls = inputs @ direct"""
        cdef int64_t[2] entries = [0, 0]
        entries[1] = simd.nonzeros32(visible, self.n_visible, scratch.index, scratch.value)
        simd.add_rows32(self.D, self.class_width, self.class_width, entries, scratch.index,
                        scratch.value, 1, scratch.zeros, pulls, self.class_width)

    cdef int64_t draw_label(self, float *fields, const float *pulls, const float *known, float beta,
                            uint32_t *rng, Scratch scratch) noexcept nogil:
        """Returns its unit. The fields of the label and of the inputs gain their direct edges."""
        cdef int64_t first = self.n_visible - self.n_classes, unit, c, best = 0
        cdef bint is_free = known == NULL or isnan(known[first])
        cdef float *scores = scratch.noise
        simd.gumbel_noise(rng, self.class_width, scores)
        for c in range(self.n_classes):
            fields[first + c] += beta * pulls[c]
            scores[c] = scores[c] + fields[first + c] if is_free else known[first + c]
            best = c if scores[c] > scores[best] else best
        for unit in range(first):
            fields[unit] += beta * self.D[unit * self.class_width + best]
        return first + best

    cdef void hold(self, Span rows, Scratch scratch) noexcept nogil:
        """Has the couplings read the rows, unless the last sweep left their pulls."""
        if rows.pulls_age == NULL or rows.pulls_age[0] % LIFETIME == 0 or self.couplings.in_lanes:
            self.couplings.hold(rows.visible, rows.n, scratch.coupled)

    cdef void down(self, Span rows, Scratch scratch) noexcept nogil:
        """visible = a + hidden @ W', the visible units' fields."""
        cdef Side side = Side(self.Wt, self.a, self.n_hidden, self.hidden_width, self.visible_width,
                              self.visible_stride, NULL, self.visible_stride16, self.step)
        cdef int64_t r
        if self.couplings is not None:
            self.hold(rows, scratch)
        for r in range(rows.n if self.n_classes else 0):
            self.pull_on_label(rows.visible + r * self.visible_width,
                               scratch.pulls + (r + 1) * self.class_width, scratch)
        if self.step:
            side.rounded = self.Wt16
        multiply(side, rows.hidden, rows.n, rows.visible,
                 NULL if rows.products == NULL else rows.products + 1, scratch)

    cdef const float *base(self, Span rows, int64_t r) noexcept nogil:
        return rows.bases + rows.base_of[r] * (self.visible_width + self.hidden_width)

    cdef void draw_hidden(self, Span rows, const float *betas) noexcept nogil:
        cdef int64_t r, width = self.hidden_width
        cdef float *fields
        for r in range(rows.n):
            fields = rows.fields + r * width
            if betas != NULL:
                simd.blend(fields, self.base(rows, r) + self.visible_width, betas[r], width,
                           rows.hidden + r * width)
                fields = rows.hidden + r * width
            draw_bits(fields, self.gumbels, rows.rng + r * RNG_WORDS, width, rows.hidden + r * width)

    cdef void draw_visible(self, Span rows, const float *betas, Scratch scratch,
                           float *totals=NULL) noexcept nogil:
        """Replaces the fields that ``down`` left by a draw.

        Any ``totals``, laid out as bases are, gain each unit's mean given the others.
        """
        cdef int64_t r, width = self.visible_width
        cdef float *row
        for r in range(rows.n if betas != NULL else 0):
            row = rows.visible + r * width
            simd.blend(row, self.base(rows, r), betas[r], width, row)
        if self.couplings is not None and self.couplings.in_lanes:
            self.draw_lanes(rows, betas, scratch, totals)
            return
        r = 0
        while r < rows.n:
            self.draw_together(rows, r, betas, scratch, totals)
            r += TOGETHER
        if rows.pulls_age != NULL:
            rows.pulls_age[0] += 1

    cdef void add_visible_means(self, Span rows, int64_t r, const float *fields, Scratch scratch,
                                float *totals) noexcept nogil:
        cdef int64_t unit, width = self.visible_width
        self.units.means(fields, NULL if rows.known == NULL else rows.known + r * width, scratch.noise)
        totals += r * (width + self.hidden_width)
        for unit in range(width):
            totals[unit] += scratch.noise[unit]

    cdef void draw_lanes(self, Span rows, const float *betas, Scratch scratch, float *totals) noexcept nogil:
        cdef int64_t r, unit, width = self.visible_width
        cdef float *states = scratch.coupled
        cdef float *pulls = states + GROUP * width
        cdef float *staged = pulls + GROUP * width
        cdef float[GROUP] own_betas
        for r in range(GROUP):
            own_betas[r] = betas[r] if betas != NULL and r < rows.n else 1
        for r in range(rows.n):
            simd.bit_limits(rows.visible + r * width, NULL if rows.known == NULL else rows.known + r * width,
                            rows.rng + r * RNG_WORDS, width, staged + r * width)
        simd.rows_to_lanes(staged, rows.n, width, pulls)
        simd.pull_lanes(&self.couplings.table, rows.n, states, pulls, own_betas)
        if totals != NULL:
            simd.lanes_to_rows(pulls, rows.n, width, staged)
            for r in range(rows.n):
                for unit in range(width):
                    scratch.row[unit] = rows.visible[r * width + unit] + staged[r * width + unit]
                self.add_visible_means(rows, r, scratch.row, scratch, totals)
        simd.lanes_to_rows(states, rows.n, width, staged)
        memcpy(rows.visible, staged, rows.n * width * sizeof(float))

    cdef void draw_together(self, Span rows, int64_t first, const float *betas, Scratch scratch,
                            float *totals) noexcept nogil:
        """Up to TOGETHER rows: their labels, their uncoupled units, and then the coupled ones."""
        cdef int64_t r, width = self.visible_width, n = min(rows.n - first, <int64_t>TOGETHER)
        cdef int64_t[TOGETHER] labels
        cdef float *row
        cdef float *fields
        cdef uint32_t *rng
        cdef const float *known = NULL if rows.known == NULL else rows.known + first * width
        cdef CoupledChains coupled
        for r in range(n):
            row, rng = rows.visible + (first + r) * width, rows.rng + (first + r) * RNG_WORDS
            fields = scratch.drawn_from + r * (width + PAD)
            if self.n_classes:
                labels[r] = self.draw_label(row, scratch.pulls + (first + r + 1) * self.class_width,
                                            known + r * width if known != NULL else known,
                                            1 if betas == NULL else betas[first + r], rng, scratch)
            if totals != NULL and self.units.all_free_bits:
                memcpy(fields, row, width * sizeof(float))
            self.units.draw(row, self.gumbels, rng, fields, scratch.noise)
        if self.couplings is not None:
            coupled.n, coupled.width, coupled.are_cleared = <int>n, width, not self.units.n_binary
            coupled.rows, coupled.rng = rows.visible + first * width, rows.rng + first * RNG_WORDS
            coupled.fields, coupled.known, coupled.gumbels = scratch.drawn_from, known, self.gumbels
            coupled.betas = betas + first if betas != NULL else betas
            coupled.held = scratch.coupled + first * self.couplings.held_width
            simd.draw_coupled(&self.couplings.table, &coupled)
        for r in range(n):
            row = rows.visible + (first + r) * width
            if self.n_classes:
                memset(row + self.n_visible - self.n_classes, 0, self.n_classes * sizeof(float))
                row[labels[r]] = 1
            if known != NULL:
                simd.restore(known + r * width, width, row)
            if totals != NULL:
                self.add_visible_means(rows, first + r, scratch.drawn_from + r * (width + PAD), scratch,
                                       totals)

    cdef void sweep(self, Span rows, const float *betas, Scratch scratch) noexcept nogil:
        """Starts from the hidden units' fields, and ends with those of the new visible units."""
        self.draw_hidden(rows, betas)
        self.down(rows, scratch)
        self.draw_visible(rows, betas, scratch)
        self.up(rows, scratch)

    cdef void coupled_energies(self, Span rows, Scratch scratch, double *out) noexcept nogil:
        if self.couplings is None:
            memset(out, 0, rows.n * sizeof(double))
        else:
            self.hold(rows, scratch)
            self.couplings.energies(rows.visible, rows.n, scratch.coupled, out)

    cdef double log_weight(self, Span rows, int64_t r, float beta, Scratch scratch) noexcept nogil:
        """-F(v) at ``beta``, but for the units' own energies and beta times the coupled one."""
        cdef float *visible = rows.visible + r * self.visible_width
        cdef const float *base = self.base(rows, r)
        simd.blend(rows.fields + r * self.hidden_width, base + self.visible_width, beta,
                   self.hidden_width, scratch.row)
        cdef double direct = 0
        cdef int64_t c
        if self.n_classes:
            self.pull_on_label(visible, scratch.pulls, scratch)
        for c in range(self.n_classes):
            direct += scratch.pulls[c] * visible[self.n_visible - self.n_classes + c]
        return (
            simd.softplus_sum32(scratch.row, 1, scratch.zeros, self.n_hidden)
            + beta * direct
            + beta * <double>simd.dot32(visible, self.a, self.visible_width)
            + (1 - <double>beta) * simd.dot32(visible, base, self.visible_width)
        )
