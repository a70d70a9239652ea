/* Each is log(1 + a + b), for two terms that neither cancel nor round as they are added. Far out,
 * asinh and acosh are log(2 |x|) in size. Worst errors measured over the whole range, in ULP:
 * asinh 1.3 in f32, 1.6 in f64; acosh 1.1 in f32, 1.4 in f64; atanh 1.4 in f32, 1.6 in f64. */
#include "kernels/exponential/log.h"
#include "kernels/hyperbolic/slots.h"
#include "kernels/loops/map.h"

#define FAR_OUT ((lane)0x1p60)

INLINE vec log1p_of_sum(vec larger, vec other) {
    const vec u = 1 + (larger + other);
    return log_of_rounded(u, (larger - (u - 1)) + other);
}

INLINE vec log_of_twice(vec x) { return choose(is_finite(x), log_of_scaled(x, -1), x); }

INLINE vec asinh_near(operands in) {
    const vec a = vabs(in.x), square = a * a;
    return flip_sign(log1p_of_sum(a, square / (1 + vsqrt(vfma(a, a, splat(1))))), in.x);
}
INLINE mask asinh_is_rare(operands in) { return exceeds(in.x, FAR_OUT); }
static vec asinh_far(operands in) { return flip_sign(log_of_twice(vabs(in.x)), in.x); }

/* The root of t^2 + 2 t is cut so short that its square is exact, which shows what it lacks. */
INLINE vec acosh_near(operands in) {
    const vec t = in.x - 1, root = vsqrt(vfma(t, t, t + t)), high = upper_half_of(root);
    const vec lacking = vfma(t, t, vfma(-high, high, t + t)) / (high + root + LANE_SMALLEST_NORMAL);
    return log1p_of_sum(high, t + lacking);
}
INLINE mask acosh_is_rare(operands in) { return exceeds(in.x, FAR_OUT) | (mask)(in.x < 1); }
static vec acosh_far(operands in) {
    return choose((mask)(in.x > 1), log_of_twice(in.x), splat(NAN));
}

INLINE vec atanh_inside(operands in) {
    const vec a = vabs(in.x), twice = a + a, rest = twice * a / (1 - a);
    return flip_sign(log1p_of_sum(greater(twice, rest), lesser(twice, rest)) / 2, in.x);
}
INLINE mask atanh_is_rare(operands in) { return ~(mask)(vabs(in.x) < 1); }
static vec atanh_outside(operands in) {
    return choose((mask)(vabs(in.x) == 1), in.x * INFINITY, splat(NAN));
}

static const char *run_asinh(const map_run *run) {
    return map_guarded(run, 1, asinh_near, asinh_is_rare, asinh_far);
}
static const char *run_acosh(const map_run *run) {
    return map_guarded(run, 1, acosh_near, acosh_is_rare, acosh_far);
}
static const char *run_atanh(const map_run *run) {
    return map_guarded(run, 1, atanh_inside, atanh_is_rare, atanh_outside);
}

PROVIDE_KERNELS(dtype) {
    hyperbolic_slots[dtype].asinh = run_asinh;
    hyperbolic_slots[dtype].acosh = run_acosh;
    hyperbolic_slots[dtype].atanh = run_atanh;
}
