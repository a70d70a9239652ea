/* Spans of time for the profiler. They nest. A row counts the outermost ones, and the backward
 * steps and fused passes inside those. */
#ifndef RUNTIME_BASE_PROFILE_H
#define RUNTIME_BASE_PROFILE_H

#include "runtime/base/thread.h"

enum { PROFILE_ROWS = 1024, PROFILE_DEPTH = 32, PROFILE_NAME_BYTES = 120 };

typedef enum { SPAN_CALL, SPAN_BACKWARD, SPAN_DEFERRED } span_kind;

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
void profile_close_span(tn_profile *profile, const char *name, span_kind kind, size_t bytes);

/* Ends the innermost span without a trace. */
static inline void profile_drop_span(tn_profile *profile) { profile->depth -= profile->depth > 0; }

/* A copy of `text`, shorter than PROFILE_NAME_BYTES, that lives for ever; or `otherwise` once the
 * process has used a few hundred. */
const char *lasting_name(const char *text, const char *otherwise);

static inline void span_begin(const thread_state *thread) {
    if (UNLIKELY(thread->profile)) profile_open_span(thread->profile);
}

/* `name` lives for ever. `bytes` are the span's own, apart from those of spans inside it. */
static inline void span_end(const thread_state *thread, const char *name, size_t bytes) {
    if (UNLIKELY(thread->profile)) profile_close_span(thread->profile, name, SPAN_CALL, bytes);
}

static inline void backward_span_end(const thread_state *thread, const char *name) {
    if (UNLIKELY(thread->profile)) profile_close_span(thread->profile, name, SPAN_BACKWARD, 0);
}

#endif
