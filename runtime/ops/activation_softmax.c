/* Softmax sees its operand as (outer, length, inner). A task takes whole lines. */
#include "runtime/ops/activation.h"
#include "runtime/pool.h"
#include "runtime/widening.h"

enum { TASK_ELEMENTS = 1 << 13, TASK_COLUMNS = 32, CACHE_WAYS = 8 };

typedef struct {
    const op_call *call;
    tn_tensor *result;
    int64_t outer, length, inner;
    int64_t outer_step, strips; /* a task has that many matrices, and one strip of their columns */
    char *strips_room;          /* a strip of each input for each worker, or NULL */
    size_t strip_bytes;
} softmax_job;

static tn_status infer_softmax(const op_call *call, op_result *result) {
    result->shape = call->inputs[0]->shape;
    const int axis = resolve_axis(call->name, *(const int *)call->attributes, result->shape.rank);
    return axis < 0 ? TN_ERROR_SHAPE : TN_OK;
}

/* Rows that are far apart would evict each other, so the kernel gets a compact copy. */
static void run_on_copy(const softmax_job *job, softmax_kernel *kernel, softmax_block strip,
                        int worker) {
    const copy_kernels *copy = &copy_slots[job->call->dtype];
    const ptrdiff_t stride = (ptrdiff_t)strip.stride;
    char *room = job->strips_room + (size_t)worker * job->call->count * job->strip_bytes;
    const matrix out = {strip.out, stride, 1};
    const matrix x = {room, TASK_COLUMNS, 1};
    const matrix y = {room + job->strip_bytes, TASK_COLUMNS, 1};
    copy->tile(&x, &(matrix){(void *)strip.x, stride, 1}, strip.length, strip.columns);
    if (strip.y) {
        copy->tile(&y, &(matrix){(void *)strip.y, stride, 1}, strip.length, strip.columns);
        strip.y = y.data;
    }
    strip.x = strip.out = x.data;
    strip.stride = TASK_COLUMNS;
    kernel(&strip);
    copy->tile(&out, &x, strip.length, strip.columns);
}

static void softmax_task(void *context, int64_t task, int worker) {
    const softmax_job *job = context;
    const op_call *call = job->call;
    const int64_t first = task / job->strips * job->outer_step;
    const int64_t left = task % job->strips * TASK_COLUMNS;
    const int64_t offset = first * job->length * job->inner + left;
    softmax_kernel *kernel = *(softmax_kernel *const *)kernel_slot(call->op, call->dtype);
    const softmax_block block = {.out = element_at(job->result, offset),
                                 .x = element_at(call->inputs[0], offset),
                                 .y = call->count > 1 ? element_at(call->inputs[1], offset) : NULL,
                                 .count = (size_t)least(job->outer_step, job->outer - first),
                                 .length = (size_t)job->length,
                                 .columns = (size_t)least(TASK_COLUMNS, job->inner - left),
                                 .stride = (size_t)job->inner,
                                 .scale = 1};
    if (job->strips_room)
        run_on_copy(job, kernel, block, worker);
    else
        kernel(&block);
}

static tn_status share_out_lines(const op_call *call, tn_tensor *result) {
    const tn_shape *shape = &result->shape;
    const int axis = resolve_axis(call->name, *(const int *)call->attributes, shape->rank);
    softmax_job job = {.call = call,
                       .result = result,
                       .outer = dims_product(shape, 0, axis),
                       .length = shape->dims[axis],
                       .inner = dims_product(shape, axis + 1, shape->rank)};
    job.outer_step = divide_up(TASK_ELEMENTS, job.length * job.inner);
    job.strips = divide_up(job.inner, TASK_COLUMNS);
    const int64_t tasks = divide_up(job.outer, job.outer_step) * job.strips;
    const int workers = (int)least(tasks, pool_workers((double)result->count * call->op->cost));
    if (job.outer_step == 1 && job.strips > 4 && job.length > CACHE_WAYS) {
        job.strip_bytes = (size_t)job.length * TASK_COLUMNS * dtype_size(call->dtype);
        job.strips_room = memory_allocate_array(call->thread, (size_t)workers * call->count,
                                                job.strip_bytes, call->name);
        if (!job.strips_room) return call->thread->error;
    }
    pool_run(workers, tasks, softmax_task, &job);
    memory_free(call->thread, job.strips_room);
    return TN_OK;
}

static tn_status run_softmax(const op_call *call, tn_tensor *result) {
    return run_widened(call, result, CONTIGUOUS_INPUTS, share_out_lines);
}

const op_form softmax_form = {infer_softmax, run_softmax, sizeof(int)};

tn_tensor *tn_softmax(tn_tensor *x, int axis) { return DISPATCH(OP_softmax, &axis, x); }
tn_tensor *tn_log_softmax(tn_tensor *x, int axis) { return DISPATCH(OP_log_softmax, &axis, x); }

tn_tensor *softmax_backward(tn_tensor *gradient, tn_tensor *y, int axis) {
    return DISPATCH(OP_softmax_backward, &axis, gradient, y);
}
tn_tensor *log_softmax_backward(tn_tensor *gradient, tn_tensor *y, int axis) {
    return DISPATCH(OP_log_softmax_backward, &axis, gradient, y);
}
