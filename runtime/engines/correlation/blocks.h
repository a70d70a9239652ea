/* How a correlation is cut into tasks, whichever method then does the work. Its windows come in
 * blocks, and the work on a block in slices, which are parts of the channels or of the weights'
 * rows.
 *
 * Slices never affect the order of additions, so they may follow the thread count. For the weights'
 * gradient, a task takes a run of blocks with sums of its own, and those merge in order; so there
 * the blocks and runs follow from the shapes alone. */
#ifndef RUNTIME_ENGINES_CORRELATION_BLOCKS_H
#define RUNTIME_ENGINES_CORRELATION_BLOCKS_H

#include "runtime/engines/correlation/correlation.h"

typedef struct {
    int64_t block, slice;
    char *sums;      /* where the weights' gradient goes */
    bool accumulate; /* add to those sums; otherwise they are undefined */
    char *scratch;   /* starts as the worker left it */
    int worker;
} block_task;

typedef struct {
    const correlation *c;
    void (*work)(const void *context, const block_task *task);
    const void *context;
    int workers;
    int64_t blocks, slices;
    size_t scratch_bytes;
    void *sums; /* NULL going forward */
    int64_t sum_count;
} block_plan;

/* The workers that a correlation deserves. */
int correlation_workers(const correlation *c);

/* Into how many parts each of `items` must be cut for the workers to get even shares. */
int64_t parts_for_workers(int64_t items, int workers);

/* The runs of blocks that have sums of their own. The other fields are set. */
int64_t count_runs(const block_plan *p);

static inline int64_t slices_wanted(const block_plan *p) {
    return parts_for_workers(count_runs(p), p->workers);
}

tn_status run_blocks(thread_state *thread, const block_plan *p, const char *function);

/* One of `parts` nearly equal shares of `count`. */
interval share_of(int64_t count, int64_t parts, int64_t index);

/* The same for channels, in whole panels. Fewer than a panel at the end go with the one before.
 * Shares are whole steps where that leaves them as even, since the widest tiles are that wide. */
enum { CHANNEL_STEP = 64 };
interval channel_share(int64_t channels, int64_t parts, int64_t index);

static inline int64_t most_shares(int64_t channels) { return most(channels / WEIGHT_PANEL, 1); }

/* Hands finished pixels, counted through the batch, to the epilogue if there is one. */
void finish_pixels(const correlation *c, interval pixels, interval channels, int worker);

static inline int64_t window_count(const correlation *c) {
    return c->images * c->down.count * c->across.count;
}

static inline int64_t weight_rows(const correlation *c) {
    return c->down.taps * c->across.taps * (c->inputs / c->groups);
}

static inline char *shifted(const correlation *c, const void *data, int64_t elements) {
    return (char *)data + elements * (int64_t)dtype_size(c->dtype);
}

/* The strides of the weights, as a matrix that may lie in panels. */
static inline ptrdiff_t weight_row_stride(const correlation *c) {
    return c->is_packed ? WEIGHT_PANEL : c->outputs;
}
static inline ptrdiff_t weight_panel_stride(const correlation *c) {
    return c->is_packed ? weight_rows(c) * WEIGHT_PANEL : 0;
}

#endif
