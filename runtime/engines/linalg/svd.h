/* The singular value decomposition of a matrix that is at least as tall as it is wide. */
#ifndef RUNTIME_ENGINES_LINALG_SVD_H
#define RUNTIME_ENGINES_LINALG_SVD_H

#include "runtime/engines/linalg/diagonalize.h"
#include "runtime/engines/linalg/householder.h"

typedef struct {
    int64_t m, n;
    matrix a;                /* padded; the caller fills it, scaled to a size near 1 */
    condensed values;        /* the singular values end in its diagonal */
    matrix u, vh_transposed; /* [u_rows, n] and [n, n], if vectors are wanted */

    int64_t u_rows;
    matrix sums, v, w, column;
    linalg_scalar *left_tau, *right_tau;
    householder_space householder;
} svd;

/* U gets rows of zeros from m up to `u_rows`, which is 0 if no vectors are wanted. */
svd take_svd(const solver *s, arena *scratch, int64_t m, int64_t n, int64_t u_rows);

/* False if it does not converge. */
bool compute_svd(const solver *s, svd *d);

#endif
