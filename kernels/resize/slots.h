#ifndef KERNELS_RESIZE_SLOTS_H
#define KERNELS_RESIZE_SLOTS_H

#include "kernels/signatures.h"

/* Resizing along one axis, as a sparse matrix: result i is the sum of weights[t] times the pixel at
 * sources[t], for t in [starts[i], starts[i + 1]). Within a result, the sources rise. */
typedef struct {
    int64_t count; /* of results */
    int64_t *starts;
    int32_t *sources;
    void *weights;   /* in the kernels' dtype */
    bool only_picks; /* each result is one term, of weight 1 */
} resampling;

/* The most rows that one call blends. */
enum { MOST_BLENDED_ROWS = 4 };

typedef struct {
    /* out = the weighted sum of `count` rows of `length` elements, at least one. `out` may be the
     * first of them. */
    void (*blend_rows)(void *out, const void *const *rows, const void *weights, int count,
                       int64_t length);
    /* Resamples one row of `width` pixels. */
    void (*blend_pixels)(void *out, const void *in, int64_t width, int64_t channels,
                         const resampling *across);
} resize_kernels;

extern resize_kernels resize_slots[DTYPE_COUNT];

#endif
