/* With cot(r) = 1 / r - r P(r^2) and w = r^2 P(r^2), tan(r) = r + r w / (1 - w). So one polynomial,
 * a minimax fit (fit.py), and one division serve every quadrant.
 * Worst errors measured over the whole range, in ULP: 1.9 in f32, 1.7 in f64. */
#include "kernels/trigonometric/quadrant.h"
#include "kernels/trigonometric/slots.h"

#if LANE_BITS == 32
static const lane cot_tail[] = {0x1.555556p-2F, 0x1.6c163p-6F, 0x1.1587e8p-9F, 0x1.b53c44p-13F,
                                0x1.b17f8ep-16F};
#else
static const lane cot_tail[] = {
    0x1.5555555555569p-2,  0x1.6c16c16c11cbep-6,  0x1.1566abc381a1cp-9,
    0x1.bbd776dd7d872p-13, 0x1.66a9655aa1dc7p-16, 0x1.22732399b8e34p-19,
    0x1.d8b9c2370607ap-23, 0x1.6980d7b3ac0c5p-26, 0x1.a9b4c17c01043p-29};
#endif

INLINE vec tan_fast(operands in) {
    const quadrant q = quadrant_of(vabs(in.x), 0);
    const vec r = q.r + q.r_low, lost = q.r_low - (r - q.r);
    const vec z = r * r, tail = POLYNOMIAL(z, cot_tail), w = z * tail;
    const mask even = (mask)((q.n & 1) == 0);
    const vec quotient = choose(even, r * w, splat(1)) / choose(even, 1 - w, r);
    /* What r lost joins in by the slope, which is roughly 1 + 1.5 z or 1 / z. */
    const vec tangent = r + vfma(lost, vfma(z, splat((lane)1.5), splat(1)), quotient);
    const vec cotangent = quotient - vfma(r, tail, lost * quotient * quotient);
    return flip_sign(choose(even, tangent, -cotangent), in.x);
}

INLINE vec sleef_tan(vec x) { return SLEEF(tan, u10)(x); }
static vec tan_careful(operands in) { return finite_only(sleef_tan, in.x); }

static const char *run_tan(const map_run *run) {
    return map_guarded(run, 1, tan_fast, is_large, tan_careful);
}

PROVIDE_KERNELS(dtype) { trigonometric_slots[dtype].tan = run_tan; }
