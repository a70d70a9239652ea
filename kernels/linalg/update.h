/* c -= a b in place, which is where a blocked factorization spends its time. Unlike the products'
 * kernels, it takes complex operands as they lie, skips a triangle, and needs no scratch memory.
 * One panel of b stays in L1 while the rows of a pass it. */
#ifndef KERNELS_LINALG_UPDATE_H
#define KERNELS_LINALG_UPDATE_H

#include "kernels/linalg/element.h"

enum {
    TILE_ROWS = 6,
    PANEL_LANES = 2 * LANES,
    PANEL_DEPTH = HAS_WIDE_VECTORS ? 128 : 256,
    MOST_UNPACKED_ROWS = 4 * TILE_ROWS
};

/* A panel of b and of c. Strides count lanes. */
typedef struct {
    size_t depth, lanes;
    const lane *b;
    ptrdiff_t a_row_stride, a_column_stride, b_stride, c_stride;
    bool conjugate_a;
} panel;

/* The microkernel. A complex element of a is two real ones, against a row of b and i times it. */
INLINE void update_tile(const panel *p, const lane *a, lane *c, int rows, int vectors) {
    const vec sign = splat(p->conjugate_a ? -0.0F : 0.0F);
    const ptrdiff_t across = p->a_row_stride;
    const lane *b = p->b;
    vec sums[TILE_ROWS][2] = {0};
    UNROLLED for (int i = 0; i < rows; i++) __builtin_prefetch(c + i * p->c_stride + p->lanes - 1);
    const uvec flips = (uvec)times_i(splat(0)) ^ (uvec)sign;
    GCC_UNROLLS(2) for (ptrdiff_t k = 0; k < (ptrdiff_t)p->depth; k++) {
        vec row[2];
        UNROLLED for (int j = 0; j < vectors; j++) row[j] = load(b + k * p->b_stride + j * LANES);
        UNROLLED for (int part = 0; part < PARTS; part++) {
            UNROLLED for (int i = 0; i < rows; i++) {
                const vec factor = splat(a[k * p->a_column_stride + i * across + part]);
                UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] =
                    vfma(factor, row[j], sums[i][j]);
            }
            UNROLLED for (int j = 0; j < vectors; j++) row[j] =
                (vec)((uvec)swap_lanes(row[j], 1) ^ flips);
        }
    }
    const size_t last = p->lanes - (size_t)(vectors - 1) * LANES;
    UNROLLED for (int i = 0; i < rows; i++) {
        lane *own = c + i * p->c_stride;
        if (vectors == 2) store(own, load(own) - sums[i][0]);
        own += (vectors - 1) * LANES;
        update_first(own, load_first(own, last, 0) - sums[i][vectors - 1], last);
    }
}

INLINE void update_rows(const panel *p, const lane *a, lane *c, size_t count, int vectors) {
    for (size_t top = 0, rows = 0; top < count; top += rows) {
        const size_t left = count - top;
        const lane *own_a = a + (ptrdiff_t)top * p->a_row_stride;
        lane *own_c = c + (ptrdiff_t)top * p->c_stride;
        rows = left >= TILE_ROWS && left != 8 ? TILE_ROWS : left >= 4 ? 4 : left >= 2 ? 2 : 1;
        switch (rows) {
        case TILE_ROWS: update_tile(p, own_a, own_c, TILE_ROWS, vectors); break;
        case 4: update_tile(p, own_a, own_c, 4, vectors); break;
        case 2: update_tile(p, own_a, own_c, 2, vectors); break;
        default: update_tile(p, own_a, own_c, 1, vectors);
        }
    }
}

/* Copies the panel's b, padded with zeros, and asks for the panel to its right if there is one. */
INLINE void pack_panel(panel *p, lane *packed, bool has_next) {
    const size_t first = smaller(p->lanes, LANES);
    for (size_t k = 0; k < p->depth; k++) {
        const lane *row = p->b + (ptrdiff_t)k * p->b_stride;
        store(packed + k * PANEL_LANES, load_first(row, first, 0));
        if (p->lanes > LANES)
            store(packed + k * PANEL_LANES + LANES, load_first(row + LANES, p->lanes - LANES, 0));
        if (has_next) __builtin_prefetch(row + PANEL_LANES, 0, 2);
    }
    p->b = packed;
    p->b_stride = PANEL_LANES;
}

static void subtract_product(const rank_update *u) {
    _Alignas(VECTOR_BYTES) lane packed[PANEL_DEPTH * PANEL_LANES];
    const size_t lanes = u->n * PARTS;
    const size_t depth = smaller(PANEL_DEPTH, u->most_terms);
    for (size_t deep = 0; deep < u->k; deep += depth) {
        for (size_t left = 0; left < lanes; left += PANEL_LANES) {
            panel p = {.depth = smaller(depth, u->k - deep),
                       .lanes = smaller(PANEL_LANES, lanes - left),
                       .b = address_in(&u->b, deep, 0) + left,
                       .a_row_stride = u->a.row_stride * PARTS,
                       .a_column_stride = u->a.column_stride * PARTS,
                       .b_stride = u->b.row_stride * PARTS,
                       .c_stride = u->c.row_stride * PARTS,
                       .conjugate_a = u->conjugate_a};
            const size_t rows = smaller(u->m, (left + p.lanes) / PARTS + u->diagonal);
            if (rows > MOST_UNPACKED_ROWS || p.lanes % LANES)
                pack_panel(&p, packed, left + PANEL_LANES < lanes);
            if (p.lanes > LANES)
                update_rows(&p, address_in(&u->a, 0, deep), (lane *)u->c.data + left, rows, 2);
            else
                update_rows(&p, address_in(&u->a, 0, deep), (lane *)u->c.data + left, rows, 1);
        }
    }
}

#endif
