/* Pooling, with channels along the lanes. Going backward, a band visits every window that reaches
 * it, in order, and writes its own rows alone. So its bounds do not affect the sums. */
#include "kernels/pooling/slots.h"
#include "kernels/reduce/total.h"

#define IN_PAIRS _Pragma("GCC unroll 2")

/* A sum of this many taps does not drift. */
enum { FEW_TAPS = 16 };

/* The taps of a window that lie in the image, along one axis. */
typedef struct {
    int64_t first, taps;
    int64_t counted; /* in an average */
} reach;

static __attribute__((noinline)) reach clipped(const window_axis *axis, int64_t start,
                                               bool exclude_padding) {
    const int64_t before = start < 0 ? (axis->dilation - 1 - start) / axis->dilation : 0;
    const int64_t until = (axis->size - start + axis->dilation - 1) / axis->dilation;
    const int64_t taps = (int64_t)smaller((size_t)until, (size_t)axis->taps) - before;
    const size_t padded = smaller((size_t)axis->taps, (size_t)(axis->size + axis->padding - start));
    return (reach){start + before * axis->dilation, taps, exclude_padding ? taps : (int64_t)padded};
}

INLINE reach reach_of(const window_axis *axis, int64_t index, bool exclude_padding) {
    const int64_t start = index * axis->stride - axis->padding;
    if (RARELY(start < 0 || start + (axis->taps - 1) * axis->dilation >= axis->size))
        return clipped(axis, start, exclude_padding);
    return (reach){start, axis->taps, axis->taps};
}

/* Up to a vector of channels of one window. */
typedef struct {
    const lane *ranked, *in;
    lane *out;
    size_t lanes;
    ptrdiff_t own, corner; /* its offset among the windows, and its first tap's among the pixels */
    ptrdiff_t rows, columns, row_step, column_step;
    lane divisor;
    ptrdiff_t band_start, band_end; /* backward: the offsets that may be written */
    bool tiles;                     /* backward: each pixel is in exactly one window */
} window;

INLINE ptrdiff_t tap_at(const window *w, ptrdiff_t row, ptrdiff_t column) {
    return w->corner + row * w->row_step + column * w->column_step;
}

INLINE vec load_at(const window *w, const lane *image, ptrdiff_t offset) {
    return load_first(image + offset, w->lanes, 0);
}

/* Where the tap beats the best so far, which it then replaces. */
INLINE mask takes_lead(const window *w, ptrdiff_t tap, vec *best) {
    const vec x = load_at(w, w->ranked, tap);
    const mask wins = (mask)(x > *best) | is_nan(x);
    *best = choose(wins, x, *best);
    return wins;
}

INLINE void pick_largest(const window *w) {
    vec best = load_at(w, w->ranked, w->corner);
    vec picked = load_at(w, w->in, w->corner);
    IN_PAIRS for (ptrdiff_t i = 0; i < w->rows; i++) {
        IN_PAIRS for (ptrdiff_t j = 0; j < w->columns; j++) {
            const ptrdiff_t tap = tap_at(w, i, j);
            if (i || j) picked = choose(takes_lead(w, tap, &best), load_at(w, w->in, tap), picked);
        }
    }
    store_first(w->out + w->own, picked, w->lanes);
}

INLINE void take_mean(const window *w) {
    vec sum = {0};
    totals total = {{0}, {0}};
    const bool is_short = w->rows * w->columns <= FEW_TAPS;
    for (ptrdiff_t i = 0; i < w->rows; i++) {
        for (ptrdiff_t j = 0; j < w->columns; j++) {
            const vec x = load_at(w, w->in, tap_at(w, i, j));
            if (is_short)
                sum += x;
            else
                total = add_to_totals(total, x);
        }
    }
    store_first(w->out + w->own, is_short ? sum / w->divisor : totals_over(total, w->divisor),
                w->lanes);
}

/* Gives `share` to the tap that `winner` numbers, or with `to_all`, to each. */
INLINE void hand_out(const window *w, vec share, ivec winner, bool to_all) {
    IN_PAIRS for (ptrdiff_t i = 0; i < w->rows; i++) {
        if (tap_at(w, i, 0) < w->band_start || tap_at(w, i, 0) >= w->band_end) continue;
        IN_PAIRS for (ptrdiff_t j = 0; j < w->columns; j++) {
            vec x = to_all
                        ? share
                        : zero_unless((mask)(winner == (signed_lane)(i * w->columns + j)), share);
            if (!w->tiles) x += load_at(w, w->out, tap_at(w, i, j));
            store_first(w->out + tap_at(w, i, j), x, w->lanes);
        }
    }
}

