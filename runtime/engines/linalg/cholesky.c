/* Recursive Cholesky. It works on the upper factor, whose updates run along rows. The lower factor
 * is the upper one of the transpose, transposed. Each finished block is mirrored below the
 * diagonal, so that the left factors of the updates have contiguous rows too. */
#include <math.h>
#include <string.h>

#include "runtime/engines/linalg/solver.h"

enum { BAND_ROWS = 4 * LEAF_SIDE };

static bool factor_upper(const solver *s, matrix a, int64_t n) {
    if (n <= LEAF_SIDE) return s->kernels->cholesky(&a, (size_t)n);
    const int64_t half = split_point(n);
    const matrix right = block_at(s, a, 0, half);
    const matrix below = block_at(s, a, half, 0);
    const matrix rest = block_at(s, a, half, half);
    if (!factor_upper(s, a, half)) return false;
    solve_lower(s, (triangular_matrix){a, true, false}, right, half, n - half);
    copy_block(s, below, transposed(right), n - half, half);
    subtract_gram(s, rest, below, right, n - half, half);
    return factor_upper(s, rest, n - half);
}

/* Copies the upper triangle, and the whole of the blocks on the diagonal. */
static void copy_upper(const solver *s, matrix to, matrix from, int64_t n) {
    for (int64_t top = 0; top < n; top += BAND_ROWS)
        copy_block(s, block_at(s, to, top, top), block_at(s, from, top, top),
                   least(BAND_ROWS, n - top), n - top);
}

/* Updates spill a little below the diagonal. What they find there must not be slow subnormals. */
static void zero_near_diagonal(const solver *s, matrix a, int64_t n) {
    for (int64_t i = 1; i < n; i++) {
        const int64_t first = most(i - 4 * LEAF_SIDE, 0);
        zero_block(s, block_at(s, a, i, first), 1, i - first);
    }
}

typedef struct {
    const solver *s;
    matrix to, from;
    int64_t n;
    bool is_upper;
} triangle_job;

/* One band of rows, with zeros for the other triangle. */
static void copy_triangle(void *context, int64_t task, int worker) {
    (void)worker;
    const triangle_job *job = context;
    const size_t size = job->s->size, row_bytes = (size_t)job->n * size;
    for (int64_t i = task * BAND_ROWS; i < least((task + 1) * BAND_ROWS, job->n); i++) {
        char *to = address_of(job->s, job->to, i, 0);
        const size_t first = job->is_upper ? (size_t)i * size : 0;
        const size_t end = job->is_upper ? row_bytes : (size_t)(i + 1) * size;
        memcpy(to + first, (char *)address_of(job->s, job->from, i, 0) + first, end - first);
        memset(job->is_upper ? to : to + end, 0, row_bytes - (end - first));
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
    run_solver_tasks(s, 2.0 * (double)n * (double)n, divide_up(n, BAND_ROWS), copy_triangle,
                     &(triangle_job){s, result, u, n, p->options.upper});
    return SOLVED;
}
