/* The engine of convolutions. */
#ifndef RUNTIME_ENGINES_CORRELATION_CORRELATION_H
#define RUNTIME_ENGINES_CORRELATION_CORRELATION_H

#include "runtime/engines/products.h"
#include "runtime/engines/sliding_windows.h"

typedef struct {
    int64_t first, end;
} interval;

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

    /* The rest is optional, and only for going forward. */
    bool is_packed;           /* the weights lie in panels, which reads_panels must allow */
    const float *transformed; /* from transform_filters */
    /* Sees a contiguous y as the rows of a matrix from `first_pixel` on. */
    product_epilogue *epilogue;
    void *epilogue_context;
    int64_t first_pixel;
} correlation;

/* Fills y. */
tn_status correlate(thread_state *thread, const correlation *c, const char *function);

/* Fills the weights with their gradient, given that of y, which is contiguous. */
tn_status correlate_for_weights(thread_state *thread, const correlation *c, const char *function);

/* Whether the method for these shapes can read weights in panels of WEIGHT_PANEL columns. */
bool reads_panels(const correlation *c);

/* Winograd's algorithm starts by transforming filters [3, 3, inputs, outputs], which can be done
 * once for many calls. The first gives how many floats that makes, or 0 if such filters never take
 * it. */
int64_t transformed_size(int64_t inputs, int64_t outputs);
tn_status transform_filters(thread_state *thread, const float *filters, int64_t inputs,
                            int64_t outputs, float *transformed, const char *function);

#endif
