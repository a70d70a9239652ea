/* Lookups in a table of four f32, for piecewise polynomials. */
#ifndef KERNELS_SIMD_LOOKUP_H
#define KERNELS_SIMD_LOOKUP_H

#include "kernels/simd/isa.h"

/* Lane i is table[index[i] % 4]. */
INLINE f32v lookup_of_four(const f32 table[4], u32v index) {
#if defined(TARGET_avx512)
    return _mm512_permutevar_ps(_mm512_broadcast_f32x4(_mm_loadu_ps(table)), (__m512i)index);
#elif defined(TARGET_avx2)
    return _mm256_permutevar_ps(_mm256_broadcast_ps((const void *)table), (__m256i)index);
#elif defined(TARGET_neon)
    u32v bytes = (index & 3) * 0x04040404 + 0x03020100;
    return (f32v)vqtbl1q_u8(vld1q_u8((const u8 *)table), (uint8x16_t)bytes);
#else
    index &= 3;
    return (f32v){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#endif
}

#endif
