/* x = n pi / 2 + r, with |r| <= pi / 4. SLEEF takes arguments above REDUCTION_LIMIT. */
#ifndef KERNELS_TRIGONOMETRIC_QUADRANT_H
#define KERNELS_TRIGONOMETRIC_QUADRANT_H

#include "kernels/exponential/exp.h"
#include "kernels/loops/map.h"
#include "kernels/simd/sleef.h"

/* Up to here, n times each of the first three parts of pi / 2 is exact. */
#define REDUCTION_LIMIT BY_PRECISION(6400.0F, 1.6e6)

#if LANE_BITS == 32
static const lane half_pi[] = {0x1.922p+0F, -0x1.2cp-18F, 0x1.11p-26F, 0x1.68c234p-39F};
#else
static const lane half_pi[] = {0x1.921fb544p+0, 0x1.0b462p-34, -0x1.cb3b399ep-55,
                               0x1.1701b839a252p-88};
#endif

typedef struct {
    vec r, r_low;
    uvec n; /* in the low bits */
} quadrant;

/* Of x + quarter_turns pi / 2, for x from 0 to REDUCTION_LIMIT. */
INLINE quadrant quadrant_of(vec x, int quarter_turns) {
    const lane shift = ROUNDING_SHIFT + (lane)quarter_turns;
    vec shifted = vfma(x, splat((lane)M_2_PI), splat(shift));
    vec n = shifted - shift;
    vec exact = vfma(n, splat(-half_pi[1]), vfma(n, splat(-half_pi[0]), x));
    vec third = n * half_pi[2];
    vec r = exact - third;
    return (quadrant){r, vfma(n, splat(-half_pi[3]), (exact - r) - third), (uvec)shifted};
}

INLINE mask is_large(operands in) { return exceeds(in.x, REDUCTION_LIMIT); }

/* SLEEF 3.5 reads past a table for infinities and NaN, so those lanes never reach it. */
INLINE vec finite_only(vec (*function)(vec), vec x) {
    mask finite = is_finite(x);
    return choose(finite, function(zero_unless(finite, x)), splat(NAN));
}

#endif
