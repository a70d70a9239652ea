/* Products of Householder reflectors: finding those of a QR factorization, and applying any. */
#ifndef RUNTIME_ENGINES_LINALG_HOUSEHOLDER_H
#define RUNTIME_ENGINES_LINALG_HOUSEHOLDER_H

#include "runtime/engines/linalg/solver.h"

/* Q = H_0^H H_1^H ..., with H_j = I - tau[j] v_j v_j^H. Column j of `vectors`, which has any
 * strides, holds v_j below the diagonal. v_j is 1 on the diagonal, and 0 above it. */
typedef struct {
    matrix vectors;
    linalg_scalar *tau;
    int64_t rows, count;
} reflectors;

typedef struct {
    int64_t block; /* so many reflectors are applied together */
    matrix panel, vectors, gram, products, part;
} householder_space;

/* Enough for `count` reflectors of `rows` elements, applied to up to `columns` columns. */
householder_space take_householder(const solver *s, arena *scratch, int64_t rows, int64_t count,
                                   int64_t columns);

/* Overwrites q->vectors, which is [q->rows, columns] with contiguous rows, by the reflectors and R.
 * q->count is the smaller side. */
void factor_qr(const solver *s, const reflectors *q, int64_t columns, const householder_space *w);

typedef enum {
    APPLY_Q,
    APPLY_Q_TO_DIAGONAL, /* c is zero off its diagonal */
    APPLY_ADJOINT
} reflector_use;

/* Overwrites c [q->rows, columns] with Q c or Q^H c. */
void apply_reflectors(const solver *s, const reflectors *q, reflector_use use, matrix c,
                      int64_t columns, const householder_space *w);

#endif
