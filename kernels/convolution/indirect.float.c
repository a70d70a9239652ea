/* The matrix product through tables of offsets. A panel of b stays in L1 while tiles of a few rows
 * run down it, with their sums in registers. The threads decide which tile a sum falls in, so its
 * NaNs are made alike. */
#include "kernels/convolution/slots.h"
#include "kernels/loops/ahead.h"
#include "kernels/simd/unordered.h"

enum {
    TALL = 6, /* rows of a tile */
    SHORT = 3,
    MOST_VECTORS = VECTOR_REGISTERS / 8, /* of a row */
    BLOCK_DEPTH = 256,
    BLOCK_ROWS = 43 * TALL,
    DEPTHWISE_BLOCK_ROWS = 8 * SHORT, /* few, since a panel takes little of each pixel */
    IN_PLACE_BYTES = 32 << 10,
};
_Static_assert(BLOCK_DEPTH *MOST_VECTORS *VECTOR_BYTES <= INDIRECT_SCRATCH_BYTES, "scratch");
_Static_assert(VECTOR_BYTES <= WIDEST_VECTOR_BYTES, "the slack of a");

typedef vec tile[TALL][MOST_VECTORS];

INLINE void sum_tile(const indirect_product *p, const size_t *row_of, int rows, int vectors,
                     bool depthwise, tile sums) {
    const lane *a[TALL];
    UNROLLED for (int i = 0; i < rows; i++) {
        a[i] = (const lane *)p->a + p->a_rows[row_of[i]];
        UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] = (vec){0};
    }
    const lane *b = p->b;
    const ptrdiff_t b_stride = p->b_stride;
    const ptrdiff_t *column = p->a_columns;
    const ptrdiff_t *end = column + p->k;
    do {
        vec row[MOST_VECTORS];
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) row[j] = load(b + j * LANES);
        const ptrdiff_t offset = *column;
        UNROLLED for (int i = 0; i < rows; i++) {
            /* Left to itself, GCC loads the factors of several rows ahead, and spills sums. */
            __asm__ volatile("" : "+r"(a[i]));
            const lane *from = a[i] + offset;
            UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) sums[i][j] =
                vfma(depthwise ? load(from + j * LANES) : splat(*from), row[j], sums[i][j]);
        }
        b += b_stride;
    } while (++column < end);
}

INLINE void deliver_tile(const indirect_product *p, const size_t *row_of, int rows, int vectors,
                         tile sums) {
    lane *c[TALL];
    UNROLLED for (int i = 0; i < rows; i++) c[i] = (lane *)p->c + p->c_rows[row_of[i]];
    if (p->accumulate) {
        UNROLLED for (int i = 0; i < rows; i++) {
            UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) sums[i][j] += load(c[i] + j * LANES);
        }
    } else if (p->bias) {
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) {
            const vec bias = load((const lane *)p->bias + j * LANES);
            UNROLLED for (int i = 0; i < rows; i++) sums[i][j] += bias;
        }
    }
    UNROLLED for (int i = 0; i < rows; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++)
            store(c[i] + j * LANES, with_one_nan(sums[i][j]));
    }
}

/* For a panel that ends in part of a vector. */
static __attribute__((noinline)) void deliver_ragged(const indirect_product *p, size_t top,
                                                     size_t rows, tile sums) {
    for (size_t left = 0; left < p->n; left += LANES) {
        const size_t count = smaller(LANES, p->n - left);
        for (size_t i = 0; i < rows; i++) {
            lane *c = (lane *)p->c + p->c_rows[top + i];
            const lane *addend = p->accumulate ? c : p->bias;
            vec sum = sums[i][left / LANES];
            if (addend) sum += load_first(addend + left, count, 0);
            store_first(c + left, with_one_nan(sum), count);
        }
    }
}

/* Rows [top, end) of one panel. A tile that hangs over the end repeats the last row. */
INLINE void multiply_tiles(const indirect_product *p, size_t top, size_t end, int rows, int vectors,
                           bool depthwise) {
    for (; top < end; top += (size_t)rows) {
        size_t row_of[TALL];
        UNROLLED for (int i = 0; i < rows; i++) row_of[i] =
            rows == TALL ? top + (size_t)i : smaller(top + (size_t)i, end - 1);
        tile sums;
        sum_tile(p, row_of, rows, vectors, depthwise, sums);
        if (RARELY(p->n % LANES)) {
            tile spilled;
            UNROLLED for (int i = 0; i < rows; i++) {
                UNROLLED for (int j = 0; j < vectors; j++) spilled[i][j] = sums[i][j];
            }
            deliver_ragged(p, top, smaller((size_t)rows, end - top), spilled);
        } else {
            deliver_tile(p, row_of, rows, vectors, sums);
        }
    }
}

INLINE void multiply_panel(const indirect_product *p, int vectors) {
    if (p->kind == INDIRECT_DEPTHWISE) {
        multiply_tiles(p, 0, p->m, SHORT, vectors, true);
        return;
    }
    multiply_tiles(p, 0, p->m - p->m % TALL, TALL, vectors, false);
    multiply_tiles(p, p->m - p->m % TALL, p->m, SHORT, vectors, false);
}

