/* The product of a CSR matrix and a dense one, with `combine` in the place of addition. Segment
 * reductions are the case in which every weight is 1. The including file defines IDENTITY,
 * IS_WEIGHTED, BLOCK_ROWS and `combine`. With HAS_KEYS, IDENTITY and `combine` are those of keys.
 *
 * A tile of the result's row stays in registers while a block of that segment's rows is combined
 * into it. Adding up the blocks afterwards also slows the growth of the rounding error. */
#ifndef KERNELS_SEGMENT_CSR_H
#define KERNELS_SEGMENT_CSR_H

#include "kernels/loops/ahead.h"
#include "kernels/loops/fold.h"
#include "kernels/segment/slots.h"
#include "kernels/simd/opaque.h"

enum { TILE_VECTORS = 8, TILE_LANES = TILE_VECTORS * LANES };

INLINE vec combine(vec a, vec b);

/* Turns elements into keys, and back. */
INLINE vec flipped(vec x, uint64_t flip) {
#ifdef HAS_KEYS
    return (vec)((uvec)x ^ (unsigned_lane)flip);
#else
    (void)flip;
    return x;
#endif
}

/* `combine` for elements. */
INLINE vec combine_flipped(vec a, vec b, uint64_t flip) {
    return flipped(combine(flipped(a, flip), flipped(b, flip)), flip);
}

INLINE lane neutral_element(uint64_t flip) { return flipped(splat(IDENTITY), flip)[0]; }

/* Segment s has rows [starts[s] - origin, starts[s + 1] - origin), and goes to row s of `to`. */
typedef struct {
    segment_rows rows;
    const int64_t *starts;
    int64_t origin;
    size_t segments;
    lane *to;
    const lane *initial; /* NULL, or rows to start from */
    ptrdiff_t to_stride;
    const lane *weights; /* of the picked rows */
    size_t weight_stride;
    bool times_i; /* the lanes are complex numbers, and the weights imaginary */
} csr_product;

/* A constant number of vectors of `lanes` each, which is less than LANES only for a single one. To
 * end with the row, the last one is moved back by `overlap`. Integers have only tiles of 1, 2, 4
 * and 8 vectors, and so move the whole second half. */
typedef struct {
    size_t column, vectors, lanes, overlap;
    bool is_last; /* of its row */
} tile;

INLINE size_t place_in(tile t, size_t k) {
    const bool is_moved = LANE_IS_FLOAT ? k + 1 == t.vectors : 2 * k >= t.vectors;
    return t.column + k * LANES - (is_moved ? t.overlap : 0);
}

INLINE vec add_product(vec sum, lane weight, vec x) {
#if LANE_IS_FLOAT
    return vfma(splat(weight), x, sum);
#else
    return sum + times(splat(weight), x);
#endif
}

INLINE void combine_row(vec *sums, const csr_product *m, size_t i, const lane *row, tile t) {
    const lane weight = IS_WEIGHTED ? m->weights[i * m->weight_stride] : 1;
    UNROLLED for (size_t k = 0; k < t.vectors; k++) {
        const vec x = flipped(load_first(row + place_in(t, k), t.lanes, 0), m->rows.flip);
        sums[k] = IS_WEIGHTED ? add_product(sums[k], weight, x) : combine(sums[k], x);
    }
}

INLINE void prefetch_tile(const lane *data, ptrdiff_t row_offset, tile t) {
    prefetch_span(data, row_offset, t.vectors * LANES);
    prefetch(data, row_offset + (ptrdiff_t)(place_in(t, t.vectors - 1) + t.lanes - 1));
}

/* The cache lines of a tile are prefetched for different rows, `stagger` rows apart, which L3
 * serves a tenth to a fifth faster. Long rows, and rows that share lines with their neighbours,
 * gain only from a short stagger. */
enum { STAGGER = 10, SHORT_STAGGER = 4 /* rows */ };

INLINE bool is_few_whole_lines(ptrdiff_t stride) {
    return (size_t)stride % LINE_LANES == 0 && (size_t)stride <= 4 * LINE_LANES;
}

INLINE void prefetch_picked(const lane *data, const int64_t *picks, ptrdiff_t stride, tile t) {
    /* Asking twice for one line is not free. */
    const size_t grain = smaller(t.vectors * VECTOR_BYTES, LINE_BYTES);
    const bool straddles = ((uintptr_t)data | (size_t)stride * sizeof(lane)) % grain;
    const size_t stagger =
        t.is_last && is_few_whole_lines(stride) && !straddles ? STAGGER : SHORT_STAGGER;
    if (straddles)
        prefetch(data, *picks * stride + (ptrdiff_t)(place_in(t, t.vectors - 1) + t.lanes - 1));
    UNROLLED for (size_t k = (t.vectors * LANES - 1) / LINE_LANES + 1; k > 0; k--, picks += stagger)
        prefetch(data, *picks * stride + (ptrdiff_t)((k - 1) * LINE_LANES));
}

