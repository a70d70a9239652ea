/* Softmax sees its operand as (outer, length, inner). A task takes whole lines. */
#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/staging.h"
#include "runtime/engines/widening.h"
#include "runtime/ops/activation.h"

/* A task takes several parts in order, so that each can prefetch the next. */
enum { TASK_ELEMENTS = 1 << 16, NARROW_STRIP = 128, WIDE_STRIP = 256 };

/* To fill the vectors, small matrices are transposed, so that about so many lines lie side by side.
 * Matrices with fewer columns than NARROW, and many rows, are transposed one by one. */
enum { TURNED_LINES = 240, NARROW = 8 };
typedef enum { AS_THEY_LIE, ALL_TURNED, EACH_TURNED } arrangement;

typedef struct {
    const op_call *call;
    tn_tensor *result;
    int64_t outer, length, inner;
    int64_t outer_step, strip, strips; /* a part has that many matrices, and a strip of columns */
    int64_t parts, task_parts;
    arrangement turns;
    rooms staged; /* for halves and transposed rows */
} softmax_job;

static tn_status infer_softmax(const op_call *call, op_result *result) {
    result->shape = call->inputs[0]->shape;
    const int axis = resolve_axis(call->name, *(const int *)call->attributes, result->shape.rank);
    return axis < 0 ? TN_ERROR_SHAPE : TN_OK;
}

static void run_staged(const softmax_job *job, softmax_kernel *kernel, softmax_block block,
                       int worker) {
    const staging in = staging_in(job->result->dtype);
    const staging out = staging_out(job->result->dtype);
    const size_t size = dtype_size(in.stored), area = block.length * block.stride;
    matrix stored = {NULL, (ptrdiff_t)block.stride, 1};
    size_t copies = 1, rows = block.count * block.length, columns = block.columns;
    if (job->strips == 1)
        block.next = hint_after(block.x, block.y, block.out, size, block.count * area);
    if (job->turns == ALL_TURNED) {
        stored = (matrix){NULL, 1, (ptrdiff_t)area};
        rows = area, columns = block.count;
        block.columns *= block.count;
        block.count = 1;
    } else if (job->turns == EACH_TURNED) {
        stored = (matrix){NULL, 1, (ptrdiff_t)block.stride};
        copies = block.count, rows = block.columns, columns = block.length;
        block.count *= block.columns;
        block.columns = 1;
    }
    block.stride = block.columns;
    const size_t wide_size = dtype_size(job->call->dtype);
    const void **inputs[] = {&block.x, &block.y};
    for (size_t i = 0; i < (block.y ? 2 : 1); i++) {
        char *room = room_of(&job->staged, worker, i);
        for (size_t at = 0; at < copies * area; at += area) {
            stored.data = (char *)*inputs[i] + at * size;
            stage_in(&in, &(matrix){room + at * wide_size, (ptrdiff_t)columns, 1}, &stored, rows,
                     columns);
        }
        *inputs[i] = room;
    }
    char *result = block.out, *room = room_of(&job->staged, worker, 0);
    block.out = room;
    kernel(&block);
    for (size_t at = 0; at < copies * area; at += area) {
        stored.data = result + at * size;
        stage_out(&out, &stored, &(matrix){room + at * wide_size, (ptrdiff_t)columns, 1}, rows,
                  columns);
    }
}

static void run_part(const softmax_job *job, int64_t part, int worker) {
    const op_call *call = job->call;
    const int64_t first = part / job->strips * job->outer_step;
    const int64_t left = part % job->strips * job->strip;
    const int64_t offset = first * job->length * job->inner + left;
    softmax_kernel *kernel = *(softmax_kernel *const *)kernel_slot(call->op, call->dtype);
    const softmax_block block = {.out = element_at(job->result, offset),
                                 .x = element_at(call->inputs[0], offset),
                                 .y = call->count > 1 ? element_at(call->inputs[1], offset) : NULL,
                                 .count = (size_t)least(job->outer_step, job->outer - first),
                                 .length = (size_t)job->length,
                                 .columns = (size_t)least(job->strip, job->inner - left),
                                 .stride = (size_t)job->inner};
    if (job->staged.data)
        run_staged(job, kernel, block, worker);
    else
        kernel(&block);
}

static void softmax_task(void *context, int64_t task, int worker) {
    const softmax_job *job = context;
    const int64_t end = least(job->parts, (task + 1) * job->task_parts);
    for (int64_t part = task * job->task_parts; part < end; part++) run_part(job, part, worker);
}

static tn_status share_out_lines(const op_call *call, tn_tensor *result) {
    const tn_shape *shape = &result->shape;
    const int axis = resolve_axis(call->name, *(const int *)call->attributes, shape->rank);
    softmax_job job = {.call = call,
                       .result = result,
                       .outer = dims_product(shape, 0, axis),
                       .length = shape->dims[axis],
                       .inner = dims_product(shape, axis + 1, shape->rank)};
    if (job.inner < NARROW && job.length < tuned_softmax_short_row)
        job.turns = job.outer >= tuned_softmax_short_row ? ALL_TURNED : AS_THEY_LIE;
    else if (job.inner < NARROW && job.inner > 1 &&
             job.inner * (int64_t)dtype_size(call->dtype) < 32)
        job.turns = EACH_TURNED;
    job.outer_step = job.turns == ALL_TURNED
                         ? round_up(TURNED_LINES / job.inner, 16)
                         : divide_up(tuned_softmax_part_elements, job.length * job.inner);
    const bool is_half = result->dtype != call->dtype;
    const bool is_wide =
        job.outer * job.inner > WIDE_STRIP && !(is_half && job.length > tuned_softmax_short_row);
    job.strip = least(job.inner, is_wide ? WIDE_STRIP : NARROW_STRIP);
    job.strips = divide_up(job.inner, job.strip);
    job.parts = divide_up(job.outer, job.outer_step) * job.strips;
    const int64_t part_elements = least(job.outer, job.outer_step) * job.length * job.strip;
    job.task_parts = divide_up(least(TASK_ELEMENTS, result->count / 128 + 1), part_elements);
    const int64_t tasks = divide_up(job.parts, job.task_parts);
    const int workers = (int)least(tasks, pool_workers((double)result->count * call->op->cost));
    if ((job.turns || is_half) &&
        open_rooms(call, workers, call->count, part_elements, &job.staged))
        return call->thread->error;
    pool_run(workers, tasks, softmax_task, &job);
    memory_free(call->thread, job.staged.data);
    return TN_OK;
}

static tn_status run_softmax(const op_call *call, tn_tensor *result) {
    return run_in_parts(call, result, ALL_INPUTS, share_out_lines);
}

const op_form softmax_form = {
    .infer = infer_softmax, .run = run_softmax, .attribute_bytes = sizeof(int)};

tn_tensor *tn_softmax(tn_tensor *x, int axis) { return DISPATCH(OP_softmax, &axis, x); }
tn_tensor *tn_log_softmax(tn_tensor *x, int axis) { return DISPATCH(OP_log_softmax, &axis, x); }

tn_tensor *softmax_backward(tn_tensor *gradient, tn_tensor *y, int axis) {
    return DISPATCH(OP_softmax_backward, &axis, gradient, y);
}
tn_tensor *log_softmax_backward(tn_tensor *gradient, tn_tensor *y, int axis) {
    return DISPATCH(OP_log_softmax_backward, &axis, gradient, y);
}
