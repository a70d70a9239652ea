#define IDENTITY 1
#include "kernels/segment/exact_reducer.h"

INLINE vec combine(vec a, vec b) { return times(a, b); }

/* 1U keeps narrow lanes from being promoted to int, which could overflow. */
INLINE lane absorbed(lane t, lane x) { return (lane)(1U * t * x); }

PROVIDE_KERNELS(dtype) { segment_slots[dtype].prod = &this_reducer; }
