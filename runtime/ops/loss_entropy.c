/* Softmax cross entropy. The forward primitive gives a loss for each row, in the computing dtype.
 */
#include <math.h>
#include <string.h>

#include "runtime/base/pool.h"
#include "runtime/engines/index_checks.h"
#include "runtime/engines/move.h"
#include "runtime/engines/widening.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/loss.h"

enum { LOGITS, LABELS, GRADIENTS, TASK_LOGITS = 1 << 13, MOST_TASK_ROWS = 1024 };

/* Tasks shrink to a quarter until they are so many, and take whole vectors of rows. */
enum { TASKS = 64, ROW_STEP = 16 };

static bool is_backward(const op_call *call) {
    return call->op == &op_table[OP_row_entropy_backward];
}

static tn_status infer_row_entropy(const op_call *call, op_result *result) {
    const tn_shape *logits = &call->inputs[LOGITS]->shape;
    const tn_shape *labels = &call->inputs[LABELS]->shape;
    result->shape = *logits;
    result->shape.rank--;
    if (!same_shape(&result->shape, labels))
        return fail(call->name, TN_ERROR_SHAPE,
                    "logits %s and labels %s: each row of logits needs one label",
                    SHAPE_TEXT(*logits), SHAPE_TEXT(*labels));
    if (is_backward(call))
        result->shape.rank++;
    else
        result->dtype = computing_dtype(call->dtype);
    return TN_OK;
}

typedef struct {
    const entropy_attributes *how;
    tn_dtype dtype; /* the computing one */
    tn_tensor *result;
    tn_tensor *logits, *labels, *gradients; /* contiguous; the last is NULL going forward */
    tn_tensor *weights, *spread;            /* or NULL */
    double spread_total;
    int64_t classes, task_rows;
    rooms wide;
} entropy_job;

static double value_at(tn_dtype dtype, const void *data, int64_t i) {
    return dtype == TN_F32 ? ((const float *)data)[i] : ((const double *)data)[i];
}

static void set_value(tn_dtype dtype, void *data, int64_t i, double value) {
    if (dtype == TN_F32)
        ((float *)data)[i] = (float)value;
    else
        ((double *)data)[i] = value;
}

/* What the target gives to the label beyond the spread. */
static double share_of(const entropy_job *job, int64_t label) {
    return (1 - job->how->smoothing) *
           (job->weights ? value_at(job->dtype, job->weights->data, label) : 1);
}

/* With weights, smoothing or skipped rows. The kernels take those last for rows of class 0. */
static void run_with_options(const entropy_job *job, labelled_rows given) {
    const loss_kernels *kernels = &loss_slots[job->dtype];
    const int64_t rows = (int64_t)given.rows;
    int64_t labels[MOST_TASK_ROWS];
    double factors[MOST_TASK_ROWS]; /* room for the shares, or for gradients times totals */
    bool is_needed = false;
    for (int64_t i = 0; i < rows; i++) {
        is_needed |= given.labels[i] >= 0;
        labels[i] = most(given.labels[i], 0);
        const double share = share_of(job, labels[i]);
        set_value(job->dtype, factors, i,
                  given.gradients
                      ? (share + job->spread_total) * value_at(job->dtype, given.gradients, i)
                      : share);
    }
    labelled_rows part = given;
    part.labels = labels;
    if (given.gradients) part.gradients = factors;
    if (is_needed)
        (given.gradients ? kernels->cross_entropy_backward : kernels->cross_entropy)(&part);
    part.gradients = given.gradients;
    if (is_needed && job->spread)
        (given.gradients ? kernels->smooth_backward : kernels->smooth)(
            &part, &(smoothed_target){factors, job->spread->data, job->spread_total});
    const size_t row_bytes = (given.gradients ? given.classes : 1) * dtype_size(job->dtype);
    for (int64_t i = 0; i < rows; i++) {
        if (given.labels[i] < 0)
            memset((char *)given.out + (size_t)i * row_bytes, 0, row_bytes);
        else if (!given.gradients && !job->spread)
            set_value(job->dtype, given.out, i,
                      value_at(job->dtype, given.out, i) * value_at(job->dtype, factors, i));
    }
}

