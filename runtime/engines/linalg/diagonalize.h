/* Eigenvalues of a real tridiagonal matrix, and singular values of a real upper bidiagonal one,
 * with their vectors. The matrix has been scaled to a size near 1. */
#ifndef RUNTIME_ENGINES_LINALG_DIAGONALIZE_H
#define RUNTIME_ENGINES_LINALG_DIAGONALIZE_H

#include "runtime/engines/linalg/solver.h"

/* Vectors as rows, and the sweeps of rotations that have yet to be applied to them. */
typedef struct {
    matrix rows;
    givens_rotation *rotations;
    struct sweep {
        int64_t first, count;
    } * sweeps;
    int64_t rotation_count, sweep_count;
} rotated_vectors;

typedef struct {
    solver real; /* for the parts of the dtype */
    int64_t n;
    bool is_bidiagonal, wants_vectors;
    double *diagonal, *off_diagonal;
    rotated_vectors left, right; /* a tridiagonal matrix has only the left ones */
    void *lapack_work;           /* NULL unless LAPACK is to be used */
} condensed;

condensed take_condensed(const solver *s, arena *scratch, int64_t n, bool is_bidiagonal,
                         bool wants_vectors);

/* Replaces the diagonal by eigenvalues in ascending order, or singular values in descending order.
 * False if they do not converge. */
bool diagonalize(condensed *c);

/* Writes the values, times 2^exponent, as contiguous reals. */
void write_values(const condensed *c, void *values, int exponent);

/* Makes the vectors the columns of `to` [rows, n] in the dtype of `s`, with zeros below them. */
void write_vectors(const solver *s, const condensed *c, const rotated_vectors *vectors, matrix to,
                   int64_t rows);

#endif