/* A panel is 1, 2 or MOST_VECTORS vectors wide. */
INLINE size_t panel_vectors(size_t columns) {
    return columns > (MOST_VECTORS - 1) * LANES ? MOST_VECTORS : columns > LANES ? 2 : 1;
}

static __attribute__((noinline)) void multiply_any_panel(const indirect_product *p) {
    const size_t vectors = panel_vectors(p->n);
    if (vectors == 1)
        multiply_panel(p, 1);
    else if (vectors == MOST_VECTORS)
        multiply_panel(p, MOST_VECTORS);
    else if (MOST_VECTORS > 2)
        multiply_panel(p, 2);
}

/* Lays the rows of b end to end, padded with zeros to whole vectors. */
static void pack_panel(indirect_product *p, lane *packed) {
    const size_t width = panel_vectors(p->n) * LANES;
    const size_t columns = p->n;
    const lane *b = p->b;
    for (size_t row = 0; row < p->k; row++, b += p->b_stride) {
        prefetch_span(b, MOST_VECTORS * LANES, MOST_VECTORS * LANES); /* the next panel */
        for (size_t left = 0; left < columns; left += LANES)
            store(packed + row * width + left,
                  load_first(b + left, smaller(LANES, columns - left), 0));
    }
    p->b = packed;
    p->b_stride = (ptrdiff_t)width;
}

static void multiply_block(const indirect_product *block, lane *scratch) {
    const bool worth_packing =
        block->m > 2 * TALL && block->k * (size_t)block->b_stride * sizeof(lane) > IN_PLACE_BYTES;
    for (size_t left = 0; left < block->n;) {
        indirect_product panel = *block;
        panel.n = smaller(panel_vectors(block->n - left) * LANES, block->n - left);
        if (block->kind == INDIRECT_DEPTHWISE) panel.a = (const lane *)block->a + left;
        panel.b = (const lane *)block->b + left;
        panel.c = (lane *)block->c + left;
        if (block->bias) panel.bias = (const lane *)block->bias + left;
        if (worth_packing || panel.n % LANES) pack_panel(&panel, scratch);
        multiply_any_panel(&panel);
        left += panel.n;
    }
}

/* One column of c, with the lanes along the depth. b is contiguous. */
static void add_dots(const indirect_product *p, const lane *b, size_t column) {
    for (size_t top = 0; top < p->m; top += TALL) {
        const lane *a[TALL];
        vec sums[TALL] = {{0}};
        UNROLLED for (size_t i = 0; i < TALL; i++) a[i] =
            (const lane *)p->a + p->a_rows[smaller(top + i, p->m - 1)];
        for (size_t deep = 0; deep < p->k; deep += LANES) {
            UNROLLED for (int i = 0; i < TALL; i++) sums[i] =
                vfma(load(a[i] + p->a_columns[deep]), load(b + deep), sums[i]);
        }
        lane dots[TALL];
        UNROLLED for (int i = 0; i < TALL; i++) dots[i] = sum_lanes(sums[i]);
        for (size_t i = 0; i < smaller(TALL, p->m - top); i++) {
            lane *c = (lane *)p->c + p->c_rows[top + i];
            const lane *addend = p->accumulate ? c : p->bias;
            c[column] = with_one_nan(splat(addend ? dots[i] + addend[column] : dots[i]))[0];
        }
    }
}

static void multiply_by_dots(const indirect_product *block, lane *scratch) {
    for (size_t column = 0; column < block->n; column++) {
        for (size_t row = 0; row < block->k; row++)
            scratch[row] = ((const lane *)block->b + column)[(ptrdiff_t)row * block->b_stride];
        add_dots(block, scratch, column);
    }
}

/* Sums restart with each block of depth, or a long one would drift. */
static void multiply(const indirect_product *p, void *scratch) {
    const size_t blocks = (p->k + BLOCK_DEPTH - 1) / BLOCK_DEPTH;
    const bool by_dots = p->kind == INDIRECT_DOTS;
    const size_t depth = by_dots ? BLOCK_DEPTH * LANES : (p->k + blocks - 1) / blocks;
    const size_t rows = p->kind == INDIRECT_DEPTHWISE ? DEPTHWISE_BLOCK_ROWS : BLOCK_ROWS;
    for (size_t top = 0; top < p->m; top += rows) {
        for (size_t deep = 0; deep < p->k; deep += depth) {
            indirect_product block = *p;
            block.m = smaller(rows, p->m - top);
            block.k = smaller(depth, p->k - deep);
            block.a_rows += top;
            block.c_rows += top;
            block.a_columns += deep;
            block.b = (const lane *)p->b + (ptrdiff_t)deep * p->b_stride;
            block.accumulate |= deep > 0;
            (by_dots ? multiply_by_dots : multiply_block)(&block, scratch);
        }
    }
}

PROVIDE_KERNELS(dtype) { convolution_slots[dtype].multiply = multiply; }
