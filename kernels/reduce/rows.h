/* Combines the terms of each row of a block. A vector of results comes at a time, so short rows are
 * fast too. */
#ifndef KERNELS_REDUCE_ROWS_H
#define KERNELS_REDUCE_ROWS_H

#include "kernels/reduce/runs.h"
#include "kernels/simd/opaque.h"
#include "kernels/simd/pick.h"

enum { ROWS_AT_ONCE = LANES < 8 ? LANES : 8 };

/* ROWS_AT_ONCE rows side by side, each down to one vector. */
INLINE void combine_short_rows(vec *parts, const lane *from, ptrdiff_t stride, run_end end,
                               lane identity, vec parameter, term_fn *term, combine_fn *combine) {
    vec own[ROWS_AT_ONCE];
    prefetch_stream(from, LOOK_AHEAD + (ptrdiff_t)end.whole * ROWS_AT_ONCE, ROWS_AT_ONCE * LANES);
    UNROLLED for (ptrdiff_t j = 0; j < ROWS_AT_ONCE; j++) own[j] =
        choose(end.wanted, term(load(from + j * stride + end.offset), parameter), splat(identity));
    for (size_t i = 0; i < end.whole; i += LANES) {
        prefetch_stream(from, LOOK_AHEAD + (ptrdiff_t)i * ROWS_AT_ONCE, ROWS_AT_ONCE * LANES);
        UNROLLED for (ptrdiff_t j = 0; j < ROWS_AT_ONCE; j++) own[j] =
            combine(own[j], term(load(from + j * stride + i), parameter));
    }
    UNROLLED for (size_t j = 0; j < ROWS_AT_ONCE; j++) parts[j] = own[j];
}

/* Takes LANES rows at a time from the first `rows`, and returns how many it took. */
INLINE size_t combine_short_block(reduce_state state, const reduce_block *block, size_t rows,
                                  run_end end, lane identity, vec parameter, term_fn *term,
                                  combine_fn *combine, update_fn *update) {
    const size_t whole = rows / LANES * LANES;
    const size_t gap =
        rows * block->columns < STREAMED_RUN ? LANES : (rows / LANES / MEMORY_STREAMS | 1) * LANES;
    for (size_t first = 0; first < gap; first += LANES) {
        for (size_t top = first; top < whole; top += gap) {
            vec parts[LANES];
            for (size_t row = 0; row < LANES; row += ROWS_AT_ONCE)
                combine_short_rows(parts + row, block_row(block, top + row), block->row_stride, end,
                                   identity, parameter, term, combine);
            update(state, top, combine_each(parts, combine), combine);
        }
    }
    return whole;
}

#define EVEN_COUPLES(i) ((i) / 2 * 4 + (i) % 2)
#define ODD_COUPLES(i) (EVEN_COUPLES(i) + 2)

/* Combines each lane of two vectors with the one that is 1 or 2 away. */
INLINE vec combine_near_lanes(vec first, vec second, int distance, combine_fn *combine) {
    if (distance == 2)
        return combine(SHUFFLE(first, second, EVEN_COUPLES), SHUFFLE(first, second, ODD_COUPLES));
    return combine(SHUFFLE(first, second, EVEN_LANES), SHUFFLE(first, second, ODD_LANES));
}

/* Vector `j` of LANES dense rows, each spread over `width` lanes. The last load starts early, so
 * as to end with the rows. */
INLINE vec spread_rows(const lane *from, size_t columns, size_t width, size_t j) {
    const ivec places = lane_indices() / (signed_lane)width * (signed_lane)columns +
                        lane_indices() % (signed_lane)width;
    const size_t taken = LANES / width * columns;
    const size_t early = j + 1 == width ? LANES - taken : 0;
    return pick_from_vector(from + j * taken - early, places + (signed_lane)early);
}

/* Dense rows that fill a constant `width`, which divides half a vector, or that fill more than half
 * of it and are `padded`. Neighbours combine, in the order of `combine_each`, until each lane is a
 * row. Returns how many rows it took. */
