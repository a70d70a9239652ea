/* Winograd's algorithm, going forward. A task transforms the pixels of a block of tiles. Then, for
 * each step of about CHANNEL_STEP output channels, it multiplies, transforms back, and checks the
 * accuracy. Results that fail the check are doubtful, and are redone as direct sums.
 *
 * With small blocks, each worker would read all the filters for little work. The workers then share
 * the planes instead: one job transforms, one multiplies plane by plane, and one transforms back.
 * Both ways cut the channels into the same steps, because a doubtful pixel is redone for its whole
 * step, and that must not depend on the thread count. */
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/correlation/methods.h"
#include "runtime/engines/correlation/winograd_tiles.h"

enum {
    MOST_TILES = 96,
    REDONE_WINDOWS = 2 * TILE_STEP, /* at a time */
    RESULT_STRIDE = CHANNEL_STEP + WEIGHT_PANEL,
};

static const convolution_kernels *const kernels = &convolution_slots[TN_F32];

static bool is_dense_triple(const window_axis *axis) {
    return axis->taps == 3 && axis->stride == 1 && axis->dilation == 1;
}

/* Tiles that hang over an edge waste work, and spreading the filters takes enough tiles to pay. */
bool suits_winograd(const correlation *c, bool for_weights) {
    if (c->dtype != TN_F32 || c->groups > 1 || !transformed_size(c->inputs, c->outputs) ||
        !is_dense_triple(&c->down) || !is_dense_triple(&c->across) ||
        5 * tile_count(c) > 2 * window_count(c))
        return false;
    if (c->is_packed) return c->transformed && tile_count(c) >= TILE_STEP;
    return (size_t)tile_count(c) >= (for_weights ? 4 : 1) * tuned_winograd_least_tiles;
}

/* Transformed filters are their planes, and then the peak of each output channel. */
static int64_t filter_plane_stride(int64_t inputs, int64_t outputs) {
    return conflict_free_stride(inputs * round_up(outputs, WEIGHT_PANEL));
}

int64_t transformed_size(int64_t inputs, int64_t outputs) {
    if (inputs < WEIGHT_PANEL || outputs < WEIGHT_PANEL) return 0;
    return WINOGRAD_PLANES * filter_plane_stride(inputs, outputs) + outputs;
}

tn_status transform_filters(thread_state *thread, const float *filters, int64_t inputs,
                            int64_t outputs, float *transformed, const char *function) {
    const int64_t stride = filter_plane_stride(inputs, outputs);
    const int64_t padded = round_up(outputs, WEIGHT_PANEL);
    winograd_weights weights = {(float *)filters, transformed, inputs, outputs, stride, NULL};
    const int workers = filter_workers(&weights);
    const size_t bytes = (size_t)(workers * padded) * sizeof(float);
    weights.peaks = memory_allocate(thread, bytes, function);
    if (!weights.peaks) return thread->error;
    memset(weights.peaks, 0, bytes);
    for_all_filters(kernels->winograd.spread_weights, weights, workers);
    kernels->audit.raise_peaks(weights.peaks, weights.peaks + padded, workers - 1, padded);
    memcpy(transformed + WINOGRAD_PLANES * stride, weights.peaks, (size_t)outputs * sizeof(float));
    memory_free(thread, weights.peaks);
    return TN_OK;
}

typedef struct {
    const correlation *c;
    winograd_weights weights;
    float *zeros;
    int64_t blocks, block_unit; /* blocks are multiples of so many tiles */
    winograd_block x, y;        /* of all tiles if they are shared, or else of the largest block */
    int64_t row_parts, column_parts; /* of a shared plane's product */
} winograd_job;

/* A worker's memory. */
typedef struct {
    char product[INDIRECT_SCRATCH_BYTES];
    winograd_tile tiles[MOST_TILES];
    /* Its planes, unless they are shared. Before them is the room for doubtful windows. */
    _Alignas(MEMORY_ALIGNMENT) char rest[];
} winograd_scratch;

static int64_t redo_bytes(const correlation *c) {
    return round_up(9 * c->inputs * (int64_t)(sizeof(ptrdiff_t) + REDONE_WINDOWS * sizeof(float)),
                    MEMORY_ALIGNMENT);
}