INLINE vec times_i(vec pairs) {
    const vec swapped = swap_lanes(pairs, 1);
    return choose((mask)((lane_indices() & 1) == 0), -swapped, swapped);
}

/* to = prior + rows [first, last), where `prior` may be NULL. */
INLINE void fold_tile(const csr_product *m, size_t first, size_t last, tile t, lane *to,
                      const lane *prior) {
    /* Or the compiler would keep an offset for each vector, more than there are registers for. */
    const lane *data = opaque_pointer((const lane *)m->rows.data + t.column);
    const size_t column = t.column;
    t.column = 0;
    const int64_t *picks = m->rows.picks;
    const ptrdiff_t stride = m->rows.stride;
    const size_t ahead = m->rows.prefetch_distance;
    vec sums[TILE_VECTORS];
    UNROLLED for (size_t k = 0; k < t.vectors; k++) sums[k] = splat(IDENTITY);
    if (!IS_WEIGHTED && !picks) {
        for (size_t i = first; i < last; i++) {
            const lane *row = data + (ptrdiff_t)i * stride;
            if (ahead) prefetch_tile(row, (ptrdiff_t)ahead * stride, t);
            combine_row(sums, m, i, row, t);
        }
    } else if (ahead && last + ahead + STAGGER * TILE_LANES / LINE_LANES <= m->rows.pick_count) {
        for (size_t i = first; i < last; i++) {
            prefetch_picked(data, picks + i + ahead, stride, t);
            combine_row(sums, m, i, data + picks[i] * stride, t);
        }
    } else {
        for (size_t i = first; i < last; i++) combine_row(sums, m, i, data + picks[i] * stride, t);
    }
    if (prior) {
        UNROLLED for (size_t k = 0; k < t.vectors; k++) sums[k] =
            combine(flipped(load_first(prior + column + place_in(t, k), t.lanes, 0), m->rows.flip),
                    IS_WEIGHTED && LANE_IS_FLOAT && m->times_i ? times_i(sums[k]) : sums[k]);
    }
    UNROLLED for (size_t k = 0; k < t.vectors; k++)
        store_first(to + column + place_in(t, k), flipped(sums[k], m->rows.flip), t.lanes);
}

static __attribute__((noinline)) void fold_whole_tiles(const csr_product *product, size_t first,
                                                       size_t last, size_t columns, lane *to,
                                                       const lane *prior) {
    const csr_product m = *product;
    for (size_t column = 0; column < columns; column += TILE_LANES)
        fold_tile(&m, first, last, (tile){column, TILE_VECTORS, LANES, 0, false}, to, prior);
}

/* For rows of some whole tiles, and then the tile `end`. */
INLINE void fold_segments(const csr_product *product, tile end) {
    const csr_product m = *product;
    if (end.vectors > 1) end.overlap = end.column + end.vectors * LANES - m.rows.width;
    for (size_t s = 0, first = (size_t)(m.starts[0] - m.origin); s < m.segments; s++) {
        const size_t stop = (size_t)(m.starts[s + 1] - m.origin);
        lane *to = m.to + (ptrdiff_t)s * m.to_stride;
        const lane *prior = m.initial ? m.initial + (ptrdiff_t)s * m.to_stride : NULL;
        if (prior && RARELY(first == stop)) {
            if (prior != to) memcpy(to, prior, m.rows.width * sizeof(lane));
            continue;
        }
        do {
            const size_t last = smaller(first + BLOCK_ROWS, stop);
            if (end.column) fold_whole_tiles(product, first, last, end.column, to, prior);
            fold_tile(&m, first, last, end, to, prior);
            prior = to;
            first = last;
        } while (first < stop);
    }
}

/* Rows of one element would fill one lane, so their terms are first listed in a buffer. A segment
 * is then a run of it, read as masked vectors so that hardly a branch depends on its length. */
enum { LISTED_TERMS = 2048, RUN_STEP = (SEGMENT_BLOCK + LANES - 1) / LANES * LANES };

INLINE void list_terms(lane *terms, const csr_product *m, size_t first, size_t count) {
    const lane *data = m->rows.data;
    const ptrdiff_t stride = m->rows.stride;
    const int64_t *picks = m->rows.picks;
    if (IS_WEIGHTED || picks) {
        const ptrdiff_t step = IS_WEIGHTED ? 1 : stride;
        size_t i = 0;
        for (; LANE_BITS >= 32 && step == 1 && i + LANES <= count; i += LANES) {
            vec x = {0};
            UNROLLED for (size_t k = 0; k < LANES; k++) x[k] = data[picks[first + i + k]];
            store(terms + i, IS_WEIGHTED ? times(load(m->weights + first + i), x) : x);
        }
        /* 1U keeps narrow lanes from being promoted to int, which could overflow. */
        for (; i < count; i++) {
            const lane x = data[picks[first + i] * step];
            terms[i] = IS_WEIGHTED ? (lane)(1U * m->weights[first + i] * x) : x;
        }
    } else if (stride != 1) {
        for (size_t i = 0; i < count; i++) terms[i] = data[(ptrdiff_t)(first + i) * stride];
    } else if (count) {
        memcpy(terms, data + first, count * sizeof(lane));
    }
    UNROLLED for (size_t i = 0; i < RUN_STEP; i += LANES) store(terms + count + i, splat(0));
}

