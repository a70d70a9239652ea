/* A segment reducer that combines blocks of up to SHORT_SEGMENT rows in registers. Its elements are
 * lanes. It needs what totals.h does, the constant IDENTITY, and `combine`. */
#ifndef KERNELS_SEGMENT_BY_BLOCKS_H
#define KERNELS_SEGMENT_BY_BLOCKS_H

#include "kernels/loops/ahead.h"
#include "kernels/segment/totals.h"

enum {
    WIDEST_STRIP = LANE_IS_FLOAT ? 8 : 4, /* vectors */
    BLOCKS_AT_ONCE = 16,                  /* whose rows stay in the cache from strip to strip */
    ROWS_AHEAD = HAS_WIDE_VECTORS ? 24 : 16,
    TARGETS_AHEAD = HAS_WIDE_VECTORS ? 12 : ROWS_AHEAD, /* of long rows that come in any order */
    ELEMENTS_AHEAD = (12 << 10) / sizeof(lane),         /* with wide vectors, in so many rows: */
    FEWEST_ROWS_AHEAD = 12,
    MOST_ROWS_AHEAD = 64,
    RESULTS_AHEAD = 4,
    FAR_ELEMENTS = (512 << 10) / sizeof(lane),

    COLUMN_VECTORS = (SHORT_SEGMENT + LANES - 1) / LANES
};

INLINE vec combine(vec a, vec b);

/* Block s has the positions [starts[s] - origin, starts[s + 1] - origin), and goes to row s. */
typedef struct {
    segment_rows rows;
    const int64_t *starts;
    int64_t origin;
    size_t count;
    lane *to;
    ptrdiff_t to_stride;
    bool onto; /* what is there joins in */
} blocks;

/* A constant number of vectors side by side, of `count` lanes each. To fit what is left of a row in
 * one pass, the second half may overlap the first. */
typedef struct {
    size_t vectors, count, overlap;
} strip;

INLINE size_t place_in(strip shape, size_t k) {
    return k * LANES - (2 * k >= shape.vectors ? shape.overlap : 0);
}

INLINE void combine_row(vec *running, const lane *row, strip shape) {
    UNROLLED for (size_t k = 0; k < shape.vectors; k++) running[k] =
        combine(running[k], load_first(row + place_in(shape, k), shape.count, 0));
}

INLINE void prefetch_strip(const lane *row, strip shape) {
    UNROLLED for (size_t k = 0; k < shape.vectors; k += LINE_LANES / LANES)
        prefetch(row, (ptrdiff_t)place_in(shape, k));
}

/* How many rows ahead to prefetch. Wide vectors keep about as many lines under way at any width. */
INLINE size_t rows_ahead(size_t width) {
    if (!HAS_WIDE_VECTORS || !LANE_IS_FLOAT) return ROWS_AHEAD;
    if (width > ELEMENTS_AHEAD / FEWEST_ROWS_AHEAD) return FEWEST_ROWS_AHEAD;
    return smaller(ELEMENTS_AHEAD / width, MOST_ROWS_AHEAD);
}

/* From `column` on. Returns how many columns it took. */
INLINE size_t fold_strip(blocks b, size_t column, size_t vectors, size_t count) {
    const size_t taken = vectors > 1 ? smaller(vectors * LANES, b.rows.width - column) : count;
    const strip shape = {vectors, count, vectors * count - taken};
    /* Memory that is read straight through is left to the processor, unless it falls behind. */
    const bool is_far =
        HAS_WIDE_VECTORS && streams_need_prefetch && b.rows.reach * b.rows.width >= FAR_ELEMENTS;
    const bool prefetches = is_far || b.rows.picks || b.rows.stride > (ptrdiff_t)(vectors * LANES);
    const size_t lead = rows_ahead(b.rows.width);
    b.rows.data = (const lane *)b.rows.data + column;
    for (size_t s = 0, i = (size_t)(b.starts[0] - b.origin); s < b.count; s++) {
        const size_t last = (size_t)(b.starts[s + 1] - b.origin);
        if (i == last && b.onto) continue;
        lane *to = b.to + (ptrdiff_t)s * b.to_stride + column;
        if (is_far) prefetch_span(to, RESULTS_AHEAD * b.to_stride, vectors * LANES);
        vec running[WIDEST_STRIP];
        UNROLLED for (size_t k = 0; k < vectors; k++) running[k] =
            b.onto ? load_first(to + place_in(shape, k), count, 0) : splat(IDENTITY);
        for (; !prefetches && i < last; i++)
            combine_row(running, (const lane *)b.rows.data + (ptrdiff_t)i * b.rows.stride, shape);
        for (; i < last; i++) {
            prefetch_strip(row_at(&b.rows, smaller(i + lead, b.rows.reach - 1)), shape);
            combine_row(running, row_at(&b.rows, i), shape);
        }
        UNROLLED for (size_t k = 0; k < vectors; k++)
            store_first(to + place_in(shape, k), running[k], count);
    }
    return taken;
}