INLINE size_t combine_neighbours(reduce_state state, const reduce_block *block, size_t width,
                                 bool padded, lane identity, vec parameter, term_fn *term,
                                 combine_fn *combine, update_fn *update) {
    const size_t columns = padded ? block->columns : width;
    const mask wanted = lane_indices() % (signed_lane)width < (signed_lane)columns;
    size_t top = 0;
    for (; top + LANES <= block->rows; top += LANES) {
        const lane *from = (const lane *)block->data + top * columns;
        vec parts[LANES / 2] = {{0}};
        prefetch_stream(from, LOOK_AHEAD, width * LANES);
        UNROLLED for (size_t j = 0; j < width; j++) parts[j] =
            opaque(padded ? choose(wanted, term(spread_rows(from, columns, width, j), parameter),
                                   splat(identity))
                          : term(load(from + j * LANES), parameter));
        UNROLLED for (size_t half = width / 2; half > 0; half /= 2) {
            const int distance = GROUP_LANES == 4 && width >= 4 && half == width / 2 ? 2 : 1;
            UNROLLED for (size_t j = 0; j < half; j++) parts[j] =
                combine_near_lanes(parts[2 * j], parts[2 * j + 1], distance, combine);
        }
        update(state, top, parts[0], combine);
    }
    return top;
}

/* The rows from `top` on, a band at a time. Those of a large band are read as several streams,
 * unless each is long enough to make its own. */
INLINE void combine_long_rows(reduce_state state, const reduce_block *block, size_t top,
                              lane identity, vec parameter, combine_fn *combine, run_fn *run,
                              runs_fn *runs, update_fn *update) {
    enum { BAND_ROWS = 256 };
    const size_t columns = block->columns;
    for (; top < block->rows; top += BAND_ROWS) {
        const size_t height = smaller(BAND_ROWS, block->rows - top);
        const bool is_large = columns >= FOLD_STEP && height * columns >= STREAMED_RUN;
        const size_t gap = is_large && columns < STREAMED_RUN ? height / MEMORY_STREAMS : 0;
        vec parts[BAND_ROWS];
        for (size_t i = 0; i < gap; i++) {
            vec own[MEMORY_STREAMS];
            runs(own, block_row(block, top + i), (ptrdiff_t)gap * block->row_stride, columns,
                 parameter);
            UNROLLED for (size_t k = 0; k < MEMORY_STREAMS; k++) parts[i + k * gap] = own[k];
        }
        for (size_t i = MEMORY_STREAMS * gap; i < height || i % LANES; i++)
            parts[i] =
                i < height ? run(block_row(block, top + i), columns, parameter) : splat(identity);
        for (size_t i = 0; i < height; i += LANES)
            update(state, top + i, combine_each(parts + i, combine), combine);
    }
}

INLINE void combine_rows(reduce_state state, const reduce_block *given, lane identity,
                         vec parameter, term_fn *term, combine_fn *combine, run_fn *run,
                         runs_fn *runs, update_fn *update) {
    if (LANE_BITS >= 32 && given->rows == 1) {
        update(state, 0, combine_one(run(given->data, given->columns, parameter), combine),
               combine);
        return;
    }
    const reduce_block block = *given;
    const run_end end = end_of_run(block.columns);
    size_t top = 0;
    if (HAS_WIDE_VECTORS && LANE_BITS >= 32 && block.row_stride == (ptrdiff_t)block.columns) {
        /* In a loop, GCC would learn the length too late to unroll by it. */
        if (block.columns == 2)
            top = combine_neighbours(state, &block, 2, false, identity, parameter, term, combine,
                                     update);
        if (block.columns == 4 && LANES > 4)
            top = combine_neighbours(state, &block, 4, false, identity, parameter, term, combine,
                                     update);
        if (block.columns == 8 && LANES > 8)
            top = combine_neighbours(state, &block, 8, false, identity, parameter, term, combine,
                                     update);
        if (LANE_IS_FLOAT && block.columns == 3)
            top = combine_neighbours(state, &block, 4, true, identity, parameter, term, combine,
                                     update);
        if (LANE_IS_FLOAT && block.columns > 4 && block.columns < 8 && LANES > 8)
            top = combine_neighbours(state, &block, 8, true, identity, parameter, term, combine,
                                     update);
    }
    if (!top && block.columns < STEPPED_RUN && (block.columns >= LANES || may_read_ahead(&block))) {
        /* Rows narrower than a vector are read on into those that follow. */
        const size_t spare = block.columns < LANES ? (LANES - 1) / block.columns : 0;
        const size_t rows = block.rows - spare;
        /* Without the inner loop, the addresses fit in registers. */
        top = LANE_IS_FLOAT && end.whole == 0
                  ? combine_short_block(state, &block, rows, (run_end){0, 0, end.wanted}, identity,
                                        parameter, term, combine, update)
                  : combine_short_block(state, &block, rows, end, identity, parameter, term,
                                        combine, update);
    }
    combine_long_rows(state, &block, top, identity, parameter, combine, run, runs, update);
}

#endif
