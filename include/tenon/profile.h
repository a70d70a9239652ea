/* A profiler of one thread's calls: time, calls and bytes for each op, forward and backward apart.
 * While it is off, it costs a call one test of a pointer. */
#ifndef TENON_PROFILE_H
#define TENON_PROFILE_H

#include <stdio.h>

#include "error.h"

TN_BEGIN_API

typedef struct tn_profile tn_profile;

/* Only the library makes these, and may add fields at the end. */
typedef struct {
    const char *name; /* the function without tn_; valid for ever */
    bool backward;    /* the work of differentiating calls of it */
    int64_t calls;
    int64_t nanoseconds; /* of wall time; no two rows count the same moment */
    int64_t bytes;       /* of the operands and results of the kernels that ran */
} tn_profile_row;

/* Starts profiling this thread. Room for `trace_events` events of 40 bytes is taken now; later
 * events still count in the rows. TN_ERROR_STATE if it is on already. */
tn_status tn_profile_start(size_t trace_events);

/* The same, but the times are those that the model of tn_predict_scaling gives for that many cores.
 * Until the stop, this thread runs every task itself. */
tn_status tn_profile_start_predicting(size_t trace_events, int cores);

/* Stops, and returns what was measured. The caller frees it. TN_ERROR_STATE if it was off. */
tn_profile *tn_profile_stop(void);

/* The rows, the longest time first, which live as long as the profile. An index past the count is
 * TN_ERROR_RANGE. */
size_t tn_profile_row_count(const tn_profile *profile);
const tn_profile_row *tn_profile_row_at(const tn_profile *profile, size_t index);

/* Writes the rows as a table. */
tn_status tn_profile_fprint(FILE *stream, const tn_profile *profile);

/* Writes the events as a Chrome trace, which Perfetto opens. Inside a composite or a backward step
 * it shows the ops that those are made of. */
tn_status tn_profile_write_trace(FILE *stream, const tn_profile *profile);

/* NULL is allowed. */
void tn_profile_free(tn_profile *profile);

TN_END_API

#endif
