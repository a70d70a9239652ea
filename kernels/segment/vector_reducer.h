/* A segment reducer that combines rows as vectors, and needs totals only for long segments. The
 * including file gives what totals.h needs, the constant IDENTITY, and `combine`. */
#ifndef KERNELS_SEGMENT_VECTOR_REDUCER_H
#define KERNELS_SEGMENT_VECTOR_REDUCER_H

enum { IS_WEIGHTED = 0 };
#define BLOCK_ROWS SEGMENT_BLOCK

#include "kernels/segment/csr.h"
#include "kernels/segment/totals.h"

enum {
    SETTLED_AT_ONCE = 128, /* segments, so that their results are still in the cache */
    RESULTS_AHEAD = 12     /* how many rows early a streamed row's result is prefetched */
};

INLINE lane *result_at(const segment_results *results, size_t segment) {
    return (lane *)results->data + (ptrdiff_t)segment * results->stride;
}

static void clear(const segment_results *results, size_t segments, size_t width) {
    const lane neutral = neutral_element(results->flip);
    if (results->stride == (ptrdiff_t)width)
        fill_row(results->data, neutral, segments * width);
    else
        for (size_t s = 0; s < segments; s++) fill_row(result_at(results, s), neutral, width);
}

#if LANE_IS_FLOAT

INLINE vec divisors_of(segment_scaling scaling, vec lengths) {
    lengths = greater(lengths, splat(1));
    return scaling == SEGMENT_BY_ROOT ? vsqrt(lengths) : lengths;
}

/* Returns the lanes that are not finite. */
INLINE mask divide_part(lane *to, size_t count, vec divisors) {
    const vec sums = load_first(to, count, 0);
    store_first(to, sums / divisors, count);
    return ~is_finite(sums);
}

static void scale(const segment_results *results, const uint8_t *lengths, size_t segments,
                  size_t width) {
    const segment_results local = *results;
    mask overflowed = {0};
    size_t s = 0;
    for (; local.stride == 1 && s + LANES <= segments; s += LANES) {
        lane each[LANES];
        OVER_LANES for (size_t i = 0; i < LANES; i++) each[i] = lengths[s + i];
        overflowed |=
            divide_part(result_at(&local, s), LANES, divisors_of(local.scaling, load(each)));
    }
    for (; s < segments; s++) {
        if (width > 2 * LANES && lengths[s] < 2) continue;
        const vec divisors = divisors_of(local.scaling, splat(lengths[s]));
        for (size_t i = 0; i < width; i += LANES)
            overflowed |=
                divide_part(result_at(&local, s) + i, smaller(LANES, width - i), divisors);
    }
    if (any(overflowed)) report_overflow(results);
}

#endif

INLINE bool fills_empty_segments(const segment_results *results) {
    return !results->initial && *(const lane *)results->empty != neutral_element(results->flip);
}

/* An empty segment holds the identity so far. */
static void settle(const segment_results *results, const uint8_t *lengths, size_t segments,
                   size_t width) {
#if LANE_IS_FLOAT
    if (results->scaling != SEGMENT_UNSCALED) scale(results, lengths, segments, width);
#endif
    if (!fills_empty_segments(results)) return;
    const lane empty = *(const lane *)results->empty;
    lane *restrict to = results->data;
    if (results->stride == 1) {
        for (size_t s = 0; s < segments; s++) to[s] = lengths[s] ? to[s] : empty;
        return;
    }
    for (size_t s = 0; s < segments; s++)
        if (!lengths[s]) fill_row(to + (ptrdiff_t)s * results->stride, empty, width);
}

static void fold(const segment_results *results, const segment_rows *rows, const int64_t *starts,
                 size_t segments) {
    const bool settles = results->scaling != SEGMENT_UNSCALED || fills_empty_segments(results);
    csr_product m = {.rows = *rows, .origin = starts[0], .to_stride = results->stride};
    for (size_t done = 0; done < segments; done += m.segments) {
        const segment_results part = results_from(results, done);
        m.starts = starts + done;
        m.segments = smaller(settles ? SETTLED_AT_ONCE : segments, segments - done);
        m.to = part.data;
        m.initial = part.initial;
        multiply_csr(&m);
        if (!settles) break;
        uint8_t lengths[SETTLED_AT_ONCE];
        for (size_t s = 0; s < m.segments; s++) lengths[s] = (u8)(m.starts[s + 1] - m.starts[s]);
        settle(&part, lengths, m.segments, rows->width);
    }
}

INLINE vec combine_at(const lane *a, const lane *b, size_t count, uint64_t flip) {
    return combine_flipped(load_first(a, count, 0), load_first(b, count, 0), flip);
}

/* Past the whole lines, a row's last vector may overlap the one before. So it is read first and
 * written last. */
