/* Truncating integer division. No ISA has it for vectors, so lanes divide as floats that hold
 * them with bits to spare: the quotient then cannot round across an integer. */
#ifndef KERNELS_ARITHMETIC_QUOTIENT_H
#define KERNELS_ARITHMETIC_QUOTIENT_H

#include "kernels/loops/map.h"

#if LANE_BITS <= 16

/* The lane at bit `shift` of each 32-bit word. */
INLINE f32v part_as_float(vec x, int shift) {
    u32v top = (u32v)x << (32 - LANE_BITS - shift);
    i32v part = LANE_IS_SIGNED ? (i32v)top >> (32 - LANE_BITS) : (i32v)(top >> (32 - LANE_BITS));
    return __builtin_convertvector(part, f32v);
}

INLINE uvec divide_safely(vec x, vec y) {
    u32v words = {0};
    UNROLLED for (int shift = 0; shift < 32; shift += LANE_BITS) {
        i32v part =
            __builtin_convertvector(part_as_float(x, shift) / part_as_float(y, shift), i32v);
        words |= ((u32v)part & ((1U << LANE_BITS) - 1)) << shift;
    }
    return (uvec)words;
}

#else

/* Integers below 2^52 are the fraction bits of 2^52 plus themselves. */
INLINE u64v divide_as_doubles(u64v x, u64v y) {
    const u64 two_to_52 = 0x4330000000000000;
    f64v quotient = ((f64v)(x | two_to_52) - 0x1p52) / ((f64v)(y | two_to_52) - 0x1p52);
    return (u64v)(floor_f64(quotient) + 0x1p52) ^ two_to_52;
}

INLINE uvec divide_magnitudes(uvec x, uvec y) {
    u64v a = (u64v)x;
    u64v b = (u64v)y;
    if (LANE_BITS == 32)
        return (uvec)(divide_as_doubles(a & UINT32_MAX, b & UINT32_MAX) |
                      divide_as_doubles(a >> 32, b >> 32) << 32);
    return any_set((u8v)((a | b) >> 52 != 0)) ? x / y : (uvec)divide_as_doubles(a, b);
}

INLINE uvec divide_safely(vec x, vec y) {
    if (!LANE_IS_SIGNED) return divide_magnitudes((uvec)x, (uvec)y);
    uvec x_sign = (uvec)((ivec)x < 0);
    uvec y_sign = (uvec)((ivec)y < 0);
    uvec size = divide_magnitudes(((uvec)x ^ x_sign) - x_sign, ((uvec)y ^ y_sign) - y_sign);
    return (size ^ x_sign ^ y_sign) - (x_sign ^ y_sign);
}

#endif

/* x / y, wrapping; x where y is 0. */
INLINE vec truncated_quotient(vec x, vec y) {
    return (vec)divide_safely(x, y | ((vec)(y == 0) & 1));
}

INLINE mask divisor_is_zero(operands in) { return (mask)(in.y == 0); }
#define ZERO_DIVISOR "integer division by zero"

#endif
