/* Instantiates the kernels that exist in both precisions, for the BITS that reals.h sets. */
#if BITS == 32
#define real float
#define vr vf
#define vm vi
#define vbits vu
#define NAME(name) name##32
#define INTRINSIC(name) _mm512_##name##_ps
#define INTRINSIC_MASK(name) _mm512_##name##_ps_mask
#define MANTISSA_BITS 23
#define LOWEST_EXPONENT -80.0f
#define DEGREE 6
#else
#define real double
#define vr vd
#define vm vl
#define vbits vul
#define NAME(name) name##64
#define INTRINSIC(name) _mm512_##name##_pd
#define INTRINSIC_MASK(name) _mm512_##name##_pd_mask
#define MANTISSA_BITS 52
#define LOWEST_EXPONENT -700.0
#define DEGREE 12
#endif
#define N (LANES * 32 / BITS)

#include "sigmoid.inc"
#include "rows.inc"

#undef BITS
#undef real
#undef vr
#undef vm
#undef vbits
#undef NAME
#undef INTRINSIC
#undef INTRINSIC_MASK
#undef MANTISSA_BITS
#undef LOWEST_EXPONENT
#undef DEGREE
#undef N
