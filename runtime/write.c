/* Writing into existing tensors. */
#include "runtime/dispatch.h"
#include "runtime/elementwise.h"
#include "runtime/move.h"
#include "runtime/observer.h"
#include "runtime/overlap.h"

/* Checks a write, and gives a reference to the source in a form that the write cannot change. */
static tn_tensor *prepare_source(thread_state *thread, const char *function, tn_tensor *destination,
                                 tn_tensor *source) {
    if (check_dense(function, source) || check_writable(function, "the destination", destination))
        return NULL;
    if (source->is_number) return number_as(thread, source, destination->dtype, function);
    if (check_same_values(function, destination, source)) return NULL;
    if (!broadcasts_to(&source->shape, &destination->shape))
        return REFUSE(function, TN_ERROR_SHAPE, "%s does not broadcast to %s",
                      SHAPE_TEXT(source->shape), SHAPE_TEXT(destination->shape));
    return may_overlap(destination, source) ? copy_as(thread, source, source->dtype, function)
                                            : tensor_retain(source);
}

tn_status tn_assign(tn_tensor *destination, tn_tensor *source) {
    thread_state *thread = current_thread();
    tn_tensor *values = prepare_source(thread, "assign", destination, source);
    if (!values) return thread->error;
    announce_write(thread, destination);
    convert_tensor(destination, values);
    tensor_drop(thread, values);
    return TN_OK;
}

void add_in_place(tn_tensor *destination, tn_tensor *source) {
    const op_call call = {NULL, &op_table[OP_add], "add", (tn_tensor *[]){destination, source}, 2,
                          NULL, destination->dtype};
    (void)run_elementwise(&call, destination); /* an addition refuses nothing */
}
