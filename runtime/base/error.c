#include "runtime/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "runtime/base/thread.h"

/* Whatever the callback does, the failing call still finds its own error afterwards. */
static void run_callback(thread_state *thread) {
    HOST_FLOAT_MODE;
    const tn_status code = thread->error;
    char message[ERROR_MESSAGE_BYTES];
    memcpy(message, thread->message, sizeof message);
    thread->in_error_callback = true;
    thread->error_callback(code, message, thread->error_user);
    thread->in_error_callback = false;
    thread->error = code;
    memcpy(thread->message, message, sizeof message);
}

static tn_status announce_error(thread_state *thread, tn_status code) {
    thread->error = code;
    if (thread->error_callback && !thread->in_error_callback) run_callback(thread);
    return code;
}

tn_status fail(const char *function, tn_status code, const char *format, ...) {
    STANDARD_FLOAT_MODE;
    thread_state *thread = current_thread();
    char facts[ERROR_MESSAGE_BYTES - 64]; /* apart, since an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(facts, sizeof facts, format, arguments);
    va_end(arguments);
    (void)snprintf(thread->message, sizeof thread->message, "%.60s: %s",
                   thread->entry ? thread->entry : function, facts);
    return announce_error(thread, code);
}

tn_status tn_set_error(tn_status code, const char *format, ...) {
    if (code <= TN_OK || code > TN_ERROR_FORMAT)
        return fail("set_error", TN_ERROR_ARGUMENT, "%d is no error code", (int)code);
    if (!format) return fail("set_error", TN_ERROR_ARGUMENT, "the format is NULL");
    thread_state *thread = current_thread();
    char message[ERROR_MESSAGE_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(thread->message, message, sizeof message);
    return announce_error(thread, code);
}

tn_status fail_null(const char *function) {
    tn_status pending = tn_error_code();
    return pending != TN_OK ? pending : fail(function, TN_ERROR_ARGUMENT, "a tensor is NULL");
}

tn_status check_flags(const char *function, unsigned flags, unsigned allowed) {
    if (!(flags & ~allowed)) return TN_OK;
    return fail(function, TN_ERROR_ARGUMENT, "flag value %u does not apply", flags & ~allowed);
}

tn_status check_reserved(const char *function, void *const *reserved, size_t bytes) {
    for (size_t i = 0; i < bytes / sizeof *reserved; i++)
        if (reserved[i])
            return fail(function, TN_ERROR_ARGUMENT,
                        "the reserved field is not zeros: the struct is uninitialized, or is for a "
                        "version after " TN_VERSION);
    return TN_OK;
}

tn_status tn_error_code(void) { return this_thread.error; }
const char *tn_error_message(void) { return this_thread.message; }

void tn_error_clear(void) {
    this_thread.error = TN_OK;
    this_thread.message[0] = '\0';
}

void tn_set_error_callback(tn_error_fn callback, void *user) {
    this_thread.error_callback = callback;
    this_thread.error_user = user;
}
