/* A correlation as a product through offsets, for each block and group. */
#include <math.h>

#include "kernels/tuning.h"
#include "runtime/engines/correlation/blocks.h"
#include "runtime/engines/correlation/methods.h"
#include "runtime/engines/correlation/patches.h"

enum { FEWEST_SLICE_ROWS = 12 };

/* The overheads of a forward task. Fetching a channel's weights costs as much as
 * WINDOWS_FOR_WEIGHTS more windows, and copying a window's pixels as CHANNELS_FOR_WINDOW more
 * channels. */
enum { WINDOWS_FOR_WEIGHTS = 8, CHANNELS_FOR_WINDOW = 8 };

typedef struct {
    const correlation *c;
    bool for_weights;
    patch_layout layout;
    int64_t channel_parts, row_parts; /* a slice is one of each */
    ptrdiff_t *window_offsets, *y_offsets, *tap_offsets, *weight_offsets;
} direct_job;

static bool goes_by_dots(const direct_job *job) {
    const correlation *c = job->c;
    return !job->for_weights && c->outputs / c->groups <= FEW_OUTPUTS &&
           (size_t)(c->inputs / c->groups) * dtype_size(c->dtype) >= WIDEST_VECTOR_BYTES;
}

/* The operands start at channel 0. */
static indirect_product product_of(const direct_job *job, const window_block *block,
                                   const block_task *task) {
    const correlation *c = job->c;
    char *y = shifted(c, c->y, block->y_offset);
    const interval rows =
        share_of(weight_rows(c), job->row_parts, task->slice / job->channel_parts);
    if (job->for_weights)
        return (indirect_product){.m = (size_t)(rows.end - rows.first),
                                  .k = (size_t)block->windows,
                                  .a_rows = job->tap_offsets + rows.first,
                                  .a_columns = job->window_offsets,
                                  .b = y,
                                  .b_stride = c->outputs,
                                  .c = task->sums,
                                  .c_rows = job->weight_offsets + rows.first,
                                  .accumulate = task->accumulate};
    return (indirect_product){.m = (size_t)block->windows,
                              .k = (size_t)weight_rows(c),
                              .a_rows = job->window_offsets,
                              .a_columns = job->tap_offsets,
                              .b = c->weights,
                              .b_stride = weight_row_stride(c),
                              .b_panel_stride = weight_panel_stride(c),
                              .c = y,
                              .c_rows = job->y_offsets,
                              .run = (size_t)(c->inputs / c->groups)};
}

static void multiply_groups(const void *context, const block_task *task) {
    const direct_job *job = context;
    const correlation *c = job->c;
    const convolution_kernels *kernels = &convolution_slots[c->dtype];
    const window_block block =
        fetch_block(&job->layout, task->block, task->scratch + INDIRECT_SCRATCH_BYTES);
    const interval channels =
        channel_share(c->outputs, job->channel_parts, task->slice % job->channel_parts);
    const int64_t group_outputs = c->outputs / c->groups;
    for (int64_t channel = channels.first, end; channel < channels.end; channel = end) {
        const int64_t group = channel / group_outputs;
        end = is_depthwise(c) ? channels.end : least(channels.end, (group + 1) * group_outputs);
        indirect_product product = product_of(job, &block, task);
        product.n = (size_t)(end - channel);
        product.a = shifted(c, block.patch, group * (c->inputs / c->groups));
        product.b = shifted(c, product.b, column_offset(channel, product.b_panel_stride));
        product.c = shifted(c, product.c, channel);
        product.bias = c->bias ? shifted(c, c->bias, channel) : NULL;
        product.is_depthwise = is_depthwise(c);
        (goes_by_dots(job) ? kernels->multiply_by_dots : kernels->multiply)(&product,
                                                                            task->scratch);
    }
    const int64_t first = block.y_offset / c->outputs;
    finish_pixels(c, (interval){first, first + block.windows}, channels, task->worker);
}

/* On fewer than EPILOGUE_CHANNELS channels, an epilogue costs about SHORT_EPILOGUE multiply-adds
 * for each window. */
enum { EPILOGUE_CHANNELS = 64, SHORT_EPILOGUE = 1500 };

/* Chooses the slices of the channels and the blocks of windows with the least estimated time. Sets
 * the plan's `slices`, and returns the windows of a block. */
