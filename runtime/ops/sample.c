/* The primitive takes the logits, an f64 uniform number for each row, and after a top-k the classes
 * that the logits stand for. A task takes whole rows. */
#include <inttypes.h>
#include <math.h>

#include "runtime/base/pool.h"
#include "runtime/core/observer.h"
#include "runtime/engines/move.h"
#include "runtime/engines/widening.h"

enum { LOGITS, UNIFORMS, CLASSES, TASK_ELEMENTS = 1 << 12 };

typedef struct {
    double temperature, top_p;
} sample_attributes;

typedef struct {
    const op_call *call;
    const tn_tensor *logits; /* contiguous */
    tn_tensor *result;
    int64_t classes, task_rows;
    rooms scratch; /* the weights, and the masses */
} sample_job;

static tn_status infer_sample(const op_call *call, op_result *result) {
    result->shape = call->inputs[UNIFORMS]->shape;
    return TN_OK;
}

static void sample_task(void *context, int64_t task, int worker) {
    const sample_job *job = context;
    const op_call *call = job->call;
    const sample_attributes *how = call->attributes;
    const int64_t *classes = call->count > CLASSES ? call->inputs[CLASSES]->data : NULL;
    void *weights = room_of(&job->scratch, worker, 0);
    void *room = dtype_in(call->dtype, DTYPES_HALF) ? weights : NULL;
    const int64_t end = least(job->result->count, (task + 1) * job->task_rows);
    for (int64_t row = task * job->task_rows; row < end; row++) {
        const int64_t first = row * job->classes;
        const int64_t drawn = sample_slots[computing_dtype(call->dtype)].draw(&(sample_row){
            widen_part(job->logits, first, job->classes, room), (size_t)job->classes,
            how->temperature, how->top_p, ((const double *)call->inputs[UNIFORMS]->data)[row],
            weights, room_of(&job->scratch, worker, 1)});
        ((int64_t *)job->result->data)[row] =
            classes && drawn >= 0 ? classes[first + drawn] : drawn;
    }
}

static tn_status check_draws(const char *name, const tn_tensor *result) {
    for (int64_t row = 0; row < result->count; row++)
        if (((const int64_t *)result->data)[row] < 0)
            return fail(name, TN_ERROR_RANGE,
                        "row %" PRId64 " of the logits holds NaN or +inf, or only -inf", row);
    return TN_OK;
}

static tn_status run_sample(const op_call *call, tn_tensor *result) {
    if (!result->count) return TN_OK;
    tn_tensor *logits = contiguous_as(call->thread, call->inputs[LOGITS], call->dtype, call->name);
    if (!logits) return call->thread->error;
    sample_job job = {.call = call, .logits = logits, .result = result};
    job.classes = logits->count / result->count;
    job.task_rows = divide_up(TASK_ELEMENTS, job.classes);
    const int64_t tasks = divide_up(result->count, job.task_rows);
    const int workers = (int)least(tasks, pool_workers((double)logits->count * call->op->cost));
    const tn_status status =
        open_rooms(call, workers, 2, round_up(job.classes, SAMPLE_BLOCK), &job.scratch);
    if (!status) pool_run(workers, tasks, sample_task, &job);
    memory_free(call->thread, job.scratch.data);
    tensor_drop(call->thread, logits);
    return status ? status : check_draws(call->name, result);
}

const op_form sample_form = {
    .infer = infer_sample, .run = run_sample, .attribute_bytes = sizeof(sample_attributes)};

static tn_status check_request(const char *name, const tn_rng *rng, const tn_tensor *logits,
                               double temperature, int64_t top_k, double top_p) {
    tn_status status = check_dense(name, logits);
    if (!status) status = check_dtype(name, "the logits", logits->dtype, DTYPES_FLOAT);
    if (status) return status;
    if (!rng) return fail(name, TN_ERROR_ARGUMENT, "the stream is NULL");
    if (!logits->shape.rank || !logits->shape.dims[logits->shape.rank - 1])
        return fail(name, TN_ERROR_SHAPE, "the logits %s have no classes",
                    SHAPE_TEXT(logits->shape));
    if (!(temperature >= 0 && isfinite(temperature)))
        return fail(name, TN_ERROR_RANGE, "the temperature %g is negative or not finite",
                    temperature);
    if (top_k < 0) return fail(name, TN_ERROR_RANGE, "top_k is %" PRId64, top_k);
    if (top_p > 0 && top_p <= 1) return TN_OK;
    return fail(name, TN_ERROR_RANGE, "top_p %g is not in (0, 1]; 1 keeps every class", top_p);
}

tn_tensor *tn_sample(tn_rng *rng, tn_tensor *logits, double temperature, int64_t top_k,
                     double top_p) {
    STANDARD_FLOAT_MODE;
    const char *name = "sample";
    if (check_request(name, rng, logits, temperature, top_k, top_p)) return NULL;
    tn_shape rows = logits->shape;
    const int64_t classes = rows.dims[--rows.rank];
    const bool narrows = top_k && top_k < classes && temperature > 0;
    composite c;
    composite_begin(&c, name);
    pause_observers(c.thread);
    tn_rng advanced = *rng;
    tn_tensor *inputs[] = {logits, tn_random_uniform(&advanced, TN_F64, rows, 0, 1), NULL};
    if (narrows) inputs[LOGITS] = tn_top_k(logits, -1, top_k, &inputs[CLASSES]);
    tn_tensor *drawn =
        dispatch(OP_sample, inputs, narrows ? 3 : 2, &(sample_attributes){temperature, top_p});
    resume_observers(c.thread);
    if (drawn) *rng = advanced;
    return composite_end(&c, drawn);
}
