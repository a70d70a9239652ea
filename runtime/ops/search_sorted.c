/* Searches in sorted tensors, and the distinct values that sorting finds. */
#include <math.h>

#include "runtime/base/pool.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/move.h"
#include "runtime/ops/search.h"

enum { TASK_VALUES = 1024 };

static tn_status infer_search_sorted(const op_call *call, op_result *result) {
    const tn_shape *sorted = &call->inputs[0]->shape;
    result->shape = call->inputs[1]->shape;
    tn_shape rows = *sorted, value_rows = result->shape;
    rows.rank--, value_rows.rank--;
    if (sorted->rank == 0 || (sorted->rank > 1 && !same_shape(&rows, &value_rows)))
        return fail(call->name, TN_ERROR_SHAPE,
                    "%s is no vector, nor has it a row for each row of the values %s",
                    SHAPE_TEXT(*sorted), SHAPE_TEXT(result->shape));
    return check_flags(call->name, *(const unsigned *)call->attributes, TN_AFTER_TIES);
}

typedef struct {
    const tn_tensor *sorted, *values, *result;
    int64_t length, per_row;
    bool after_ties;
} search_job;

static void search_task(void *context, int64_t task, int worker) {
    (void)worker;
    const search_job *job = context;
    const int64_t end = least((task + 1) * TASK_VALUES, job->result->count);
    for (int64_t first = task * TASK_VALUES, row = first / job->per_row; first < end; row++) {
        const int64_t count = least(end, (row + 1) * job->per_row) - first;
        search_slots[job->values->dtype].search_sorted(&(search_run){
            element_at(job->result, first), element_at(job->sorted, row * job->length),
            element_at(job->values, first), (size_t)job->length, (size_t)count, job->after_ties});
        first += count;
    }
}

static tn_status run_search_sorted(const op_call *call, tn_tensor *result) {
    if (result->count == 0) return TN_OK;
    const tn_shape *shape = &call->inputs[0]->shape;
    const int64_t length = shape->dims[shape->rank - 1];
    if (length == 0) {
        zero_tensor(result);
        return TN_OK;
    }
    const tn_dtype dtype = computing_dtype(call->dtype);
    tn_tensor *sorted = contiguous_as(call->thread, call->inputs[0], dtype, call->name);
    tn_tensor *values =
        sorted ? contiguous_as(call->thread, call->inputs[1], dtype, call->name) : NULL;
    if (values)
        pool_run(pool_workers((double)result->count * call->op->cost * log2((double)length + 1)),
                 divide_up(result->count, TASK_VALUES), search_task,
                 &(search_job){sorted, values, result, length,
                               result->count / (sorted->count / length),
                               *(const unsigned *)call->attributes & TN_AFTER_TIES});
    tensor_drop(call->thread, sorted);
    tensor_drop(call->thread, values);
    return values ? TN_OK : TN_ERROR_MEMORY;
}

const op_form search_sorted_form = {
    .infer = infer_search_sorted, .run = run_search_sorted, .attribute_bytes = sizeof(unsigned)};

tn_tensor *tn_search_sorted(tn_tensor *sorted, tn_tensor *values, unsigned flags) {
    return DISPATCH(OP_search_sorted, &flags, sorted, values);
}

/* The stable order of a vector. Complex numbers are sorted twice, by the lesser key first. */
static tn_tensor *rising_order(tn_tensor *x, tn_dtype dtype) {
    if (dtype == TN_BOOL) return tn_argsort(tn_cast(x, TN_U8), 0, 0);
    if (!dtype_in(dtype, DTYPES_COMPLEX)) return tn_argsort(x, 0, 0);
    tn_tensor *by_imag = tn_argsort(tn_imag(x), 0, 0);
    return tn_gather(by_imag, tn_argsort(tn_gather(tn_real(x), by_imag, 0), 0, 0), 0);
}

enum { FIRSTS, INVERSE, COUNTS, EXTRAS };

static tn_tensor *distinct(tn_tensor *x, const bool wanted[EXTRAS], tn_tensor *extras[EXTRAS]) {
    const int64_t n = x->count;
    tn_tensor *flat = tn_reshape(x, TN_SHAPE(n));
    const bool needs_order = wanted[FIRSTS] || wanted[INVERSE] || !dtype_in(x->dtype, DTYPES_REAL);
    tn_tensor *order = needs_order ? rising_order(flat, x->dtype) : NULL;
    tn_tensor *sorted = needs_order ? tn_gather(flat, order, 0) : tn_sort(flat, 0, 0);
    tn_tensor *changes = tn_not_equal(tn_slice(sorted, 0, 1, n, 1), tn_slice(sorted, 0, 0, -1, 1));
    const tn_shape lead = TN_SHAPE(n > 0), none = TN_SHAPE(0);
    tn_tensor *starts = true_positions(tn_pad(changes, lead, none, TN_PAD_CONSTANT, 1));
    if (wanted[FIRSTS]) extras[FIRSTS] = tn_gather(order, starts, 0);
    if (wanted[INVERSE]) {
        tn_tensor *steps = tn_cast(tn_pad(changes, lead, none, TN_PAD_CONSTANT, 0), TN_I64);
        extras[INVERSE] = put_flat(tn_reshape(steps, x->shape), order, tn_cumsum(steps, 0, 0), 1);
    }
    if (wanted[COUNTS])
        extras[COUNTS] =
            tn_diff(tn_pad(starts, none, TN_SHAPE(1), TN_PAD_CONSTANT, (double)n), 0, 1);
    for (int i = 0; i < EXTRAS; i++)
        if (wanted[i] && !extras[i]) return NULL;
    return tn_gather(sorted, starts, 0);
}

static tn_tensor *unique(const char *name, tn_tensor *x, tn_tensor **const outputs[EXTRAS]) {
    const bool wanted[EXTRAS] = {outputs[FIRSTS], outputs[INVERSE], outputs[COUNTS]};
    tn_tensor *extras[EXTRAS] = {NULL};
    composite c;
    composite_begin(&c, name);
    tn_tensor *values =
        check_dense(name, x) || check_dtype(name, "operands", x->dtype, DTYPES_PLAIN)
            ? NULL
            : distinct(x, wanted, extras);
    for (int i = 0; i < EXTRAS; i++)
        deliver_results(values ? &extras[i] : NULL, 1, NULL, outputs[i]);
    return composite_end(&c, values);
}

tn_tensor *tn_unique(tn_tensor *x, tn_tensor **inverse, tn_tensor **counts) {
    return unique("unique", x, (tn_tensor * *const[]){NULL, inverse, counts});
}

tn_tensor *tn_unique_all(tn_tensor *x, tn_tensor **firsts, tn_tensor **inverse,
                         tn_tensor **counts) {
    return unique("unique_all", x, (tn_tensor * *const[]){firsts, inverse, counts});
}
