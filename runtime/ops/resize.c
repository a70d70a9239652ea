/* Resizing is separable: it blends rows, and the pixels within rows. The second costs more, so it
 * works on whichever image has fewer rows. A task fills a band of rows of the result. */
#include "runtime/ops/resize.h"

#include <inttypes.h>
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/resampling.h"
#include "runtime/engines/sliding_windows.h"
#include "runtime/engines/widening.h"

/* A band resizes again the rows that it shares with the one above, so it should not be thin. */
enum { FEWEST_BAND_ROWS = 8 };

static bool is_side(int64_t pixels) { return pixels >= 1 && pixels <= INT32_MAX; }

static tn_status infer_resize(const op_call *call, op_result *result) {
    const resize_attributes *a = call->attributes;
    const tn_shape *x = &call->inputs[0]->shape;
    if ((unsigned)a->mode > TN_RESIZE_CUBIC)
        return fail(call->name, TN_ERROR_ARGUMENT, "%d is no tn_resize_mode", (int)a->mode);
    if (check_images(call->name, x)) return TN_ERROR_SHAPE;
    if (!is_side(x->dims[IMAGE_HEIGHT]) || !is_side(x->dims[IMAGE_WIDTH]) || !is_side(a->height) ||
        !is_side(a->width))
        return fail(call->name, TN_ERROR_SHAPE,
                    "%s to %" PRId64 " by %" PRId64 ": images need 1 to 2^31 - 1 pixels each way",
                    SHAPE_TEXT(*x), a->height, a->width);
    result->shape = TN_SHAPE(x->dims[IMAGE_BATCH], a->height, a->width, x->dims[IMAGE_CHANNELS]);
    return TN_OK;
}

typedef struct {
    const tn_tensor *x, *result;
    const resize_kernels *kernels;
    resampling down, across;
    bool across_first;
    int64_t band_rows; /* counted through the whole batch, as all rows are here */
    rooms lines;
} resize_job;

/* One worker's lines. Going across first, line i holds a row whose number is i modulo their count.
 */
typedef struct {
    int worker;
    int64_t held[MOST_BLENDED_ROWS];
} line_cache;

static int64_t row_length(const tn_tensor *x) {
    return x->shape.dims[IMAGE_WIDTH] * x->shape.dims[IMAGE_CHANNELS];
}

static void *row_of(const tn_tensor *x, int64_t row) { return element_at(x, row * row_length(x)); }

static void resize_across(const resize_job *job, void *out, const void *in) {
    const int64_t *dims = job->x->shape.dims;
    job->kernels->blend_pixels(out, in, dims[IMAGE_WIDTH], dims[IMAGE_CHANNELS], &job->across);
}

/* A row of x, which is already resized across if that comes first. */
static const void *source_row(const resize_job *job, line_cache *cache, int64_t row) {
    if (!job->across_first) return row_of(job->x, row);
    const size_t slot = (size_t)row % MOST_BLENDED_ROWS;
    void *line = room_of(&job->lines, cache->worker, slot);
    if (cache->held[slot] != row) resize_across(job, line, row_of(job->x, row));
    cache->held[slot] = row;
    return line;
}

/* Blends terms [term, end) of the matrix down. Each batch spans too few rows for two to share a
 * line, and all but the first start with the sum so far. */
static void blend_down(const resize_job *job, line_cache *cache, void *out, int64_t top,
                       int64_t term, int64_t end) {
    static const float narrow_one = 1;
    static const double wide_one = 1;
    const size_t size = dtype_size(job->x->dtype);
    for (int count = 0; term < end; count = 1) {
        const void *rows[MOST_BLENDED_ROWS] = {out};
        _Alignas(double) char weights[MOST_BLENDED_ROWS * sizeof(double)];
        memcpy(weights, size == sizeof(float) ? (const void *)&narrow_one : &wide_one, size);
        const int64_t beyond = (int64_t)job->down.sources[term] + MOST_BLENDED_ROWS;
        for (; count < MOST_BLENDED_ROWS && term < end && job->down.sources[term] < beyond;
             count++, term++) {
            rows[count] = source_row(job, cache, top + job->down.sources[term]);
            memcpy(weights + (size_t)count * size, (char *)job->down.weights + (size_t)term * size,
                   size);
        }
        job->kernels->blend_rows(out, rows, weights, count,
                                 row_length(job->across_first ? job->result : job->x));
    }
}

