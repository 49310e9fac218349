/* Vector types, and the few operations that GCC and Clang's vector extensions cannot spell. */
#pragma once
#include "kernels.h"

#if defined(__AVX512F__) || defined(SKBM_SIMDE)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

#if defined(SKBM_SIMDE) /* for tests on a processor without AVX-512 */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#elif defined(__SSE2__)
#include <immintrin.h>
#endif

_Static_assert(PAD % LANES == 0, "padded arrays hold whole vectors");

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#define VECTOR __attribute__((vector_size(4 * LANES), aligned(1), may_alias))

typedef float vf VECTOR;
typedef double vd VECTOR;
typedef int32_t vi VECTOR;
typedef int64_t vl VECTOR;
typedef uint32_t vu VECTOR;
typedef uint64_t vul VECTOR;

#define AT(type, pointer) (*(type *)(pointer))
/* Hides where a pointer came from, or GCC keeps an offset in a register for each of its vectors. */
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))
#define SPLAT(type, x) ((x) - (type){0})
#define CHOOSE(mask, yes, no) \
    ((__typeof__(yes))(((mask) & (__typeof__(mask))(yes)) | (~(mask) & (__typeof__(mask))(no))))

#if LANES == 16
#define EACH_LANE(f, x) \
    f(x, 0), f(x, 1), f(x, 2), f(x, 3), f(x, 4), f(x, 5), f(x, 6), f(x, 7), \
    f(x, 8), f(x, 9), f(x, 10), f(x, 11), f(x, 12), f(x, 13), f(x, 14), f(x, 15)
#elif LANES == 8
#define EACH_LANE(f, x) f(x, 0), f(x, 1), f(x, 2), f(x, 3), f(x, 4), f(x, 5), f(x, 6), f(x, 7)
#else
#define EACH_LANE(f, x) f(x, 0), f(x, 1), f(x, 2), f(x, 3)
#endif

#define PLUS(x, lane) ((x) + (lane))
#define BIT_OF(x, lane) (((x) >> (lane)) & 1)
#define SHIFTED(x, lane) ((x) << (lane))
#define ZIP_FROM(x, lane) ((x) + (lane) / 2 + (lane) % 2 * LANES)

#if defined(__clang__)
#define ZIP(a, b, from) __builtin_shufflevector(a, b, EACH_LANE(ZIP_FROM, from))
#else
#define ZIP(a, b, from) __builtin_shuffle(a, b, (vi){EACH_LANE(ZIP_FROM, from)})
#endif

/* The classic guess from the bit pattern, and two Newton steps: good to 5e-6. */
INLINE vf inverse_sqrt(vf x) {
    vf y = (vf)(0x5f375a86 - ((vi)x >> 1));
    y *= 1.5f - 0.5f * x * y * y;
    return y * (1.5f - 0.5f * x * y * y);
}

/* Bit k of the result says whether a[k] > b[k]. */
INLINE uint32_t greater_bits(vf a, vf b) {
#if LANES == 16
    return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ);
#elif LANES == 8
    return _mm256_movemask_ps((__m256)(a > b));
#elif defined(__SSE2__)
    return _mm_movemask_ps((__m128)(a > b));
#else
    vi bits = (a > b) & (vi){EACH_LANE(SHIFTED, 1)};
    return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

INLINE uint32_t sign_bits(vi a) {
#if LANES == 16
    return _mm512_cmpgt_epi32_mask(_mm512_setzero_si512(), (__m512i)a);
#elif LANES == 8
    return _mm256_movemask_ps((__m256)a);
#else
    return greater_bits((vf){0}, __builtin_convertvector(a, vf));
#endif
}

#if LANES < 16
#define ROW(bits) {EACH_LANE(BIT_OF, bits)}
#define ROWS4(bits) ROW(bits), ROW(bits + 1), ROW(bits + 2), ROW(bits + 3)
#define ROWS16(bits) ROWS4(bits), ROWS4(bits + 4), ROWS4(bits + 8), ROWS4(bits + 12)
#define ROWS64(bits) ROWS16(bits), ROWS16(bits + 16), ROWS16(bits + 32), ROWS16(bits + 48)
static const vf BITS_AS_FLOATS[256] __attribute__((aligned(64))) = {
    ROWS64(0), ROWS64(64), ROWS64(128), ROWS64(192)};
#endif

/* sum + x in the lanes that part `part` of a word of chains has on. */
INLINE vf add_where(vf sum, const uint32_t *word, int part, vf x) {
#if defined(SKBM_SIMDE)
    return _mm512_mask_add_ps(sum, *word >> part * LANES, sum, x);
#elif LANES == 16
    typedef uint16_t half __attribute__((may_alias));
    __mmask16 on; /* compilers would load it through a general register, at twice the cost */
    __asm__("kmovw %1, %0" : "=k"(on) : "m"(((const half *)word)[part]));
    return _mm512_mask_add_ps(sum, on, sum, x);
#else
    return sum + x * BITS_AS_FLOATS[(*word >> part * LANES) & ((1 << LANES) - 1)];
#endif
}

INLINE vd add_where64(vd sum, uint32_t word, int part, vd x) {
    word >>= part * LANES / 2;
#if LANES == 16
    return _mm512_mask_add_pd(sum, word, sum, x);
#elif LANES == 8
    return sum + (vd)((vl)x & (((vl){1, 2, 4, 8} & word) != 0));
#else
    static const vd pairs[4] = {{0, 0}, {1, 0}, {0, 1}, {1, 1}};
    return sum + x * pairs[word & 3];
#endif
}
