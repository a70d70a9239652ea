/* The product of a few rows with a large b, which is read once and never packed. A band of b's rows
 * passes by, and the sums wait in the cache. Under a thin band, a corner of a stays in registers.
 * A deep band halves the visits to the sums, which pays for floats with more rows than that. */
#ifndef KERNELS_MATMUL_BAND_H
#define KERNELS_MATMUL_BAND_H

#include "kernels/copy/slots.h"
#include "kernels/matmul/parts.h"
#include "kernels/matmul/tile.h"
#include "kernels/simd/opaque.h"

/* Whether layers.h takes the place of deep bands. */
#define USES_LAYERS (HAS_WIDE_VECTORS && LANE_IS_FLOAT)

/* For so few rows, b is not worth packing; nor are many columns for somewhat more. */
enum { FEW_ROWS = 20, FEW_ROWS_OF_MANY_COLUMNS = USES_LAYERS ? MOST_FEW_ROWS : FEW_ROWS };
enum { SUM_BYTES = 16 << 10 }; /* under a thin band, so that they stay in L1 */
enum { THIN_BAND = 4, THIN_ROWS = LANE_BITS >= 32 ? 3 : 1, DEEP_BAND = 8 };

/* A tile under a deep band. It is narrow, so that the reads of b are spread through the work. */
enum { DEEP_ROWS = 4, DEEP_AHEAD = 2 * LINE_LANES };

/* Rows of a and of the sums take an odd number of cache lines, and so spread over L1's sets. Wide
 * tiles need more, or a load would wait for the last tile's store to that place in another page. */
enum {
    PAGE_BYTES = 4096,
    BAND_WIDTH = PAGE_BYTES / sizeof(lane),
    SUM_STRIDE = BAND_WIDTH + (USES_LAYERS ? 9 : 1) * LINE_LANES,
    FACTOR_STRIDE = BLOCK_DEPTH + LINE_LANES
};

_Static_assert(FEW_ROWS_OF_MANY_COLUMNS *(FACTOR_STRIDE + SUM_STRIDE) * sizeof(lane) + PAGE_BYTES <=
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
    vec sums[DEEP_ROWS][TILE_VECTORS];
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < TILE_VECTORS; j++) sums[i][j] =
            opaque(load(s.sums + i * SUM_STRIDE + j * LANES));
    }
    const lane *a = opaque_pointer(s.a);
    const lane *b = opaque_pointer(s.b);
    UNROLLED for (int k = 0; k < DEEP_BAND; k++, b += s.b_stride) {
        if (prefetches) prefetch_span(b, DEEP_AHEAD, PANEL_WIDTH);
        vec row[TILE_VECTORS];
        UNROLLED for (ptrdiff_t j = 0; j < TILE_VECTORS; j++) row[j] = opaque(load(b + j * LANES));
        UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
            const vec factor = splat(a[i * FACTOR_STRIDE + k]);
            UNROLLED for (int j = 0; j < TILE_VECTORS; j++) sums[i][j] =
                multiply_add_in_turn(factor, row[j], sums[i][j]);
        }
    }
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < TILE_VECTORS; j++)
            store(s.sums + i * SUM_STRIDE + j * LANES, sums[i][j]);
    }
}

/* Takes whole tiles, and the other columns as two thin bands, in the same order. */
static __attribute__((noinline)) void add_deep_band(band s, size_t rows) {
    for (; s.columns >= PANEL_WIDTH; s.columns -= PANEL_WIDTH) {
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
        s.b += PANEL_WIDTH;
        s.sums += PANEL_WIDTH;
    }
    if (!s.columns) return;
    add_thin_band(s, rows, s.b);
    s.a += THIN_BAND;
    s.b += THIN_BAND * s.b_stride;
    add_thin_band(s, rows, s.b);
}

/* Clears the sums. */
INLINE band start_band(const matrix_product *p, lane *sums, size_t columns) {
    for (size_t row = 0; row < p->m; row++)
        memset(sums + row * SUM_STRIDE, 0, (columns + LANES) * sizeof(lane));
    return (band){.sums = sums, .b_stride = p->b.row_stride, .columns = columns};
}

static void deliver_sums(const matrix_product *p, const lane *sums, size_t left, size_t columns) {
    for (size_t row = 0; row < p->m; row++, sums += SUM_STRIDE) {
        lane *c = at(p->c, row, 0) + left;
        const lane *addend = p->accumulate ? c : p->bias ? (const lane *)p->bias + left : NULL;
        for (size_t i = 0; i < columns; i += LANES) {
            const size_t count = smaller(LANES, columns - i);
            vec sum = load(sums + i);
            if (addend) sum += load_first(addend + i, count, 0);
            store_first(c + i, sum, count);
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
    const bool is_deep = LANE_IS_FLOAT && !USES_LAYERS && p->whole_m > THIN_ROWS;
    const size_t depth = is_deep ? DEEP_BAND : THIN_BAND;
    const size_t bands = p->k / depth;
    const size_t most_width =
        is_deep ? BAND_WIDTH : smaller(BAND_WIDTH, SUM_BYTES / LINE_BYTES / p->m * LINE_LANES);
    /* Half a page from b, since a load waits for any store to the same place in another page. */
    lane *room = scratch + p->m * FACTOR_STRIDE;
    const size_t lines =
        ((uintptr_t)p->b.data + PAGE_BYTES / 2 - (uintptr_t)room) % PAGE_BYTES / LINE_BYTES;
    lane *sums = room + lines * LINE_LANES;
    pack_factors(scratch, p, bands, depth);
    for (size_t left = 0; left < p->n; left += most_width) {
        band s = start_band(p, sums, smaller(most_width, p->n - left));
        s.a = scratch;
        s.b_stride *= (ptrdiff_t)bands;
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
        deliver_sums(p, sums, left, s.columns);
    }
}

#endif
