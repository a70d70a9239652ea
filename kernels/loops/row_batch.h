/* The loop of kernels that pass over a batch of rows several times, as a softmax does. There is no
 * partial vector: a row's last vector overlaps the one before. The rows' sums are gathered into the
 * lanes of a vector, so that a reciprocal or a logarithm is taken for many rows at once. */
#ifndef KERNELS_LOOPS_ROW_BATCH_H
#define KERNELS_LOOPS_ROW_BATCH_H

#include "kernels/loops/fold.h"
#include "kernels/loops/line.h"
#include "kernels/reduce/extreme.h"
#include "kernels/simd/unordered.h"

enum { BATCH_ROWS = 32, ROW_UNROLL = 4, ROW_STEP = ROW_UNROLL * LANES };
enum { SUMMED_LENGTH = 16 * ROW_STEP }; /* the most terms in a plain sum, to bound its error */

/* From 1 to BATCH_ROWS rows, laid out alike in each array. `out` may be an input. A pass needs them
 * to be at least a vector long. */
typedef struct {
    lane *out;
    const lane *x, *y;
    size_t rows, length;
    ptrdiff_t stride;
    prefetch_hint next;
} row_batch;

/* How many rows stay in L1 between passes. */
INLINE size_t rows_in_batch(size_t length) {
    const size_t fitting = (8 << 10) / sizeof(lane) / length;
    return fitting < LANES ? fitting + !fitting : smaller(BATCH_ROWS, fitting / LANES * LANES);
}

/* The batch that starts at row `top` and column `left` of a reduction's block, and is at most
 * `piece` columns wide. Its rows are a multiple of LANES, except at the bottom. It prefetches the
 * batch to its right, or else the first one below. */
INLINE row_batch batch_of_block(const reduce_block *block, size_t top, size_t left, size_t piece) {
    const size_t rows = (rows_in_batch(smaller(piece, block->columns)) + LANES - 1) / LANES * LANES;
    const size_t stride = (size_t)block->row_stride;
    const lane *x = block_row(block, top) + left;
    return (row_batch){
        .x = x,
        .rows = smaller(rows, block->rows - top),
        .length = smaller(piece, block->columns - left),
        .stride = block->row_stride,
        .next = hint_after(x, NULL, NULL, sizeof(lane),
                           left + piece < block->columns ? piece : rows * stride - left)};
}

typedef struct {
    vec x[BATCH_ROWS], y[BATCH_ROWS];
} padded_rows;

static __attribute__((noinline, unused)) void pad_each(vec *to, const lane *from,
                                                       const row_batch *b, lane padding) {
    const size_t length = b->length % LANES;
    for (size_t i = 0; i < b->rows; i++)
        to[i] = load_first(from + (ptrdiff_t)i * b->stride, length, padding);
}

/* Rows shorter than a vector are copied, and padded with values that change no sum. Returns the
 * batch to pass over, which for such rows also leaves its results in `copies`. */
INLINE row_batch padded(row_batch b, padded_rows *copies, lane x_padding, lane y_padding) {
    if (b.length >= LANES) return b;
    pad_each(copies->x, b.x, &b, x_padding);
    if (b.y) pad_each(copies->y, b.y, &b, y_padding);
    b.x = b.out = (lane *)copies->x;
    b.y = (lane *)copies->y;
    b.length = LANES;
    b.stride = LANES;
    return b;
}

/* Stores such results to the output, whose rows lie end to end. Each store but the last few is a
 * whole vector, whose excess the next rows overwrite. */
INLINE void store_padded_results(const row_batch *b, const padded_rows *copies) {
    const size_t length = b->length, count = b->rows * length;
    if (length >= LANES) return;
    const vec *from = copies->x;
    lane *out = b->out;
    size_t at = 0;
    for (; at + LANES <= count; at += length) store(out + at, *from++);
    for (; at < count; at += length) update_first(out + at, *from++, length);
}

/* A value for each row. Lanes past the last row repeat it, up to a whole vector. */
typedef struct {
    _Alignas(VECTOR_BYTES) lane of[BATCH_ROWS];
} per_row;

