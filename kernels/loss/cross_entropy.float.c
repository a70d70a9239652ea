/* Softmax cross-entropy. Rows go LANES at a time, stage by stage, so that the long latencies of
 * short rows overlap and one vector holds a statistic of them all. */
#include "kernels/exponential/log.h"
#include "kernels/loss/short_rows.h"
#include "kernels/reduce/runs.h"

/* Drift is bounded by summing BLOCK classes at a time. */
enum { BLOCK = 16 * LANES, CHAINS = 4 };

INLINE vec peaks_of(const lane *logits, size_t rows, size_t classes) {
    const run_end end = end_of_run(classes);
    vec parts[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) parts[i] = (vec){0};
    for (size_t i = 0; i < rows; i++, logits += classes) {
        vec part = load(logits + end.offset);
        size_t j = 0;
        for (; j + CHAINS * LANES <= end.whole; j += CHAINS * LANES) {
            vec some[CHAINS];
            UNROLLED for (size_t k = 0; k < CHAINS; k++) some[k] = load(logits + j + k * LANES);
            part = max_or_nan(part, fold_vectors(some, CHAINS, max_or_nan));
        }
        for (; j < end.whole; j += LANES) part = max_or_nan(part, load(logits + j));
        parts[i] = part;
    }
    return combine_each(parts, max_or_nan);
}

/* Lays exp(logit - peak) for `count` classes of each row end to end, so that no lane is idle. */
INLINE void exponentiate(lane *terms, const lane *logits, size_t rows, size_t classes, size_t count,
                         const lane *peaks) {
    const run_end end = end_of_run(count);
    for (size_t i = 0; i < rows; i++, logits += classes) {
        const vec peak = splat(peaks[i]);
        lane *to = terms + i * count;
        for (size_t j = 0; j < end.whole; j += LANES) store(to + j, load(logits + j) - peak);
        store(to + end.offset, load_first(logits + end.offset, smaller(count, LANES), 0) - peak);
    }
    UNROLLED for (size_t k = 0; k < CHAINS; k++) store(terms + rows * count + k * LANES, (vec){0});
    for (lane *at = terms; at < terms + rows * count; at += CHAINS * LANES) {
        vec results[CHAINS];
        UNROLLED for (size_t k = 0; k < CHAINS; k++) results[k] =
            exp_of_negative(load(at + k * LANES));
        UNROLLED for (size_t k = 0; k < CHAINS; k++) store(at + k * LANES, results[k]);
    }
}

/* Sums `count` classes of each row from `first` on. Leaving the label out keeps a confident row's
 * tiny loss and gradient accurate. Also stores the terms, unless `out` is NULL. */
static __attribute__((noinline)) vec sum_other_classes(const labelled_rows *batch, size_t top,
                                                       size_t rows, size_t first, size_t count,
                                                       const lane *peaks, lane *out) {
    const size_t classes = batch->classes;
    _Alignas(VECTOR_BYTES) lane terms[(BLOCK + CHAINS) * LANES];
    exponentiate(terms, (const lane *)batch->logits + top * classes + first, rows, classes, count,
                 peaks);
    const run_end end = end_of_run(count);
    vec parts[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) parts[i] = (vec){0};
    for (size_t i = 0; i < rows; i++) {
        const size_t label = smaller(BLOCK, (size_t)batch->labels[top + i] - first);
        const lane *row = terms + i * count;
        const ivec to_label = (signed_lane)label - lane_indices();
        const vec last = load(row + end.offset);
        vec part = zero_unless(end.wanted & (to_label != (signed_lane)end.offset), last);
        ivec column = {0};
        for (size_t j = 0; j < end.whole; j += LANES, column += LANES) {
            if (out) store(out + i * classes + first + j, load(row + j));
            part += zero_unless(to_label != column, load(row + j));
        }
        if (out) store_first(out + i * classes + first + end.offset, last, smaller(count, LANES));
        parts[i] = part;
    }
    return combine_each(parts, plus);
}

INLINE row_statistics measure_rows(const labelled_rows *batch, size_t top, size_t rows,
                                   lane *terms) {
    const size_t classes = batch->classes;
    const lane *logits = (const lane *)batch->logits + top * classes;
    lane chosen[LANES] = {0};
    for (size_t i = 0; i < rows; i++) chosen[i] = logits[i * classes + batch->labels[top + i]];
    lane peaks[LANES];
    store(peaks, peaks_of(logits, rows, classes));
    /* Kahan's sum of the blocks; no term is infinite. */
    vec others = {0};
    vec excess = {0};
    for (size_t first = 0; first < classes; first += BLOCK) {
        const size_t count = smaller(BLOCK, classes - first);
        const vec part = sum_other_classes(batch, top, rows, first, count, peaks, terms) - excess;
        const vec sum = others + part;
        excess = (sum - others) - part;
        others = sum;
    }
    return (row_statistics){load(chosen) - load(peaks), others};
}

static void cross_entropy(const labelled_rows *batch) {
    for (size_t first = 0; first < batch->rows; first += LANES) {
        size_t rows = smaller(LANES, batch->rows - first);
        short_rows turned;
        row_statistics row = batch->classes <= LANES
                                 ? measure_short_rows(batch, first, rows, &turned)
                                 : measure_rows(batch, first, rows, NULL);
        vec own = exp_of_negative(row.chosen);
        vec sum = own + row.others;
        /* What the sum rounded away, to first order in the logarithm. */
        vec lost = (row.others - (sum - own)) / sum;
        store_first((lane *)batch->out + first, log_anywhere(sum) + lost - row.chosen, rows);
    }
}

static void cross_entropy_backward(const labelled_rows *batch) {
    const size_t classes = batch->classes;
    const run_end end = end_of_run(classes);
    for (size_t first = 0; first < batch->rows; first += LANES) {
        size_t rows = smaller(LANES, batch->rows - first);
        lane *out = (lane *)batch->out + first * classes;
        short_rows turned;
        row_statistics row = classes <= LANES ? measure_short_rows(batch, first, rows, &turned)
                                              : measure_rows(batch, first, rows, out);
        vec scale = load_first((const lane *)batch->gradients + first, rows, 0) /
                    (exp_of_negative(row.chosen) + row.others);
        if (classes <= LANES) {
            deliver_short_rows(out, rows, classes, &turned, row.others, scale);
            continue;
        }
        for (size_t i = 0; i < rows; i++, out += classes) {
            const vec last = load(out + end.offset) * scale[i];
            for (size_t j = 0; j < end.whole; j += LANES) store(out + j, load(out + j) * scale[i]);
            store(out + end.offset, last);
            out[batch->labels[first + i]] = -row.others[i] * scale[i];
        }
    }
}

PROVIDE_KERNELS(dtype) {
    loss_slots[dtype].cross_entropy = cross_entropy;
    loss_slots[dtype].cross_entropy_backward = cross_entropy_backward;
}
