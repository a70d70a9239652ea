/* Wrapping integer sums. */
#define IDENTITY 0
#include "kernels/reduce/stack.h"

#include "kernels/reduce/in_lanes.h"

INLINE vec combine(vec a, vec b) { return a + b; }

static bool sum_stack(const reduce_stack *stack) {
    return combine_stack(stack, 0, splat(0), plain_term, combine, plain_term);
}

PROVIDE_KERNELS(dtype) {
    reduce_slots[dtype].sum = &this_reducer;
    if (LANE_BITS >= 32) reduce_slots[dtype].stacked.sum.whole = sum_stack;
}
