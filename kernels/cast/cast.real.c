/* Casts from the lane type. The widths differ on the two sides, which compilers handle better in
 * a plain loop than in vector types, so each step is left to the vectorizer. */
#include "kernels/cast/loop.h"
#include "kernels/cast/slots.h"
#include "kernels/simd/saturate.h"

#if LANE_IS_FLOAT

/* NaN as 0, and no lower than `low`, which is 0 or a power of two and so exact. */
INLINE lane at_least(lane x, lane low) {
    lane number = x == x ? x : 0; /* NOLINT(misc-redundant-expression) */
    return number > low ? number : low;
}

/* The lane may round `high` up to a power of two. */
#define TO_WIDE(type, x, low, high) ((x) >= (lane)(high) ? (high) : (type)at_least(x, (lane)(low)))

#else

#define TO_WIDE(type, x, low, high) ((type)(x))

#endif

/* Exact as f64, or with the bits that f64 drops folded into the last one that it keeps. */
INLINE f64 to_sticky_f64(lane x) {
    if (LANE_IS_FLOAT || LANE_BITS < 64 || fabs((f64)x) < 0x1p53) return (f64)x;
    u64 bits = (u64)x;
    return (f64)(lane)((bits & ~(u64)0x7ff) | (bits & 0x7ff ? 0x800 : 0));
}

INLINE u32 odd_f32_bits(f64 x) {
    f32 nearest = (f32)x;
    u32 bits;
    memcpy(&bits, &nearest, sizeof bits);
    return (bits - (fabs((f64)nearest) > fabs(x))) | ((f64)nearest != x);
}

/* To the types below, of which floats take neither u8 nor u16; or with no dtype, to an f32 that is
 * rounded to odd. */
INLINE void cast(void *restrict out, const lane *restrict in, tn_dtype to) {
    for (size_t i = 0; i < CAST_STEP; i++) {
        lane x = in[i];
        switch (to) {
        case TN_BOOL: ((u8 *)out)[i] = x != 0; break;
        case TN_I64: ((i64 *)out)[i] = TO_WIDE(i64, x, INT64_MIN, INT64_MAX); break;
        case TN_U8: ((u8 *)out)[i] = (u8)x; break;
        case TN_U16: ((u16 *)out)[i] = (u16)x; break;
        case TN_U32: ((u32 *)out)[i] = TO_WIDE(u32, x, 0, UINT32_MAX); break;
        case TN_U64: ((u64 *)out)[i] = TO_WIDE(u64, x, 0, UINT64_MAX); break;
        case TN_F32: ((f32 *)out)[i] = (f32)x; break;
        case TN_F64: ((f64 *)out)[i] = (f64)x; break;
        default: ((u32 *)out)[i] = odd_f32_bits(to_sticky_f64(x)); break;
        }
    }
}

#if LANE_IS_FLOAT

/* To integers of `size` bytes that i32 holds. Of one plain loop, GCC makes a tangle of masks. NaN
 * is 0. An f32 cannot hold INT32_MAX, so the bits that it lacks are set afterwards. */
INLINE void to_narrow(void *restrict out, const lane *restrict in, size_t size, i32 low, i32 high) {
    const bool is_held = LANE_BITS == 64 || high < INT32_MAX;
    const lane top = is_held ? (lane)high : 0x1.fffffep30F;
    lane within[CAST_STEP];
    UNROLLED for (size_t i = 0; i < CAST_STEP; i += LANES) {
        const vec x = load(in + i);
        const vec number = low ? zero_unless(~is_nan(x), x) : x; /* `greater` drops this NaN */
        store(within + i, lesser(greater(number, splat((lane)low)), splat(top)));
    }
    if (size == 1) {
        i32 wholes[CAST_STEP];
        UNROLLED for (size_t i = 0; i < CAST_STEP; i += LANES) {
            typedef i32 whole_lanes __attribute__((vector_size(LANES * sizeof(i32))));
            const whole_lanes x = __builtin_convertvector(load(within + i), whole_lanes);
            memcpy(wholes + i, &x, sizeof x);
        }
        store_as_bytes(out, wholes, low < 0);
        return;
    }
    OVER_LANES for (size_t i = 0; i < CAST_STEP; i++) {
        const i32 whole = (i32)within[i];
        if (size == 2) ((u16 *)out)[i] = (u16)whole;
        if (size == 4) ((i32 *)out)[i] = whole | (!is_held && in[i] > top ? high : 0);
    }
}

INLINE bool fits_i32(const lane *in) {
    mask fits = ~(mask){0};
    UNROLLED for (size_t i = 0; i < CAST_STEP; i += LANES) fits &=
        (mask)(vabs(load(in + i)) < (lane)0x1p31);
    return !any(~fits);
}

