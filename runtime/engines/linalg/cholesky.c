/* Recursive Cholesky. It works on the upper factor, whose updates run along rows. The lower factor
 * is the upper one of the transpose, transposed. */
#include <math.h>

#include "runtime/engines/linalg/solver.h"

static bool factor_upper(const solver *s, matrix a, int64_t n) {
    if (n <= LEAF_SIDE) return s->kernels->cholesky(&a, (size_t)n);
    const int64_t half = split_point(n);
    const matrix right = block_at(s, a, 0, half);
    const matrix rest = block_at(s, a, half, half);
    if (!factor_upper(s, a, half)) return false;
    solve_lower(s, (triangular_matrix){transposed(a), true, false}, right, half, n - half);
    subtract_gram(s, rest, right, n - half, half);
    return factor_upper(s, rest, n - half);
}

/* Copies the upper triangle, and the whole of the blocks on the diagonal. */
static void copy_upper(const solver *s, matrix to, matrix from, int64_t n) {
    enum { STEP = 4 * LEAF_SIDE };
    for (int64_t top = 0; top < n; top += STEP)
        copy_block(s, block_at(s, to, top, top), block_at(s, from, top, top), least(STEP, n - top),
                   n - top);
}

/* Updates spill a little below the diagonal. What they find there must not be slow subnormals. */
static void zero_near_diagonal(const solver *s, matrix a, int64_t n) {
    for (int64_t i = 1; i < n; i++) {
        const int64_t first = most(i - 4 * LEAF_SIDE, 0);
        zero_block(s, block_at(s, a, i, first), 1, i - first);
    }
}

outcome find_cholesky(const solver *s, const problem *p, arena *scratch) {
    const int64_t n = p->n;
    const matrix u = take_matrix(s, scratch, n, n);
    if (!scratch->base) return SOLVED;
    const matrix a = p->options.upper ? p->a : transposed(p->a);
    const matrix result = dense_matrix(p->results[0], n);
    copy_upper(s, u, a, n);
    zero_near_diagonal(s, u, n);
    if (!factor_upper(s, u, n)) {
        copy_upper(s, u, a, n);
        zero_below_diagonal(s, u, n, n);
        fill_with_nans(s, result.data, n * n);
        return isfinite(largest_part(s, u, n, n)) ? INDEFINITE : SOLVED;
    }
    copy_upper(s, p->options.upper ? result : transposed(result), u, n);
    if (p->options.upper) zero_below_diagonal(s, result, n, n);
    for (int64_t i = 0; !p->options.upper && i < n; i++)
        zero_block(s, block_at(s, result, i, i + 1), 1, n - i - 1);
    return SOLVED;
}
