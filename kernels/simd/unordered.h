/* Finds the NaNs of two vectors with one comparison. */
#ifndef KERNELS_SIMD_UNORDERED_H
#define KERNELS_SIMD_UNORDERED_H

#include "kernels/simd/vector.h"

INLINE mask either_is_nan(vec a, vec b) {
#if LANE_IS_FLOAT && defined(TARGET_avx2)
    return (mask)BY_PRECISION(_mm256_cmp_ps, _mm256_cmp_pd)(a, b, _CMP_UNORD_Q);
#else
    return is_nan(a) | is_nan(b);
#endif
}

#endif
