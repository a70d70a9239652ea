/* Every op here sees its tensors as (slabs, length, inner), and works on the lines of `length`. */
#include "runtime/ops/sort.h"

#include <inttypes.h>

#include "runtime/base/pool.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/long_sort.h"
#include "runtime/engines/move.h"
#include "runtime/engines/short_sorts.h"
#include "runtime/ops/view.h"

enum {
    TASK_ELEMENTS = 2048,
    STAGED_LINES = 16 /* strided lines are staged together, since they share cache lines */
};

static int axis_of(const op_call *call) {
    const sort_attributes *sort = call->attributes;
    return resolve_axis(call->name, sort->axis, call->inputs[0]->shape.rank);
}

static tn_status infer_sort(const op_call *call, op_result *result) {
    const sort_attributes *sort = call->attributes;
    result->shape = call->inputs[0]->shape;
    return axis_of(call) < 0 ? TN_ERROR_SHAPE : check_flags(call->name, sort->flags, TN_DESCENDING);
}

static tn_status infer_resized(const op_call *call, op_result *result) {
    const int axis = axis_of(call);
    if (axis < 0) return TN_ERROR_SHAPE;
    result->shape = call->inputs[0]->shape;
    result->shape.dims[axis] = ((const sort_attributes *)call->attributes)->size;
    return TN_OK;
}

static tn_status infer_top_indices(const op_call *call, op_result *result) {
    if (infer_resized(call, result)) return TN_ERROR_SHAPE;
    const tn_shape *shape = &call->inputs[0]->shape;
    const int axis = axis_of(call);
    const int64_t k = result->shape.dims[axis];
    if (k >= 0 && k <= shape->dims[axis]) return TN_OK;
    return fail(call->name, k < 0 ? TN_ERROR_ARGUMENT : TN_ERROR_SHAPE,
                "k is %" PRId64 ", and axis %d of %s allows 0 to %" PRId64, k, axis,
                SHAPE_TEXT(*shape), shape->dims[axis]);
}

static tn_status infer_take_along(const op_call *call, op_result *result) {
    result->shape = call->inputs[1]->shape;
    return TN_OK;
}

typedef struct {
    sort_kernel *kernel;
    const tn_tensor *x, *result;
    bool descending;
    int64_t length, kept, inner;
    int64_t lines, lines_per_task, tasks_per_group; /* a group: a slab, or all if inner is 1 */
    char *memory; /* for each worker: the kernel's scratch, then staged lines of x and the result */
    int64_t scratch_bytes, staged_bytes, worker_bytes;
} sort_job;

static void sort_task(void *context, int64_t task, int worker) {
    const sort_job *job = context;
    const int64_t slab = task / job->tasks_per_group;
    const int64_t first = task % job->tasks_per_group * job->lines_per_task;
    char *scratch = job->memory + worker * job->worker_bytes;
    sort_block block = {.scratch = scratch,
                        .rows = (size_t)least(job->lines_per_task, job->lines - first),
                        .length = (size_t)job->length,
                        .kept = (size_t)job->kept,
                        .dtype = job->x->dtype,
                        .descending = job->descending};
    if (job->inner == 1) {
        block.from = element_at(job->x, first * job->length);
        block.to = element_at(job->result, first * job->kept);
        job->kernel(&block);
        return;
    }
    const matrix from = {element_at(job->x, slab * job->length * job->inner + first), 1,
                         job->inner};
    const matrix to = {element_at(job->result, slab * job->kept * job->inner + first), 1,
                       job->inner};
    const matrix unsorted = {scratch + job->scratch_bytes, job->length, 1};
    const matrix sorted = {scratch + job->scratch_bytes + job->staged_bytes, job->kept, 1};
    block.from = unsorted.data;
    block.to = sorted.data;
    copy_slots[job->x->dtype].tile(&unsorted, &from, block.rows, block.length);
    job->kernel(&block);
    copy_slots[job->result->dtype].tile(&to, &sorted, block.rows, block.kept);
}

