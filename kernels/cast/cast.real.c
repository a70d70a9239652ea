/* Casts from the lane type. The widths differ on the two sides, which compilers handle better in
 * a plain loop than in vector types, so these loops are left to the vectorizer. */
#include "kernels/cast/slots.h"
#include "kernels/simd/vector.h"

#if LANE_IS_FLOAT

/* NaN as 0, and no lower than `low`, which is 0 or a power of two and so exact. */
INLINE lane at_least(lane x, lane low) {
    lane number = x == x ? x : 0; /* NOLINT(misc-redundant-expression) */
    return number > low ? number : low;
}

/* The lane holds `high` exactly for narrow targets; for wide ones it rounds up to a power of two.
 */
#define TO_NARROW(type, x, low, high)                                                              \
    ((type)(i32)(at_least(x, low) < (lane)(high) ? at_least(x, low) : (lane)(high)))
#define TO_WIDE(type, x, low, high) ((x) >= (lane)(high) ? (high) : (type)at_least(x, (lane)(low)))

#else

#define TO_NARROW(type, x, low, high) ((type)(x))
#define TO_WIDE TO_NARROW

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

INLINE const char *cast(const map_run *run, tn_dtype to) {
    const lane *restrict in = run->in[0];
    void *restrict out = run->out;
    const size_t count = run->count;
    for (size_t i = 0; i < count; i++) {
        lane x = in[i];
        switch (to) {
        case TN_BOOL: ((u8 *)out)[i] = x != 0; break;
        case TN_I8: ((i8 *)out)[i] = TO_NARROW(i8, x, INT8_MIN, INT8_MAX); break;
        case TN_I16: ((i16 *)out)[i] = TO_NARROW(i16, x, INT16_MIN, INT16_MAX); break;
        case TN_I32: ((i32 *)out)[i] = TO_WIDE(i32, x, INT32_MIN, INT32_MAX); break;
        case TN_I64: ((i64 *)out)[i] = TO_WIDE(i64, x, INT64_MIN, INT64_MAX); break;
        case TN_U8: ((u8 *)out)[i] = TO_NARROW(u8, x, 0, UINT8_MAX); break;
        case TN_U16: ((u16 *)out)[i] = TO_NARROW(u16, x, 0, UINT16_MAX); break;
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

static const char *to_i64(const map_run *run) { return cast(run, TN_I64); }

#endif

static const char *to_bool(const map_run *run) { return cast(run, TN_BOOL); }
static const char *to_i8(const map_run *run) { return cast(run, TN_I8); }
static const char *to_i16(const map_run *run) { return cast(run, TN_I16); }
static const char *to_i32(const map_run *run) { return cast(run, TN_I32); }
static const char *to_u8(const map_run *run) { return cast(run, TN_U8); }
static const char *to_u16(const map_run *run) { return cast(run, TN_U16); }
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
