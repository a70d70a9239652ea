/* The engine of convolutions. */
#ifndef RUNTIME_ENGINES_CORRELATION_CORRELATION_H
#define RUNTIME_ENGINES_CORRELATION_CORRELATION_H

#include "runtime/base/thread.h"
#include "runtime/engines/sliding_windows.h"

/* y = x correlated with the weights, in f32 or f64, with no size 0. Padding may be negative. */
typedef struct {
    tn_dtype dtype;
    int64_t images, groups, inputs, outputs; /* channels, of all groups together */
    window_axis down, across;
    const void *x;        /* [images, down.size, across.size, inputs], contiguous */
    void *weights;        /* [down.taps, across.taps, inputs / groups, outputs], contiguous */
    const void *bias;     /* [outputs], or NULL */
    void *y;              /* [images, down.count, across.count, outputs] */
    int64_t y_strides[3]; /* its channels are contiguous */
} correlation;

/* Fills y. */
tn_status correlate(thread_state *thread, const correlation *c, const char *function);

/* Fills the weights with their gradient, given that of y, which is contiguous. */
tn_status correlate_for_weights(thread_state *thread, const correlation *c, const char *function);

#endif
