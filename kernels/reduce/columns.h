/* Combines the terms of each column of a block. */
#ifndef KERNELS_REDUCE_COLUMNS_H
#define KERNELS_REDUCE_COLUMNS_H

#include "kernels/reduce/runs.h"

/* Two vectors of FOLD_ROWS rows. At some strides, a cache line would not last until a second visit.
 */
INLINE void combine_down(vec pair[2], const lane *from, ptrdiff_t stride, vec parameter,
                         term_fn *term, combine_fn *combine) {
    vec parts[2][FOLD_ROWS / 2];
    UNROLLED for (ptrdiff_t j = 0; j < FOLD_ROWS / 2; j++) {
        const lane *row = from + 2 * j * stride;
        UNROLLED for (size_t k = 0; k < 2; k++) parts[k][j] =
            combine(term(load(row + k * LANES), parameter),
                    term(load(row + stride + k * LANES), parameter));
    }
    UNROLLED for (size_t k = 0; k < 2; k++) pair[k] =
        fold_vectors(parts[k], FOLD_ROWS / 2, combine);
}

enum { BAND_COLUMNS = 1024, BAND_PASSES = 16 };

/* The terms of `count` columns in MEMORY_STREAMS rows. */
INLINE vec combine_streams(const lane *from, ptrdiff_t gap, size_t count, vec parameter,
                           term_fn *term, combine_fn *combine) {
    vec parts[MEMORY_STREAMS];
    UNROLLED for (ptrdiff_t j = 0; j < MEMORY_STREAMS; j++) parts[j] =
        term(load_first(from + j * gap, count, 0), parameter);
    return fold_vectors(parts, MEMORY_STREAMS, combine);
}

/* A pass over a large block takes one row from each of MEMORY_STREAMS bands, so that memory sees
 * long streams. Several passes are combined before they reach the state. Returns the rows it took.
 */
INLINE size_t combine_bands(reduce_state state, const reduce_block *block, lane identity,
                            vec parameter, term_fn *term, combine_fn *combine, update_fn *update) {
    const size_t passes = block->rows / MEMORY_STREAMS;
    const size_t columns = block->columns;
    const ptrdiff_t gap = (ptrdiff_t)passes * block->row_stride;
    const bool skips = block->row_stride != (ptrdiff_t)columns;
    vec recent[BAND_COLUMNS / LANES];
    for (size_t pass = 0; pass < passes;) {
        for (size_t i = 0; i < columns; i += LANES) recent[i / LANES] = splat(identity);
        for (const size_t end = smaller(passes, pass + BAND_PASSES); pass < end; pass++) {
            const lane *from = block_row(block, pass);
            vec *to = recent;
            size_t i = 0;
            for (; i + LINE_LANES <= columns; i += LINE_LANES) {
                if (RARELY(skips)) {
                    UNROLLED for (ptrdiff_t j = 0; j < MEMORY_STREAMS; j++)
                        prefetch(from + i + j * gap, block->row_stride);
                }
                UNROLLED for (size_t k = 0; k < LINE_LANES; k += LANES, to++) *to = combine(
                    *to, combine_streams(from + i + k, gap, LANES, parameter, term, combine));
            }
            for (; i < columns; i += LANES, to++)
                *to = combine(*to, combine_streams(from + i, gap, smaller(LANES, columns - i),
                                                   parameter, term, combine));
        }
        for (size_t i = 0; i < columns; i += LANES) update(state, i, recent[i / LANES], combine);
    }
    return passes * MEMORY_STREAMS;
}

/* Dense rows that are narrower than a vector. LANES of them make one row of whole vectors, and
 * FOLD_ROWS of those combine before the LANES rows do. Returns the rows it took. */
