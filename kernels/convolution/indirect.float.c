/* The matrix product through tables of offsets. A panel of b stays in L1 while tiles of a few rows
 * run down it, with their sums in registers. The threads decide which tile a sum falls in, so its
 * NaNs are made alike. */
#include "kernels/convolution/tile.h"
#include "kernels/loops/ahead.h"
#include "kernels/simd/unordered.h"

enum {
    BLOCK_ROWS = 43 * TALL,
    DEPTHWISE_BLOCK_ROWS = 6 * SHORT, /* few, since a panel takes little of each pixel */
    PACKING_AHEAD = 16,               /* rows of b */
    IN_PLACE_BYTES = 32 << 10,
};
_Static_assert(BLOCK_DEPTH *MOST_VECTORS *VECTOR_BYTES <= INDIRECT_SCRATCH_BYTES, "scratch");
_Static_assert(VECTOR_BYTES <= WIDEST_VECTOR_BYTES, "the slack of a");

typedef enum { PLAIN, PACKED, DEPTHWISE } tile_kind;

INLINE void sum_tile(const indirect_product *p, const size_t *row_of, int rows, int vectors,
                     tile_kind kind, prefetcher *ahead, tile sums) {
    const lane *a[TALL];
    UNROLLED for (int i = 0; i < rows; i++) {
        a[i] = (const lane *)p->a + p->a_rows[row_of[i]];
        UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] = (vec){0};
    }
    const lane *b = p->b;
    const ptrdiff_t b_stride = kind == PACKED ? WEIGHT_PANEL : p->b_stride;
    const ptrdiff_t panel_stride = kind == PACKED ? p->b_panel_stride : WEIGHT_PANEL;
    const ptrdiff_t *column = p->a_columns;
    const ptrdiff_t *end = column + p->k;
    do {
        vec row[MOST_VECTORS];
        load_panels(row, b, panel_stride, vectors);
        if (kind == PACKED) prefetch_next(ahead);
        const ptrdiff_t offset = *column;
        UNROLLED for (int i = 0; i < rows; i++) {
            /* Left to itself, GCC loads the factors of several rows ahead, and spills sums. */
            __asm__ volatile("" : "+r"(a[i]));
            const lane *from = a[i] + offset;
            UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) sums[i][j] =
                vfma(kind == DEPTHWISE ? load(from + j * LANES) : splat(*from), row[j], sums[i][j]);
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
    const size_t whole = p->n / LANES, rest = p->n % LANES;
    for (size_t i = 0; i < smaller(rows, p->m - top); i++) {
        lane *c = (lane *)p->c + p->c_rows[top + i];
        const lane *addend = p->accumulate ? c : p->bias;
        for (size_t j = 0; j < whole; j++)
            store(c + j * LANES,
                  with_one_nan(addend ? sums[i][j] + load(addend + j * LANES) : sums[i][j]));
        vec last = sums[i][whole];
        if (addend) last += load_first(addend + whole * LANES, rest, 0);
        store_first(c + whole * LANES, with_one_nan(last), rest);
    }
}

/* Rows [top, end). Only a short tile may hang over the end, and then it repeats the last row. */
INLINE void multiply_tiles(const indirect_product *p, size_t top, size_t end, int rows, int vectors,
                           tile_kind kind, prefetcher *shared) {
    prefetcher ahead = *shared;
    for (; top < end; top += (size_t)rows) {
        size_t row_of[TALL];
        UNROLLED for (int i = 0; i < rows; i++) row_of[i] =
            rows == TALL ? top + (size_t)i : smaller(top + (size_t)i, end - 1);
        tile sums;
        sum_tile(p, row_of, rows, vectors, kind, &ahead, sums);
        if (RARELY(p->n % LANES)) {
            tile spilled;
            UNROLLED for (int i = 0; i < rows; i++) {
                UNROLLED for (int j = 0; j < vectors; j++) spilled[i][j] = sums[i][j];
            }
            deliver_ragged(p, top, (size_t)rows, spilled);
        } else {
            deliver_tile(p, row_of, rows, vectors, sums);
        }
    }
    *shared = ahead;
}

