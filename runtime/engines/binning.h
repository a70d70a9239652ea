/* The engine of bin counts. Its tensors are contiguous, and not empty. */
#ifndef RUNTIME_ENGINES_BINNING_H
#define RUNTIME_ENGINES_BINNING_H

#include "runtime/core/dispatch.h"

enum { FEW_BINS = 2048 }; /* COUNT_TABLES tables of these stay in L1 */

/* The largest id; or -1 after an error, which a negative one is. */
int64_t largest_id(const char *function, const tn_tensor *ids);

/* What becomes of ids that have no bin. */
typedef enum {
    NO_STRAYS,
    DROP_STRAYS,
    FLAG_STRAYS /* for FEW_BINS + 1 counts, of which the last is 0 only if there are none */
} stray_ids;

/* Counts the ids into `result`, or sums their weights unless those are NULL. */
tn_status fill_bins(const op_call *call, const tn_tensor *ids, const tn_tensor *weights,
                    stray_ids strays, tn_tensor *result);

#endif
