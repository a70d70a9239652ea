/* The product of 8-bit codes. Both operands are packed as 16-bit distances from their zeros, two
 * steps of depth to a lane. A block of b stays in L2, while a few rows of a at a time stay in L1
 * and sweep across it. */
#include "kernels/copy/slots.h"
#include "kernels/quantize/slots.h"
#include "kernels/simd/pairs.h"
#include "kernels/simd/vector.h"

enum {
    TILE_ROWS = 6,
    TILE_VECTORS = 2,
    PANEL_WIDTH = TILE_VECTORS * LANES,
    BLOCK_DEPTH = 1024,
    ROW_STRIDE = BLOCK_DEPTH + 32, /* so that the rows fall into different cache sets */
    BAND_DEPTH = 64,               /* of the part of b that is staged at a time */
};

typedef struct {
    lane panels[BLOCK_DEPTH / 2 * CODE_PRODUCT_WIDTH];
    i16 rows[TILE_ROWS * ROW_STRIDE];
    u8 staged[BAND_DEPTH * CODE_PRODUCT_WIDTH];
} workspace;
_Static_assert(sizeof(workspace) <= CODE_PRODUCT_SCRATCH_BYTES, "the scratch holds a workspace");
_Static_assert(TILE_ROWS *BLOCK_DEPTH <= BAND_DEPTH * CODE_PRODUCT_WIDTH, "rows can be staged");

INLINE u8 *byte_at(matrix m, size_t row, size_t column) {
    return (u8 *)m.data + (ptrdiff_t)row * m.row_stride + (ptrdiff_t)column * m.column_stride;
}

INLINE code_matrix from_corner(code_matrix m, size_t row, size_t column) {
    m.bytes.data = byte_at(m.bytes, row, column);
    return m;
}

/* A copy with contiguous rows. */
static matrix stage(workspace *space, matrix from, size_t rows, size_t columns, ptrdiff_t stride) {
    const matrix to = {space->staged, stride, 1};
    copy_slots[TN_U8].tile(&to, &from, rows, columns);
    return to;
}

/* An odd last row pairs with itself, and meets zeros in a. */
static void pack_panels(workspace *space, code_matrix b, size_t depth, size_t width) {
    const size_t panel_size = (depth + 1) / 2 * PANEL_WIDTH;
    const bool ragged = width % PANEL_WIDTH != 0;
    if (ragged) memset(space->staged, 0, smaller(BAND_DEPTH, depth) * CODE_PRODUCT_WIDTH);
    for (size_t top = 0; top < depth; top += BAND_DEPTH) {
        const size_t rows = smaller(BAND_DEPTH, depth - top);
        matrix band = from_corner(b, top, 0).bytes;
        if (ragged || band.column_stride != 1)
            band = stage(space, band, rows, width, CODE_PRODUCT_WIDTH);
        for (size_t row = 0; row < rows; row += 2) {
            const u8 *even = byte_at(band, row, 0);
            const u8 *odd = byte_at(band, smaller(row + 1, rows - 1), 0);
            size_t to = (top + row) / 2 * PANEL_WIDTH;
            for (size_t left = 0; left < width; left += PANEL_WIDTH, to += panel_size) {
                UNROLLED for (size_t j = 0; j < PANEL_WIDTH; j += LANES) {
                    u16v pairs = (u16v)(load_bytes_as_u32(even + left + j) |
                                        load_bytes_as_u32(odd + left + j) << 16);
                    store(space->panels + to + j, (vec)((pairs ^ (u16)b.flip) - (u16)b.zero));
                }
            }
        }
    }
}

static void pack_rows(workspace *space, code_matrix a, size_t rows, size_t depth) {
    if (a.bytes.column_stride != 1) a.bytes = stage(space, a.bytes, rows, depth, BLOCK_DEPTH);
    for (size_t row = 0; row < rows; row++) {
        const u8 *restrict from = byte_at(a.bytes, row, 0);
        i16 *restrict to = space->rows + row * ROW_STRIDE;
        for (size_t i = 0; i < depth; i++) to[i] = (i16)((u8)(from[i] ^ a.flip) - a.zero);
        if (depth % 2) to[depth] = 0;
    }
}

/* c = the packed rows by a panel, plus the addend. */
typedef struct {
    size_t pairs, columns;
    const lane *panel, *addend;
    lane *c;
    size_t c_stride, addend_stride;
} tile;

static void store_tile(const tile *t, vec totals[][TILE_VECTORS], size_t rows) {
    const tile local = *t;
    for (size_t j = 0; j < local.columns; j += LANES) {
        const size_t count = smaller(LANES, local.columns - j);
        for (size_t i = 0; i < rows; i++) {
            vec addend = load_first(local.addend + i * local.addend_stride + j, count, 0);
            store_first(local.c + i * local.c_stride + j, totals[i][j / LANES] + addend, count);
        }
    }
}

INLINE void multiply_rows(const workspace *space, const tile *t, size_t rows) {
    pair_sums sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < TILE_VECTORS; j++) sums[i][j] = (pair_sums){0};
    }
    const lane *b = t->panel;
    const lane *a = (const lane *)space->rows;
    for (const lane *end = a + t->pairs; a < end; a++, b += PANEL_WIDTH) {
        i16v across[TILE_VECTORS];
        UNROLLED for (size_t j = 0; j < TILE_VECTORS; j++) across[j] = (i16v)load(b + j * LANES);
        UNROLLED for (size_t i = 0; i < rows; i++) {
            const i16v pair = (i16v)splat(a[i * (ROW_STRIDE / 2)]);
            UNROLLED for (size_t j = 0; j < TILE_VECTORS; j++) sums[i][j] =
                add_pair_products(sums[i][j], pair, across[j]);
        }
    }
    vec totals[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < TILE_VECTORS; j++) totals[i][j] = pair_totals(sums[i][j]);
    }
    store_tile(t, totals, rows);
}

__attribute__((noinline)) static void multiply_tile(const workspace *space, const tile *t,
                                                    size_t rows) {
    _Static_assert(TILE_ROWS == 6, "a case for each height");
    switch (rows) {
    case 1: multiply_rows(space, t, 1); break;
    case 2: multiply_rows(space, t, 2); break;
    case 3: multiply_rows(space, t, 3); break;
    case 4: multiply_rows(space, t, 4); break;
    case 5: multiply_rows(space, t, 5); break;
    default: multiply_rows(space, t, TILE_ROWS);
    }
}

static void multiply(const code_product *p, void *scratch) {
    workspace *space = scratch;
    for (size_t deep = 0; deep < p->k; deep += BLOCK_DEPTH) {
        const size_t depth = smaller(BLOCK_DEPTH, p->k - deep);
        pack_panels(space, from_corner(p->b, deep, 0), depth, p->n);
        tile t = {.pairs = (depth + 1) / 2,
                  .c_stride = p->c_stride,
                  .addend_stride = deep ? p->c_stride : 0};
        for (size_t top = 0; top < p->m; top += TILE_ROWS) {
            const size_t rows = smaller(TILE_ROWS, p->m - top);
            pack_rows(space, from_corner(p->a, top, deep), rows, depth);
            for (size_t left = 0; left < p->n; left += PANEL_WIDTH) {
                t.columns = smaller(PANEL_WIDTH, p->n - left);
                t.panel = space->panels + left * t.pairs;
                t.c = p->c + top * p->c_stride + left;
                t.addend = deep ? t.c : p->addend + left;
                multiply_tile(space, &t, rows);
            }
        }
    }
}

PROVIDE_KERNELS(dtype) { quantize_slots[dtype].multiply = multiply; }
