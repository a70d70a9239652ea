/* Tiles, and the blocks and tasks of reductions, follow from shapes alone. So the thread count
 * changes no bit. */
#include "runtime/fusion/pass.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"

enum {
    MOST_TASKS = 256,
    MERGED_TOGETHER = 8, /* tasks' states, in the first of two rounds */
    TASKS_PER_WORKER = 8,
    LONG_AXIS = 32,
    WHOLE_CHUNKS = 128 /* on any ISA */
};

static int64_t kept_count(const nest *loops) {
    int64_t count = 1;
    for (int axis = 0; axis < loops->rank; axis++)
        count *= has_axis(loops->reduced, axis) ? 1 : loops->dims[axis];
    return count;
}

axis_set cuttable_axes(const nest *loops) {
    const axis_set all = ((axis_set)1 << loops->rank) - 1;
    return kept_count(loops) <= tuned_fused_most_shared_outputs ? all : all & ~loops->reduced;
}

static bool is_single(const pass *p) { return p->first->next_to_run == p->end; }

/* Storage */

/* An operand whose storage the nest's only output can take over, or NULL. Nothing else holds it,
 * and each element is read before its place is written. */
static tn_tensor *reusable_input(const nest *loops, const port *out) {
    for (const port *p = loops->ports; p < loops->ports + loops->port_count; p++)
        if (p != out && (p->role == PORT_OUTPUT || p->role == PORT_REDUCED)) return NULL;
    for (const port *p = loops->ports; !loops->has_survivor && p < loops->ports + loops->port_count;
         p++) {
        tn_tensor *x = p->tensor;
        if (p->role != PORT_INPUT || x->dtype != out->tensor->dtype ||
            x->count != out->tensor->count)
            continue;
        const storage *own = &x->base->storage;
        if (x->contiguous && x->base->count == x->count && x->references == (size_t)p->uses &&
            (x->base == x || has_one_reference(x->base)) && !own->borrowed && !own->call)
            return own->elements ? own->elements : x->base;
    }
    return NULL;
}

bool place_outputs(const pass *p, nest *loops) {
    for (port *own = loops->ports; own < loops->ports + loops->port_count; own++) {
        if (own->is_block_buffer || own->role == PORT_TERMS || own->data) continue;
        if (own->written_by) {
            own->data = own->written_by->data;
        } else if (own->role == PORT_INPUT || own->node->kind == NODE_WRITE) {
            own->data = own->tensor->data;
        } else {
            tn_tensor *spare =
                is_single(p) && own->node->kind == NODE_MAP ? reusable_input(loops, own) : NULL;
            own->elements = spare ? tensor_retain(spare)
                                  : tensor_new(p->evaluation->graph->thread, own->tensor->dtype,
                                               &own->tensor->shape, own->node->name);
            if (!own->elements) return false;
            own->data = own->elements->data;
            loops->is_in_place |= spare != NULL;
        }
    }
    return true;
}

/* Puts the tile's axes innermost, so that the nest writes in order. A merged axis continues the one
 * after it. */
static void lay_out_block_buffer(pass *p, const nest *loops, port *out, const int64_t *extents) {
    const axis_set skipped = out->role == PORT_REDUCED ? loops->reduced : 0;
    int64_t stride = 1;
    for (int turn = -2; turn < loops->rank; turn++) {
        const int axis = turn == -2   ? loops->columns_axis
                         : turn == -1 ? loops->rows_axis
                                      : loops->rank - 1 - turn;
        if (has_axis(skipped, axis) ||
            (turn >= 0 && (axis == loops->columns_axis || axis == loops->rows_axis)))
            continue;
        out->strides[axis] = stride;
        stride *= extents[axis];
    }
    for (int axis = loops->rank - 2; axis >= 0; axis--)
        if (loops->dims[axis] == 1)
            out->strides[axis] = out->strides[axis + 1] * loops->unmerged_dims[axis + 1];
    out->block_offset = p->workspace_bytes;
    p->workspace_bytes +=
        (size_t)round_up(stride * (int64_t)dtype_size(out->staging.stored), LINE_BYTES);
}

static void follow_block_buffers(nest *loops) {
    for (port *in = loops->ports; in < loops->ports + loops->port_count; in++) {
        if (!in->written_by || !in->written_by->is_block_buffer) continue;
        in->is_block_buffer = true;
        in->block_offset = in->written_by->block_offset;
        for (int axis = 0; axis < loops->rank; axis++)
            in->strides[axis] = in->written_axes[axis] == NONE
                                    ? 0
                                    : in->written_by->strides[in->written_axes[axis]];
    }
}

/* Blocks */

