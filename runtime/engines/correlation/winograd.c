/* Results go in tiles of 2 by 2, which are 4 by 4 windows at stride 2. Tiles and weights are each
 * spread over 16 planes, and in each plane the correlation is a plain matrix product. */
#include "runtime/engines/correlation/winograd.h"

#include "runtime/base/memory.h"
#include "runtime/base/pool.h"
#include "runtime/engines/correlation/plan.h"
#include "runtime/engines/correlation/winograd_audit.h"

enum {
    PLANES = 16,
    LINE = WIDEST_VECTOR_BYTES / sizeof(float),
    FEWEST_TILES = 96, /* that pay for spreading the weights */
    BLOCK_TILES = 112,
    WEIGHTS_PER_TASK = 1024,
};
_Static_assert((int)INDIRECT_SCRATCH_BYTES <= PRODUCT_SCRATCH_BYTES, "they share it");
_Static_assert((int)FEWEST_TILES > MOST_FEW_ROWS, "it stands in for whole_m");

typedef struct {
    const correlation *given;
    correlation tiled; /* its weights are spread */
    bool for_weights;
    float *weight_peaks; /* going forward */
} winograd_job;

static const winograd_kernels *const kernels = &convolution_slots[TN_F32].winograd;

static bool is_dense_triple(const window_axis *axis) {
    return axis->taps == 3 && axis->stride == 1 && axis->dilation == 1;
}

bool suits_winograd(const correlation *c) {
    if (c->dtype != TN_F32 || c->groups > 1 || c->inputs % LINE || c->outputs % LINE ||
        !is_dense_triple(&c->down) || !is_dense_triple(&c->across))
        return false;
    const int64_t tiles = divide_up(c->down.count, 2) * divide_up(c->across.count, 2);
    return c->images * tiles >= FEWEST_TILES && 3 * tiles <= c->down.count * c->across.count;
}

static void weights_task(void *context, int64_t task, int worker) {
    (void)worker;
    const winograd_job *job = context;
    const correlation *c = job->given;
    const int64_t count = c->inputs * c->outputs;
    const ptrdiff_t first = task * WEIGHTS_PER_TASK;
    const winograd_tiles weights = {.count = 1,
                                    .channels = least(WEIGHTS_PER_TASK, count - first),
                                    .pixels = c->weights,
                                    .offsets = &first,
                                    .row_stride = 3 * count,
                                    .column_stride = count,
                                    .planes = shifted(c, job->tiled.weights, first),
                                    .plane_stride = count};
    (job->for_weights ? kernels->collect_weights : kernels->spread_weights)(&weights);
}

static void transform_weights(winograd_job *job) {
    const int64_t count = job->given->inputs * job->given->outputs;
    pool_run(pool_workers((double)count * 2 * PLANES), divide_up(count, WEIGHTS_PER_TASK),
             weights_task, job);
}

/* An odd number of cache lines, so that the planes fall in different sets. */
static int64_t plane_stride(int64_t tiles, int64_t channels) { return tiles * channels | LINE; }

static void multiply_planes(const correlation_plan *p, const block_job *job,
                            const winograd_tiles *x, const winograd_tiles *y) {
    const correlation *c = p->c;
    for (int64_t plane = 0; plane < PLANES; plane++) {
        const matrix pixels = {shifted(c, x->planes, plane * x->plane_stride), x->channels, 1};
        const matrix results = {shifted(c, y->planes, plane * y->plane_stride), y->channels, 1};
        const matrix weights = {shifted(c, p->for_weights ? job->sums : c->weights,
                                        plane * c->inputs * c->outputs + job->first),
                                c->outputs, 1};
        const matrix_product product = {.m = (size_t)(p->for_weights ? c->inputs : x->count),
                                        .n = (size_t)y->channels,
                                        .k = (size_t)(p->for_weights ? x->count : c->inputs),
                                        .a = p->for_weights ? turned(pixels) : pixels,
                                        .b = p->for_weights ? results : weights,
                                        .c = p->for_weights ? weights : results,
                                        .accumulate = job->accumulate,
                                        .whole_m = FEWEST_TILES,
                                        .whole_n = (size_t)c->outputs};
        matmul_slots[TN_F32].multiply(&product, job->scratch);
    }
}

/* Gives the doubtful pixels of a block their direct sums, a row of taps at a time. The verdict is
 * on PART_STEP channels, so that it does not depend on how tasks divide them. */
