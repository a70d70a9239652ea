/* Index operands as kernels take them. */
#ifndef RUNTIME_INDICES_H
#define RUNTIME_INDICES_H

#include "runtime/dispatch.h"

/* A reference to `indices` as contiguous i64, all in [0, size); or NULL after an error that calls
 * an offending one a `noun`. */
tn_tensor *checked_indices(const op_call *call, tn_tensor *indices, int64_t size, const char *noun);

#endif
