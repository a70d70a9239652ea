/* Finds the results that Winograd's algorithm may have spoilt.
 *
 * Its transforms add a window's pixels to each other, and a filter's taps. So its rounding errors
 * scale with the largest pixel times the largest weight, even if those two never meet, while the
 * direct sum's scale with the magnitudes of its terms. A result is trusted if it is finite and
 * those magnitudes add up to at least 1 / MOST_LOSS of that product. Nearly always the result is
 * that large itself. Where it has cancelled by chance, the first few terms settle the matter. */
#include "kernels/convolution/slots.h"
#include "kernels/reduce/total.h"
#include "kernels/simd/unordered.h"

enum { MOST_LOSS = 64, PROBE_TERMS = WIDEST_VECTOR_BYTES / sizeof(lane) };

/* Magnitudes order as their bits do, which puts NaN above all. */
INLINE vec higher(vec a, vec b) {
#ifdef __clang__
    return choose((mask)((ivec)a > (ivec)b), a, b);
#else
    ivec result = (ivec)a; /* GCC finds the single instruction only in a loop */
    for (int i = 0; i < LANES; i++) result[i] = result[i] > ((ivec)b)[i] ? result[i] : ((ivec)b)[i];
    return (vec)result;
#endif
}

static void raise_peaks(float *peaks, const float *rows, int64_t count, int64_t channels) {
    enum { TOGETHER = 8 };
    int64_t row = 0;
    for (; row < count; row += TOGETHER) {
        const lane *from[TOGETHER];
        UNROLLED for (int i = 0; i < TOGETHER; i++) from[i] =
            rows + (row + i < count ? row + i : row) * channels;
        for (int64_t channel = 0; channel < channels; channel += LANES) {
            vec peak = vabs(load(from[0] + channel));
            UNROLLED for (int i = 1; i < TOGETHER; i++) peak =
                higher(peak, vabs(load(from[i] + channel)));
            store(peaks + channel, higher(peak, load(peaks + channel)));
        }
    }
}

/* The peak of one pixel in each lane. */
INLINE vec pixel_peaks(const lane *pixel, int64_t channels) {
    vec peak = {0};
    for (int64_t channel = 0; channel < channels; channel += PROBE_TERMS) {
        UNROLLED for (int i = 0; i < PROBE_TERMS; i += LANES) peak =
            higher(peak, vabs(load(pixel + channel + i)));
    }
    return peak;
}

/* The peaks of the upper and the lower three pixels in a column of a tile. */
INLINE void column_peaks(const winograd_tiles *x, const lane *top, vec peaks[2]) {
    vec pixels[4];
    UNROLLED for (int i = 0; i < 4; i++) pixels[i] =
        pixel_peaks(top + i * x->row_stride, x->channels);
    const vec middle = higher(pixels[1], pixels[2]);
    peaks[0] = higher(middle, pixels[0]);
    peaks[1] = higher(middle, pixels[3]);
}

static void find_window_peaks(const winograd_tiles *x, float *peaks) {
    vec columns[4][2] = {{{0}}};
    for (int64_t tile = 0; tile < x->count; tile++) {
        const lane *corner = (const lane *)x->pixels + x->offsets[tile];
        /* A tile shares two columns with the one on its left. */
        const bool follows =
            tile && x->offsets[tile] - x->offsets[tile - 1] == 2 * x->column_stride;
        UNROLLED for (int j = 0; j < 4; j++) {
            if (j < 2 && follows)
                memcpy(columns[j], columns[j + 2], sizeof columns[j]);
            else
                column_peaks(x, corner + j * x->column_stride, columns[j]);
        }
        UNROLLED for (int i = 0; i < 2; i++) {
            const vec middle = higher(columns[1][i], columns[2][i]);
            *peaks++ = fold_lanes(higher(middle, columns[0][i]), higher);
            *peaks++ = fold_lanes(higher(middle, columns[3][i]), higher);
        }
    }
}

INLINE mask is_trusted(vec magnitude, vec limit) {
    return (mask)(magnitude >= limit) & (mask)(magnitude <= LANE_LARGEST);
}

/* Whether the terms of a window bring each lane to its limit. The middle tap comes first, being the
 * least likely to lie in the padding. */
