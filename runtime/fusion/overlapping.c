/* A nest that ends in a write. It may read its destination at other places than the one that it is
 * writing, as a stencil does, and must then see the old values. */
#include <stdlib.h>
#include <string.h>

#include "runtime/base/pool.h"
#include "runtime/core/overlap.h"
#include "runtime/engines/move.h"
#include "runtime/fusion/pass.h"

enum { HELD_BLOCKS = 3, LEAST_BLOCKS_PER_TASK = 8 };

/* How many elements away from the one being written the nest may read its destination: 0 if nowhere
 * else, and INT64_MAX if the distance varies. */
static int64_t reach_of(nest *loops, const port *out) {
    int64_t reach = 0;
    for (const port *in = loops->ports; in < out; in++) {
        if (in->role != PORT_INPUT || !may_overlap(in->tensor, out->tensor)) continue;
        loops->is_in_place = true;
        if (in->tensor->base != out->tensor->base ||
            memcmp(in->strides, out->strides, sizeof in->strides) != 0)
            return INT64_MAX;
        reach = most(reach, llabs(in->tensor->offset - out->tensor->offset));
    }
    return reach;
}

static bool write_through_copy(pass *p, port *out) {
    thread_state *thread = p->evaluation->graph->thread;
    tn_tensor *copy = tensor_new(thread, out->tensor->dtype, &out->tensor->shape, out->node->name);
    if (!copy) return false;
    const nest *loops = p->first;
    for (int64_t axis = loops->rank - 1, stride = 1; axis >= 0; stride *= loops->dims[axis--])
        out->strides[axis] = stride;
    out->data = copy->data;
    const bool done = run_pass(p);
    if (done) convert_tensor(out->tensor, copy);
    tensor_drop(thread, copy);
    return done;
}

/* Where a block reads only its neighbours, it goes into a buffer, and on to the destination once
 * the next has been computed, while both are in cache. A task's first and last blocks are read by
 * its neighbours, so whichever of two tasks ends later writes the blocks on their border. */
typedef struct {
    pass *pass;
    nest copying; /* from a block buffer to the destination */
    port ends[2];
    nest_value values[2];
    operation copy;
    size_t buffer_bytes;
    char *buffers;                   /* HELD_BLOCKS for each task */
    atomic_bool *has_one_side_ended; /* for the border before each task */
} lagging_write;

/* Each task has two blocks at least, so that no block lies on two borders. */
static int64_t first_block(const pass *p, int64_t task) { return p->blocks * task / p->tasks; }

static char *buffer_of(const lagging_write *w, int64_t task, int64_t block) {
    const int64_t own = block - first_block(w->pass, task);
    return w->buffers + (size_t)(task * HELD_BLOCKS + (own ? 1 + own % 2 : 0)) * w->buffer_bytes;
}

static void run_on_block(const lagging_write *w, const nest *loops, int64_t task, int64_t block,
                         char *workspace) {
    const region part = block_of(w->pass, loops, block, buffer_of(w, task, block));
    run_region(loops, &part, workspace, (reduction_phase){0});
}

/* Each of the two tasks beside the border before `task` calls this as it ends. The later one copies
 * out the blocks on both sides. */
static void finish_border(const lagging_write *w, int64_t task, char *workspace) {
    const pass *p = w->pass;
    const bool is_inner = task > 0 && task < p->tasks;
    if (is_inner && !atomic_exchange(&w->has_one_side_ended[task], true)) return;
    const int64_t first = first_block(p, task);
    if (task > 0) run_on_block(w, &w->copying, task - 1, first - 1, workspace);
    if (task < p->tasks) run_on_block(w, &w->copying, task, first, workspace);
}

static void compute_blocks(void *context, int64_t task, int worker) {
    const lagging_write *w = context;
    const pass *p = w->pass;
    char *workspace = workspace_for(p, worker);
    prepare_workspace(&w->copying, workspace);
    const int64_t first = first_block(p, task);
    for (int64_t block = first; block < first_block(p, task + 1); block++) {
        run_on_block(w, p->first, task, block, workspace);
        if (block - 1 > first) run_on_block(w, &w->copying, task, block - 1, workspace);
    }
    finish_border(w, task, workspace);
    finish_border(w, task + 1, workspace);
}

