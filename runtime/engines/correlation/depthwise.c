/* A block of a depthwise convolution is some whole rows of windows, or a piece of a long one. */
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/engines/correlation/blocks.h"
#include "runtime/engines/correlation/methods.h"

/* Pieces are whole tiles of both kernels. */
enum { PIECE_STEP = 56, FEWEST_ACROSS = 4 };

typedef struct {
    const correlation *c;
    int64_t rows, pieces, piece_windows, channel_parts; /* the rows are those of a block */
    float *zeros;
} depthwise_job;

bool suits_depthwise(const correlation *c, bool for_weights) {
    return c->dtype == TN_F32 && is_depthwise(c) && c->inputs >= WEIGHT_PANEL &&
           c->across.count >= FEWEST_ACROSS && c->down.taps <= DEPTHWISE_MOST_ROWS &&
           slides_across(&c->across, for_weights);
}

static void correlate_rows(const void *context, const block_task *task) {
    const depthwise_job *job = context;
    const correlation *c = job->c;
    const convolution_kernels *kernels = &convolution_slots[TN_F32];
    const interval channels = channel_share(c->inputs, job->channel_parts, task->slice);
    const int64_t top = task->block / job->pieces * job->rows,
                  left = task->block % job->pieces * job->piece_windows;
    const int64_t bottom = least(top + job->rows, c->images * c->down.count);
    depthwise_row r = {.down = c->down,
                       .across = c->across,
                       .channels = c->inputs,
                       .first = channels.first,
                       .end = channels.end,
                       .left = left,
                       .right = least(left + job->piece_windows, c->across.count),
                       .zeros = job->zeros,
                       .weights = task->sums ? (float *)task->sums : c->weights,
                       .bias = c->bias,
                       .y_stride = c->y_strides[2],
                       .y_pitch = c->y_strides[1]};
    for (int64_t tap = 0; task->sums && !task->accumulate && tap < weight_rows(c); tap++)
        memset(r.weights + tap * r.channels + r.first, 0,
               (size_t)(r.end - r.first) * sizeof(float));
    for (int64_t line = top; line < bottom; line++) {
        const int64_t image = line / c->down.count;
        r.row = line % c->down.count;
        r.image = (const float *)c->x + image * c->down.size * c->across.size * c->inputs;
        r.y = (float *)c->y + image * c->y_strides[0] + r.row * c->y_strides[1];
        (task->sums ? kernels->add_depthwise_gradient : kernels->depthwise)(&r);
    }
    const interval pixels = {top * c->across.count + left,
                             (bottom - 1) * c->across.count + r.right};
    finish_pixels(c, pixels, channels, task->worker);
}

tn_status correlate_depthwise(thread_state *thread, const correlation *c, bool for_weights,
                              const char *function) {
    const int64_t windows = divide_up((int64_t)tuned_conv_depthwise_block_elements, c->inputs);
    depthwise_job job = {.c = c,
                         .rows = most(windows / c->across.count, 1),
                         .piece_windows = round_up(windows, PIECE_STEP)};
    job.pieces = divide_up(c->across.count, job.piece_windows);
    block_plan plan = {.c = c,
                       .work = correlate_rows,
                       .context = &job,
                       .workers = correlation_workers(c),
                       .blocks = divide_up(c->images * c->down.count, job.rows) * job.pieces,
                       .sums = for_weights ? c->weights : NULL,
                       .sum_count = weight_rows(c) * c->outputs};
    plan.slices = job.channel_parts = least(slices_wanted(&plan), most_shares(c->inputs));
    job.zeros = memory_allocate_array(thread, (size_t)c->inputs, sizeof(float), function);
    if (!job.zeros) return thread->error;
    memset(job.zeros, 0, (size_t)c->inputs * sizeof(float));
    const tn_status status = run_blocks(thread, &plan, function);
    memory_free(thread, job.zeros);
    return status;
}