static __attribute__((noinline)) bool terms_reach(const winograd_results *r, const lane *window,
                                                  int64_t output, vec magnitude, vec limit) {
    if (any(~is_finite(magnitude))) return false;
    for (int64_t i = 4; i < 4 + 9; i++) {
        const int64_t tap = i % 9;
        const lane *pixel = window + tap / 3 * r->x.row_stride + tap % 3 * r->x.column_stride;
        const lane *weights = r->weights + tap * r->x.channels * r->weight_stride + output;
        for (int64_t first = 0; first < r->x.channels; first += PROBE_TERMS) {
            vec sums[4] = {magnitude};
            UNROLLED for (int64_t k = 0; k < PROBE_TERMS; k++) sums[k % 4] +=
                vabs(pixel[first + k] * load(weights + (first + k) * r->weight_stride));
            magnitude = (sums[0] + sums[1]) + (sums[2] + sums[3]);
            if (!any(~is_trusted(magnitude, limit))) return true;
        }
    }
    return false;
}

INLINE bool is_doubtful(const winograd_results *r, const lane *window, const lane *results,
                        lane peak) {
    const lane factor = peak / MOST_LOSS;
    for (int64_t output = 0; output < r->y.channels; output += LANES) {
        const vec magnitude = vabs(load(results + output));
        const vec limit = factor * load(r->weight_peaks + output);
        if (RARELY(any(~is_trusted(magnitude, limit))) &&
            !terms_reach(r, window, output, magnitude, limit))
            return true;
    }
    return false;
}

static size_t list_doubtful(const winograd_results *r, ptrdiff_t *in_x, ptrdiff_t *in_y) {
    const winograd_tiles *x = &r->x, *y = &r->y;
    size_t count = 0;
    for (int64_t tile = 0, row = 0, column = 0; tile < y->count; tile++) {
        UNROLLED for (int64_t i = 0; i < 4; i++) {
            if (2 * row + i / 2 >= y->height || 2 * column + i % 2 >= y->width) continue;
            const ptrdiff_t window =
                x->offsets[tile] + i / 2 * x->row_stride + i % 2 * x->column_stride;
            const ptrdiff_t own =
                y->offsets[tile] + i / 2 * y->row_stride + i % 2 * y->column_stride;
            if (!is_doubtful(r, (const lane *)x->pixels + window, (const lane *)y->pixels + own,
                             r->window_peaks[4 * tile + i]))
                continue;
            in_x[count] = window;
            in_y[count++] = own;
        }
        if (++column < y->across) continue;
        column = 0;
        if (++row == y->down) row = 0;
    }
    return count;
}

/* A vector of the weights' gradient, part of the way through its direct sum. */
typedef struct {
    totals total;
    vec magnitude;
} partial_sum;

/* Adds the terms of one line: a row of windows, counted through the batch. */
INLINE void add_line(const winograd_gradient *g, int64_t weights_row, int64_t output, int64_t line,
                     partial_sum *sum) {
    const int64_t tap = weights_row / g->inputs;
    const int64_t row = line % g->down.count + tap / 3 - g->down.padding;
    const int64_t shift = tap % 3 - g->across.padding;
    const int64_t width = row >= 0 && row < g->down.size ? g->across.size : 0;
    const int64_t start = (line / g->down.count * g->down.size + row) * width;
    const lane *x = g->x + weights_row % g->inputs;
    const lane *y = g->y + line * g->across.count * g->outputs + output;
    for (int64_t window = 0; window < g->across.count; window++) {
        const int64_t column = window + shift;
        const lane pixel = column >= 0 && column < width ? x[(start + column) * g->inputs] : 0;
        const vec term = pixel * load(y + window * g->outputs);
        sum->total = add_to_totals(sum->total, term);
        sum->magnitude += vabs(term);
    }
}

static int64_t mend_gradient(const winograd_gradient *g, int64_t row) {
    const int64_t lines = g->images * g->down.count;
    const lane factor = g->x_peaks[row % g->inputs] / MOST_LOSS;
    int64_t products = 0;
    for (int64_t output = 0; output < g->outputs; output += LANES) {
        lane *place = g->weights + row * g->outputs + output;
        const vec found = load(place), limit = factor * load(g->y_peaks + output);
        mask trusted = is_trusted(vabs(found), limit);
        partial_sum sum = {.magnitude = {0}};
        for (int64_t line = 0; line < lines && any(~trusted); line++) {
            add_line(g, row, output, line, &sum);
            trusted |= is_trusted(sum.magnitude, limit) & is_finite(found);
            products += g->across.count * LANES;
        }
        store(place, choose(trusted, found, with_one_nan(totals_value(sum.total))));
    }
    return products;
}

PROVIDE_KERNELS(dtype) {
    convolution_slots[dtype].audit =
        (winograd_audit_kernels){raise_peaks, find_window_peaks, list_doubtful, mend_gradient};
}