/* A row's values from earlier passes, which a line_fn gets as its constants. */
typedef struct {
    vec peak, total;
} statistics;

/* Which arrays of the next batch a pass prefetches. */
enum { FETCHES_INPUT = 1, FETCHES_SECOND = 2, FETCHES_OUTPUT = 4 };

/* What a pass does with each element: it stores `result`, adds `term` to the row's sum, and adds
 * `second_term` to its second sum. Any function may be NULL. Constant after inlining. */
typedef struct {
    line_fn *result, *term, *second_term;
    line_fn *weight; /* multiplies the term */
    bool reads_y;
    bool counts; /* the second terms are masks, and those that are set are counted */
    unsigned fetches;
} row_pass;

/* What a pass reads and writes for each row. Those that it does not use may be NULL. */
typedef struct {
    const per_row *peaks, *totals;
    per_row *sums, *second_sums;
} row_values;

/* A count is kept in the low bits of a float whose ulp is 1, by integer arithmetic. Subtracting
 * this starting value then gives the count as a float. */
INLINE vec second_sum_start(row_pass p) {
    return splat(p.counts ? BY_PRECISION(0x1p23F, 0x1p52) : 0);
}

typedef struct {
    vec first, second;
} row_sums;

/* A row, and the results that wait to be stored. */
typedef struct {
    const lane *x, *y;
    statistics stats;
    row_sums sums;
    vec results[ROW_UNROLL];
} row_cursor;

INLINE void apply_to_vectors(row_cursor *c, row_pass p, size_t left, size_t count) {
    vec terms[ROW_UNROLL], seconds[ROW_UNROLL], weighted = {0};
    UNROLLED for (size_t k = 0; k < count; k++) {
        const size_t at = left + k * LANES;
        const line_values in = {.x = load(c->x + at), .y = p.reads_y ? load(c->y + at) : splat(0)};
        if (p.result) c->results[k] = p.result(in, &c->stats);
        if (p.term) terms[k] = p.term(in, &c->stats);
        if (p.weight)
            weighted = k ? vfma(terms[k], p.weight(in, &c->stats), weighted)
                         : terms[k] * p.weight(in, &c->stats);
        if (p.second_term) seconds[k] = p.second_term(in, &c->stats);
        if (p.counts) c->sums.second = (vec)((uvec)c->sums.second - (uvec)seconds[k]);
    }
    if (p.term) c->sums.first += p.weight ? weighted : fold_vectors(terms, count, plus);
    if (p.second_term && !p.counts) c->sums.second += fold_vectors(seconds, count, plus);
}

INLINE void prefetch_next_batch(const prefetch_hint *next, unsigned fetches, size_t at,
                                size_t count) {
    UNROLLED for (size_t i = 0; i < count * VECTOR_BYTES; i += LINE_BYTES) {
        if (fetches & FETCHES_INPUT) prefetch_address(next->input + at * next->size + i);
        if (fetches & FETCHES_SECOND) prefetch_address(next->second_input + at * next->size + i);
        if (fetches & FETCHES_OUTPUT) prefetch_address(next->output + at * next->size + i);
    }
}

/* Passes over the row at offset `at`, and returns its sums lane by lane. The last vector is
 * computed first, so that its overlap can be cleared from the sums: only `own_lanes` count. It is
 * stored last, since `out` may be an input. A long row is summed in blocks of SUMMED_LENGTH. */
