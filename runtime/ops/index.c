/* Both ops see their tensor as (outer, size, inner), and move rows of `inner` elements. */
#include "runtime/indices.h"
#include "runtime/move.h"
#include "runtime/pool.h"

enum { TASK_BYTES = 64 << 10 };

typedef struct {
    const index_kernels *kernels;
    indexed_rows rows; /* of the first outer slab */
    size_t lane_size;
    int64_t size, parts; /* each slab is cut into `parts` tasks */
} index_job;

static int axis_of(const op_call *call) {
    return resolve_axis(call->name, *(const int *)call->attributes, call->inputs[0]->shape.rank);
}

static tn_status infer_gather(const op_call *call, op_result *result) {
    const tn_shape *x = &call->inputs[0]->shape;
    const tn_shape *indices = &call->inputs[1]->shape;
    const int axis = axis_of(call);
    result->shape.rank = 0;
    if (axis < 0 || append_dims(call->name, &result->shape, x, 0, axis) ||
        append_dims(call->name, &result->shape, indices, 0, indices->rank))
        return TN_ERROR_SHAPE;
    return append_dims(call->name, &result->shape, x, axis + 1, x->rank);
}

static tn_status infer_scatter_add(const op_call *call, op_result *result) {
    const tn_shape *updates = &call->inputs[2]->shape;
    if (infer_gather(call, result)) return TN_ERROR_SHAPE;
    if (!same_shape(&result->shape, updates))
        return fail(call->name, TN_ERROR_SHAPE, "the updates are %s, not %s", SHAPE_TEXT(*updates),
                    SHAPE_TEXT(result->shape));
    result->shape = call->inputs[0]->shape;
    return TN_OK;
}

/* Complex numbers move and add as pairs of their parts. */
static index_job plan_rows(tn_tensor *to, const tn_tensor *from, const tn_tensor *indices,
                           const tn_shape *indexed, int axis) {
    const tn_dtype part = part_dtype(to->dtype);
    const size_t width =
        (size_t)dims_product(indexed, axis + 1, indexed->rank) * (part == to->dtype ? 1 : 2);
    return (index_job){
        &index_slots[part],
        {to->data, from->data, indices->data, (size_t)indices->count, width, (ptrdiff_t)width},
        dtype_size(part),
        indexed->dims[axis],
        1};
}

static void gather_task(void *context, int64_t task, int worker) {
    (void)worker;
    const index_job *job = context;
    indexed_rows rows = job->rows;
    const size_t row_bytes = rows.width * job->lane_size;
    const size_t slab = (size_t)(task / job->parts);
    const size_t share = (size_t)divide_up((int64_t)rows.count, job->parts);
    const size_t first = (size_t)least(task % job->parts * (int64_t)share, (int64_t)rows.count);
    rows.from = (const char *)rows.from + slab * (size_t)job->size * row_bytes;
    rows.to = (char *)rows.to + (slab * rows.count + first) * row_bytes;
    rows.indices += first;
    rows.count = (size_t)least((int64_t)share, (int64_t)(rows.count - first));
    job->kernels->gather(&rows);
}

static tn_status run_gather(const op_call *call, tn_tensor *result) {
    const tn_shape *shape = &call->inputs[0]->shape;
    const int axis = axis_of(call);
    tn_tensor *indices = checked_indices(call, call->inputs[1], shape->dims[axis], "index");
    tn_tensor *x =
        indices ? contiguous_as(call->thread, call->inputs[0], call->dtype, call->name) : NULL;
    if (x && result->count) {
        const int64_t slabs = dims_product(shape, 0, axis);
        index_job job = plan_rows(result, x, indices, shape, axis);
        job.parts =
            least(divide_up((int64_t)tensor_bytes(result) / slabs, TASK_BYTES), indices->count);
        pool_run(pool_workers((double)tensor_bytes(result) / 4 * call->op->cost), slabs * job.parts,
                 gather_task, &job);
    }
    tensor_drop(call->thread, indices);
    tensor_drop(call->thread, x);
    return x ? TN_OK : call->thread->error;
}

/* Split by destination, so that each element gets its updates in order on any number of threads. */
static void scatter_task(void *context, int64_t task, int worker) {
    (void)worker;
    const index_job *job = context;
    indexed_rows rows = job->rows;
    const size_t row_bytes = rows.width * job->lane_size;
    const size_t slab = (size_t)(task / job->parts);
    const int64_t share = divide_up(job->size, job->parts);
    const int64_t first = task % job->parts * share;
    rows.to = (char *)rows.to + slab * (size_t)job->size * row_bytes;
    rows.from = (const char *)rows.from + slab * rows.count * row_bytes;
    job->kernels->scatter_add(&rows, first, first + share);
}

static tn_status run_scatter_add(const op_call *call, tn_tensor *result) {
    const int axis = axis_of(call);
    const tn_dtype wide = computing_dtype(call->dtype);
    tn_tensor *indices = checked_indices(call, call->inputs[1], result->shape.dims[axis], "index");
    tn_tensor *updates =
        indices ? contiguous_as(call->thread, call->inputs[2], wide, call->name) : NULL;
    tn_tensor *sums = !updates ? NULL
                      : wide == call->dtype
                          ? tensor_retain(result)
                          : tensor_new(call->thread, wide, &result->shape, call->name);
    if (sums) {
        const int64_t slabs = dims_product(&result->shape, 0, axis);
        const int workers = pool_workers((double)tensor_bytes(updates) / 4 * call->op->cost);
        index_job job = plan_rows(sums, updates, indices, &result->shape, axis);
        job.parts = slabs >= workers ? 1 : workers;
        convert_tensor(sums, call->inputs[0]);
        if (updates->count) pool_run(workers, slabs * job.parts, scatter_task, &job);
        if (sums != result) convert_tensor(result, sums);
    }
    tensor_drop(call->thread, indices);
    tensor_drop(call->thread, updates);
    tensor_drop(call->thread, sums);
    return sums ? TN_OK : call->thread->error;
}

const op_form gather_form = {infer_gather, run_gather, sizeof(int)};
const op_form scatter_add_form = {infer_scatter_add, run_scatter_add, sizeof(int)};

tn_tensor *tn_gather(tn_tensor *x, tn_tensor *indices, int axis) {
    return DISPATCH(OP_gather, &axis, x, indices);
}

tn_tensor *tn_scatter_add(tn_tensor *x, tn_tensor *indices, tn_tensor *updates, int axis) {
    return DISPATCH(OP_scatter_add, &axis, x, indices, updates);
}
