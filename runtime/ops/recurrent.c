/* One product takes the whole sequence to the gates. The primitive then alternates the product of
 * the hidden state with the cell's kernel. */
#include "runtime/ops/recurrent.h"

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/core/observer.h"
#include "runtime/engines/move.h"
#include "runtime/engines/products.h"
#include "runtime/engines/widening.h"
#include "runtime/ops/cast.h"

static tn_status infer_recurrent(const op_call *call, op_result *results) {
    const tn_shape *gates = &call->inputs[RECURRENT_FROM_INPUT]->shape;
    results[RECURRENT_FROM_HIDDEN].shape = *gates;
    results[RECURRENT_HIDDEN].shape = results[RECURRENT_CELLS].shape =
        TN_SHAPE(gates->dims[0], gates->dims[1], call->inputs[RECURRENT_WEIGHTS]->shape.dims[0]);
    if (!*(const bool *)call->attributes) results[RECURRENT_FROM_HIDDEN].dtype = TN_NO_DTYPE;
    if (call->op != &op_table[OP_lstm]) results[RECURRENT_CELLS].dtype = TN_NO_DTYPE;
    return TN_OK;
}

typedef struct {
    const op_call *call;
    tn_tensor *in[RECURRENT_OPERANDS]; /* contiguous, but for gaps between the weights' rows */
    tn_tensor *hidden, *cells;
    tn_tensor *from_hidden; /* for every step, or else room for one */
    int64_t steps, batch, units, width;
    int64_t step; /* the present one, where all rows go together */
    rooms scratch;
} sequence;

/* The hidden state (0) or the cell (1) that a step starts from. */
static void *state_before(const sequence *s, int64_t step, int which) {
    const int64_t size = s->batch * s->units;
    return step ? element_at(which ? s->cells : s->hidden, (step - 1) * size)
                : element_at(s->in[RECURRENT_START], which * size);
}

static int64_t gates_offset(const sequence *s, int64_t step) {
    return s->from_hidden->shape.dims[0] > 1 ? step * s->batch * s->width : 0;
}

static matrix_product product_at(const sequence *s, int64_t step, int64_t first, int64_t rows) {
    const size_t offset = (size_t)(first * s->units) * dtype_size(s->call->dtype);
    return (matrix_product){
        .m = (size_t)rows,
        .n = (size_t)s->width,
        .k = (size_t)s->units,
        .a = {(char *)state_before(s, step, 0) + offset, s->units, 1},
        .b = {s->in[RECURRENT_WEIGHTS]->data, s->in[RECURRENT_WEIGHTS]->strides[0], 1},
        .c = {element_at(s->from_hidden, gates_offset(s, step) + first * s->width), s->width, 1},
        .bias = s->in[RECURRENT_BIAS]->data,
        .whole_m = (size_t)rows,
        .whole_n = (size_t)s->width};
}

static void run_cells(const sequence *s, int64_t step, int64_t first, int64_t end) {
    cell_kernel *kernel = *(cell_kernel *const *)kernel_slot(s->call->op, s->call->dtype);
    for (; first < end; first += CELL_CHUNK)
        kernel(&(cell_step){element_at(s->in[RECURRENT_FROM_INPUT], step * s->batch * s->width),
                            element_at(s->from_hidden, gates_offset(s, step)),
                            state_before(s, step, s->cells != NULL), state_before(s, step + 1, 0),
                            s->cells ? state_before(s, step + 1, 1) : NULL, (size_t)s->units,
                            (size_t)first, (size_t)least(end, first + CELL_CHUNK)});
}

static void rows_task(void *context, int64_t task, int worker) {
    const sequence *s = context;
    const int64_t first = task * tuned_recurrent_task_rows,
                  rows = least(tuned_recurrent_task_rows, s->batch - first);
    for (int64_t step = 0; step < s->steps; step++) {
        const matrix_product product = product_at(s, step, first, rows);
        matmul_slots[s->call->dtype].multiply(&product, room_of(&s->scratch, worker, 0));
        run_cells(s, step, first * s->units, (first + rows) * s->units);
    }
}

static void cells_task(void *context, int64_t task, int worker) {
    (void)worker;
    const sequence *s = context;
    run_cells(s, s->step, task * CELL_CHUNK, least(s->batch * s->units, (task + 1) * CELL_CHUNK));
}

