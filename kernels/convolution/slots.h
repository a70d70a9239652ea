#ifndef KERNELS_CONVOLUTION_SLOTS_H
#define KERNELS_CONVOLUTION_SLOTS_H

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

/* Spreading fills the planes. Collecting reads them, and returns whether its sums are finite. */
typedef struct {
    void (*spread_pixels)(const winograd_tiles *tiles);
    void (*spread_weights)(const winograd_tiles *tiles);
    void (*spread_results)(const winograd_tiles *tiles);
    bool (*collect_weights)(const winograd_tiles *tiles);
    bool (*collect_results)(const winograd_tiles *tiles);
} winograd_kernels;

typedef struct {
    void (*multiply)(const indirect_product *product, void *scratch);
    winograd_kernels winograd; /* for f32 */
} convolution_kernels;

extern convolution_kernels convolution_slots[DTYPE_COUNT];

#endif
