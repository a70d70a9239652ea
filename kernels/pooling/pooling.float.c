/* Pooling, with channels along the lanes. Going backward, a band visits every window that reaches
 * it, in order, and writes its own rows alone. So its bounds do not affect the sums, once their
 * NaNs are made alike. */
#include "kernels/loops/ahead.h"
#include "kernels/pooling/slots.h"
#include "kernels/reduce/total.h"
#include "kernels/simd/unordered.h"

/* A sum of this many taps does not drift. */
enum { FEW_TAPS = 16 };

/* The taps of a window that lie in the image, along one axis. */
typedef struct {
    int64_t first, taps;
    int64_t counted; /* in an average */
    int64_t alike;   /* windows from this one on that differ only in their place */
} reach;

static __attribute__((noinline)) reach clipped(const window_axis *axis, int64_t start,
                                               bool exclude_padding) {
    int64_t before = start < 0 ? -start : 0, until = axis->size - start;
    if (axis->dilation > 1) {
        before = (before + axis->dilation - 1) / axis->dilation;
        until = (until + axis->dilation - 1) / axis->dilation;
    }
    const int64_t taps = (int64_t)smaller((size_t)until, (size_t)axis->taps) - before;
    const size_t padded = smaller((size_t)axis->taps, (size_t)(axis->size + axis->padding - start));
    return (reach){start + before * axis->dilation, taps, exclude_padding ? taps : (int64_t)padded,
                   1};
}

INLINE reach reach_of(const window_axis *axis, int64_t index, bool exclude_padding) {
    const int64_t start = index * axis->stride - axis->padding;
    const int64_t slack = axis->size - 1 - start - (axis->taps - 1) * axis->dilation;
    if (start < 0 || slack < 0) return clipped(axis, start, exclude_padding);
    return (reach){start, axis->taps, axis->taps, slack / axis->stride + 1};
}

/* Up to a vector of channels of one window. */
typedef struct {
    const lane *ranked, *in;
    lane *out;
    size_t lanes;
    ptrdiff_t own, corner; /* its offset among the windows, and its first tap's among the pixels */
    ptrdiff_t rows, columns, row_step, column_step;
    bool is_fixed;   /* the rows and columns are constants, and the vector is whole */
    ptrdiff_t below; /* from a tap to that of the next row of windows */
    lane divisor;
    ptrdiff_t band_start, band_end; /* backward: the offsets that may be written */
    bool tiles;                     /* backward: each pixel is in exactly one window */
} window;

typedef struct {
    ptrdiff_t offset;
    signed_lane number; /* in row-major order */
    bool is_late;       /* in the last two rows and columns, which reach every pixel at stride 2 */
} tap;

/* What is known of a window after some of its taps. */
typedef struct {
    vec best, value;
    ivec winner;
    mask has_nan;
    totals total;
    vec earlier[3 * 3]; /* backward, if fixed: what the taps held */
} tally;

typedef void tap_step(const window *w, tap at, tally *t);

INLINE tap tap_at(const window *w, ptrdiff_t row, ptrdiff_t column) {
    return (tap){w->corner + row * w->row_step + column * w->column_step,
                 (signed_lane)(row * w->columns + column),
                 row + 2 >= w->rows && column + 2 >= w->columns};
}

INLINE void each_tap(const window *w, tap_step *step, tally *t) {
    const ptrdiff_t fixed_taps = w->is_fixed ? w->rows * w->columns : 0;
    UNROLLED for (ptrdiff_t i = 0; i < fixed_taps; i++)
        step(w, tap_at(w, i / w->columns, i % w->columns), t);
    for (ptrdiff_t i = 0; !w->is_fixed && i < w->rows; i++)
        for (ptrdiff_t j = 0; j < w->columns; j++) step(w, tap_at(w, i, j), t);
}

/* Several short rows at once are more than the hardware's prefetching follows. */
INLINE void look_below(const window *w, const lane *image, tap at) {
    if (at.is_late) prefetch_span(image, at.offset + w->below, 1);
}

INLINE vec load_at(const window *w, const lane *image, ptrdiff_t offset) {
    return load_first(image + offset, w->lanes, 0);
}

/* Where the tap beats the best so far, which it then replaces. */
INLINE mask takes_lead(const window *w, tap at, tally *t) {
    look_below(w, w->ranked, at);
    const vec x = load_at(w, w->ranked, at.offset);
    const mask wins = at.number ? (mask)(x > t->best) | is_nan(x) : ~(mask){0};
    t->best = at.number ? choose(wins, x, t->best) : x;
    return wins;
}

INLINE void keep_value(const window *w, tap at, tally *t) {
    t->value = choose(takes_lead(w, at, t), load_at(w, w->in, at.offset), t->value);
}

/* Of equal operands, `greater` gives the second. What it makes of NaN is put right afterwards. */
INLINE void keep_largest(const window *w, tap at, tally *t) {
    look_below(w, w->in, at);
    const vec x = load_at(w, w->in, at.offset);
    t->has_nan |= is_nan(x);
    t->best = at.number ? greater(x, t->best) : x;
}

