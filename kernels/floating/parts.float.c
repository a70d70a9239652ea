/* Whole parts, replacements, and the hypotenuse. */
#include "kernels/floating/slots.h"
#include "kernels/loops/map.h"

INLINE vec toward_zero(operands in) { return flip_sign(vfloor(vabs(in.x)), in.x); }

INLINE vec replaced(operands in) {
    const vec of_infinity = choose((mask)(in.x > 0), in.z, in.w);
    return choose(is_finite(in.x), in.x, choose(is_nan(in.x), in.y, of_infinity));
}

/* Sums of squares in this range have lost nothing. Scaling by a power of two brings the others in.
 */
#define LEAST_SQUARE (LANE_SMALLEST_NORMAL * (lane)0x1p30)
#define RESCALE BY_PRECISION(0x1p100F, 0x1p700)

INLINE vec squares(vec x, vec y) { return vfma(x, x, y * y); }
INLINE vec hypot_fast(operands in) { return vsqrt(squares(in.x, in.y)); }
INLINE mask hypot_is_rare(operands in) {
    const vec sum = squares(in.x, in.y);
    return ~((mask)(sum >= LEAST_SQUARE) & (mask)(sum <= LANE_LARGEST));
}
static vec hypot_careful(operands in) {
    const mask is_tiny = (mask)(squares(in.x, in.y) < 1);
    const vec scale = choose(is_tiny, splat(RESCALE), splat(1 / RESCALE));
    const mask infinite = (mask)(vabs(in.x) == LANE_HIGHEST) | (mask)(vabs(in.y) == LANE_HIGHEST);
    return choose(infinite, splat(LANE_HIGHEST),
                  vsqrt(squares(in.x * scale, in.y * scale)) / scale);
}

static const char *run_truncate(const map_run *run) { return map(run, 1, toward_zero); }
static const char *run_nan_to_num(const map_run *run) { return map(run, 4, replaced); }
static const char *run_hypot(const map_run *run) {
    return map_guarded(run, 2, hypot_fast, hypot_is_rare, hypot_careful);
}

PROVIDE_KERNELS(dtype) {
    floating_slots[dtype].truncate = run_truncate;
    floating_slots[dtype].nan_to_num = run_nan_to_num;
    floating_slots[dtype].hypot = run_hypot;
}
