/* Taking a float apart and putting it together, in one instruction each, at any magnitude. Only
 * where HAS_BINADE_OPS. */
#ifndef KERNELS_SIMD_BINADE_H
#define KERNELS_SIMD_BINADE_H

#include "kernels/simd/vector.h"

/* floor(log2 |x|), which is infinite at 0 and at infinity. */
INLINE vec binade_of(vec x) { return BY_PRECISION(_mm512_getexp_ps(x), _mm512_getexp_pd(x)); }

/* x 2^n in [3/4, 3/2). It is NaN below 0, and +-1 at 0 and infinity. */
INLINE vec scaled_near_one(vec x) {
    return BY_PRECISION(_mm512_getmant_ps(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan),
                        _mm512_getmant_pd(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan));
}

/* x 2^floor(n) */
INLINE vec times_two_to(vec x, vec n) {
    return BY_PRECISION(_mm512_scalef_ps(x, n), _mm512_scalef_pd(x, n));
}

#endif
