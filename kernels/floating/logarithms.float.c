/* With log.h's x = 2^n (1 + r), the logarithm to a base b is n log_b 2 + log(1 + r) / ln b. Both
 * constants have two parts, and the upper one of the first is short enough for an exact product.
 * Worst errors measured over the whole range, in ULP: log2 1.2 and log10 1.1, in f32 and f64. */
#include "kernels/exponential/log.h"
#include "kernels/floating/slots.h"
#include "kernels/loops/map.h"

typedef struct {
    lane high, low;
} two_parts;

#define ROUNDED(x) ((two_parts){(lane)(x), (lane)((x) - (lane)(x))})

INLINE vec over_ln_base(log_reduction reduced, two_parts inverse, vec addend) {
    const log_remainder rest = log1p_remainder(reduced.r);
    const vec r = reduced.r;
    const vec small = vfma(rest.a, rest.b * inverse.high, vfma(r, splat(inverse.low), addend));
    if (FMA_IS_FUSED) return vfma(r, splat(inverse.high), small);
    /* The leading product must not round, so one factor keeps 12 bits, and the other gives 12 up.
     */
    const lane leading = (lane)(int)(inverse.high * 2048) / 2048;
    const vec spread = r * 4097, shortened = spread - (spread - r);
    return shortened * leading +
           (small + ((r - shortened) * leading + r * (inverse.high - leading)));
}

/* These take x 2^-scaled_by, for a positive, normal, finite x. */
INLINE vec binary_log(vec x, lane scaled_by) {
    const log_reduction reduced = split_off_exponent(x);
    return reduced.n - scaled_by + over_ln_base(reduced, ROUNDED(M_LOG2El), splat(0));
}

INLINE vec decimal_log(vec x, lane scaled_by) {
    const two_parts of_two = {(lane)0x1.344p-2, (lane)(M_LN2l / M_LN10l - 0x1.344p-2)};
    const log_reduction reduced = split_off_exponent(x);
    const vec n = reduced.n - scaled_by;
    return vfma(n, splat(of_two.high), over_ln_base(reduced, ROUNDED(M_LOG10El), n * of_two.low));
}

/* Beyond the subnormal numbers, every base gives what log does. */
INLINE vec log_of_rare(vec x, vec (*logarithm)(vec, lane)) {
    return choose((mask)(x > 0) & is_finite(x), logarithm(x * (lane)0x1p60, 60),
                  log_out_of_range(x));
}

INLINE mask is_rare(operands in) { return log_is_out_of_range(in.x); }
INLINE vec log2_fast(operands in) { return binary_log(in.x, 0); }
INLINE vec log10_fast(operands in) { return decimal_log(in.x, 0); }
static vec log2_careful(operands in) { return log_of_rare(in.x, binary_log); }
static vec log10_careful(operands in) { return log_of_rare(in.x, decimal_log); }

/* max(x, y) + log1p(exp(-|x - y|)). In the rare lanes, log1p changes nothing. */
INLINE vec log_add_exp_fast(operands in) {
    return greater(in.x, in.y) + log1p_in_range(exp_in_range(-vabs(in.x - in.y)));
}
INLINE mask are_far_apart(operands in) { return exceeds(in.x - in.y, EXP_NORMAL_LIMIT); }
static vec log_add_exp_careful(operands in) {
    const vec sum = greater(in.x, in.y) + exp_anywhere(-vabs(in.x - in.y));
    return choose((mask)(in.x == in.y), in.x, sum); /* which are infinite */
}

static const char *run_log2(const map_run *run) {
    return map_guarded(run, 1, log2_fast, is_rare, log2_careful);
}
static const char *run_log10(const map_run *run) {
    return map_guarded(run, 1, log10_fast, is_rare, log10_careful);
}
static const char *run_log_add_exp(const map_run *run) {
    return map_guarded(run, 2, log_add_exp_fast, are_far_apart, log_add_exp_careful);
}

PROVIDE_KERNELS(dtype) {
    floating_slots[dtype].log2 = run_log2;
    floating_slots[dtype].log10 = run_log10;
    floating_slots[dtype].log_add_exp = run_log_add_exp;
}
