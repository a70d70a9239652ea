/* A second try at the means whose sums overflowed. The terms are scaled down, which is exact for
 * all that can count beside such large ones. Results that are finite already stay as they are. */
#include "kernels/segment/wide_sum.h"

#define KEEPS_FINITE_RESULTS
#include "kernels/segment/scalar_reducer.h"

INLINE total absorbed(total t, lane x) { return total_plus(t, x * 0x1p-64); }

INLINE lane finished(total t, int64_t length, f64 divisor) {
    (void)length;
    return (lane)(value_of(t) / divisor * 0x1p64);
}

PROVIDE_KERNELS(dtype) { segment_slots[dtype].overflowed_mean = &this_reducer; }
