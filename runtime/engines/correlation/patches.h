/* A correlation goes by blocks of consecutive windows. A block reads a patch of x, which is copied
 * if it needs padding. Then each tap of each window lies at the sum of two offsets, and those are
 * the same for every block. */
#ifndef RUNTIME_ENGINES_CORRELATION_PATCHES_H
#define RUNTIME_ENGINES_CORRELATION_PATCHES_H

#include "runtime/engines/correlation/correlation.h"

/* A patch holds the pixels that its windows span, or if those are more, each tap's pixels in turn.
 * So no stride, dilation or padding makes it larger than its windows laid out in full. */
typedef struct {
    int64_t windows, blocks; /* of a block, and along the axis */
    int64_t extent, window_step, tap_step;
    bool by_tap;
} patch_axis;

typedef struct {
    const correlation *of;
    patch_axis images, down, across;
    int64_t windows, blocks; /* of a whole block, and in all */
    int64_t pixel_stride, row_stride, image_stride;
    size_t bytes; /* of a copy, in whole cache lines; 0 if x is read in place */
} patch_layout;

/* A block that is not whole has the first windows of one that is. */
typedef struct {
    const void *patch;
    int64_t windows, y_offset;
} window_block;

patch_layout lay_out_patches(const correlation *c, int64_t most_windows);

/* For each window of a block: where it starts in the patch, and where it goes in y. */
void list_windows(const patch_layout *layout, ptrdiff_t *in_patch, ptrdiff_t *in_y);

/* For each row of the weights: where its tap lies from a window's start, and where the row is. */
void list_taps(const patch_layout *layout, ptrdiff_t *in_patch, ptrdiff_t *in_weights);

/* `room` has the layout's bytes. */
window_block fetch_block(const patch_layout *layout, int64_t index, char *room);

#endif
