/* The weights by which max, min and log_sum_exp share out their gradients. y is the extreme. */
#include "kernels/exponential/exp.h"
#include "kernels/loops/map.h"
#include "kernels/reduce/order.h"
#include "kernels/reduce/slots.h"

INLINE vec ties(operands in) { return zero_unless(is_tied(in.x, in.y), splat(1)); }

INLINE vec relative_exp(operands in) { return exp_in_range(in.x - in.y); }
INLINE mask is_far(operands in) { return ~(mask)(in.x - in.y >= -EXP_NORMAL_LIMIT); }
INLINE vec relative_exp_anywhere(operands in) {
    vec gap = zero_unless((mask)(in.x != in.y), in.x - in.y);
    return zero_unless((mask)(in.x != -INFINITY), exp_anywhere(gap));
}

static const char *run_ties(const map_run *run) { return map(run, 2, ties); }
static const char *run_relative_exp(const map_run *run) {
    return map_guarded(run, 2, relative_exp, is_far, relative_exp_anywhere);
}

PROVIDE_KERNELS(dtype) {
    reduce_slots[dtype].ties = run_ties;
    reduce_slots[dtype].relative_exp = run_relative_exp;
}
