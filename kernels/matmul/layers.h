/* A few rows of a against a large b, in place of deep bands where vectors are wide. Their registers
 * hold a tile of eight rows, which goes down a layer of b as it lies. */
#ifndef KERNELS_MATMUL_LAYERS_H
#define KERNELS_MATMUL_LAYERS_H

#include "kernels/matmul/band.h"

enum { LAYER_ROWS = 8, LAYER_VECTORS = 3, LAYER_TILE_WIDTH = LAYER_VECTORS * LANES };

/* Each row of a layer is a stream, and with more the processor loses track of main memory's. */
enum { LAYER_DEPTH = 44, LAYER_AHEAD = 5 };

/* to = sums + a b. The first layer has no sums yet, and the last may go straight to the result. */
typedef struct {
    band band;
    bool is_first;
    lane *to;
    ptrdiff_t to_stride;
} layer;

/* The last vector of a row has `last` lanes. */
INLINE void add_layer_tile(layer l, size_t depth, int rows, int vectors, size_t last) {
    band s = l.band;
    vec sums[LAYER_ROWS][LAYER_VECTORS] = {{{0}}};
    if (!l.is_first) {
        UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
            UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) sums[i][j] =
                load_first(s.sums + i * SUM_STRIDE + j * LANES, j < vectors - 1 ? LANES : last, 0);
        }
    }
    for (; depth > 0; depth--, s.a++, s.b += s.b_stride) {
        vec row[LAYER_VECTORS];
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) {
            prefetch(s.b, LAYER_AHEAD * s.b_stride + j * LANES);
            row[j] = opaque(load_first(s.b + j * LANES, j < vectors - 1 ? LANES : last, 0));
        }
        UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
            const vec factor = splat(s.a[i * FACTOR_STRIDE]);
            UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] =
                multiply_add(factor, row[j], sums[i][j]);
        }
    }
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++, l.to += l.to_stride) {
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++)
            store_first(l.to + j * LANES, sums[i][j], j < vectors - 1 ? LANES : last);
    }
}

/* The columns after the last whole tile go a vector at a time. */
INLINE void add_layer_rows(layer tile, size_t depth, int rows, size_t width) {
    if (width == LAYER_TILE_WIDTH)
        add_layer_tile(tile, depth, rows, LAYER_VECTORS, LANES);
    else
        add_layer_tile(tile, depth, rows, 1, width);
}

static __attribute__((noinline)) void add_layer(layer l, size_t rows, size_t depth) {
    band *s = &l.band;
    for (size_t width = 0; s->columns > 0;
         s->columns -= width, s->b += width, s->sums += width, l.to += width) {
        width = s->columns >= LAYER_TILE_WIDTH ? LAYER_TILE_WIDTH : smaller(s->columns, LANES);
        layer tile = l;
        for (size_t left = rows, part = 0; left > 0; left -= part, skip_rows(&tile.band, part),
                    tile.to += (ptrdiff_t)part * tile.to_stride) {
            part = left <= LAYER_ROWS ? left : smaller(LAYER_ROWS, (left + 1) / 2);
            /* From an unrolled loop, Clang would keep the sums in memory. */
            switch (part) {
            case 1: add_layer_rows(tile, depth, 1, width); break;
            case 2: add_layer_rows(tile, depth, 2, width); break;
            case 3: add_layer_rows(tile, depth, 3, width); break;
            case 4: add_layer_rows(tile, depth, 4, width); break;
            case 5: add_layer_rows(tile, depth, 5, width); break;
            case 6: add_layer_rows(tile, depth, 6, width); break;
            case 7: add_layer_rows(tile, depth, 7, width); break;
            default: add_layer_rows(tile, depth, LAYER_ROWS, width);
            }
        }
    }
}

static void multiply_in_layers(const matrix_product *p, lane *scratch) {
    lane *sums = scratch + p->m * FACTOR_STRIDE;
    copy_slots[LANE_DTYPE].tile(&(matrix){scratch, FACTOR_STRIDE, 1}, &p->a, p->m, p->k);
    const bool has_addend = p->accumulate || p->bias;
    for (size_t left = 0; left < p->n; left += BAND_WIDTH) {
        const size_t columns = smaller(BAND_WIDTH, p->n - left);
        for (size_t deep = 0; deep < p->k; deep += LAYER_DEPTH) {
            const bool delivers = !has_addend && deep + LAYER_DEPTH >= p->k;
            const layer l = {
                {scratch + deep, at(p->b, deep, left), sums, p->b.row_stride, columns, NULL},
                deep == 0,
                delivers ? at(p->c, 0, left) : sums,
                delivers ? p->c.row_stride : SUM_STRIDE};
            add_layer(l, p->m, smaller(LAYER_DEPTH, p->k - deep));
        }
        if (has_addend) deliver_sums(p, sums, left, columns);
    }
}

#endif