INLINE size_t combine_thin_rows(reduce_state state, const reduce_block *block, vec parameter,
                                term_fn *term, combine_fn *combine, update_fn *update) {
    const size_t columns = block->columns;
    lane joined[LANES * LANES];
    store(joined + columns * LANES, splat(0));
    size_t top = 0;
    for (; top + FOLD_ROWS * LANES <= block->rows; top += FOLD_ROWS * LANES) {
        const lane *from = (const lane *)block->data + top * columns;
        for (size_t i = 0; i < columns * LANES; i += LANES) {
            vec parts[FOLD_ROWS];
            UNROLLED for (size_t j = 0; j < FOLD_ROWS; j++) parts[j] =
                term(load(from + j * columns * LANES + i), parameter);
            store(joined + i, fold_vectors(parts, FOLD_ROWS, combine));
        }
        vec pair[2] = {load(joined), load(joined + columns)};
        for (size_t row = 2; row < LANES; row += 2) {
            UNROLLED for (size_t k = 0; k < 2; k++) pair[k] =
                combine(pair[k], load(joined + (row + k) * columns));
        }
        update(state, 0, combine(pair[0], pair[1]), combine);
    }
    return top;
}

INLINE void combine_columns(reduce_state state, const reduce_block *given, lane identity,
                            vec parameter, term_fn *term, combine_fn *combine, run_fn *run,
                            update_fn *update) {
    const reduce_block block = *given;
    const bool divides_vector = block.columns <= LANES && !(block.columns & (block.columns - 1));
    if (divides_vector && may_read_ahead(&block)) {
        /* In one run over the whole block, each lane keeps to one column. */
        vec part = run(block.data, block.rows * block.columns, parameter);
        UNROLLED for (size_t distance = LANES / 2; distance > 0; distance /= 2) {
            if (distance >= block.columns) part = combine(part, swap_lanes(part, (int)distance));
        }
        update(state, 0, part, combine);
        return;
    }
    const bool banded = block.columns >= 4 * LINE_LANES && block.columns <= BAND_COLUMNS &&
                        block.rows * block.columns > STREAMED_RUN;
    const ptrdiff_t stride = block.row_stride;
    /* The first rows, which have a whole vector after them. */
    const size_t followed =
        may_read_ahead(&block) ? block.rows - (LANES + block.columns - 1) / block.columns : 0;
    size_t top = 0;
    if (banded)
        top = combine_bands(state, &block, identity, parameter, term, combine, update);
    else if (LANE_BITS >= 32 && LANES >= 4 && block.columns < LANES && followed)
        top = combine_thin_rows(state, &block, parameter, term, combine, update);
    for (; top < block.rows; top += FOLD_ROWS) {
        const ptrdiff_t height = (ptrdiff_t)smaller(FOLD_ROWS, block.rows - top);
        const lane *from = block_row(&block, top);
        /* Lanes past the last column only reach state that no output comes from. */
        const size_t readable = block.columns + (top + (size_t)height <= followed ? LANES - 1 : 0);
        size_t i = 0;
        for (; height == FOLD_ROWS && i + 2 * LANES <= readable; i += 2 * LANES) {
            vec pair[2];
            combine_down(pair, from + i, stride, parameter, term, combine);
            UNROLLED for (size_t k = 0; k < 2; k++) update(state, i + k * LANES, pair[k], combine);
        }
        for (; height == FOLD_ROWS && i + LANES <= readable; i += LANES) {
            vec parts[FOLD_ROWS];
            UNROLLED for (ptrdiff_t j = 0; j < FOLD_ROWS; j++) parts[j] =
                term(load(from + j * stride + i), parameter);
            update(state, i, fold_vectors(parts, FOLD_ROWS, combine), combine);
        }
        for (; i + 2 * LANES <= readable; i += 2 * LANES) {
            vec pair[2] = {term(load(from + i), parameter),
                           term(load(from + i + LANES), parameter)};
            for (ptrdiff_t j = 1; j < height; j++) {
                UNROLLED for (size_t k = 0; k < 2; k++) pair[k] =
                    combine(pair[k], term(load(from + j * stride + i + k * LANES), parameter));
            }
            UNROLLED for (size_t k = 0; k < 2; k++) update(state, i + k * LANES, pair[k], combine);
        }
        for (; i < block.columns; i += LANES) {
            const size_t width = smaller(LANES, readable - i);
            vec part = term(load_first(from + i, width, 0), parameter);
            for (ptrdiff_t j = 1; j < height; j++)
                part = combine(part, term(load_first(from + j * stride + i, width, 0), parameter));
            update(state, i, part, combine);
        }
    }
}

#endif