/* Gives the listed pixels their direct sums, from copies of their windows. */
static void sum_directly(const correlation *c, const winograd_block *y, const int32_t *list,
                         int64_t count, winograd_scratch *scratch) {
    ptrdiff_t a_rows[REDONE_WINDOWS], c_rows[REDONE_WINDOWS];
    ptrdiff_t *a_columns = (ptrdiff_t *)scratch->rest;
    float *windows = (float *)(a_columns + 9 * c->inputs);
    for (ptrdiff_t i = 0; i < 9 * c->inputs; i++) a_columns[i] = i;
    for (int64_t i = 0; i < count; i++) {
        const winograd_tile *t = &y->tiles[list[i] / 4];
        const int place = list[i] % 4;
        a_rows[i] = i * 9 * c->inputs;
        c_rows[i] = t->y[place] - (float *)c->y;
        for (int tap = 0; tap < 9; tap++)
            memcpy(windows + a_rows[i] + tap * c->inputs, tap_of(t, place, tap),
                   (size_t)c->inputs * sizeof(float));
    }
    const indirect_product direct = {
        .m = (size_t)count,
        .n = (size_t)y->channels,
        .k = (size_t)(9 * c->inputs),
        .a = windows,
        .b = shifted(c, c->weights, column_offset(y->first, weight_panel_stride(c))),
        .c = shifted(c, c->y, y->first),
        .a_rows = a_rows,
        .a_columns = a_columns,
        .c_rows = c_rows,
        .b_stride = weight_row_stride(c),
        .b_panel_stride = weight_panel_stride(c),
        .bias = c->bias ? shifted(c, c->bias, y->first) : NULL};
    kernels->multiply(&direct, scratch->product);
}

/* Makes the results of some tiles from their planes, for one step of the channels. */
static void finish_step(const winograd_job *job, const winograd_block *y, interval tiles,
                        const block_task *task) {
    const correlation *c = job->c;
    const winograd_filters filters = {c->weights, job->weights.peaks, c->inputs,
                                      weight_row_stride(c), weight_panel_stride(c)};
    kernels->winograd.collect_results(y, c->bias);
    int32_t list[4 * MOST_TILES];
    const int64_t count = kernels->audit.list_doubtful(y, &filters, list);
    for (int64_t first = 0; first < count; first += REDONE_WINDOWS)
        sum_directly(c, y, list + first, least(REDONE_WINDOWS, count - first),
                     (winograd_scratch *)task->scratch);
    if (c->epilogue)
        finish_tiles(c, tiles, (interval){y->first, y->first + y->channels}, task->worker);
}

/* A remainder of fewer than WEIGHT_PANEL channels joins the last step. */
static int64_t count_steps(const correlation *c) {
    return divide_up(c->outputs - WEIGHT_PANEL + 1, CHANNEL_STEP);
}

static interval step_at(const correlation *c, int64_t step) {
    return (interval){step * CHANNEL_STEP,
                      step + 1 < count_steps(c) ? (step + 1) * CHANNEL_STEP : c->outputs};
}

static interval tile_share(const correlation *c, int64_t unit, int64_t parts, int64_t index) {
    const interval units = share_of(divide_up(tile_count(c), unit), parts, index);
    return (interval){units.first * unit, least(units.end * unit, tile_count(c))};
}

static void correlate_tiles(const void *context, const block_task *task) {
    const winograd_job *job = context;
    const correlation *c = job->c;
    winograd_scratch *scratch = (winograd_scratch *)task->scratch;
    const interval tiles = tile_share(c, job->block_unit, job->blocks, task->block);
    winograd_block x = job->x, y = job->y;
    x.tiles = y.tiles = scratch->tiles;
    x.count = y.count = tiles.end - tiles.first;
    y.planes = (float *)(scratch->rest + redo_bytes(c));
    x.planes = y.planes + WINOGRAD_PLANES * y.plane_stride;
    list_tiles(c, tiles, job->zeros, false, x.tiles);
    kernels->winograd.spread_pixels(&x);
    clear_spare_rows(&x);
    for (int64_t step = 0; step < count_steps(c); step++) {
        y.first = step_at(c, step).first;
        y.channels = step_at(c, step).end - y.first;
        kernels->winograd.multiply(&x, &job->weights, &y, 0, WINOGRAD_PLANES);
        finish_step(job, &y, tiles, task);
    }
}

static tn_status correlate_blocks(thread_state *thread, winograd_job *job, block_plan plan,
                                  int64_t most_tiles, const char *function) {
    const correlation *c = job->c;
    job->block_unit = plan.workers > 2 ? 2 : TILE_STEP;
    const int64_t units = divide_up(tile_count(c), job->block_unit);
    const int64_t fewest = divide_up(units, most(most_tiles / job->block_unit, 1));
    plan.blocks = job->blocks = least(round_up(fewest, plan.workers), units);
    const int64_t tiles = divide_up(units, job->blocks) * job->block_unit;
    job->x = lay_out_planes(tiles, c->inputs, conflict_free_stride(c->inputs));
    job->y = lay_out_planes(tiles, 0, least(RESULT_STRIDE, round_up(c->outputs, WEIGHT_PANEL)));
    plan.work = correlate_tiles;
    plan.scratch_bytes += planes_bytes(&job->x) + planes_bytes(&job->y);
    return run_blocks(thread, &plan, function);
}

