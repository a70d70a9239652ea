/* What sorting needs of an ISA, for signed lanes of 32 or 64 bits. */
#ifndef KERNELS_SIMD_PARTITION_H
#define KERNELS_SIMD_PARTITION_H

#include "kernels/simd/vector.h"

/* order_lanes leaves the lesser of each two lanes in `low`, and the greater in `high`.
 *
 * split_lanes writes the lanes outside the mask from `left` on, in order, and those inside it just
 * before `right`, and returns the number of the latter. It may clobber a vector's room at either
 * place. The two rooms are the same or do not meet. */

#if defined(TARGET_avx512)

#if LANE_BITS == 32
#define FOR_LANES(name) name##_epi32
#define MASK_BITS _mm512_movepi32_mask
#else
#define FOR_LANES(name) name##_epi64
#define MASK_BITS _mm512_movepi64_mask
#endif

INLINE void order_lanes(vec *low, vec *high) {
    const __m512i a = (__m512i)*low;
    *low = (vec)FOR_LANES(_mm512_min)(a, (__m512i)*high);
    *high = (vec)FOR_LANES(_mm512_max)(a, (__m512i)*high);
}

INLINE size_t split_lanes(lane *left, lane *right, vec x, mask m) {
    const unsigned bits = MASK_BITS((__m512i)m);
    const int count = __builtin_popcount(bits);
    const __m512i outside = FOR_LANES(_mm512_maskz_compress)(~bits, (__m512i)x);
    const __m512i inside = FOR_LANES(_mm512_maskz_compress)(bits, (__m512i)x);
    x = (vec)FOR_LANES(_mm512_mask_expand)(outside, ~0U << (LANES - count), inside);
    store(left, x);
    store(right - LANES, x);
    return (size_t)count;
}

#elif defined(TARGET_avx2)

INLINE void order_lanes(vec *low, vec *high) {
    const vec a = *low;
    if (LANE_BITS == 32) {
        *low = (vec)_mm256_min_epi32((__m256i)a, (__m256i)*high);
        *high = (vec)_mm256_max_epi32((__m256i)a, (__m256i)*high);
    } else {
        const vec change = (a ^ *high) & (a > *high);
        *low ^= change;
        *high ^= change;
    }
}

/* For each mask m of eight 32-bit words, the word that goes to each place, four bits apiece. */
#define SET_BELOW(m, i) __builtin_popcount((m) & ((1U << (i)) - 1))
#define PLACE(m, i) ((m) >> (i)&1 ? 8 - SET_BELOW(m, 8) + SET_BELOW(m, i) : (i)-SET_BELOW(m, i))
#define WORD(m, i) (i##U << 4 * PLACE(m, i))
#define SPLIT_ORDER(m)                                                                             \
    (WORD(m, 1) | WORD(m, 2) | WORD(m, 3) | WORD(m, 4) | WORD(m, 5) | WORD(m, 6) | WORD(m, 7))
static const u32 split_orders[256] = {LIST_64(SPLIT_ORDER, 0), LIST_64(SPLIT_ORDER, 64),
                                      LIST_64(SPLIT_ORDER, 128), LIST_64(SPLIT_ORDER, 192)};

INLINE size_t split_lanes(lane *left, lane *right, vec x, mask m) {
    const unsigned bits = (unsigned)_mm256_movemask_ps((__m256)m);
    const u32v order = split_orders[bits] >> (u32v){0, 4, 8, 12, 16, 20, 24, 28};
    x = (vec)_mm256_permutevar8x32_epi32((__m256i)x, (__m256i)order);
    store(left, x);
    store(right - LANES, x);
    return (size_t)__builtin_popcountll(bits) / (LANE_BITS / 32);
}

#else

INLINE void order_lanes(vec *low, vec *high) {
    const vec a = *low;
    *low = lesser(a, *high);
    *high = greater(a, *high);
}

INLINE size_t split_lanes(lane *left, lane *right, vec x, mask m) {
    ptrdiff_t count = 0;
    UNROLLED for (ptrdiff_t i = 0; i < LANES; i++) {
        left[i - count] = right[-1 - count] = x[i];
        count -= m[i];
    }
    return (size_t)count;
}

#endif

#endif
