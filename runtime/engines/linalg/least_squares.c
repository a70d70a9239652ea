/* x = pinv(a) b. A tall matrix is Q R, and a wide one R^H Q^H, which leaves a square triangle. That
 * is solved by substitution if it is clearly of full rank, and otherwise through its SVD. */
#include <complex.h>
#include <math.h>

#include "runtime/engines/linalg/svd.h"

typedef struct {
    int64_t side, columns;
    bool is_wide;
    double tolerance;
    svd d;           /* of R */
    matrix y;        /* the right-hand sides, and then the solutions */
    matrix spectral; /* the same, in the basis of singular vectors */
} square_problem;

static double frobenius_norm(const solver *s, matrix a, int64_t n) {
    double sum = 0;
    for (int64_t i = 0; i < n; i++) {
        const void *row = address_of(s, a, i, i);
        sum += creal(s->kernels->dot(row, row, (size_t)(n - i)));
    }
    return sqrt(sum);
}

/* The product of the Frobenius norms of R and its inverse bounds the ratio of singular values. */
static bool has_full_rank(const solver *s, const square_problem *r) {
    const matrix inverse = r->d.u;
    set_identity(s, inverse, r->side, r->side);
    solve_upper(s, (triangular_matrix){r->d.a, false, false}, inverse, r->side, r->side);
    return frobenius_norm(s, r->d.a, r->side) * frobenius_norm(s, inverse, r->side) * r->tolerance <
           1;
}

/* pinv(R) = V pinv(S) U^H, and pinv(R^H) is its adjoint. The two subtractions' signs cancel. */
static bool solve_by_svd(const solver *s, square_problem *r) {
    if (!compute_svd(s, &r->d)) return false;
    const double *values = r->d.values.diagonal;
    const matrix first = r->is_wide ? r->d.vh_transposed : r->d.u;
    const matrix second = r->is_wide ? r->d.u : r->d.vh_transposed;
    int64_t rank = 0;
    while (rank < r->side && values[rank] > r->tolerance * values[0]) rank++;
    zero_block(s, r->spectral, rank, r->columns);
    subtract_product(s, r->spectral, transposed(first), !r->is_wide, r->y, rank, r->columns,
                     r->side);
    for (int64_t i = 0; i < rank; i++)
        s->kernels->scale(address_of(s, r->spectral, i, 0), 1 / values[i], (size_t)r->columns);
    zero_block(s, r->y, r->side, r->columns);
    subtract_product(s, r->y, second, !r->is_wide, r->spectral, r->side, r->columns, rank);
    return true;
}

static bool solve_square(const solver *s, square_problem *r) {
    if (!has_full_rank(s, r)) return solve_by_svd(s, r);
    if (r->is_wide)
        solve_lower(s, (triangular_matrix){transposed(r->d.a), true, false}, r->y, r->side,
                    r->columns);
    else
        solve_upper(s, (triangular_matrix){r->d.a, false, false}, r->y, r->side, r->columns);
    return true;
}

outcome find_least_squares(const solver *s, const problem *p, arena *scratch) {
    const int64_t length = most(p->m, p->n);
    const int64_t side = least(p->m, p->n);
    square_problem r = {side, p->columns, p->m < p->n, p->options.tolerance,
                        .d = take_svd(s, scratch, side, side, side)};
    r.y = take_matrix(s, scratch, length, p->columns);
    r.spectral = take_matrix(s, scratch, side, p->columns);
    reflectors q = {take_matrix(s, scratch, length, side), NULL, length, side};
    q.tau = take_scratch(scratch, side, sizeof *q.tau);
    const householder_space w = take_householder(s, scratch, length, side, most(side, p->columns));
    if (!scratch->base) return SOLVED;

    int a_exponent;
    copy_block(s, q.vectors, r.is_wide ? transposed(p->a) : p->a, length, side);
    if (r.is_wide) conjugate_block(s, q.vectors, length, side);
    if (!scale_near_one(s, q.vectors, length, side, &a_exponent)) {
        fill_with_nans(s, p->results[0], p->n * p->columns);
        return SOLVED;
    }
    factor_qr(s, &q, side, &w);
    copy_padded(s, r.d.a, q.vectors, side, side);
    zero_below_diagonal(s, r.d.a, side, side);

    copy_block(s, r.y, p->b, p->m, p->columns);
    zero_block(s, block_at(s, r.y, p->m, 0), length - p->m, p->columns);
    const int b_exponent = headroom_for(s, largest_part(s, r.y, p->m, p->columns));
    scale_block(s, r.y, p->m, p->columns, -b_exponent);
    if (!r.is_wide) apply_reflectors(s, &q, APPLY_ADJOINT, r.y, p->columns, &w);
    if (!solve_square(s, &r)) return NOT_CONVERGED;
    if (r.is_wide) apply_reflectors(s, &q, APPLY_Q, r.y, p->columns, &w);
    scale_block(s, r.y, p->n, p->columns, b_exponent - a_exponent);
    copy_block(s, dense_matrix(p->results[0], p->columns), r.y, p->n, p->columns);
    return SOLVED;
}