static tn_status run_steps(sequence *s) {
    const op_call *call = s->call;
    const int64_t size = (int64_t)dtype_size(call->dtype), cells = s->batch * s->units;
    if (s->in[RECURRENT_WEIGHTS]->count * size <= tuned_l2_bytes / 2) {
        const int64_t tasks = divide_up(s->batch, tuned_recurrent_task_rows);
        const double work = (double)s->hidden->count * (call->op->cost + (double)s->width / 4);
        const int workers = (int)least(tasks, pool_workers(work));
        if (open_rooms(call, workers, 1, PRODUCT_SCRATCH_BYTES / size, &s->scratch))
            return call->thread->error;
        pool_run(workers, tasks, rows_task, s);
        return TN_OK;
    }
    for (s->step = 0; s->step < s->steps; s->step++) {
        const product_batch product = {.dtype = call->dtype,
                                       .first = product_at(s, s->step, 0, s->batch)};
        if (run_products(call->thread, &product, call->name)) return call->thread->error;
        pool_run(pool_workers((double)cells * call->op->cost), divide_up(cells, CELL_CHUNK),
                 cells_task, s);
    }
    return TN_OK;
}

/* A reference to the weights for products that read them where they lie. Rows that are a large
 * power of two apart would share a few sets of the cache, so a long sequence pays for a copy with
 * gaps. */
static tn_tensor *weights_for(const op_call *call, int64_t steps) {
    tn_tensor *weights = call->inputs[RECURRENT_WEIGHTS];
    const int64_t units = weights->shape.dims[0], width = weights->shape.dims[1];
    if (steps < SPACED_STEPS || width % SPACED_WIDTH)
        return contiguous_as(call->thread, weights, call->dtype, call->name);
    tn_tensor *room =
        tensor_new(call->thread, call->dtype, &TN_SHAPE(units, width + SPACING), call->name);
    tn_tensor *spaced =
        room ? tensor_view(call->thread, room, &weights->shape, room->strides, 0, call->name)
             : NULL;
    if (spaced) convert_tensor(spaced, weights);
    tensor_drop(call->thread, room);
    return spaced;
}

static tn_status run_recurrent(const op_call *call, tn_tensor *const *results) {
    const tn_shape *shape = &results[RECURRENT_HIDDEN]->shape;
    if (!results[RECURRENT_HIDDEN]->count) return TN_OK;
    sequence s = {.call = call,
                  .hidden = results[RECURRENT_HIDDEN],
                  .cells = results[RECURRENT_CELLS],
                  .steps = shape->dims[0],
                  .batch = shape->dims[1],
                  .units = shape->dims[2],
                  .width = call->inputs[RECURRENT_BIAS]->count};
    s.from_hidden =
        results[RECURRENT_FROM_HIDDEN]
            ? tensor_retain(results[RECURRENT_FROM_HIDDEN])
            : tensor_new(call->thread, call->dtype, &TN_SHAPE(1, s.batch, s.width), call->name);
    bool is_ready = s.from_hidden;
    for (int i = 0; is_ready && i < RECURRENT_OPERANDS; i++) {
        s.in[i] = i == RECURRENT_WEIGHTS
                      ? weights_for(call, s.steps)
                      : contiguous_as(call->thread, call->inputs[i], call->dtype, call->name);
        is_ready = s.in[i];
    }
    const tn_status status = is_ready ? run_steps(&s) : call->thread->error;
    for (int i = 0; i < RECURRENT_OPERANDS; i++) tensor_drop(call->thread, s.in[i]);
    tensor_drop(call->thread, s.from_hidden);
    memory_free(call->thread, s.scratch.data);
    return status;
}

const op_form recurrent_form = {.infer = infer_recurrent,
                                .run_several = run_recurrent,
                                .result_count = RECURRENT_RESULTS,
                                .attribute_bytes = sizeof(bool)};

static tn_status check_part(const char *name, const tn_tensor *x, const char *role,
                            const tn_tensor *part, tn_shape wanted) {
    tn_status status = check_dense(name, part);
    if (!status) status = check_same_values(name, x, part);
    if (status || same_shape(&part->shape, &wanted)) return status;
    return fail(name, TN_ERROR_SHAPE, "%s: %s, where x %s and the hidden weights' rows need %s",
                role, SHAPE_TEXT(part->shape), SHAPE_TEXT(x->shape), SHAPE_TEXT(wanted));
}

