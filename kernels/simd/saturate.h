/* Bytes from vectors of 32-bit integers that are already in their range. */
#ifndef KERNELS_SIMD_SATURATE_H
#define KERNELS_SIMD_SATURATE_H

#include "kernels/simd/isa.h"

/* Takes VECTOR_BYTES integers. Compilers would mask them first, and reorder after every round. */
INLINE void store_as_bytes(u8 *restrict to, const i32 *restrict from, bool is_signed) {
#if defined(TARGET_avx2)
    __m256i x[4];
    UNROLLED for (size_t j = 0; j < 4; j++) x[j] = _mm256_loadu_si256((const void *)(from + 8 * j));
    const __m256i low = _mm256_packs_epi32(x[0], x[1]), high = _mm256_packs_epi32(x[2], x[3]);
    const __m256i bytes =
        is_signed ? _mm256_packs_epi16(low, high) : _mm256_packus_epi16(low, high);
    _mm256_storeu_si256(
        (void *)to, _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#else
    (void)is_signed;
    OVER_LANES for (size_t i = 0; i < VECTOR_BYTES; i++) to[i] = (u8)from[i];
#endif
}

#endif
