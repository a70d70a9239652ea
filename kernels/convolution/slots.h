#ifndef KERNELS_CONVOLUTION_SLOTS_H
#define KERNELS_CONVOLUTION_SLOTS_H

#include "kernels/pooling/slots.h"
#include "kernels/signatures.h"

enum { WIDEST_VECTOR_BYTES = 64, INDIRECT_SCRATCH_BYTES = 64 << 10 };

/* Packed weights lie in panels of this many columns, padded with zeros: as many as the widest
 * vector has lanes in f32. */
enum { WEIGHT_PANEL = WIDEST_VECTOR_BYTES / sizeof(float) };

/* Where a column starts in a matrix whose panels are so far apart; with 0, in an ordinary one. */
static inline ptrdiff_t column_offset(ptrdiff_t column, ptrdiff_t panel_stride) {
    return panel_stride ? column / WEIGHT_PANEL * panel_stride + column % WEIGHT_PANEL : column;
}

/* c = a b + bias, for a [m, k] and b [k, n] with no size 0, where a is never laid out: its element
 * (i, j) is a[a_rows[i] + a_columns[j]]. With the offsets of windows and of their taps, in either
 * order, that is a convolution or the gradient of its weights. The order of additions follows from
 * k and the kernel alone. */
typedef struct {
    size_t m, n, k;
    const void *a, *b;
    void *c;
    const ptrdiff_t *a_rows, *a_columns, *c_rows; /* rows of c are contiguous */
    ptrdiff_t b_stride, b_panel_stride;           /* see column_offset; panels are for f32 */
    const void *next_b; /* the panel that the next product starts with, to prefetch; or NULL */
    const void *bias;   /* n contiguous elements, or NULL */
    bool accumulate;    /* add to c, in place of a bias */
    /* Each column of c has an a of its own, one element after that of the column before. These are
     * read in whole vectors, so a must go on to the next multiple of WIDEST_VECTOR_BYTES. */
    bool is_depthwise;
    size_t run; /* for dot products: a row of a lies in contiguous runs of this length */
} indirect_product;

typedef void indirect_kernel(const indirect_product *product, void *scratch);

/* Winograd's F(2 by 2, 3 by 3), in f32. A tile is 2 by 2 results and the 4 by 4 pixels that they
 * read. Counts of channels are at least WEIGHT_PANEL. A peak is a largest magnitude, or NaN. */
enum { WINOGRAD_PLANES = 16, WINOGRAD_SPARE_ROWS = 3 };

typedef struct {
    const float *x[16]; /* row by row; padding points at zeros */
    /* Results that hang over an edge point at the first, or if they are to be read, at zeros. */
    float *y[4];
    float peak; /* of x, which spread_pixels finds */
} winograd_tile;

/* The pixel under a tap of the window of one of a tile's results. */
static inline const float *tap_of(const winograd_tile *t, int place, int tap) {
    return t->x[(place / 2 + tap / 3) * 4 + place % 2 + tap % 3];
}

/* The transforms of tiles, for channels [first, first + channels): in each plane, a row for each.
 */
typedef struct {
    winograd_tile *tiles;
    int64_t count, first, channels;
    float *planes;
    ptrdiff_t row_stride, plane_stride;
} winograd_block;

/* Filters [3, 3, inputs, outputs], and their transforms: in each
 * plane, a matrix [inputs, outputs]. Going forward that lies in panels. */
typedef struct {
    float *filters, *planes;
    int64_t inputs, outputs;
    ptrdiff_t plane_stride;
    float *peaks; /* of each output, padded to whole panels, which spread_weights raises */
} winograd_weights;

/* What the results of a block were made from, besides its tiles. */
typedef struct {
    const float *filters, *peaks; /* the second of each output channel's filters */
    int64_t inputs;
    ptrdiff_t row_stride, panel_stride;
} winograd_filters;

/* The gradient of the filters, and what it was made from. All arrays are contiguous. */
typedef struct {
    int64_t images, inputs, outputs;
    window_axis down, across;
    const float *x, *y, *x_peaks, *y_peaks;
    float *weights;
} winograd_gradient;

/* Spreading fills the planes, and collecting reads them. The weights go by their rows, or inputs.
 */
