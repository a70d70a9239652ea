/* A finished profile as rows, a table or a trace. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "runtime/base/error.h"
#include "runtime/base/profile.h"

static tn_status fail_null_profile(const char *function) {
    const tn_status pending = tn_error_code();
    return pending ? pending : fail(function, TN_ERROR_ARGUMENT, "the profile is NULL");
}

static tn_status check_arguments(const char *function, const tn_profile *profile,
                                 const void *output) {
    if (!profile) return fail_null_profile(function);
    return output ? TN_OK : fail(function, TN_ERROR_ARGUMENT, "the output is NULL");
}

static tn_status finish_writing(const char *function, FILE *stream) {
    if (fflush(stream) == 0 && !ferror(stream)) return TN_OK;
    return fail(function, TN_ERROR_IO, "cannot write: %s", strerror(errno));
}

size_t tn_profile_row_count(const tn_profile *profile) {
    if (!profile) fail_null_profile("profile_row_count");
    return profile ? profile->row_count : 0;
}

const tn_profile_row *tn_profile_row_at(const tn_profile *profile, size_t index) {
    if (!profile) return (void)fail_null_profile("profile_row_at"), NULL;
    if (index < profile->row_count) return &profile->rows[index];
    return REFUSE("profile_row_at", TN_ERROR_RANGE, "index %zu is not below the count of %zu",
                  index, profile->row_count);
}

tn_status tn_profile_fprint(FILE *stream, const tn_profile *profile) {
    STANDARD_FLOAT_MODE;
    tn_status status = check_arguments("profile_fprint", profile, stream);
    if (status) return status;
    (void)fprintf(stream, "%-26s %-8s %10s %10s %6s %10s %10s %7s\n", "op", "pass", "calls",
                  "total ms", "share", "us a call", "MB", "GB/s");
    for (const tn_profile_row *row = profile->rows; row < profile->rows + profile->row_count;
         row++) {
        const double time = row->nanoseconds ? (double)row->nanoseconds : 1;
        (void)fprintf(stream, "%-26s %-8s %10" PRId64 " %10.3f %5.1f%% %10.3f %10.3f %7.1f\n",
                      row->name, row->backward ? "backward" : "forward", row->calls, time / 1e6,
                      100 * time / (double)(profile->now.counted_time + 1),
                      time / 1e3 / (double)row->calls, (double)row->bytes / 1e6,
                      (double)row->bytes / time);
    }
    return finish_writing("profile_fprint", stream);
}

/* Times are microseconds, written from integers so that no locale can put a comma in them. Names
 * are identifiers, and need no escapes. */
tn_status tn_profile_write_trace(FILE *stream, const tn_profile *profile) {
    STANDARD_FLOAT_MODE;
    tn_status status = check_arguments("profile_write_trace", profile, stream);
    if (status) return status;
    (void)fprintf(
        stream,
        "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"dropped_events\":%zu},\"traceEvents\":[",
        profile->dropped_events);
    for (size_t i = 0; i < profile->event_count; i++) {
        const profile_event *e = &profile->events[i];
        (void)fprintf(
            stream,
            "%s\n{\"name\":\"%s%s\",\"cat\":\"%s\",\"ph\":\"X\",\"pid\":1,\"tid\":1,\"ts\":%" PRId64
            ".%03d,\"dur\":%" PRId64 ".%03d,\"args\":{\"bytes\":%" PRId64 "}}",
            i ? "," : "", e->name, e->backward ? " backward" : "",
            e->backward ? "backward" : "forward", e->start / 1000, (int)(e->start % 1000),
            e->nanoseconds / 1000, (int)(e->nanoseconds % 1000), e->bytes);
    }
    (void)fputs("\n]}\n", stream);
    return finish_writing("profile_write_trace", stream);
}