static bool has_options(const entropy_job *job) {
    return job->weights || job->spread || job->how->skips;
}

static void entropy_task(void *context, int64_t task, int worker) {
    const entropy_job *job = context;
    const int64_t top = task * job->task_rows;
    const int64_t rows = least(job->task_rows, job->labels->count - top);
    const int64_t first = top * job->classes;
    void *room = room_of(&job->wide, worker, 0);
    labelled_rows part = {element_at(job->result, job->gradients ? first : top),
                          widen_part(job->logits, first, rows * job->classes, room),
                          element_at(job->labels, top),
                          (size_t)rows,
                          (size_t)job->classes,
                          job->gradients ? element_at(job->gradients, top) : NULL};
    if (job->gradients && room) part.out = room;
    const loss_kernels *kernels = &loss_slots[job->dtype];
    if (has_options(job))
        run_with_options(job, part);
    else
        (job->gradients ? kernels->cross_entropy_backward : kernels->cross_entropy)(&part);
    if (job->gradients) narrow_part(job->result, first, rows * job->classes, room);
}

/* What the target gives to every class. */
static tn_status find_spread(const op_call *call, entropy_job *job) {
    job->spread = tensor_new(call->thread, job->dtype, &TN_SHAPE(job->classes), call->name);
    if (!job->spread) return call->thread->error;
    const double each = job->how->smoothing / (double)job->classes;
    long double total = 0;
    for (int64_t i = 0; i < job->classes; i++) {
        set_value(job->dtype, job->spread->data, i,
                  job->weights ? each * value_at(job->dtype, job->weights->data, i) : each);
        total += value_at(job->dtype, job->spread->data, i);
    }
    job->spread_total = (double)total;
    return TN_OK;
}

static tn_status share_out_rows(const op_call *call, entropy_job *job) {
    if (!job->logits->count) {
        zero_tensor(job->result);
        return TN_OK;
    }
    if (job->how->smoothing > 0 && find_spread(call, job)) return call->thread->error;
    const int64_t logits = least(TASK_LOGITS, most(job->logits->count / TASKS, TASK_LOGITS / 4));
    job->task_rows = least(MOST_TASK_ROWS, divide_up(logits, job->classes));
    if (job->task_rows > ROW_STEP) job->task_rows -= job->task_rows % ROW_STEP;
    int workers = pool_workers((double)job->logits->count * call->op->cost);
    const int64_t tasks = divide_up(job->labels->count, job->task_rows);
    workers = (int)least(tasks, workers);
    if (job->dtype != call->dtype &&
        open_rooms(call, workers, 1, job->task_rows * job->classes, &job->wide))
        return call->thread->error;
    pool_run(workers, tasks, entropy_task, job);
    memory_free(call->thread, job->wide.data);
    return TN_OK;
}

static tn_status run_row_entropy(const op_call *call, tn_tensor *result) {
    tn_tensor *const *in = call->inputs;
    entropy_job job = {.how = call->attributes,
                       .dtype = computing_dtype(call->dtype),
                       .result = result,
                       .classes = in[LOGITS]->shape.dims[in[LOGITS]->shape.rank - 1]};
    unsigned found = 0;
    job.labels = surveyed_indices(call, in[LABELS], job.classes, "label",
                                  job.how->skips ? INDEX_TOO_LARGE : INDEX_OUTSIDE, &found);
    if (job.labels) job.logits = contiguous_as(call->thread, in[LOGITS], call->dtype, call->name);
    bool is_ready = job.logits;
    for (size_t i = GRADIENTS; is_ready && i < call->count; i++) {
        tn_tensor **operand = i == GRADIENTS && is_backward(call) ? &job.gradients : &job.weights;
        *operand = contiguous_as(call->thread, in[i], job.dtype, call->name);
        is_ready = *operand;
    }
    const tn_status status = is_ready ? share_out_rows(call, &job) : call->thread->error;
    tn_tensor *const held[] = {job.labels, job.logits, job.gradients, job.weights, job.spread};
    for (size_t i = 0; i < sizeof held / sizeof *held; i++) tensor_drop(call->thread, held[i]);
    return status;
}

