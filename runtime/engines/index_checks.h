/* Index operands as kernels take them. */
#ifndef RUNTIME_ENGINES_INDEX_CHECKS_H
#define RUNTIME_ENGINES_INDEX_CHECKS_H

#include "runtime/core/dispatch.h"

enum { INDEX_OUTSIDE = INDEX_NEGATIVE | INDEX_TOO_LARGE };

/* A reference to `indices` as contiguous i64, all in [0, size); or NULL after an error that calls
 * an offending one a `noun`. */
tn_tensor *checked_indices(const op_call *call, tn_tensor *indices, int64_t size, const char *noun);

/* The same, but it refuses just the INDEX_ bits in `refused`, and stores those that it found. */
tn_tensor *surveyed_indices(const op_call *call, tn_tensor *indices, int64_t size, const char *noun,
                            unsigned refused, unsigned *found);

/* The index at an offset into the elements of an i32 or i64 tensor. */
static inline int64_t index_at(const tn_tensor *indices, int64_t offset) {
    return indices->dtype == TN_I32 ? ((const int32_t *)indices->data)[offset]
                                    : ((const int64_t *)indices->data)[offset];
}

#endif