INLINE void stream_rows(segment_results into, segment_rows from, const int64_t *ids, size_t count) {
    const bool has_rest = from.width % LINE_LANES != 0;
    const size_t last_count = smaller(from.width, LANES);
    const size_t last = from.width - last_count;
    const size_t lead = from.prefetch_distance;
    for (size_t i = 0; i < count; i++) {
        if (RARELY(ids[i] < 0)) continue;
        const size_t ahead = smaller(i + RESULTS_AHEAD, count - 1);
        const lane *row = row_at(&from, i);
        const lane *row_ahead = row_at(&from, smaller(i + lead, count - 1));
        lane *to = result_at(&into, (size_t)ids[i]);
        const size_t to_ahead = (size_t)ids[ahead] * (size_t)into.stride;
        vec end = {0};
        if (has_rest) end = combine_at(to + last, row + last, last_count, from.flip);
        size_t j = 0;
        for (; j + LINE_LANES <= from.width; j += LINE_LANES) {
            __builtin_prefetch(row_ahead + j);
            prefetch(into.data, (ptrdiff_t)(to_ahead + j));
            UNROLLED for (size_t k = 0; k < LINE_LANES; k += LANES)
                store(to + j + k, combine_at(to + j + k, row + j + k, LANES, from.flip));
        }
        if (!has_rest) continue;
        __builtin_prefetch(row_ahead + j);
        prefetch(into.data, (ptrdiff_t)(to_ahead + j));
        for (; j < last; j += LANES) store(to + j, combine_at(to + j, row + j, LANES, from.flip));
        update_first(to + last, end, last_count);
    }
}

typedef enum { ONE_ELEMENT, PART_OF_A_VECTOR, TWO_VECTORS /* which may overlap */ } short_row;

/* These need no inner loop. The last few rows have no ids ahead, but go through the same code, so
 * that which of two NaNs wins does not depend on where a call ends. */
INLINE void stream_short_rows(segment_results into, segment_rows from, const int64_t *ids,
                              size_t count, short_row kind) {
    const size_t width = from.width;
    for (size_t i = 0; i < count;) {
        const size_t lead = i + 2 * RESULTS_AHEAD < count ? 2 * RESULTS_AHEAD : 0;
        for (const size_t last = count - lead; i < last; i++) {
            if (RARELY(ids[i] < 0)) continue;
            prefetch(into.data, (ptrdiff_t)((size_t)ids[i + lead] * (size_t)into.stride));
            const lane *row = row_at(&from, i);
            lane *to = result_at(&into, (size_t)ids[i]);
            if (kind == ONE_ELEMENT) {
                *to = combine_flipped(splat(*to), splat(*row), from.flip)[0];
            } else if (kind == PART_OF_A_VECTOR) {
                update_first(to, combine_at(to, row, width, from.flip), width);
            } else {
                const vec end =
                    combine_at(to + width - LANES, row + width - LANES, LANES, from.flip);
                store(to, combine_at(to, row, LANES, from.flip));
                store(to + width - LANES, end);
            }
        }
    }
}

static void stream(const segment_results *results, const segment_rows *rows, const int64_t *ids,
                   size_t count) {
    if (rows->width == 1)
        stream_short_rows(*results, *rows, ids, count, ONE_ELEMENT);
    else if (HAS_MASKED_ACCESS && LANE_BITS >= 32 && rows->width <= LANES)
        stream_short_rows(*results, *rows, ids, count, PART_OF_A_VECTOR);
    else if (rows->width >= LANES && rows->width <= 2 * LANES)
        stream_short_rows(*results, *rows, ids, count, TWO_VECTORS);
    else
        stream_rows(*results, *rows, ids, count);
}

/* Folds the rows as if they were segments of the greatest length, and adds up the results. */
static void add(void *totals, const segment_rows *rows, size_t count) {
    enum { MOST_PARTS = 8, ROOM = SEGMENT_ROW_BYTES / sizeof(lane) };
    _Alignas(VECTOR_BYTES) lane parts[ROOM];
    int64_t starts[MOST_PARTS + 1];
    const size_t width = rows->width;
    const size_t most = smaller(MOST_PARTS, ROOM / width);
    csr_product m = {.rows = *rows, .starts = starts, .to = parts, .to_stride = (ptrdiff_t)width};
    for (size_t done = 0; done < count;) {
        starts[0] = (int64_t)done;
        for (m.segments = 0; m.segments < most && done < count;) {
            done = smaller(count, done + LONGEST_FOLDED);
            starts[++m.segments] = (int64_t)done;
        }
        multiply_csr(&m);
        for (size_t s = 0; s < m.segments; s++)
            absorb_row(totals, parts + s * width, width, rows->flip);
    }
}

#define VECTOR_REDUCER(flip)                                                                       \
    { sizeof(total), fold, clear, stream, settle, start, add, scatter, merge, finish, flip }

#ifndef HAS_KEYS
static const segment_reducer this_reducer = VECTOR_REDUCER(0);
#endif

#endif
