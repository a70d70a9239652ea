/* Products of 16-bit integers, summed in pairs into 32-bit lanes.
 *
 * load_bytes_as_u32   one byte for each lane, zero-extended
 * add_pair_products   adds a[2i] b[2i] + a[2i + 1] b[2i + 1] to sum i; no factor is -2^15
 * pair_totals         the sums, which start as all zero bits */
#ifndef KERNELS_SIMD_PAIRS_H
#define KERNELS_SIMD_PAIRS_H

#include "kernels/simd/isa.h"

#if defined(TARGET_neon)

/* The two products of a pair are summed apart, so that each takes one instruction. */
typedef struct {
    int32x4_t low, high;
} pair_sums;

INLINE pair_sums add_pair_products(pair_sums sums, i16v a, i16v b) {
    return (pair_sums){vmlal_s16(sums.low, vget_low_s16(a), vget_low_s16(b)),
                       vmlal_high_s16(sums.high, a, b)};
}
INLINE i32v pair_totals(pair_sums sums) { return vpaddq_s32(sums.low, sums.high); }

#else

typedef i32v pair_sums;

INLINE pair_sums add_pair_products(pair_sums sums, i16v a, i16v b) {
#if defined(TARGET_avx512)
    return sums + (i32v)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(TARGET_avx2)
    sums += (i32v)_mm256_madd_epi16((__m256i)a, (__m256i)b);
    /* A tile leaves one register for products. This keeps GCC from starting several, and spilling.
     */
    __asm__ volatile("" : "+x"(sums));
    return sums;
#else
    return sums + ((i32v)((u32v)a << 16) >> 16) * ((i32v)((u32v)b << 16) >> 16) +
           ((i32v)a >> 16) * ((i32v)b >> 16);
#endif
}
INLINE i32v pair_totals(pair_sums sums) { return sums; }

#endif

INLINE u32v load_bytes_as_u32(const u8 *from) {
#if defined(TARGET_avx512)
    return (u32v)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
#elif defined(TARGET_avx2)
    return (u32v)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
#elif defined(TARGET_neon)
    u32 four;
    memcpy(&four, from, sizeof four);
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four))));
#else
    return (u32v){from[0], from[1], from[2], from[3]};
#endif
}

#endif
