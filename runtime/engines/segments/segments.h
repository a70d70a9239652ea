/* Reducing the rows that share an id: the one mechanism of the segment ops and scatter_add. For a
 * sum, it is np.add.at(result, ids, data[picks]). */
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
    /* What the reductions start from, in the result's shape and dtype. It may be the result. */
    const tn_tensor *initial;
    const void *empty;      /* without that: an empty segment's element, in the computing dtype */
    bool empty_is_identity; /* so that nothing need tell an empty segment from the others */
} segment_job;

/* Runs the reducer in the slot of the call's row. The thread count changes no bit. */
tn_status reduce_segments(const op_call *call, const segment_job *job, tn_tensor *result);

/* How many rows ahead a kernel should prefetch, in a source of so many bytes. */
size_t prefetch_distance(int64_t source_bytes, int64_t row_bytes);

#endif
