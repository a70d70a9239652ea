/* Cross-entropy of rows that fit a vector. They are transposed, which leaves nothing to do across
 * lanes. */
#ifndef KERNELS_LOSS_SHORT_ROWS_H
#define KERNELS_LOSS_SHORT_ROWS_H

#include "kernels/exponential/exp.h"
#include "kernels/loss/slots.h"
#include "kernels/reduce/extreme.h"
#include "kernels/simd/transpose.h"

typedef struct {
    vec chosen; /* the label's logit, less the row's peak */
    vec others; /* the sum of exp(logit - peak) over the other classes */
} row_statistics;

typedef struct {
    vec terms[LANES]; /* of each class */
    ivec labels;
} short_rows;

static __attribute__((noinline)) row_statistics
measure_short_rows(const labelled_rows *batch, size_t top, size_t rows, short_rows *turned) {
    const size_t classes = batch->classes;
    const lane *logits = (const lane *)batch->logits + top * classes;
    vec square[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) square[i] =
        (vec)load_partial(logits + smaller(i, rows - 1) * classes, classes, sizeof(lane));
    transpose(square);
    UNROLLED for (size_t i = 0; i < LANES; i++) turned->terms[i] = square[i];
    signed_lane each[LANES] = {0};
    for (size_t i = 0; i < rows; i++) each[i] = (signed_lane)batch->labels[top + i];
    const ivec labels = turned->labels = (ivec)load((const lane *)each);

    vec peak = square[0];
    for (size_t j = 1; j < classes; j++) peak = max_or_nan(peak, turned->terms[j]);
    row_statistics row = {{0}, {0}};
    for (size_t j = 0; j < classes; j++) {
        const mask is_label = labels == (signed_lane)j;
        const vec gap = turned->terms[j] - peak;
        row.chosen = choose(is_label, gap, row.chosen);
        row.others += turned->terms[j] = zero_unless(~is_label, exp_of_negative(gap));
    }
    return row;
}

INLINE void deliver_short_rows(lane *out, size_t rows, size_t classes, const short_rows *turned,
                               vec others, vec scale) {
    vec square[LANES];
    UNROLLED for (size_t j = 0; j < LANES; j++) square[j] =
        j < classes ? choose(turned->labels == (signed_lane)j, -others, turned->terms[j]) * scale
                    : scale;
    transpose(square);
    vec finished[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) finished[i] = square[i];
    for (size_t i = 0; i < rows; i++) store_first(out + i * classes, finished[i], classes);
}

#endif
