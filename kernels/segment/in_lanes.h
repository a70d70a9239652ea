/* A segment reducer whose totals are plain lanes. It needs IDENTITY, `combine` and `absorbed`. */
#ifndef KERNELS_SEGMENT_IN_LANES_H
#define KERNELS_SEGMENT_IN_LANES_H

#include "kernels/simd/vector.h"

typedef lane element;
typedef lane total;

#include "kernels/segment/by_blocks.h"

INLINE lane empty_total(void) { return IDENTITY; }
INLINE lane merged(lane t, lane later) { return absorbed(t, later); }
INLINE lane finished(lane t, int64_t length, f64 divisor) {
    (void)length, (void)divisor;
    return t;
}

#endif
