/* The transforms of Winograd's F(2, 3). Two results of a filter w over four pixels x are
 *
 *     A' ((G w) * (B' x))
 *
 * which takes 4 products in place of 6; applied down and across, 16 in place of 36. By the same
 * identity the gradient of w is G' ((A g) * (B' x)). */
#include "kernels/convolution/channels.h"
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

/* From a square of 4, 3 or 2 vectors a side to one vector in each plane. */
INLINE void to_planes(const vec *square, int side, transform *apply, lane *plane,
                      ptrdiff_t plane_stride) {
    vec halfway[4][4];
    UNROLLED for (int j = 0; j < side; j++) {
        vec column[4], out[4];
        UNROLLED for (int i = 0; i < side; i++) column[i] = square[i * side + j];
        apply(column, out);
        UNROLLED for (int i = 0; i < 4; i++) halfway[i][j] = out[i];
    }
    UNROLLED for (int i = 0; i < 4; i++) {
        vec out[4];
        apply(halfway[i], out);
        UNROLLED for (int j = 0; j < 4; j++, plane += plane_stride) store(plane, out[j]);
    }
}

INLINE void from_planes(vec *square, int side, transform *apply, const lane *plane,
                        ptrdiff_t plane_stride) {
    vec halfway[4][4];
    UNROLLED for (int i = 0; i < 4; i++) {
        vec row[4], out[4];
        UNROLLED for (int j = 0; j < 4; j++, plane += plane_stride) row[j] = load(plane);
        apply(row, out);
        UNROLLED for (int j = 0; j < side; j++) halfway[j][i] = out[j];
    }
    UNROLLED for (int j = 0; j < side; j++) {
        vec out[4];
        apply(halfway[j], out);
        UNROLLED for (int i = 0; i < side; i++) square[i * side + j] = out[i];
    }
}

static void spread_pixels(const winograd_block *given) {
    const winograd_block b = *given;
    for (int64_t i = 0; i < b.count; i++) {
        winograd_tile *t = &b.tiles[i];
        /* A tile has only its last four pixels to itself. */
        const winograd_tile *later = &b.tiles[i + 3 < b.count ? i + 3 : i];
        vec peak = {0};
        for (int64_t at = 0; at < b.channels; at = next_vector(at, b.channels)) {
            UNROLLED for (int j = 0; j < 4; j++)
                __builtin_prefetch(later->x[10 + j / 2 * 4 + j % 2] + b.first + at);
            vec pixels[16];
            UNROLLED for (int j = 0; j < 16; j++) pixels[j] = load(t->x[j] + b.first + at);
            UNROLLED for (int j = 0; j < 16; j += 2) peak =
                higher(peak, higher(vabs(pixels[j]), vabs(pixels[j + 1])));
            to_planes(pixels, 4, b_transposed, b.planes + i * b.row_stride + at, b.plane_stride);
        }
        t->peak = fold_lanes(peak, higher);
    }
}

static void spread_results(const winograd_block *given) {
    const winograd_block b = *given;
    for (int64_t i = 0; i < b.count; i++) {
        for (int64_t at = 0; at < b.channels; at = next_vector(at, b.channels)) {
            vec results[4];
            UNROLLED for (int j = 0; j < 4; j++) results[j] = load(b.tiles[i].y[j] + b.first + at);
            to_planes(results, 2, a, b.planes + i * b.row_stride + at, b.plane_stride);
        }
    }
}

/* The first result is stored last, over any that hang over an edge. */
static void collect_results(const winograd_block *given, const float *bias) {
    const winograd_block b = *given;
    for (int64_t i = 0; i < b.count; i++) {
        lane *y[4];
        UNROLLED for (int j = 0; j < 4; j++) y[j] = b.tiles[i].y[j] + b.first;
        for (int64_t at = 0; at < b.channels; at = next_vector(at, b.channels)) {
            vec results[4];
            from_planes(results, 2, a_transposed, b.planes + i * b.row_stride + at, b.plane_stride);
            const vec addend = bias ? load(bias + b.first + at) : (vec){0};
            UNROLLED for (int j = 3; j >= 0; j--) store(y[j] + at, results[j] + addend);
        }
    }
}

INLINE void spread_filters(const winograd_weights *w, int64_t row, int64_t at, size_t lanes) {
    const lane *filters = w->filters + row * w->outputs + (lanes ? at : 0);
    vec taps[9] = {{0}}, peak = load(w->peaks + at);
    UNROLLED for (int j = 0; j < 9; j++) {
        if (!lanes) break;
        prefetch(filters + j * w->inputs * w->outputs, LOOK_AHEAD / 4);
        taps[j] = load_first(filters + j * w->inputs * w->outputs, lanes, 0);
        peak = higher(peak, vabs(taps[j]));
    }
    store(w->peaks + at, peak);
    to_planes(taps, 3, g,
              w->planes + row * WEIGHT_PANEL + column_offset(at, w->inputs * WEIGHT_PANEL),
              w->plane_stride);
}

static void spread_weights(const winograd_weights *given, int64_t first, int64_t end) {
    const winograd_weights w = *given;
    for (int64_t row = first; row < end; row++) {
        int64_t at = 0;
        for (; at + LANES <= w.outputs; at += LANES) spread_filters(&w, row, at, LANES);
        for (; at < w.outputs || at % WEIGHT_PANEL; at += LANES)
            spread_filters(&w, row, at, at < w.outputs ? (size_t)(w.outputs - at) : 0);
    }
}

static void collect_weights(const winograd_weights *given, int64_t first, int64_t end) {
    const winograd_weights w = *given;
    for (int64_t at = first * w.outputs; at < end * w.outputs;
         at = next_vector(at, end * w.outputs)) {
        vec taps[9];
        from_planes(taps, 3, g_transposed, w.planes + at, w.plane_stride);
        UNROLLED for (int j = 0; j < 9; j++)
            store(w.filters + j * w.inputs * w.outputs + at, taps[j]);
    }
}

PROVIDE_KERNELS(dtype) {
    winograd_kernels *slots = &convolution_slots[dtype].winograd;
    slots->spread_pixels = spread_pixels;
    slots->spread_results = spread_results;
    slots->collect_results = collect_results;
    slots->spread_weights = spread_weights;
    slots->collect_weights = collect_weights;
}
