#ifndef KERNELS_POOLING_SLOTS_H
#define KERNELS_POOLING_SLOTS_H

#include "kernels/signatures.h"

/* `count` windows along an axis of `size` pixels. Tap t of window i lies at
 * i stride + t dilation - padding. */
typedef struct {
    int64_t size, count, taps, stride, dilation, padding;
} window_axis;

/* Rows [first, end) of one image of the result, or several whole ones. All images are contiguous,
 * and none is empty. A forward kernel takes `in` from pixels to windows, and a backward kernel is
 * its transpose. */
typedef struct {
    window_axis down, across;
    int64_t channels, images, first, end;
    /* The most rows of an image to fill at once. Going backward that is 1, or all of whole images.
     */
    int64_t lines;
    bool exclude_padding;
    tn_dtype dtype;     /* of the images: the kernel's own, or a half */
    map_kernel *narrow; /* to that half, or NULL */
    const void *ranked; /* the pixels whose largest picks each window's tap, or else `in` */
    const void *in;
    void *out;
    /* In the kernel's dtype: for halves that many rows of each image, and going backward, two rings
     * for each. */
    void *room;
} pooling_band;

/* A ring has the rows of windows that can span the rows of pixels that are filled at once. */
static inline int64_t pooling_ring_rows(const pooling_band *band) {
    const window_axis *down = &band->down;
    const int64_t rows = (down->taps - 1) * down->dilation / down->stride + 1;
    return band->lines < down->size && rows < down->count ? rows : down->count;
}

typedef void pooling_kernel(const pooling_band *band);

typedef struct {
    pooling_kernel *max, *max_pick, *max_backward, *average, *average_backward;
} pooling_kernels;

extern pooling_kernels pooling_slots[DTYPE_COUNT];

#endif
