/* The register tile of the matrix product: a few rows of a, broadcast, against a panel of b. */
#ifndef KERNELS_MATMUL_TILE_H
#define KERNELS_MATMUL_TILE_H

#include "kernels/loops/ahead.h"
#include "kernels/simd/opaque.h"

/* The sums, one row of b and one element of a fill the registers. */
enum { TILE_ROWS = 6, TILE_VECTORS = VECTOR_REGISTERS / 8, PANEL_WIDTH = TILE_VECTORS * LANES };

enum { HALF_TILE = TILE_ROWS / 2 };

/* Sums restart with each block of depth, or a long one would drift. */
enum { BLOCK_DEPTH = 256 };

/* How far ahead a packed panel is prefetched. */
enum { AHEAD_ROWS = 8 };

/* How much of the next block each step fetches. More would stall the step. */
enum { FETCHED_LANES = (int)PANEL_WIDTH < LINE_LANES ? (int)PANEL_WIDTH : LINE_LANES };

/* How many rows of the next block each strip fetches, if its tiles are this deep. */
enum { FETCHED_ROWS = 4, DEEP_TILE = 160 };

#if LANE_IS_FLOAT
#define multiply_add vfma
#else
INLINE vec multiply_add(vec a, vec b, vec c) { return times(a, b) + c; }
#endif

/* Whether a tile of four rows has only just enough chains to fill the multipliers, as with AVX2. */
#define HAS_TIGHT_TILES (LANE_IS_FLOAT && VECTOR_BYTES == 32)

/* Keeps a tight tile's multiply-adds in their order, or a chain would miss its turn. */
INLINE vec multiply_add_in_turn(vec a, vec b, vec c) {
    return HAS_TIGHT_TILES ? opaque(multiply_add(a, b, c)) : multiply_add(a, b, c);
}

/* A strip of tiles side by side: c = a b + addend. Rows of a panel of b may be read in whole
 * vectors. An addend of stride 0 is a bias. */
typedef struct {
    size_t depth, columns;
    const lane *a, *b, *addend;
    lane *c;
    ptrdiff_t a_row_stride, a_column_stride, b_stride, panel_stride, c_stride, addend_stride;
    ptrdiff_t b_ahead;      /* from a row of b to one that is needed soon */
    const lane *next_a;     /* contiguous rows that the next strip needs, or NULL */
    const lane *next_block; /* what to fetch while running through packed panels, or NULL */
    const lane *next_rows;  /* FETCHED_ROWS of a next block of b that is not compact, or NULL */
    ptrdiff_t next_stride;
    lane *packed_b; /* where a packing strip leaves the panels that it reads */
    bool is_near;   /* b is such panels, or as compact */
} strip;

/* The processor's own prefetching keeps up with a near b, which the last two modes take. */
typedef enum { PREFETCHING, PACKING, STEADY, FETCHING } tile_mode;

typedef struct {
    vec sums[TILE_ROWS][TILE_VECTORS];
    const lane *a, *b, *next_block;
    lane *packed;
} running_tile;

INLINE void clear_sums(running_tile *t, int rows, int vectors) {
    UNROLLED for (int i = 0; i < rows; i++) {
        UNROLLED for (int j = 0; j < vectors; j++) t->sums[i][j] = (vec){0};
    }
}

INLINE void take_steps(const strip *s, running_tile *t, size_t count, int rows, int vectors,
                       tile_mode mode) {
    const ptrdiff_t a_row_stride = s->a_row_stride;
    const ptrdiff_t a_column_stride = s->a_column_stride;
    const ptrdiff_t b_stride = mode >= STEADY && !HAS_WIDE_VECTORS ? PANEL_WIDTH : s->b_stride;
    const ptrdiff_t b_ahead = s->b_ahead;
    const bool prefetches = mode == PREFETCHING || (mode == PACKING && !HAS_WIDE_VECTORS);
    /* With a second pointer into a, its rows' offsets stay in registers. */
    const lane *lower = opaque_pointer(t->a + (rows > HALF_TILE ? HALF_TILE * a_row_stride : 0));
#if LANE_IS_FLOAT /* a step of integers is long enough as it is */
    GCC_UNROLLS(2)
#endif
    for (; count > 0;
         count--, t->a += a_column_stride, lower += a_column_stride, t->b += b_stride) {
        vec row[TILE_VECTORS];
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) {
            if (prefetches && j * LANES % LINE_LANES == 0) prefetch(t->b, b_ahead + j * LANES);
            row[j] = load(t->b + j * LANES);
            if (mode == PACKING) store(t->packed + j * LANES, row[j]);
        }
        if (mode == PACKING) t->packed += PANEL_WIDTH;
        if (mode == FETCHING) {
            prefetch(t->next_block, 0);
            t->next_block += FETCHED_LANES;
        }
        UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
            vec factor = splat((i < HALF_TILE ? t->a : lower)[i % HALF_TILE * a_row_stride]);
            UNROLLED for (int j = 0; j < vectors; j++) t->sums[i][j] =
                multiply_add(factor, row[j], t->sums[i][j]);
        }
    }
}