INLINE row_sums pass_row(const row_batch *b, row_pass p, ptrdiff_t at, statistics stats,
                         mask own_lanes) {
    const size_t whole = (b->length - 1) / LANES * LANES;
    const row_sums empty = {-splat(0), second_sum_start(p)};
    row_cursor c = {b->x + at, p.reads_y ? b->y + at : NULL, stats, empty, {{0}}};
    prefetch_next_batch(&b->next, p.fetches, (size_t)at + whole, 1);
    apply_to_vectors(&c, p, b->length - LANES, 1);
    const vec last_result = c.results[0];
    c.sums = (row_sums){zero_unless(own_lanes, c.sums.first),
                        (vec)((mask)zero_unless(own_lanes, c.sums.second) | (mask)empty.second)};
    size_t left = 0;
    for (; left < whole % ROW_STEP; left += LANES) {
        prefetch_next_batch(&b->next, p.fetches, (size_t)at + left, 1);
        apply_to_vectors(&c, p, left, 1);
        if (p.result) store(b->out + at + left, c.results[0]);
    }
    totals first = {{0}, {0}}, second = first;
    for (const bool may_drift = p.term && whole > SUMMED_LENGTH;; c.sums = empty) {
        for (const size_t end = may_drift ? smaller(whole, left + SUMMED_LENGTH) : whole;
             left < end; left += ROW_STEP) {
            prefetch_next_batch(&b->next, p.fetches, (size_t)at + left, ROW_UNROLL);
            apply_to_vectors(&c, p, left, ROW_UNROLL);
            UNROLLED for (size_t k = 0; k < ROW_UNROLL; k++) if (p.result)
                store(b->out + at + left + k * LANES, c.results[k]);
        }
        c.sums.second -= empty.second;
        if (!may_drift) break;
        first = add_to_totals(first, c.sums.first);
        second = add_to_totals(second, c.sums.second);
        if (left < whole) continue;
        c.sums = (row_sums){totals_value(first), totals_value(second)};
        break;
    }
    if (p.result) store(b->out + at + b->length - LANES, last_result);
    return c.sums;
}

/* Reduces the lanes of parts[i] to the value for row i. */
INLINE void combine_parts(per_row *to, vec *parts, size_t rows, combine_fn *combine) {
    if (rows == 1) {
        store(to->of, combine_one(*parts, combine));
        return;
    }
    for (size_t i = rows; i % LANES; i++) parts[i] = parts[rows - 1];
    for (size_t i = 0; i < rows; i += LANES) store(to->of + i, combine_each(parts + i, combine));
}

static __attribute__((noinline, unused)) void add_parts(per_row *to, vec *parts, size_t rows) {
    combine_parts(to, parts, rows, plus);
}

INLINE void pass_rows(const row_batch *batch, row_pass p, row_values values) {
    const row_batch b = *batch;
    const mask own_lanes = ~first_lanes((0 - b.length) % LANES);
    vec firsts[BATCH_ROWS], seconds[BATCH_ROWS];
    for (size_t i = 0; i < b.rows; i++) {
        const statistics stats = {splat(values.peaks ? values.peaks->of[i] : 0),
                                  splat(values.totals ? values.totals->of[i] : 0)};
        const row_sums sums = pass_row(&b, p, (ptrdiff_t)i * b.stride, stats, own_lanes);
        firsts[i] = sums.first;
        seconds[i] = sums.second;
    }
    if (p.term) add_parts(values.sums, firsts, b.rows);
    if (p.second_term) add_parts(values.second_sums, seconds, b.rows);
}

/* Each row's maximum. With `sees_nans`, a constant, that of a row with a NaN is NaN. */
INLINE void find_row_peaks(const row_batch *batch, per_row *peaks, bool sees_nans) {
    const row_batch b = *batch;
    const size_t whole = (b.length - 1) / LANES * LANES;
    vec parts[BATCH_ROWS];
    for (size_t i = 0; i < b.rows; i++) {
        const lane *row = b.x + (ptrdiff_t)i * b.stride;
        vec x[ROW_UNROLL] = {load(row + b.length - LANES)}, peak = x[0];
        mask nans = is_nan(peak);
        size_t left = 0;
        for (; left < whole % ROW_STEP; left += LANES) {
            nans |= is_nan(load(row + left));
            peak = greater(peak, load(row + left));
        }
        for (; left < whole; left += ROW_STEP) {
            UNROLLED for (size_t k = 0; k < ROW_UNROLL; k++) x[k] = load(row + left + k * LANES);
            nans |= lanes_with_nan(x, ROW_UNROLL);
            peak = greater(peak, fold_vectors(x, ROW_UNROLL, max_or_any));
        }
        parts[i] = sees_nans ? (vec)((mask)peak | nans) : peak;
    }
    combine_parts(peaks, parts, b.rows, sees_nans ? max_or_nan : max_or_any);
}

#endif
