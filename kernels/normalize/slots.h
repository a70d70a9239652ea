#ifndef KERNELS_NORMALIZE_SLOTS_H
#define KERNELS_NORMALIZE_SLOTS_H

#include "kernels/prefetch_hint.h"
#include "kernels/signatures.h"

/* A row of sums or of constants is padded to whole vectors. */
static inline size_t sums_stride(size_t width) { return (width + 15) / 16 * 16; }

/* The most rows that kernels along rows take at a time, a power of two. Going backward, they must
 * stay in L1 between two passes. */
static inline size_t group_rows(size_t row_bytes, bool is_backward) {
    size_t rows = 16;
    while (rows > 1 && rows / 2 * row_bytes >= (is_backward ? 8U : 32U) << 10) rows /= 2;
    return rows;
}

/* Kernels along columns take rows of constants, in this order. With d = x unit - center and
 * n = d inverse, and g the gradient:
 *
 *   column_moments    sums d and d^2
 *   columns           gives d factor + shift
 *   column_sums       sums g factor n and g factor
 *   columns_backward  gives (g factor + shift + n tilt) scale */
enum {
    COLUMN_UNIT,
    COLUMN_CENTER,
    COLUMN_FACTOR,
    COLUMN_SHIFT,
    COLUMN_INVERSE,
    COLUMN_TILT,
    COLUMN_SCALE,
    COLUMN_CONSTANTS
};

/* Contiguous rows. No size is 0, and `out` may be x. */
typedef struct {
    void *out; /* the result; going backward, the gradient of x */
    const void *x, *gradient;
    size_t rows, width;
    void *sums; /* two rows to add to; along rows, the gradients of the gain and of a bias */
    prefetch_hint next; /* along columns, with a size of 0 for none */
    tn_dtype stored;    /* of x and the result; kernels without a gradient take halves too */

    /* Along rows */
    const void *gain, *bias;
    bool centred;  /* false: no mean is taken off, and there is no bias */
    bool bypasses; /* stores are non-temporal; each row of the result is then whole lines */
    double epsilon;

    /* Along columns */
    const void *constants;
    size_t last_width; /* of one more row, which is shorter; `rows` may then be 0 */
} normalize_block;

typedef void normalize_kernel(const normalize_block *block);

typedef struct {
    normalize_kernel *rows, *rows_backward;
    normalize_kernel *column_moments, *columns, *column_sums, *columns_backward;
    /* Adds up `count` rows that are `stride` apart. `width` is a multiple of 16. */
    void (*add_rows)(double *out, const void *rows, size_t count, size_t stride, size_t width);
} normalize_kernels;

extern normalize_kernels normalize_slots[DTYPE_COUNT];

#endif
