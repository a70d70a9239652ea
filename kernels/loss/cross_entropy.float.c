/* Softmax cross-entropy. Rows go LANES at a time, stage by stage, so that the long latencies of
 * short rows overlap and one vector holds a statistic of them all. */
#include "kernels/exponential/log.h"
#include "kernels/loops/fold.h"
#include "kernels/loss/slots.h"
#include "kernels/reduce/extreme.h"

typedef struct {
    vec chosen; /* the label's logit, less the row's peak */
    vec others; /* the sum of exp(logit - peak) over the other classes */
} row_statistics;

/* Leaving the label out keeps a confident row's tiny loss and gradient accurate. Also stores the
 * terms, unless `terms` is NULL. */
INLINE lane sum_other_classes(const lane *logits, size_t classes, i64 label, lane peak,
                              lane *terms) {
    enum { BLOCK = 16 * LANES };
    f64 sum = 0;
    for (size_t first = 0; first < classes; first += BLOCK) {
        vec part = {0};
        for (size_t i = first; i < smaller(classes, first + BLOCK); i += LANES) {
            size_t count = smaller(LANES, classes - i);
            vec term = exp_of_negative(load_first(logits + i, count, -INFINITY) - peak);
            if (terms) store_first(terms + i, term, count);
            part +=
                zero_unless(lane_indices() != (signed_lane)smaller(LANES, (size_t)label - i), term);
        }
        sum += sum_lanes(part);
    }
    return (lane)sum;
}

INLINE row_statistics measure_rows(const labelled_rows *batch, size_t first, size_t rows,
                                   lane *terms) {
    const size_t classes = batch->classes;
    const lane *logits = (const lane *)batch->logits + first * classes;
    lane peak[LANES] = {0};
    lane chosen[LANES] = {0};
    lane others[LANES] = {0};
    for (size_t i = 0; i < rows; i++)
        peak[i] = fold_run(logits + i * classes, classes, -INFINITY, max_or_nan);
    for (size_t i = 0; i < rows; i++) {
        i64 label = batch->labels[first + i];
        chosen[i] = logits[i * classes + label] - peak[i];
        others[i] = sum_other_classes(logits + i * classes, classes, label, peak[i],
                                      terms ? terms + i * classes : NULL);
    }
    return (row_statistics){load(chosen), load(others)};
}

static void cross_entropy(const labelled_rows *batch) {
    for (size_t first = 0; first < batch->rows; first += LANES) {
        size_t rows = smaller(LANES, batch->rows - first);
        row_statistics row = measure_rows(batch, first, rows, NULL);
        vec own = exp_of_negative(row.chosen);
        vec sum = own + row.others;
        /* What the sum rounded away, to first order in the logarithm. */
        vec lost = (row.others - (sum - own)) / sum;
        store_first((lane *)batch->out + first, log_anywhere(sum) + lost - row.chosen, rows);
    }
}

static void cross_entropy_backward(const labelled_rows *batch) {
    const size_t classes = batch->classes;
    for (size_t first = 0; first < batch->rows; first += LANES) {
        size_t rows = smaller(LANES, batch->rows - first);
        lane *out = (lane *)batch->out + first * classes;
        row_statistics row = measure_rows(batch, first, rows, out);
        vec scale = load_first((const lane *)batch->gradients + first, rows, 0) /
                    (exp_of_negative(row.chosen) + row.others);
        for (size_t i = 0; i < rows; i++, out += classes) {
            for (size_t j = 0; j < classes; j += LANES) {
                size_t count = smaller(LANES, classes - j);
                store_first(out + j, load_first(out + j, count, 0) * scale[i], count);
            }
            out[batch->labels[first + i]] = -row.others[i] * scale[i];
        }
    }
}

PROVIDE_KERNELS(dtype) {
    loss_slots[dtype].cross_entropy = cross_entropy;
    loss_slots[dtype].cross_entropy_backward = cross_entropy_backward;
}