typedef struct {
    /* Fills planes [first, end) of y with those of x times those of the weights. It goes on to
     * whole vectors, and through WINOGRAD_SPARE_ROWS more rows, which must be there. */
    void (*multiply)(const winograd_block *x, const winograd_weights *weights,
                     const winograd_block *y, int64_t first, int64_t end);
    void (*spread_pixels)(const winograd_block *block);
    void (*spread_results)(const winograd_block *block);
    void (*collect_results)(const winograd_block *block, const float *bias);
    void (*spread_weights)(const winograd_weights *weights, int64_t first, int64_t end);
    void (*collect_weights)(const winograd_weights *weights, int64_t first, int64_t end);
} winograd_kernels;

/* winograd_audit.f32.c says when a result is doubtful. */
typedef struct {
    /* Raises each of `channels` peaks to that of its column in `count` contiguous rows. */
    void (*raise_peaks)(float *peaks, const float *rows, int64_t count, int64_t channels);
    /* Counts the pixels with a doubtful result, and lists each as 4 tile + its place in the tile.
     */
    int64_t (*list_doubtful)(const winograd_block *results, const winograd_filters *filters,
                             int32_t *list);
    /* Gives the doubtful elements of one input channel their direct sums. Returns how many
     * products that took. */
    int64_t (*mend_gradient)(const winograd_gradient *gradient, int64_t input);
} winograd_audit_kernels;

enum { DEPTHWISE_MOST_ROWS = 16 }; /* of taps */

/* Windows [left, right) of one row of a depthwise convolution in f32, for channels [first, end), of
 * which there are at least WEIGHT_PANEL. `slides_across` says which geometries it takes. */
typedef struct {
    window_axis down, across;
    int64_t channels, first, end, row, left, right;
    const float *image, *zeros;  /* the second a whole pixel */
    float *weights;              /* [down.taps, across.taps, channels] */
    const float *bias;           /* or NULL */
    float *y;                    /* the row's first window */
    ptrdiff_t y_stride, y_pitch; /* to the next window, and to the next row */
} depthwise_row;

/* The even counts of taps are for the phases of an image's gradient, which need no gradient kernel.
 */
static inline bool slides_across(const window_axis *across, bool for_weights) {
    const int64_t taps = across->taps, stride = across->stride;
    return across->dilation == 1 && (((taps == 3 || taps == 5 || taps == 7) && stride <= 2) ||
                                     (!for_weights && taps <= 4 && stride == 1));
}

/* For images of few channels, each copied into a plane of its own, so that neighbouring windows
 * fill the lanes. Tap k of window i is planes[offsets[k] + i], and its weight weights[k
 * weight_stride]. */
enum { PLANAR_STEP_BYTES = 8 * WIDEST_VECTOR_BYTES };

typedef struct {
    const void *planes;
    const ptrdiff_t *offsets;
    int64_t taps;
    int64_t
        length; /* of the line of windows; all arrays have room up to a whole PLANAR_STEP_BYTES */
    void *weights;
    ptrdiff_t weight_stride;
    const void *bias; /* one element, or NULL */
    void *line;       /* the results */
    /* For the gradient: all bits set for each real window, and clear for the places between rows.
     */
    const void *is_real;
} planar_line;

/* Where the rows of taps are 3, 5 or 7 neighbouring rows of a plane, SLIDING_ROWS windows above
 * each other share their loads. The planes then have room for whole tiles of rows. */
enum { SLIDING_ROWS = 8 };

typedef struct {
    int64_t tap_rows, pitch;
    int64_t rows, columns; /* of the results; the columns fill WIDEST_VECTOR_BYTES */
    void *out;
    ptrdiff_t out_stride;
} planar_rectangle;

typedef struct {
    void (*slide)(const planar_line *line, const planar_rectangle *rectangle);
    void (*correlate)(const planar_line *line);
    void (*add_gradient)(const planar_line *line);
    /* Copies rows of `count` elements, where those of one side lie a step apart. */
    void (*copy)(matrix to, matrix from, int64_t rows, int64_t count);
} planar_kernels;

typedef struct {
    indirect_kernel *multiply;
    indirect_kernel *multiply_by_dots; /* for a c too narrow to fill a vector; b has no panels */
    planar_kernels planar;
    /* For f32 alone. */
    void (*depthwise)(const depthwise_row *row);
    void (*add_depthwise_gradient)(const depthwise_row *row);
    winograd_kernels winograd;
    winograd_audit_kernels audit;
} convolution_kernels;

extern convolution_kernels convolution_slots[DTYPE_COUNT];

#endif
