/* Minima and maxima, both as the maximum of keys. A float's sign bit reverses its order. All the
 * bits of an integer do that, and its top bit turns the signed order into the unsigned one. */
#include "kernels/reduce/extreme.h"

#define HAS_KEYS
#define TOP_BIT ((uint64_t)1 << (LANE_BITS - 1))

/* AVX2 compares 64-bit integers only as signed. */
#define KEYS_ARE_SIGNED (!LANE_IS_FLOAT && LANE_BITS == 64)
#define IDENTITY (KEYS_ARE_SIGNED ? (lane)TOP_BIT : LANE_LOWEST)

#include "kernels/segment/exact_reducer.h"

INLINE vec combine(vec a, vec b) {
    return KEYS_ARE_SIGNED ? choose((ivec)a > (ivec)b, a, b) : max_or_nan(a, b);
}

INLINE lane absorbed(lane t, lane x) {
    const bool is_greater = KEYS_ARE_SIGNED ? (signed_lane)x > (signed_lane)t : x > t;
    const lane extreme = is_greater ? x : t;
    return LANE_IS_FLOAT && isnan((f64)x) ? x : extreme;
}

PROVIDE_KERNELS(dtype) {
    static const segment_reducer maxima[] = {VECTOR_REDUCER(0), VECTOR_REDUCER(TOP_BIT)};
    static const segment_reducer minima[] = {VECTOR_REDUCER(LANE_IS_FLOAT ? TOP_BIT : UINT64_MAX),
                                             VECTOR_REDUCER(~TOP_BIT)};
    const bool is_signed = dtype != LANE_DTYPE;
    segment_slots[dtype].max = &maxima[is_signed != KEYS_ARE_SIGNED];
    segment_slots[dtype].min = &minima[is_signed != KEYS_ARE_SIGNED];
}
