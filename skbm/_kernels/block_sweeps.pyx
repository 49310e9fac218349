"""Whole runs of a restricted machine's chains from ``first`` to ``last``; see ``blocks.pyx``."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from skbm._kernels.blocks cimport CHUNK, Chains, Scratch, Span, Weights
from skbm._kernels.isa cimport PAD, RNG_WORDS, simd

from skbm._kernels.layout import aligned_zeros


def refresh(Weights weights, Chains chains, int64_t first, int64_t last):
    """Sets the hidden units' fields, unrounded. The other functions expect them to be current."""
    cdef Scratch scratch = Scratch(weights, min(last - first, <int64_t>CHUNK))
    with nogil:
        while first < last:
            exact_up(weights, chains.span(first, min(last - first, <int64_t>CHUNK)), scratch)
            first += CHUNK


cdef void exact_up(Weights weights, Span rows, Scratch scratch) noexcept nogil:
    rows.graded, rows.products = True, NULL
    weights.up(rows, scratch)


cdef void measure_rounding(Weights rounded, Span rows, float beta, double *errors,
                           Scratch scratch) noexcept nogil:
    """Each chain's exact log weight less its rounded one. It leaves the rounded fields."""
    cdef int64_t r
    exact_up(rounded, rows, scratch)
    for r in range(rows.n):
        errors[r] = rounded.log_weight(rows, r, beta, scratch)
    rounded.up(rows, scratch)
    for r in range(rows.n):
        errors[r] -= rounded.log_weight(rows, r, beta, scratch)


def corrected_sweeps(Weights rounded, Chains chains, int64_t n_runs, int64_t run_length,
                     int64_t first, int64_t last):
    """Exact at beta = 1: a run of rounded sweeps is reversible, so Metropolis can accept it.

    Only the visible states mean anything afterwards.
    """
    cdef Scratch scratch = Scratch(rounded, min(last - first, <int64_t>CHUNK))
    cdef int64_t _run, _sweep, r, width = rounded.visible_width
    cdef float[:, ::1] kept = aligned_zeros(min(last - first, <int64_t>CHUNK), width)
    cdef double[CHUNK] before, after
    cdef Span rows
    with nogil:
        while first < last:
            rows = scratch.follow(chains.span(first, min(last - first, <int64_t>CHUNK)))
            measure_rounding(rounded, rows, 1, before, scratch)
            for _run in range(n_runs):
                memcpy(&kept[0, 0], rows.visible, rows.n * width * sizeof(float))
                for _sweep in range(run_length):
                    rounded.sweep(rows, NULL, scratch)
                measure_rounding(rounded, rows, 1, after, scratch)
                for r in range(rows.n):
                    simd.exponential_noise(rows.rng + r * RNG_WORDS, PAD, scratch.noise)
                    if before[r] - after[r] < scratch.noise[0]:
                        before[r] = after[r]
                    else:
                        memcpy(rows.visible + r * width, &kept[r, 0], width * sizeof(float))
                rounded.up(rows, scratch)
            first += rows.n


