/* Keys: signed integers that rise in the order that elements are to take, and are equal for ties.
 * A float's key is its magnitude's bits, negated if it is negative, and the highest for any NaN. */
#ifndef KERNELS_SORT_KEY_H
#define KERNELS_SORT_KEY_H

#include "kernels/simd/vector.h"
#include "kernels/sort/slots.h"

#define HIGHEST_KEY ((signed_lane)(LANE_HIGHEST >> 1))
#define TOP_BIT ((lane)~HIGHEST_KEY)

/* What sort_keys takes. */
#if LANE_BITS == 64
typedef i64 wide_key;
#define WIDE_KEY_DTYPE TN_I64
#else
typedef i32 wide_key;
#define WIDE_KEY_DTYPE TN_I32
#endif

typedef struct {
    lane is_float;        /* all bits, or none */
    signed_lane infinity; /* greater magnitudes are NaN */
    lane flipped;
} key_rule;

INLINE key_rule key_rule_of(tn_dtype dtype, bool descending) {
    const lane reversal = descending ? LANE_HIGHEST : 0;
    if (dtype_in(dtype, DTYPES_INTEGER))
        return (key_rule){0, HIGHEST_KEY,
                          dtype_in(dtype, DTYPES_SIGNED) ? reversal : reversal ^ TOP_BIT};
    const int fraction_bits = dtype == TN_F16    ? 10
                              : dtype == TN_BF16 ? 7
                              : dtype == TN_F32  ? 23
                                                 : 52;
    return (key_rule){LANE_HIGHEST,
                      (signed_lane)((i64)HIGHEST_KEY >> fraction_bits << fraction_bits), reversal};
}

/* Between sign and magnitude and two's complement, either way, for floats alone. */
INLINE lane change_notation(lane x, key_rule rule) {
    const lane negative = (lane)((signed_lane)x >> (LANE_BITS - 1)) & rule.is_float;
    return (lane)((x ^ (negative & HIGHEST_KEY)) - negative);
}

INLINE bool is_nan_element(lane x, key_rule rule) {
    return (signed_lane)(x & HIGHEST_KEY) > rule.infinity;
}

INLINE signed_lane key_of(lane x, key_rule rule) {
    const bool nan = is_nan_element(x, rule);
    return (signed_lane)((nan ? (lane)HIGHEST_KEY : change_notation(x, rule)) ^ rule.flipped);
}

/* Gives +0 for either zero, and one NaN for all. */
INLINE lane element_of(signed_lane key, key_rule rule) {
    return change_notation((lane)key ^ rule.flipped, rule);
}

INLINE void sort_wide_keys(wide_key *keys, size_t rows, size_t length) {
    sort_slots[WIDE_KEY_DTYPE].sort_keys(keys, rows, length);
}

#endif
