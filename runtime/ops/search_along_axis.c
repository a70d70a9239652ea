/* Indices along an axis become positions in the flattened tensor, where a gather does the rest. */
#include "runtime/base/pool.h"
#include "runtime/engines/index_checks.h"
#include "runtime/engines/move.h"
#include "runtime/ops/rearrange.h"
#include "runtime/ops/search.h"

enum { TASK_ELEMENTS = 4096 };

static tn_status infer_put_flat(const op_call *call, op_result *result) {
    result->shape = call->inputs[0]->shape;
    return TN_OK;
}

typedef struct {
    const tn_tensor *result, *positions, *values;
    int64_t per_task;
} put_job;

static void put_task(void *context, int64_t task, int worker) {
    (void)worker;
    const put_job *job = context;
    const int64_t first = task * job->per_task;
    search_slots[TN_U8].put(job->result->data, element_at(job->values, first),
                            element_at(job->positions, first),
                            (size_t)least(job->per_task, job->positions->count - first),
                            dtype_size(job->result->dtype));
}

static tn_status run_put_flat(const op_call *call, tn_tensor *result) {
    const tn_tensor *positions = call->inputs[1];
    convert_tensor(result, call->inputs[0]);
    if (positions->count == 0) return TN_OK;
    tn_tensor *values = contiguous_as(call->thread, call->inputs[2], call->dtype, call->name);
    if (!values) return TN_ERROR_MEMORY;
    const int64_t part = positions->count / *(const int64_t *)call->attributes;
    put_job job = {result, positions, values, round_up(TASK_ELEMENTS, part)};
    pool_run(pool_workers((double)positions->count * call->op->cost),
             divide_up(positions->count, job.per_task), put_task, &job);
    tensor_drop(call->thread, values);
    return TN_OK;
}

const op_form put_flat_form = {
    .infer = infer_put_flat, .run = run_put_flat, .attribute_bytes = sizeof(int64_t)};

tn_tensor *put_flat(tn_tensor *x, tn_tensor *positions, tn_tensor *values, int64_t parts) {
    return DISPATCH(OP_put_flat, &parts, x, positions, values);
}

tn_tensor *flat_positions(tn_tensor *indices, const tn_shape *shape, int axis) {
    if (!indices) return NULL;
    tn_tensor *starts = tn_int(0);
    int64_t stride = 1, axis_stride = 1;
    for (int i = (int)shape->rank - 1; i >= 0; stride *= most(shape->dims[i--], 1)) {
        if (i == axis)
            axis_stride = stride;
        else if (shape->dims[i] != 1)
            starts = tn_add(starts, counting_along(shape, i, stride));
    }
    if (indices->dtype != TN_I64) indices = tn_cast(indices, TN_I64);
    return tn_add(axis_stride == 1 ? indices : tn_multiply(indices, tn_int(axis_stride)), starts);
}

/* Checks the operands, and gives the positions. `x` may be broadcast only if it is read. */
static tn_tensor *checked_positions(const composite *c, const char *name, tn_tensor *x,
                                    tn_tensor *indices, int axis, bool is_read) {
    if (check_dense(name, x) || check_dense(name, indices) ||
        check_dtype(name, "indices", indices->dtype, DTYPES_INDEX))
        return NULL;
    axis = resolve_axis(name, axis, x->shape.rank);
    if (axis < 0) return NULL;
    tn_shape lines = x->shape, others = indices->shape;
    lines.dims[axis] = others.dims[axis] = 1;
    if (lines.rank != others.rank ||
        !(is_read ? broadcast_into(&lines, &others) : broadcasts_to(&others, &lines)))
        return REFUSE(
            name, TN_ERROR_SHAPE,
            "indices %s do not fit %s: they need its rank, and to broadcast beside axis %d",
            SHAPE_TEXT(indices->shape), SHAPE_TEXT(x->shape), axis);
    const op_call call = {.thread = c->thread, .op = &op_table[OP_gather], .name = name};
    tn_tensor *checked = checked_indices(&call, indices, x->shape.dims[axis], "index");
    if (!checked) return NULL;
    tensor_drop(c->thread, checked);
    return flat_positions(indices, &x->shape, axis);
}

tn_tensor *tn_take_along_axis(tn_tensor *x, tn_tensor *indices, int axis) {
    const char *name = "take_along_axis";
    composite c;
    composite_begin(&c, name);
    tn_tensor *positions = checked_positions(&c, name, x, indices, axis, true);
    if (!positions) return composite_end(&c, NULL);
    return composite_end(&c, tn_gather(tn_reshape(x, TN_SHAPE(x->count)), positions, 0));
}

tn_tensor *tn_put_along_axis(tn_tensor *x, tn_tensor *indices, tn_tensor *values, int axis) {
    const char *name = "put_along_axis";
    if (check_dense(name, values)) return NULL;
    composite c;
    composite_begin(&c, name);
    tn_tensor *positions = checked_positions(&c, name, x, indices, axis, false);
    if (!positions) return composite_end(&c, NULL);
    if (values->is_number) values = adopt(c.thread, number_as(c.thread, values, x->dtype, name));
    const int64_t slabs = dims_product(&x->shape, 0, resolve_axis(name, axis, x->shape.rank));
    return composite_end(&c,
                         put_flat(x, positions, tn_broadcast_to(values, positions->shape), slabs));
}
