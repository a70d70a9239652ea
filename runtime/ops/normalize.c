/* The normalizing primitives see x as rows as wide as the gain. Tasks take a number of rows that
 * depends on the shape alone, so the sums over them do not depend on the thread count. */
#include "runtime/ops/normalize.h"

#include <float.h>
#include <string.h>

#include "runtime/base/pool.h"
#include "runtime/engines/widening.h"

enum { TASK_ELEMENTS = 4096, BAND_ROWS = 4, SUMMED_ROWS = 32, BANDED_ROWS = 512 };
enum { X, GAIN, BIAS, GRADIENT = BIAS, STATISTICS };

typedef struct {
    const op_call *call;
    tn_tensor *result;
    normalize_kernel *kernel;
    normalize_block all;
    bool backward;
    bool writes; /* a result of the shape of x */
    int64_t task_rows, tasks;
    int workers;
    size_t sums_step; /* bytes from one task's sums to the next one's */
    rooms wide;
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
    const normalize_job *job = context;
    tn_tensor *const *in = job->call->inputs;
    normalize_block part = job->all;
    const int64_t top = task * job->task_rows;
    part.rows = (size_t)least(job->task_rows, (int64_t)part.all_rows - top);
    const int64_t first = top * in[GAIN]->count;
    const int64_t count = (int64_t)(part.rows * part.width);
    void *room = room_of(&job->wide, worker, 0);
    part.x = widen_part(in[X], first, count, room);
    if (job->writes) part.out = room ? room : element_at(job->result, first);
    if (job->backward)
        part.gradient = widen_part(in[GRADIENT], first, count, room_of(&job->wide, worker, 1));
    if (part.sums) part.sums = (char *)part.sums + (size_t)task * job->sums_step;
    job->kernel(&part);
    if (job->writes) narrow_part(job->result, first, count, room);
}

typedef enum { NORMALIZING, DIFFERENTIATING, MEASURING } purpose;

/* Sums down the rows must not drift. A batch's kernels add a band at a time, so they take more. */
static int64_t rows_per_task(purpose why, bool of_batch, int64_t width) {
    const int64_t enough = TASK_ELEMENTS / width;
    if (why == NORMALIZING) return most(of_batch ? BAND_ROWS : 1, enough);
    return of_batch ? most(SUMMED_ROWS, least(enough, BANDED_ROWS)) : SUMMED_ROWS;
}

/* For a gain that is not empty. */
static tn_status plan(const op_call *call, tn_tensor *result, purpose why, normalize_job *job) {
    const normalize_attributes *how = call->attributes;
    const tn_tensor *x = call->inputs[X];
    const int64_t width = call->inputs[GAIN]->count;
    const int64_t rows = x->count / width;
    const void *statistics = call->count > STATISTICS ? call->inputs[STATISTICS]->data : NULL;
    const bool of_batch = statistics || why == MEASURING;
    *job = (normalize_job){.call = call,
                           .result = result,
                           .kernel = *(normalize_kernel *const *)kernel_slot(call->op, call->dtype),
                           .all = {.gain = call->inputs[GAIN]->data,
                                   .width = (size_t)width,
                                   .centred = how->centred,
                                   .epsilon = how->epsilon,
                                   .statistics = statistics,
                                   .all_rows = (size_t)rows},
                           .backward = why == DIFFERENTIATING,
                           .writes = why == NORMALIZING || !of_batch,
                           .task_rows = rows_per_task(why, of_batch, width)};
    job->tasks = divide_up(rows, job->task_rows);
    job->workers = (int)most(1, least(job->tasks, pool_workers((double)x->count * call->op->cost)));
    if (x->dtype == call->dtype || !rows) return TN_OK;
    return open_rooms(call, job->workers, 1 + job->backward, least(rows, job->task_rows) * width,
                      &job->wide);
}

static void run_tasks(normalize_job *job) {
    pool_run(job->workers, job->tasks, normalize_task, job);
}

static tn_status normalize(const op_call *call, tn_tensor *result) {
    normalize_job job;
    if (plan(call, result, NORMALIZING, &job)) return call->thread->error;
    if (job.all.centred) job.all.bias = call->inputs[BIAS]->data;
    run_tasks(&job);
    memory_free(call->thread, job.wide.data);
    return TN_OK;
}

