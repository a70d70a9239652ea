/* Internal primitives of the matrix family. A diagonal joins the last 2 * `pairs` axes in pairs,
 * each of the first half with its like in the second. */
#ifndef RUNTIME_OPS_MATRIX_H
#define RUNTIME_OPS_MATRIX_H

#include "runtime/base/dims.h"

/* A view of the diagonal of `x`. */
tn_tensor *diagonal_of(tn_tensor *x, int pairs);

/* A copy of `x` with another diagonal. */
tn_tensor *set_diagonal(tn_tensor *x, tn_tensor *diagonal, int pairs);

/* Keeps the first `batch_rank` axes, and joins the others into rows before axis `split` and columns
 * from there on. It is a view where the strides allow. */
tn_tensor *join_into_matrices(tn_tensor *x, int64_t batch_rank, int64_t split);

/* Fail unless `x` has two axes or more, and unless it is dense and holds numbers. */
tn_status check_matrices(const char *name, const tn_tensor *x);
tn_status check_numbers(const char *name, const tn_tensor *x);

/* A view of one zero in the dtype and range of `like`, repeated over `shape`. */
tn_tensor *repeated_zero(const tn_tensor *like, tn_shape shape);

#endif
