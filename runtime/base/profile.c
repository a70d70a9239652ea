/* Measuring. Nothing here allocates or fails while the profiler is on. */
#include "runtime/base/profile.h"

#include <string.h>

#include "runtime/base/core_model.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"

void profile_open_span(tn_profile *profile) {
    profile->now.time = model_nanoseconds(profile->clock) - profile->origin;
    if (profile->depth < PROFILE_DEPTH) profile->open[profile->depth] = profile->now;
    profile->depth++;
}

/* There are more rows than the library has names; the last would take any others. */
static tn_profile_row *row_for(tn_profile *profile, const char *name, bool backward) {
    for (tn_profile_row *row = profile->rows; row < profile->rows + profile->row_count; row++)
        if (row->backward == backward && (row->name == name || strcmp(row->name, name) == 0))
            return row;
    if (profile->row_count < PROFILE_ROWS)
        profile->rows[profile->row_count++] = (tn_profile_row){.name = name, .backward = backward};
    return &profile->rows[profile->row_count - 1];
}

const char *lasting_name(const char *text, const char *otherwise) {
    static struct {
        atomic_bool is_taken, is_ready;
        char text[PROFILE_NAME_BYTES];
    } names[PROFILE_ROWS / 2];
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (names[i].is_ready && strcmp(names[i].text, text) == 0) return names[i].text;
        if (names[i].is_taken || atomic_exchange(&names[i].is_taken, true)) continue;
        memcpy(names[i].text, text, strlen(text) + 1);
        names[i].is_ready = true;
        return names[i].text;
    }
    return otherwise;
}

void profile_close_span(tn_profile *profile, const char *name, span_kind kind, size_t bytes) {
    const bool backward = kind == SPAN_BACKWARD;
    profile_mark *now = &profile->now;
    now->time = model_nanoseconds(profile->clock) - profile->origin;
    now->bytes += (int64_t)bytes;
    /* At depth 0, the span began before the profile did. */
    if (profile->depth == 0 || --profile->depth >= PROFILE_DEPTH) return;
    const profile_mark *then = &profile->open[profile->depth];
    const profile_event event = {name, backward, then->time, now->time - then->time,
                                 now->bytes - then->bytes};
    if (profile->event_count < profile->event_capacity)
        profile->events[profile->event_count++] = event;
    else
        profile->dropped_events++;
    if (profile->depth > 0 && kind == SPAN_CALL) return;

    tn_profile_row *row = row_for(profile, name, backward);
    row->calls++;
    row->nanoseconds += event.nanoseconds - (now->counted_time - then->counted_time);
    row->bytes += event.bytes - (now->counted_bytes - then->counted_bytes);
    now->counted_time = then->counted_time + event.nanoseconds;
    now->counted_bytes = then->counted_bytes + event.bytes;
}

/* The clock follows the events in the same block. With no cores, it is the real one. */
static tn_status start_profile(const char *name, size_t trace_events, int cores) {
    thread_state *thread = current_thread();
    if (thread->profile) return fail(name, TN_ERROR_STATE, "this thread is being profiled already");
    if (trace_events > PTRDIFF_MAX / 2 / sizeof(profile_event))
        return fail(name, TN_ERROR_MEMORY, "out of memory for %zu events", trace_events);
    const size_t bytes = sizeof(tn_profile) + trace_events * sizeof(profile_event);
    tn_profile *profile = memory_allocate(thread, bytes + sizeof(core_model), name);
    if (!profile) return TN_ERROR_MEMORY;
    *profile = (tn_profile){.origin = monotonic_nanoseconds(),
                            .clock = (core_model *)((char *)profile + bytes),
                            .event_capacity = trace_events};
    *profile->clock = (core_model){.cores = cores};
    thread->profile = profile;
    if (cores) thread->model = profile->clock;
    return TN_OK;
}

tn_status tn_profile_start(size_t trace_events) {
    return start_profile("profile_start", trace_events, 0);
}

tn_status tn_profile_start_predicting(size_t trace_events, int cores) {
    const char *name = "profile_start_predicting";
    const tn_status status = check_model(current_thread(), cores, name);
    return status ? status : start_profile(name, trace_events, cores);
}

tn_profile *tn_profile_stop(void) {
    thread_state *thread = current_thread();
    tn_profile *profile = thread->profile;
    if (!profile)
        return REFUSE("profile_stop", TN_ERROR_STATE, "this thread is not being profiled");
    thread->profile = NULL;
    if (thread->model == profile->clock) thread->model = NULL;
    /* By insertion, since qsort may allocate. */
    for (size_t i = 1; i < profile->row_count; i++) {
        const tn_profile_row moved = profile->rows[i];
        size_t at = i;
        for (; at > 0 && profile->rows[at - 1].nanoseconds < moved.nanoseconds; at--)
            profile->rows[at] = profile->rows[at - 1];
        profile->rows[at] = moved;
    }
    return profile;
}

void tn_profile_free(tn_profile *profile) { memory_free(current_thread(), profile); }
