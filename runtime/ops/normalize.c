/* The normalizing primitives see x as rows as wide as the gain. Tasks take a number of rows that
 * depends on the shape alone, so the sums over them do not depend on the thread count. */
#include "runtime/ops/normalize.h"

#include <float.h>

#include "runtime/pool.h"
#include "runtime/widening.h"

enum { TASK_ELEMENTS = 4096, FEW_ROWS = 16, ACCUMULATED_ROWS = 32, STATISTICS = 3 };

typedef struct {
    normalize_kernel *kernel;
    normalize_block all;
    size_t size, task_rows;
    size_t sums_step; /* bytes from one task's sums to the next one's */
} normalize_job;

static tn_status infer_normalize(const op_call *call, op_result *result) {
    const tn_shape *x = &call->inputs[0]->shape;
    const tn_shape *gain = &call->inputs[1]->shape;
    const normalize_attributes *how = call->attributes;
    result->shape = *x;
    bool fits = gain->rank > 0 && gain->rank <= x->rank;
    for (int64_t i = 1; fits && i <= gain->rank; i++)
        fits = gain->dims[gain->rank - i] == x->dims[x->rank - i];
    if (!fits)
        return fail(call->name, TN_ERROR_SHAPE, "the gain %s is not one or more last axes of %s",
                    SHAPE_TEXT(*gain), SHAPE_TEXT(*x));
    if (how->centred && !same_shape(gain, &call->inputs[2]->shape))
        return fail(call->name, TN_ERROR_SHAPE, "the gain %s and the bias %s differ",
                    SHAPE_TEXT(*gain), SHAPE_TEXT(call->inputs[2]->shape));
    if (how->epsilon >= 0 && how->epsilon <= FLT_MAX) return TN_OK;
    return fail(call->name, TN_ERROR_RANGE, "epsilon %g is negative or not finite in f32",
                how->epsilon);
}

static void normalize_task(void *context, int64_t task, int worker) {
    (void)worker;
    const normalize_job *job = context;
    normalize_block part = job->all;
    const size_t first = (size_t)task * job->task_rows;
    const size_t offset = first * part.width * job->size;
    part.out = (char *)part.out + offset;
    part.x = (const char *)part.x + offset;
    part.rows = (size_t)least((int64_t)job->task_rows, (int64_t)(part.rows - first));
    if (part.gradient) {
        part.gradient = (const char *)part.gradient + offset;
        part.sums = (char *)part.sums + (size_t)task * job->sums_step;
    }
    job->kernel(&part);
}

/* For a gain that is not empty. */
static normalize_job plan(const op_call *call, tn_tensor *result) {
    const normalize_attributes *how = call->attributes;
    const int64_t width = call->inputs[1]->count;
    const size_t rows = (size_t)(call->inputs[0]->count / width);
    const bool of_batch = call->count > STATISTICS;
    return (normalize_job){.kernel = *(normalize_kernel *const *)kernel_slot(call->op, call->dtype),
                           .all = {.out = result->data,
                                   .x = call->inputs[0]->data,
                                   .gain = call->inputs[1]->data,
                                   .rows = rows,
                                   .width = (size_t)width,
                                   .centred = how->centred,
                                   .epsilon = how->epsilon,
                                   .statistics = of_batch ? call->inputs[STATISTICS]->data : NULL,
                                   .all_rows = rows},
                           .size = dtype_size(call->dtype),
                           .task_rows = of_batch ? (size_t)most(FEW_ROWS, TASK_ELEMENTS / width)
                                                 : ACCUMULATED_ROWS};
}

static int64_t task_count(const normalize_job *job) {
    return divide_up((int64_t)job->all.rows, (int64_t)job->task_rows);
}

static void run_tasks(const op_call *call, normalize_job *job) {
    pool_run(pool_workers((double)call->inputs[0]->count * call->op->cost), task_count(job),
             normalize_task, job);
}

static tn_status normalize(const op_call *call, tn_tensor *result) {
    normalize_job job = plan(call, result);
    if (job.all.centred) job.all.bias = call->inputs[2]->data;
    run_tasks(call, &job);
    return TN_OK;
}

static tn_status run_normalize(const op_call *call, tn_tensor *result) {
    return run_widened(call, result, CONTIGUOUS_INPUTS, normalize);
}

static tn_status infer_backward(const op_call *call, op_result *result) {
    const normalize_attributes *how = call->attributes;
    result->shape = TN_SHAPE(call->inputs[0]->count + (1 + how->centred) * call->inputs[1]->count);
    return TN_OK;
}

static tn_status differentiate(const op_call *call, tn_tensor *result) {
    normalize_job job = plan(call, result);
    const normalize_kernels *kernels = &normalize_slots[call->dtype];
    const size_t sum_count = (1 + job.all.centred) * job.all.width;
    const size_t tasks = (size_t)task_count(&job);
    job.sums_step = sum_count * job.size;
    void *parts = memory_allocate_array(call->thread, tasks, job.sums_step, call->name);
    if (!parts) return TN_ERROR_MEMORY;
    job.all.gradient = call->inputs[2]->data;
    job.all.sums = parts;
    run_tasks(call, &job);
    job.all.sums = element_at(result, call->inputs[0]->count);
    kernels->add_rows(job.all.sums, parts, tasks, sum_count);
    memory_free(call->thread, parts);
    if (!job.all.statistics) return TN_OK;
    job.kernel = kernels->columns_backward;
    job.sums_step = 0;
    run_tasks(call, &job);
    return TN_OK;
}

static tn_status run_backward(const op_call *call, tn_tensor *result) {
    return run_widened(call, result, CONTIGUOUS_INPUTS, differentiate);
}

const op_form normalize_form = {infer_normalize, run_normalize, sizeof(normalize_attributes)};
const op_form normalize_backward_form = {infer_backward, run_backward,
                                         sizeof(normalize_attributes)};

tn_tensor *tn_layer_norm(tn_tensor *x, tn_tensor *gain, tn_tensor *bias, double epsilon) {
    const normalize_attributes how = {epsilon, true};
    return DISPATCH(OP_layer_norm, &how, x, gain, bias);
}

tn_tensor *tn_rms_norm(tn_tensor *x, tn_tensor *gain, double epsilon) {
    const normalize_attributes how = {epsilon, false};
    return DISPATCH(OP_rms_norm, &how, x, gain);
}

tn_tensor *normalize_backward(tn_tensor *x, tn_tensor *gain, tn_tensor *gradient,
                              tn_tensor *statistics, const normalize_attributes *how) {
    return statistics ? DISPATCH(OP_batch_norm_backward, how, x, gain, gradient, statistics)
                      : DISPATCH(OP_row_norm_backward, how, x, gain, gradient);
}
