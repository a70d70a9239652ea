/* Sparse tensors and indexed slices: tensors of any dtype but a quantized one that store some
 * entries and are zero elsewhere. Repeated indices add (for bools: or). The shape may have up to
 * 2^62 - 1 elements. Makers and accessors copy, and gradients pass through the values.
 *
 * One-operand elementwise ops, tn_copy and tn_scalar_mul merge repeats, map the stored values and
 * keep the layout, so tn_exp leaves absent entries zero. Merged entries stand in the order of their
 * first appearance. The global norms take both layouts, and tn_matmul takes sparse tensors. Other
 * ops refuse them with TN_ERROR_DTYPE.
 *
 * The first product with a sparse matrix indexes its rows, and the first with its transpose its
 * columns. Each index takes 8 bytes for each row and up to 16 for each entry, and lasts as long as
 * the matrix. */
#ifndef TENON_SPARSE_H
#define TENON_SPARSE_H

#include "dims.h"

TN_BEGIN_API

/* From i32 or i64 `indices` [n, rank] in any order, and `values` [n]. An index outside the shape is
 * TN_ERROR_RANGE. */
tn_tensor *tn_sparse(tn_tensor *indices, tn_tensor *values, tn_shape shape);

/* The same from `indices` [n] along the first axis, and `values` [n, ...] with the other axes. */
tn_tensor *tn_indexed_slices(tn_tensor *indices, tn_tensor *values, tn_shape shape);

/* The parts as they are stored; indices are i64. A dense tensor has none. */
tn_tensor *tn_indices_of(tn_tensor *x);
tn_tensor *tn_values_of(tn_tensor *x);

/* The elements that are not zero, of a tensor in any layout; of a dense one, in row-major order. */
tn_tensor *tn_to_sparse(tn_tensor *x);

/* The dense equivalent of a tensor in any layout. */
tn_tensor *tn_to_dense(tn_tensor *x);

/* How many elements of the dense equivalent are not zero, as an i64 scalar. */
tn_tensor *tn_count_non_zero_sparse(tn_tensor *x);

/* Runs in a scope of its own, and borrows `x`. It returns a dense tensor of the shape of `x`, which
 * is borrowed in turn, or NULL to fail the call. */
typedef tn_tensor *(*tn_unary_fn)(tn_tensor *x, void *user);

/* Hands `function` the stored values with repeats unmerged, or a dense tensor itself. The result
 * has the layout and indices of `x`, and the values and dtype that `function` returns. */
tn_tensor *tn_apply_unary(tn_tensor *x, tn_unary_fn function, void *user);

TN_END_API

#endif