static __attribute__((noinline)) void saturate_to_i32(void *restrict out, const lane *restrict in) {
    to_narrow(out, in, 4, INT32_MIN, INT32_MAX);
}

static __attribute__((noinline)) void saturate_to_i64(void *restrict out, const lane *restrict in) {
    cast(out, in, TN_I64);
}

/* A step that fits i32 needs no saturating. Few ISAs convert vectors of floats to 64 bits. */
INLINE void to_signed(void *restrict out, const lane *restrict in, size_t size) {
    if (RARELY(!fits_i32(in))) {
        (size == 4 ? saturate_to_i32 : saturate_to_i64)(out, in);
        return;
    }
    i32 whole[CAST_STEP];
    OVER_LANES for (size_t i = 0; i < CAST_STEP; i++)(size == 4 ? (i32 *)out : whole)[i] =
        (i32)in[i];
    OVER_LANES for (size_t i = 0; i < CAST_STEP; i++) if (size == 8)((i64 *)out)[i] = whole[i];
}

#else

/* Integers wrap. */
INLINE void to_narrow(void *restrict out, const lane *restrict in, size_t size, i32 low, i32 high) {
    (void)low, (void)high;
    cast(out, in, size == 1 ? TN_U8 : TN_U16);
}

INLINE void to_signed(void *restrict out, const lane *restrict in, size_t size) {
    cast(out, in, size == 4 ? TN_U32 : TN_U64);
}

#endif

/* Few ISAs convert vectors of 64-bit integers to floats either. */
INLINE void to_float(void *restrict out, const lane *restrict in, tn_dtype to) {
#if !LANE_IS_FLOAT && LANE_BITS == 64
    uvec excess = {0};
    UNROLLED for (size_t i = 0; i < CAST_STEP; i += LANES) excess |=
        LANE_IS_SIGNED ? ((uvec)load(in + i) + 0x80000000) >> 32 : (uvec)load(in + i) >> 31;
    if (!any((mask)(excess != 0))) {
        i32 small[CAST_STEP];
        OVER_LANES for (size_t i = 0; i < CAST_STEP; i++) small[i] = (i32)in[i];
        OVER_LANES for (size_t i = 0; i < CAST_STEP; i++) {
            if (to == TN_F32) ((f32 *)out)[i] = (f32)small[i];
            if (to == TN_F64) ((f64 *)out)[i] = small[i];
        }
        return;
    }
#endif
    cast(out, in, to);
}

CAST_KERNEL(to_bool, 1, cast(out, in, TN_BOOL))
CAST_KERNEL(to_i8, 1, to_narrow(out, in, 1, INT8_MIN, INT8_MAX))
CAST_KERNEL(to_i16, 2, to_narrow(out, in, 2, INT16_MIN, INT16_MAX))
CAST_KERNEL(to_i32, 4, to_signed(out, in, 4))
CAST_KERNEL(to_i64, 8, to_signed(out, in, 8))
CAST_KERNEL(to_u8, 1, to_narrow(out, in, 1, 0, UINT8_MAX))
CAST_KERNEL(to_u16, 2, to_narrow(out, in, 2, 0, UINT16_MAX))
CAST_KERNEL(to_u32, 4, cast(out, in, TN_U32))
CAST_KERNEL(to_u64, 8, cast(out, in, TN_U64))
CAST_KERNEL(to_f32, 4, to_float(out, in, TN_F32))
CAST_KERNEL(to_f64, 8, to_float(out, in, TN_F64))
CAST_KERNEL(to_odd_f32, 4, cast(out, in, TN_NO_DTYPE))

PROVIDE_KERNELS(dtype) {
    cast_slots[dtype].to[TN_BOOL] = to_bool;
    cast_slots[dtype].to[TN_I8] = LANE_IS_FLOAT ? to_i8 : to_u8;
    cast_slots[dtype].to[TN_I16] = LANE_IS_FLOAT ? to_i16 : to_u16;
    cast_slots[dtype].to[TN_I32] = LANE_IS_FLOAT ? to_i32 : to_u32;
    cast_slots[dtype].to[TN_I64] = LANE_IS_FLOAT ? to_i64 : to_u64;
    cast_slots[dtype].to[TN_U8] = to_u8;
    cast_slots[dtype].to[TN_U16] = to_u16;
    cast_slots[dtype].to[TN_U32] = to_u32;
    cast_slots[dtype].to[TN_U64] = to_u64;
    cast_slots[dtype].to[TN_F32] = to_f32;
    cast_slots[dtype].to[TN_F64] = to_f64;
    cast_slots[dtype].to_odd_f32 = LANE_BITS <= 16 || LANE_DTYPE == TN_F32 ? to_f32 : to_odd_f32;
}
