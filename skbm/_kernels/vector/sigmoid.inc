/* The sigmoid and the softplus. Included once for float and once for double. */

/* Factors of at most 2 that one logarithm serves: 2^120 fits a lane, and 2^960 their product. */
enum { NAME(RUN) = N >= 8 ? 960 : 120 * N };

INLINE real NAME(sum_lanes)(vr x) {
    UNROLL for (int half = N / 2; half; half /= 2) {
        vr upper = {0};
        UNROLL for (int k = 0; k < half; k++) upper[k] = x[k + half];
        x += upper;
    }
    return x[0];
}

/* exp(-|x|) = 2^k exp(r) with |r| <= log(2) / 2, by Taylor's series to the type's precision. */
INLINE vr NAME(exp_of_minus_abs)(vr x) {
    static const real inverse_factorials[] = {
        1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880,
        1. / 3628800, 1. / 39916800, 1. / 479001600};
    /* Adding this rounds to a whole number and leaves it in the low bits. */
    const real rounder = 1.5 * (1ll << MANTISSA_BITS);
    x = (vr)((vm)x | (vm)SPLAT(vr, (real)-0.0));
    x = CHOOSE(x < LOWEST_EXPONENT, SPLAT(vr, LOWEST_EXPONENT), x);
    vr rounded = x * (real)M_LOG2E + rounder, r = x - (rounded - rounder) * (real)M_LN2;
    vr series = SPLAT(vr, inverse_factorials[DEGREE]);
    UNROLL for (int k = DEGREE - 1; k >= 0; k--) series = series * r + inverse_factorials[k];
    return (vr)((vbits)series + ((vbits)rounded << MANTISSA_BITS));
}

INLINE vr NAME(sigmoid_lanes)(vr x) {
    vr small = NAME(exp_of_minus_abs)(x);
    return CHOOSE(x > 0, SPLAT(vr, (real)1), small) / (1 + small);
}

/* Reads whole vectors, and writes n values. */
static void NAME(sigmoid)(const real *fields, int64_t n, real *out) {
    int64_t i = 0;
    for (; i + N <= n; i += N) AT(vr, out + i) = NAME(sigmoid_lanes)(AT(vr, fields + i));
    if (i == n) return;
    vr tail = NAME(sigmoid_lanes)(AT(vr, fields + i));
    memcpy(out + i, &tail, (n - i) * sizeof(real));
}

/* sum softplus(x) = sum max(x, 0) + log prod (1 + exp(-|x|)) for x = scale * fields + shift.
 * Reads whole vectors. */
static double NAME(softplus_sum)(const real *fields, real scale, const real *shift, int64_t n) {
    enum { RUN = NAME(RUN) };
    vm lane;
    UNROLL for (int k = 0; k < N; k++) lane[k] = k;
    double total = 0;
    for (int64_t first = 0; first < n; first += RUN) {
        vr positive = {0}, product = SPLAT(vr, (real)1);
        int32_t count = n - first < RUN ? n - first : RUN;
        for (int32_t i = 0; i < count; i += N) {
            vr x = scale * AT(vr, fields + first + i) + AT(vr, shift + first + i);
            if (count - i < N) x = CHOOSE(lane < count - i, x, SPLAT(vr, LOWEST_EXPONENT));
            positive += (vr)((vm)x & (x > 0));
            product += product * NAME(exp_of_minus_abs)(x);
        }
        double whole = 1;
        UNROLL for (int k = 0; k < N; k++) {
            whole *= product[k];
            total += positive[k];
        }
        total += log(whole);
    }
    return total;
}
