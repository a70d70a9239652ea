/* From SLEEF, which overflows too early. Far out, both are exp(|x|) / 2 in size. */
#include "kernels/exponential/exp.h"
#include "kernels/hyperbolic/slots.h"
#include "kernels/loops/map.h"
#include "kernels/simd/sleef.h"

INLINE mask is_far_out(operands in) { return exceeds(in.x, EXP_NORMAL_LIMIT); }

INLINE vec cosh_near(operands in) { return SLEEF(cosh, u10)(in.x); }
static vec cosh_far(operands in) { return scaled_exp(vabs(in.x), -1); }

INLINE vec sinh_near(operands in) { return SLEEF(sinh, u10)(in.x); }
static vec sinh_far(operands in) { return flip_sign(cosh_far(in), in.x); }

static const char *run_sinh(const map_run *run) {
    return map_guarded(run, 1, sinh_near, is_far_out, sinh_far);
}
static const char *run_cosh(const map_run *run) {
    return map_guarded(run, 1, cosh_near, is_far_out, cosh_far);
}

PROVIDE_KERNELS(dtype) {
    hyperbolic_slots[dtype].sinh = run_sinh;
    hyperbolic_slots[dtype].cosh = run_cosh;
}
