#include "runtime/io/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* With 160 bytes of the entry's name, these fit in the thread's message. */
enum { FACTS_BYTES = 448, PATH_BYTES = 320 };

tn_status report(const place *at, tn_status code, const char *format, ...) {
    char facts[FACTS_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(facts, sizeof facts, format, arguments);
    va_end(arguments);
    if (!at->path) return tn_set_error(code, "%s: %s", at->function, facts);

    const size_t length = strlen(at->path);
    const char *cut = length > PATH_BYTES ? "..." : "";
    const char *path = length > PATH_BYTES ? at->path + length - PATH_BYTES : at->path;
    if (!at->entry) return tn_set_error(code, "%s: %s%s: %s", at->function, cut, path, facts);
    return tn_set_error(code, "%s: %s%s: entry '%.160s': %s", at->function, cut, path, at->entry,
                        facts);
}

tn_status report_errno(const place *at, const char *action) {
    return report(at, errno == ENOMEM ? TN_ERROR_MEMORY : TN_ERROR_IO, "cannot %s: %s", action,
                  strerror(errno));
}

tn_status report_no_memory(const place *at) { return report(at, TN_ERROR_MEMORY, "out of memory"); }

tn_status report_pending(const place *at) {
    const char *message = tn_error_message(), *colon = strstr(message, ": ");
    return report(at, tn_error_code(), "%s", colon ? colon + 2 : message);
}

tn_status report_null(const place *at, const char *what) {
    const tn_status pending = tn_error_code();
    return pending ? pending : report(at, TN_ERROR_ARGUMENT, "%s is NULL", what);
}
