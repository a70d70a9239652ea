/* A task fills a band of rows of the result. With a second operand, that one ranks the taps. */
#include "runtime/ops/pooling.h"

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/sliding_windows.h"
#include "runtime/engines/widening.h"

/* Few, since going backward a window that straddles two bands is ranked in both. */
enum { TASKS_PER_WORKER = 4 };

static const pooling_attributes *attributes_of(const op_call *call) { return call->attributes; }

/* `axis` is 0 for down and 1 for across. */
static window_axis windows_along(const tn_pooling *g, const tn_shape *pixels, int axis) {
    return count_windows((window_axis){.size = pixels->dims[IMAGE_HEIGHT + axis],
                                       .taps = g->size[axis],
                                       .stride = g->stride[axis],
                                       .dilation = g->dilation[axis],
                                       .padding = g->padding[axis]},
                         g->ceil_mode);
}

static tn_status check_geometry(const op_call *call, const tn_pooling *g) {
    const char *name = call->name;
    if (check_pair(name, "size", g->size) || check_pair(name, "stride", g->stride) ||
        check_pair(name, "padding", g->padding) || check_pair(name, "dilation", g->dilation) ||
        check_reserved(name, g->reserved, sizeof g->reserved))
        return TN_ERROR_ARGUMENT;
    const int64_t taps = (int64_t)g->size[0] * g->size[1];
    if (taps < 1 || taps > INT32_MAX)
        return fail(name, TN_ERROR_ARGUMENT, "the size {%d, %d} must make 1 to 2^31 - 1 taps",
                    g->size[0], g->size[1]);
    if (g->padding[0] > g->size[0] / 2 || g->padding[1] > g->size[1] / 2)
        return fail(name, TN_ERROR_ARGUMENT, "the padding {%d, %d} is over half the size {%d, %d}",
                    g->padding[0], g->padding[1], g->size[0], g->size[1]);
    if (call->op == &op_table[OP_average_pool2d] && (g->dilation[0] > 1 || g->dilation[1] > 1))
        return fail(name, TN_ERROR_ARGUMENT, "the dilation {%d, %d} applies to max pooling alone",
                    g->dilation[0], g->dilation[1]);
    return TN_OK;
}

static tn_status infer_pooling(const op_call *call, op_result *result) {
    const tn_pooling *geometry = &attributes_of(call)->geometry;
    const tn_shape *x = &call->inputs[0]->shape;
    if (check_geometry(call, geometry)) return TN_ERROR_ARGUMENT;
    if (check_images(call->name, x)) return TN_ERROR_SHAPE;
    if (!x->dims[IMAGE_HEIGHT] || !x->dims[IMAGE_WIDTH])
        return fail(call->name, TN_ERROR_SHAPE, "%s: the images have no pixels", SHAPE_TEXT(*x));
    const window_axis down = windows_along(geometry, x, 0);
    const window_axis across = windows_along(geometry, x, 1);
    result->shape =
        TN_SHAPE(x->dims[IMAGE_BATCH], down.count, across.count, x->dims[IMAGE_CHANNELS]);
    return check_windows(call->name, x, down, across);
}

static tn_status infer_pooling_backward(const op_call *call, op_result *result) {
    result->shape = call->inputs[0]->shape;
    result->shape.dims[IMAGE_HEIGHT] = attributes_of(call)->height;
    result->shape.dims[IMAGE_WIDTH] = attributes_of(call)->width;
    return TN_OK;
}

typedef struct {
    const op_call *call;
    const tn_tensor *result;
    pooling_band geometry;
    int64_t task_rows; /* counted through the whole batch */
    rooms room;
} pooling_job;

static void *image_of(const tn_tensor *x, int64_t image) {
    return element_at(x, image * dims_product(&x->shape, IMAGE_HEIGHT, IMAGE_RANK));
}

static void pooling_task(void *context, int64_t task, int worker) {
    const pooling_job *job = context;
    const op_call *call = job->call;
    pooling_kernel *kernel =
        *(pooling_kernel *const *)kernel_slot(call->op, computing_dtype(call->dtype));
    const int64_t *dims = job->result->shape.dims;
    const int64_t height = dims[IMAGE_HEIGHT];
    const int64_t end = least((task + 1) * job->task_rows, dims[IMAGE_BATCH] * height);
    pooling_band band = job->geometry;
    band.room = room_of(&job->room, worker, 0);
    for (int64_t row = task * job->task_rows; row < end;
         row += band.images * (band.end - band.first)) {
        band.images = least(job->geometry.images, divide_up(end - row, height));
        band.first = row % height;
        band.end = least(height, band.first + end - row);
        band.in = image_of(call->inputs[0], row / height);
        band.ranked = image_of(call->inputs[call->count - 1], row / height);
        band.out = image_of(job->result, row / height);
        kernel(&band);
    }
}

/* Cuts the result into bands of rows, and returns the count of tasks. Small images are taken whole,
 * several at a time, if there is one for each worker. */
