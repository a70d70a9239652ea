/* Products of any float or complex dtype are carried in f64. In f32, the roundings of factors near
 * 1 all lean one way, and a long product drifts. */
#ifndef KERNELS_REDUCE_FACTORS_H
#define KERNELS_REDUCE_FACTORS_H

#include "kernels/loops/map_complex.h"

/* How numbers are stored. A real one's imaginary part is never read. */
INLINE bool is_complex(tn_dtype dtype) { return dtype == TN_C64 || dtype == TN_C128; }
INLINE bool is_narrow(tn_dtype dtype) { return dtype == TN_F32 || dtype == TN_C64; }
INLINE size_t number_bytes(tn_dtype dtype) {
    return (size_t)(is_narrow(dtype) ? 4 : 8) << is_complex(dtype);
}

INLINE cvec times_number(cvec x, cvec y, tn_dtype dtype) {
    return is_complex(dtype) ? complex_product(x, y) : (cvec){x.re * y.re, splat(0)};
}

#define WIDENED_PART(i) parts[i]

/* `count` parts, from 1 to LANES, and then ones. */
INLINE vec load_parts(const void *from, size_t count, tn_dtype dtype) {
    if (!is_narrow(dtype)) return load_first(from, count, 1);
    const f32 *parts = from;
    if (count == LANES) return (vec){EACH_LANE(WIDENED_PART)};
    return choose(first_lanes(count), widen_low((f32v)load_partial(from, count, sizeof(f32))),
                  splat(1));
}

INLINE void store_parts(void *to, vec x, size_t count, tn_dtype dtype) {
    if (!is_narrow(dtype)) {
        update_first(to, x, count);
    } else if (count == LANES) {
        typedef f32 halved __attribute__((vector_size(VECTOR_BYTES / 2)));
        const halved rounded = __builtin_convertvector(x, halved);
        memcpy(to, &rounded, sizeof rounded);
    } else {
        store_partial(to, (u8v)narrow(x, x), count, sizeof(f32));
    }
}

/* Missing numbers are 1. */
INLINE cvec load_numbers(const void *from, size_t count, tn_dtype dtype) {
    if (!is_complex(dtype)) return (cvec){load_parts(from, count, dtype), splat(0)};
    const vec low = load_parts(from, smaller(2 * count, LANES), dtype);
    const vec high = 2 * count > LANES
                         ? load_parts((const char *)from + LANES / 2 * number_bytes(dtype),
                                      2 * count - LANES, dtype)
                         : splat(1);
    return (cvec){SHUFFLE(low, high, EVEN_LANES),
                  zero_unless(first_lanes(count), SHUFFLE(low, high, ODD_LANES))};
}

INLINE void store_numbers(void *to, cvec z, size_t count, tn_dtype dtype) {
    if (!is_complex(dtype)) {
        store_parts(to, z.re, count, dtype);
        return;
    }
    store_parts(to, SHUFFLE(z.re, z.im, FIRST_PAIRS), smaller(2 * count, LANES), dtype);
    if (2 * count > LANES)
        store_parts((char *)to + LANES / 2 * number_bytes(dtype), SHUFFLE(z.re, z.im, LAST_PAIRS),
                    2 * count - LANES, dtype);
}

#endif
