/* The attributes of the linalg family's primitives, and what its composites and rules share. */
#ifndef RUNTIME_OPS_LINALG_H
#define RUNTIME_OPS_LINALG_H

#include "runtime/core/table.h"
#include "runtime/engines/linalg/batch.h"

typedef struct {
    linalg_algorithm algorithm;
    linalg_options options;
    bool wants_vectors; /* the results after the first, of QR, eigh and SVD */
} linalg_attributes;

/* One of the three ops with a right-hand side, for operands with one shape of batch. */
tn_tensor *solve_with(op_id id, const linalg_attributes *attributes, tn_tensor *a, tn_tensor *b);

/* The inverse, with NaNs in place of an error. */
tn_tensor *inverse_or_nans(tn_tensor *a);

/* x^H, as a view if it is real. */
tn_tensor *adjoint_of(tn_tensor *x);

/* x^H y and x y^H. */
tn_tensor *adjoint_times(tn_tensor *x, tn_tensor *y);
tn_tensor *times_adjoint(tn_tensor *x, tn_tensor *y);

double epsilon_of(tn_dtype dtype);

/* Fails unless `x` is a dense batch of matrices in one of the family's dtypes, or of square ones.
 */
tn_status check_linalg_operand(const char *name, const tn_tensor *x);
tn_status check_square(const char *name, const tn_tensor *x);

#endif