static int64_t cut_bands(pooling_job *job, int workers, bool backward) {
    pooling_band *g = &job->geometry;
    const int64_t *dims = job->result->shape.dims;
    const int64_t height = dims[IMAGE_HEIGHT], rows = dims[IMAGE_BATCH] * height;
    const int64_t pitch = g->across.size * g->channels;
    const int64_t images = tuned_pooling_together_elements / (g->down.size * pitch);
    job->task_rows = divide_up(rows, workers > 1 ? workers * TASKS_PER_WORKER : 1);
    if (images && dims[IMAGE_BATCH] >= workers) {
        job->task_rows = round_up(job->task_rows, height);
        g->images = least(images, job->task_rows / height);
        g->lines = height;
    } else {
        g->images = 1;
        g->lines = backward ? 1
                            : least(divide_up(tuned_pooling_rows_elements,
                                              pitch * least(g->down.stride, g->down.size)),
                                    height);
    }
    return divide_up(rows, job->task_rows);
}

static tn_status pool_bands(const op_call *call, tn_tensor *result) {
    const tn_pooling *geometry = &attributes_of(call)->geometry;
    const bool backward = call->op->form->infer == infer_pooling_backward;
    const tn_tensor *pixels = backward ? result : call->inputs[0];
    const tn_tensor *windows = backward ? call->inputs[0] : result;
    pooling_job job = {.call = call,
                       .result = result,
                       .geometry = {.down = windows_along(geometry, &pixels->shape, 0),
                                    .across = windows_along(geometry, &pixels->shape, 1),
                                    .channels = pixels->shape.dims[IMAGE_CHANNELS],
                                    .exclude_padding = geometry->exclude_padding,
                                    .dtype = result->dtype,
                                    .narrow = narrowing_kernel(result->dtype)}};
    const int workers = pool_workers((double)windows->count * geometry->size[0] *
                                     geometry->size[1] * call->op->cost);
    const int64_t tasks = cut_bands(&job, workers, backward);
    const pooling_band *g = &job.geometry;
    const int64_t room = (g->narrow ? g->lines * result->shape.dims[IMAGE_WIDTH] : 0) +
                         (backward ? 2 * pooling_ring_rows(g) * g->across.count : 0);
    if (room && open_rooms(call, workers, 1, g->images * room * g->channels, &job.room))
        return call->thread->error;
    pool_run(workers, tasks, pooling_task, &job);
    memory_free(call->thread, job.room.data);
    return TN_OK;
}

static tn_status run_pooling(const op_call *call, tn_tensor *result) {
    if (result->count && call->inputs[0]->contiguous && call->inputs[call->count - 1]->contiguous)
        return pool_bands(call, result);
    return run_by_images(call, result, ALL_INPUTS | BATCHED_RESULT, pool_bands);
}

const op_form pooling_form = {
    .infer = infer_pooling, .run = run_pooling, .attribute_bytes = sizeof(pooling_attributes)};
const op_form pooling_backward_form = {.infer = infer_pooling_backward,
                                       .run = run_pooling,
                                       .attribute_bytes = sizeof(pooling_attributes)};

static pooling_attributes with_defaults(tn_pooling geometry) {
    for (int i = 0; i < 2; i++) {
        if (!geometry.stride[i]) geometry.stride[i] = geometry.size[i];
        if (!geometry.dilation[i]) geometry.dilation[i] = 1;
    }
    return (pooling_attributes){.geometry = geometry};
}

static pooling_attributes back_to(tn_shape of_x, tn_pooling geometry) {
    return (pooling_attributes){geometry, of_x.dims[IMAGE_HEIGHT], of_x.dims[IMAGE_WIDTH]};
}

tn_tensor *tn_max_pool2d(tn_tensor *x, tn_pooling geometry) {
    const pooling_attributes attributes = with_defaults(geometry);
    return DISPATCH(OP_max_pool2d, &attributes, x);
}

tn_tensor *tn_average_pool2d(tn_tensor *x, tn_pooling geometry) {
    const pooling_attributes attributes = with_defaults(geometry);
    return DISPATCH(OP_average_pool2d, &attributes, x);
}

tn_tensor *max_pool_pick(tn_tensor *values, tn_tensor *x, tn_pooling geometry) {
    return DISPATCH(OP_max_pool_pick, &(pooling_attributes){.geometry = geometry}, values, x);
}

tn_tensor *max_pool_backward(tn_tensor *gradient, tn_tensor *x, tn_pooling geometry) {
    const pooling_attributes attributes = back_to(x->shape, geometry);
    return DISPATCH(OP_max_pool_backward, &attributes, gradient, x);
}

tn_tensor *average_pool_backward(tn_tensor *gradient, tn_shape of_x, tn_pooling geometry) {
    const pooling_attributes attributes = back_to(of_x, geometry);
    return DISPATCH(OP_average_pool_backward, &attributes, gradient);
}
