/* Writing into existing tensors. */
#include "runtime/core/observer.h"
#include "runtime/core/overlap.h"
#include "runtime/engines/map.h"
#include "runtime/engines/move.h"
#include "runtime/fusion/fusion.h"

static tn_status check_write(const char *function, op_id id, tn_tensor *destination,
                             tn_tensor *source) {
    if (!destination) return fail_null(function);
    tn_status status =
        source ? check_dtype(function, "the destination", destination->dtype, op_table[id].dtypes)
               : TN_OK;
    if (!status) status = check_layout(function, source);
    if (!status) status = check_destination(function, "the destination", destination);
    if (!status && !source->is_number) status = check_same_values(function, destination, source);
    if (status || broadcasts_to(&source->shape, &destination->shape)) return status;
    return fail(function, TN_ERROR_SHAPE, "%s does not broadcast to %s", SHAPE_TEXT(source->shape),
                SHAPE_TEXT(destination->shape));
}

/* A reference to the source in a form that a write made now cannot change. */
static tn_tensor *steady_source(thread_state *thread, const char *function, tn_tensor *destination,
                                tn_tensor *source) {
    if (!force_together(thread, (tn_tensor *[]){destination, source}, 2)) return NULL;
    return may_overlap(destination, source) ? copy_as(thread, source, source->dtype, function)
                                            : tensor_retain(source);
}

static void write_now(thread_state *thread, const char *function, op_id id, tn_tensor *destination,
                      tn_tensor *values) {
    announce_write(thread, destination);
    span_begin(thread);
    if (id == OP_copy)
        convert_tensor(destination, values);
    else
        combine_in_place(id, destination, values);
    span_end(thread, function,
             (id == OP_copy ? 1 : 2) * tensor_bytes(destination) + tensor_bytes(values));
}

static tn_status write_with(const char *function, op_id id, tn_tensor *destination,
                            tn_tensor *source) {
    STANDARD_FLOAT_MODE;
    thread_state *thread = current_thread();
    tn_status status = check_write(function, id, destination, source);
    if (status) return status;
    const bool waits = should_defer_write(thread, destination, source);
    if (source->is_number && !waits && !is_given(destination)) return thread->error;
    tn_tensor *values = source->is_number ? number_as(thread, source, destination->dtype, function)
                        : waits           ? tensor_retain(source)
                                          : steady_source(thread, function, destination, source);
    if (!values) return thread->error;
    status = announce_transfer(thread, destination, source, id == OP_copy, function);
    if (!status && waits) status = defer_write(thread, id, destination, values, function);
    if (!status && !waits) write_now(thread, function, id, destination, values);
    tensor_drop(thread, values);
    return status;
}

tn_status tn_assign(tn_tensor *destination, tn_tensor *source) {
    return write_with("assign", OP_copy, destination, source);
}

tn_status tn_assign_add(tn_tensor *destination, tn_tensor *source) {
    return write_with("assign_add", OP_add, destination, source);
}

tn_status tn_assign_subtract(tn_tensor *destination, tn_tensor *source) {
    return write_with("assign_subtract", OP_subtract, destination, source);
}

void *tn_mutable_data(tn_tensor *x) {
    if (check_writable("mutable_data", "the tensor", x)) return NULL;
    thread_state *thread = current_thread();
    expose_storage(thread, x, false);
    announce_write(thread, x);
    return x->data;
}
