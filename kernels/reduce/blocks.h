/* The loops of reducers that combine terms with one cheap operation. They give a vector of results
 * at a time, so they are fast on short rows and narrow columns too. */
#ifndef KERNELS_REDUCE_BLOCKS_H
#define KERNELS_REDUCE_BLOCKS_H

#include "kernels/loops/ahead.h"
#include "kernels/loops/fold.h"
#include "kernels/simd/opaque.h"

#define SHARED_LOOP static __attribute__((noinline))

/* What elements contribute. */
typedef vec term_fn(vec x, vec parameter);
/* The terms of `count` contiguous elements, combined down to one vector. */
typedef vec run_fn(const lane *from, size_t count, vec parameter);
/* Takes the parts of LANES outputs into the state. */
typedef void update_fn(reduce_state state, size_t output, vec part, combine_fn *combine);

enum { ROWS_AT_ONCE = LANES < 8 ? LANES : 8 };

/* From this length on, a run or a block of columns is read as several streams, which memory serves
 * faster than one. */
enum {
    STREAMS = FOLD_CHAINS / 2,
    STREAMED_RUN = ((HAS_WIDE_VECTORS ? 32 : 128) << 10) / sizeof(lane)
};

/* Runs only get this long in tensors that come from main memory. */
enum { HUGE_RUN = (512 << 10) / sizeof(lane) };

INLINE vec plain_term(vec x, vec parameter) {
    (void)parameter;
    return x;
}

/* Whether a whole vector can be read at any element of the rows before `end`. */
INLINE bool may_read_ahead(const reduce_block *block, size_t end) {
    return block->row_stride == (ptrdiff_t)block->columns &&
           (block->rows - end) * block->columns >= LANES;
}

/* A run is whole vectors, then from 1 to LANES elements more. Those are the `wanted` lanes of the
 * vector at `offset`, which overlaps the one before if there is one. */
typedef struct {
    size_t whole, offset;
    mask wanted;
} run_end;

INLINE run_end end_of_run(size_t count) {
    const size_t whole = (count - 1) / LANES * LANES;
    if (whole == 0) return (run_end){0, 0, first_lanes(count)};
    return (run_end){whole, count - LANES, ~first_lanes(whole + LANES - count)};
}

/* The elements of a run after its last whole FOLD_STEP. */
INLINE vec combine_rest(const lane *from, size_t count, lane identity, vec parameter, term_fn *term,
                        combine_fn *combine) {
    if (count % FOLD_STEP == 0) return splat(identity);
    const run_end end = end_of_run(count);
    const vec last = load_first(from + end.offset, smaller(count, LANES), 0);
    vec rest = choose(end.wanted, term(last, parameter), splat(identity));
    for (size_t i = count / FOLD_STEP * FOLD_STEP; i < end.whole; i += LANES)
        rest = combine(rest, term(load(from + i), parameter));
    return rest;
}

/* Steps `first` to `end` of a run of `count`. Each takes a pair of vectors into every chain. */
INLINE vec combine_steps(const lane *from, size_t count, size_t first, size_t end, vec so_far,
                         lane identity, vec parameter, term_fn *term, combine_fn *combine) {
    if (first == end) return so_far;
    const bool streamed = count >= STREAMED_RUN;
    const size_t gap = 2 * LANES * (streamed ? count / FOLD_STEP : 1);
    const size_t advance = streamed ? 2 * LANES : FOLD_STEP;
    vec chains[STREAMS];
    UNROLLED for (size_t j = 0; j < STREAMS; j++) chains[j] = splat(identity);
    for (const lane *at = from + first * advance; at < from + end * advance; at += advance) {
        if (!streamed) prefetch_span(at, LOOK_AHEAD, FOLD_STEP);
        if (HAS_WIDE_VECTORS && LANE_IS_FLOAT && RARELY(count >= HUGE_RUN)) {
            UNROLLED for (size_t j = 0; j < STREAMS; j++) prefetch_across_pages(at + j * gap, 2);
        }
        UNROLLED for (size_t j = 0; j < STREAMS; j++) chains[j] =
            combine(chains[j], combine(term(load(at + j * gap), parameter),
                                       term(load(at + j * gap + LANES), parameter)));
    }
    return combine(fold_vectors(chains, STREAMS, combine), so_far);
}

INLINE vec combine_run(const lane *from, size_t count, lane identity, vec parameter, term_fn *term,
                       combine_fn *combine) {
    const vec rest = combine_rest(from, count, identity, parameter, term, combine);
    return combine_steps(from, count, 0, count / FOLD_STEP, rest, identity, parameter, term,
                         combine);
}

/* ROWS_AT_ONCE rows side by side, each down to one vector. */
INLINE void combine_short_rows(vec *parts, const lane *from, ptrdiff_t stride, run_end end,
                               lane identity, vec parameter, term_fn *term, combine_fn *combine) {
    vec own[ROWS_AT_ONCE];
    prefetch_span(from, LOOK_AHEAD + (ptrdiff_t)end.whole * ROWS_AT_ONCE, ROWS_AT_ONCE * LANES);
    UNROLLED for (ptrdiff_t j = 0; j < ROWS_AT_ONCE; j++) own[j] =
        choose(end.wanted, term(load(from + j * stride + end.offset), parameter), splat(identity));
    for (size_t i = 0; i < end.whole; i += LANES) {
        prefetch_span(from, LOOK_AHEAD + (ptrdiff_t)i * ROWS_AT_ONCE, ROWS_AT_ONCE * LANES);
        UNROLLED for (ptrdiff_t j = 0; j < ROWS_AT_ONCE; j++) own[j] =
            combine(own[j], term(load(from + j * stride + i), parameter));
    }
    UNROLLED for (size_t j = 0; j < ROWS_AT_ONCE; j++) parts[j] = own[j];
}

