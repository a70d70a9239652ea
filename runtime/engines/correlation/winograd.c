/* Winograd's algorithm, going forward. A task spreads the pixels of a block of tiles once. Then for
 * each step of the output channels it multiplies, collects the results, and audits them. */
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/engines/correlation/methods.h"
#include "runtime/engines/correlation/winograd_tiles.h"

enum {
    TILE_STEP = 6, /* the rows that the product takes at a time */
    MOST_TILES = 96,
    ROWS_FOR_WEIGHTS = 3, /* see `cutting` */
    CHANNELS_FOR_ROW = 24,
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
    return uncrowded(inputs * round_up(outputs, WEIGHT_PANEL));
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
    const float *transformed;
    int64_t block_tiles, slices;
    ptrdiff_t *counting; /* 0, 1, 2 and so on, for the direct sums */
    float *zeros;
} winograd_job;

/* A worker's memory. */
typedef struct {
    char product[INDIRECT_SCRATCH_BYTES];
    winograd_tile tiles[MOST_TILES];
    /* The planes of the results, then of the pixels. The first are later the windows of doubtful
     * ones. */
    _Alignas(MEMORY_ALIGNMENT) float planes[];
} winograd_scratch;

static int64_t result_stride(const correlation *c) {
    return least(RESULT_STRIDE, round_up(c->outputs, WEIGHT_PANEL));
}

static int64_t plane_stride(const winograd_job *job, int64_t row_stride) {
    return uncrowded((job->block_tiles + WINOGRAD_SPARE_ROWS) * row_stride);
}

static int64_t results_size(const winograd_job *job) {
    return most(WINOGRAD_PLANES * plane_stride(job, result_stride(job->c)),
                round_up(2 * TILE_STEP * 9 * job->c->inputs, WEIGHT_PANEL));
}

static int64_t pixels_size(const winograd_job *job) {
    return WINOGRAD_PLANES * plane_stride(job, uncrowded(job->c->inputs));
}

/* Gives the listed pixels their direct sums, from copies of their windows. */
static void sum_directly(const winograd_job *job, const winograd_block *y, const int32_t *list,
                         int64_t count, winograd_scratch *scratch) {
    const correlation *c = job->c;
    ptrdiff_t a_rows[MOST_TILES], c_rows[MOST_TILES];
    for (int64_t i = 0; i < count; i++) {
        const winograd_tile *t = &y->tiles[list[i] / 4];
        const int place = list[i] % 4;
        a_rows[i] = i * 9 * c->inputs;
        c_rows[i] = t->y[place] - (float *)c->y;
        for (int tap = 0; tap < 9; tap++)
            memcpy(scratch->planes + a_rows[i] + tap * c->inputs, tap_of(t, place, tap),
                   (size_t)c->inputs * sizeof(float));
    }
    const indirect_product direct = {
        .m = (size_t)count,
        .n = (size_t)y->channels,
        .k = (size_t)(9 * c->inputs),
        .a = scratch->planes,
        .b = shifted(c, c->weights, column_offset(y->first, weight_panel_stride(c))),
        .c = shifted(c, c->y, y->first),
        .a_rows = a_rows,
        .a_columns = job->counting,
        .c_rows = c_rows,
        .b_stride = weight_row_stride(c),
        .b_panel_stride = weight_panel_stride(c),
        .bias = c->bias ? shifted(c, c->bias, y->first) : NULL};
    kernels->multiply(&direct, scratch->product);
}

static void mend_results(const winograd_job *job, const winograd_block *y,
                         winograd_scratch *scratch) {
    const correlation *c = job->c;
    const float *peaks =
        job->transformed + WINOGRAD_PLANES * filter_plane_stride(c->inputs, c->outputs);
    const winograd_filters filters = {c->weights, peaks, c->inputs, weight_row_stride(c),
                                      weight_panel_stride(c)};
    int32_t list[4 * MOST_TILES];
    const int64_t count = kernels->audit.list_doubtful(y, &filters, list);
    const int64_t room = least(results_size(job) / (9 * c->inputs), MOST_TILES);
    for (int64_t first = 0; first < count; first += room)
        sum_directly(job, y, list + first, least(room, count - first), scratch);
}