static int64_t aligned_bytes(int64_t count, size_t size) {
    return round_up(count * (int64_t)size, MEMORY_ALIGNMENT);
}

static void plan_memory(sort_job *job) {
    const size_t size = dtype_size(job->x->dtype);
    const size_t result_size = dtype_size(job->result->dtype);
    const int64_t elements = job->lines_per_task * job->length;
    if (job->kept < job->length)
        job->scratch_bytes = aligned_bytes(
            least(job->length, (int64_t)candidate_room((size_t)job->kept)), sizeof(int64_t));
    else if (result_size < sizeof(int32_t))
        job->scratch_bytes = aligned_bytes(elements, sizeof(int32_t));
    job->worker_bytes = job->scratch_bytes;
    if (job->inner == 1) return;
    job->staged_bytes = aligned_bytes(elements, size);
    job->worker_bytes +=
        job->staged_bytes + aligned_bytes(job->lines_per_task * job->kept, result_size);
}

static bool gives_positions(const sort_job *job) {
    return job->kernel == sort_slots[job->x->dtype].argsort;
}

static tn_status sort_one_by_one(const op_call *call, const sort_job *job, sort_block line,
                                 int workers) {
    tn_status status = TN_OK;
    for (int64_t i = 0; !status && i < job->x->count / job->length; i++) {
        line.from = element_at(job->x, i * job->length);
        line.to = element_at(job->result, i * job->kept);
        status = sort_long_line(call, &line, gives_positions(job), workers);
    }
    return status;
}

static tn_status sort_lines(const op_call *call, const tn_tensor *x, tn_tensor *result) {
    const int axis = axis_of(call);
    sort_job job = {.kernel = *(sort_kernel *const *)kernel_slot(call->op, call->dtype),
                    .x = x,
                    .result = result,
                    .descending = ((const sort_attributes *)call->attributes)->flags,
                    .length = x->shape.dims[axis],
                    .kept = result->shape.dims[axis],
                    .inner = dims_product(&x->shape, axis + 1, x->shape.rank)};
    const int64_t all_lines = x->count / job.length;
    const int threads = pool_workers((double)x->count * call->op->cost);
    const sort_block line = {result->data,       x->data,          NULL,     1,
                             (size_t)job.length, (size_t)job.kept, x->dtype, job.descending};
    if (sort_side_by_side(&line, all_lines / job.inner, job.inner, gives_positions(&job)))
        return TN_OK;
    if (job.inner == 1 && is_long_sort(&line, all_lines, threads))
        return sort_one_by_one(call, &job, line, threads);
    job.lines = job.inner == 1 ? all_lines : job.inner;
    job.lines_per_task = least(divide_up(TASK_ELEMENTS, job.length), job.lines);
    if (job.inner > 1)
        job.lines_per_task = least(round_up(job.lines_per_task, STAGED_LINES),
                                   least(job.lines, divide_up(all_lines, threads)));
    job.tasks_per_group = divide_up(job.lines, job.lines_per_task);
    const int64_t tasks = all_lines / job.lines * job.tasks_per_group;
    const int workers = (int)least(threads, tasks);
    plan_memory(&job);
    job.memory =
        memory_allocate_array(call->thread, (size_t)workers, (size_t)job.worker_bytes, call->name);
    if (!job.memory) return TN_ERROR_MEMORY;
    pool_run(workers, tasks, sort_task, &job);
    memory_free(call->thread, job.memory);
    return TN_OK;
}

static tn_status run_sort(const op_call *call, tn_tensor *result) {
    if (!result->count) return TN_OK;
    tn_tensor *x = contiguous_as(call->thread, call->inputs[0], call->dtype, call->name);
    const tn_status status = x ? sort_lines(call, x, result) : TN_ERROR_MEMORY;
    tensor_drop(call->thread, x);
    return status;
}

typedef struct {
    pick_kernel *kernel;
    picked_slabs all;
    size_t slabs_per_task, to_slab_bytes, from_slab_bytes;
} pick_job;

