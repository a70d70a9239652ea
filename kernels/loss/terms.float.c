/* The terms of the elementwise losses. */
#include "kernels/exponential/log.h"
#include "kernels/loops/map.h"
#include "kernels/loss/slots.h"

/* What sigmoid(x) - t tends to on the side of x. */
INLINE vec limit_of_slope(vec x, vec t) { return zero_unless((mask)(x > 0), splat(1)) - t; }

/* max(x, 0) - x t + log1p(exp(-|x|)), where nothing cancels. */
INLINE vec binary_entropy(operands in) {
    const vec weight = limit_of_slope(in.x, in.y);
    return zero_unless((mask)(weight != 0) | is_nan(in.x), weight * in.x) +
           log1p_in_range(exp_of_negative(-vabs(in.x)));
}

/* The small sigmoid(-|y|) is added last, so that a confident logit's tiny gradient is accurate. */
INLINE vec binary_entropy_backward(operands in) {
    const vec e = exp_of_negative(-vabs(in.y));
    const vec slope = limit_of_slope(in.y, in.z) + flip_sign(e / (1 + e), (vec)(in.y > 0));
    return zero_unless((mask)(in.x != 0), in.x * slope);
}

INLINE vec huber(operands in) {
    const vec size = vabs(in.x - in.y);
    const vec clipped = lesser(in.z, size);
    /* The second is no greater, but stands in for inf - inf. */
    return clipped * greater(vfma(clipped, splat((lane)-0.5), size), clipped / 2);
}

/* The gradient of a mean may fit where the error does not. */
INLINE vec huber_backward(operands in) {
    const vec error = lesser(in.w, greater(-in.w, in.y - in.z));
    const vec product = choose(is_finite(error), in.x * error, in.x * in.y - in.x * in.z);
    return zero_unless((mask)(in.x != 0), product);
}

static const char *run_binary_entropy(const map_run *run) { return map(run, 2, binary_entropy); }
static const char *run_binary_entropy_backward(const map_run *run) {
    return map(run, 3, binary_entropy_backward);
}
static const char *run_huber(const map_run *run) { return map(run, 3, huber); }
static const char *run_huber_backward(const map_run *run) { return map(run, 4, huber_backward); }

PROVIDE_KERNELS(dtype) {
    loss_slots[dtype].binary_entropy = run_binary_entropy;
    loss_slots[dtype].binary_entropy_backward = run_binary_entropy_backward;
    loss_slots[dtype].huber = run_huber;
    loss_slots[dtype].huber_backward = run_huber_backward;
}
