/* What the public makers of tensors share. */
#ifndef RUNTIME_MAKE_H
#define RUNTIME_MAKE_H

#include "runtime/tensor.h"

/* A reference to a copy of row-major data of any valid dtype. */
tn_tensor *copy_from_data(thread_state *thread, tn_dtype dtype, const tn_shape *shape,
                          const void *data, const char *function);

/* tn_full in the name of another function. */
tn_tensor *make_filled(const char *function, tn_dtype dtype, const tn_shape *shape, double value);

#endif
