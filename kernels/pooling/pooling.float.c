/* Pooling, with channels along the lanes. Either way, each target gathers a rectangle of sources
 * (reach.h), so it is written once, and by the same instructions in any band. Going backward, what
 * the windows have to give waits in a ring of a few rows, or of all those of some small images. */
#include "kernels/pooling/gather.h"
#include "kernels/pooling/reach.h"
#include "kernels/tuning.h"

typedef void run_fn(target_run *run);

static void take_largest(target_run *r) { gather(LARGEST, r); }
static void pick_by_largest(target_run *r) { gather(PICK, r); }
static void find_winners(target_run *r) { gather(WINNER, r); }
static void add_shares(target_run *r) { gather(SUM, r); }
static void add_credits(target_run *r) { gather(CREDIT, r); }

static void take_mean(target_run *r) { gather(MEAN, r); }

/* What a window gives to each of its pixels: the mean of its own gradient alone. */
static void find_shares(target_run *r) {
    r->sources = r->values;
    r->corner = r->own;
    r->corner_step = r->own_step;
    r->below = r->own_pitch;
    r->source_image = r->own_image;
    r->ring = PTRDIFF_MAX;
    r->rows = r->columns = 1;
    take_mean(r);
}

/* A pass over rows of targets. */
typedef struct {
    gathering down;
    run_list columns;
    ptrdiff_t pitch, target_pitch; /* the first of the sources */
    int64_t ring_rows;
    target_run run;
    lookahead ahead;
} row_pass;

/* A step that leaves the image is never taken, and its offset could overflow. */
INLINE int64_t within(int64_t size, int64_t step) { return step < size ? step : 0; }

static void start_pass(row_pass *p, const pooling_band *band, bool backward) {
    const int64_t channels = band->channels;
    const int64_t height = backward ? band->down.count : band->down.size;
    const int64_t width = backward ? band->across.count : band->across.size;
    p->down = gathering_along(&band->down, backward, band->exclude_padding);
    p->columns.across = gathering_along(&band->across, backward, band->exclude_padding);
    list_runs(&p->columns, true);
    const gathering *across = &p->columns.across;
    p->pitch = width * channels;
    p->target_pitch = across->targets * channels;
    p->ring_rows = backward ? pooling_ring_rows(band) : height;
    p->run =
        (target_run){.dtype = band->dtype,
                     .channels = channels,
                     .own_pitch = within(p->down.targets, p->down.target_step) * p->target_pitch,
                     .images = band->images,
                     .own_image = p->down.targets * p->target_pitch,
                     .source_image = height * p->pitch,
                     .ahead = &p->ahead,
                     .own_step = within(across->targets, across->target_step) * channels,
                     .corner_step = within(width, across->source_step) * channels,
                     .row_step = within(height, p->down.tap_step) * p->pitch,
                     .column_step = within(width, across->tap_step) * channels,
                     .ring = p->ring_rows * p->pitch,
                     .row_numbers = (unsigned_lane)(p->down.number_step * band->across.taps),
                     .column_numbers = (unsigned_lane)across->number_step,
                     .below = within(height, p->down.source_step) * p->pitch};
}

/* Adjacent targets whose sources are adjacent too are taken as one target with more channels. */
static void gather_row(row_pass *p, reach rows, int64_t own_row, run_fn *visit) {
    const ptrdiff_t channels = p->run.channels;
    const int64_t top = rows.first < p->ring_rows ? rows.first : rows.first % p->ring_rows;
    target_run r = p->run;
    r.lines = rows.alike;
    for (bool is_first = true; is_first || has_more_runs(&p->columns); is_first = false) {
        if (!p->columns.is_whole) list_runs(&p->columns, is_first);
        for (const reach *c = p->columns.runs; c < p->columns.runs + p->columns.count; c++) {
            const bool is_flat = p->run.own_step == channels && p->run.corner_step == channels;
            r.count = is_flat ? 1 : c->alike;
            r.channels = is_flat ? c->alike * channels : channels;
            r.own = own_row * p->target_pitch + c->target * channels;
            r.rows = c->sources > 0 && rows.sources > 0 ? rows.sources : 0;
            r.columns = c->sources;
            r.corner = r.rows > 0 ? top * p->pitch + c->first * channels : 0;
            r.number = (unsigned_lane)(rows.number * p->columns.across.axis->taps + c->number);
            r.divisor = (lane)(rows.counted * c->counted);
            visit(&r);
        }
    }
}

/* Visits rows [first, end) of the targets. The run's own arrays start at the first. */
static void gather_rows(row_pass *p, int64_t first, int64_t end, run_fn *visit) {
    const int64_t step = p->down.target_step;
    for (int64_t phase = first; phase < fewest(end, first + step); phase++) {
        for (int64_t row = phase; row < end;) {
            reach rows = reach_of(&p->down, row);
            rows.alike = fewest(rows.alike, steps_to_pass(end - row, step));
            gather_row(p, rows, row - first, visit);
            row += rows.alike * step;
        }
    }
}

/* Spreads the prefetching of `bytes` bytes, from `at` on, over the next so many `rows` of targets.
 * A `gap` other than 0 is the distance to a second stream. */
