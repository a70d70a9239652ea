/* The matrix product through tables of offsets. A panel of b stays in L1 while tiles of a few rows
 * run down it, with their sums in registers. The threads decide which tile a sum falls in, so its
 * NaNs are made alike. */
#include "kernels/convolution/slots.h"
#include "kernels/loops/ahead.h"
#include "kernels/simd/unordered.h"

enum {
    TALL = 6, /* rows of a tile */
    SHORT = 4,
    USUAL_VECTORS = VECTOR_REGISTERS / 8, /* of a row */
    /* With AVX2, a last vector joins the two before it, as alone it would wait on its own sums. */
    MOST_VECTORS = VECTOR_BYTES == 32 ? 3 : USUAL_VECTORS,
    BLOCK_DEPTH = 256,
    BLOCK_ROWS = 43 * TALL,
    DEPTHWISE_BLOCK_ROWS = 6 * SHORT, /* few, since a panel takes little of each pixel */
    IN_PLACE_BYTES = 32 << 10,
};
_Static_assert(BLOCK_DEPTH *MOST_VECTORS *VECTOR_BYTES <= INDIRECT_SCRATCH_BYTES, "scratch");
_Static_assert(VECTOR_BYTES <= WIDEST_VECTOR_BYTES, "the slack of a");

typedef vec tile[TALL][MOST_VECTORS];

/* Packed weights may come from main memory, so the tiles of one panel share out the prefetching of
 * the next: each step of k moves on by a part of a cache line. */
typedef struct {
    uintptr_t next, step;
} prefetcher;

INLINE void sum_tile(const indirect_product *p, const size_t *row_of, int rows, int vectors,
                     bool depthwise, prefetcher *ahead, tile sums) {
    const lane *a[TALL];
    UNROLLED for (int i = 0; i < rows; i++) {
        a[i] = (const lane *)p->a + p->a_rows[row_of[i]];
        UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] = (vec){0};
    }
    const lane *b = p->b;
    const ptrdiff_t b_stride = p->b_stride;
    const ptrdiff_t panel_stride = p->b_panel_stride ? p->b_panel_stride : WEIGHT_PANEL;
    const ptrdiff_t *column = p->a_columns;
    const ptrdiff_t *end = column + p->k;
    do {
        vec row[MOST_VECTORS];
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) row[j] =
            load(b + j * LANES / WEIGHT_PANEL * panel_stride + j * LANES % WEIGHT_PANEL);
        if (!depthwise)
            __builtin_prefetch((const void *)ahead->next, 0,
                               2); /* NOLINT(performance-no-int-to-ptr) */
        ahead->next += ahead->step;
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

/* Vector j of a row, whose last has only so many `lanes`. */
INLINE vec load_column(const lane *row, ptrdiff_t j, int vectors, size_t lanes) {
    return load_first(row + j * LANES, j + 1 < vectors ? LANES : lanes, 0);
}

INLINE void deliver_tile(const indirect_product *p, const size_t *row_of, int rows, int vectors,
                         size_t lanes, tile sums) {
    lane *c[TALL];
    UNROLLED for (int i = 0; i < rows; i++) c[i] = (lane *)p->c + p->c_rows[row_of[i]];
    if (p->accumulate) {
        UNROLLED for (int i = 0; i < rows; i++) {
            UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] +=
                load_column(c[i], j, vectors, lanes);
        }
    } else if (p->bias) {
        UNROLLED for (int j = 0; j < vectors; j++) {
            const vec bias = load_column(p->bias, j, vectors, lanes);
            UNROLLED for (int i = 0; i < rows; i++) sums[i][j] += bias;
        }
    }
    UNROLLED for (int i = 0; i < rows; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) store_first(
            c[i] + j * LANES, with_one_nan(sums[i][j]), j + 1 < vectors ? LANES : lanes);
    }
}

/* A tile that hangs over the end repeats the last row. */
INLINE void multiply_tile(const indirect_product *p, size_t top, int rows, int vectors,
                          bool depthwise, prefetcher *ahead) {
    size_t row_of[TALL];
    UNROLLED for (int i = 0; i < rows; i++) row_of[i] =
        rows == TALL && i < TALL - 1 ? top + (size_t)i : smaller(top + (size_t)i, p->m - 1);
    tile sums;
    sum_tile(p, row_of, rows, vectors, depthwise, ahead, sums);
    if (RARELY(p->n % LANES))
        deliver_tile(p, row_of, rows, vectors, p->n % LANES, sums);
    else
        deliver_tile(p, row_of, rows, vectors, LANES, sums);
}

INLINE void multiply_panel(const indirect_product *p, int vectors) {
    const size_t tiles = (p->m + TALL - 1) / TALL, row_bytes = (size_t)vectors * VECTOR_BYTES;
    prefetcher ahead = {(uintptr_t)(p->next_b ? p->next_b : p->b),
                        p->next_b ? (row_bytes + tiles - 1) / tiles : 0};
    size_t top = 0;
    if (p->is_depthwise) {
        for (; vectors <= USUAL_VECTORS && top < p->m; top += SHORT)
            multiply_tile(p, top, SHORT, vectors, true, &ahead);
        return;
    }
    /* One or two short tiles take the rows that are left, unless those nearly fill a tall one. */
    for (; vectors <= USUAL_VECTORS &&
           (top + 2 * SHORT < p->m || top + TALL == p->m || top + TALL - 1 == p->m);
         top += TALL)
        multiply_tile(p, top, TALL, vectors, false, &ahead);
    for (; top < p->m; top += SHORT) multiply_tile(p, top, SHORT, vectors, false, &ahead);
}

static __attribute__((noinline)) void multiply_any_panel(const indirect_product *p) {
    UNROLLED for (int vectors = 1; vectors <= MOST_VECTORS; vectors++) {
        if ((p->n + LANES - 1) / LANES == (size_t)vectors) multiply_panel(p, vectors);
    }
}

/* Lays the rows of b end to end, padded with zeros to whole vectors. */
static void pack_panel(indirect_product *p, lane *packed) {
    const size_t columns = p->n, width = (columns + LANES - 1) / LANES * LANES;
    const lane *b = p->b;
    for (size_t row = 0; row < p->k; row++, b += p->b_stride) {
        prefetch_span(b, USUAL_VECTORS * LANES, USUAL_VECTORS * LANES); /* the next panel */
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
    const size_t n = block->c_is_padded ? (block->n + LANES - 1) / LANES * LANES : block->n;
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
        multiply_any_panel(&panel);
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
