/* The register tile of the matrix product: a few rows of a, broadcast, against a panel of b. */
#ifndef KERNELS_MATMUL_TILE_H
#define KERNELS_MATMUL_TILE_H

#include "kernels/loops/ahead.h"

/* The sums, one row of b and one element of a fill the registers. */
enum { TILE_ROWS = 6, TILE_VECTORS = VECTOR_REGISTERS / 8, PANEL_WIDTH = TILE_VECTORS * LANES };

/* Sums restart with each block of depth, or a long one would drift. */
enum { BLOCK_DEPTH = 256 };

/* How far ahead a packed panel is prefetched. */
enum { AHEAD_ROWS = 8 };

#if LANE_IS_FLOAT
#define multiply_add vfma
#else
INLINE vec multiply_add(vec a, vec b, vec c) { return a * b + c; }
#endif

/* A strip of tiles side by side: c = a b + addend. Rows of a panel of b may be read in whole
 * vectors. An addend of stride 0 is a bias. */
typedef struct {
    size_t depth, columns;
    const lane *a, *b, *addend;
    lane *c;
    ptrdiff_t a_row_stride, a_column_stride, b_stride, panel_stride, c_stride, addend_stride;
    ptrdiff_t b_ahead;  /* from a row of b to one that is needed soon */
    const lane *next_a; /* contiguous rows that the next strip needs, or NULL */
    lane *packed_b;     /* where a packing strip leaves the panels that it reads */
} strip;

typedef enum { PREFETCHING, STEADY, PACKING } tile_mode;

INLINE void multiply_tile(const strip *s, const lane *b, lane *packed, int rows, int vectors,
                          tile_mode mode, vec sums[TILE_ROWS][TILE_VECTORS]) {
    UNROLLED for (int i = 0; i < rows; i++) {
        UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] = (vec){0};
    }
    const lane *a = s->a;
    const ptrdiff_t a_row_stride = s->a_row_stride;
    const ptrdiff_t a_column_stride = s->a_column_stride;
    const ptrdiff_t b_stride = mode == STEADY ? PANEL_WIDTH : s->b_stride;
    const ptrdiff_t b_ahead = s->b_ahead;
    GCC_UNROLLS(2)
    for (size_t left = s->depth; left > 0; left--, a += a_column_stride, b += b_stride) {
        vec row[TILE_VECTORS];
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) {
            if (mode != STEADY && j * LANES % LINE_LANES == 0) prefetch(b, b_ahead + j * LANES);
            row[j] = load(b + j * LANES);
            if (mode == PACKING) store(packed + j * LANES, row[j]);
        }
        if (mode == PACKING) packed += PANEL_WIDTH;
        UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
            vec factor = splat(a[i * a_row_stride]);
            UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] =
                multiply_add(factor, row[j], sums[i][j]);
        }
    }
}

/* Starts the cache misses of this tile's result, and this tile's share of those of the next a. */
INLINE void prefetch_around(const strip *s, size_t left, int rows) {
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < PANEL_WIDTH; j += LINE_LANES)
            prefetch(s->c + left, i * s->c_stride + j);
        if (s->next_a && left < s->depth)
            prefetch(s->next_a, i * s->a_row_stride + (ptrdiff_t)left);
    }
}

INLINE void multiply_whole_tiles(const strip *s, int rows, tile_mode mode) {
    const lane *b = s->b;
    for (size_t left = 0; left + PANEL_WIDTH <= s->columns;
         left += PANEL_WIDTH, b += s->panel_stride) {
        vec sums[TILE_ROWS][TILE_VECTORS];
        if (s->depth >= 32) prefetch_around(s, left, rows);
        multiply_tile(s, b, mode == PACKING ? s->packed_b + left * s->depth : NULL, rows,
                      TILE_VECTORS, mode, sums);
        lane *c = s->c + left;
        const ptrdiff_t c_stride = s->c_stride;
        if (s->addend) {
            const lane *addend = s->addend + left;
            UNROLLED for (int i = 0; i < rows; i++, addend += s->addend_stride) {
                UNROLLED for (ptrdiff_t j = 0; j < TILE_VECTORS; j++) sums[i][j] +=
                    load(addend + j * LANES);
            }
        }
        UNROLLED for (int i = 0; i < rows; i++, c += c_stride) {
            UNROLLED for (ptrdiff_t j = 0; j < TILE_VECTORS; j++) store(c + j * LANES, sums[i][j]);
        }
    }
}

