/* Wrapping integer products. */
#define IDENTITY 1
#include "kernels/reduce/in_lanes.h"

INLINE vec combine(vec a, vec b) { return times(a, b); }

PROVIDE_KERNELS(dtype) { reduce_slots[dtype].prod = &this_reducer; }
