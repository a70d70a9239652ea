/* Casts for composites and rules. They may return `x` itself, and pass NULL through. */
#ifndef RUNTIME_OPS_CAST_H
#define RUNTIME_OPS_CAST_H

#include "runtime/base/dims.h"

tn_tensor *cast_if_needed(tn_tensor *x, tn_dtype dtype);

/* A half as f32, so that a composite rounds once. */
tn_tensor *widened(tn_tensor *x);

#endif