static void correlate_tiles(const void *context, const block_task *task) {
    const winograd_job *job = context;
    const correlation *c = job->c;
    winograd_scratch *scratch = (winograd_scratch *)task->scratch;
    const interval tiles = {task->block * job->block_tiles,
                            least((task->block + 1) * job->block_tiles, tile_count(c))};
    list_tiles(c, tiles, job->zeros, false, scratch->tiles);
    const winograd_block x = {.tiles = scratch->tiles,
                              .count = tiles.end - tiles.first,
                              .channels = c->inputs,
                              .planes = scratch->planes + results_size(job),
                              .row_stride = uncrowded(c->inputs),
                              .plane_stride = plane_stride(job, uncrowded(c->inputs))};
    const winograd_weights weights = {NULL,
                                      (float *)job->transformed,
                                      c->inputs,
                                      c->outputs,
                                      filter_plane_stride(c->inputs, c->outputs),
                                      NULL};
    kernels->winograd.spread_pixels(&x);
    for (int64_t plane = 0; x.count % (2 * TILE_STEP) && plane < WINOGRAD_PLANES;
         plane++) /* no slow subnormals */
        memset(x.planes + plane * x.plane_stride + x.count * x.row_stride, 0,
               WINOGRAD_SPARE_ROWS * (size_t)x.row_stride * sizeof(float));
    const interval slice = channel_share(c->outputs, job->slices, task->slice);
    for (interval channels = {0, slice.first}; channels.end < slice.end;) {
        channels.first = channels.end;
        channels.end =
            slice.end - channels.first < RESULT_STRIDE ? slice.end : channels.first + CHANNEL_STEP;
        const winograd_block y = {x.tiles,
                                  x.count,
                                  channels.first,
                                  channels.end - channels.first,
                                  scratch->planes,
                                  result_stride(c),
                                  plane_stride(job, result_stride(c))};
        kernels->winograd.multiply(&x, &weights, &y);
        kernels->winograd.collect_results(&y, c->bias);
        mend_results(job, &y, scratch);
        if (c->epilogue) finish_tiles(c, tiles, channels, task->worker);
    }
}

static int64_t count_tile_blocks(const correlation *c, int64_t *tiles) {
    *tiles = round_up(*tiles, TILE_STEP);
    return divide_up(tile_count(c), *tiles);
}

static block_plan cut_work(winograd_job *job) {
    const correlation *c = job->c;
    block_plan plan = {
        .c = c, .work = correlate_tiles, .context = job, .workers = correlation_workers(c)};
    const int64_t most_tiles = c->inputs * c->outputs > (int64_t)tuned_winograd_small_filters
                                   ? MOST_TILES
                                   : least(MOST_TILES, (int64_t)tuned_winograd_block_tiles);
    const cutting how = {tile_count(c),    most_tiles,       most_shares(c->outputs),
                         ROWS_FOR_WEIGHTS, CHANNELS_FOR_ROW, count_tile_blocks};
    job->block_tiles = round_up(cut_for_workers(&plan, how), TILE_STEP);
    job->slices = plan.slices;
    plan.scratch_bytes =
        sizeof(winograd_scratch) + (size_t)(results_size(job) + pixels_size(job)) * sizeof(float);
    return plan;
}

tn_status correlate_by_winograd(thread_state *thread, const correlation *c, const char *function) {
    const size_t own =
        c->transformed ? 0
                       : (size_t)round_up(transformed_size(c->inputs, c->outputs), WEIGHT_PANEL);
    const size_t inputs = (size_t)c->inputs;
    float *memory = memory_allocate(
        thread, (own + inputs) * sizeof(float) + 9 * inputs * sizeof(ptrdiff_t), function);
    if (!memory) return thread->error;
    winograd_job job = {.c = c,
                        .transformed = own ? memory : c->transformed,
                        .counting = (ptrdiff_t *)(memory + own)};
    for (ptrdiff_t i = 0; i < 9 * c->inputs; i++) job.counting[i] = i;
    job.zeros = memset(job.counting + 9 * inputs, 0, inputs * sizeof(float));
    const block_plan plan = cut_work(&job);
    tn_status status =
        own ? transform_filters(thread, c->weights, c->inputs, c->outputs, memory, function)
            : TN_OK;
    if (!status) status = run_blocks(thread, &plan, function);
    memory_free(thread, memory);
    return status;
}
