/* A task takes a run of rows. The kernel gets those of them that are evenly spaced in every
 * operand, along the last leading axis that is longer than 1. */
#include "runtime/ops/rotary.h"

#include <math.h>

#include "runtime/base/pool.h"
#include "runtime/engines/move.h"
#include "runtime/engines/staging.h"
#include "runtime/engines/widening.h"

enum { X, COSINES, SINES, OPERANDS, TASK_ELEMENTS = 1 << 12 };

typedef struct {
    const op_call *call;
    tn_tensor *result;
    int64_t depth, pairs, rows, task_rows;
    int64_t axis, run; /* that axis, and its size */
    rooms staged;      /* for halves, and rows with gaps */
} rotary_job;

static int64_t last_dim(const tn_tensor *x) { return x->shape.dims[x->shape.rank - 1]; }

static tn_status infer_rotary(const op_call *call, op_result *result) {
    const rotary_attributes *how = call->attributes;
    const tn_shape *x = &call->inputs[X]->shape, *table = &call->inputs[COSINES]->shape;
    result->shape = *x;
    if (how->pairing != TN_ROTARY_HALVES && how->pairing != TN_ROTARY_INTERLEAVED)
        return fail(call->name, TN_ERROR_ARGUMENT, "%d is no pairing", (int)how->pairing);
    if (!same_shape(table, &call->inputs[SINES]->shape))
        return fail(call->name, TN_ERROR_SHAPE, "the cosines %s and the sines %s differ",
                    SHAPE_TEXT(*table), SHAPE_TEXT(call->inputs[SINES]->shape));
    if (!x->rank || !table->rank || last_dim(call->inputs[COSINES]) > last_dim(call->inputs[X]) / 2)
        return fail(call->name, TN_ERROR_SHAPE,
                    "the last axis of %s must have two elements for each in that of the tables %s",
                    SHAPE_TEXT(*x), SHAPE_TEXT(*table));
    tn_shape pairs = *x;
    pairs.dims[pairs.rank - 1] = last_dim(call->inputs[COSINES]);
    if (broadcasts_to(table, &pairs)) return TN_OK;
    return fail(call->name, TN_ERROR_SHAPE, "the tables %s do not broadcast to the pairs %s",
                SHAPE_TEXT(*table), SHAPE_TEXT(pairs));
}

/* The rows of an operand from `row` on. */
static matrix rows_from(const rotary_job *job, const tn_tensor *x, int64_t row) {
    const tn_shape *shape = &job->result->shape;
    matrix m = {NULL, 0, x->strides[x->shape.rank - 1]};
    int64_t offset = 0;
    for (int64_t axis = job->axis; axis >= 0; row /= shape->dims[axis--]) {
        const int64_t own = axis - (shape->rank - x->shape.rank);
        const int64_t stride = own < 0 || x->shape.dims[own] == 1 ? 0 : x->strides[own];
        offset += row % shape->dims[axis] * stride;
        if (axis == job->axis) m.row_stride = stride;
    }
    m.data = element_at(x, offset);
    return m;
}

static void rotate_rows(const rotary_job *job, int64_t first, int64_t count, int worker) {
    const op_call *call = job->call;
    const rotary_attributes *how = call->attributes;
    const matrix out = {element_at(job->result, first * job->depth), job->depth, 1};
    matrix in[OPERANDS];
    for (int i = X; i < OPERANDS; i++) {
        in[i] = rows_from(job, call->inputs[i], first);
        if (!job->staged.data) continue;
        const int64_t columns = i == X ? job->depth : job->pairs;
        const bool repeats = i != X && !in[i].row_stride;
        const matrix room = {room_of(&job->staged, worker, (size_t)i), repeats ? 0 : columns, 1};
        const staging widening = staging_in(call->dtype);
        stage_in(&widening, &room, &in[i], repeats ? 1 : (size_t)count, (size_t)columns);
        in[i] = room;
    }
    const staging narrowing = staging_out(call->dtype);
    rotary_slots[computing_dtype(call->dtype)].rotate(
        &(rotary_block){narrowing.convert ? in[X] : out, in[X], in[COSINES], in[SINES],
                        (size_t)count, (size_t)job->depth, (size_t)job->pairs,
                        how->pairing == TN_ROTARY_INTERLEAVED, how->inverse});
    if (narrowing.convert) stage_out(&narrowing, &out, &in[X], (size_t)count, (size_t)job->depth);
}

