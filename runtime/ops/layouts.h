/* Sparse tensors and indexed slices from the inside. Their parts are contiguous and never reach the
 * user, so they are never written and may be shared. Values are only ever made by ordinary ops,
 * which is how observers follow them.
 *
 * These functions are for use inside a composite: they leave temporaries in the current scope, may
 * return what they were given, and pass NULL through. */
#ifndef RUNTIME_OPS_LAYOUTS_H
#define RUNTIME_OPS_LAYOUTS_H

#include "runtime/core/dispatch.h"

/* A dense tensor is its own values. */
static inline tn_tensor *stored_values(tn_tensor *x) {
    return x && x->layout != TN_DENSE ? x->values : x;
}

/* How many leading axes an index spans. */
static inline int64_t indexed_axes(const tn_tensor *x) {
    return x->layout == TN_SPARSE ? x->shape.rank : x->layout == TN_INDEXED_SLICES;
}

/* A tensor that holds references to valid parts. */
tn_tensor *from_parts(tn_layout layout, const tn_shape *shape, tn_tensor *indices,
                      tn_tensor *values);

/* The same for indices that no tensor has yet. */
tn_tensor *from_new_parts(tn_layout layout, const tn_shape *shape, tn_tensor *indices,
                          tn_tensor *values);

/* `x` with other stored values. */
static inline tn_tensor *with_values(const tn_tensor *x, tn_tensor *values) {
    return !x || x->layout == TN_DENSE ? values
                                       : from_parts(x->layout, &x->shape, x->indices, values);
}

/* An i64 vector with undefined elements. */
tn_tensor *new_indices(int64_t count);

/* For each entry, the sum of its coordinates times their weights. */
tn_tensor *weigh_indices(const tn_tensor *x, const int64_t *weights);

/* For each entry, its row-major position within the indexed axes. */
tn_tensor *entry_positions(const tn_tensor *x);

/* An equal tensor of the same layout in which no index is repeated. */
tn_tensor *merge_repeats(tn_tensor *x);

/* A whole call of a one-operand elementwise row on a tensor that is not dense. */
tn_tensor *map_stored_values(op_id id, tn_tensor *x, const void *attributes);

#endif
