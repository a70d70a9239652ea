/* Finding NaNs, and making them alike. */
#ifndef KERNELS_SIMD_UNORDERED_H
#define KERNELS_SIMD_UNORDERED_H

#include "kernels/simd/vector.h"

/* The lanes in which any of an even, constant `count` of vectors has a NaN. One comparison serves
 * two. */
INLINE mask lanes_with_nan(const vec *x, size_t count) {
#if LANE_IS_FLOAT && defined(TARGET_avx512)
    BY_PRECISION(__mmask16, __mmask8) ordered = -1;
    UNROLLED for (size_t j = 0; j < count; j += 2) ordered = BY_PRECISION(
        _mm512_mask_cmp_ps_mask, _mm512_mask_cmp_pd_mask)(ordered, x[j], x[j + 1], _CMP_ORD_Q);
    return ~(mask)BY_PRECISION(_mm512_movm_epi32, _mm512_movm_epi64)(ordered);
#else
    mask nans = {0};
    UNROLLED for (size_t j = 0; j < count; j += 2) {
#if LANE_IS_FLOAT && defined(TARGET_avx2)
        nans |= (mask)BY_PRECISION(_mm256_cmp_ps, _mm256_cmp_pd)(x[j], x[j + 1], _CMP_UNORD_Q);
#else
        nans |= is_nan(x[j]) | is_nan(x[j + 1]);
#endif
    }
    return nans;
#endif
}

/* Of two NaNs, an instruction passes on that of its first operand, and the compiler orders operands
 * as it likes. This makes all NaNs one, so that it does not show which code made a result. */
INLINE vec with_one_nan(vec x) {
#if LANE_IS_FLOAT && defined(TARGET_avx512)
    enum { NANS_TO_DEFAULT = 0x33 };
    return BY_PRECISION(_mm512_fixupimm_ps,
                        _mm512_fixupimm_pd)(x, x, (__m512i)((uvec){0} + NANS_TO_DEFAULT), 0);
#else
    return (vec)((mask)x | is_nan(x));
#endif
}

#endif
