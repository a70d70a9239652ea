/* Diagonals, bands, cross products and contractions. The tn_matrix_ functions and tn_trace see the
 * last two axes as matrices, which need not be square. The tn_matrix_ functions take any dtype; the
 * zero of a quantized one is the code of 0. No result shares storage with an input. */
#ifndef TENON_MATRIX_H
#define TENON_MATRIX_H

#include "dims.h"

TN_BEGIN_API

/* Numbers of shape S on the diagonal of zeros of shape S ++ S, and back. */
tn_tensor *tn_diag(tn_tensor *diagonal);
tn_tensor *tn_diag_part(tn_tensor *x);

/* [..., n] on the diagonals of zeros [..., n, n]. */
tn_tensor *tn_matrix_diag(tn_tensor *diagonal);

/* The diagonals [..., min(m, n)] of [..., m, n]; and `x` with `diagonal` in their place. */
tn_tensor *tn_matrix_diag_part(tn_tensor *x);
tn_tensor *tn_matrix_set_diag(tn_tensor *x, tn_tensor *diagonal);

/* The diagonals that lie `offset` above the main ones, or below if it is negative, for any dtype.
 * They are empty past a corner. */
tn_tensor *tn_diagonal(tn_tensor *x, int64_t offset);

/* Keeps the diagonal, `lower` diagonals below it and `upper` above, and zeroes the rest. A negative
 * count keeps that whole triangle. */
tn_tensor *tn_matrix_band_part(tn_tensor *x, int64_t lower, int64_t upper);

/* The sum of each diagonal, for numbers. */
tn_tensor *tn_trace(tn_tensor *x);

/* Cross products along the last axis, for reals of one shape [..., 3]. */
tn_tensor *tn_cross(tn_tensor *a, tn_tensor *b);

/* Cross products, and sums of conj(a) b, for numbers that broadcast. `axis` is one of the broadcast
 * shape, and along it both have the same size, which for the first is 3. */
tn_tensor *tn_cross_along(tn_tensor *a, tn_tensor *b, int axis);
tn_tensor *tn_vector_dot(tn_tensor *a, tn_tensor *b, int axis);

/* The [m, n] products of vectors [m] and [n] of numbers. */
tn_tensor *tn_outer(tn_tensor *a, tn_tensor *b);

/* Einstein summation of up to 64 tensors of numbers, as in "bij,bjk->bik". A letter labels an axis,
 * and "..." any number of axes, which broadcast, as does a size of 1. A label repeated in an
 * operand takes the diagonal, and one that the result lacks is summed over. Without "->", the
 * result has the
 * "..." and then the labels that appear once, in ASCII order. Spaces are ignored.
 *
 * Operands are contracted in pairs, in the cheapest order for up to 8, and greedily until 8 are
 * left. No intermediate result may need more than TN_MAX_RANK axes. */
tn_tensor *tn_einsum(const char *equation, tn_tensor *const *inputs, size_t count);

/* Sums products of numbers over pairs of axes of equal size: the first of `axes_a` with the first
 * of `axes_b`, and so on. The result has the other axes of a, then those of b. */
tn_tensor *tn_tensor_dot(tn_tensor *a, tn_tensor *b, tn_axes axes_a, tn_axes axes_b);

/* Pairs the last `count` axes of a with the first `count` of b; 0 gives the outer product. */
tn_tensor *tn_tensor_dot_n(tn_tensor *a, tn_tensor *b, int count);

/* The same two with i32 or i64 tensors: vectors or scalars for the axes, a scalar for the count. */
tn_tensor *tn_tensor_dot_dynamic(tn_tensor *a, tn_tensor *b, tn_tensor *axes_a, tn_tensor *axes_b);
tn_tensor *tn_tensor_dot_dynamic_n(tn_tensor *a, tn_tensor *b, tn_tensor *count);

TN_END_API

#endif
