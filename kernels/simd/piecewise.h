/* An odd function as 32 short polynomials, for f32 vectors that look up such a table in one step.
 * There are four pieces to each doubling of |x| from 1/16 to 16, and the first reaches down to 0.
 * So the bits of |x| are the index. kernels/fit/piecewise.py fits the tables. */
#ifndef KERNELS_SIMD_PIECEWISE_H
#define KERNELS_SIMD_PIECEWISE_H

#include "kernels/simd/pick.h"

enum { PIECES = 32, PIECE_TERMS = 6 };

typedef struct {
    lane centres[PIECES];
    lane terms[PIECE_TERMS][PIECES]; /* of the powers of |x| - centre */
    bool adds_to_x; /* in the first piece, where the rounding of its slope would show in full */
} piecewise;

/* The function must be constant from 15 on. NaN passes. */
INLINE vec odd_piecewise(vec x, const piecewise *function) {
    const vec size = lesser(splat(15), vabs(x));
    const ivec piece = (ivec)greater(splat(0x1p-4F), size) >> (FRACTION_BITS - 2);
    const vec offset = size - pick_from_pair(function->centres, piece);
    vec slope = pick_from_pair(function->terms[PIECE_TERMS - 1], piece);
    UNROLLED for (int i = PIECE_TERMS - 2; i > 0; i--) slope =
        vfma(slope, offset, pick_from_pair(function->terms[i], piece));
    vec start = pick_from_pair(function->terms[0], piece);
    if (function->adds_to_x) start = choose((mask)(offset == size), size, start);
    return flip_sign(vfma(slope, offset, start), x);
}

#endif
