/* The product of a few rows with a large b, which is read once and never packed. A band of b's rows
 * passes by, and the sums wait in the cache. Under a thin band, a corner of a stays in registers.
 * A deep band halves the visits to the sums, which pays for floats with more rows than that. */
#ifndef KERNELS_MATMUL_BAND_H
#define KERNELS_MATMUL_BAND_H

#include "kernels/copy/slots.h"
#include "kernels/matmul/parts.h"
#include "kernels/matmul/tile.h"
#include "kernels/simd/opaque.h"

enum { FEW_ROWS = 20 };        /* for which b is not worth packing */
enum { SUM_BYTES = 16 << 10 }; /* under a thin band, so that they stay in L1 */
enum { THIN_BAND = 4, THIN_ROWS = LANE_BITS >= 32 ? 3 : 1, DEEP_BAND = 8 };

/* A tile under a deep band. It is narrow, so that the reads of b are spread through the work. */
enum {
    DEEP_VECTORS = HAS_WIDE_VECTORS ? 2 : TILE_VECTORS,
    DEEP_ROWS = HAS_WIDE_VECTORS ? 8 : 4,
    DEEP_WIDTH = DEEP_VECTORS * LANES,
    DEEP_AHEAD = HAS_WIDE_VECTORS ? 4 * LINE_LANES : 2 * LINE_LANES
};

/* Rows of a and of the sums take an odd number of cache lines, and so spread over L1's sets. */
enum {
    PAGE_BYTES = 4096,
    BAND_WIDTH = PAGE_BYTES / sizeof(lane),
    SUM_STRIDE = BAND_WIDTH + LINE_LANES,
    FACTOR_STRIDE = BLOCK_DEPTH + LINE_LANES
};

_Static_assert(FEW_ROWS *(FACTOR_STRIDE + SUM_STRIDE) * sizeof(lane) + PAGE_BYTES <=
                   PRODUCT_SCRATCH_BYTES,
               "scratch");

/* sums += a b, where all three have contiguous rows. */
typedef struct {
    const lane *a, *b;
    lane *sums;
    ptrdiff_t b_stride;
    size_t columns;
    const lane *ahead; /* two rows of b to prefetch */
} band;

INLINE void add_band_columns(const band *s, vec factors[THIN_ROWS][THIN_BAND], int rows, int depth,
                             size_t left, size_t count) {
    vec sums[THIN_ROWS];
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) sums[i] = load(s->sums + i * SUM_STRIDE + left);
    UNROLLED for (ptrdiff_t k = 0; k < depth; k++) {
        vec row = load_first(s->b + k * s->b_stride + left, count, 0);
        UNROLLED for (int i = 0; i < rows; i++) sums[i] = multiply_add(factors[i][k], row, sums[i]);
    }
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) store(s->sums + i * SUM_STRIDE + left, sums[i]);
}

INLINE void add_band(const band *given, int rows, int depth) {
    const band s = *given;
    vec factors[THIN_ROWS][THIN_BAND];
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
        UNROLLED for (ptrdiff_t k = 0; k < depth; k++) factors[i][k] =
            splat(s.a[i * FACTOR_STRIDE + k]);
    }
    size_t left = 0;
    for (; left + LINE_LANES <= s.columns; left += LINE_LANES) {
        if (rows > 1) prefetch(s.ahead, (ptrdiff_t)left);
        if (rows > 1) prefetch(s.ahead, (ptrdiff_t)left + s.b_stride);
        UNROLLED for (size_t j = 0; j < LINE_LANES; j += LANES)
            add_band_columns(&s, factors, rows, depth, left + j, LANES);
    }
    for (; left < s.columns; left += LANES)
        add_band_columns(&s, factors, rows, depth, left, smaller(LANES, s.columns - left));
}

INLINE void skip_rows(band *s, size_t rows) {
    s->a += rows * FACTOR_STRIDE;
    s->sums += rows * SUM_STRIDE;
}

/* A depth of 1. */
static void add_single_row(band s, size_t rows) {
    for (; rows > 0; rows--, skip_rows(&s, 1)) add_band(&s, 1, 1);
}

/* `next` is the first row of the band after it. */
static __attribute__((noinline)) void add_thin_band(band s, size_t rows, const lane *next) {
    for (size_t part = 0; rows > 0; rows -= part, skip_rows(&s, part)) {
        part = smaller(THIN_ROWS, rows);
        s.ahead = next + (part < rows ? 0 : 2 * s.b_stride);
        UNROLLED for (int count = 1; count <= THIN_ROWS; count++) if (part == (size_t)count)
            add_band(&s, count, THIN_BAND);
    }
}