static tn_status check_layer(const char *name, const tn_tensor *x, const tn_recurrent_weights *w,
                             int64_t gates, tn_tensor **const states[2]) {
    tn_status status = check_dense(name, x);
    if (!status) status = check_dtype(name, "operands", x->dtype, DTYPES_FLOAT);
    if (!status) status = check_dense(name, w->hidden_weights);
    if (status) return status;
    if (x->shape.rank != 3 || w->hidden_weights->shape.rank != 2)
        return fail(name, TN_ERROR_SHAPE,
                    "x %s is not [time, batch, in], or the hidden weights %s no matrix",
                    SHAPE_TEXT(x->shape), SHAPE_TEXT(w->hidden_weights->shape));
    const int64_t units = w->hidden_weights->shape.dims[0];
    const int64_t width = gates * least(units, INT64_MAX / gates);
    status = check_part(name, x, "the hidden weights", w->hidden_weights, TN_SHAPE(units, width));
    if (!status)
        status = check_part(name, x, "the input weights", w->input_weights,
                            TN_SHAPE(x->shape.dims[2], width));
    if (!status) status = check_part(name, x, "the input bias", w->input_bias, TN_SHAPE(width));
    if (!status) status = check_part(name, x, "the hidden bias", w->hidden_bias, TN_SHAPE(width));
    for (int i = 0; !status && i < 2; i++)
        if (states[i])
            status = check_part(name, x, i ? "the cell" : "the hidden state", *states[i],
                                TN_SHAPE(x->shape.dims[1], units));
    return status;
}

/* A copy, which does not keep the sequence alive. */
static tn_tensor *last_state(tn_tensor *start, tn_tensor *all, tn_dtype dtype) {
    const int64_t steps = all->shape.dims[0];
    return tn_cast(
        tn_copy(steps ? tn_squeeze(tn_slice(all, 0, steps - 1, steps, 1), TN_AXES(0)) : start),
        dtype);
}

static tn_tensor *run_layer(op_id id, tn_tensor *x, const tn_recurrent_weights *w,
                            tn_tensor **const states[2]) {
    const char *name = op_table[id].name;
    if (check_layer(name, x, w, id == OP_lstm ? LSTM_GATES : GRU_GATES, states)) return NULL;
    composite c;
    composite_begin(&c, name);
    const size_t count = id == OP_lstm ? 2 : 1;
    const tn_shape shape = TN_SHAPE(x->shape.dims[1], w->hidden_weights->shape.dims[0]);
    tn_tensor *start[2] = {NULL}, *last[2] = {NULL}, *results[RECURRENT_RESULTS];
    for (size_t i = 0; i < count; i++)
        start[i] = states[i] ? widened(*states[i]) : tn_zeros(computing_dtype(x->dtype), shape);
    const bool is_recorded = is_observed(c.thread);
    if (DISPATCH_SEVERAL(id, &is_recorded, results,
                         tn_linear(widened(x), widened(w->input_weights), widened(w->input_bias)),
                         widened(w->hidden_weights), widened(w->hidden_bias),
                         tn_stack(start, count, 0)))
        return composite_end(&c, NULL);
    tn_tensor *y = cast_if_needed(results[RECURRENT_HIDDEN], x->dtype);
    for (size_t i = 0; y && i < count; i++) {
        if (!states[i]) continue;
        last[i] = last_state(start[i], results[i ? RECURRENT_CELLS : RECURRENT_HIDDEN], x->dtype);
        if (!last[i]) y = NULL;
    }
    for (size_t i = 0; y && i < count; i++)
        if (states[i]) deliver_results(&last[i], 1, NULL, states[i]);
    return composite_end(&c, y);
}

tn_tensor *tn_lstm(tn_tensor *x, tn_recurrent_weights weights, tn_tensor **hidden,
                   tn_tensor **cell) {
    return run_layer(OP_lstm, x, &weights, (tn_tensor * *const[]){hidden, cell});
}

tn_tensor *tn_gru(tn_tensor *x, tn_recurrent_weights weights, tn_tensor **hidden) {
    return run_layer(OP_gru, x, &weights, (tn_tensor * *const[]){hidden, NULL});
}
