/* Sums of squared deviations from the mean. A block is read twice while it is in the cache: for a
 * center near its mean, and for the deviations from that. Blocks join in f64 by Chan's formula,
 * M = Ma + Mb + (mean b - mean a)^2 na nb / (na + nb). */
#include "kernels/loops/row_batch.h"
#include "kernels/reduce/runs.h"
#include "kernels/reduce/slots.h"

enum { RUN_BLOCK = 2 * SUMMED_LENGTH, PASS_ROWS = 32 };

enum { WIDE_LANES = VECTOR_BYTES / sizeof(f64), PARTS = LANES / WIDE_LANES };

/* For WIDE_LANES outputs with the same count. The mean is center + offset, so that a large one
 * costs no digits. */
typedef struct {
    f64 count;
    f64v center, offset, squares;
} moments;
_Static_assert(sizeof(moments) <= (size_t)WIDE_LANES * REDUCE_STATE_BYTES, "the state has room");

INLINE void join(moments *a, moments b) {
    if (a->count == 0) {
        *a = b;
        return;
    }
    const f64v gap = (b.center - a->center) + (b.offset - a->offset);
    const f64v shift = gap * (b.count / (a->count + b.count));
    *a = (moments){a->count + b.count, a->center, a->offset + shift,
                   a->squares + (b.squares + gap * shift * a->count)};
}

/* From the sums of the deviations from `center`, and of their squares. */
INLINE moments moments_about(f64v center, f64 count, f64v sum, f64v squares) {
    const f64v offset = sum / count;
    return (moments){count, center, offset, greater_f64((f64v){0}, squares - sum * offset)};
}

/* Replaces one lane, for a block whose sums overflow the lane type. */
static void mend_moments(moments *part, size_t i, const lane *from, ptrdiff_t stride) {
    const f64v zero = {0};
    moments all = {0};
    for (ptrdiff_t k = 0; k < (ptrdiff_t)part->count; k++) {
        const f64 x = from[k * stride];
        join(&all, (moments){1, zero + x, zero, zero + (isfinite(x) ? 0 : NAN)});
    }
    part->center[i] = all.center[0];
    part->offset[i] = all.offset[0];
    part->squares[i] = all.squares[0];
}

INLINE f64v widened_part(vec x, size_t part) {
    return BY_PRECISION(part ? widen_high(x) : widen_low(x), ((void)part, x));
}

/* What a block gives LANES outputs. Each has a row of `elements`, and `count` in it. */
typedef struct {
    vec center, sum, squares;
    matrix elements;
    size_t outputs, count;
} block_sums;

INLINE void include(moments *all, block_sums b) {
    moments parts[PARTS];
    UNROLLED for (size_t k = 0; k < PARTS; k++) parts[k] =
        moments_about(widened_part(b.center, k), (f64)b.count, widened_part(b.sum, k),
                      widened_part(b.squares, k));
    if (RARELY(any(~is_finite(b.squares)))) {
        moments mended[PARTS]; /* a copy, so that `parts` can stay in registers */
        memcpy(mended, parts, sizeof parts);
        for (size_t i = 0; i < b.outputs; i++)
            if (!isfinite(b.squares[i]))
                mend_moments(mended + i / WIDE_LANES, i % WIDE_LANES,
                             (const lane *)b.elements.data + (ptrdiff_t)i * b.elements.row_stride,
                             b.elements.column_stride);
        memcpy(parts, mended, sizeof parts);
    }
    UNROLLED for (size_t k = 0; k < PARTS; k++) join(all + k, parts[k]);
}

INLINE vec deviation(vec x, vec center) { return x - center; }
INLINE vec squared_deviation(vec x, vec center) { return (x - center) * (x - center); }

/* A row's center is passed as its `peak`. */
INLINE vec row_deviation(line_values in, const void *s) {
    return deviation(in.x, ((const statistics *)s)->peak);
}
INLINE vec row_square(line_values in, const void *s) {
    return squared_deviation(in.x, ((const statistics *)s)->peak);
}

static void start(reduce_state state, size_t count) {
    for (size_t i = 0; i < (count + LANES - 1) / LANES * PARTS; i++)
        ((moments *)state.data)[i].count = 0;
}

/* The center is found from the deviations from each row's first element, so it is exact if all are
 * equal. Rows shorter than a vector are padded with their center. */
