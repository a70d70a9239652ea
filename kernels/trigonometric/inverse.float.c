/* The inverse functions, and the hypotenuse that their gradients divide by. Each angle is
 * k pi / 4 + t + t z P(z), where z is at most 1/4 and P a minimax fit (fit.py).
 * Worst errors measured over the whole range, in ULP: asin 1.2 in f32, 1.3 in f64; acos 1.2 in
 * f32, 1.2 in f64; atan 1.5 in f32, 1.5 in f64; atan2 1.6 in f32, 1.6 in f64. */
#include "kernels/loops/map.h"
#include "kernels/trigonometric/slots.h"

#if LANE_BITS == 32
static const lane asin_tail[] = {0x1.5555c6p-3F, 0x1.330254p-4F, 0x1.7478bap-5F, 0x1.8c3834p-6F,
                                 0x1.5978cep-5F};
static const lane atan_tail[] = {-0x1.555516p-2F, 0x1.997c2ap-3F, -0x1.22574cp-3F, 0x1.a07cb2p-4F,
                                 -0x1.a58204p-5F};
#else
static const lane asin_tail[] = {0x1.5555555555387p-3, 0x1.333333336f8d3p-4, 0x1.6db6db41d186p-5,
                                 0x1.f1c72c6dea31dp-6, 0x1.6e89ef6dbd6dep-6, 0x1.1c6c2859558c4p-6,
                                 0x1.c6f87371f9adcp-7, 0x1.8ee4e163ed005p-7, 0x1.aab1ec7e94438p-8,
                                 0x1.40b2f14b64ca7p-6, -0x1.0af652e9603fp-6, 0x1.05cecfd5ed46dp-5};
static const lane atan_tail[] = {
    -0x1.5555555555518p-2, 0x1.99999999914cbp-3, -0x1.249249216fa68p-3, 0x1.c71c70967ab5dp-4,
    -0x1.745cf54d2d2f2p-4, 0x1.3b11453479476p-4, -0x1.10f366c0b821fp-4, 0x1.dfed0c10aeff4p-5,
    -0x1.a3a77b7b38218p-5, 0x1.571e06d21195bp-5, -0x1.c1fb1a3f36f14p-6, 0x1.4c291bb53379dp-7};
#endif

/* The first part is short, so that its product with k is exact. */
#define QUARTER_PI_HIGH BY_PRECISION(0x1.921fb8p-1F, 0x1.921fb54442d18p-1)
#define QUARTER_PI_LOW BY_PRECISION(-0x1.5dde98p-24F, 0x1.1a62633145c07p-55)

INLINE vec angle_of(vec k, vec t, vec z, vec tail) {
    const vec turns = k * QUARTER_PI_HIGH, head = turns + t;
    return head + vfma(t * z, tail, vfma(k, splat(QUARTER_PI_LOW), turns - head + t));
}

/* Past 1/2, acos |x| = 2 asin(sqrt(z)) with z = (1 - |x|) / 2. */
INLINE mask is_outer(vec x) { return (mask)(vabs(x) > (lane)0.5); }
INLINE vec square_of_sine(vec x) { return lesser(x * x, (1 - vabs(x)) / 2); }

INLINE vec arcsine(operands in) {
    const mask outer = is_outer(in.x);
    const vec z = square_of_sine(in.x), t = choose(outer, -2 * vsqrt(z), vabs(in.x));
    return flip_sign(angle_of(zero_unless(outer, splat(2)), t, z, POLYNOMIAL(z, asin_tail)), in.x);
}

INLINE vec arccosine(operands in) {
    const mask outer = is_outer(in.x);
    const vec z = square_of_sine(in.x), t = choose(outer, flip_sign(2 * vsqrt(z), in.x), -in.x);
    const vec k = 2 - zero_unless(outer, flip_sign(splat(2), in.x));
    return angle_of(k, t, z, POLYNOMIAL(z, asin_tail));
}

/* The angle of (x, |y|). The smaller side over the larger is taken from the nearest axis, or past
 * 1/2 from the diagonal, where their difference is exact. */
INLINE vec upper_angle(vec y, vec x) {
    const mask steep = (mask)(vabs(y) > vabs(x));
    const vec small = lesser(vabs(x), vabs(y)), large = greater(vabs(x), vabs(y));
    const mask diagonal = (mask)(small + small > large);
    const vec ratio =
        (small - zero_unless(diagonal, large)) / (large + zero_unless(diagonal, small));
    const vec t = flip_sign(flip_sign(ratio, (vec)steep), x), z = t * t;
    const vec from_upright = choose(diagonal, splat(1), zero_unless(~steep, splat(2)));
    return angle_of(2 - flip_sign(from_upright, x), t, z, POLYNOMIAL(z, atan_tail));
}

INLINE vec arctangent(operands in) { return flip_sign(upper_angle(in.x, splat(1)), in.x); }

/* The first operand is the ordinate. */
INLINE vec angle_of_point(operands in) { return flip_sign(upper_angle(in.x, in.y), in.x); }

INLINE mask point_is_rare(operands in) {
    const vec reach = vabs(in.x) + vabs(in.y);
    return ~is_finite(reach) | (mask)(reach == 0);
}

/* The angle of an ordinary point in the same direction. */
static vec angle_of_rare_point(operands in) {
    const mask y_is_finite = is_finite(in.x), x_is_finite = is_finite(in.y);
    const mask both = y_is_finite & x_is_finite;
    const vec y = choose(both, vabs(in.x) / 2, zero_unless(~y_is_finite, splat(1)));
    const vec x = choose(both & (mask)(vabs(in.x) + vabs(in.y) != 0), vabs(in.y) / 2,
                         zero_unless(both | ~x_is_finite, splat(1)));
    const vec angle = flip_sign(upper_angle(y, flip_sign(x, in.y)), in.x);
    return choose(is_nan(in.x) | is_nan(in.y), splat(NAN), angle);
}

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
    return map_guarded(run, 2, angle_of_point, point_is_rare, angle_of_rare_point);
}
static const char *run_hypot(const map_run *run) { return map(run, 2, hypotenuse); }

PROVIDE_KERNELS(dtype) {
    trigonometric_slots[dtype].asin = run_asin;
    trigonometric_slots[dtype].acos = run_acos;
    trigonometric_slots[dtype].atan = run_atan;
    trigonometric_slots[dtype].atan2 = run_atan2;
    trigonometric_slots[dtype].hypot = run_hypot;
}
