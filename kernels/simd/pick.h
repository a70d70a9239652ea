/* Table lookups, for lanes of 4 or 8 bytes.
 *
 * pick_from_vector   lane i is table[indices[i] % LANES], from a table of one vector
 * pick_from_pair     the same from a table of two
 * pick_from_memory   lane i is table[indices[i]] */
#ifndef KERNELS_SIMD_PICK_H
#define KERNELS_SIMD_PICK_H

#include "kernels/simd/vector.h"

/* Whether a pair holds 32 floats, and so may replace most of a polynomial. */
#define PICKS_32_FLOATS (HAS_WIDE_VECTORS && LANE_BITS == 32)

/* Declares a table, so that no load of it spans two cache lines. */
#define PICKED_TABLE static const _Alignas(VECTOR_BYTES) lane

INLINE vec pick_from_memory(const lane *table, ivec indices) {
    vec picked = {0};
    UNROLLED for (int i = 0; i < LANES; i++) picked[i] = table[indices[i]];
    return picked;
}

INLINE vec pick_from_vector(const lane *table, ivec indices) {
#if defined(TARGET_avx512)
    if (LANE_BITS == 32)
        return (vec)_mm512_permutexvar_epi32((__m512i)indices, (__m512i)load(table));
    return (vec)_mm512_permutexvar_epi64((__m512i)indices, (__m512i)load(table));
#elif defined(TARGET_avx2)
    if (LANE_BITS == 64) {
        u32v twice = (u32v)_mm256_shuffle_epi32((__m256i)indices, 0xa0) << 1;
        indices = (ivec)(twice | (u32v){0, 1, 0, 1, 0, 1, 0, 1});
    }
    return (vec)_mm256_permutevar8x32_epi32((__m256i)load(table), (__m256i)indices);
#elif defined(TARGET_neon)
    if (LANE_BITS == 64) return choose((indices & 1) != 0, splat(table[1]), splat(table[0]));
    return (vec)vqtbl1q_u8((u8v)load(table), (u8v)(((u32v)indices & 3) * 0x04040404 + 0x03020100));
#else
    return pick_from_memory(table, indices & (LANES - 1));
#endif
}

INLINE vec pick_from_pair(const lane *table, ivec indices) {
#if defined(TARGET_avx512)
    const __m512i low = (__m512i)load(table);
    const __m512i high = (__m512i)load(table + LANES);
    if (LANE_BITS == 32) return (vec)_mm512_permutex2var_epi32(low, (__m512i)indices, high);
    return (vec)_mm512_permutex2var_epi64(low, (__m512i)indices, high);
#else
    return choose((indices & LANES) == 0, pick_from_vector(table, indices),
                  pick_from_vector(table + LANES, indices));
#endif
}

#endif