/* `out` becomes a block buffer, and `destination` is what it was. */
static bool compile_lagging_write(lagging_write *w, port *out) {
    pass *p = w->pass;
    nest *loops = p->first;
    const region largest = block_of(p, loops, 0, NULL);
    const staging as_is = staging_as_is(out->tensor->dtype);
    w->ends[1] = (port){.role = PORT_OUTPUT, .staging = as_is, .data = out->tensor->data};
    memcpy(w->ends[1].strides, out->strides, sizeof out->strides);
    out->is_block_buffer = true;
    if (!place_outputs(p, loops) || !compile_nest(p, loops, largest.extents)) return false;
    w->buffer_bytes = loops->workspace_offset;
    w->ends[0] = (port){
        .role = PORT_INPUT, .staging = as_is, .needs_vectors = true, .is_block_buffer = true};
    memcpy(w->ends[0].strides, out->strides, sizeof out->strides);
    for (int k = 0; k < 2; k++) w->values[k] = (nest_value){.port = k, .size = as_is.staged_size};
    w->copy = (operation){.kernel = copy_slots[as_is.stored].run, .count = 1, .out = 1};
    w->copying = (nest){.rank = loops->rank,
                        .cost = 1,
                        .port_count = 2,
                        .value_count = 2,
                        .operation_count = 1,
                        .ports = w->ends,
                        .values = w->values,
                        .operations = &w->copy,
                        .next_to_run = p->end};
    memcpy(w->copying.dims, loops->dims, sizeof loops->dims);
    return compile_nest(p, &w->copying, largest.extents);
}

static bool write_with_lag(pass *p, port *out, int64_t reach) {
    thread_state *thread = p->evaluation->graph->thread;
    atomic_bool has_one_side_ended[2 * TN_MAX_THREADS];
    lagging_write w = {.pass = p, .has_one_side_ended = has_one_side_ended};
    const int64_t least_block = divide_up(reach, llabs(out->strides[p->axis]));
    if (!compile_lagging_write(&w, out)) return false;
    p->block = most(least(p->block, p->size / (2 * (int64_t)p->workers)), least_block);
    share_evenly(p, least_block);
    const bool is_long = p->workers > 1 && p->blocks >= 2L * LEAST_BLOCKS_PER_TASK * p->workers;
    p->tasks = least((int64_t)p->workers << is_long, p->blocks / 2);
    p->workers = (int)least(p->workers, p->tasks);
    for (int64_t task = 0; task < p->tasks; task++) atomic_init(&has_one_side_ended[task], false);
    if (!allocate_workspaces(p)) return false;
    w.buffers = memory_allocate_array(thread, (size_t)p->tasks * HELD_BLOCKS, w.buffer_bytes,
                                      out->node->name);
    if (w.buffers) pool_run(p->workers, p->tasks, compute_blocks, &w);
    out->is_block_buffer = false;
    memory_free(thread, w.buffers);
    memory_free(thread, p->workspaces);
    return w.buffers;
}

/* Whether blocks lie apart in memory, and are as long as the nest reaches. */
static bool reads_only_neighbours(const pass *p, const port *out, int64_t reach) {
    int64_t span = 0;
    for (int axis = 0; axis < p->first->rank; axis++)
        span += axis == p->axis ? 0 : (p->first->dims[axis] - 1) * llabs(out->strides[axis]);
    const int64_t stride = llabs(out->strides[p->axis]);
    return span < stride && reach <= p->block * stride && p->blocks >= LEAST_BLOCKS_PER_TASK;
}

bool run_write_pass(pass *p) {
    nest *loops = p->first;
    port *out = &loops->ports[loops->port_count - 1];
    const int64_t reach = reach_of(loops, out);
    if (!reach) return run_pass(p);
    loops->is_in_place = false;
    const nest unmerged = *loops;
    cut_into_blocks(p);
    if (reads_only_neighbours(p, out, reach)) return write_with_lag(p, out, reach);
    *loops = unmerged;
    p->block = 0;
    return write_through_copy(p, out);
}