static tn_status run_normalize(const op_call *call, tn_tensor *result) {
    return run_in_parts(call, result, 1 << X, normalize);
}

static tn_status infer_backward(const op_call *call, op_result *result) {
    const normalize_attributes *how = call->attributes;
    result->shape = TN_SHAPE(call->inputs[0]->count + (1 + how->centred) * call->inputs[1]->count);
    return TN_OK;
}

/* The sums end the result. */
static void deliver_sums(const normalize_job *job) {
    const int64_t width = (int64_t)job->all.width;
    for (int64_t i = 0; i <= job->all.centred; i++) {
        const char *sums = (const char *)job->all.sums + (size_t)i * job->sums_step / 2;
        const int64_t first = job->result->count - (1 + job->all.centred - i) * width;
        if (job->result->dtype == job->call->dtype)
            memcpy(element_at(job->result, first), sums,
                   job->all.width * dtype_size(job->call->dtype));
        else
            narrow_part(job->result, first, width, sums);
    }
}

static tn_status sum_tasks(const op_call *call, tn_tensor *result, purpose why) {
    normalize_job job;
    if (plan(call, result, why, &job)) return call->thread->error;
    const normalize_kernels *kernels = &normalize_slots[call->dtype];
    const size_t sum_count = 2 * sums_stride(job.all.width);
    job.sums_step = sum_count * dtype_size(call->dtype);
    void *sums =
        memory_allocate_array(call->thread, (size_t)most(job.tasks, 1), job.sums_step, call->name);
    if (sums) {
        job.all.sums = sums;
        run_tasks(&job);
        kernels->add_rows(sums, sums, (size_t)job.tasks, sum_count);
        deliver_sums(&job);
    }
    if (sums && job.all.statistics) {
        job.kernel = kernels->columns_backward;
        job.writes = true;
        job.sums_step = 0;
        run_tasks(&job);
    }
    memory_free(call->thread, sums);
    memory_free(call->thread, job.wide.data);
    return sums ? TN_OK : TN_ERROR_MEMORY;
}

static tn_status differentiate(const op_call *call, tn_tensor *result) {
    return sum_tasks(call, result, DIFFERENTIATING);
}

static tn_status run_backward(const op_call *call, tn_tensor *result) {
    return run_in_parts(call, result, 1 << X | 1 << GRADIENT, differentiate);
}

static tn_status infer_moments(const op_call *call, op_result *result) {
    result->dtype = computing_dtype(call->dtype);
    result->shape = TN_SHAPE(2, call->inputs[GAIN]->count);
    return TN_OK;
}

static tn_status measure(const op_call *call, tn_tensor *result) {
    return sum_tasks(call, result, MEASURING);
}

static tn_status run_moments(const op_call *call, tn_tensor *result) {
    return run_in_parts(call, result, 1 << X, measure);
}

const op_form moments_form = {
    .infer = infer_moments, .run = run_moments, .attribute_bytes = sizeof(normalize_attributes)};
const op_form normalize_form = {.infer = infer_normalize,
                                .run = run_normalize,
                                .attribute_bytes = sizeof(normalize_attributes)};
const op_form normalize_backward_form = {
    .infer = infer_backward, .run = run_backward, .attribute_bytes = sizeof(normalize_attributes)};

tn_tensor *tn_layer_norm(tn_tensor *x, tn_tensor *gain, tn_tensor *bias, double epsilon) {
    STANDARD_FLOAT_MODE;
    const normalize_attributes how = {epsilon, true};
    return DISPATCH(OP_layer_norm, &how, x, gain, bias);
}

tn_tensor *tn_rms_norm(tn_tensor *x, tn_tensor *gain, double epsilon) {
    STANDARD_FLOAT_MODE;
    const normalize_attributes how = {epsilon, false};
    return DISPATCH(OP_rms_norm, &how, x, gain);
}

tn_tensor *normalize_backward(tn_tensor *x, tn_tensor *gain, tn_tensor *gradient,
                              tn_tensor *statistics, const normalize_attributes *how) {
    return statistics ? DISPATCH(OP_batch_norm_backward, how, x, gain, gradient, statistics)
                      : DISPATCH(OP_row_norm_backward, how, x, gain, gradient);
}
