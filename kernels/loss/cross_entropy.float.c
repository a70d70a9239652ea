/* Softmax cross-entropy. Rows go in groups of LANES, so that one vector holds a statistic of them
 * all. Short ones go several groups at a time, stage by stage, so that their latencies overlap. */
#include "kernels/exponential/log.h"
#include "kernels/loss/short_rows.h"
#include "kernels/reduce/runs.h"

/* Drift is bounded by summing BLOCK classes at a time. */
enum { BLOCK = 16 * LANES, CHAINS = 4, MOST_GROUPS = 8, MOST_ROWS = MOST_GROUPS * LANES };

/* No more than fit in one block of terms. */
INLINE size_t rows_at_once(size_t classes) {
    return classes >= BLOCK ? LANES : smaller(MOST_GROUPS, BLOCK / classes) * LANES;
}

INLINE vec peaks_of(const lane *logits, size_t rows, size_t classes) {
    const run_end end = end_of_run(classes);
    vec parts[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) parts[i] = (vec){0};
    for (size_t i = 0; i < rows; i++, logits += classes) {
        vec part = load(logits + end.offset);
        size_t j = 0;
        for (; j + CHAINS * LANES <= end.whole; j += CHAINS * LANES) {
            vec chains[CHAINS];
            UNROLLED for (size_t k = 0; k < CHAINS; k++) chains[k] = load(logits + j + k * LANES);
            part = max_or_any(part, fold_vectors(chains, CHAINS, max_or_any));
        }
        for (; j < end.whole; j += LANES) part = max_or_any(part, load(logits + j));
        parts[i] = part;
    }
    return combine_each(parts, max_or_any);
}

/* Some rows of up to BLOCK classes. Their terms lie end to end, so that no lane is idle. */
typedef struct {
    _Alignas(VECTOR_BYTES) lane terms[(BLOCK + CHAINS) * LANES];
    lane peaks[MOST_ROWS];
    lane chosen[MOST_ROWS]; /* as in row_statistics */
} term_block;

/* The terms exp(logit - peak). The label's is 0: leaving it out keeps a confident row's tiny loss
 * and gradient accurate. Meanwhile the next rows come from memory. */
INLINE void exponentiate(term_block *b, const labelled_rows *some) {
    const size_t rows = some->rows, count = some->classes;
    const lane *logits = some->logits;
    const run_end end = end_of_run(count);
    for (size_t i = 0; i < rows; i++, logits += count) {
        const vec peak = splat(b->peaks[i]);
        lane *to = b->terms + i * count;
        for (size_t j = 0; j < end.whole; j += LANES) store(to + j, load(logits + j) - peak);
        store(to + end.offset,
              (count < LANES ? load_first(logits, count, 0) : load(logits + end.offset)) - peak);
    }
    for (size_t i = 0; i < rows; i++) {
        const size_t label = (size_t)some->labels[i];
        b->chosen[i] = b->terms[i * count + label];
        b->terms[i * count + label] = -INFINITY;
    }
    lane *last = b->terms + rows * count;
    UNROLLED for (size_t k = 0; k < CHAINS; k++) store(last + k * LANES, (vec){0});
    for (lane *at = b->terms; at < last; at += CHAINS * LANES) {
        prefetch_span(logits, at - b->terms, CHAINS * LANES);
        vec results[CHAINS];
        UNROLLED for (size_t k = 0; k < CHAINS; k++) results[k] =
            exp_of_negative(load(at + k * LANES));
        UNROLLED for (size_t k = 0; k < CHAINS; k++) store(at + k * LANES, results[k]);
    }
}

