/* A vector of f16 to and from two vectors of f32. */
#ifndef KERNELS_SIMD_HALF_H
#define KERNELS_SIMD_HALF_H

#include "kernels/simd/isa.h"

#if defined(TARGET_avx512)

INLINE f32v low_f16(u16v x) { return _mm512_cvtph_ps(_mm512_castsi512_si256((__m512i)x)); }
INLINE f32v high_f16(u16v x) { return _mm512_cvtph_ps(_mm512_extracti64x4_epi64((__m512i)x, 1)); }
INLINE u16v join_as_f16(f32v low, f32v high) {
    return (u16v)_mm512_inserti64x4(
        _mm512_castsi256_si512(_mm512_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT)),
        _mm512_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT), 1);
}

#elif defined(TARGET_avx2)

INLINE f32v low_f16(u16v x) { return _mm256_cvtph_ps(_mm256_castsi256_si128((__m256i)x)); }
INLINE f32v high_f16(u16v x) { return _mm256_cvtph_ps(_mm256_extracti128_si256((__m256i)x, 1)); }
INLINE u16v join_as_f16(f32v low, f32v high) {
    return (u16v)_mm256_set_m128i(_mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT),
                                  _mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT));
}

#else

INLINE f32v low_f16(u16v x) { return load_f16((const u16 *)&x); }
INLINE f32v high_f16(u16v x) { return load_f16((const u16 *)&x + 4); }
INLINE u16v join_as_f16(f32v low, f32v high) {
    u16v joined = {0};
    store_f16((u16 *)&joined, low);
    store_f16((u16 *)&joined + 4, high);
    return joined;
}

#endif

#endif