static void fill_row(const resize_job *job, line_cache *cache, int64_t row) {
    const int64_t *starts = job->down.starts + row % job->down.count;
    const int64_t top = row / job->down.count * job->x->shape.dims[IMAGE_HEIGHT];
    void *out = row_of(job->result, row);
    if (starts[0] == starts[1]) {
        memset(out, 0, (size_t)row_length(job->result) * dtype_size(job->x->dtype));
    } else if (job->across_first) {
        blend_down(job, cache, out, top, starts[0], starts[1]);
    } else if (job->down.only_picks) {
        resize_across(job, out, row_of(job->x, top + job->down.sources[starts[0]]));
    } else {
        void *line = room_of(&job->lines, cache->worker, 0);
        blend_down(job, cache, line, top, starts[0], starts[1]);
        resize_across(job, out, line);
    }
}

static void resize_task(void *context, int64_t task, int worker) {
    const resize_job *job = context;
    const int64_t rows = job->result->shape.dims[IMAGE_BATCH] * job->down.count;
    line_cache cache = {.worker = worker};
    for (int i = 0; i < MOST_BLENDED_ROWS; i++) cache.held[i] = -1;
    for (int64_t row = task * job->band_rows; row < least((task + 1) * job->band_rows, rows); row++)
        fill_row(job, &cache, row);
}

static resampling plan_axis(const op_call *call, const tn_tensor *result, int axis) {
    const resize_attributes *a = call->attributes;
    const resized_axis along = {call->inputs[0]->shape.dims[axis], result->shape.dims[axis],
                                a->mode, a->is_transposed, call->dtype};
    return plan_resampling(call->thread, along, call->name);
}

static tn_status resize_bands(const op_call *call, tn_tensor *result) {
    const resize_attributes *a = call->attributes;
    const tn_tensor *x = call->inputs[0];
    const int64_t rows = dims_product(&result->shape, IMAGE_BATCH, IMAGE_WIDTH);
    const int64_t larger = most(x->count, result->count);
    const int workers = pool_workers((double)larger * call->op->cost);
    resize_job job = {.x = x,
                      .result = result,
                      .kernels = &resize_slots[call->dtype],
                      .down = plan_axis(call, result, IMAGE_HEIGHT),
                      .across_first = a->height > x->shape.dims[IMAGE_HEIGHT]};
    job.band_rows =
        most(job.across_first ? FEWEST_BAND_ROWS : 1, tuned_resize_band_elements / (larger / rows));
    if (job.down.starts) job.across = plan_axis(call, result, IMAGE_WIDTH);
    const tn_status status =
        job.across.starts ? open_rooms(call, workers, job.across_first ? MOST_BLENDED_ROWS : 1,
                                       row_length(job.across_first ? result : x), &job.lines)
                          : call->thread->error;
    if (!status) pool_run(workers, divide_up(rows, job.band_rows), resize_task, &job);
    memory_free(call->thread, job.lines.data);
    memory_free(call->thread, job.across.starts);
    memory_free(call->thread, job.down.starts);
    return status;
}

static tn_status run_resize(const op_call *call, tn_tensor *result) {
    return run_by_images(call, result, ALL_INPUTS | BATCHED_RESULT, resize_bands);
}

const op_form resize_form = {
    .infer = infer_resize, .run = run_resize, .attribute_bytes = sizeof(resize_attributes)};

tn_tensor *resample(tn_tensor *x, resize_attributes attributes) {
    return DISPATCH(OP_resize2d, &attributes, x);
}

tn_tensor *tn_resize2d(tn_tensor *x, int64_t height, int64_t width, tn_resize_mode mode) {
    return resample(x, (resize_attributes){.height = height, .width = width, .mode = mode});
}
