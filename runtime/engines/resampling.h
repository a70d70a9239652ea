/* The sparse matrices that resize one axis. */
#ifndef RUNTIME_ENGINES_RESAMPLING_H
#define RUNTIME_ENGINES_RESAMPLING_H

#include "kernels/kernels.h"
#include "runtime/base/thread.h"

/* From `size` pixels to `count`, both from 1 to 2^31 - 1, with weights in f32 or f64. */
typedef struct {
    int64_t size, count;
    tn_resize_mode mode;
    bool is_transposed; /* the transpose of the matrix from `count` pixels to `size` */
    tn_dtype dtype;
} resized_axis;

/* The caller frees `starts`, which is NULL after an error. */
resampling plan_resampling(thread_state *thread, resized_axis axis, const char *function);

#endif
