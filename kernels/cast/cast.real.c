/* Casts from the lane type. The widths differ on the two sides, which compilers handle better in
 * a plain loop than in vector types, so the conversions are left to the vectorizer. */
#include "kernels/cast/slots.h"
#include "kernels/simd/vector.h"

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
INLINE const char *cast(const map_run *run, tn_dtype to) {
    const lane *restrict in = run->in[0];
    void *restrict out = run->out;
    const size_t count = run->count;
    for (size_t i = 0; i < count; i++) {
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
    return NULL;
}

#if LANE_IS_FLOAT

/* A constant `count` of elements. NaN is 0. An f32 cannot hold INT32_MAX, so the bits that it lacks
 * are set afterwards. */
INLINE void saturate(void *restrict out, const lane *restrict in, size_t count, size_t size,
                     i32 low, i32 high) {
    const bool is_held = LANE_BITS == 64 || high < INT32_MAX;
    const lane top = is_held ? (lane)high : 0x1.fffffep30F;
    lane within[VECTOR_BYTES];
    UNROLLED for (size_t i = 0; i < count; i += LANES) {
        const vec x = load(in + i);
        store(within + i,
              lesser(greater(zero_unless(~is_nan(x), x), splat((lane)low)), splat(top)));
    }
    OVER_LANES for (size_t i = 0; i < count; i++) {
        const i32 whole = (i32)within[i];
        if (size == 1) ((u8 *)out)[i] = (u8)whole;
        if (size == 2) ((u16 *)out)[i] = (u16)whole;
        if (size == 4) ((i32 *)out)[i] = whole | (!is_held && in[i] > top ? high : 0);
    }
}

/* To integers of `size` bytes that i32 holds. Of one plain loop, GCC makes a tangle of masks. */
INLINE const char *to_narrow(const map_run *run, size_t size, i32 low, i32 high) {
    enum { STEP = VECTOR_BYTES };
    const lane *in = run->in[0];
    char *out = run->out;
    const size_t count = run->count;
    size_t i = 0;
    for (; i + STEP <= count; i += STEP) saturate(out + i * size, in + i, STEP, size, low, high);
    for (; i < count; i += LANES) {
        const size_t lanes = smaller(LANES, count - i);
        lane padded[LANES];
        i32 last[LANES];
        store(padded, load_first(in + i, lanes, 0));
        saturate(lanes == LANES ? out + i * size : (char *)last, padded, LANES, size, low, high);
        if (lanes < LANES) memcpy(out + i * size, last, lanes * size);
    }
    return NULL;
}

/* Few ISAs convert vectors of floats to 64 bits, so stretches that fit go through 32. */
static const char *to_i64(const map_run *run) {
    enum { STRETCH = 256 };
    for (size_t done = 0; done < run->count; done += STRETCH) {
        const lane *restrict in = (const lane *)run->in[0] + done;
        i64 *restrict out = (i64 *)run->out + done;
        const size_t count = smaller(STRETCH, run->count - done);
        mask fits = first_lanes(count % LANES ? 0 : LANES);
        for (size_t i = 0; i + LANES <= count; i += LANES)
            fits &= (mask)(vabs(load(in + i)) < (lane)0x1p31);
        if (any(~fits))
            cast(&(map_run){.out = out, .in = {in}, .count = count}, TN_I64);
        else
            for (size_t i = 0; i < count; i++) out[i] = (i32)in[i];
    }
    return NULL;
}

#else

/* Integers wrap. */
INLINE const char *to_narrow(const map_run *run, size_t size, i32 low, i32 high) {
    (void)low, (void)high;
    return cast(run, size == 1 ? TN_U8 : size == 2 ? TN_U16 : TN_U32);
}

static const char *to_i64(const map_run *run) { return cast(run, TN_I64); }

#endif

static const char *to_bool(const map_run *run) { return cast(run, TN_BOOL); }
static const char *to_i8(const map_run *run) { return to_narrow(run, 1, INT8_MIN, INT8_MAX); }
static const char *to_i16(const map_run *run) { return to_narrow(run, 2, INT16_MIN, INT16_MAX); }
static const char *to_i32(const map_run *run) { return to_narrow(run, 4, INT32_MIN, INT32_MAX); }
static const char *to_u8(const map_run *run) { return to_narrow(run, 1, 0, UINT8_MAX); }
static const char *to_u16(const map_run *run) { return to_narrow(run, 2, 0, UINT16_MAX); }
static const char *to_u32(const map_run *run) { return cast(run, TN_U32); }
static const char *to_u64(const map_run *run) { return cast(run, TN_U64); }
static const char *to_f32(const map_run *run) { return cast(run, TN_F32); }
static const char *to_f64(const map_run *run) { return cast(run, TN_F64); }
static const char *to_odd_f32(const map_run *run) { return cast(run, TN_NO_DTYPE); }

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
