/* The gradient of the filters by Winograd's algorithm. In each plane it is X^T G, the product of
 * the transformed pixels and the transformed gradient of the results, whose depth is the tiles. A
 * slice of the work is a block of that matrix: some input and some output channels. Each slice
 * transforms its own channels, unless slices are so many that the workers share the planes. */
#include <string.h>

#include "kernels/tuning.h"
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
    winograd_block x, y; /* of all tiles, if they are shared */
} gradient_job;

typedef struct {
    char product[PRODUCT_SCRATCH_BYTES];
    winograd_tile tiles[BLOCK_TILES];
    _Alignas(MEMORY_ALIGNMENT) float planes[];
} gradient_scratch;

static int64_t planes_size(int64_t channels) {
    return WINOGRAD_PLANES * conflict_free_stride(BLOCK_TILES * round_up(channels, WEIGHT_PANEL));
}

static winograd_block block_of(winograd_tile *tiles, int64_t count, interval channels,
                               float *planes) {
    const int64_t width = round_up(channels.end - channels.first, WEIGHT_PANEL);
    return (winograd_block){tiles,
                            count,
                            channels.first,
                            channels.end - channels.first,
                            planes,
                            width,
                            conflict_free_stride(count * width)};
}

static void add_plane(const correlation *c, const winograd_block *x, const winograd_block *y,
                      int64_t plane, const block_task *task) {
    const int64_t used = c->inputs * c->outputs;
    const int64_t corner = plane * conflict_free_stride(used) + x->first * c->outputs + y->first;
    const matrix_product product = {.m = (size_t)x->channels,
                                    .n = (size_t)y->channels,
                                    .k = (size_t)x->count,
                                    .a = {x->planes + plane * x->plane_stride, 1, x->row_stride},
                                    .b = {y->planes + plane * y->plane_stride, y->row_stride, 1},
                                    .c = {shifted(c, task->sums, corner), c->outputs, 1},
                                    .accumulate = task->accumulate,
                                    .whole_m = BLOCK_TILES,
                                    .whole_n = (size_t)c->outputs};
    matmul_slots[TN_F32].multiply(&product, ((gradient_scratch *)task->scratch)->product);
    if (task->accumulate || x->first || y->first) return;
    /* The merge also adds what lies between planes. */
    memset(shifted(c, task->sums, corner + used), 0,
           (size_t)(conflict_free_stride(used) - used) * sizeof(float));
}

static interval inputs_of(const gradient_job *job, int64_t slice) {
    return channel_share(job->c->inputs, job->input_parts,
                         slice / job->output_parts % job->input_parts);
}

static interval outputs_of(const gradient_job *job, int64_t slice) {
    return channel_share(job->c->outputs, job->output_parts, slice % job->output_parts);
}

static void add_tiles(const void *context, const block_task *task) {
    const gradient_job *job = context;
    const correlation *c = job->c;
    gradient_scratch *scratch = (gradient_scratch *)task->scratch;
    const interval tiles = share_of(tile_count(c), job->blocks, task->block);
    const int64_t count = tiles.end - tiles.first;
    const winograd_block x =
        block_of(scratch->tiles, count, inputs_of(job, task->slice), scratch->planes);
    const winograd_block y = block_of(scratch->tiles, count, outputs_of(job, task->slice),
                                      scratch->planes + planes_size(c->inputs));
    list_tiles(c, tiles, job->zeros, true, scratch->tiles);
    convolution_slots[TN_F32].winograd.spread_pixels(&x);
    convolution_slots[TN_F32].winograd.spread_results(&y);
    for (int64_t plane = 0; plane < WINOGRAD_PLANES; plane++) add_plane(c, &x, &y, plane, task);
}

/* With shared planes, a slice lies in a single plane. */
static void add_shared_tiles(const void *context, const block_task *task) {
    const gradient_job *job = context;
    const interval tiles = share_of(tile_count(job->c), job->blocks, task->block);
    const winograd_block x = part_of_planes(job->x, tiles, inputs_of(job, task->slice));
    const winograd_block y = part_of_planes(job->y, tiles, outputs_of(job, task->slice));
    add_plane(job->c, &x, &y, task->slice / (job->input_parts * job->output_parts), task);
}

/* Slices read least if they are nearly square. Returns how many there are. */
static int64_t cut_channels(gradient_job *job, int64_t wanted) {
    job->input_parts = job->output_parts = 1;
    while (job->input_parts * job->output_parts < wanted) {
        const int64_t inputs = job->c->inputs / job->input_parts;
        const int64_t outputs = job->c->outputs / job->output_parts;
        if (most(inputs, outputs) < 2 * WEIGHT_PANEL) break;
        *(inputs >= outputs ? &job->input_parts : &job->output_parts) *= 2;
    }
    return job->input_parts * job->output_parts;
}

/* Shared planes take no more memory than the workers' own would. */
static tn_status add_all_tiles(thread_state *thread, gradient_job *job, float *sums,
                               const char *function) {
    const correlation *c = job->c;
    block_plan plan = {.c = c,
                       .work = add_tiles,
                       .context = job,
                       .workers = correlation_workers(c),
                       .blocks = divide_up(tile_count(c), BLOCK_TILES),
                       .scratch_bytes = sizeof(gradient_scratch),
                       .sums = sums,
                       .sum_count = WINOGRAD_PLANES * conflict_free_stride(c->inputs * c->outputs)};
    job->blocks = plan.blocks = round_up(plan.blocks, count_runs(&plan));
    const int64_t wanted = slices_wanted(&plan);
    if (wanted < tuned_winograd_shared_slices || plan.blocks > plan.workers) {
        plan.slices = cut_channels(job, wanted);
        plan.scratch_bytes +=
            (size_t)(planes_size(c->inputs) + planes_size(c->outputs)) * sizeof(float);
        return run_blocks(thread, &plan, function);
    }
    void *memory = share_planes(thread, c, &job->x, &job->y, function);
    if (!memory) return thread->error;
    spread_shared(c, &job->x, &job->y, job->zeros, plan.workers);
    plan.work = add_shared_tiles;
    plan.slices = WINOGRAD_PLANES * cut_channels(job, divide_up(wanted, WINOGRAD_PLANES));
    const tn_status status = run_blocks(thread, &plan, function);
    memory_free(thread, memory);
    return status;
}

tn_status find_gradient_by_winograd(thread_state *thread, const correlation *c, bool *is_done,
                                    const char *function) {
    const int64_t stride = conflict_free_stride(c->inputs * c->outputs),
                  longest = most(c->inputs, c->outputs);
    float *planes = memory_allocate(
        thread, (size_t)(WINOGRAD_PLANES * stride + longest) * sizeof(float), function);
    if (!planes) return thread->error;
    gradient_job job = {
        .c = c,
        .zeros = memset(planes + WINOGRAD_PLANES * stride, 0, (size_t)longest * sizeof(float))};
    const tn_status status = add_all_tiles(thread, &job, planes, function);
    const winograd_weights weights = {c->weights, planes, c->inputs, c->outputs, stride, NULL};
    if (!status)
        for_all_filters(convolution_slots[TN_F32].winograd.collect_weights, weights,
                        filter_workers(&weights));
    memory_free(thread, planes);
    return status ? status : mend_gradient(thread, c, is_done, function);
}