static void mend_results(const correlation_plan *p, const block_job *job, const winograd_tiles *x,
                         const winograd_tiles *y) {
    const winograd_job *whole = p->context;
    const correlation *c = whole->given;
    const winograd_audit_kernels *audit = &convolution_slots[TN_F32].audit;
    float window_peaks[4 * BLOCK_TILES];
    ptrdiff_t in_x[4 * BLOCK_TILES], in_y[4 * BLOCK_TILES];
    audit->find_window_peaks(x, window_peaks);
    for (int64_t first = job->first; first < job->end; first += PART_STEP) {
        winograd_results part = {*x,
                                 *y,
                                 (const float *)c->weights + first,
                                 c->outputs,
                                 whole->weight_peaks + first,
                                 window_peaks};
        part.y.pixels = shifted(c, y->pixels, first - job->first);
        part.y.channels = least(PART_STEP, job->end - first);
        const size_t doubtful = audit->list_doubtful(&part, in_x, in_y);
        for (int64_t row = 0; doubtful && row < 3; row++) {
            const indirect_product direct = {.m = doubtful,
                                             .n = (size_t)part.y.channels,
                                             .k = (size_t)(3 * c->inputs),
                                             .a = x->pixels,
                                             .b = part.weights + row * 3 * c->inputs * c->outputs,
                                             .c = part.y.pixels,
                                             .a_rows = in_x,
                                             .a_columns = p->tap_offsets + row * 4 * c->inputs,
                                             .c_rows = in_y,
                                             .b_stride = c->outputs,
                                             .bias = c->bias ? shifted(c, c->bias, first) : NULL,
                                             .accumulate = row > 0};
            convolution_slots[TN_F32].multiply(&direct, job->scratch);
        }
    }
}

static void work_on_tiles(const correlation_plan *p, const block_job *job) {
    const winograd_job *whole = p->context;
    const correlation *c = whole->given;
    const int64_t tiles = job->block.windows;
    const winograd_tiles x = {.count = tiles,
                              .channels = c->inputs,
                              .pixels = (void *)job->block.patch,
                              .offsets = p->window_offsets,
                              .row_stride = p->layout.row_stride,
                              .column_stride = p->layout.pixel_stride,
                              .planes = job->scratch + PRODUCT_SCRATCH_BYTES,
                              .plane_stride = plane_stride(tiles, c->inputs)};
    const winograd_tiles y = {.count = tiles,
                              .channels = job->end - job->first,
                              .pixels = shifted(c, c->y, job->block.y_offset + job->first),
                              .offsets = p->y_offsets,
                              .row_stride = c->y_strides[1],
                              .column_stride = c->y_strides[2],
                              .planes = shifted(c, x.planes, PLANES * x.plane_stride),
                              .plane_stride = plane_stride(tiles, job->end - job->first),
                              .down = p->layout.down.windows,
                              .across = p->layout.across.windows,
                              .height = c->down.count - 2 * job->block.row,
                              .width = c->across.count - 2 * job->block.column,
                              .bias = c->bias ? shifted(c, c->bias, job->first) : NULL};
    kernels->spread_pixels(&x);
    if (p->for_weights) kernels->spread_results(&y);
    multiply_planes(p, job, &x, &y);
    if (p->for_weights) return;
    kernels->collect_results(&y);
    mend_results(p, job, &x, &y);
}

static window_axis tiles_along(const window_axis *axis) {
    return (window_axis){axis->size, divide_up(axis->count, 2), 4, 2, 1, axis->padding};
}

static tn_status run_tiled(thread_state *thread, winograd_job job, const char *function) {
    const correlation *c = job.given;
    const bool for_weights = job.for_weights;
    job.tiled = *c;
    job.tiled.down = tiles_along(&c->down);
    job.tiled.across = tiles_along(&c->across);
    job.tiled.y_strides[1] *= 2;
    job.tiled.y_strides[2] *= 2;
    const int64_t column_bytes = PLANES * sizeof(float);
    job.tiled.weights =
        memory_allocate(thread, (size_t)(c->inputs * c->outputs * column_bytes), function);
    if (!job.tiled.weights) return thread->error;

    const int64_t columns =
        plane_stride(BLOCK_TILES, c->inputs) + plane_stride(BLOCK_TILES, c->outputs);
    correlation_plan plan = {.c = &job.tiled,
                             .for_weights = for_weights,
                             .work = work_on_tiles,
                             .context = &job,
                             .most_windows = BLOCK_TILES,
                             .scratch_bytes =
                                 (size_t)(PRODUCT_SCRATCH_BYTES + columns * column_bytes)};
    if (!for_weights) transform_weights(&job);
    const tn_status status = run_plan(thread, &plan, function);
    if (for_weights && !status) transform_weights(&job);
    memory_free(thread, job.tiled.weights);
    return status;
}

tn_status correlate_by_winograd(thread_state *thread, const correlation *c, const char *function) {
    float *peaks = find_peaks(thread, c->weights, 9 * c->inputs, c->outputs, function);
    if (!peaks) return thread->error;
    const tn_status status =
        run_tiled(thread, (winograd_job){.given = c, .weight_peaks = peaks}, function);
    memory_free(thread, peaks);
    return status;
}

tn_status find_gradient_by_winograd(thread_state *thread, const correlation *c, bool *is_done,
                                    const char *function) {
    const tn_status status =
        run_tiled(thread, (winograd_job){.given = c, .for_weights = true}, function);
    return status ? status : mend_gradient(thread, c, is_done, function);
}
