"""Whole runs of a restricted machine's chains, made of the sweeps in ``layers.pyx``."""

from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from skbm._kernels.isa cimport RNG_WORDS, simd
from skbm._kernels.layers cimport CHUNK, Layers, Particles, Scratch, Span


def reconstruct(Layers layers, values, streams):
    """The visible fields that one draw of the hidden units gives each row."""
    cdef Particles particles = Particles(layers, len(values))
    cdef Scratch scratch = Scratch(layers)
    cdef Span rows
    particles.visible[:, : layers.n_visible] = values
    particles.streams[:] = streams
    for first in range(0, len(values), CHUNK):
        rows = particles.span(first, min(len(values) - first, CHUNK))
        layers.up(rows, scratch)
        layers.draw_hidden(rows, NULL)
        layers.down(rows, scratch)
    return particles.visible[:, : layers.n_visible]


def walk(Layers layers, Particles particles, int64_t first, int64_t last, const float[::1] path,
         double[::1] log_weights):
    """One sweep of the chains first to last at each beta of ``path`` after its first.

    ``log_weights`` (in and out, or None) gains the importance weight of each change of beta.
    """
    cdef Scratch scratch = Scratch(layers)
    cdef int64_t t
    cdef Span rows
    with nogil:
        while first < last:
            rows = particles.span(first, min(last - first, <int64_t>CHUNK))
            if path[0] > 0.9:  # hotter chains change too much for their sums to be worth keeping
                rows = scratch.follow(rows)
            for t in range(1, path.shape[0]):
                layers.step(rows, path[t - 1], path[t],
                            NULL if log_weights is None else &log_weights[first], scratch)
            first += rows.n


def marginalise(
    Layers layers,
    const float[:, ::1] known,              # (row, padded unit), with NaN at the gaps
    const float[:, ::1] hidden_base,        # (row, padded unit)
    const float[:, ::1] start,              # (chain, padded unit): draws at beta = 0
    const uint32_t[:, ::1] streams,         # (chain, word)
    const float[::1] path,
    int64_t n_averaged,
    double[:, ::1] log_weights,             # in and out: (row, chain)
    float[:, :, ::1] visible_sums,          # in and out: (row, chain, padded unit)
    float[:, :, ::1] hidden_sums,           # in and out
):
    """Anneals each row's gaps along ``path``, then sums conditional means over further sweeps.

    Every row gets the same random numbers, so its result depends on that row alone.
    """
    cdef int64_t n = start.shape[0], width = layers.visible_width, r, c, t
    cdef Particles particles = Particles(layers, n, clamped=True)
    cdef Scratch scratch = Scratch(layers)
    cdef Span rows = particles.span(0, n)
    with nogil:
        for r in range(known.shape[0]):
            rows = scratch.follow(rows)
            rows.base = &hidden_base[r, 0]
            memcpy(rows.rng, &streams[0, 0], n * RNG_WORDS * sizeof(uint32_t))
            memcpy(rows.visible, &start[0, 0], n * width * sizeof(float))
            for c in range(n):
                memcpy(rows.known + c * width, &known[r, 0], width * sizeof(float))
                simd.restore(&known[r, 0], width, rows.visible + c * width)
            for t in range(1, path.shape[0]):
                layers.step(rows, path[t - 1], path[t], &log_weights[r, 0], scratch)
            for t in range(n_averaged):
                layers.up(rows, scratch)
                layers.draw_hidden(rows, NULL)
                layers.down(rows, scratch)
                for c in range(n):
                    simd.sigmoid32(rows.fields + c * layers.hidden_width, layers.hidden_width,
                                   scratch.row)
                    add(scratch.row, layers.hidden_width, &hidden_sums[r, c, 0])
                    layers.units.means(rows.visible + c * width, scratch.row)
                    add(scratch.row, width, &visible_sums[r, c, 0])
                layers.settle(rows, NULL, scratch)


cdef inline void add(const float *row, int64_t n, float *total) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        total[i] += row[i]


def temper(Layers layers, Particles particles, int64_t first, int64_t last, const float[::1] betas,
           int64_t first_round, int64_t n_rounds, float[:, ::1] swaps):
    """Parallel tempering of the ladders first to last, from visible states to visible states."""
    cdef Scratch scratch = Scratch(layers)
    cdef int64_t chain, t
    cdef Span ladder
    with nogil:
        for chain in range(first, last):
            ladder = particles.span(chain * betas.shape[0], betas.shape[0])
            layers.up(ladder, scratch)
            layers.draw_hidden(ladder, &betas[0])
            for t in range(first_round, first_round + n_rounds):
                layers.temper(ladder, &betas[0], t, &swaps[chain, 0], scratch)