/* Takes LANES rows at a time from the first `rows`, and returns how many it took. */
INLINE size_t combine_short_block(reduce_state state, const reduce_block *block, size_t rows,
                                  run_end end, lane identity, vec parameter, term_fn *term,
                                  combine_fn *combine, update_fn *update) {
    size_t top = 0;
    for (; top + LANES <= rows; top += LANES) {
        vec parts[LANES];
        for (size_t row = 0; row < LANES; row += ROWS_AT_ONCE)
            combine_short_rows(parts + row, block_row(block, top + row), block->row_stride, end,
                               identity, parameter, term, combine);
        update(state, top, combine_each(parts, combine), combine);
    }
    return top;
}

#define EVEN_COUPLES(i) ((i) / 2 * 4 + (i) % 2)
#define ODD_COUPLES(i) (EVEN_COUPLES(i) + 2)

/* Combines each lane of two vectors with the one that is 1 or 2 away. */
INLINE vec combine_near_lanes(vec first, vec second, int distance, combine_fn *combine) {
    if (distance == 2)
        return combine(SHUFFLE(first, second, EVEN_COUPLES), SHUFFLE(first, second, ODD_COUPLES));
    return combine(SHUFFLE(first, second, EVEN_LANES), SHUFFLE(first, second, ODD_LANES));
}

/* Dense rows of a constant length that divides half a vector: neighbours combine, in the order of
 * `combine_each`, until each lane is a row. Returns how many rows it took. */
INLINE size_t combine_neighbours(reduce_state state, const reduce_block *block, size_t columns,
                                 vec parameter, term_fn *term, combine_fn *combine,
                                 update_fn *update) {
    size_t top = 0;
    for (; top + LANES <= block->rows; top += LANES) {
        const lane *from = (const lane *)block->data + top * columns;
        vec parts[LANES / 2] = {{0}};
        prefetch_span(from, LOOK_AHEAD, columns * LANES);
        UNROLLED for (size_t j = 0; j < columns; j++) parts[j] =
            opaque(term(load(from + j * LANES), parameter));
        UNROLLED for (size_t half = columns / 2; half > 0; half /= 2) {
            const int distance = GROUP_LANES == 4 && columns >= 4 && half == columns / 2 ? 2 : 1;
            UNROLLED for (size_t j = 0; j < half; j++) parts[j] =
                combine_near_lanes(parts[2 * j], parts[2 * j + 1], distance, combine);
        }
        update(state, top, parts[0], combine);
    }
    return top;
}

INLINE void combine_rows(reduce_state state, const reduce_block *given, lane identity,
                         vec parameter, term_fn *term, combine_fn *combine, run_fn *run,
                         update_fn *update) {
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
            top = combine_neighbours(state, &block, 2, parameter, term, combine, update);
        if (block.columns == 4 && LANES > 4)
            top = combine_neighbours(state, &block, 4, parameter, term, combine, update);
        if (block.columns == 8 && LANES > 8)
            top = combine_neighbours(state, &block, 8, parameter, term, combine, update);
    }
    if (!top && block.columns <= FOLD_STEP &&
        (block.columns >= LANES || may_read_ahead(&block, 0))) {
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
    for (; top < block.rows; top += LANES) {
        vec parts[LANES];
        _Pragma("GCC unroll 1") for (size_t row = 0; row < LANES; row++) parts[row] =
            top + row < block.rows ? run(block_row(&block, top + row), block.columns, parameter)
                                   : splat(identity);
        update(state, top, combine_each(parts, combine), combine);
    }
}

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

/* The terms of `count` columns in STREAMS rows. */
INLINE vec combine_streams(const lane *from, ptrdiff_t gap, size_t count, vec parameter,
                           term_fn *term, combine_fn *combine) {
    vec parts[STREAMS];
    UNROLLED for (ptrdiff_t j = 0; j < STREAMS; j++) parts[j] =
        term(load_first(from + j * gap, count, 0), parameter);
    return fold_vectors(parts, STREAMS, combine);
}

/* A pass over a large block takes one row from each of STREAMS bands, so that memory sees long
 * streams. Several passes are combined before they reach the state. Returns the rows it took. */
INLINE size_t combine_bands(reduce_state state, const reduce_block *block, lane identity,
                            vec parameter, term_fn *term, combine_fn *combine, update_fn *update) {
    const size_t passes = block->rows / STREAMS;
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
                    UNROLLED for (ptrdiff_t j = 0; j < STREAMS; j++)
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
    return passes * STREAMS;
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
    if (divides_vector && may_read_ahead(&block, 0)) {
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
        may_read_ahead(&block, 0) ? block.rows - (LANES + block.columns - 1) / block.columns : 0;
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
