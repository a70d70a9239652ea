/* A running sum that does not drift: an f64 for f32, and for f64 the sum beside its rounding error.
 */
#ifndef KERNELS_SEGMENT_WIDE_SUM_H
#define KERNELS_SEGMENT_WIDE_SUM_H

#include "kernels/loops/fold.h"

typedef lane element;

#if LANE_BITS == 32

typedef f64 total;

INLINE total empty_total(void) { return 0; }
INLINE total total_plus(total t, f64 x) { return t + x; }
INLINE total merged(total t, total later) { return t + later; }
INLINE f64 value_of(total t) { return t; }

#else

typedef struct {
    f64 sum, error;
} total;

INLINE total empty_total(void) { return (total){0, 0}; }

/* Knuth's two-sum. */
INLINE total total_plus(total t, f64 x) {
    const f64 sum = t.sum + x;
    const f64 moved = sum - t.sum;
    return (total){sum, t.error + ((t.sum - (sum - moved)) + (x - moved))};
}

INLINE total merged(total t, total later) {
    return total_plus((total){t.sum, t.error + later.error}, later.sum);
}

/* Beside an infinite sum the error is NaN. */
INLINE f64 value_of(total t) { return t.sum + (fabs(t.error) <= DBL_MAX ? t.error : 0); }

#endif

#endif
