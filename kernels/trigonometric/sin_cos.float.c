#include "kernels/loops/map.h"
#include "kernels/simd/sleef.h"
#include "kernels/trigonometric/slots.h"

/* SLEEF 3.5 reads past a table for infinities and NaN, so those lanes never reach it. */
INLINE vec finite_only(vec (*function)(vec), vec x) {
    mask finite = is_finite(x);
    return choose(finite, function(zero_unless(finite, x)), splat(NAN));
}

INLINE vec sleef_sin(vec x) { return SLEEF(sin, u10)(x); }
INLINE vec sleef_cos(vec x) { return SLEEF(cos, u10)(x); }
INLINE vec sine(operands in) { return finite_only(sleef_sin, in.x); }
INLINE vec cosine(operands in) { return finite_only(sleef_cos, in.x); }

static const char *run_sin(const map_run *run) { return map(run, 1, sine); }
static const char *run_cos(const map_run *run) { return map(run, 1, cosine); }

PROVIDE_KERNELS(dtype) {
    trigonometric_slots[dtype].sin = run_sin;
    trigonometric_slots[dtype].cos = run_cos;
}
