/* A gather or scatter along one axis. Where the axes before it hold many small slices, these are
 * joined end to end in groups, with the indices repeated and shifted for each. */
#ifndef RUNTIME_ENGINES_GATHER_BATCHES_H
#define RUNTIME_ENGINES_GATHER_BATCHES_H

#include "runtime/core/dispatch.h"

typedef struct {
    tn_tensor *source, *result, *indices;
    int axis;
    int64_t size, inner; /* of the indexed axis, and of those after it */
    unsigned refused;    /* the INDEX_ bits that a gather has yet to look for */
    bool sorted, joined; /* the second: its slices are groups */
} indexing;

/* For an op whose first operand has the indexed axis. The indices are left NULL. */
indexing plan_indexing(const op_call *call, tn_tensor *source, tn_tensor *result, int axis);

/* For `count` indices. */
bool is_worth_joining(const indexing *job, int64_t count);

/* Calls `run` on the whole groups, and then on the rest. The indices are contiguous i64 in range.
 */
tn_status run_joined(const op_call *call, const indexing *job,
                     tn_status (*run)(const op_call *call, const indexing *part));

#endif
