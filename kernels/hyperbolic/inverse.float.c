/* From SLEEF, whose asinh and acosh fail where x^2 overflows. Long before that, both are
 * log(2 |x|) in size. */
#include "kernels/exponential/log.h"
#include "kernels/hyperbolic/slots.h"
#include "kernels/loops/map.h"
#include "kernels/simd/sleef.h"

INLINE mask is_far_out(operands in) { return exceeds(in.x, (lane)0x1p60); }

INLINE vec log_of_twice(vec x) { return choose(is_finite(x), log_of_scaled(x, -1), x); }

INLINE vec asinh_near(operands in) { return SLEEF(asinh, u10)(in.x); }
static vec asinh_far(operands in) { return flip_sign(log_of_twice(vabs(in.x)), in.x); }

INLINE vec acosh_near(operands in) { return SLEEF(acosh, u10)(in.x); }
static vec acosh_far(operands in) {
    return choose((mask)(in.x > 0), log_of_twice(in.x), splat(NAN));
}

INLINE vec inverse_tanh(operands in) { return SLEEF(atanh, u10)(in.x); }

static const char *run_asinh(const map_run *run) {
    return map_guarded(run, 1, asinh_near, is_far_out, asinh_far);
}
static const char *run_acosh(const map_run *run) {
    return map_guarded(run, 1, acosh_near, is_far_out, acosh_far);
}
static const char *run_atanh(const map_run *run) { return map(run, 1, inverse_tanh); }

PROVIDE_KERNELS(dtype) {
    hyperbolic_slots[dtype].asinh = run_asinh;
    hyperbolic_slots[dtype].acosh = run_acosh;
    hyperbolic_slots[dtype].atanh = run_atanh;
}
