#define IDENTITY 0
#include "kernels/segment/exact_reducer.h"

INLINE vec combine(vec a, vec b) { return a + b; }
INLINE lane absorbed(lane t, lane x) { return (lane)(t + x); }

PROVIDE_KERNELS(dtype) { segment_slots[dtype].sum = &this_reducer; }