static void join_rows(moments *all, row_batch b) {
    per_row centers = {{0}}, sums, squares;
    vec room[BATCH_ROWS];
    const row_batch given = b;
    for (size_t i = 0; i < b.rows; i++) centers.of[i] = b.x[(ptrdiff_t)i * b.stride];
    for (int pass = 0; pass < 2; pass++) {
        if (given.length < LANES) {
            for (size_t i = 0; i < b.rows; i++)
                room[i] =
                    load_first(given.x + (ptrdiff_t)i * given.stride, given.length, centers.of[i]);
            b.x = (const lane *)room, b.length = LANES, b.stride = LANES;
        }
        if (pass) break;
        pass_rows(&b, (row_pass){.term = row_deviation},
                  (row_values){.peaks = &centers, .sums = &sums});
        for (size_t i = 0; i < b.rows; i += LANES)
            store(centers.of + i, load(centers.of + i) + load(sums.of + i) / (lane)given.length);
    }
    pass_rows(
        &b, (row_pass){.term = row_deviation, .second_term = row_square, .fetches = FETCHES_INPUT},
        (row_values){.peaks = &centers, .sums = &sums, .second_sums = &squares});
    for (size_t i = 0; i < b.rows; i += LANES) {
        const matrix elements = {(void *)(given.x + (ptrdiff_t)i * given.stride), given.stride, 1};
        include(all + i / WIDE_LANES,
                (block_sums){load(centers.of + i), load(sums.of + i), load(squares.of + i),
                             elements, smaller(LANES, b.rows - i), given.length});
    }
}

static void rows(reduce_state state, const reduce_block *block) {
    for (size_t top = 0; top < block->rows; top += batch_of_block(block, top, 0, RUN_BLOCK).rows)
        for (size_t left = 0; left < block->columns; left += RUN_BLOCK)
            join_rows((moments *)state.data + top / WIDE_LANES,
                      batch_of_block(block, top, left, RUN_BLOCK));
}

/* The vectors are copied, since at some strides the cache could not hold them all. */
INLINE void join_down(moments *all, const lane *from, ptrdiff_t stride, ptrdiff_t height,
                      size_t width, ptrdiff_t lead) {
    vec x[PASS_ROWS];
    const vec first = load_first(from, width, 0);
    vec sum = {0};
    for (ptrdiff_t row = 0; row < height; row++) {
        prefetch(from + row * stride, lead);
        x[row] = load_first(from + row * stride, width, 0);
        sum += x[row] - first;
    }
    const vec center = first + sum / (lane)height;
    vec squares = sum = splat(0);
    for (ptrdiff_t row = 0; row < height; row++) {
        sum += deviation(x[row], center);
        squares += squared_deviation(x[row], center);
    }
    include(all,
            (block_sums){center, sum, squares, {(void *)from, 1, stride}, width, (size_t)height});
}

static void columns(reduce_state state, const reduce_block *block) {
    const ptrdiff_t lead = lead_of_pass(block, PASS_ROWS);
    for (size_t top = 0; top < block->rows; top += PASS_ROWS)
        for (size_t i = 0; i < block->columns; i += LANES)
            join_down((moments *)state.data + i / WIDE_LANES, block_row(block, top) + i,
                      block->row_stride, (ptrdiff_t)smaller(PASS_ROWS, block->rows - top),
                      smaller(LANES, block->columns - i), lead);
}

static void merge(reduce_state state, reduce_state later, size_t count) {
    for (size_t i = 0; i * WIDE_LANES < count; i++)
        if (((const moments *)later.data)[i].count)
            join((moments *)state.data + i, ((const moments *)later.data)[i]);
}

static void finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    for (size_t i = 0; i < count; i += WIDE_LANES) {
        const moments *all = (const moments *)state.data + i / WIDE_LANES;
        const f64v squares = all->count ? all->squares : (f64v){0};
        if (i + WIDE_LANES <= count)
            memcpy((f64 *)out + i, &squares, sizeof squares);
        else
            store_partial((f64 *)out + i, (u8v)squares, count - i, sizeof(f64));
    }
}

static const reducer squared_deviations = {start, rows, columns, merge, finish};

PROVIDE_KERNELS(dtype) { reduce_slots[dtype].squared_deviations = &squared_deviations; }
