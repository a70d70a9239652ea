#include "runtime/engines/map.h"

#include "kernels/tuning.h"
#include "runtime/engines/iterator.h"

tn_status run_elementwise(const op_call *call, tn_tensor *result) {
    iteration job;
    job.kernel = map_kernel_of(call->op, call->dtype);
    const bool as_stored = job.kernel != NULL;
    if (!as_stored) job.kernel = map_kernel_of(call->op, computing_dtype(call->dtype));
    job.attributes = call->attributes;
    job.cost = call->op->cost;
    job.count = 1 + (int)call->count;
    job.operands[0] =
        whole_tensor(result, as_stored ? staging_as_is(result->dtype) : staging_out(result->dtype));
    for (size_t i = 0; i < call->count; i++) {
        const tn_tensor *x = call->inputs[i];
        job.operands[1 + i] =
            whole_tensor(x, as_stored && x->dtype == call->dtype ? staging_as_is(x->dtype)
                                                                 : staging_in(x->dtype));
    }
    const char *refusal = iterate(&job);
    return refusal ? fail(call->name, TN_ERROR_RANGE, "%s", refusal) : TN_OK;
}

void combine_in_place(op_id id, tn_tensor *destination, tn_tensor *source) {
    /* A sweep adds many small gradients, which are whole runs. */
    map_kernel *kernel = map_kernel_of(&op_table[id], destination->dtype);
    if (kernel && source->dtype == destination->dtype && destination->contiguous &&
        source->contiguous && source->count > 0 && source->count == destination->count &&
        tensor_bytes(source) <= (size_t)tuned_l1_bytes / 2) {
        kernel(&(map_run){.out = destination->data,
                          .in = {destination->data, source->data},
                          .count = (size_t)source->count});
        return;
    }
    const op_call call = {.op = &op_table[id],
                          .name = op_table[id].name,
                          .inputs = (tn_tensor *[]){destination, source},
                          .count = 2,
                          .dtype = destination->dtype};
    (void)run_elementwise(&call, destination);
}
