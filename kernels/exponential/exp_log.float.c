/* exp.h and log.h give the methods. Worst errors measured over the whole range, in ULP:
 * expm1 1.3 in f32, 1.2 in f64; log1p 1.0 in f32, 1.3 in f64. */
#include "kernels/exponential/log.h"
#include "kernels/exponential/slots.h"
#include "kernels/fusion/machine.h"

/* For a result that has the sign of x already, unless x is -0. */
INLINE vec keep_negative_zero(vec result, vec x) {
    return (vec)((uvec)result | ((uvec)x & SIGN_BIT));
}

INLINE vec exp_fast(operands in) { return exp_in_range(in.x); }
INLINE mask exp_is_rare(operands in) { return exceeds(in.x, EXP_NORMAL_LIMIT); }
INLINE vec exp_of_any(operands in) { return exp_anywhere(in.x); }

/* With s = 2^n and r = high + low, exp(x) - 1 = (s - 1 + s high) + s (low + r^2 P(r)). The first
 * sum is exact where it cancels. */
INLINE vec expm1_fast(operands in) {
    vec shifted_n = reduce_by_ln2(in.x).shifted_n;
    vec n = shifted_n - ROUNDING_SHIFT;
    vec high = vfma(n, splat(-LN2_HIGH), in.x), low = n * -LN2_LOW;
    vec r = high + low;
    vec s = add_to_exponent(splat(1), (uvec)shifted_n);
    vec rest = vfma(POLYNOMIAL(r, exp_tail), r * r, low);
    return keep_negative_zero(vfma(s, rest, vfma(s, high, s - 1)), in.x);
}
static vec expm1_careful(operands in) { return exp_anywhere(in.x) - 1; }

INLINE vec log_fast(operands in) { return log_in_range(in.x); }
INLINE vec log_of_any(operands in) { return log_anywhere(in.x); }
INLINE mask log_is_rare(operands in) { return log_is_out_of_range(in.x); }
static vec log_careful(operands in) { return log_out_of_range(in.x); }

INLINE vec log1p_fast(operands in) { return keep_negative_zero(log1p_in_range(in.x), in.x); }
INLINE mask log1p_is_rare(operands in) { return log_is_out_of_range(1 + in.x); }
static vec log1p_careful(operands in) { return log_out_of_range(1 + in.x); }

static const char *run_exp(const map_run *run) {
    if (HAS_BINADE_OPS) return map(run, 1, exp_of_any);
    return map_guarded(run, 1, exp_fast, exp_is_rare, exp_of_any);
}
static const char *run_expm1(const map_run *run) {
    return map_guarded(run, 1, expm1_fast, exp_is_rare, expm1_careful);
}
static const char *run_log(const map_run *run) {
    if (HAS_BINADE_OPS) return map(run, 1, log_of_any);
    return map_guarded(run, 1, log_fast, log_is_rare, log_careful);
}
static const char *run_log1p(const map_run *run) {
    return map_guarded(run, 1, log1p_fast, log1p_is_rare, log1p_careful);
}

#if HAS_BINADE_OPS
FUSE(run_exp, 1, exp_of_any);
FUSE(run_log, 1, log_of_any);
#else
FUSE_GUARDED(run_exp, 1, exp_fast, exp_is_rare);
FUSE_GUARDED(run_log, 1, log_fast, log_is_rare);
#endif

FUSE_GUARDED(run_log1p, 1, log1p_fast, log1p_is_rare);

PROVIDE_KERNELS(dtype) {
    exponential_slots[dtype].exp = run_exp;
    exponential_slots[dtype].expm1 = run_expm1;
    exponential_slots[dtype].log = run_log;
    exponential_slots[dtype].log1p = run_log1p;
}