/* The sums of those terms, a vector for each group. */
static __attribute__((noinline)) void sum_other_classes(term_block *b, const labelled_rows *some,
                                                        vec *sums) {
    exponentiate(b, some);
    const size_t rows = some->rows, count = some->classes;
    const run_end end = end_of_run(count);
    vec parts[MOST_ROWS];
    for (size_t i = 0; i < rows; i++) {
        const lane *row = b->terms + i * count;
        parts[i] = zero_unless(end.wanted, load(row + end.offset));
        for (size_t j = 0; j < end.whole; j += LANES) parts[i] += load(row + j);
    }
    for (size_t i = rows; i % LANES; i++) parts[i] = (vec){0};
    for (size_t i = 0; i < rows; i += LANES) *sums++ = combine_each(parts + i, plus);
}

/* The terms of some vectors, but for the one that lies `label` lanes on. */
INLINE vec add_terms(vec sum, const lane *logits, lane *out, size_t vectors, vec peak,
                     size_t label) {
    vec terms[CHAINS];
    UNROLLED for (size_t k = 0; k < vectors; k++) terms[k] =
        exp_of_negative(load(logits + k * LANES) - peak);
    if (RARELY(label < vectors * LANES)) {
        UNROLLED for (size_t k = 0; k < vectors; k++) terms[k] =
            zero_unless(lane_indices() != (signed_lane)label - (signed_lane)(k * LANES), terms[k]);
    }
    UNROLLED for (size_t k = 0; k < vectors; k++) if (out) store(out + k * LANES, terms[k]);
    return sum + fold_vectors(terms, vectors, plus);
}

/* The same for a longer row, in one pass, with Kahan's sum of its blocks; no term is infinite. It
 * stores the terms unless `out` is NULL, and prefetches so far ahead. */
static __attribute__((noinline)) vec sum_long_row(const lane *logits, lane *out, size_t classes,
                                                  vec peak, size_t label, ptrdiff_t ahead) {
    const size_t whole = classes - classes % LANES, last = classes - LANES;
    const vec ending = zero_unless(lane_indices() != (signed_lane)smaller(label - last, LANES),
                                   exp_of_negative(load(logits + last) - peak));
    vec total = zero_unless(~first_lanes(whole - last), ending), excess = {0};
    for (size_t j = 0; j < whole;) {
        const size_t end = smaller(j + 2 * BLOCK, whole);
        vec part = -excess;
        for (; j + CHAINS * LANES <= end; j += CHAINS * LANES) {
            prefetch_span(logits + j, ahead, CHAINS * LANES);
            part = add_terms(part, logits + j, out ? out + j : NULL, CHAINS, peak, label - j);
        }
        for (; j < end; j += LANES)
            part = add_terms(part, logits + j, out ? out + j : NULL, 1, peak, label - j);
        const vec sum = total + part;
        excess = (sum - total) - part;
        total = sum;
    }
    if (out) store(out + last, ending);
    return total;
}

INLINE vec sum_long_rows(term_block *b, const labelled_rows *some) {
    const size_t classes = some->classes;
    vec parts[LANES] = {{0}};
    for (size_t i = 0; i < some->rows; i++) {
        const lane *logits = (const lane *)some->logits + i * classes;
        b->chosen[i] = logits[some->labels[i]] - b->peaks[i];
        parts[i] = sum_long_row(logits, some->out ? (lane *)some->out + i * classes : NULL, classes,
                                splat(b->peaks[i]), (size_t)some->labels[i],
                                (ptrdiff_t)(some->rows * classes));
    }
    return combine_each(parts, plus);
}

/* Rows of up to BLOCK leave their terms in `b`, and longer ones in `out` unless that is NULL. */
INLINE void measure_rows(term_block *b, const labelled_rows *batch, size_t top, size_t rows,
                         lane *out, row_statistics *groups) {
    const size_t classes = batch->classes;
    const lane *logits = (const lane *)batch->logits + top * classes;
    const labelled_rows some = {
        classes > BLOCK ? out : NULL, logits, batch->labels + top, rows, classes, NULL};
    store(b->chosen + (rows - 1) / LANES * LANES, (vec){0});
    for (size_t i = 0; i < rows; i += LANES)
        store(b->peaks + i, peaks_of(logits + i * classes, smaller(LANES, rows - i), classes));
    vec sums[MOST_GROUPS];
    if (classes > BLOCK)
        sums[0] = sum_long_rows(b, &some);
    else
        sum_other_classes(b, &some, sums);
    for (size_t i = 0; i < rows; i += LANES)
        groups[i / LANES] = (row_statistics){load(b->chosen + i), sums[i / LANES]};
}

