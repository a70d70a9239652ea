/* logistic.h gives sigmoid's method, and log_sigmoid(x) = -(max(-x, 0) + log1p(exp(-|x|))). In the
 * rare lanes, exp(-|x|) vanishes beside 1. Worst errors measured over the whole range, in ULP:
 * sigmoid 2.5 in f32, 2.4 in f64; log_sigmoid 1.8 in f32, 2.3 in f64. */
#include "kernels/exponential/log.h"
#include "kernels/exponential/logistic.h"
#include "kernels/exponential/slots.h"
#include "kernels/fusion/machine.h"

INLINE mask is_far_out(operands in) { return exceeds(in.x, EXP_NORMAL_LIMIT); }

INLINE vec sigmoid_fast(operands in) { return logistic_in_range(in.x); }
static vec sigmoid_careful(operands in) { return exp_anywhere(lesser(splat(0), in.x)); }

INLINE vec log_sigmoid_fast(operands in) {
    return lesser(splat(0), in.x) - log1p_in_range(exp_in_range(-vabs(in.x)));
}
static vec log_sigmoid_careful(operands in) {
    return choose((mask)(in.x > 0), -exp_anywhere(-in.x), in.x);
}

INLINE vec backward_fast(operands in) {
    return zero_unless((mask)(in.x != 0), in.x * logistic_slope_in_range(in.y));
}
INLINE mask backward_is_rare(operands in) { return exceeds(in.y, EXP_NORMAL_LIMIT); }
static vec backward_careful(operands in) {
    return zero_unless((mask)(in.x != 0), in.x * exp_anywhere(-vabs(in.y)));
}

static const char *run_sigmoid(const map_run *run) {
    return map_guarded(run, 1, sigmoid_fast, is_far_out, sigmoid_careful);
}
static const char *run_log_sigmoid(const map_run *run) {
    return map_guarded(run, 1, log_sigmoid_fast, is_far_out, log_sigmoid_careful);
}
static const char *run_sigmoid_backward(const map_run *run) {
    return map_guarded(run, 2, backward_fast, backward_is_rare, backward_careful);
}

FUSE_GUARDED(run_sigmoid, 1, sigmoid_fast, is_far_out);
FUSE_GUARDED(run_sigmoid_backward, 2, backward_fast, backward_is_rare);

PROVIDE_KERNELS(dtype) {
    exponential_slots[dtype].sigmoid = run_sigmoid;
    exponential_slots[dtype].log_sigmoid = run_log_sigmoid;
    exponential_slots[dtype].sigmoid_backward = run_sigmoid_backward;
}
