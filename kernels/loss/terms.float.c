/* The terms of the elementwise losses. */
#include "kernels/exponential/log.h"
#include "kernels/loops/map.h"
#include "kernels/loss/term_sums.h"

/* What sigmoid(x) - t tends to on the side of x. */
INLINE vec limit_of_slope(vec x, vec t) { return zero_unless((mask)(x > 0), splat(1)) - t; }

/* max(x, 0) - x t + log1p(exp(-|x|)), where nothing cancels. */
INLINE term_sum add_binary_entropy(term_sum s, vec x, vec target, vec delta) {
    (void)delta;
    const vec weight = limit_of_slope(x, target);
    return (term_sum){vfma(weight, zero_unless((mask)(weight != 0), x), s.sum),
                      compound(s.growth, exp_of_negative(-vabs(x)))};
}

/* The small sigmoid(-|y|) is added last, so that a confident logit's tiny gradient is accurate. */
INLINE vec binary_entropy_backward(operands in) {
    const vec e = exp_of_negative(-vabs(in.y));
    const vec slope = limit_of_slope(in.y, in.z) + flip_sign(e / (1 + e), (vec)(in.y > 0));
    return zero_unless((mask)(in.x != 0), in.x * slope);
}

INLINE term_sum add_huber(term_sum s, vec x, vec target, vec delta) {
    const vec size = vabs(x - target), clipped = lesser(delta, size);
    return (term_sum){vfma(clipped, vfma(clipped, splat((lane)-0.5), size), s.sum), s.growth};
}

INLINE term_sum add_square(term_sum s, vec x, vec target, vec delta) {
    (void)delta;
    return (term_sum){vfma(x - target, x - target, s.sum), s.growth};
}

INLINE vec clipped_error(operands in) { return lesser(in.w, greater(-in.w, in.y - in.z)); }
INLINE mask error_is_not_finite(operands in) { return ~is_finite(clipped_error(in)); }
INLINE vec huber_backward(operands in) {
    return zero_unless((mask)(in.x != 0), in.x * clipped_error(in));
}

/* The gradient of a mean may fit where the error does not. */
static vec careful_huber_backward(operands in) {
    return zero_unless((mask)(in.x != 0), in.x * in.y - in.x * in.z);
}

static long double sum_binary_entropy(const loss_terms *run) {
    return sum_terms(run, add_binary_entropy, true);
}

static long double sum_huber(const loss_terms *run) {
    return run->delta == INFINITY ? sum_terms(run, add_square, false) / 2
                                  : sum_terms(run, add_huber, false);
}

static const char *run_binary_entropy_backward(const map_run *run) {
    return map(run, 3, binary_entropy_backward);
}
static const char *run_huber_backward(const map_run *run) {
    return map_guarded(run, 4, huber_backward, error_is_not_finite, careful_huber_backward);
}

PROVIDE_KERNELS(dtype) {
    loss_slots[dtype].binary_entropy = sum_binary_entropy;
    loss_slots[dtype].binary_entropy_backward = run_binary_entropy_backward;
    loss_slots[dtype].huber = sum_huber;
    loss_slots[dtype].huber_backward = run_huber_backward;
}