/* The outermost axis that gives enough tasks, or else the longest. */
static int axis_of_nest(const nest *loops) {
    const axis_set allowed = cuttable_axes(loops);
    int longest = loops->rank;
    for (int axis = 0; axis < loops->rank; axis++) {
        if (!has_axis(allowed, axis)) continue;
        if (loops->dims[axis] >= LONG_AXIS) return axis;
        if (loops->dims[axis] > loops->dims[longest]) longest = axis;
    }
    return longest;
}

static int longest_axis(const nest *loops, axis_set allowed) {
    int longest = __builtin_ctz(allowed);
    for (int axis = longest; axis < loops->rank; axis++)
        if (has_axis(allowed, axis) && loops->dims[axis] > loops->dims[longest]) longest = axis;
    return longest;
}

/* The bytes that the pass touches for each step along its axis. `is_across` is set if that axis is
 * the contiguous one of a large operand, of whose cache lines short blocks would use only part. */
static int64_t bytes_per_step(const pass *p, bool *is_across) {
    int64_t bytes = 0;
    for (const nest *loops = p->first; loops != p->end; loops = loops->next_to_run) {
        for (const port *own = loops->ports; own < loops->ports + loops->port_count; own++) {
            if (own->written_by || !own->strides[p->axis]) continue;
            int64_t elements = 1;
            for (int axis = 0; axis < loops->rank; axis++)
                elements *= axis != p->axis && own->strides[axis] ? loops->dims[axis] : 1;
            bytes += elements * (int64_t)dtype_size(own->staging.stored);
            *is_across |= llabs(own->strides[p->axis]) == 1 && elements * p->size == loops->count &&
                          loops->count >= p->first->count;
        }
    }
    return bytes;
}

void cut_into_blocks(pass *p) {
    if (is_single(p)) merge_axes(p->first, 0);
    p->axis = is_single(p) ? axis_of_nest(p->first) : longest_axis(p->first, p->axes);
    p->size = p->first->dims[p->axis];
    double work = 0;
    bool shares_reductions = false;
    for (const nest *loops = p->first; loops != p->end; loops = loops->next_to_run) {
        work += (double)loops->count * loops->cost;
        shares_reductions |= has_axis(loops->reduced, p->axis);
    }
    const int64_t most_tasks = shares_reductions ? MOST_TASKS / 2 : MOST_TASKS;
    const double shares = work / (double)fused_task_work;
    const int64_t tasks = shares >= (double)most_tasks ? most_tasks : most((int64_t)shares, 1);
    bool is_across = false;
    const int64_t bytes = bytes_per_step(p, &is_across);
    p->block = divide_up(p->size, tasks);
    if (!is_single(p))
        p->block = least(p->block, most((int64_t)fused_block_bytes / most(bytes, 1), 1));
    const int64_t step = is_across || p->block >= WHOLE_CHUNKS ? WHOLE_CHUNKS
                         : p->block >= 16                      ? 16
                                                               : 1;
    p->block = least(round_up(p->block, step), p->size);
    p->step = is_across ? WHOLE_CHUNKS : 1;
    p->parts = 1;
    p->blocks = divide_up(p->size, p->block);
    p->blocks_per_task = divide_up(p->blocks, tasks);
    p->tasks = divide_up(p->blocks, p->blocks_per_task);
    p->workers = pool_workers(work);
}

void share_evenly(pass *p, int64_t least_block) {
    if (p->workers == 1) return;
    const int64_t even = round_up(pool_task_items(p->size, p->workers, p->block), p->step);
    p->block = least(p->block, most(even, least_block));
    p->tasks = p->blocks = divide_up(p->size, p->block);
    p->blocks_per_task = 1;
}

/* Blocks that cannot get shorter are cut along the next axis, unless that is the last. */
static void cut_into_parts(pass *p) {
    const nest *loops = p->first;
    for (p->inner_axis = p->axis + 1; p->inner_axis < loops->rank - 1; p->inner_axis++) {
        if (loops->dims[p->inner_axis] == 1) continue;
        p->parts = least(divide_up((int64_t)TASKS_PER_WORKER * p->workers, p->tasks),
                         loops->dims[p->inner_axis]);
        return;
    }
}

region block_of(const pass *p, const nest *loops, int64_t block, char *buffers) {
    region part = {.buffers = buffers};
    memcpy(part.extents, loops->dims, sizeof part.extents);
    part.first[p->axis] = block * p->block;
    part.extents[p->axis] = least(p->block, p->size - block * p->block);
    return part;
}

/* Running */

bool compile_nest(pass *p, nest *loops, const int64_t *extents) {
    choose_tiling(loops, extents);
    for (port *out = loops->ports; out < loops->ports + loops->port_count; out++)
        if (out->is_block_buffer && out->role != PORT_INPUT)
            lay_out_block_buffer(p, loops, out, extents);
    if (!assemble_nest(p->evaluation, loops)) return false;
    loops->workspace_offset = p->workspace_bytes;
    p->workspace_bytes += loops->workspace_bytes;
    if (!has_axis(loops->reduced, p->axis)) return true;
    size_t tiles = 1;
    for (int depth = 0; depth < loops->kept_loops; depth++) {
        const int axis = loops->order[depth];
        tiles *= (size_t)divide_up(extents[axis], tile_step(loops, axis));
    }
    loops->shared_state_offset = p->state_bytes;
    p->state_bytes += tiles * loops->state_bytes;
    return true;
}