INLINE void keep_number(const window *w, tap at, tally *t) {
    t->winner = (ivec)choose(takes_lead(w, at, t), (vec)((ivec){0} + at.number), (vec)t->winner);
}

INLINE void add_to_value(const window *w, tap at, tally *t) {
    look_below(w, w->in, at);
    t->value += load_at(w, w->in, at.offset);
}

INLINE void add_to_total(const window *w, tap at, tally *t) {
    t->total = add_to_totals(t->total, load_at(w, w->in, at.offset));
}

/* Rows often lie a multiple of 4 KiB apart, where a load would wait for the store before it. */
INLINE void fetch_earlier(const window *w, tap at, tally *t) {
    look_below(w, w->out, at);
    t->earlier[at.number] = w->tiles ? (vec){0} : load(w->out + at.offset);
}

/* A fixed window lies wholly in the band. */
INLINE void give(const window *w, tap at, const tally *t, vec share) {
    if (!w->is_fixed && (at.offset < w->band_start || at.offset >= w->band_end)) return;
    const vec earlier = w->is_fixed ? t->earlier[at.number]
                        : w->tiles  ? (vec){0}
                                    : load_at(w, w->out, at.offset);
    store_first(w->out + at.offset, with_one_nan(earlier + share), w->lanes);
}

INLINE void give_to_each(const window *w, tap at, tally *t) { give(w, at, t, t->value); }

INLINE void give_to_winner(const window *w, tap at, tally *t) {
    give(w, at, t, zero_unless((mask)(t->winner == at.number), t->value));
}

INLINE void pick_largest(const window *w) {
    tally t = {.value = {0}};
    each_tap(w, keep_value, &t);
    store_first(w->out + w->own, t.value, w->lanes);
}

/* The same where the values rank themselves. */
INLINE void take_largest(const window *w) {
    tally t = {.best = {0}};
    each_tap(w, keep_largest, &t);
    store_first(w->out + w->own, (vec)((mask)t.best | t.has_nan), w->lanes);
}

INLINE void credit_largest(const window *w) {
    tally t = {.value = load_at(w, w->in, w->own)};
    each_tap(w, keep_number, &t);
    if (w->is_fixed) each_tap(w, fetch_earlier, &t);
    each_tap(w, give_to_winner, &t);
}

/* The mean from taps that are scaled down first, so that their sum cannot overflow. It takes the
 * window's fields one by one, which lets its callers keep them in registers. */
static __attribute__((noinline, cold)) vec mean_of_large(const lane *corner, ptrdiff_t rows,
                                                         ptrdiff_t row_step, ptrdiff_t columns,
                                                         ptrdiff_t column_step, size_t lanes,
                                                         lane divisor) {
    const lane shrink = BY_PRECISION(1, 0x1p-32); /* the totals of f32 are doubles */
    totals total = {0};
    for (ptrdiff_t i = 0; i < rows; i++)
        for (ptrdiff_t j = 0; j < columns; j++)
            total = add_to_totals(
                total, shrink * load_first(corner + i * row_step + j * column_step, lanes, 0));
    return totals_over(total, divisor * shrink);
}

INLINE void take_mean(const window *w) {
    tally t = {.value = {0}};
    vec mean;
    if (w->rows * w->columns <= FEW_TAPS) {
        each_tap(w, add_to_value, &t);
        mean = t.value / w->divisor;
    } else {
        each_tap(w, add_to_total, &t);
        mean = totals_over(t.total, w->divisor);
    }
    if (RARELY(any(~is_finite(mean)))) {
        const vec again = mean_of_large(w->in + w->corner, w->rows, w->row_step, w->columns,
                                        w->column_step, w->lanes, w->divisor);
        mean = choose(is_finite(mean), mean, again);
    }
    store_first(w->out + w->own, mean, w->lanes);
}

INLINE void spread_mean(const window *w) {
    tally t = {.value = load_at(w, w->in, w->own) / w->divisor};
    if (w->is_fixed) each_tap(w, fetch_earlier, &t);
    each_tap(w, give_to_each, &t);
}

/* Windows side by side, all of one shape. */
typedef struct {
    ptrdiff_t count, channels, step;
} window_run;

/* Channels [first, end) of each window. If the windows are fixed, those fill a vector or more, and
 * the last overlaps the one before. */
INLINE void visit_channels(window w, window_run run, ptrdiff_t first, ptrdiff_t end,
                           void (*visit)(const window *)) {
    for (; run.count; run.count--, w.own += run.channels, w.corner += run.step) {
        for (ptrdiff_t channel = first; channel < end; channel += LANES) {
            if (w.is_fixed && channel + LANES > end) channel = end - LANES;
            window part = w;
            part.own += channel;
            part.corner += channel;
            part.lanes = w.is_fixed ? LANES : smaller(LANES, (size_t)(end - channel));
            visit(&part);
        }
    }
}