INLINE void multiply_panel(const indirect_product *p, tile_kind kind) {
    const size_t vectors = (p->n + LANES - 1) / LANES;
    const size_t tall = kind == DEPTHWISE ? 0 : rows_in_tall_tiles(p->m, vectors);
    prefetcher ahead = start_prefetching(p->next_b ? p->next_b : p->b, p->m, vectors);
    UNROLLED for (int v = 1; v <= MOST_VECTORS; v++) {
        if (vectors != (size_t)v || (kind == DEPTHWISE && v > USUAL_VECTORS)) continue;
        if (kind != DEPTHWISE && v <= USUAL_VECTORS)
            multiply_tiles(p, 0, tall, TALL, v, kind, &ahead);
        multiply_tiles(p, tall, p->m, SHORT, v, kind, &ahead);
    }
}

/* Apart, each has the registers to itself. */
static __attribute__((noinline)) void multiply_plain(const indirect_product *p) {
    multiply_panel(p, PLAIN);
}
static __attribute__((noinline)) void multiply_packed(const indirect_product *p) {
    if (LANE_BITS == 32) multiply_panel(p, PACKED);
}
static __attribute__((noinline)) void multiply_depthwise(const indirect_product *p) {
    multiply_panel(p, DEPTHWISE);
}

/* Lays the rows of b end to end, padded with zeros to whole vectors. */
static void pack_panel(indirect_product *p, lane *packed) {
    const size_t columns = p->n, width = (columns + LANES - 1) / LANES * LANES;
    const lane *b = p->b;
    for (size_t row = 0; row < p->k; row++, b += p->b_stride) {
        prefetch_span(b, PACKING_AHEAD * p->b_stride, USUAL_VECTORS * LANES + 1);
        /* The next panel, counted from its end, since its start may share a line with this one. */
        prefetch_span(b, USUAL_VECTORS * LANES + smaller(USUAL_VECTORS * LANES, LINE_LANES) - 1,
                      USUAL_VECTORS * LANES);
        for (size_t left = 0; left < columns; left += LANES)
            store(packed + row * width + left,
                  load_first(b + left, smaller(LANES, columns - left), 0));
    }
    p->b = packed;
    p->b_stride = (ptrdiff_t)width;
}

static void multiply_block(const indirect_product *block, lane *scratch) {
    const bool is_packed = block->b_panel_stride;
    const bool worth_packing =
        block->m > 2 * TALL && block->k * (size_t)block->b_stride * sizeof(lane) > IN_PLACE_BYTES;
    const size_t widest = (size_t)(block->is_depthwise ? USUAL_VECTORS : MOST_VECTORS) * LANES;
    const size_t n = block->n;
    const lane *b = block->b;
    for (size_t left = 0; left < n;) {
        indirect_product panel = *block;
        panel.n = n - left <= widest ? n - left : USUAL_VECTORS * LANES;
        if (block->is_depthwise) panel.a = (const lane *)block->a + left;
        panel.b = b + column_offset((ptrdiff_t)left, block->b_panel_stride);
        panel.c = (lane *)block->c + left;
        if (block->bias) panel.bias = (const lane *)block->bias + left;
        if (!is_packed && (worth_packing || panel.n % LANES)) pack_panel(&panel, scratch);
        left += panel.n;
        if (is_packed && left < n)
            panel.next_b = b + column_offset((ptrdiff_t)left, block->b_panel_stride);
        (is_packed            ? multiply_packed
         : panel.is_depthwise ? multiply_depthwise
                              : multiply_plain)(&panel);
    }
}

/* Sums restart with each block of depth, or a long one would drift. */
static void multiply(const indirect_product *p, void *scratch) {
    const size_t blocks = (p->k + BLOCK_DEPTH - 1) / BLOCK_DEPTH;
    const size_t depth = (p->k + blocks - 1) / blocks;
    const size_t rows = p->is_depthwise ? DEPTHWISE_BLOCK_ROWS : BLOCK_ROWS;
    for (size_t top = 0; top < p->m; top += rows) {
        for (size_t deep = 0; deep < p->k; deep += depth) {
            indirect_product block = *p;
            block.m = smaller(rows, p->m - top);
            block.k = smaller(depth, p->k - deep);
            block.a_rows += top;
            block.c_rows += top;
            block.a_columns += deep;
            block.b = (const lane *)p->b + (ptrdiff_t)deep * p->b_stride;
            if (p->b_panel_stride && deep + depth < p->k)
                block.next_b = (const lane *)block.b + (ptrdiff_t)depth * p->b_stride;
            block.accumulate |= deep > 0;
            multiply_block(&block, scratch);
        }
    }
}

PROVIDE_KERNELS(dtype) { convolution_slots[dtype].multiply = multiply; }
