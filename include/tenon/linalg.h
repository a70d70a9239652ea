/* Linear algebra for f32, f64, c64 and c128. The last two axes are matrices, and the others are a
 * batch, which broadcasts between operands. ^H is the conjugate transpose.
 *
 * A singular or indefinite matrix is TN_ERROR_RANGE, and the message names the first in the batch.
 * A matrix with an infinity or a NaN gives NaNs, and leaves the others' results alone. Nothing
 * overflows on the way to a result that fits. An output pointer may be NULL, which saves the work
 * for it, and receives NULL on failure. */
#ifndef TENON_LINALG_H
#define TENON_LINALG_H

#include "dims.h"

TN_BEGIN_API

/* Flags for triangular matrices. */
enum {
    TN_UPPER = 1024,        /* the upper triangle, in place of the lower */
    TN_UNIT_DIAGONAL = 2048 /* take the diagonal for ones, and do not read it */
};

/* The lower triangular L with a = L L^H, for a positive definite `a` of which only the lower
 * triangle is read, and gets a gradient. With TN_UPPER, the U with a = U^H U, from the upper one.
 */
tn_tensor *tn_cholesky(tn_tensor *a, unsigned flags);

/* The x with a x = b, for a [..., n, n] and b [..., n, k], by LU with partial pivoting. A `b` with
 * one axis is a column, and x then lacks the last axis too. Singular means a pivot of exactly 0: a
 * matrix that is only nearly so gives a large x with a small residual. */
tn_tensor *tn_solve(tn_tensor *a, tn_tensor *b);

/* The same for the lower triangle of `a`, with the flags TN_UPPER and TN_UNIT_DIAGONAL. Infinities
 * and NaNs spread only as far as substitution takes them. */
tn_tensor *tn_solve_triangular(tn_tensor *a, tn_tensor *b, unsigned flags);

/* The x that minimizes |a x - b|, for a [..., m, n] of any rank and `b` as above; of several, the
 * one of least norm. Singular values up to (min(m, n) + sqrt(max(m, n))) eps times the largest
 * count as 0. The gradient is that at constant rank. */
tn_tensor *tn_least_squares(tn_tensor *a, tn_tensor *b);

tn_tensor *tn_inverse(tn_tensor *a);

/* The Moore-Penrose inverse [..., n, m]. Singular values up to `tolerance` times the largest count
 * as 0, and a tolerance of 0 stands for max(m, n) eps. The gradient takes them to be exactly 0. */
tn_tensor *tn_pseudo_inverse(tn_tensor *a, double tolerance);

/* The i64 number of singular values above that tolerance. It refuses infinities and NaNs. */
tn_tensor *tn_matrix_rank(tn_tensor *a, double tolerance);

/* A singular matrix gives 0, and has its first and second derivatives like any other. */
tn_tensor *tn_determinant(tn_tensor *a);

/* The real log |det a|. `sign` receives det a / |det a|. A singular matrix gives -inf and 0, and
 * NaNs for a gradient. */
tn_tensor *tn_log_determinant(tn_tensor *a, tn_tensor **sign);

/* a multiplied by itself, for any numbers. A negative exponent takes the inverse first. */
tn_tensor *tn_matrix_power(tn_tensor *a, int64_t exponent);

/* a = q r, for a [..., m, n] and k = min(m, n). Returns the upper triangular r [..., k, n], whose
 * diagonal is real and not negative. q [..., m, k] has orthonormal columns. The gradient is finite
 * if the first k columns are independent. */
tn_tensor *tn_qr(tn_tensor *a, tn_tensor **q);

/* a = vectors diag(values) vectors^H, for a Hermitian `a` of which only the lower triangle is read,
 * and gets a gradient. Returns the real values in ascending order. The vectors are columns.
 *
 * A vector's sign or phase is arbitrary, and so is the basis for a repeated value. Gradients hold
 * both still, so they are finite, and they are right at repeated values for any target that does
 * not depend on that choice: the sum of the values, a projector, vectors f(values) vectors^H. They
 * fail with TN_ERROR_RANGE where a custom op or a second route to the values hides that limit. */
tn_tensor *tn_eigh(tn_tensor *a, tn_tensor **vectors);

/* a = u diag(values) vh. Returns the k real values in descending order. u is [..., m, k], and vh
 * [..., k, n]. Gradients are as for tn_eigh. */
tn_tensor *tn_svd(tn_tensor *a, tn_tensor **u, tn_tensor **vh);

/* The same two with square unitary factors: q and u are [..., m, m], vh is [..., n, n], and r has
 * the shape of `a`. */
tn_tensor *tn_qr_complete(tn_tensor *a, tn_tensor **q);
tn_tensor *tn_svd_complete(tn_tensor *a, tn_tensor **u, tn_tensor **vh);

/* The real (sum |x|^order)^(1 / order) over any axes, for floats and complex numbers. Infinite
 * orders give the largest and the smallest |x|, and order 0 counts what is not 0. The only flag is
 * TN_KEEP_DIMS. Order 2 over the last two axes is the Frobenius norm. Its gradient at 0 is 0. */
tn_tensor *tn_norm(tn_tensor *x, tn_axes axes, double order, unsigned flags);

/* The operator norm of order 1, 2 or INFINITY: the largest column sum of |x|, singular value or row
 * sum. The negative orders take the smallest. The only flag is TN_KEEP_DIMS. */
tn_tensor *tn_matrix_norm(tn_tensor *x, double order, unsigned flags);

/* The sum of the singular values, with the same flag. */
tn_tensor *tn_nuclear_norm(tn_tensor *x, unsigned flags);

TN_END_API

#endif