def sweep(
    Weights weights,
    Chains chains,
    const float[:, :] betas,                # (sweep, chain), or one column for all the chains
    bint follow,                            # whether to reuse the last sweep's sums
    bint is_calm,                           # see Scratch.follow
    float before,                           # the beta that the chains come from
    double[::1] log_importance,             # in and out, or None: gains each change of beta's ratio
    int64_t first,
    int64_t last,
):
    cdef Scratch scratch = Scratch(weights, min(last - first, <int64_t>CHUNK))
    cdef float[CHUNK] own
    cdef double[CHUNK] errors, coupled
    cdef float earlier
    cdef bint corrects = weights.step and log_importance is not None
    cdef int64_t t, r
    cdef Span rows
    with nogil:
        while first < last:
            rows = chains.span(first, min(last - first, <int64_t>CHUNK))
            if follow:
                rows = scratch.follow(rows, is_calm)
            if corrects:  # the chain passes through the rounded model, and ends at the exact one
                measure_rounding(weights, rows, before, errors, scratch)
                for r in range(rows.n):
                    log_importance[first + r] -= errors[r]
            for t in range(betas.shape[0]):
                for r in range(rows.n):
                    own[r] = betas[t, min(first + r, betas.shape[1] - 1)]
                if log_importance is not None:
                    earlier = betas[t - 1, 0] if t else before
                    weights.coupled_energies(rows, scratch, coupled)
                    for r in range(rows.n):
                        log_importance[first + r] += (
                            weights.log_weight(rows, r, own[r], scratch)
                            - weights.log_weight(rows, r, earlier, scratch)
                            - (<double>own[r] - earlier) * coupled[r]
                        )
                weights.sweep(rows, NULL if betas.shape[1] == 1 and own[0] == 1 else &own[0], scratch)
            if corrects:
                measure_rounding(weights, rows, own[0], errors, scratch)
                for r in range(rows.n):
                    log_importance[first + r] += errors[r]
            first += rows.n


def log_weights(Weights weights, Chains chains, const double[:, :] betas, double[:, ::1] out,
                int64_t first, int64_t last):
    """``betas`` is as for ``sweep``, and ``out`` has a column for each chain."""
    cdef Scratch scratch = Scratch(weights, min(last - first, <int64_t>CHUNK))
    cdef double[CHUNK] coupled
    cdef int64_t k, r
    cdef float beta
    cdef Span rows
    with nogil:
        while first < last:
            rows = chains.span(first, min(last - first, <int64_t>CHUNK))
            weights.coupled_energies(rows, scratch, coupled)
            for r in range(rows.n):
                for k in range(out.shape[0]):
                    beta = <float>betas[k, min(first + r, betas.shape[1] - 1)]
                    out[k, first + r] = (
                        weights.log_weight(rows, r, beta, scratch)
                        - beta * coupled[r]
                        - weights.units.energy(rows.visible + r * weights.visible_width)
                    )
            first += rows.n


def add_means(Weights weights, Chains chains, int64_t n_sweeps, bint follow, float[:, ::1] totals,
              int64_t first, int64_t last):
    """Sweeps at beta = 1, and adds up each unit's mean given the others, laid out as a base is."""
    cdef Scratch scratch = Scratch(weights, min(last - first, <int64_t>CHUNK))
    cdef int64_t _, r, width = weights.visible_width
    cdef Span rows
    with nogil:
        while first < last:
            rows = chains.span(first, min(last - first, <int64_t>CHUNK))
            if follow:
                rows = scratch.follow(rows)
            for _ in range(n_sweeps):
                weights.draw_hidden(rows, NULL)
                weights.down(rows, scratch)
                for r in range(rows.n):
                    simd.sigmoid32(rows.fields + r * weights.hidden_width, weights.hidden_width,
                                   scratch.row)
                    add(scratch.row, weights.hidden_width, &totals[first + r, width])
                weights.draw_visible(rows, NULL, scratch, &totals[first, 0])
                weights.up(rows, scratch)
            first += rows.n


cdef inline void add(const float *row, int64_t n, float *total) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        total[i] += row[i]


def reconstruct(Weights weights, Chains chains, bint draw, int64_t first, int64_t last):
    """Draws the hidden units from the visible ones. Those get their fields, or a draw."""
    cdef Scratch scratch = Scratch(weights, min(last - first, <int64_t>CHUNK))
    cdef Span rows
    with nogil:
        while first < last:
            rows = chains.span(first, min(last - first, <int64_t>CHUNK))
            exact_up(weights, rows, scratch)
            weights.draw_hidden(rows, NULL)
            weights.down(rows, scratch)
            if draw:
                weights.draw_visible(rows, NULL, scratch)
            first += rows.n