/* Rows of one element. Adjacent ones are read as whole vectors and masked, so that no branch
 * depends on a block's length. */
INLINE void fold_column(blocks b) {
    const bool adjacent = !b.rows.picks && b.rows.stride == 1 && !b.onto;
    for (size_t s = 0; s < b.count; s++) {
        lane *to = b.to + (ptrdiff_t)s * b.to_stride;
        const size_t first = (size_t)(b.starts[s] - b.origin);
        const size_t length = (size_t)(b.starts[s + 1] - b.starts[s]);
        if (adjacent && first + COLUMN_VECTORS * LANES <= b.rows.reach) {
            vec running = splat(IDENTITY);
            UNROLLED for (size_t i = 0; i < SHORT_SEGMENT; i += LANES) {
                const mask inside = lane_indices() + (signed_lane)i < (signed_lane)length;
                const vec x = load((const lane *)b.rows.data + first + i);
                running = combine(running, choose(inside, x, splat(IDENTITY)));
            }
            *to = fold_lanes(running, combine);
        } else {
            vec running = splat(b.onto ? *to : IDENTITY);
            for (size_t i = first; i < first + length; i++)
                running = combine(running, splat(*row_at(&b.rows, i)));
            *to = running[0];
        }
    }
}

static __attribute__((noinline)) void fold_blocks(const blocks *b) {
    const size_t width = b->rows.width;
    if (width == 1) {
        fold_column(*b);
        return;
    }
    /* Most rows are only a few wide vectors long. */
    const bool is_wide = HAS_WIDE_VECTORS && LANE_BITS >= 32;
    size_t column = 0;
    while (column + WIDEST_STRIP / 2 * LANES < width)
        column += fold_strip(*b, column, WIDEST_STRIP, LANES);
    if (is_wide && LANE_IS_FLOAT && column + 2 * LANES < width)
        column += fold_strip(*b, column, 4, LANES);
    while ((is_wide || LANE_IS_FLOAT) && column + LANES < width)
        column += fold_strip(*b, column, 2, LANES);
    if (is_wide && column + LANES == width) column += fold_strip(*b, column, 1, LANES);
    while (column < width) column += fold_strip(*b, column, 1, smaller(LANES, width - column));
}

INLINE lane *result_at(const segment_results *results, size_t segment) {
    return (lane *)results->data + (ptrdiff_t)segment * results->stride;
}

INLINE void settle_row(const segment_results *results, size_t segment, int64_t length,
                       size_t width) {
    lane *to = result_at(results, segment);
    if (length == 0) {
        fill_empty(to, results->empty, width);
    } else if (LANE_IS_FLOAT && results->scaling != SEGMENT_UNSCALED) {
        const lane divisor = (lane)divisor_of(results->scaling, length);
        for (size_t i = 0; i < width; i++) to[i] /= divisor;
    }
}

static void fold(const segment_results *results, const segment_rows *rows, const int64_t *starts,
                 size_t segments) {
    const segment_results local = *results;
    const size_t width = rows->width;
    blocks b = {*rows, starts, starts[0], 0, local.data, local.stride, !local.empty};
    const bool scales = local.scaling != SEGMENT_UNSCALED;
    /* The strips leave the identity in an empty segment. */
    const bool fills = local.empty && *(const lane *)local.empty != IDENTITY;
    /* These widths are a single strip on any ISA, so their rows need not stay in the cache. */
    const bool is_one_full_strip =
        LANE_IS_FLOAT && (width == WIDEST_STRIP * LANES || width == 2 * LANES);
    const size_t most = is_one_full_strip ? 4 * BLOCKS_AT_ONCE : BLOCKS_AT_ONCE;
    for (size_t done = 0; done < segments; done += most) {
        b.starts = starts + done;
        b.count = smaller(most, segments - done);
        b.to = result_at(&local, done);
        fold_blocks(&b);
        for (size_t s = 0; (scales || fills) && s < b.count; s++) {
            const int64_t length = b.starts[s + 1] - b.starts[s];
            if (RARELY(scales || length == 0)) settle_row(&local, done + s, length, width);
        }
    }
}

static void clear(const segment_results *results, const int64_t *listed, size_t count,
                  size_t width) {
    const segment_results local = *results;
    if (!listed && local.stride == (ptrdiff_t)width) {
        fill_empty(local.data, &(lane){IDENTITY}, count * width);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        lane *to = result_at(&local, listed ? (size_t)listed[i] : i);
        if (width == 1)
            *to = IDENTITY;
        else
            fill_empty(to, &(lane){IDENTITY}, width);
    }
}

