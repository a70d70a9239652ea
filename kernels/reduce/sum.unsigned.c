/* Wrapping integer sums. */
#define IDENTITY 0
#include "kernels/reduce/in_lanes.h"

INLINE vec combine(vec a, vec b) { return a + b; }

PROVIDE_KERNELS(dtype) { reduce_slots[dtype].sum = &this_reducer; }