static void prepare_nests(const pass *p, char *workspace) {
    for (const nest *loops = p->first; loops != p->end; loops = loops->next_to_run)
        prepare_workspace(loops, workspace);
}

bool allocate_workspaces(pass *p) {
    const size_t workspaces = (size_t)p->workers * p->workspace_bytes;
    p->workspaces = memory_allocate(p->evaluation->graph->thread,
                                    workspaces + (size_t)p->tasks * p->state_bytes,
                                    p->first->last_member->name);
    if (!p->workspaces) return false;
    p->states = p->workspaces + workspaces;
    prepare_nests(p, p->workspaces);
    return true;
}

char *workspace_for(const pass *p, int worker) {
    char *workspace = p->workspaces + (size_t)worker * p->workspace_bytes;
    if (worker) prepare_nests(p, workspace);
    return workspace;
}

static void narrow_to_part(const pass *p, region *block, int64_t part) {
    const int64_t size = block->extents[p->inner_axis];
    block->first[p->inner_axis] = size * part / p->parts;
    block->extents[p->inner_axis] = size * (part + 1) / p->parts - block->first[p->inner_axis];
}

static void run_task(void *context, int64_t task, int worker) {
    const pass *p = context;
    char *workspace = workspace_for(p, worker);
    const int64_t which = task % p->parts;
    task /= p->parts;
    const int64_t first = task * p->blocks_per_task;
    for (int64_t block = first; block < least(first + p->blocks_per_task, p->blocks); block++) {
        for (const nest *loops = p->first; loops != p->end; loops = loops->next_to_run) {
            region part = block_of(p, loops, block, workspace);
            if (p->parts > 1) narrow_to_part(p, &part, which);
            reduction_phase phase = {.starts = true, .finishes = true};
            if (has_axis(loops->reduced, p->axis))
                phase = (reduction_phase){.shared = p->states + (size_t)task * p->state_bytes +
                                                    loops->shared_state_offset,
                                          .starts = block == first};
            run_region(loops, &part, workspace, phase);
        }
    }
}

/* `phase.shared` is the first task's state, of all nests. */
static void merge_states(const pass *p, char *workspace, reduction_phase phase) {
    for (const nest *loops = p->first; loops != p->end; loops = loops->next_to_run) {
        if (!has_axis(loops->reduced, p->axis)) continue;
        const region part = block_of(p, loops, 0, workspace);
        reduction_phase own = phase;
        own.shared += loops->shared_state_offset;
        run_region(loops, &part, workspace, own);
    }
}

static void merge_group(void *context, int64_t group, int worker) {
    const pass *p = context;
    const int64_t first = group * MERGED_TOGETHER;
    merge_states(p, workspace_for(p, worker),
                 (reduction_phase){.shared = p->states + (size_t)first * p->state_bytes,
                                   .merges = least(MERGED_TOGETHER, p->tasks - first),
                                   .merge_step = p->state_bytes});
}

/* Large states first merge in groups, which threads can share. */
static void merge_tasks(pass *p) {
    const double work = (double)p->tasks * (double)p->state_bytes / 4;
    const int64_t together = work > WORK_PER_THREAD ? MERGED_TOGETHER : 1;
    const int64_t groups = divide_up(p->tasks, together);
    if (together > 1) pool_run((int)least(pool_workers(work), p->workers), groups, merge_group, p);
    merge_states(p, p->workspaces,
                 (reduction_phase){.shared = p->states,
                                   .finishes = true,
                                   .merges = groups,
                                   .merge_step = (size_t)together * p->state_bytes});
}

bool run_pass(pass *p) {
    if (!p->block) cut_into_blocks(p);
    for (nest *loops = p->first; loops != p->end; loops = loops->next_to_run) {
        follow_block_buffers(loops);
        if (!is_single(p)) merge_axes(loops, (axis_set)3 << p->axis >> 1);
        if (!place_outputs(p, loops) ||
            !compile_nest(p, loops, block_of(p, loops, 0, NULL).extents))
            return false;
    }
    if (is_single(p) && !p->first->reduces) {
        share_evenly(p, 1);
        if (p->workers > 1 && p->block == 1) cut_into_parts(p);
    }
    p->workers = (int)least(p->workers, p->tasks * p->parts);
    if (!allocate_workspaces(p)) return false;
    pool_run(p->workers, p->tasks * p->parts, run_task, p);
    if (p->state_bytes) merge_tasks(p);
    memory_free(p->evaluation->graph->thread, p->workspaces);
    return true;
}
