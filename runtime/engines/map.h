/* Running an elementwise op's kernel over whole tensors. */
#ifndef RUNTIME_ENGINES_MAP_H
#define RUNTIME_ENGINES_MAP_H

#include "runtime/core/dispatch.h"

static inline map_kernel *map_kernel_of(const op_row *op, tn_dtype dtype) {
    return *(map_kernel *const *)kernel_slot(op, dtype);
}

/* The inputs broadcast to the result's shape. The kernel gets the call's attributes. */
tn_status run_elementwise(const op_call *call, tn_tensor *result);

/* destination = destination op source, unobserved, for an op that refuses no value. The source has
 * the same dtype, or is a half beside f32. */
void combine_in_place(op_id id, tn_tensor *destination, tn_tensor *source);

static inline void add_in_place(tn_tensor *destination, tn_tensor *source) {
    combine_in_place(OP_add, destination, source);
}

#endif
