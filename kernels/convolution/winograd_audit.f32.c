/* Finds the results that Winograd's algorithm may have spoilt.
 *
 * Its transforms add a window's pixels to each other, and a filter's taps. So its rounding errors
 * scale with the largest pixel times the largest weight, even if those two never meet, while the
 * direct sum's scale with the magnitudes of its terms. A result is trusted if it is finite and
 * those magnitudes add up to at least 1 / MOST_LOSS of that product. Nearly always the result is
 * that large itself. Where it has cancelled by chance, the first few terms settle the matter. */
#include "kernels/convolution/channels.h"
#include "kernels/convolution/slots.h"
#include "kernels/reduce/total.h"
#include "kernels/simd/unordered.h"

enum { MOST_LOSS = 64, PROBE_TERMS = 8 };

static void raise_peaks(float *peaks, const float *rows, int64_t count, int64_t channels) {
    enum { TOGETHER = 8 };
    for (int64_t row = 0; row < count; row += TOGETHER) {
        const lane *from[TOGETHER];
        UNROLLED for (int i = 0; i < TOGETHER; i++) from[i] =
            rows + (row + i < count ? row + i : row) * channels;
        for (int64_t channel = 0; channel < channels; channel = next_vector(channel, channels)) {
            vec peak = vabs(load(from[0] + channel));
            UNROLLED for (int i = 1; i < TOGETHER; i++) peak =
                higher(peak, vabs(load(from[i] + channel)));
            store(peaks + channel, higher(peak, load(peaks + channel)));
        }
    }
}

INLINE mask is_trusted(vec magnitude, vec limit) {
    return (mask)(magnitude >= limit) & (mask)(magnitude <= LANE_LARGEST);
}

static lane window_peak(const winograd_tile *t, int place, int64_t inputs) {
    vec peak = {0};
    for (int tap = 0; tap < 9; tap++)
        for (int64_t at = 0; at < inputs; at = next_vector(at, inputs))
            peak = higher(peak, vabs(load(tap_of(t, place, tap) + at)));
    return fold_lanes(peak, higher);
}

/* Whether the terms of a window bring each lane to its limit. The middle tap comes first, being the
 * least likely to lie in the padding. Only if that falls short is the window's own peak worth
 * finding, in place of the tile's. */
static __attribute__((noinline)) bool terms_reach(const winograd_tile *t, int place,
                                                  const winograd_filters *f, int64_t output,
                                                  size_t lanes) {
    const vec weight_peaks = load_first(f->peaks + output, lanes, 0) / MOST_LOSS;
    vec magnitude = vabs(load_first(t->y[place] + output, lanes, 0)),
        limit = t->peak * weight_peaks;
    if (any(~is_finite(magnitude))) return false;
    for (int i = 0; i < 9; i++) {
        const int tap = (i + 4) % 9;
        const lane *pixel = tap_of(t, place, tap);
        const lane *weights =
            f->filters + tap * f->inputs * f->row_stride + column_offset(output, f->panel_stride);
        if (i == 1) limit = window_peak(t, place, f->inputs) * weight_peaks;
        for (int64_t first = 0; first < f->inputs; first += PROBE_TERMS) {
            for (int64_t k = first; k < first + PROBE_TERMS && k < f->inputs; k++)
                magnitude += vabs(pixel[k] * load_first(weights + k * f->row_stride, lanes, 0));
            if (!any(~is_trusted(magnitude, limit))) return true;
        }
    }
    return false;
}

/* Adds to `doubts` a bit for each result of the tile that is doubtful in these channels. */
INLINE unsigned audit_vector(const winograd_tile *t, const winograd_filters *f, int64_t output,
                             size_t lanes, unsigned doubts) {
    const vec limit = t->peak / MOST_LOSS * load_first(f->peaks + output, lanes, 0);
    vec y[4];
    UNROLLED for (int i = 0; i < 4; i++) y[i] = vabs(load_first(t->y[i] + output, lanes, 0));
    const vec least = lower(lower(y[0], y[1]), lower(y[2], y[3]));
    const vec most = higher(higher(y[0], y[1]), higher(y[2], y[3]));
    if (!RARELY(any(~((mask)(least >= limit) & (mask)(most <= LANE_LARGEST))))) return doubts;
    unsigned suspects = 0;
    UNROLLED for (int i = 0; i < 4; i++) suspects |=
        (unsigned)(any(~is_trusted(y[i], limit)) & (!i || t->y[i] != t->y[0])) << i;
    for (suspects &= ~doubts; suspects; suspects &= suspects - 1) {
        const int place = __builtin_ctz(suspects);
        if (!terms_reach(t, place, f, output, lanes)) doubts |= 1u << place;
    }
    return doubts;
}

