/* Float products. The significand is an f64, so f32 products do not drift. The exponent is summed
 * apart from it, so no partial product overflows or underflows. */
#include "kernels/simd/vector.h"

typedef lane element;
typedef struct {
    f64 significand; /* in [1/2, 1] in magnitude, unless it is 0, infinite or NaN */
    i64 exponent;
} total;

#include "kernels/segment/scalar_reducer.h"

enum { F64_FRACTION_BITS = 52, F64_BIAS = 1023, F64_EXPONENT_FIELD = 0x7ff };

INLINE f64 from_bits(u64 bits) {
    f64 x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

INLINE total normalized(f64 x, i64 exponent) {
    u64 bits;
    memcpy(&bits, &x, sizeof bits);
    const i64 field = (i64)(bits >> F64_FRACTION_BITS & F64_EXPONENT_FIELD);
    const bool is_normal = (u64)(field - 1) < F64_EXPONENT_FIELD - 1;
    const i64 excess = is_normal ? field - (F64_BIAS - 1) : 0;
    return (total){from_bits(bits - ((u64)excess << F64_FRACTION_BITS)), exponent + excess};
}

INLINE total empty_total(void) { return (total){1, 0}; }

INLINE total absorbed(total t, lane x) {
    const bool is_tiny = LANE_BITS == 64 && fabs((f64)x) < 0x1p-900;
    return normalized(t.significand * (x * (is_tiny ? 0x1p200 : 1)),
                      t.exponent - (is_tiny ? 200 : 0));
}

INLINE total merged(total t, total later) {
    return normalized(t.significand * later.significand, t.exponent + later.exponent);
}

INLINE f64 power_of_two(i64 exponent) {
    return from_bits((u64)(exponent + F64_BIAS) << F64_FRACTION_BITS);
}

/* The first of the two scalings is exact. */
INLINE lane finished(total t, int64_t length, f64 divisor) {
    (void)length, (void)divisor;
    enum { LIMIT = 2000 };
    const i64 exponent = t.exponent < -LIMIT ? -LIMIT : t.exponent > LIMIT ? LIMIT : t.exponent;
    const i64 half = (i64)((u64)(exponent + LIMIT) / 2) - LIMIT / 2;
    return (lane)(t.significand * power_of_two(half) * power_of_two(exponent - half));
}

PROVIDE_KERNELS(dtype) { segment_slots[dtype].prod = &this_reducer; }
