#ifndef KERNELS_POOLING_SLOTS_H
#define KERNELS_POOLING_SLOTS_H

#include "kernels/signatures.h"

/* `count` windows along an axis of `size` pixels. Tap t of window i lies at
 * i stride + t dilation - padding. */
typedef struct {
    int64_t size, count, taps, stride, dilation, padding;
} window_axis;

/* Rows [first, end) of one image of the result. All images are contiguous, and none is empty. A
 * forward kernel takes `in` from pixels to windows, and a backward kernel is its transpose. */
typedef struct {
    window_axis down, across;
    int64_t channels, first, end;
    bool exclude_padding;
    double of_nothing;  /* the result for a window of padding alone */
    const void *ranked; /* for max_pick and max_backward: the pixels whose largest picks each
                           window's tap */
    const void *in;
    void *out;
} pooling_band;

typedef void pooling_kernel(const pooling_band *band);

typedef struct {
    pooling_kernel *max, *max_pick, *max_backward, *average, *average_backward;
} pooling_kernels;

extern pooling_kernels pooling_slots[DTYPE_COUNT];

#endif
