/* Internal primitives of the sparse family. Their index operands are i64 vectors of one stride,
 * with an element for each entry, and are trusted to be in range. */
#ifndef RUNTIME_OPS_SPARSE_H
#define RUNTIME_OPS_SPARSE_H

#include "runtime/base/dims.h"

/* The product of a sparse matrix of `height` rows and a dense one:
 * result[rows[e]] += values[e] * dense[columns[e]]. */
tn_tensor *sparse_product(tn_tensor *values, tn_tensor *rows, tn_tensor *columns, tn_tensor *dense,
                          int64_t height);

/* Some elements of a b^T: result[e] = sum(a[rows[e]] * b[columns[e]]). */
tn_tensor *sampled_product(tn_tensor *a, tn_tensor *rows, tn_tensor *columns, tn_tensor *b);

/* tn_matmul_with, in the name of `function`, where an operand is sparse and neither is NULL. */
tn_tensor *sparse_matmul(const char *function, tn_tensor *a, tn_tensor *b, unsigned flags);

#endif
