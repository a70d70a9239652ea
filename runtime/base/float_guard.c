#include "runtime/base/float_guard.h"

#include "runtime/base/thread.h"

void hold_host_float_mode(void) {
    host_float_mode *host = &this_thread.host_mode;
    host->is_held = true;
    host->mode = set_standard_float_mode();
}

void return_host_float_mode(void) {
    host_float_mode *host = &this_thread.host_mode;
    host->is_held = false;
    restore_float_mode(&host->mode);
}

host_call host_call_begin(void) {
    host_float_mode *host = &this_thread.host_mode;
    const host_call call = {float_mode_is_standard(), host->is_held, host->is_checked};
    host->is_checked = false;
    if (call.was_held) return_host_float_mode();
    return call;
}

/* A callback may have changed the mode. If no guard is waiting to put that one back, it is lost. */
void host_call_end(const host_call *call) {
    this_thread.host_mode.is_checked = call->was_checked;
    if (call->was_held)
        hold_host_float_mode();
    else if (call->was_standard && !float_mode_is_standard())
        (void)set_standard_float_mode();
}
