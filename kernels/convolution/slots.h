#ifndef KERNELS_CONVOLUTION_SLOTS_H
#define KERNELS_CONVOLUTION_SLOTS_H

#include "kernels/pooling/slots.h"
#include "kernels/signatures.h"

typedef enum {
    INDIRECT_PLAIN,
    /* Each column of c has an a of its own, one element after that of the column before. These are
     * read in whole vectors, so a must go on to the next multiple of WIDEST_VECTOR_BYTES. */
    INDIRECT_DEPTHWISE,
    /* For a c too narrow to fill a vector. A row of a lies in runs of WIDEST_VECTOR_BYTES. */
    INDIRECT_DOTS
} indirect_kind;

/* c = a b + bias, for a [m, k] and b [k, n] with no size 0, where a is never laid out: its element
 * (i, j) is a[a_rows[i] + a_columns[j]]. With the offsets of windows and of their taps, in either
 * order, that is a convolution or the gradient of its weights. The order of additions follows from
 * k and the kind alone. */
typedef struct {
    size_t m, n, k;
    const void *a, *b;
    void *c;
    const ptrdiff_t *a_rows, *a_columns, *c_rows; /* rows of b and c are contiguous */
    ptrdiff_t b_stride;
    const void *bias; /* n contiguous elements, or NULL */
    bool accumulate;  /* add to c, in place of a bias */
    indirect_kind kind;
} indirect_product;

enum { WIDEST_VECTOR_BYTES = 64, INDIRECT_SCRATCH_BYTES = 64 << 10 };

/* Square tiles of 4, 3 or 2 pixels a side, and their images under Winograd's transforms: 16 planes,
 * each [count, channels]. The channels fill whole vectors of WIDEST_VECTOR_BYTES. */
typedef struct {
    int64_t count, channels;
    void *pixels;
    const ptrdiff_t *offsets; /* of each tile's corner */
    ptrdiff_t row_stride, column_stride;
    void *planes;
    ptrdiff_t plane_stride;
    /* Tiles of results come in grids of `down` by `across`, cut to `height` by `width` pixels. */
    int64_t down, across, height, width;
    const void *bias; /* added to what is collected, or NULL */
} winograd_tiles;

typedef void winograd_transform(const winograd_tiles *tiles);

/* Spreading fills the planes, and collecting reads them. */
typedef struct {
    winograd_transform *spread_pixels, *spread_weights, *spread_results;
    winograd_transform *collect_weights, *collect_results;
} winograd_kernels;

/* A block of results of Winograd's algorithm, and what they were made from. A peak is a largest
 * magnitude, or NaN. */
typedef struct {
    winograd_tiles x, y;
    const float *weights; /* of y's channels: [3, 3, x.channels] rows, `weight_stride` apart */
    ptrdiff_t weight_stride;
    const float *weight_peaks; /* of each of those channels */
    const float *window_peaks; /* four for each tile */
} winograd_results;

/* The gradient of the weights by Winograd's algorithm, likewise. All arrays are contiguous. */
typedef struct {
    int64_t images, inputs, outputs;
    window_axis down, across;
    const float *x, *y, *x_peaks, *y_peaks;
    float *weights;
} winograd_gradient;

/* winograd_audit.f32.c says when a result is doubtful. */
typedef struct {
    /* Raises each of `channels` peaks to that of its column in `count` contiguous rows. */
    void (*raise_peaks)(float *peaks, const float *rows, int64_t count, int64_t channels);
    void (*find_window_peaks)(const winograd_tiles *x, float *peaks);
    /* Counts the pixels with a doubtful result, and lists the offset of each one's window in x and
     * its own in y. */
    size_t (*list_doubtful)(const winograd_results *results, ptrdiff_t *in_x, ptrdiff_t *in_y);
    /* Gives the doubtful elements in one row of the weights their direct sums. Returns how many
     * products that took. */
    int64_t (*mend_gradient)(const winograd_gradient *gradient, int64_t row);
} winograd_audit_kernels;

typedef struct {
    void (*multiply)(const indirect_product *product, void *scratch);
    winograd_kernels winograd; /* for f32, as is the next */
    winograd_audit_kernels audit;
} convolution_kernels;

extern convolution_kernels convolution_slots[DTYPE_COUNT];

#endif