INLINE void stream_elements(segment_results into, segment_rows from, const int64_t *ids,
                            size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (RARELY(ids[i] < 0)) continue;
        lane *to = result_at(&into, (size_t)ids[i]);
        *to = combine(splat(*to), splat(*row_at(&from, i)))[0];
    }
}

/* Past the whole lines, a row's last vector may overlap the one before. So it is read first and
 * written last. */
INLINE void stream_rows(segment_results into, segment_rows from, const int64_t *ids, size_t count) {
    const bool has_rest = from.width % LINE_LANES != 0;
    const size_t last_count = smaller(from.width, LANES);
    const size_t last = from.width - last_count;
    const size_t lead = rows_ahead(from.width);
    for (size_t i = 0; i < count; i++) {
        if (RARELY(ids[i] < 0)) continue;
        const size_t ahead = smaller(i + TARGETS_AHEAD, count - 1);
        const lane *row = row_at(&from, i);
        const lane *row_ahead = row_at(&from, smaller(i + lead, count - 1));
        lane *to = result_at(&into, (size_t)ids[i]);
        const size_t to_ahead = (size_t)ids[ahead] * (size_t)into.stride;
        vec end = {0};
        if (has_rest)
            end = combine(load_first(to + last, last_count, 0),
                          load_first(row + last, last_count, 0));
        size_t j = 0;
        for (; j + LINE_LANES <= from.width; j += LINE_LANES) {
            __builtin_prefetch(row_ahead + j);
            prefetch(into.data, (ptrdiff_t)(to_ahead + j));
            UNROLLED for (size_t k = 0; k < LINE_LANES; k += LANES)
                store(to + j + k, combine(load(to + j + k), load(row + j + k)));
        }
        if (!has_rest) continue;
        __builtin_prefetch(row_ahead + j);
        prefetch(into.data, (ptrdiff_t)(to_ahead + j));
        for (; j < last; j += LANES) store(to + j, combine(load(to + j), load(row + j)));
        update_first(to + last, end, last_count);
    }
}

/* Rows of part of a vector, or of two that may overlap, need no inner loop. The last few have no
 * ids ahead. They go through the same code, so that a NaN does not show where a call ends. */
INLINE void stream_short_rows(segment_results into, segment_rows from, const int64_t *ids,
                              size_t count, bool is_part) {
    const size_t width = from.width;
    for (size_t i = 0; i < count;) {
        const size_t lead = i + ROWS_AHEAD < count ? ROWS_AHEAD : 0;
        for (const size_t last = count - lead; i < last; i++) {
            if (RARELY(ids[i] < 0)) continue;
            prefetch(into.data, (ptrdiff_t)((size_t)ids[i + lead] * (size_t)into.stride));
            const lane *row = row_at(&from, i);
            lane *to = result_at(&into, (size_t)ids[i]);
            if (is_part) {
                update_first(to, combine(load_first(to, width, 0), load_first(row, width, 0)),
                             width);
            } else {
                const vec end = combine(load(to + width - LANES), load(row + width - LANES));
                store(to, combine(load(to), load(row)));
                store(to + width - LANES, end);
            }
        }
    }
}

static void stream(const segment_results *results, const segment_rows *rows, const int64_t *ids,
                   size_t count) {
    if (rows->width == 1)
        stream_elements(*results, *rows, ids, count);
    else if (HAS_MASKED_ACCESS && LANE_BITS >= 32 && rows->width <= LANES)
        stream_short_rows(*results, *rows, ids, count, true);
    else if (LANE_IS_FLOAT && rows->width >= LANES && rows->width <= 2 * LANES)
        stream_short_rows(*results, *rows, ids, count, false);
    else
        stream_rows(*results, *rows, ids, count);
}

static void settle(const segment_results *results, const int64_t *lengths, size_t segments,
                   size_t width) {
    const segment_results local = *results;
    for (size_t s = 0; s < segments; s++) settle_row(&local, s, lengths[s], width);
}

static void add(void *totals, const segment_rows *rows, size_t count) {
    _Alignas(VECTOR_BYTES) lane combined[BLOCKS_AT_ONCE * (SEGMENT_ROW_BYTES / sizeof(lane))];
    int64_t starts[BLOCKS_AT_ONCE + 1];
    const size_t width = rows->width;
    blocks b = {*rows, starts, 0, 0, combined, (ptrdiff_t)width, false};
    for (size_t done = 0; done < count;) {
        starts[0] = (int64_t)done;
        for (b.count = 0; b.count < BLOCKS_AT_ONCE && done < count;) {
            done = smaller(count, done + SHORT_SEGMENT);
            starts[++b.count] = (int64_t)done;
        }
        fold_blocks(&b);
        for (size_t s = 0; s < b.count; s++) absorb_row(totals, combined + s * width, width);
    }
}

static const segment_reducer this_reducer = {sizeof(total), fold, clear,   stream, settle,
                                             start,         add,  scatter, merge,  finish};

#endif
