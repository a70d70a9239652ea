/* Float sums and means. */
#include "kernels/segment/wide_sum.h"

#define IDENTITY 0
#include "kernels/segment/vector_reducer.h"

INLINE vec combine(vec a, vec b) { return a + b; }
INLINE total absorbed(total t, lane x) { return total_plus(t, x); }

INLINE lane finished(total t, int64_t length, f64 divisor) {
    (void)length;
    return (lane)(value_of(t) / divisor);
}

PROVIDE_KERNELS(dtype) { segment_slots[dtype].sum = segment_slots[dtype].mean = &this_reducer; }
