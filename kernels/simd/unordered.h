/* Finds the NaNs of two vectors with one comparison. */
#ifndef KERNELS_SIMD_UNORDERED_H
#define KERNELS_SIMD_UNORDERED_H

#include "kernels/simd/vector.h"

/* The lanes in which any of an even, constant `count` of vectors has a NaN. */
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

#endif
