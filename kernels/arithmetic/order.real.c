/* The arithmetic that depends on the order of numbers. */
#include "kernels/arithmetic/slots.h"
#include "kernels/fusion/machine.h"

#if LANE_IS_FLOAT

INLINE vec absolute(operands in) { return vabs(in.x); }
INLINE vec sign(operands in) {
    return choose((mask)(vabs(in.x) > 0), flip_sign(splat(1), in.x), in.x);
}

/* The two orders of the operands agree, except that for zeros or a NaN each gives its second. The
 * union of their bits is then NaN if either is, and negative if either is. */
INLINE vec minimum(operands in) {
    return (vec)((uvec)lesser(in.x, in.y) | (uvec)lesser(in.y, in.x));
}
INLINE vec maximum(operands in) {
    uvec a = (uvec)greater(in.x, in.y);
    uvec b = (uvec)greater(in.y, in.x);
    return flip_sign((vec)(a | b), (vec)(a ^ b));
}

#else

INLINE vec absolute(operands in) {
    uvec negative = LANE_IS_SIGNED ? (uvec)((ivec)in.x < 0) : (uvec){0};
    return (vec)(((uvec)in.x ^ negative) - negative);
}
INLINE vec sign(operands in) { return greater(lesser(in.x, splat(1)), splat(-LANE_IS_SIGNED)); }
INLINE vec minimum(operands in) { return lesser(in.x, in.y); }
INLINE vec maximum(operands in) { return greater(in.x, in.y); }

#endif

static const char *run_abs(const map_run *run) { return map(run, 1, absolute); }
static const char *run_sign(const map_run *run) { return map(run, 1, sign); }
static const char *run_maximum(const map_run *run) { return map(run, 2, maximum); }
static const char *run_minimum(const map_run *run) { return map(run, 2, minimum); }

FUSE_CHEAP(run_maximum, maximum);
FUSE_CHEAP(run_minimum, minimum);
FUSE(run_abs, 1, absolute);
FUSE(run_sign, 1, sign);

PROVIDE_KERNELS(dtype) {
    arithmetic_slots[dtype].abs = run_abs;
    arithmetic_slots[dtype].sign = run_sign;
    arithmetic_slots[dtype].maximum = run_maximum;
    arithmetic_slots[dtype].minimum = run_minimum;
}
