/* Loading and storing the 16-byte groups of a vector at separate places. */
#ifndef KERNELS_SIMD_SPACED_GROUPS_H
#define KERNELS_SIMD_SPACED_GROUPS_H

#include "kernels/simd/vector.h"

/* Group g comes from `from + g * stride`. */
INLINE vec load_spaced_groups(const lane *from, ptrdiff_t stride) {
#if defined(TARGET_avx512)
    __m512i x = _mm512_castsi128_si512(_mm_loadu_si128((const void *)from));
    x = _mm512_inserti32x4(x, _mm_loadu_si128((const void *)(from + stride)), 1);
    x = _mm512_inserti32x4(x, _mm_loadu_si128((const void *)(from + 2 * stride)), 2);
    return (vec)_mm512_inserti32x4(x, _mm_loadu_si128((const void *)(from + 3 * stride)), 3);
#elif defined(TARGET_avx2)
    return (vec)_mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128((const void *)from)),
                                        _mm_loadu_si128((const void *)(from + stride)), 1);
#else
    (void)stride;
    return load(from);
#endif
}

/* `group` is a constant. */
INLINE void store_one_group(lane *to, vec x, int group) {
#if defined(TARGET_avx2)
    _mm_storeu_si128((void *)to, group ? _mm256_extracti128_si256((__m256i)x, 1)
                                       : _mm256_castsi256_si128((__m256i)x));
#else
    memcpy(to, (const char *)&x + (ptrdiff_t)16 * group, 16);
#endif
}

#endif
