/* tn_scatter_add for contiguous operands, whose rows are long or single floats. It copies the first
 * operand a block at a time, and adds the updates to each block while it is in the cache. */
#ifndef RUNTIME_ENGINES_SCATTER_ROWS_H
#define RUNTIME_ENGINES_SCATTER_ROWS_H

#include "runtime/engines/gather_batches.h"

/* `x` is NULL for zeros, and the job's indices are contiguous i64 in range. `done` stays false if
 * the operands do not suit, or if an index repeats so often that a plain sum would drift. */
tn_status try_scatter_rows(const op_call *call, const indexing *job, const tn_tensor *x,
                           bool *done);

#endif
