/* The matrix product. A block of b stays in L2, packed into panels where that pays, while a few
 * rows of a at a time stay in L1 and sweep across it. Operands may have any strides. */
#include "kernels/copy/slots.h"
#include "kernels/matmul/slots.h"
#include "kernels/matmul/tile.h"

enum {
    BLOCK_DEPTH = 256,
    BLOCK_WIDTH = 1024 / sizeof(lane),
    /* A b that serves only a few rows is streamed once, a shallow band at a time. */
    FEW_ROWS = 2 * TILE_ROWS,
    BAND_DEPTH = 16,
    SMALL_BYTES = 16 << 10, /* of a b that stays in L1 as it is */
};
_Static_assert(BLOCK_DEPTH *(BLOCK_WIDTH * sizeof(lane) + 64) <= PRODUCT_SCRATCH_BYTES, "scratch");

INLINE lane *at(matrix m, size_t row, size_t column) {
    return (lane *)m.data + (ptrdiff_t)row * m.row_stride + (ptrdiff_t)column * m.column_stride;
}

INLINE matrix from_corner(matrix m, size_t row, size_t column) {
    return (matrix){at(m, row, column), m.row_stride, m.column_stride};
}

/* Lays the columns from `first` on into panels of contiguous rows, padded with zeros. */
static void pack_panels(lane *panels, matrix b, size_t depth, size_t first, size_t width) {
    size_t whole = first;
    if (b.column_stride == 1) {
        whole = width - width % PANEL_WIDTH;
        for (size_t row = 0; row < depth; row++) {
            for (size_t left = first; left < whole; left += PANEL_WIDTH) {
                lane *to = panels + (left - first) * depth + row * PANEL_WIDTH;
                UNROLLED for (size_t j = 0; j < PANEL_WIDTH; j += LANES)
                    store(to + j, load(at(b, row, 0) + left + j));
            }
        }
    }
    for (size_t left = whole; left < width; left += PANEL_WIDTH) {
        matrix panel = {panels + (left - first) * depth, PANEL_WIDTH, 1};
        matrix source = from_corner(b, 0, left);
        if (width - left < PANEL_WIDTH) memset(panel.data, 0, depth * PANEL_WIDTH * sizeof(lane));
        copy_slots[LANE_DTYPE].tile(&panel, &source, depth, smaller(PANEL_WIDTH, width - left));
    }
}

/* Gathers TILE_ROWS rows of a transposed a, whose columns would each take a cache line. */
INLINE matrix pack_rows(lane *packed, matrix a, size_t depth) {
    for (size_t i = 0; i < depth; i++)
        memcpy(packed + i * TILE_ROWS, at(a, 0, i), TILE_ROWS * sizeof(lane));
    return (matrix){packed, 1, TILE_ROWS};
}

/* A product whose b is one block. Columns of b before `direct` are read where they are. */
static void multiply_block(const matrix_product *p, size_t direct, lane *scratch) {
    lane *panels =
        scratch + p->k * (64 / sizeof(lane)); /* after a cache line for each column of a */
    if (direct < p->n) pack_panels(panels, p->b, p->k, direct, p->n);
    const bool pack_a =
        p->a.row_stride == 1 && p->a.column_stride > 2 * TILE_ROWS && p->n >= 4 * PANEL_WIDTH;
    tile t = {.depth = p->k,
              .c_stride = p->c.row_stride,
              .addend_stride = p->accumulate ? p->c.row_stride : 0};
    for (size_t top = 0, rows = 0; top < p->m; top += rows) {
        /* Two even tiles beat a full one and a sliver. */
        size_t remaining = p->m - top;
        rows = remaining <= TILE_ROWS ? remaining : smaller(TILE_ROWS, (remaining + 1) / 2);
        matrix a = from_corner(p->a, top, 0);
        if (pack_a && rows == TILE_ROWS) a = pack_rows(scratch, a, p->k);
        t.a = a.data;
        t.a_row_stride = a.row_stride;
        t.a_column_stride = a.column_stride;
        for (size_t left = 0; left < p->n; left += PANEL_WIDTH) {
            t.columns = smaller(PANEL_WIDTH, p->n - left);
            t.b = left < direct ? at(p->b, 0, left) : panels + (left - direct) * p->k;
            t.b_stride = left < direct ? p->b.row_stride : PANEL_WIDTH;
            t.c = at(p->c, top, left);
            t.addend = p->accumulate ? t.c : p->bias ? (const lane *)p->bias + left : NULL;
            tile_for_rows[rows](&t);
        }
    }
}

