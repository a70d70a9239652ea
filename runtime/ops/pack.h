/* Where the ops that take packed weights send them. */
#ifndef RUNTIME_OPS_PACK_H
#define RUNTIME_OPS_PACK_H

#include "runtime/core/dispatch.h"

static inline bool is_packed(const tn_tensor *x) { return x && x->layout == TN_PACKED; }

tn_tensor *packed_to_dense(tn_tensor *packed);
tn_tensor *packed_gather(tn_tensor *packed, tn_tensor *indices, int axis);

#endif
