/* silu and gelu_tanh are x sigmoid(w), for a gate w(x). In the rare lanes, sigmoid(w) is 1 or
 * exp(w). */
#include "kernels/activation/slots.h"
#include "kernels/exponential/logistic.h"
#include "kernels/fusion/machine.h"

/* Below this, every gate is shut. */
enum { SHUT = -1500 };

INLINE vec cubic_gate(vec x) {
    return x * vfma(x * x, splat((lane)GELU_CUBIC), splat((lane)GELU_LINEAR));
}

/* x w'(x) */
INLINE vec cubic_growth(vec x) {
    return x * vfma(x * x, splat((lane)(3 * GELU_CUBIC)), splat((lane)GELU_LINEAR));
}

/* factor exp(w), where only the last product underflows. */
static vec vanishing(vec factor, vec w) {
    const vec root = exp_anywhere(w / 2);
    return factor * root * root;
}

INLINE vec gated_careful(vec x, vec w) {
    return choose((mask)(x > 0), x, vanishing(greater(splat(SHUT), x), w));
}

/* gradient (sigmoid(w) + growth sigmoid'(w)) */
INLINE vec gated_backward(vec gradient, vec w, vec growth) {
    const ratio e = exp_as_ratio(-vabs(w));
    const vec inverse = 1 / (e.above + e.below);
    const vec low = e.above * inverse;
    const vec high = e.below * inverse;
    const vec slope = vfma(growth * low, high, choose((mask)(w < 0), low, high));
    return zero_unless((mask)(gradient != 0), gradient * slope);
}

INLINE vec gated_backward_careful(vec gradient, vec w, vec growth) {
    const vec slope = choose((mask)(w > 0), splat(1), vanishing(1 + growth, w));
    return zero_unless((mask)(gradient != 0), gradient * slope);
}

INLINE vec silu(operands in) { return in.x * logistic_in_range(in.x); }
INLINE mask silu_is_rare(operands in) { return exceeds(in.x, EXP_NORMAL_LIMIT); }
static vec silu_careful(operands in) { return gated_careful(in.x, in.x); }

INLINE vec silu_backward(operands in) { return gated_backward(in.x, in.y, in.y); }
INLINE mask silu_backward_is_rare(operands in) { return exceeds(in.y, EXP_NORMAL_LIMIT); }
static vec silu_backward_careful(operands in) {
    return gated_backward_careful(in.x, in.y, greater(splat(SHUT), in.y));
}

INLINE vec gelu(operands in) { return in.x * logistic_in_range(cubic_gate(in.x)); }
INLINE mask gelu_is_rare(operands in) { return exceeds(cubic_gate(in.x), EXP_NORMAL_LIMIT); }
static vec gelu_careful(operands in) { return gated_careful(in.x, cubic_gate(in.x)); }

INLINE vec gelu_backward(operands in) {
    return gated_backward(in.x, cubic_gate(in.y), cubic_growth(in.y));
}
INLINE mask gelu_backward_is_rare(operands in) {
    return exceeds(cubic_gate(in.y), EXP_NORMAL_LIMIT);
}
static vec gelu_backward_careful(operands in) {
    return gated_backward_careful(in.x, cubic_gate(in.y), cubic_growth(greater(splat(SHUT), in.y)));
}

static const char *run_silu(const map_run *run) {
    return map_guarded(run, 1, silu, silu_is_rare, silu_careful);
}
static const char *run_silu_backward(const map_run *run) {
    return map_guarded(run, 2, silu_backward, silu_backward_is_rare, silu_backward_careful);
}
static const char *run_gelu(const map_run *run) {
    return map_guarded(run, 1, gelu, gelu_is_rare, gelu_careful);
}
static const char *run_gelu_backward(const map_run *run) {
    return map_guarded(run, 2, gelu_backward, gelu_backward_is_rare, gelu_backward_careful);
}

FUSE_GUARDED(run_silu, 1, silu, silu_is_rare);

PROVIDE_KERNELS(dtype) {
    activation_slots[dtype].silu = run_silu;
    activation_slots[dtype].silu_backward = run_silu_backward;
    activation_slots[dtype].gelu_tanh = run_gelu;
    activation_slots[dtype].gelu_tanh_backward = run_gelu_backward;
}
