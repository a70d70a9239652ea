/* How a correlation is cut into tasks, whichever method then works on its blocks. */
#ifndef RUNTIME_ENGINES_CORRELATION_PLAN_H
#define RUNTIME_ENGINES_CORRELATION_PLAN_H

#include "runtime/base/dtype.h"
#include "runtime/engines/correlation/patches.h"

/* Tasks divide the output channels at multiples of this: whole panels on any ISA. */
enum { PART_STEP = 64 };

typedef struct correlation_plan correlation_plan;

/* One block of windows, for output channels [first, end). */
typedef struct {
    window_block block;
    int64_t first, end;
    char *sums;      /* where the weights' gradient goes */
    bool accumulate; /* add to those sums */
    char *scratch;
} block_job;

struct correlation_plan {
    const correlation *c;
    bool for_weights;
    void (*work)(const correlation_plan *p, const block_job *job);
    void *context;        /* of `work` */
    int64_t most_windows; /* in a block */
    size_t scratch_bytes; /* that `work` needs, in whole cache lines */

    /* run_plan fills in the rest. */
    patch_layout layout;
    int64_t depth; /* rows of the weights */
    int64_t runs, parts, part_channels;
    ptrdiff_t *window_offsets, *y_offsets, *tap_offsets, *weight_offsets;
    char *later_sums; /* of the runs after the first, whose own are the weights */
    char *scratch;
};

tn_status run_plan(thread_state *thread, correlation_plan *p, const char *function);

static inline char *shifted(const correlation *c, const void *data, int64_t elements) {
    return (char *)data + elements * (int64_t)dtype_size(c->dtype);
}

#endif