static void plan_prefetch(row_pass *p, int64_t rows, uintptr_t at, int64_t bytes, int64_t gap) {
    const int64_t vectors =
        p->run.images * rows * p->columns.across.targets * steps_to_pass(p->run.channels, LANES);
    const int64_t step = fewest(steps_to_pass(bytes, vectors), 2 * LINE_BYTES);
    p->ahead = (lookahead){at, (uintptr_t)(gap ? gap : step / 2), (uintptr_t)step};
}

/* The hardware prefetcher does not follow several taps. Where a row of windows reads two new long
 * rows of pixels, both are prefetched a little ahead of the loads. Otherwise the pixels for the
 * next rows of windows are prefetched, in order. */
static void plan_pixel_prefetch(row_pass *p, int64_t first, int64_t end) {
    const window_axis *axis = p->down.axis;
    const int64_t pitch = p->pitch * (int64_t)stored_size(p->run.dtype);
    const int64_t moved = fewest((end - first) * axis->stride, axis->size);
    const int64_t reached =
        (end - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1 - axis->padding;
    const int64_t rows = (p->run.images - 1) * axis->size + fewest(reached, axis->size);
    const uintptr_t next = (uintptr_t)p->run.sources + (uintptr_t)(rows * pitch);
    if (end - first == 1 && p->run.images == 1 && moved == 2 && pitch >= tuned_pooling_long_bytes)
        plan_prefetch(p, 1, next - (uintptr_t)(moved * pitch) + (uintptr_t)tuned_pooling_near_bytes,
                      pitch, (moved - 1) * pitch);
    else
        plan_prefetch(p, end - first, next, p->run.images * moved * pitch, 0);
}

/* Fills rows [first, end) of the result. Halves are computed in `room`, and then narrowed. */
static void fill_rows(row_pass *p, const pooling_band *band, int64_t first, int64_t end,
                      run_fn *visit) {
    const int64_t count = band->images * (end - first) * p->target_pitch;
    void *out = (void *)element(band->dtype, band->out, first * p->target_pitch);
    const int64_t bytes = count * (int64_t)stored_size(band->dtype);
    const bool is_unstrided = band->down.stride == 1 && band->across.stride == 1;
    const uintptr_t later = (uintptr_t)out + (uintptr_t)bytes;
    if (p->down.backward) {
        plan_prefetch(p, end - first, later, bytes, 0);
    } else {
        plan_pixel_prefetch(p, first, end);
        if (is_unstrided) p->ahead.gap = later - p->ahead.at; /* the second stream is the output */
    }
    p->run.out = band->narrow ? band->room : out;
    gather_rows(p, first, end, visit);
    if (band->narrow)
        band->narrow(&(map_run){.out = out, .in = {band->room}, .count = (size_t)count});
}

static void pool_forward(const pooling_band *band, run_fn *visit) {
    row_pass p;
    start_pass(&p, band, false);
    p.run.sources = band->ranked;
    p.run.values = band->in;
    for (int64_t row = band->first; row < band->end; row += band->lines)
        fill_rows(&p, band, row, fewest(row + band->lines, band->end), visit);
}

static void pool_backward(const pooling_band *band, run_fn *of_windows, run_fn *of_pixels) {
    row_pass windows, pixels;
    start_pass(&windows, band, false);
    start_pass(&pixels, band, true);
    const int64_t narrowed = band->narrow ? band->images * band->lines * windows.pitch : 0;
    lane *gradients = (lane *)band->room + narrowed;
    lane *winners = gradients + band->images * pixels.run.ring;
    windows.run.sources = band->ranked;
    pixels.run.sources = gradients;
    pixels.run.values = winners;
    const window_axis *down = &band->down;
    const int64_t earliest = band->first + down->padding - (down->taps - 1) * down->dilation;
    const int64_t together = band->lines == down->size ? down->count : 1;
    int64_t next = together > 1 ? 0 : steps_to_pass(earliest, down->stride);
    for (int64_t row = band->first; row < band->end; row += band->lines) {
        for (; next < down->count && next * down->stride <= row + down->padding; next += together) {
            windows.run.values = element(band->dtype, band->in, next * pixels.pitch);
            windows.run.out = gradients + next % pixels.ring_rows * pixels.pitch;
            windows.run.winners = winners + next % pixels.ring_rows * pixels.pitch;
            if (of_windows == find_winners)
                plan_pixel_prefetch(&windows, next, next + together);
            else
                plan_prefetch(
                    &windows, together,
                    (uintptr_t)windows.run.values + (uintptr_t)tuned_pooling_near_bytes,
                    band->images * together * pixels.pitch * (int64_t)stored_size(band->dtype), 0);
            gather_rows(&windows, next, next + together, of_windows);
        }
        fill_rows(&pixels, band, row, row + band->lines, of_pixels);
    }
}

static void max(const pooling_band *band) { pool_forward(band, take_largest); }
static void max_pick(const pooling_band *band) { pool_forward(band, pick_by_largest); }
static void average(const pooling_band *band) { pool_forward(band, take_mean); }
static void max_backward(const pooling_band *band) {
    pool_backward(band, find_winners, add_credits);
}
static void average_backward(const pooling_band *band) {
    pool_backward(band, find_shares, add_shares);
}

PROVIDE_KERNELS(dtype) {
    pooling_slots[dtype] =
        (pooling_kernels){max, max_pick, max_backward, average, average_backward};
}
