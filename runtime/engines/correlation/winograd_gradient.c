/* The gradient of the filters by Winograd's algorithm. In each plane it is the product of the
 * pixels' transpose and the results' gradient, added up over all tiles. A slice is some of its rows
 * and columns. */
#include <string.h>

#include "runtime/engines/correlation/methods.h"
#include "runtime/engines/correlation/winograd_audit.h"
#include "runtime/engines/correlation/winograd_tiles.h"

/* The depth of each product. */
enum { BLOCK_TILES = 112 };
_Static_assert((int)BLOCK_TILES > MOST_FEW_ROWS, "it stands in for whole_m");

typedef struct {
    const correlation *c;
    int64_t blocks, input_parts, output_parts;
    float *zeros;
} gradient_job;

typedef struct {
    char product[PRODUCT_SCRATCH_BYTES];
    winograd_tile tiles[BLOCK_TILES];
    _Alignas(MEMORY_ALIGNMENT) float planes[];
} gradient_scratch;

static int64_t planes_size(int64_t channels) {
    return WINOGRAD_PLANES * uncrowded(BLOCK_TILES * round_up(channels, WEIGHT_PANEL));
}

static winograd_block block_of(winograd_tile *tiles, int64_t count, interval channels,
                               float *planes) {
    const int64_t width = round_up(channels.end - channels.first, WEIGHT_PANEL);
    return (winograd_block){tiles,  count, channels.first,          channels.end - channels.first,
                            planes, width, uncrowded(count * width)};
}

static void add_tiles(const void *context, const block_task *task) {
    const gradient_job *job = context;
    const correlation *c = job->c;
    gradient_scratch *scratch = (gradient_scratch *)task->scratch;
    const interval tiles = share_of(tile_count(c), job->blocks, task->block);
    const int64_t count = tiles.end - tiles.first;
    const winograd_block x =
        block_of(scratch->tiles, count,
                 channel_share(c->inputs, job->input_parts, task->slice / job->output_parts),
                 scratch->planes);
    const winograd_block y =
        block_of(scratch->tiles, count,
                 channel_share(c->outputs, job->output_parts, task->slice % job->output_parts),
                 scratch->planes + planes_size(c->inputs));
    list_tiles(c, tiles, job->zeros, true, scratch->tiles);
    convolution_slots[TN_F32].winograd.spread_pixels(&x);
    convolution_slots[TN_F32].winograd.spread_results(&y);
    for (int64_t plane = 0; plane < WINOGRAD_PLANES; plane++) {
        const int64_t corner =
            plane * uncrowded(c->inputs * c->outputs) + x.first * c->outputs + y.first;
        const matrix_product product = {.m = (size_t)x.channels,
                                        .n = (size_t)y.channels,
                                        .k = (size_t)count,
                                        .a = {x.planes + plane * x.plane_stride, 1, x.row_stride},
                                        .b = {y.planes + plane * y.plane_stride, y.row_stride, 1},
                                        .c = {shifted(c, task->sums, corner), c->outputs, 1},
                                        .accumulate = task->accumulate,
                                        .whole_m = BLOCK_TILES,
                                        .whole_n = (size_t)c->outputs};
        matmul_slots[TN_F32].multiply(&product, scratch->product);
        if (task->accumulate || task->slice) continue;
        const int64_t used =
            c->inputs * c->outputs; /* the merge also adds what lies between planes */
        memset(shifted(c, task->sums, corner + used), 0,
               (size_t)(uncrowded(used) - used) * sizeof(float));
    }
}

tn_status find_gradient_by_winograd(thread_state *thread, const correlation *c, bool *is_done,
                                    const char *function) {
    const int64_t stride = uncrowded(c->inputs * c->outputs), longest = most(c->inputs, c->outputs);
    float *planes = memory_allocate(
        thread, (size_t)(WINOGRAD_PLANES * stride + longest) * sizeof(float), function);
    if (!planes) return thread->error;
    gradient_job job = {
        .c = c,
        .blocks = divide_up(tile_count(c), BLOCK_TILES),
        .input_parts = 1,
        .output_parts = 1,
        .zeros = memset(planes + WINOGRAD_PLANES * stride, 0, (size_t)longest * sizeof(float))};
    block_plan plan = {.c = c,
                       .work = add_tiles,
                       .context = &job,
                       .workers = correlation_workers(c),
                       .blocks = job.blocks,
                       .scratch_bytes = sizeof(gradient_scratch) +
                                        (size_t)(planes_size(c->inputs) + planes_size(c->outputs)) *
                                            sizeof(float),
                       .sums = planes,
                       .sum_count = WINOGRAD_PLANES * stride};
    /* Each slice spreads its own channels, which costs least if the slices are nearly square. */
    for (const int64_t wanted = slices_wanted(&plan);
         job.input_parts * job.output_parts < wanted;) {
        const int64_t inputs = c->inputs / job.input_parts, outputs = c->outputs / job.output_parts;
        if (most(inputs, outputs) < 2 * WEIGHT_PANEL) break;
        *(inputs >= outputs ? &job.input_parts : &job.output_parts) *= 2;
    }
    plan.slices = job.input_parts * job.output_parts;
    const tn_status status = run_blocks(thread, &plan, function);
    const winograd_weights weights = {c->weights, planes, c->inputs, c->outputs, stride, NULL};
    if (!status)
        for_all_filters(convolution_slots[TN_F32].winograd.collect_weights, weights,
                        filter_workers(&weights));
    memory_free(thread, planes);
    return status ? status : mend_gradient(thread, c, is_done, function);
}
