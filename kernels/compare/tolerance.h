/* The largest distance between lanes that is within a tolerance of 0 or more. */
#ifndef KERNELS_COMPARE_TOLERANCE_H
#define KERNELS_COMPARE_TOLERANCE_H

#include "kernels/simd/vector.h"

#if LANE_IS_FLOAT

INLINE lane largest_within(double tolerance) {
    const lane nearest = (lane)tolerance;
    return nearest > tolerance ? BY_PRECISION(nextafterf, nextafter)(nearest, LANE_LOWEST)
                               : nearest;
}

#else

/* The bits are those of an unsigned distance. */
INLINE lane largest_within(double tolerance) {
    const unsigned_lane widest = (unsigned_lane)UINT64_MAX;
    return (lane)(tolerance < (double)widest ? (unsigned_lane)tolerance : widest);
}

#endif

#endif
