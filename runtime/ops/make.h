/* What the public makers of tensors share. */
#ifndef RUNTIME_OPS_MAKE_H
#define RUNTIME_OPS_MAKE_H

#include "runtime/core/tensor.h"

/* A reference to a copy of row-major data of any valid dtype. */
tn_tensor *copy_from_data(thread_state *thread, tn_dtype dtype, const tn_shape *shape,
                          const void *data, const char *function);

/* Memory that someone else owns, with the meanings of tn_wrap's arguments. */
typedef struct {
    void *data;
    const int64_t *strides;
    bool read_only;
    void (*release)(void *user);
    void *user;
} loan;

/* A reference to a tensor of any valid dtype on that memory. A failure does not release it. */
tn_tensor *borrow(thread_state *thread, tn_dtype dtype, const tn_shape *shape, const loan *memory,
                  const char *function);

#endif