static int64_t list_doubtful(const winograd_block *results, const winograd_filters *f,
                             int32_t *list) {
    const int64_t end = results->first + results->channels;
    int64_t count = 0;
    for (int32_t i = 0; i < results->count; i++) {
        const winograd_tile *t = &results->tiles[i];
        unsigned doubts = 0;
        int64_t output = results->first;
        for (; output + LANES <= end; output += LANES)
            doubts = audit_vector(t, f, output, LANES, doubts);
        if (output < end) doubts = audit_vector(t, f, output, (size_t)(end - output), doubts);
        for (; doubts; doubts &= doubts - 1) list[count++] = 4 * i + __builtin_ctz(doubts);
    }
    return count;
}

/* One tap of one input channel, in all windows. */
typedef struct {
    const lane *x;
    int64_t down, across; /* from a window's place in y to the pixel's in x */
    lane peak;
} filter_tap;

/* A vector of the weights' gradient, part of the way through its direct sum. */
typedef struct {
    totals total;
    vec magnitude;
} partial_sum;

/* Adds the terms of a row of windows, given the results' gradient along it. */
INLINE void add_row(const winograd_gradient *g, filter_tap tap, int64_t image, int64_t row,
                    const lane *y, partial_sum *sum) {
    row += tap.down;
    const int64_t width = row >= 0 && row < g->down.size ? g->across.size : 0;
    const int64_t start = (image * g->down.size + row) * width;
    for (int64_t window = 0; window < g->across.count; window++) {
        const int64_t column = window + tap.across;
        const lane pixel = column >= 0 && column < width ? tap.x[(start + column) * g->inputs] : 0;
        const vec term = pixel * load(y + window * g->outputs);
        sum->total = add_to_totals(sum->total, term);
        sum->magnitude += vabs(term);
    }
}

/* Goes through the rows of windows until every lane is trusted, and returns how many it took. It
 * starts in the middle of the first image, since the edges are often blank. */
static __attribute__((noinline)) int64_t mend_vector(const winograd_gradient *g, filter_tap tap,
                                                     int64_t output, lane *place) {
    const vec found = load(place), limit = tap.peak / MOST_LOSS * load(g->y_peaks + output);
    const int64_t height = g->down.count, pitch = g->across.count * g->outputs;
    mask trusted = is_trusted(vabs(found), limit);
    partial_sum sum = {.magnitude = {0}};
    int64_t taken = 0;
    for (int64_t image = 0, row = height / 2; taken < g->images * height && any(~trusted);
         taken++) {
        add_row(g, tap, image, row, g->y + (image * height + row) * pitch + output, &sum);
        trusted |= is_trusted(sum.magnitude, limit) & is_finite(found);
        if (++row < height) continue;
        row = 0;
        if (++image == g->images) image = 0;
    }
    store(place, choose(trusted, found, with_one_nan(totals_value(sum.total))));
    return taken;
}

static int64_t mend_gradient(const winograd_gradient *g, int64_t input) {
    int64_t rows = 0;
    for (int i = 0; i < 9; i++) {
        const filter_tap tap = {g->x + input, i / 3 - g->down.padding, i % 3 - g->across.padding,
                                g->x_peaks[input]};
        lane *weights = g->weights + (i * g->inputs + input) * g->outputs;
        for (int64_t output = 0; output < g->outputs; output = next_vector(output, g->outputs)) {
            const vec limit = tap.peak / MOST_LOSS * load(g->y_peaks + output);
            if (RARELY(any(~is_trusted(vabs(load(weights + output)), limit))))
                rows += mend_vector(g, tap, output, weights + output);
        }
    }
    return rows * g->across.count * LANES;
}

PROVIDE_KERNELS(dtype) {
    convolution_slots[dtype].audit =
        (winograd_audit_kernels){raise_peaks, list_doubtful, mend_gradient};
}
