/* A segment reducer that combines blocks of up to SHORT_SEGMENT rows in registers. Its elements are
 * lanes. It needs what totals.h does, the constant IDENTITY, and `combine`. */
#ifndef KERNELS_SEGMENT_BY_BLOCKS_H
#define KERNELS_SEGMENT_BY_BLOCKS_H

#include "kernels/segment/totals.h"

enum { WIDEST_STRIP = 8, ROWS_AHEAD = 16, LINE_BYTES = 64 };

INLINE vec combine(vec a, vec b);

/* Positions [first, last) of some rows, and where their combination goes. */
typedef struct {
    segment_rows rows;
    size_t first, last;
    lane *to;
    bool onto; /* what is there joins in */
} block;

/* `vectors` side by side from `column` on, of `count` lanes each. */
INLINE void fold_strip(const block *b, size_t column, size_t vectors, size_t count) {
    vec running[WIDEST_STRIP];
    lane *to = b->to + column;
    UNROLLED for (size_t k = 0; k < vectors; k++) running[k] =
        b->onto ? load_first(to + k * LANES, count, 0) : splat(IDENTITY);
    for (size_t i = b->first; i < b->last; i++) {
        const lane *row = row_at(&b->rows, i) + column;
        const lane *ahead = row_at(&b->rows, smaller(i + ROWS_AHEAD, b->rows.reach - 1)) + column;
        UNROLLED for (size_t k = 0; k < vectors; k++) {
            if (k * VECTOR_BYTES % LINE_BYTES == 0) __builtin_prefetch(ahead + k * LANES);
            running[k] = combine(running[k], load_first(row + k * LANES, count, 0));
        }
    }
    UNROLLED for (size_t k = 0; k < vectors; k++) store_first(to + k * LANES, running[k], count);
}

/* Rows of one element. */
INLINE void fold_column(const block *b) {
    const size_t count = b->last - b->first;
    if (sizeof(lane) >= 4 && !b->rows.picks && b->rows.stride == 1 && !b->onto) {
        const lane *from = (const lane *)b->rows.data + b->first;
        vec running = splat(IDENTITY);
        for (size_t i = 0; i < count; i += LANES)
            running = combine(running, load_first(from + i, smaller(LANES, count - i), IDENTITY));
        *b->to = fold_lanes(running, combine);
        return;
    }
    vec running = splat(b->onto ? *b->to : IDENTITY);
    for (size_t i = b->first; i < b->last; i++)
        running = combine(running, splat(*row_at(&b->rows, i)));
    *b->to = running[0];
}

static __attribute__((noinline)) void fold_block(lane *to, bool onto, const segment_rows *rows,
                                                 size_t first, size_t last) {
    const block b = {*rows, first, last, to, onto};
    const size_t width = b.rows.width;
    if (width == 1) {
        fold_column(&b);
        return;
    }
    size_t column = 0;
    for (; column + WIDEST_STRIP * LANES <= width; column += WIDEST_STRIP * LANES)
        fold_strip(&b, column, WIDEST_STRIP, LANES);
    for (; column + 2 * LANES <= width; column += 2 * LANES) fold_strip(&b, column, 2, LANES);
    for (; column < width; column += LANES)
        fold_strip(&b, column, 1, smaller(LANES, width - column));
}

static void fold(const segment_results *results, const segment_rows *rows, const int64_t *starts,
                 size_t segments) {
    const segment_results local = *results;
    const size_t width = rows->width;
    for (size_t s = 0; s < segments; s++) {
        lane *to = (lane *)local.data + (ptrdiff_t)s * local.stride;
        const int64_t length = starts[s + 1] - starts[s];
        if (length == 0) {
            fill_empty(to, local.empty, width);
            continue;
        }
        const size_t first = (size_t)(starts[s] - starts[0]);
        fold_block(to, !local.empty, rows, first, first + (size_t)length);
        if (!LANE_IS_FLOAT || local.scaling == SEGMENT_UNSCALED) continue;
        const lane divisor = (lane)divisor_of(local.scaling, length);
        for (size_t i = 0; i < width; i++) to[i] /= divisor;
    }
}

static void add(void *totals, const segment_rows *rows, size_t count) {
    _Alignas(VECTOR_BYTES) lane combined[SEGMENT_ROW_BYTES / sizeof(lane)];
    for (size_t first = 0; first < count; first += SHORT_SEGMENT) {
        fold_block(combined, false, rows, first, smaller(count, first + SHORT_SEGMENT));
        absorb_row(totals, combined, rows->width);
    }
}

static const segment_reducer this_reducer = {sizeof(total), fold,  start, add,
                                             scatter,       merge, finish};

#endif