static int64_t cut_for_workers(block_plan *p, int64_t most_windows, int64_t most_slices) {
    const correlation *c = p->c;
    const int64_t windows = window_count(c), fewest_blocks = divide_up(windows, most_windows);
    double best = INFINITY;
    int64_t chosen = 0;
    for (int64_t slices = 1; slices <= least(most_slices, p->workers); slices++) {
        if (p->workers % slices && most_slices % slices) continue;
        const int64_t channels =
            most(channel_share(c->outputs, slices, 0).end,
                 c->outputs - channel_share(c->outputs, slices, slices - 1).first);
        const int64_t epilogue_channels =
            c->epilogue && channels < EPILOGUE_CHANNELS ? SHORT_EPILOGUE / weight_rows(c) : 0;
        const int64_t fewest_rounds = divide_up(fewest_blocks * slices, p->workers);
        for (int64_t rounds = fewest_rounds; rounds <= fewest_rounds + (p->workers > 2); rounds++) {
            const int64_t wanted = most(divide_up(windows, rounds * p->workers / slices),
                                        tuned_conv_least_block_windows);
            const patch_layout layout = lay_out_patches(c, wanted);
            const double time = (double)divide_up(layout.blocks * slices, p->workers) *
                                (double)(layout.windows + WINDOWS_FOR_WEIGHTS) *
                                (double)(channels + CHANNELS_FOR_WINDOW + epilogue_channels);
            if (time >= best) continue;
            best = time;
            chosen = wanted;
            p->slices = slices;
        }
    }
    return chosen;
}

/* Windows of few channels come more to a block. Dot products add in an order that depends on their
 * neighbours, so they keep all channels. */
static block_plan cut_work(direct_job *job) {
    const correlation *c = job->c;
    const int64_t bytes = most(c->inputs, c->outputs) * (int64_t)dtype_size(c->dtype);
    const int64_t usual = (int64_t)tuned_conv_block_windows;
    const int64_t shares = goes_by_dots(job) ? 1 : most_shares(c->outputs);
    int64_t windows = least(most(usual, usual * 256 / bytes), 4 * usual);
    block_plan plan = {.c = c,
                       .work = multiply_groups,
                       .context = job,
                       .workers = correlation_workers(c),
                       .slices = 1};
    if (!job->for_weights && plan.workers > 1) windows = cut_for_workers(&plan, windows, shares);
    job->layout = lay_out_patches(c, windows);
    job->channel_parts = plan.slices;
    job->row_parts = 1;
    plan.blocks = job->layout.blocks;
    plan.scratch_bytes = INDIRECT_SCRATCH_BYTES + job->layout.bytes;
    if (!job->for_weights) return plan;
    plan.sums = c->weights;
    plan.sum_count = weight_rows(c) * c->outputs;
    /* Each slice packs its channels of y, so rows are split only as far as they must be. */
    const int64_t wanted = slices_wanted(&plan);
    for (int64_t parts = 1; parts <= least(wanted, shares); parts++)
        if (wanted % parts == 0 && (shares % parts == 0 || shares >= 6 * parts))
            job->channel_parts = parts;
    job->row_parts =
        least(wanted / job->channel_parts, divide_up(weight_rows(c), FEWEST_SLICE_ROWS));
    plan.slices = job->channel_parts * job->row_parts;
    return plan;
}

tn_status correlate_directly(thread_state *thread, const correlation *c, bool for_weights,
                             const char *function) {
    direct_job job = {.c = c, .for_weights = for_weights};
    const block_plan plan = cut_work(&job);
    const size_t offsets = 2 * (size_t)(job.layout.windows + weight_rows(c));
    job.window_offsets = memory_allocate_array(thread, offsets, sizeof(ptrdiff_t), function);
    if (!job.window_offsets) return thread->error;
    job.y_offsets = job.window_offsets + job.layout.windows;
    job.tap_offsets = job.y_offsets + job.layout.windows;
    job.weight_offsets = job.tap_offsets + weight_rows(c);
    list_windows(&job.layout, job.window_offsets, job.y_offsets);
    list_taps(&job.layout, job.tap_offsets, job.weight_offsets);
    const tn_status status = run_blocks(thread, &plan, function);
    memory_free(thread, job.window_offsets);
    return status;
}
