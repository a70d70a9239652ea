/* A segment reducer that never rounds, so that a total is a plain element. The including file gives
 * IDENTITY, `combine` on vectors, and `absorbed`, which does the same to scalars. */
#ifndef KERNELS_SEGMENT_EXACT_REDUCER_H
#define KERNELS_SEGMENT_EXACT_REDUCER_H

#include "kernels/loops/fold.h"

typedef lane element;
typedef lane total;

#include "kernels/segment/vector_reducer.h"

INLINE lane empty_total(void) { return IDENTITY; }
INLINE lane merged(lane t, lane later) { return absorbed(t, later); }
INLINE lane finished(lane t, int64_t length, f64 divisor) {
    (void)length, (void)divisor;
    return t;
}

#endif
