/* Float sums and means. Up to LONGEST_FOLDED rows are summed in their own type, and then join a
 * total that does not drift: a double for f32, and for f64 the sum beside its rounding error. */
#include "kernels/loops/fold.h"

#define IDENTITY 0
typedef lane element;
#if LANE_BITS == 32
typedef f64 total;
#else
typedef struct {
    f64 sum, error;
} total;
#endif

#include "kernels/segment/vector_reducer.h"

INLINE vec combine(vec a, vec b) { return a + b; }

#if LANE_BITS == 32

INLINE total empty_total(void) { return 0; }
INLINE total absorbed(total t, lane x) { return t + x; }
INLINE total merged(total t, total later) { return t + later; }
INLINE f64 value_of(total t) { return t; }

#else

INLINE total empty_total(void) { return (total){0, 0}; }

/* Knuth's two-sum. */
INLINE total absorbed(total t, lane x) {
    const f64 sum = t.sum + x;
    const f64 moved = sum - t.sum;
    return (total){sum, t.error + ((t.sum - (sum - moved)) + (x - moved))};
}

INLINE total merged(total t, total later) {
    return absorbed((total){t.sum, t.error + later.error}, later.sum);
}

/* Beside an infinite sum the error is NaN. */
INLINE f64 value_of(total t) { return t.sum + (fabs(t.error) <= DBL_MAX ? t.error : 0); }

#endif

INLINE lane finished(total t, int64_t length, f64 divisor) {
    (void)length;
    return (lane)(value_of(t) / divisor);
}

PROVIDE_KERNELS(dtype) { segment_slots[dtype].sum = segment_slots[dtype].mean = &this_reducer; }