INLINE void add_deep_tile(band s, int rows, bool prefetches) {
    vec sums[DEEP_ROWS][DEEP_VECTORS];
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < DEEP_VECTORS; j++) sums[i][j] =
            opaque(load(s.sums + i * SUM_STRIDE + j * LANES));
    }
    const lane *a = opaque_pointer(s.a);
    const lane *b = opaque_pointer(s.b);
    UNROLLED for (int k = 0; k < DEEP_BAND; k++, b += s.b_stride) {
        if (prefetches) prefetch_span(b, DEEP_AHEAD, DEEP_WIDTH);
        vec row[DEEP_VECTORS];
        UNROLLED for (ptrdiff_t j = 0; j < DEEP_VECTORS; j++) row[j] = opaque(load(b + j * LANES));
        UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
            const vec factor = splat(a[i * FACTOR_STRIDE + k]);
            UNROLLED for (int j = 0; j < DEEP_VECTORS; j++) sums[i][j] =
                multiply_add(factor, row[j], sums[i][j]);
        }
    }
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < DEEP_VECTORS; j++)
            store(s.sums + i * SUM_STRIDE + j * LANES, sums[i][j]);
    }
}

/* Takes whole tiles, and the other columns as two thin bands, in the same order. */
static __attribute__((noinline)) void add_deep_band(band s, size_t rows) {
    for (; s.columns >= DEEP_WIDTH; s.columns -= DEEP_WIDTH) {
        band tile = s;
        size_t left = rows;
        if (left >= DEEP_ROWS) {
            add_deep_tile(tile, DEEP_ROWS, true);
            left -= DEEP_ROWS;
            skip_rows(&tile, DEEP_ROWS);
        }
        for (; left >= DEEP_ROWS; left -= DEEP_ROWS, skip_rows(&tile, DEEP_ROWS))
            add_deep_tile(tile, DEEP_ROWS, false);
        /* With more rows than a thin band takes, this tile may be the only one. */
        UNROLLED for (int count = 1; count < DEEP_ROWS; count++) if (left == (size_t)count)
            add_deep_tile(tile, count, count > THIN_ROWS);
        s.b += DEEP_WIDTH;
        s.sums += DEEP_WIDTH;
    }
    if (!s.columns) return;
    add_thin_band(s, rows, s.b);
    s.a += THIN_BAND;
    s.b += THIN_BAND * s.b_stride;
    add_thin_band(s, rows, s.b);
}

static void deliver_sums(matrix c, matrix sums, matrix addend, size_t rows, size_t columns) {
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < columns; i += LANES) {
            const size_t count = smaller(LANES, columns - i);
            vec sum = load(at(sums, row, 0) + i);
            if (addend.data) sum += load_first(at(addend, row, 0) + i, count, 0);
            store_first(at(c, row, 0) + i, sum, count);
        }
    }
}

/* Lays each row of a out band by band. The depth that is left over comes last. */
static void pack_factors(lane *to, const matrix_product *p, size_t bands, size_t depth) {
    const ptrdiff_t step = p->a.column_stride;
    for (size_t row = 0; row < p->m; row++, to += FACTOR_STRIDE) {
        if (bands)
            copy_slots[LANE_DTYPE].tile(&(matrix){to, (ptrdiff_t)depth, 1},
                                        &(matrix){at(p->a, row, 0), step, step * (ptrdiff_t)bands},
                                        bands, depth);
        for (size_t k = bands * depth; k < p->k; k++) to[k] = *at(p->a, row, k);
    }
}

/* A band takes one row from each of several equal parts of b, so that memory sees long streams. */
static void multiply_in_bands(const matrix_product *p, lane *scratch) {
    const bool is_deep = LANE_IS_FLOAT && p->whole_m > THIN_ROWS;
    const size_t depth = is_deep ? DEEP_BAND : THIN_BAND;
    const size_t bands = p->k / depth;
    const size_t most_width =
        is_deep ? BAND_WIDTH : smaller(BAND_WIDTH, SUM_BYTES / LINE_BYTES / p->m * LINE_LANES);
    /* Half a page from b, since a load waits for any store to the same place in another page. */
    lane *room = scratch + p->m * FACTOR_STRIDE;
    const size_t lines =
        ((uintptr_t)p->b.data + PAGE_BYTES / 2 - (uintptr_t)room) % PAGE_BYTES / LINE_BYTES;
    const matrix sums = {room + lines * LINE_LANES, SUM_STRIDE, 1};
    pack_factors(scratch, p, bands, depth);
    for (size_t left = 0; left < p->n; left += most_width) {
        band s = {.a = scratch,
                  .sums = sums.data,
                  .b_stride = p->b.row_stride * (ptrdiff_t)bands,
                  .columns = smaller(most_width, p->n - left)};
        for (size_t row = 0; row < p->m; row++)
            memset(at(sums, row, 0), 0, (s.columns + LANES) * sizeof(lane));
        for (size_t i = 0; i < bands; i++, s.a += depth) {
            s.b = at(p->b, i, left);
            if (is_deep)
                add_deep_band(s, p->m);
            else
                add_thin_band(s, p->m, s.b + p->b.row_stride);
        }
        for (size_t k = bands * depth; k < p->k; k++, s.a++) {
            s.b = at(p->b, k, left);
            add_single_row(s, p->m);
        }
        const matrix c = from_corner(p->c, 0, left);
        const matrix addend =
            p->accumulate ? c : (matrix){p->bias ? (lane *)p->bias + left : NULL, 0, 1};
        deliver_sums(c, sums, addend, p->m, s.columns);
    }
}

#endif