static void multiply_in_blocks(const matrix_product *p, lane *scratch) {
    const bool small = p->k * p->n * sizeof(lane) <= SMALL_BYTES;
    const bool in_place = p->b.column_stride == 1 && (small || p->m <= FEW_ROWS);
    const size_t most_depth = in_place && !small ? BAND_DEPTH : BLOCK_DEPTH;
    const size_t most_width = in_place ? 4 * BLOCK_WIDTH : BLOCK_WIDTH;
    size_t depth = p->k;
    if (depth > most_depth) { /* even blocks, so that the last is no sliver */
        size_t blocks = (p->k + most_depth - 1) / most_depth;
        depth = (p->k + blocks - 1) / blocks;
    }
    for (size_t left = 0; left < p->n; left += most_width) {
        for (size_t deep = 0; deep < p->k; deep += depth) {
            const matrix_product block = {p->m,
                                          smaller(most_width, p->n - left),
                                          smaller(depth, p->k - deep),
                                          from_corner(p->a, 0, deep),
                                          from_corner(p->b, deep, left),
                                          from_corner(p->c, 0, left),
                                          p->bias ? (const lane *)p->bias + left : NULL,
                                          p->accumulate || deep > 0};
            size_t direct = block.n % LANES ? block.n - block.n % PANEL_WIDTH : block.n;
            multiply_block(&block, in_place ? direct : 0, scratch);
        }
    }
}

enum { DOT_ROWS = 4 };

/* Dot products of `count` contiguous rows with one contiguous vector. */
INLINE void dot_rows(lane *out, const lane *rows, ptrdiff_t stride, int count, const lane *vector,
                     size_t depth) {
    vec sums[DOT_ROWS][2] = {{{0}}};
    size_t i = 0;
    for (; i + 2 * (size_t)LANES <= depth; i += 2 * (size_t)LANES) {
        UNROLLED for (size_t j = 0; j < 2; j++) {
            vec x = load(vector + i + j * LANES);
            UNROLLED for (ptrdiff_t r = 0; r < count; r++) sums[r][j] =
                multiply_add(load(rows + r * stride + i + j * LANES), x, sums[r][j]);
        }
    }
    for (; i < depth; i += LANES) {
        size_t lanes = smaller(LANES, depth - i);
        vec x = load_first(vector + i, lanes, 0);
        UNROLLED for (ptrdiff_t r = 0; r < count; r++) sums[r][0] =
            multiply_add(load_first(rows + r * stride + i, lanes, 0), x, sums[r][0]);
    }
    UNROLLED for (int r = 0; r < count; r++) out[r] = sum_lanes(sums[r][0] + sums[r][1]);
}

/* c = a b + addend by dot products, for a few columns of b. Both run contiguously in depth. */
static void multiply_by_dots(const matrix_product *p, matrix addend) {
    for (size_t top = 0, rows = 0; top < p->m; top += rows) {
        rows = p->m - top >= DOT_ROWS ? DOT_ROWS : 1;
        for (size_t column = 0; column < p->n; column++) {
            lane dots[DOT_ROWS];
            if (rows == DOT_ROWS)
                dot_rows(dots, at(p->a, top, 0), p->a.row_stride, DOT_ROWS, at(p->b, 0, column),
                         p->k);
            else
                dot_rows(dots, at(p->a, top, 0), 0, 1, at(p->b, 0, column), p->k);
            for (size_t i = 0; i < rows; i++)
                *at(p->c, top + i, column) =
                    addend.data ? dots[i] + *at(addend, top + i, column) : dots[i];
        }
    }
}

static void multiply(const matrix_product *p, void *scratch) {
    enum { FEW_DOTS = 4 };
    const bool dots_fit = p->a.column_stride == 1 && p->b.row_stride == 1 && p->k >= LANES;
    const matrix addend = p->accumulate ? p->c : (matrix){(void *)p->bias, 0, 1};
    /* c' = b' a' */
    const matrix_product flipped = {p->n,         p->m,         p->k, turned(p->b),
                                    turned(p->a), turned(p->c), NULL, p->accumulate};
    if (dots_fit && p->n <= FEW_DOTS)
        multiply_by_dots(p, addend);
    else if (dots_fit && p->m <= FEW_DOTS)
        multiply_by_dots(&flipped, turned(addend));
    else if (p->n == 1 && p->c.row_stride == 1 && p->a.row_stride == 1 && !p->bias)
        multiply_in_blocks(&flipped, scratch);
    else
        multiply_in_blocks(p, scratch);
}

PROVIDE_KERNELS(dtype) { matmul_slots[dtype].multiply = multiply; }
