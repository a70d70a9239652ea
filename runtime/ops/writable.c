/* Asking whether a tensor may be written, for code that checks everything before it writes. */
#include "runtime/core/deferral.h"
#include "runtime/core/overlap.h"

/* Pending work that reads the tensor is seen to now, so that the write itself needs no memory. */
tn_status tn_check_writable(tn_tensor *x) {
    const tn_status status = check_writable("check_writable", "the tensor", x);
    thread_state *thread = current_thread();
    if (!status && thread->pending) thread->pending->deferrer->before_write(thread, x);
    return status;
}
