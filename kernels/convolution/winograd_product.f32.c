/* The 16 matrix products of Winograd's algorithm. They are often shallow, so a tile does little but
 * multiply: the planes are padded, and the audit sees to NaNs. */
#include "kernels/convolution/tile.h"
#include "kernels/simd/opaque.h"

/* c (+)= a b, for one panel of b. */
typedef struct {
    const lane *a, *b;
    lane *c;
    ptrdiff_t a_stride, panel_stride, c_stride;
    size_t depth;
    bool accumulate;
} panel_product;

/* With a pointer to each half of a's column, the rows' offsets fit in registers. */
INLINE void multiply_tile(const panel_product *p, size_t top, int rows, int vectors,
                          prefetcher *ahead) {
    const int half = rows / 2;
    const ptrdiff_t a_stride = p->a_stride, panel_stride = p->panel_stride;
    const lane *upper = p->a + (ptrdiff_t)top * a_stride, *lower = upper + half * a_stride,
               *b = p->b;
    tile sums;
    UNROLLED for (int i = 0; i < rows; i++) {
        UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] = (vec){0};
    }
    GCC_UNROLLS(2) for (size_t k = p->depth; k > 0; k--) {
        vec row[MOST_VECTORS];
        load_panels(row, b, panel_stride, vectors);
        prefetch_next(ahead);
        UNROLLED for (int i = 0; i < rows; i++) {
            const vec factor = splat((i < half ? upper : lower)[i % half * a_stride]);
            UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] =
                opaque(vfma(factor, row[j], sums[i][j]));
        }
        upper = opaque_pointer(upper + 1);
        lower = opaque_pointer(lower + 1);
        b = opaque_pointer(b + WEIGHT_PANEL);
    }
    lane *c = p->c + (ptrdiff_t)top * p->c_stride;
    UNROLLED for (int i = 0; i < rows; i++) {
        if (!p->accumulate) break;
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) sums[i][j] +=
            load(c + i * p->c_stride + j * LANES);
    }
    UNROLLED for (int i = 0; i < rows; i++) {
        if (i) c = (lane *)opaque_pointer(c + p->c_stride);
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) store(c + j * LANES, sums[i][j]);
    }
}

static __attribute__((noinline)) void multiply_panel(const panel_product *given, size_t rows,
                                                     size_t vectors, const lane *next_panel) {
    const panel_product p = *given;
    const size_t tall = rows_in_tall_tiles(rows, vectors);
    prefetcher ahead = start_prefetching(next_panel, rows, vectors);
    UNROLLED for (int v = 1; v <= MOST_VECTORS; v++) {
        if (vectors != (size_t)v) continue;
        for (size_t top = 0; v <= USUAL_VECTORS && top < tall; top += TALL)
            multiply_tile(&p, top, TALL, v, &ahead);
        for (size_t top = tall; top < rows; top += SHORT) multiply_tile(&p, top, SHORT, v, &ahead);
    }
}

/* The panels of one plane follow each other, so the weights are read nearly in order. */
static void multiply(const winograd_block *x, const winograd_weights *w, const winograd_block *y,
                     int64_t first, int64_t end) {
    const size_t inputs = (size_t)w->inputs, columns = (size_t)y->channels;
    const size_t blocks = (inputs + BLOCK_DEPTH - 1) / BLOCK_DEPTH,
                 depth = (inputs + blocks - 1) / blocks;
    panel_product p = {.a_stride = x->row_stride,
                       .panel_stride = w->inputs * WEIGHT_PANEL,
                       .c_stride = y->row_stride};
    for (ptrdiff_t plane = first; plane < end; plane++) {
        const lane *weights = w->planes + plane * w->plane_stride + y->first * w->inputs;
        for (size_t left = 0, width; left < columns; left += width) {
            width = columns - left <= MOST_VECTORS * LANES ? columns - left : USUAL_VECTORS * LANES;
            const bool ends_plane = left + width == columns && plane + 1 < end;
            const lane *next =
                ends_plane ? weights + w->plane_stride
                : left + width < columns
                    ? weights + column_offset((ptrdiff_t)(left + width), p.panel_stride)
                    : weights;
            for (size_t deep = 0; deep < inputs; deep += depth) {
                p.a = x->planes + plane * x->plane_stride + deep;
                p.b =
                    weights + column_offset((ptrdiff_t)left, p.panel_stride) + deep * WEIGHT_PANEL;
                p.c = y->planes + plane * y->plane_stride + left;
                p.depth = smaller(depth, inputs - deep);
                p.accumulate = deep > 0;
                multiply_panel(&p, (size_t)x->count, (width + LANES - 1) / LANES,
                               deep + depth < inputs ? p.b + depth * WEIGHT_PANEL : next);
            }
        }
    }
}

PROVIDE_KERNELS(dtype) { convolution_slots[dtype].winograd.multiply = multiply; }
