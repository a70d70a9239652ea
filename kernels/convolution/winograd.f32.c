/* The transforms of Winograd's F(2, 3). Two results of a filter w over four pixels x are
 *
 *     A' ((G w) * (B' x))
 *
 * which takes 4 products in place of 6; applied down and across, 16 in place of 36. By the same
 * identity the gradient of w is G' ((A g) * (B' x)). */
#include "kernels/convolution/slots.h"
#include "kernels/loops/ahead.h"

typedef void transform(const vec in[4], vec out[4]);

INLINE void b_transposed(const vec x[4], vec out[4]) {
    out[0] = x[0] - x[2];
    out[1] = x[1] + x[2];
    out[2] = x[2] - x[1];
    out[3] = x[3] - x[1];
}

INLINE void g(const vec w[4], vec out[4]) {
    out[0] = w[0];
    out[1] = (w[0] + w[2] + w[1]) / 2;
    out[2] = (w[0] + w[2] - w[1]) / 2;
    out[3] = w[2];
}

INLINE void g_transposed(const vec m[4], vec out[4]) {
    out[0] = (m[1] + m[2]) / 2 + m[0];
    out[1] = (m[1] - m[2]) / 2;
    out[2] = (m[1] + m[2]) / 2 + m[3];
}

INLINE void a(const vec y[4], vec out[4]) {
    out[0] = y[0];
    out[1] = y[0] + y[1];
    out[2] = y[0] - y[1];
    out[3] = y[1];
}

INLINE void a_transposed(const vec m[4], vec out[4]) {
    out[0] = m[1] + m[2] + m[0];
    out[1] = m[1] - m[2] + m[3];
}

/* A vector of channels of one tile. Only its first rows and columns exist. */
typedef struct {
    lane *pixels, *planes;
    const lane *bias;
    ptrdiff_t row_stride, column_stride, plane_stride, rows, columns;
} tile;

/* Only tiles of results can hang over an edge, and then by one pixel. */
INLINE bool exists(const tile *t, int side, ptrdiff_t row, ptrdiff_t column) {
    return side > 2 || ((!row || t->rows > 1) && (!column || t->columns > 1));
}

INLINE void to_planes(const tile *t, int side, transform *apply) {
    vec turned[4][4];
    UNROLLED for (ptrdiff_t j = 0; j < side; j++) {
        vec column[4], out[4];
        UNROLLED for (ptrdiff_t i = 0; i < side; i++) column[i] =
            exists(t, side, i, j) ? load(t->pixels + i * t->row_stride + j * t->column_stride)
                                  : (vec){0};
        apply(column, out);
        UNROLLED for (int i = 0; i < 4; i++) turned[i][j] = out[i];
    }
    lane *plane = t->planes;
    UNROLLED for (int i = 0; i < 4; i++) {
        vec out[4];
        apply(turned[i], out);
        UNROLLED for (int j = 0; j < 4; j++, plane += t->plane_stride) store(plane, out[j]);
    }
}

INLINE void from_planes(const tile *t, int side, transform *apply) {
    vec turned[4][4];
    const lane *plane = t->planes;
    UNROLLED for (int i = 0; i < 4; i++) {
        vec row[4], out[4];
        UNROLLED for (int j = 0; j < 4; j++, plane += t->plane_stride) row[j] = load(plane);
        apply(row, out);
        UNROLLED for (int j = 0; j < side; j++) turned[j][i] = out[j];
    }
    const vec bias = t->bias ? load(t->bias) : (vec){0};
    UNROLLED for (ptrdiff_t j = 0; j < side; j++) {
        vec out[4];
        apply(turned[j], out);
        UNROLLED for (ptrdiff_t i = 0; i < side; i++) {
            if (exists(t, side, i, j))
                store(t->pixels + i * t->row_stride + j * t->column_stride, out[i] + bias);
        }
    }
}

/* Results are not staged, so the next row of tiles is likely to be far from the cache. */
INLINE void look_below(const tile *t) {
    UNROLLED for (ptrdiff_t i = 0; i < 4; i++)
        prefetch_span(t->pixels, (2 + i / 2) * t->row_stride + i % 2 * t->column_stride, 1);
}

INLINE void transform_tiles(const winograd_tiles *given, int side, transform *apply, bool back) {
    const winograd_tiles all = *given;
    tile t = {.row_stride = all.row_stride,
              .column_stride = all.column_stride,
              .plane_stride = all.plane_stride};
    for (int64_t i = 0, row = 0, column = 0; i < all.count; i++) {
        t.rows = all.height - 2 * row;
        t.columns = all.width - 2 * column;
        for (int64_t channel = 0; channel < all.channels; channel += LANES) {
            t.pixels = (lane *)all.pixels + all.offsets[i] + channel;
            t.planes = (lane *)all.planes + i * all.channels + channel;
            t.bias = all.bias ? (const lane *)all.bias + channel : NULL;
            if (side == 2) look_below(&t);
            if (back)
                from_planes(&t, side, apply);
            else
                to_planes(&t, side, apply);
        }
        if (++column < all.across) continue;
        column = 0;
        if (++row == all.down) row = 0;
    }
}

static void spread_pixels(const winograd_tiles *t) { transform_tiles(t, 4, b_transposed, false); }
static void spread_weights(const winograd_tiles *t) { transform_tiles(t, 3, g, false); }
static void spread_results(const winograd_tiles *t) { transform_tiles(t, 2, a, false); }
static void collect_weights(const winograd_tiles *t) { transform_tiles(t, 3, g_transposed, true); }
static void collect_results(const winograd_tiles *t) { transform_tiles(t, 2, a_transposed, true); }

PROVIDE_KERNELS(dtype) {
    convolution_slots[dtype].winograd = (winograd_kernels){
        spread_pixels, spread_weights, spread_results, collect_weights, collect_results};
}