static void pick_task(void *context, int64_t task, int worker) {
    (void)worker;
    const pick_job *job = context;
    const size_t first = (size_t)task * job->slabs_per_task;
    picked_slabs part = job->all;
    part.to = (char *)part.to + first * job->to_slab_bytes;
    part.from = (const char *)part.from + first * job->from_slab_bytes;
    part.indices += first * part.kept * part.inner;
    part.slabs = (size_t)least((int64_t)job->slabs_per_task, (int64_t)(part.slabs - first));
    job->kernel(&part);
}

/* `picked` is the shape that the indices point into. */
static tn_status run_pick(const op_call *call, tn_tensor *result, const tn_shape *picked) {
    const tn_tensor *indices = call->inputs[1];
    if (!indices->count) return TN_OK;
    tn_tensor *x = contiguous_as(call->thread, call->inputs[0], call->dtype, call->name);
    if (!x) return TN_ERROR_MEMORY;
    const int axis = axis_of(call);
    const int64_t slabs = dims_product(picked, 0, axis);
    const int64_t slabs_per_task = divide_up(TASK_ELEMENTS, indices->count / slabs);
    pick_job job = {*(pick_kernel *const *)kernel_slot(call->op, call->dtype),
                    {result->data, x->data, indices->data, (size_t)slabs,
                     (size_t)picked->dims[axis], (size_t)indices->shape.dims[axis],
                     (size_t)dims_product(picked, axis + 1, picked->rank)},
                    (size_t)slabs_per_task,
                    tensor_bytes(result) / (size_t)slabs,
                    tensor_bytes(x) / (size_t)slabs};
    pool_run(pool_workers((double)indices->count * call->op->cost),
             divide_up(slabs, slabs_per_task), pick_task, &job);
    tensor_drop(call->thread, x);
    return TN_OK;
}

static tn_status run_take_along(const op_call *call, tn_tensor *result) {
    return run_pick(call, result, &call->inputs[0]->shape);
}

static tn_status run_put_along(const op_call *call, tn_tensor *result) {
    if (result->count > call->inputs[0]->count) zero_tensor(result);
    return run_pick(call, result, &result->shape);
}

const op_form sort_form = {
    .infer = infer_sort, .run = run_sort, .attribute_bytes = sizeof(sort_attributes)};
const op_form top_indices_form = {
    .infer = infer_top_indices, .run = run_sort, .attribute_bytes = sizeof(sort_attributes)};
const op_form take_along_form = {
    .infer = infer_take_along, .run = run_take_along, .attribute_bytes = sizeof(sort_attributes)};
const op_form put_along_form = {
    .infer = infer_resized, .run = run_put_along, .attribute_bytes = sizeof(sort_attributes)};

tn_tensor *tn_sort(tn_tensor *x, int axis, unsigned flags) {
    const sort_attributes sort = {axis, flags, 0};
    return DISPATCH(OP_sort, &sort, x);
}

tn_tensor *tn_argsort(tn_tensor *x, int axis, unsigned flags) {
    const sort_attributes sort = {axis, flags, 0};
    return DISPATCH(OP_argsort, &sort, x);
}

tn_tensor *tn_top_k(tn_tensor *x, int axis, int64_t k, tn_tensor **indices) {
    const sort_attributes sort = {axis, TN_DESCENDING, k};
    composite c;
    composite_begin(&c, "top_k");
    x = made_contiguous(x);
    tn_tensor *found = DISPATCH(OP_top_indices, &sort, x);
    tn_tensor *values = take_along(x, found, axis);
    deliver_results(values ? &found : NULL, 1, NULL, indices);
    return composite_end(&c, values);
}

tn_tensor *take_along(tn_tensor *x, tn_tensor *indices, int axis) {
    const sort_attributes along = {axis, 0, 0};
    return DISPATCH(OP_take_along, &along, x, indices);
}

tn_tensor *put_along(tn_tensor *x, tn_tensor *indices, int axis, int64_t size) {
    const sort_attributes along = {axis, 0, size};
    return DISPATCH(OP_put_along, &along, x, indices);
}