static void rotary_task(void *context, int64_t task, int worker) {
    const rotary_job *job = context;
    const int64_t end = least(job->rows, (task + 1) * job->task_rows);
    for (int64_t row = task * job->task_rows; row < end;) {
        const int64_t count = least(end - row, job->run - row % job->run);
        rotate_rows(job, row, count, worker);
        row += count;
    }
}

static tn_status run_rotary(const op_call *call, tn_tensor *result) {
    rotary_job job = {.call = call,
                      .result = result,
                      .depth = last_dim(result),
                      .pairs = last_dim(call->inputs[COSINES]),
                      .axis = result->shape.rank - 2};
    if (!result->count) return TN_OK;
    if (!job.pairs) {
        convert_tensor(result, call->inputs[X]);
        return TN_OK;
    }
    while (job.axis >= 0 && result->shape.dims[job.axis] == 1) job.axis--;
    job.run = job.axis < 0 ? 1 : result->shape.dims[job.axis];
    job.rows = result->count / job.depth;
    const int wanted = pool_workers((double)result->count * call->op->cost);
    job.task_rows =
        pool_task_items(job.rows, wanted, least(job.rows, divide_up(TASK_ELEMENTS, job.depth)));
    const int64_t tasks = divide_up(job.rows, job.task_rows);
    const int workers = (int)least(tasks, wanted);
    bool stages = dtype_in(call->dtype, DTYPES_HALF);
    for (int i = X; i < OPERANDS; i++)
        stages |= call->inputs[i]->strides[call->inputs[i]->shape.rank - 1] != 1;
    if (stages && open_rooms(call, workers, OPERANDS, job.task_rows * job.depth, &job.staged))
        return call->thread->error;
    pool_run(workers, tasks, rotary_task, &job);
    memory_free(call->thread, job.staged.data);
    return TN_OK;
}

const op_form rotary_form = {
    .infer = infer_rotary, .run = run_rotary, .attribute_bytes = sizeof(rotary_attributes)};

tn_tensor *rotate_pairs(tn_tensor *x, tn_tensor *cosines, tn_tensor *sines, rotary_attributes how) {
    return DISPATCH(OP_rotary_embedding, &how, x, cosines, sines);
}

tn_tensor *tn_rotary_embedding(tn_tensor *x, tn_tensor *cosines, tn_tensor *sines,
                               tn_rotary_pairing pairing) {
    STANDARD_FLOAT_MODE;
    return rotate_pairs(x, cosines, sines, (rotary_attributes){pairing, false});
}

static tn_tensor *counting(int64_t count) {
    return tn_range(tn_num(0), tn_num((double)count), tn_num(1));
}

tn_tensor *tn_rotary_angles(int64_t positions, int64_t pairs, double base) {
    STANDARD_FLOAT_MODE;
    const char *name = "rotary_angles";
    if (count_elements(name, &TN_SHAPE(positions, pairs), sizeof(double)) < 0) return NULL;
    if (!(base >= 1 && isfinite(base)))
        return REFUSE(name, TN_ERROR_RANGE, "the base %g is below 1 or not finite", base);
    composite c;
    composite_begin(&c, name);
    tn_tensor *frequencies =
        tn_pow(tn_num(base), tn_divide(counting(pairs), tn_num(-(double)pairs)));
    return composite_end(&c, tn_multiply(tn_expand_dims(counting(positions), 1), frequencies));
}
