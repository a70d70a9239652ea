/* Writing into existing tensors. */
#include "runtime/core/dispatch.h"
#include "runtime/core/observer.h"
#include "runtime/core/overlap.h"
#include "runtime/engines/map.h"
#include "runtime/engines/move.h"

/* Checks a write, and gives a reference to the source in a form that the write cannot change. */
static tn_tensor *prepare_source(thread_state *thread, const char *function, tn_tensor *destination,
                                 tn_tensor *source, bool overwrites) {
    if (!destination) return (void)fail_null(function), NULL;
    if (check_dense(function, source) || check_writable(function, "the destination", destination))
        return NULL;
    if (!source->is_number && check_same_values(function, destination, source)) return NULL;
    if (!broadcasts_to(&source->shape, &destination->shape))
        return REFUSE(function, TN_ERROR_SHAPE, "%s does not broadcast to %s",
                      SHAPE_TEXT(source->shape), SHAPE_TEXT(destination->shape));
    tn_tensor *values = source->is_number ? number_as(thread, source, destination->dtype, function)
                        : may_overlap(destination, source)
                            ? copy_as(thread, source, source->dtype, function)
                            : tensor_retain(source);
    if (values && !announce_transfer(thread, destination, source, overwrites, function))
        return values;
    tensor_drop(thread, values);
    return NULL;
}

tn_status tn_assign(tn_tensor *destination, tn_tensor *source) {
    STANDARD_FLOAT_MODE;
    thread_state *thread = current_thread();
    tn_tensor *values = prepare_source(thread, "assign", destination, source, true);
    if (!values) return thread->error;
    announce_write(thread, destination);
    span_begin(thread);
    convert_tensor(destination, values);
    span_end(thread, "assign", tensor_bytes(destination) + tensor_bytes(values));
    tensor_drop(thread, values);
    return TN_OK;
}

static tn_status accumulate(const char *function, op_id id, tn_tensor *destination,
                            tn_tensor *source) {
    STANDARD_FLOAT_MODE;
    thread_state *thread = current_thread();
    if (destination && source &&
        check_dtype(function, "the destination", destination->dtype, op_table[id].dtypes))
        return TN_ERROR_DTYPE;
    tn_tensor *values = prepare_source(thread, function, destination, source, false);
    if (!values) return thread->error;
    announce_write(thread, destination);
    span_begin(thread);
    combine_in_place(id, destination, values);
    span_end(thread, function, 2 * tensor_bytes(destination) + tensor_bytes(values));
    tensor_drop(thread, values);
    return TN_OK;
}

tn_status tn_assign_add(tn_tensor *destination, tn_tensor *source) {
    return accumulate("assign_add", OP_add, destination, source);
}

tn_status tn_assign_subtract(tn_tensor *destination, tn_tensor *source) {
    return accumulate("assign_subtract", OP_subtract, destination, source);
}

void *tn_mutable_data(tn_tensor *x) {
    if (check_writable("mutable_data", "the tensor", x)) return NULL;
    announce_write(current_thread(), x);
    return x->data;
}
