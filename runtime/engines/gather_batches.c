#include "runtime/engines/gather_batches.h"

#include "kernels/tuning.h"

enum { GROUP_ELEMENTS = 1024 };

indexing plan_indexing(const op_call *call, tn_tensor *source, tn_tensor *result, int axis) {
    const tn_shape *indexed = &call->inputs[0]->shape;
    return (indexing){.source = source,
                      .result = result,
                      .axis = axis,
                      .size = indexed->dims[axis],
                      .inner = dims_product(indexed, axis + 1, indexed->rank)};
}

static int64_t slices_of(const indexing *job) {
    return dims_product(&job->result->shape, 0, job->axis);
}

bool is_worth_joining(const indexing *job, int64_t count) {
    return job->source->contiguous && job->source->count && job->result->count &&
           count * job->inner <= tuned_gather_small_slice &&
           slices_of(job) >= tuned_gather_least_slices;
}

/* `x` from slice `first` on, as [groups, rows of a group, the axes after]. */
static tn_tensor *grouped(const op_call *call, const indexing *job, tn_tensor *x, int64_t first,
                          int64_t groups, int64_t each) {
    const int64_t slice = x->count / slices_of(job);
    return tensor_view(call->thread, x, &TN_SHAPE(groups, each * slice / job->inner, job->inner),
                       NULL, first * slice, call->name);
}

static tn_tensor *repeated_indices(const op_call *call, const indexing *job, int64_t times) {
    const int64_t count = job->indices->count;
    tn_tensor *repeated = tensor_new(call->thread, TN_I64, &TN_SHAPE(times * count), call->name);
    const int64_t *given = job->indices->data;
    for (int64_t slice = 0; repeated && slice < times; slice++)
        for (int64_t i = 0; i < count; i++)
            ((int64_t *)repeated->data)[slice * count + i] = slice * job->size + given[i];
    return repeated;
}

tn_status run_joined(const op_call *call, const indexing *job,
                     tn_status (*run)(const op_call *call, const indexing *part)) {
    const int64_t slices = slices_of(job);
    tn_status status = TN_OK;
    for (int64_t first = 0; !status && first < slices;) {
        const int64_t each =
            least(slices - first, divide_up(GROUP_ELEMENTS, job->indices->count * job->inner));
        const int64_t groups = (slices - first) / each;
        indexing part = {.axis = 1,
                         .size = each * job->size,
                         .inner = job->inner,
                         .sorted = job->sorted,
                         .joined = true};
        part.source = grouped(call, job, job->source, first, groups, each);
        if (part.source) part.result = grouped(call, job, job->result, first, groups, each);
        if (part.result) part.indices = repeated_indices(call, job, each);
        status = part.indices ? run(call, &part) : call->thread->error;
        tensor_drop(call->thread, part.source);
        tensor_drop(call->thread, part.result);
        tensor_drop(call->thread, part.indices);
        first += groups * each;
    }
    return status;
}