static void cross_entropy(const labelled_rows *batch) {
    const size_t most = rows_at_once(batch->classes);
    for (size_t top = 0; top < batch->rows; top += most) {
        const size_t rows = smaller(most, batch->rows - top);
        row_statistics groups[MOST_GROUPS];
        if (batch->classes > LANES) {
            term_block block;
            measure_rows(&block, batch, top, rows, NULL, groups);
        } else {
            short_rows turned;
            for (size_t i = 0; i < rows; i += LANES)
                groups[i / LANES] =
                    measure_short_rows(batch, top + i, smaller(LANES, rows - i), &turned);
        }
        for (size_t i = 0; i < rows; i += LANES) {
            const row_statistics row = groups[i / LANES];
            const vec own = exp_of_negative(row.chosen);
            const vec sum = own + row.others;
            /* What the sum rounded away, to first order in the logarithm. */
            const vec lost = (row.others - (sum - own)) / sum;
            store_first((lane *)batch->out + top + i, log_anywhere(sum) + lost - row.chosen,
                        smaller(LANES, rows - i));
        }
    }
}

INLINE vec scale_of(const labelled_rows *batch, size_t top, size_t rows, row_statistics group) {
    return load_first((const lane *)batch->gradients + top, rows, 0) /
           (exp_of_negative(group.chosen) + group.others);
}

INLINE void differentiate_short_rows(const labelled_rows *batch) {
    for (size_t top = 0; top < batch->rows; top += LANES) {
        const size_t rows = smaller(LANES, batch->rows - top);
        short_rows turned;
        const row_statistics group = measure_short_rows(batch, top, rows, &turned);
        deliver_short_rows((lane *)batch->out + top * batch->classes, rows, batch->classes, &turned,
                           group.others, scale_of(batch, top, rows, group));
    }
}

static void cross_entropy_backward(const labelled_rows *batch) {
    const size_t classes = batch->classes;
    if (classes <= LANES) {
        differentiate_short_rows(batch);
        return;
    }
    const run_end end = end_of_run(classes);
    const size_t most = rows_at_once(classes);
    for (size_t top = 0; top < batch->rows; top += most) {
        const size_t rows = smaller(most, batch->rows - top);
        lane *out = (lane *)batch->out + top * classes;
        row_statistics groups[MOST_GROUPS];
        term_block block;
        measure_rows(&block, batch, top, rows, out, groups);
        lane scales[MOST_ROWS], at_labels[MOST_ROWS];
        for (size_t i = 0; i < rows; i += LANES) {
            const vec scale = scale_of(batch, top + i, smaller(LANES, rows - i), groups[i / LANES]);
            store(scales + i, scale);
            store(at_labels + i, -groups[i / LANES].others * scale);
        }
        const int64_t *labels = batch->labels + top;
        const lane *terms = classes <= BLOCK ? block.terms : out;
        for (size_t i = 0; i < rows; i++, out += classes, terms += classes) {
            const vec scale = splat(scales[i]);
            const vec last = load(terms + end.offset) * scale;
            for (size_t j = 0; j < end.whole; j += LANES) store(out + j, load(terms + j) * scale);
            store(out + end.offset, last);
            out[labels[i]] = at_labels[i];
        }
    }
}

PROVIDE_KERNELS(dtype) {
    loss_slots[dtype].cross_entropy = cross_entropy;
    loss_slots[dtype].cross_entropy_backward = cross_entropy_backward;
}