INLINE vec fold_step(const lane *terms, size_t count, uint64_t flip) {
    const ivec limit = (ivec){0} + (signed_lane)smaller(count, RUN_STEP);
    vec sum = choose(lane_indices() < limit, flipped(load(terms), flip), splat(IDENTITY));
    UNROLLED for (size_t i = LANES; i < RUN_STEP; i += LANES) sum =
        combine(sum, choose(lane_indices() + (signed_lane)i < limit, flipped(load(terms + i), flip),
                            splat(IDENTITY)));
    return sum;
}

INLINE vec fold_terms(const lane *terms, size_t count, uint64_t flip) {
    vec sum = fold_step(terms, count, flip);
    for (size_t i = RUN_STEP; i < count; i += RUN_STEP)
        sum = combine(sum, fold_step(terms + i, count - i, flip));
    return sum;
}

/* A segment with more terms than the buffer holds. */
static lane fold_long_run(const csr_product *m, lane *terms, size_t first, size_t last) {
    vec sum = splat(IDENTITY);
    for (; first < last; first += LISTED_TERMS) {
        const size_t count = smaller(LISTED_TERMS, last - first);
        list_terms(terms, m, first, count);
        sum = combine(sum, fold_terms(terms, count, m->rows.flip));
    }
    return fold_lanes(sum, combine);
}

/* Writes the results of `count` segments from `s` on. */
INLINE void store_column(const csr_product *m, size_t s, vec sums, size_t count) {
    const uint64_t flip = m->rows.flip;
    sums = flipped(sums, flip);
    if (m->to_stride == 1 && !m->initial) {
        store_first(m->to + s, sums, count);
        return;
    }
    for (size_t i = 0; i < count; i++, s++) {
        const ptrdiff_t at = (ptrdiff_t)s * m->to_stride;
        const lane prior = m->initial ? m->initial[at] : neutral_element(flip);
        const lane sum = combine_flipped(splat(prior), splat(sums[i]), flip)[0];
        m->to[at] = m->starts[s] == m->starts[s + 1] ? prior : sum;
    }
}

static void fold_column(const csr_product *product) {
    const csr_product m = *product;
    lane terms[LISTED_TERMS + RUN_STEP];
    for (size_t s = 0, end = 0; s < m.segments; s = end) {
        const int64_t start = m.starts[s];
        const size_t first = (size_t)(start - m.origin);
        for (size_t step = LISTED_TERMS; step; step /= 2) /* a binary search for what fits */
            if (end + step <= m.segments && m.starts[end + step] - start <= LISTED_TERMS)
                end += step;
        if (end == s) {
            const size_t last = (size_t)(m.starts[++end] - m.origin);
            store_column(&m, s, splat(fold_long_run(product, terms, first, last)), 1);
            continue;
        }
        list_terms(terms, &m, first, (size_t)(m.starts[end] - start));
        for (; s < end; s += LANES) {
            const size_t count = smaller(LANES, end - s);
            vec sums[LANES];
            for (size_t i = 0; i < count; i++)
                sums[i] = fold_terms(terms + (m.starts[s + i] - start),
                                     (size_t)(m.starts[s + i + 1] - m.starts[s + i]), m.rows.flip);
            for (size_t i = count; i < LANES; i++) sums[i] = splat(IDENTITY);
            store_column(&m, s, combine_each(sums, combine), count);
        }
    }
}

static __attribute__((noinline)) void multiply_csr(const csr_product *m) {
    const size_t column = (m->rows.width - 1) / TILE_LANES * TILE_LANES;
    const size_t rest = m->rows.width - column;
    if (m->rows.width == 1)
        fold_column(m);
    else if (rest < LANES)
        fold_segments(m, (tile){column, 1, rest, 0, true});
    else if (rest == LANES)
        fold_segments(m, (tile){column, 1, LANES, 0, true});
    else if (rest <= 2 * LANES)
        fold_segments(m, (tile){column, 2, LANES, 0, true});
    else if (LANE_IS_FLOAT && rest <= 3 * LANES)
        fold_segments(m, (tile){column, 3, LANES, 0, true});
    else if (rest <= 4 * LANES)
        fold_segments(m, (tile){column, 4, LANES, 0, true});
    else if (LANE_IS_FLOAT && rest <= 5 * LANES)
        fold_segments(m, (tile){column, 5, LANES, 0, true});
    else if (LANE_IS_FLOAT && rest <= 6 * LANES)
        fold_segments(m, (tile){column, 6, LANES, 0, true});
    else if (LANE_IS_FLOAT && rest <= 7 * LANES)
        fold_segments(m, (tile){column, 7, LANES, 0, true});
    else
        fold_segments(m, (tile){column, TILE_VECTORS, LANES, 0, true});
}

#endif
