/* Reducing rows by segment id: the one mechanism of the segment ops and scatter_add. */
#ifndef RUNTIME_ENGINES_SEGMENTS_SEGMENTS_H
#define RUNTIME_ENGINES_SEGMENTS_SEGMENTS_H

#include "runtime/core/dispatch.h"

typedef struct {
    tn_tensor *data;
    int first_axis, last_axis; /* [first, last) number the rows, and are one axis in the result */
    const tn_tensor *ids;      /* contiguous i64 below the result's rows; a negative one drops */
    bool sorted;               /* whether they ascend and none is negative */
    const tn_tensor *picks;    /* contiguous i64: the row that goes with each id; or NULL */
    segment_scaling scaling;
    const void *empty;      /* in the computing dtype; NULL to reduce onto what the result holds */
    bool empty_is_identity; /* so that nothing need tell an empty segment from the others */
} segment_job;

/* Runs the reducer in the slot of the call's row. The thread count changes no bit. */
tn_status reduce_segments(const op_call *call, const segment_job *job, tn_tensor *result);

#endif