const op_form row_entropy_form = {.infer = infer_row_entropy,
                                  .run = run_row_entropy,
                                  .attribute_bytes = sizeof(entropy_attributes)};

tn_tensor *row_entropy_backward(tn_tensor *logits, tn_tensor *labels, tn_tensor *gradient,
                                tn_tensor *weights, const entropy_attributes *how) {
    tn_tensor *inputs[] = {logits, labels, gradient, weights};
    return dispatch(OP_row_entropy_backward, inputs, weights ? 4 : 3, how);
}

tn_tensor *weights_of_labels(tn_tensor *labels, tn_tensor *weights, tn_dtype dtype) {
    tn_tensor *counts = tn_greater_equal(labels, tn_int(0));
    if (!weights || !weights->count) return tn_cast(counts, dtype);
    return tn_where(counts, tn_gather(weights, tn_maximum(labels, tn_int(0)), 0), tn_num(0));
}

static tn_status check_options(const char *name, tn_tensor *logits,
                               const tn_cross_entropy_options *options) {
    tn_status status = check_dense(name, logits);
    if (!status) status = check_dtype(name, "logits", logits->dtype, DTYPES_FLOAT);
    if (!status) status = check_reserved(name, options->reserved, sizeof options->reserved);
    if (!status && !(options->label_smoothing >= 0 && options->label_smoothing <= 1))
        return fail(name, TN_ERROR_RANGE, "the label smoothing %g is not in [0, 1]",
                    options->label_smoothing);
    if (status || !options->class_weights) return status;
    const tn_tensor *weights = *options->class_weights;
    status = check_dense(name, weights);
    if (!status) status = check_same_values(name, logits, weights);
    const int64_t rank = logits->shape.rank;
    if (status || (rank && same_shape(&weights->shape, &TN_SHAPE(logits->shape.dims[rank - 1]))))
        return status;
    return fail(name, TN_ERROR_SHAPE, "the class weights %s are not the last axis of the logits %s",
                SHAPE_TEXT(weights->shape), SHAPE_TEXT(logits->shape));
}

/* A quotient of means, whose sums cannot overflow. */
static tn_tensor *weighted_mean(tn_tensor *losses, tn_tensor *labels, tn_tensor *weights) {
    if (!losses || !losses->count) return tn_sum(losses, TN_ALL_AXES, 0);
    tn_tensor *share = tn_mean(weights_of_labels(labels, weights, losses->dtype), TN_ALL_AXES, 0);
    return tn_divide(tn_mean(losses, TN_ALL_AXES, 0),
                     tn_where(tn_equal(share, tn_num(0)), tn_num(INFINITY), share));
}

static tn_tensor *cross_entropy(const char *name, tn_tensor *logits, tn_tensor *labels,
                                const tn_cross_entropy_options *options) {
    composite c;
    composite_begin(&c, name);
    if (check_options(name, logits, options)) return composite_end(&c, NULL);
    const entropy_attributes how = {options->label_smoothing, options->skip_negative_labels};
    tn_tensor *weights = options->class_weights ? widened(*options->class_weights) : NULL;
    tn_tensor *inputs[] = {logits, labels, weights};
    tn_tensor *loss = dispatch(OP_row_entropy, inputs, options->class_weights ? 3 : 2, &how);
    if (!options->per_example)
        loss = weights || how.skips ? weighted_mean(loss, labels, weights)
                                    : tn_mean(loss, TN_ALL_AXES, 0);
    return composite_end(&c, cast_if_needed(loss, logits->dtype));
}

tn_tensor *tn_cross_entropy(tn_tensor *logits, tn_tensor *labels) {
    return cross_entropy("cross_entropy", logits, labels, &(tn_cross_entropy_options){0});
}

tn_tensor *tn_cross_entropy_with(tn_tensor *logits, tn_tensor *labels,
                                 tn_cross_entropy_options options) {
    return cross_entropy("cross_entropy_with", logits, labels, &options);
}
