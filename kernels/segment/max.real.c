#define IDENTITY LANE_LOWEST
#include "kernels/reduce/extreme.h"
#include "kernels/segment/exact_reducer.h"

INLINE vec combine(vec a, vec b) { return max_or_nan(a, b); }

INLINE lane absorbed(lane t, lane x) {
    const lane extreme = x > t ? x : t;
    return LANE_IS_FLOAT && isnan((f64)x) ? x : extreme;
}

PROVIDE_KERNELS(dtype) { segment_slots[dtype].max = &this_reducer; }
