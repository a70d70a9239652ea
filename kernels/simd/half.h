/* join_as_f16      a vector of f16 from two vectors of f32
 * with_signs_of    magnitudes, negated in the lanes where `signs` is negative. Where that is 0, so
 *                  must they be. */
#ifndef KERNELS_SIMD_HALF_H
#define KERNELS_SIMD_HALF_H

#include "kernels/simd/isa.h"

#if defined(TARGET_avx512)

INLINE u16v join_as_f16(f32v low, f32v high) {
    return (u16v)_mm512_inserti64x4(
        _mm512_castsi256_si512(_mm512_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT)),
        _mm512_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT), 1);
}

#elif defined(TARGET_avx2)

INLINE u16v join_as_f16(f32v low, f32v high) {
    return (u16v)_mm256_set_m128i(_mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT),
                                  _mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT));
}

#else

INLINE u16v join_as_f16(f32v low, f32v high) {
    u16v joined = {0};
    store_f16((u16 *)&joined, low);
    store_f16((u16 *)&joined + 4, high);
    return joined;
}

#endif

INLINE i16v with_signs_of(i16v signs, i16v magnitudes) {
#if defined(TARGET_avx2)
    return (i16v)_mm256_sign_epi16((__m256i)magnitudes, (__m256i)signs);
#else
    return (magnitudes ^ signs >> 15) - (signs >> 15);
#endif
}

#endif