/* Multiplies a part of one shared plane. Rows are cut at whole microkernel tiles. */
static void multiply_shared(void *context, int64_t task, int worker) {
    (void)worker;
    const winograd_job *job = context;
    const correlation *c = job->c;
    const int64_t parts = job->row_parts * job->column_parts, plane = task / parts;
    const interval tiles = tile_share(c, 2 * TILE_STEP, job->row_parts, task % job->row_parts);
    const interval channels =
        channel_share(c->outputs, job->column_parts, task % parts / job->row_parts);
    const winograd_block x = part_of_planes(job->x, tiles, (interval){0, c->inputs});
    const winograd_block y = part_of_planes(job->y, tiles, channels);
    kernels->winograd.multiply(&x, &job->weights, &y, plane, plane + 1);
}

static void finish_shared(const void *context, const block_task *task) {
    const winograd_job *job = context;
    const interval tiles = tile_share(job->c, 1, job->blocks, task->block);
    const winograd_block y = part_of_planes(job->y, tiles, step_at(job->c, task->slice));
    finish_step(job, &y, tiles, task);
}

static tn_status correlate_shared(thread_state *thread, winograd_job *job, block_plan plan,
                                  const char *function) {
    const correlation *c = job->c;
    const int64_t tiles = tile_count(c);
    void *memory = share_planes(thread, c, &job->x, &job->y, function);
    if (!memory) return thread->error;
    spread_shared(c, &job->x, NULL, job->zeros, plan.workers);
    const int64_t parts = parts_for_workers(WINOGRAD_PLANES, plan.workers);
    job->row_parts = divide_up(tiles, 2 * MOST_TILES);
    job->column_parts = least(divide_up(parts, job->row_parts), most_shares(c->outputs));
    pool_run(plan.workers, WINOGRAD_PLANES * job->row_parts * job->column_parts, multiply_shared,
             job);
    plan.work = finish_shared;
    plan.slices = count_steps(c);
    plan.blocks = job->blocks = least(
        tiles, most(parts_for_workers(plan.slices, plan.workers), divide_up(tiles, MOST_TILES)));
    const tn_status status = run_blocks(thread, &plan, function);
    memory_free(thread, memory);
    return status;
}

static tn_status correlate_transformed(thread_state *thread, winograd_job *job,
                                       const char *function) {
    const correlation *c = job->c;
    const block_plan plan = {.c = c,
                             .context = job,
                             .workers = correlation_workers(c),
                             .slices = 1,
                             .scratch_bytes = sizeof(winograd_scratch) + (size_t)redo_bytes(c)};
    const int64_t filters = c->inputs * c->outputs;
    /* The larger the filters, the further out in the caches they lie. */
    const bool are_small = filters <= (int64_t)tuned_winograd_small_filters;
    const int64_t least_tiles = least(filters / tuned_winograd_filters_for_tile,
                                      tuned_winograd_unshared_tiles * (are_small ? 1 : 2));
    if (plan.workers > 1 && tile_count(c) < least_tiles * plan.workers)
        return correlate_shared(thread, job, plan, function);
    const int64_t most_tiles =
        are_small ? least(MOST_TILES, (int64_t)tuned_winograd_block_tiles) : MOST_TILES;
    return correlate_blocks(thread, job, plan, most_tiles, function);
}

tn_status correlate_by_winograd(thread_state *thread, const correlation *c, const char *function) {
    const size_t own = c->transformed ? 0 : (size_t)transformed_size(c->inputs, c->outputs);
    float *memory = memory_allocate(thread, (own + (size_t)c->inputs) * sizeof(float), function);
    if (!memory) return thread->error;
    float *planes = own ? memory : (float *)c->transformed;
    const int64_t stride = filter_plane_stride(c->inputs, c->outputs);
    winograd_job job = {
        .c = c,
        .weights = {NULL, planes, c->inputs, c->outputs, stride, planes + WINOGRAD_PLANES * stride},
        .zeros = memset(memory + own, 0, (size_t)c->inputs * sizeof(float))};
    tn_status status =
        own ? transform_filters(thread, c->weights, c->inputs, c->outputs, memory, function)
            : TN_OK;
    if (!status) status = correlate_transformed(thread, &job, function);
    memory_free(thread, memory);
    return status;
}
