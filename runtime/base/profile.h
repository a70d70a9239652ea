/* Spans of time for the profiler. They nest. A row counts the outermost ones, and the backward
 * steps inside those. */
#ifndef RUNTIME_BASE_PROFILE_H
#define RUNTIME_BASE_PROFILE_H

#include "runtime/base/thread.h"

enum { PROFILE_ROWS = 512, PROFILE_DEPTH = 32 };

typedef struct {
    const char *name;
    bool backward;
    int64_t start, nanoseconds, bytes;
} profile_event;

/* Running totals: everything so far, and the part that rows have counted. */
typedef struct {
    int64_t time, bytes, counted_time, counted_bytes;
} profile_mark;

struct tn_profile {
    int64_t origin;
    struct core_model *clock;
    profile_mark now, open[PROFILE_DEPTH];
    size_t depth, row_count, event_count, event_capacity, dropped_events;
    tn_profile_row rows[PROFILE_ROWS];
    profile_event events[];
};

void profile_open_span(tn_profile *profile);
void profile_close_span(tn_profile *profile, const char *name, bool backward, size_t bytes);

static inline void span_begin(const thread_state *thread) {
    if (UNLIKELY(thread->profile)) profile_open_span(thread->profile);
}

/* `name` lives for ever. `bytes` are the span's own, apart from those of spans inside it. */
static inline void span_end(const thread_state *thread, const char *name, size_t bytes) {
    if (UNLIKELY(thread->profile)) profile_close_span(thread->profile, name, false, bytes);
}

static inline void backward_span_end(const thread_state *thread, const char *name) {
    if (UNLIKELY(thread->profile)) profile_close_span(thread->profile, name, true, 0);
}

#endif
