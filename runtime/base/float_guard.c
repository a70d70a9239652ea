#include "runtime/base/float_guard.h"

#include "runtime/base/thread.h"

void hold_host_float_mode(void) {
    this_thread.host_mode = (host_float_mode){true, set_standard_float_mode()};
}

void return_host_float_mode(void) {
    host_float_mode *host = &this_thread.host_mode;
    host->is_held = false;
    restore_float_mode(&host->mode);
}

host_call host_call_begin(void) {
    const host_call call = {float_mode_is_standard(), this_thread.host_mode.is_held};
    if (call.was_held) return_host_float_mode();
    return call;
}

/* A callback may have changed the mode. If no guard is waiting to put that one back, it is lost. */
void host_call_end(const host_call *call) {
    if (call->was_held)
        hold_host_float_mode();
    else if (call->was_standard && !float_mode_is_standard())
        (void)set_standard_float_mode();
}
