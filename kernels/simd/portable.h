/* The wrappers in plain C over 16-byte vectors. The comments here hold for every ISA. */
#ifndef KERNELS_SIMD_PORTABLE_H
#define KERNELS_SIMD_PORTABLE_H

#include "kernels/simd/narrow.h"

#define THIS_ISA ISA_PORTABLE
#define VECTOR_REGISTERS 16

/* a * b + c, rounded once only where FMA_IS_FUSED. */
#define FMA_IS_FUSED 0
INLINE f32v fma_f32(f32v a, f32v b, f32v c) { return a * b + c; }
INLINE f64v fma_f64(f64v a, f64v b, f64v c) { return a * b + c; }

INLINE f32v sqrt_f32(f32v x) { return (f32v){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }
INLINE f64v sqrt_f64(f64v x) { return (f64v){sqrt(x[0]), sqrt(x[1])}; }

/* Lanes of `a` where the mask is set, and of `b` elsewhere. */
INLINE u8v blend(u8v mask, u8v a, u8v b) { return (mask & a) | (~mask & b); }

/* a < b ? a : b and a > b ? a : b. A NaN in either, or two zeros, give b. */
INLINE f32v lesser_f32(f32v a, f32v b) { return (f32v)blend((u8v)(a < b), (u8v)a, (u8v)b); }
INLINE f64v lesser_f64(f64v a, f64v b) { return (f64v)blend((u8v)(a < b), (u8v)a, (u8v)b); }
INLINE f32v greater_f32(f32v a, f32v b) { return (f32v)blend((u8v)(a > b), (u8v)a, (u8v)b); }
INLINE f64v greater_f64(f64v a, f64v b) { return (f64v)blend((u8v)(a > b), (u8v)a, (u8v)b); }

/* To the nearest integer, halves to even. Adding 2^23 or 2^52 pushes the fraction out. */
INLINE f32v round_f32(f32v x) {
    u32v sign = (u32v)x & 0x80000000U;
    f32v size = (f32v)((u32v)x ^ sign);
    f32v shift = (f32v)((size < 0x1p23F) & 0x4b000000);
    return (f32v)((u32v)(size + shift - shift) | sign);
}
INLINE f64v round_f64(f64v x) {
    u64v sign = (u64v)x & 0x8000000000000000U;
    f64v size = (f64v)((u64v)x ^ sign);
    f64v shift = (f64v)((size < 0x1p52) & 0x4330000000000000);
    return (f64v)((u64v)(size + shift - shift) | sign);
}

/* Toward minus infinity. */
INLINE f32v floor_f32(f32v x) {
    f32v nearest = round_f32(x);
    return nearest - (f32v)((nearest > x) & 0x3f800000);
}
INLINE f64v floor_f64(f64v x) {
    f64v nearest = round_f64(x);
    return nearest - (f64v)((nearest > x) & 0x3ff0000000000000);
}

/* The 64-bit product of the lower halves of each lane. */
INLINE u64v multiply_halves(u64v a, u64v b) { return (a & UINT32_MAX) * (b & UINT32_MAX); }

/* Whether any lane of the mask is set. */
INLINE bool any_set(u8v mask) { return (((u64v)mask)[0] | ((u64v)mask)[1]) != 0; }

/* The lower and upper lanes as doubles, and back. */
INLINE f64v widen_low(f32v x) { return (f64v){x[0], x[1]}; }
INLINE f64v widen_high(f32v x) { return (f64v){x[2], x[3]}; }
INLINE f32v narrow(f64v low, f64v high) {
    return (f32v){(f32)low[0], (f32)low[1], (f32)high[0], (f32)high[1]};
}

/* f16 values to and from a vector of f32, rounding to nearest even. */
INLINE f32v load_f16(const u16 *from) {
    u32v half = {from[0], from[1], from[2], from[3]};
    u32v size = (half & 0x7fff) << 13;
    /* Rebiasing by a product also normalises subnormals. */
    u32v bits = (u32v)((f32v)size * 0x1p112F) | ((u32v)((i32v)size >= 0x0f800000) & 0x7f800000);
    return (f32v)(bits | (half & 0x8000) << 16);
}
INLINE void store_f16(u16 *to, f32v x) {
    i32v size = (i32v)x & 0x7fffffff;
    i32v normal = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    /* The last place of 0.5 is that of an f16 subnormal. */
    i32v subnormal = (i32v)((f32v)size + 0.5F) - 0x3f000000;
    i32v special = 0x7c00 | ((size > 0x7f800000) & 0x200);
    u8v half = blend((u8v)(size < 0x38800000), (u8v)subnormal, (u8v)normal);
    half = blend((u8v)(size >= 0x47800000), (u8v)special, half);
    u32v bits = (u32v)half | ((u32v)x >> 16 & 0x8000);
    OVER_LANES for (int i = 0; i < 4; i++) to[i] = (u16)bits[i];
}

#endif