/* In f32, windows of 2 or 3 taps each way get code of their own. Going backward, where they add to
 * the pixels, no channel may come twice. */
INLINE void visit_run(window w, window_run run, bool backward, void (*visit)(const window *)) {
    const bool in_band =
        !backward || (w.corner >= w.band_start && tap_at(&w, w.rows - 1, 0).offset < w.band_end);
    const bool is_common = LANE_BITS == 32 && in_band && run.channels >= LANES && w.rows / 2 == 1 &&
                           w.columns / 2 == 1;
    const ptrdiff_t done =
        !is_common ? 0 : run.channels - (backward && !w.tiles ? run.channels % LANES : 0);
    UNROLLED for (ptrdiff_t shape = 0; shape < 4; shape++) {
        window fixed = w;
        fixed.is_fixed = true;
        fixed.rows = 2 + shape / 2;
        fixed.columns = 2 + shape % 2;
        if (done && w.rows == fixed.rows && w.columns == fixed.columns)
            visit_channels(fixed, run, 0, done, visit);
    }
    if (done < run.channels) visit_channels(w, run, done, run.channels, visit);
}

/* Dilation can leave a window with padding alone. */
static __attribute__((noinline)) void fill_empty(const pooling_band *band, ptrdiff_t own,
                                                 int64_t windows) {
    for (int64_t i = 0; i < windows * band->channels; i++)
        ((lane *)band->out)[own + i] = (lane)band->of_nothing;
}

/* Zeros the band's rows from `cleared` up to `end`, just before they are needed. */
static void clear_rows(const pooling_band *band, int64_t *cleared, int64_t end) {
    const int64_t pitch = band->across.size * band->channels;
    for (; *cleared < end && *cleared < band->end; ++*cleared)
        memset((lane *)band->out + *cleared * pitch, 0, (size_t)pitch * sizeof(lane));
}

INLINE bool tiles_axis(const window_axis *axis) {
    return axis->stride == axis->taps && axis->dilation == 1 &&
           axis->count * axis->stride - axis->padding >= axis->size;
}

/* A step that leaves the image is never taken, and its offset could overflow. */
INLINE int64_t within(const window_axis *axis, int64_t step) {
    return step < axis->size ? step : 0;
}

INLINE void visit_windows(const pooling_band *band, bool backward, void (*visit)(const window *)) {
    const window_axis *down = &band->down;
    const window_axis *across = &band->across;
    const ptrdiff_t channels = band->channels;
    const ptrdiff_t pitch = across->size * channels;
    const ptrdiff_t step = within(across, across->stride) * channels;
    window w = {.ranked = band->ranked,
                .in = band->in,
                .out = band->out,
                .row_step = within(down, down->dilation) * pitch,
                .column_step = within(across, across->dilation) * channels,
                .below = within(down, down->stride) * pitch};
    int64_t first = band->first;
    int64_t end = band->end;
    int64_t cleared = first;
    if (backward) {
        w.band_start = first * pitch;
        w.band_end = end * pitch;
        w.tiles = tiles_axis(down) && tiles_axis(across);
        const int64_t earliest = first + down->padding - (down->taps - 1) * down->dilation;
        first = earliest > 0 ? (earliest + down->stride - 1) / down->stride : 0;
        end = (end - 1 + down->padding) / down->stride + 1;
    }
    for (int64_t row = first; row < end && row < down->count; row++) {
        const reach rows = reach_of(down, row, band->exclude_padding);
        if (backward && !w.tiles)
            clear_rows(band, &cleared, rows.first + (rows.taps - 1) * down->dilation + 1);
        reach columns;
        for (int64_t column = 0; column < across->count; column += columns.alike) {
            columns = reach_of(across, column, band->exclude_padding);
            w.own = (row * across->count + column) * channels;
            if (RARELY(rows.taps < 1 || columns.taps < 1)) {
                if (!backward) fill_empty(band, w.own, columns.alike);
                continue;
            }
            w.corner = rows.first * pitch + columns.first * channels;
            w.rows = rows.taps;
            w.columns = columns.taps;
            w.divisor = (lane)(rows.counted * columns.counted);
            visit_run(w, (window_run){columns.alike, channels, step}, backward, visit);
        }
    }
    if (backward && !w.tiles) clear_rows(band, &cleared, band->end);
}

static void max(const pooling_band *band) { visit_windows(band, false, take_largest); }
static void max_pick(const pooling_band *band) { visit_windows(band, false, pick_largest); }
static void max_backward(const pooling_band *band) { visit_windows(band, true, credit_largest); }
static void average(const pooling_band *band) { visit_windows(band, false, take_mean); }
static void average_backward(const pooling_band *band) { visit_windows(band, true, spread_mean); }

PROVIDE_KERNELS(dtype) {
    pooling_slots[dtype] =
        (pooling_kernels){max, max_pick, max_backward, average, average_backward};
}
