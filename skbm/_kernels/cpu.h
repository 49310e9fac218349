/* The tables that this processor can run; NULL for the others. */
#include <stddef.h>
#include "vector/kernels.h"

extern const Kernels skbm_baseline;

#if defined(__x86_64__)
extern const Kernels skbm_avx2, skbm_avx512;
#define HAS(feature) __builtin_cpu_supports(feature)
/* Every feature in the table's flags, in meson.build, and those that they imply. */
#define HAS_AVX2 \
    (HAS("sse4.2") && HAS("avx") && HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("popcnt"))
#if defined(SKBM_SIMDE)
#define HAS_AVX512 1
#else
#define HAS_AVX512 (HAS_AVX2 && HAS("avx512f") && HAS("avx512dq") && HAS("avx512bw"))
#endif
#define AVX2_TABLE (HAS_AVX2 ? &skbm_avx2 : NULL)
#define AVX512_TABLE (HAS_AVX512 ? &skbm_avx512 : NULL)
#else
#define AVX2_TABLE NULL
#define AVX512_TABLE NULL
#endif