static __attribute__((noinline)) void store_last_tile(const strip *s, size_t rows,
                                                      const lane *sums) {
    const size_t left = s->columns - s->columns % PANEL_WIDTH;
    for (size_t j = 0; left + j < s->columns; j += LANES) {
        const size_t count = smaller(LANES, s->columns - left - j);
        for (ptrdiff_t i = 0; i < (ptrdiff_t)rows; i++) {
            vec sum = load(sums + i * PANEL_WIDTH + j);
            if (s->addend) sum += load_first(s->addend + i * s->addend_stride + left + j, count, 0);
            store_first(s->c + i * s->c_stride + left + j, sum, count);
        }
    }
}

INLINE void multiply_last_tile(const strip *s, int rows, int vectors) {
    vec sums[TILE_ROWS][TILE_VECTORS];
    lane spilled[TILE_ROWS * PANEL_WIDTH];
    multiply_tile(s, s->b + (ptrdiff_t)(s->columns / PANEL_WIDTH) * s->panel_stride, NULL, rows,
                  vectors, PREFETCHING, sums);
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++)
            store(spilled + i * PANEL_WIDTH + j * LANES, sums[i][j]);
    }
    store_last_tile(s, (size_t)rows, spilled);
}

/* The processor's own prefetching keeps up with a packed panel of one cache line to a row. Leaving
 * it to that saves a tenth of the instructions, which counts where two threads share a core. */
INLINE bool is_steady(const strip *s, int rows) {
    return LANE_IS_FLOAT && rows == TILE_ROWS && (int)PANEL_WIDTH == LINE_LANES &&
           s->b_stride == PANEL_WIDTH && s->b_ahead == AHEAD_ROWS * PANEL_WIDTH;
}

INLINE void multiply_strip(const strip *s, int rows) {
    if (is_steady(s, rows))
        multiply_whole_tiles(s, rows, STEADY);
    else
        multiply_whole_tiles(s, rows, PREFETCHING);
    const size_t vectors = (s->columns % PANEL_WIDTH + LANES - 1) / LANES;
    UNROLLED for (int count = 1; count <= TILE_VECTORS; count++) if (vectors == (size_t)count)
        multiply_last_tile(s, rows, count);
}

/* A full strip of whole tiles on b as it lies. The copy hides behind the arithmetic. */
static __attribute__((noinline)) void multiply_and_pack(strip s, matrix b, lane *panels) {
    s.b = b.data;
    s.b_stride = b.row_stride;
    s.panel_stride = s.b_ahead = PANEL_WIDTH;
    s.packed_b = panels;
    multiply_whole_tiles(&s, TILE_ROWS, PACKING);
}

static void multiply_1_row(const strip *s) { multiply_strip(s, 1); }
static void multiply_6_rows(const strip *s) { multiply_strip(s, 6); }

#if LANE_IS_FLOAT

static void multiply_2_rows(const strip *s) { multiply_strip(s, 2); }
static void multiply_3_rows(const strip *s) { multiply_strip(s, 3); }
static void multiply_4_rows(const strip *s) { multiply_strip(s, 4); }
static void multiply_5_rows(const strip *s) { multiply_strip(s, 5); }

static void (*const strip_of_rows[TILE_ROWS + 1])(const strip *) = {
    [1] = multiply_1_row,  [2] = multiply_2_rows, [3] = multiply_3_rows,
    [4] = multiply_4_rows, [5] = multiply_5_rows, [6] = multiply_6_rows};

/* Two even strips beat a full one and a sliver. */
INLINE size_t strip_rows(size_t remaining) {
    return remaining <= TILE_ROWS ? remaining : smaller(TILE_ROWS, (remaining + 1) / 2);
}

#else

/* Integer sums wait on no multiplication, so the rows left over go one by one. */
static void (*const strip_of_rows[TILE_ROWS + 1])(const strip *) = {
    [1] = multiply_1_row, [6] = multiply_6_rows};

INLINE size_t strip_rows(size_t remaining) { return remaining < TILE_ROWS ? 1 : TILE_ROWS; }

#endif

#endif
