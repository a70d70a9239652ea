/* The inverse functions, from SLEEF, and the hypotenuse that their gradients divide by. */
#include "kernels/loops/map.h"
#include "kernels/simd/sleef.h"
#include "kernels/trigonometric/slots.h"

INLINE vec arcsine(operands in) { return SLEEF(asin, u10)(in.x); }
INLINE vec arccosine(operands in) { return SLEEF(acos, u10)(in.x); }
INLINE vec arctangent(operands in) { return SLEEF(atan, u10)(in.x); }

/* Without a fused multiply-add, SLEEF loses a bit where the angle nears underflow. Such an angle
 * equals its tangent. The first operand is the ordinate. */
INLINE vec angle_of_point(operands in) { return SLEEF(atan2, u10)(in.x, in.y); }
INLINE mask angle_is_tiny(operands in) { return (mask)(vabs(in.x) * (lane)0x1p60 < in.y); }
static vec tiny_angle(operands in) { return in.x / in.y; }

/* Between 1 / MODERATE and MODERATE, squares are normal. RESCALE brings the rest that far in. */
#define MODERATE BY_PRECISION(0x1p50F, 0x1p450)
#define RESCALE BY_PRECISION(0x1p100F, 0x1p700)

INLINE vec hypotenuse(operands in) {
    vec size = greater(vabs(in.x), vabs(in.y));
    vec scale = choose((mask)(size > MODERATE), splat(1 / RESCALE), splat(1));
    scale = choose((mask)(size < 1 / MODERATE), splat(RESCALE), scale);
    vec x = in.x * scale, y = in.y * scale;
    return vsqrt(vfma(x, x, y * y)) / scale;
}

static const char *run_asin(const map_run *run) { return map(run, 1, arcsine); }
static const char *run_acos(const map_run *run) { return map(run, 1, arccosine); }
static const char *run_atan(const map_run *run) { return map(run, 1, arctangent); }
static const char *run_atan2(const map_run *run) {
    return map_guarded(run, 2, angle_of_point, angle_is_tiny, tiny_angle);
}
static const char *run_hypot(const map_run *run) { return map(run, 2, hypotenuse); }

PROVIDE_KERNELS(dtype) {
    trigonometric_slots[dtype].asin = run_asin;
    trigonometric_slots[dtype].acos = run_acos;
    trigonometric_slots[dtype].atan = run_atan;
    trigonometric_slots[dtype].atan2 = run_atan2;
    trigonometric_slots[dtype].hypot = run_hypot;
}
