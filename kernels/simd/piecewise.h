/* A function as 32 short polynomials, for f32 vectors that look up such a table in one step. There
 * are four pieces to each of eight doublings of x, and the first reaches down to 0. So the bits of
 * x are the index. kernels/fit/piecewise.py fits the tables. */
#ifndef KERNELS_SIMD_PIECEWISE_H
#define KERNELS_SIMD_PIECEWISE_H

#include "kernels/simd/pick.h"

enum { PIECES = 32, PIECE_TERMS = 6 };

typedef struct {
    lane least; /* where the doublings start */
    _Alignas(VECTOR_BYTES) lane centres[PIECES];
    lane terms[PIECE_TERMS][PIECES]; /* of the powers of x - centre */
} piecewise;

/* The value is start + slope offset. */
typedef struct {
    vec start, slope, offset;
} piece_terms;

/* For an x that is not past the last piece. */
INLINE ivec piece_of(vec x, const piecewise *function) {
    return (ivec)greater(splat(function->least), x) >> (FRACTION_BITS - 2);
}

INLINE piece_terms terms_in_piece(vec x, ivec piece, const piecewise *function) {
    const vec offset = x - pick_from_pair(function->centres, piece);
    vec slope = pick_from_pair(function->terms[PIECE_TERMS - 1], piece);
    UNROLLED for (int i = PIECE_TERMS - 2; i > 0; i--) slope =
        vfma(slope, offset, pick_from_pair(function->terms[i], piece));
    return (piece_terms){pick_from_pair(function->terms[0], piece), slope, offset};
}

/* An odd function that is 1 from 15 on. NaN passes. If the first piece `adds_to_x`, the rounding of
 * its slope does not show in full. The greater of start and offset is then x in that piece, and the
 * start in all others. */
INLINE vec odd_piecewise(vec x, const piecewise *function, bool adds_to_x) {
    const vec size = lesser(splat(15), vabs(x));
    const piece_terms t = terms_in_piece(size, piece_of(size, function), function);
    return flip_sign(vfma(t.slope, t.offset, adds_to_x ? greater(t.offset, t.start) : t.start), x);
}

#endif
