/* Products with sparse rows. Included once for float and once for double. */

static int64_t NAME(nonzeros)(const real *row, int64_t n, int32_t *index, real *value) {
    int64_t count = 0, i = 0;
#if LANES == 16
    for (; i + N <= n; i += N) {
        vr x = AT(vr, row + i);
        uint32_t found = INTRINSIC_MASK(cmp)(x, (vr){0}, _CMP_NEQ_UQ);
        vi positions = (vi){EACH_LANE(PLUS, 0)} + (int32_t)i;
        positions = (vi)_mm512_maskz_compress_epi32(found, (__m512i)positions);
        memcpy(index + count, &positions, N * sizeof *index);
        AT(vr, value + count) = INTRINSIC(maskz_compress)(found, x);
        count += __builtin_popcount(found);
    }
#else
    for (; sizeof(real) == 4 && i + 64 <= n; i += 64) {
        uint64_t found = 0;
        UNROLL for (int k = 0; k < 64; k += LANES)
            found |= (uint64_t)greater_bits((vf)(AT(vi, row + i + k) & INT32_MAX), (vf){0}) << k;
        for (; found; found &= found - 1) {
            index[count] = i + __builtin_ctzll(found);
            value[count++] = row[i + __builtin_ctzll(found)];
        }
    }
#endif
    for (; i < n; i++) {
        index[count] = i;
        value[count] = row[i];
        count += row[i] != 0;
    }
    return count;
}

INLINE void NAME(add_tile)(const real *matrix, int64_t stride, const int64_t *start,
                           const int32_t *index, const real *value, int64_t n_rows,
                           const real *bias, real *out, int64_t out_stride, int n_vectors) {
    for (int64_t r = 0; r < n_rows; r++, out += out_stride) {
        if (!bias && start[r] == start[r + 1]) continue;
        OPAQUE(out);
        vr sums[8];
        UNROLL for (int p = 0; p < n_vectors; p++) sums[p] = AT(vr, (bias ? bias : out) + p * N);
        for (int64_t k = start[r]; k < start[r + 1]; k++) {
            const real *row = matrix + index[k] * stride;
            OPAQUE(row);
            UNROLL for (int p = 0; p < n_vectors; p++) sums[p] += value[k] * AT(vr, row + p * N);
        }
        UNROLL for (int p = 0; p < n_vectors; p++) AT(vr, out + p * N) = sums[p];
    }
}

/* out = bias + CSR rows @ matrix, or out += that product if bias is NULL. A tile of columns
 * serves every row before the next is read, and its sums stay in registers. */
static void NAME(add_rows)(const real *matrix, int64_t stride, int64_t width,
                           const int64_t *start, const int32_t *index, const real *value,
                           int64_t n_rows, const real *bias, real *out, int64_t out_stride) {
#define CASE(n_vectors)                                                                            \
    case n_vectors:                                                                                \
        NAME(add_tile)(matrix + i, stride, start, index, value, n_rows, bias ? bias + i : NULL,    \
                       out + i, out_stride, n_vectors);                                            \
        break;
    for (int64_t i = 0; i < width; i += 8 * N) {
        switch (width - i < 8 * N ? (width - i) / N : 8) {
            CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8)
        }
    }
#undef CASE
}

static real NAME(dot)(const real *left, const real *right, int64_t n) {
    vr sums = {0};
    int64_t i = 0;
    for (; i + N <= n; i += N) sums += AT(vr, left + i) * AT(vr, right + i);
    real total = NAME(sum_lanes)(sums);
    for (; i < n; i++) total += left[i] * right[i];
    return total;
}

/* One pass of mean field, m_i = sigmoid(b_i + W_i . m), over GROUP columns of means[unit].
 * Returns the largest change. */
static real NAME(relax)(const int64_t *start, const int32_t *index, const real *weights,
                        const real *biases, int64_t n_units, const uint32_t *movable,
                        real *means, int64_t stride) {
    real largest = 0;
    for (int64_t unit = 0; unit < n_units; unit++) {
        if (!movable[unit]) continue;
        vr fields[GROUP / N];
        UNROLL for (int p = 0; p < GROUP / N; p++) fields[p] = SPLAT(vr, biases[unit]);
        for (int64_t edge = start[unit]; edge < start[unit + 1]; edge++) {
            UNROLL for (int p = 0; p < GROUP / N; p++)
                fields[p] += weights[edge] * AT(vr, means + index[edge] * stride + p * N);
        }
        for (int p = 0; p < GROUP / N; p++) fields[p] = NAME(sigmoid_lanes)(fields[p]);
        for (int c = 0; c < GROUP; c++) {
            if (!(movable[unit] >> c & 1)) continue;
            real mean = ((real *)fields)[c], change = fabs(mean - means[unit * stride + c]);
            largest = change > largest ? change : largest;
            means[unit * stride + c] = mean;
        }
    }
    return largest;
}