INLINE void credit_largest(const window *w) {
    vec best = load_at(w, w->ranked, w->corner);
    ivec winner = {0};
    IN_PAIRS for (ptrdiff_t i = 0; i < w->rows; i++) {
        IN_PAIRS for (ptrdiff_t j = 0; j < w->columns; j++) {
            const ivec number = (ivec){0} + (signed_lane)(i * w->columns + j);
            if (i || j)
                winner =
                    (ivec)choose(takes_lead(w, tap_at(w, i, j), &best), (vec)number, (vec)winner);
        }
    }
    hand_out(w, load_at(w, w->in, w->own), winner, false);
}

INLINE void spread_mean(const window *w) {
    hand_out(w, load_at(w, w->in, w->own) / w->divisor, (ivec){0}, true);
}

/* Whole vectors of the common 2 by 2 window get code of their own. */
INLINE void visit_channels(window w, ptrdiff_t channels, void (*visit)(const window *)) {
    const ptrdiff_t end = w.own + channels;
    if (w.rows == 2 && w.columns == 2) {
        w.rows = w.columns = 2;
        for (w.lanes = LANES; w.own + LANES <= end; w.own += LANES, w.corner += LANES) visit(&w);
    }
    for (; w.own < end; w.own += LANES, w.corner += LANES) {
        w.lanes = smaller(LANES, (size_t)(end - w.own));
        visit(&w);
    }
}

/* Dilation can leave a window with padding alone. */
static __attribute__((noinline)) void fill_empty(const pooling_band *band, ptrdiff_t own) {
    for (int64_t i = 0; i < band->channels; i++)
        ((lane *)band->out)[own + i] = (lane)band->of_nothing;
}

INLINE bool tiles_axis(const window_axis *axis) {
    return axis->stride == axis->taps && axis->dilation == 1 &&
           axis->count * axis->stride - axis->padding >= axis->size;
}

INLINE void visit_windows(const pooling_band *band, bool backward, void (*visit)(const window *)) {
    const window_axis *down = &band->down;
    const window_axis *across = &band->across;
    const ptrdiff_t channels = band->channels;
    const ptrdiff_t pitch = across->size * channels;
    window w = {.ranked = band->ranked,
                .in = band->in,
                .out = band->out,
                .row_step = down->dilation < down->size ? down->dilation * pitch : 0,
                .column_step = across->dilation < across->size ? across->dilation * channels : 0};
    int64_t first = band->first;
    int64_t end = band->end;
    if (backward) {
        w.band_start = first * pitch;
        w.band_end = end * pitch;
        w.tiles = tiles_axis(down) && tiles_axis(across);
        if (!w.tiles)
            memset(w.out + w.band_start, 0, (size_t)((end - first) * pitch) * sizeof(lane));
        const int64_t earliest = first + down->padding - (down->taps - 1) * down->dilation;
        first = earliest > 0 ? (earliest + down->stride - 1) / down->stride : 0;
        end = (end - 1 + down->padding) / down->stride + 1;
    }
    for (int64_t row = first; row < end && row < down->count; row++) {
        const reach rows = reach_of(down, row, band->exclude_padding);
        for (int64_t column = 0; column < across->count; column++) {
            const reach columns = reach_of(across, column, band->exclude_padding);
            w.own = (row * across->count + column) * channels;
            if (RARELY(rows.taps < 1 || columns.taps < 1)) {
                if (!backward) fill_empty(band, w.own);
                continue;
            }
            w.corner = rows.first * pitch + columns.first * channels;
            w.rows = rows.taps;
            w.columns = columns.taps;
            w.divisor = (lane)(rows.counted * columns.counted);
            visit_channels(w, channels, visit);
        }
    }
}

static void max(const pooling_band *band) { visit_windows(band, false, pick_largest); }
static void max_backward(const pooling_band *band) { visit_windows(band, true, credit_largest); }
static void average(const pooling_band *band) { visit_windows(band, false, take_mean); }
static void average_backward(const pooling_band *band) { visit_windows(band, true, spread_mean); }

PROVIDE_KERNELS(dtype) {
    pooling_slots[dtype] = (pooling_kernels){max, max_backward, average, average_backward};
}
