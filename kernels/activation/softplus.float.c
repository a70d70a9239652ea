/* softplus(x) = max(x, 0) + log1p(exp(-|x|)), whose derivative is sigmoid(x). In the rare lanes,
 * exp(-|x|) vanishes beside 1. */
#include "kernels/activation/slots.h"
#include "kernels/exponential/log.h"
#include "kernels/exponential/logistic.h"
#include "kernels/loops/map.h"

INLINE vec softplus(operands in) {
    return greater(splat(0), in.x) + log1p_in_range(exp_in_range(-vabs(in.x)));
}
INLINE mask is_far_out(operands in) { return exceeds(in.x, EXP_NORMAL_LIMIT); }
static vec softplus_careful(operands in) {
    return choose((mask)(in.x > 0), in.x, exp_anywhere(in.x));
}

INLINE vec backward(operands in) { return in.x * logistic_in_range(in.y); }
INLINE mask backward_is_rare(operands in) { return exceeds(in.y, EXP_NORMAL_LIMIT); }
static vec backward_careful(operands in) {
    return zero_unless((mask)(in.x != 0), in.x * exp_anywhere(lesser(splat(0), in.y)));
}

static const char *run_softplus(const map_run *run) {
    return map_guarded(run, 1, softplus, is_far_out, softplus_careful);
}
static const char *run_backward(const map_run *run) {
    return map_guarded(run, 2, backward, backward_is_rare, backward_careful);
}

PROVIDE_KERNELS(dtype) {
    activation_slots[dtype].softplus = run_softplus;
    activation_slots[dtype].softplus_backward = run_backward;
}
