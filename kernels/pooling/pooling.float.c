/* Pooling, with channels along the lanes. Either way, each target gathers a rectangle of sources
 * (reach.h), so it is written once, and by the same instructions in any band. Going backward, what
 * the windows have to give waits in a ring of a few rows. */
#include "kernels/pooling/gather.h"
#include "kernels/pooling/reach.h"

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
    r->rows = r->columns = 1;
    take_mean(r);
}

/* A pass over rows of targets. */
typedef struct {
    gathering down;
    run_list columns;
    ptrdiff_t pitch; /* of the sources */
    int64_t ring_rows;
    target_run run;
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
    p->ring_rows = backward ? pooling_ring_rows(&band->down) : height;
    p->run = (target_run){.dtype = band->dtype,
                          .channels = channels,
                          .lines = 1,
                          .own_pitch = across->targets * channels,
                          .own_step = within(across->targets, across->target_step) * channels,
                          .corner_step = within(width, across->source_step) * channels,
                          .row_step = within(height, p->down.tap_step) * p->pitch,
                          .column_step = within(width, across->tap_step) * channels,
                          .ring = p->ring_rows * p->pitch,
                          .row_numbers = (unsigned_lane)(p->down.number_step * band->across.taps),
                          .column_numbers = (unsigned_lane)across->number_step,
                          .below = within(height, p->down.source_step) * p->pitch};
}

/* Targets that follow each other, as their sources do, go as one with all their channels. */
static void gather_row(row_pass *p, reach rows, run_fn *visit) {
    const ptrdiff_t channels = p->run.channels;
    const int64_t top = rows.first < p->ring_rows ? rows.first : rows.first % p->ring_rows;
    target_run r = p->run;
    for (bool is_first = true; is_first || has_more_runs(&p->columns); is_first = false) {
        if (!p->columns.is_whole) list_runs(&p->columns, is_first);
        for (const reach *c = p->columns.runs; c < p->columns.runs + p->columns.count; c++) {
            const bool is_flat = p->run.own_step == channels && p->run.corner_step == channels;
            r.count = is_flat ? 1 : c->alike;
            r.channels = is_flat ? c->alike * channels : channels;
            r.own = c->target * channels;
            r.rows = c->sources > 0 && rows.sources > 0 ? rows.sources : 0;
            r.columns = c->sources;
            r.corner = r.rows > 0 ? top * p->pitch + c->first * channels : 0;
            r.number = (unsigned_lane)(rows.number * p->columns.across.axis->taps + c->number);
            r.divisor = (lane)(rows.counted * c->counted);
            visit(&r);
        }
    }
}

/* Fills some rows of the result. Halves go by way of the room. */
static void deliver_row(row_pass *p, const pooling_band *band, reach rows, run_fn *visit) {
    const size_t count = (size_t)(p->run.lines * p->run.own_pitch);
    void *out = (void *)element(band->dtype, band->out, rows.target * p->run.own_pitch);
    p->run.out = band->narrow ? band->room : out;
    gather_row(p, rows, visit);
    if (band->narrow) band->narrow(&(map_run){.out = out, .in = {band->room}, .count = count});
}

static void pool_forward(const pooling_band *band, run_fn *visit) {
    row_pass p;
    start_pass(&p, band, false);
    p.run.sources = band->ranked;
    p.run.values = band->in;
    for (int64_t row = band->first; row < band->end; row += p.run.lines) {
        const reach rows = reach_of(&p.down, row);
        p.run.lines = fewest(fewest(rows.alike, band->end - row), band->lines);
        deliver_row(&p, band, rows, visit);
    }
}

static void pool_backward(const pooling_band *band, run_fn *of_windows, run_fn *of_pixels) {
    row_pass windows, pixels;
    start_pass(&windows, band, false);
    start_pass(&pixels, band, true);
    lane *gradients = (lane *)band->room + (band->narrow ? windows.pitch : 0);
    lane *winners = gradients + pixels.run.ring;
    windows.run.sources = band->ranked;
    pixels.run.sources = gradients;
    pixels.run.values = winners;
    const int64_t earliest =
        band->first + band->down.padding - (band->down.taps - 1) * band->down.dilation;
    int64_t next = steps_to_pass(earliest, band->down.stride);
    for (int64_t row = band->first; row < band->end; row++) {
        for (; next < band->down.count && next * band->down.stride <= row + band->down.padding;
             next++) {
            windows.run.values = element(band->dtype, band->in, next * pixels.pitch);
            windows.run.out = gradients + next % pixels.ring_rows * pixels.pitch;
            windows.run.winners = winners + next % pixels.ring_rows * pixels.pitch;
            gather_row(&windows, reach_of(&windows.down, next), of_windows);
        }
        deliver_row(&pixels, band, reach_of(&pixels.down, row), of_pixels);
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
