/* Exact integer means. No segment that fits in memory overflows 64 bits with elements of 16, or 128
 * with wider ones. */
#include "kernels/simd/vector.h"

typedef lane element;
#if LANE_BITS <= 16
typedef i64 total;
#else
__extension__ typedef __int128 total;
#endif

#include "kernels/segment/scalar_reducer.h"

INLINE total empty_total(void) { return 0; }
INLINE total absorbed(total t, lane x) { return t + x; }
INLINE total merged(total t, total later) { return t + later; }

INLINE lane finished(total t, int64_t length, f64 divisor) {
    (void)divisor;
    return t == (i64)t ? (lane)((i64)t / length) : (lane)(t / length);
}

PROVIDE_KERNELS(dtype) { segment_slots[dtype].mean = &this_reducer; }