INLINE void prefetch_c(const strip *s, size_t left, ptrdiff_t row) {
    prefetch_span(s->c + left, row * s->c_stride, PANEL_WIDTH);
}

INLINE void prefetch_a(const strip *s, size_t left, ptrdiff_t row) {
    if (s->next_a && left < s->depth)
        prefetch_span(s->next_a, row * s->a_row_stride + (ptrdiff_t)left, PANEL_WIDTH);
}

/* Starts the cache misses of a row of this tile's result, and of its share of the next a. */
INLINE void prefetch_row(const strip *s, size_t left, ptrdiff_t row) {
    prefetch_c(s, left, row);
    prefetch_a(s, left, row);
}

/* A deep tile has time for one row a turn: of the next block of b, of the next a, and of c. */
INLINE void prefetch_in_turn(const strip *s, size_t left, int rows, ptrdiff_t turn) {
    if (turn >= FETCHED_ROWS + rows)
        prefetch_c(s, left, turn - FETCHED_ROWS - rows);
    else if (turn >= FETCHED_ROWS)
        prefetch_a(s, left, turn - FETCHED_ROWS);
    else if (s->next_rows)
        prefetch_span(s->next_rows, turn * s->next_stride + (ptrdiff_t)left, PANEL_WIDTH);
}

/* A tile of wide vectors has too many misses to start at once, so they go in turns, with an even
 * number of steps after each. The last turn takes the most, so that its rows arrive in time. */
INLINE void multiply_tile(const strip *s, running_tile *t, size_t left, int rows, tile_mode mode) {
    const bool is_long = s->depth >= (HAS_WIDE_VECTORS ? 64 : 32);
    clear_sums(t, rows, TILE_VECTORS);
    if (HAS_WIDE_VECTORS) {
        const bool is_deep = mode >= STEADY && s->depth >= DEEP_TILE;
        const ptrdiff_t turns = is_deep ? FETCHED_ROWS + 2 * rows : rows;
        const size_t share = is_deep ? s->depth / 36 * 2 : is_long ? s->depth / 16 * 2 : s->depth;
        size_t rest = s->depth;
        for (ptrdiff_t turn = 0; rest > 0; turn++) {
            const size_t count = turn + 1 < turns ? share : rest;
            if (is_deep)
                prefetch_in_turn(s, left, rows, turn);
            else if (is_long)
                prefetch_row(s, left, turn);
            take_steps(s, t, count, rows, TILE_VECTORS, mode);
            rest -= count;
        }
    } else {
        UNROLLED for (int row = 0; row < rows; row++) if (is_long) prefetch_row(s, left, row);
        take_steps(s, t, s->depth, rows, TILE_VECTORS, mode);
    }
}

INLINE void multiply_whole_tiles(const strip *s, int rows, tile_mode mode) {
    const lane *b = s->b;
    running_tile t;
    t.next_block = s->next_block;
    t.packed = s->packed_b;
    for (size_t left = 0; left + PANEL_WIDTH <= s->columns;
         left += PANEL_WIDTH, b += s->panel_stride) {
        t.a = s->a;
        t.b = b;
        multiply_tile(s, &t, left, rows, mode);
        lane *c = s->c + left;
        const ptrdiff_t c_stride = s->c_stride;
        if (s->addend) {
            const lane *addend = s->addend + left;
            UNROLLED for (int i = 0; i < rows; i++, addend += s->addend_stride) {
                UNROLLED for (ptrdiff_t j = 0; j < TILE_VECTORS; j++) t.sums[i][j] +=
                    load(addend + j * LANES);
            }
        }
        UNROLLED for (int i = 0; i < rows; i++, c += c_stride) {
            UNROLLED for (ptrdiff_t j = 0; j < TILE_VECTORS; j++)
                store(c + j * LANES, t.sums[i][j]);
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
    lane spilled[TILE_ROWS * PANEL_WIDTH];
    running_tile t;
    t.a = s->a;
    t.b = s->b + (ptrdiff_t)(s->columns / PANEL_WIDTH) * s->panel_stride;
    clear_sums(&t, rows, vectors);
    take_steps(s, &t, s->depth, rows, vectors, PREFETCHING);
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++)
            store(spilled + i * PANEL_WIDTH + j * LANES, t.sums[i][j]);
    }
    store_last_tile(s, (size_t)rows, spilled);
}

INLINE bool runs_steadily(const strip *s, size_t rows) {
    return LANE_IS_FLOAT && rows >= (HAS_WIDE_VECTORS ? 4 : TILE_ROWS) && s->is_near;
}

INLINE void multiply_strip(const strip *s, int rows) {
    const bool is_steady = runs_steadily(s, (size_t)rows);
    if (is_steady && s->next_block)
        multiply_whole_tiles(s, rows, FETCHING);
    else if (is_steady)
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
