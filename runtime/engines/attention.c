/* A group is one head of keys and values, with the query heads that share it. A task takes a block
 * of a group's rows. Where that leaves too few tasks, the forward pass also splits the keys, and
 * merges partial softmaxes. Going backward, a task takes all the rows of a group, since they add
 * into the same gradients; or with few groups a share of them, with sums of its own. */
#include "runtime/engines/attention.h"

#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/map.h"
#include "runtime/engines/staging.h"

enum { MERGE_ELEMENTS = 1 << 13 };

typedef struct {
    const op_call *call;
    const attention_problem *problem;
    const attention_kernels *kernels;
    const attention_kernel *kernel;
    attention_group sizes; /* without the operands */
    tn_tensor *const *outputs;
    int64_t groups, rows, keys; /* rows and keys: of a group */
    int64_t block_rows, blocks;
    double work;
    bool prefetches;
    size_t lane_bytes;
    char *scratch;
    size_t scratch_bytes; /* of each worker */

    int64_t split_keys, splits; /* forward */
    int64_t task_groups, sets;  /* groups in a task, and such tasks for each block and split */
    char *partials;

    int64_t shares, first_task, wave; /* backward: the tasks that are running or being merged */
    char *sums;                       /* for each of those, or else each worker; then the total */
    size_t sums_bytes;
} attention_job;

static int64_t dim_from_end(const tn_tensor *x, int64_t back) {
    return back > x->shape.rank ? 1 : x->shape.dims[x->shape.rank - back];
}

/* 0 along an axis that broadcasts. */
static int64_t stride_from_end(const tn_tensor *x, int64_t back) {
    return dim_from_end(x, back) == 1 ? 0 : x->strides[x->shape.rank - back];
}

/* A group's part of an operand that has `heads` heads for each head of the keys. */
static head_stack stack_of(const tn_tensor *x, const tn_tensor *keys, int64_t group,
                           int64_t heads) {
    int64_t offset = 0;
    for (int64_t back = 3; back <= keys->shape.rank; back++) {
        const int64_t size = dim_from_end(keys, back);
        offset += group % size * (back == 3 ? heads : 1) * stride_from_end(x, back);
        group /= size;
    }
    return (head_stack){element_at(x, offset), stride_from_end(x, 3), stride_from_end(x, 2),
                        stride_from_end(x, 1)};
}

static matrix head_of(const tn_tensor *x, int64_t group) {
    const head_stack s = stack_of(x, x, group, 1);
    return (matrix){s.data, s.row_stride, s.column_stride};
}

static attention_group group_at(const attention_job *job, int64_t index) {
    const attention_problem *p = job->problem;
    attention_group g = job->sizes;
    const int64_t heads = (int64_t)g.heads;
    g.keys = head_of(p->keys, index);
    g.values = head_of(p->values, index);
    g.queries = stack_of(p->queries, p->keys, index, heads);
    if (p->mask) g.mask = stack_of(p->mask, p->keys, index, heads);
    if (p->gradient) g.gradient = stack_of(p->gradient, p->keys, index, heads);
    const int64_t columns = (int64_t)(p->gradient ? g.depth : g.width);
    g.out = (head_stack){element_at(job->outputs[0], index * job->rows * columns),
                         job->rows / heads * columns, columns, 1};
    return g;
}

static attention_job job_for(const op_call *call, const attention_problem *p,
                             tn_tensor *const *outputs) {
    const int64_t heads = dim_from_end(p->queries, 3) / dim_from_end(p->keys, 3);
    attention_job job = {.call = call,
                         .problem = p,
                         .kernels = &attention_slots[computing_dtype(call->dtype)],
                         .sizes = {.dtype = call->dtype,
                                   .mask_dtype = p->mask ? p->mask->dtype : TN_BOOL,
                                   .heads = (size_t)heads,
                                   .key_count = (size_t)dim_from_end(p->keys, 2),
                                   .depth = (size_t)dim_from_end(p->keys, 1),
                                   .width = (size_t)dim_from_end(p->values, 1),
                                   .scale = p->scale,
                                   .soft_cap = p->soft_cap,
                                   .reach = p->reach,
                                   .window = p->window},
                         .outputs = outputs,
                         .groups = dims_product(&p->keys->shape, 0, p->keys->shape.rank - 2),
                         .rows = heads * dim_from_end(p->queries, 2),
                         .keys = dim_from_end(p->keys, 2),
                         .lane_bytes = dtype_size(computing_dtype(call->dtype))};
    /* Reading a key costs as much as using it for several rows. */
    job.work = (double)job.groups * (double)(job.rows + FEW_QUERIES) *
               (double)least(job.keys, p->window) * (double)(job.sizes.depth + job.sizes.width) *
               call->op->cost / 4;
    const double bytes = (double)(job.rows + job.keys) *
                         (double)(job.sizes.depth + job.sizes.width) *
                         (double)dtype_size(call->dtype);
    job.sizes.exceeds_l2 = (double)job.groups * bytes > 4 * (double)tuned_l2_bytes;
    job.prefetches = heads == 1 && bytes <= (double)tuned_attention_lookahead_bytes &&
                     (double)job.groups * bytes > 2 * (double)tuned_l2_bytes;
    return job;
}

/* Blocks of equal size, in whole strips. */
static void cut_rows(attention_job *job, int64_t most_rows) {
    const int64_t step = most(16, (int64_t)job->kernels->strip_rows);
    job->block_rows = round_up(divide_up(job->rows, divide_up(job->rows, most_rows)), step);
    job->blocks = divide_up(job->rows, job->block_rows);
}

static index_range range_of(int64_t index, int64_t step, int64_t end) {
    return (index_range){(size_t)(index * step), (size_t)least(end, (index + 1) * step)};
}

/* Broadcast views can be of any size. Past this, the allocator refuses and no size overflows. */
static bool is_absurd(const attention_job *job) {
    return (double)job->keys * (double)(job->sizes.depth + job->sizes.width + QUERY_BLOCK) > 0x1p50;
}

static tn_status open_scratch(attention_job *job, int workers, int64_t keys) {
    const int64_t rows = least(job->rows, job->block_rows);
    const int64_t seen = least(keys, job->sizes.window + rows + KEY_BLOCK);
    job->scratch_bytes = is_absurd(job)
                             ? SIZE_MAX
                             : job->kernel->scratch_bytes(&job->sizes, (size_t)rows, (size_t)seen);
    job->scratch = memory_allocate_array(job->call->thread, (size_t)workers, job->scratch_bytes,
                                         job->call->name);
    return job->scratch ? TN_OK : job->call->thread->error;
}

/* What a task should prefetch. */
typedef struct {
    upcoming_rows at[MOST_UPCOMING];
    size_t count;
} upcoming_list;

/* Adds some rows of `x` to the list, if they are contiguous: those of the head at `data`, or of the
 * next head. */
static void list_rows(upcoming_list *list, const tn_tensor *x, const void *data, index_range rows,
                      bool of_next_head) {
    if (stride_from_end(x, 1) != 1) return;
    const uintptr_t size = dtype_size(x->dtype), stride = (uintptr_t)stride_from_end(x, 2) * size;
    const uintptr_t next = of_next_head ? (uintptr_t)stride_from_end(x, 3) * size : 0;
    list->at[list->count++] =
        (upcoming_rows){(uintptr_t)data + next + rows.first * stride, stride, rows.end - rows.first,
                        (size_t)dim_from_end(x, 1) * size};
}

/* A forward task prefetches its own output, and what the next task reads. A group's blocks run from
 * its last to its first. */
static upcoming_list upcoming_forward(const attention_job *job, const attention_task *t) {
    const attention_problem *p = job->problem;
    const attention_group *g = t->group;
    const int64_t block = (int64_t)t->rows.first / job->block_rows;
    const index_range next =
        range_of((block ? block : job->blocks) - 1, job->block_rows, job->rows);
    upcoming_list list = {.count = 0};
    if (block == job->blocks - 1) list_rows(&list, p->values, g->values.data, t->keys, false);
    list_rows(&list, job->outputs[0], g->out.data, t->rows, false);
    list_rows(&list, p->queries, g->queries.data, next, !block);
    if (!block) list_rows(&list, p->keys, g->keys.data, t->keys, true);
    return list;
}

/* The same going backward, where blocks run from the first to the last. */
static upcoming_list upcoming_backward(const attention_job *job, const attention_task *t,
                                       int64_t group) {
    const attention_problem *p = job->problem;
    const attention_group *g = t->group;
    const bool is_last = t->rows.end == (size_t)job->rows;
    const index_range next =
        range_of(is_last ? 0 : (int64_t)t->rows.end / job->block_rows, job->block_rows, job->rows);
    upcoming_list list = {.count = 0};
    list_rows(&list, job->outputs[0], g->out.data, t->rows, false);
    list_rows(&list, p->queries, g->queries.data, next, is_last);
    list_rows(&list, p->gradient, g->gradient.data, next, is_last);
    if (!is_last) return list;
    for (int i = 1; i <= 2; i++)
        list_rows(&list, job->outputs[i], head_of(job->outputs[i], group).data, t->keys, false);
    list_rows(&list, p->keys, g->keys.data, t->keys, true);
    list_rows(&list, p->values, g->values.data, t->keys, true);
    return list;
}

static size_t partial_bytes(const attention_job *job) {
    return partial_elements(job->sizes.width) * job->lane_bytes;
}

/* `index` counts the blocks of all groups, each from its last, which may see the most keys. */
static attention_task forward_task_at(const attention_job *job, const attention_group *g,
                                      int64_t index, int64_t split, int64_t slot) {
    attention_task t = {
        .group = g,
        .rows = range_of(job->blocks - 1 - index % job->blocks, job->block_rows, job->rows),
        .keys = range_of(split, job->split_keys, job->keys),
        .scratch = job->scratch + (size_t)slot * job->scratch_bytes};
    const size_t first_row = (size_t)(index / job->blocks * job->rows) + t.rows.first;
    if (job->partials)
        t.partials = job->partials + (first_row * (size_t)job->splits +
                                      (size_t)split * (t.rows.end - t.rows.first)) *
                                         partial_bytes(job);
    return t;
}

static void forward_task(void *context, int64_t task, int worker) {
    const attention_job *job = context;
    const int64_t index = task % (job->sets * job->blocks),
                  split = task / (job->sets * job->blocks);
    const int64_t first = index / job->blocks * job->task_groups;
    const int64_t count = least(job->task_groups, job->groups - first);
    attention_group groups[MOST_TASKS_TOGETHER];
    attention_task tasks[MOST_TASKS_TOGETHER];
    for (int64_t i = 0; i < count; i++) {
        groups[i] = group_at(job, first + i);
        tasks[i] = forward_task_at(job, &groups[i], (first + i) * job->blocks + index % job->blocks,
                                   split, worker * job->task_groups + i);
    }
    upcoming_list list;
    if (job->prefetches && job->kernel == &job->kernels->forward) {
        list = upcoming_forward(job, tasks);
        tasks[0].upcoming = list.at, tasks[0].upcoming_count = list.count;
    }
    tasks[0].followers = (size_t)count - 1;
    job->kernel->run(tasks);
}

static void merge_task(void *context, int64_t index, int worker) {
    const attention_job *job = context;
    const attention_group g = group_at(job, index / job->blocks);
    const attention_task t = forward_task_at(job, &g, index, 0, worker);
    job->kernels->merge(&t, (size_t)job->splits);
}

static bool has_long_rows(const tn_tensor *x) {
    return dim_from_end(x, 1) >= ATTENTION_PADDING && stride_from_end(x, 1) == 1;
}

/* Splits of the keys change bits, so they follow from the shape alone. */
static void split_keys(attention_job *job) {
    cut_rows(job, QUERY_BLOCK / 2);
    const int64_t blocks = job->groups * job->blocks;
    const double affordable = job->work / (double)blocks / (double)tuned_attention_split_least_work;
    const int64_t wanted = least(tuned_attention_tasks / blocks, job->keys / (4 * KEY_BLOCK));
    const int64_t splits = most(1, affordable < (double)wanted ? (int64_t)affordable : wanted);
    job->split_keys = round_up(divide_up(job->keys, splits), KEY_BLOCK);
    job->splits = divide_up(job->keys, job->split_keys);
}

/* Blocks of rows change no bit. Each stages all its keys, so they shrink only to feed the threads.
 */
static void cut_rows_for(attention_job *job, int workers) {
    const int64_t wanted = workers > 1 ? 4 * (int64_t)workers : 1;
    int64_t rows = QUERY_BLOCK;
    do {
        cut_rows(job, rows);
        rows /= 2;
    } while (rows >= 16 && job->groups * job->blocks * job->splits < wanted);
    /* The heads of a single query see the same blocks of keys, so they too may part. */
    if (job->kernel == &job->kernels->few_queries && job->rows == (int64_t)job->sizes.heads &&
        workers > job->groups * job->splits) {
        job->block_rows = 1;
        job->blocks = job->rows;
    }
}

/* Heads whose keys are interleaved in memory share a task, as long as that leaves all workers
 * busy. */
static void join_groups(attention_job *job, int workers) {
    const tn_tensor *keys = job->problem->keys;
    const bool are_close = job->kernel == &job->kernels->few_queries && job->blocks == 1 &&
                           stride_from_end(keys, 3) < stride_from_end(keys, 2);
    const int64_t heads = dim_from_end(keys, 3);
    const int64_t longest = are_close ? least(heads, MOST_TASKS_TOGETHER) : 1;
    const int64_t fewest = divide_up(job->groups, longest);
    const int64_t step = job->splits % workers ? workers : 1;
    job->task_groups = divide_up(
        job->groups, fewest * job->splits < 4 * (int64_t)workers ? round_up(fewest, step) : fewest);
    job->sets = divide_up(job->groups, job->task_groups);
}

tn_status attend(const op_call *call, const attention_problem *p, tn_tensor *result) {
    attention_job job = job_for(call, p, &result);
    const bool is_few =
        job.rows <= FEW_QUERIES && has_long_rows(p->keys) && has_long_rows(p->values);
    job.kernel = is_few ? &job.kernels->few_queries : &job.kernels->forward;
    split_keys(&job);
    cut_rows_for(&job, pool_workers(job.work));
    join_groups(&job, pool_workers(job.work));
    const int64_t blocks = job.groups * job.blocks, tasks = job.sets * job.blocks * job.splits;
    const int workers = (int)least(tasks, pool_workers(job.work));
    if (open_scratch(&job, workers * (int)job.task_groups, job.split_keys))
        return call->thread->error;
    const int64_t partial_rows = job.groups * job.rows * job.splits;
    if (job.splits > 1)
        job.partials = memory_allocate_array(call->thread, (size_t)partial_rows,
                                             partial_bytes(&job), call->name);
    const bool is_ready = job.splits == 1 || job.partials;
    if (is_ready) pool_run(workers, tasks, forward_task, &job);
    if (job.partials)
        pool_run((int)least(workers, pool_workers((double)result->count * (double)job.splits)),
                 blocks, merge_task, &job);
    memory_free(call->thread, job.partials);
    memory_free(call->thread, job.scratch);
    return is_ready ? TN_OK : call->thread->error;
}

/* The padded sums for the keys (0) or the values (1). */
static matrix sums_at(const attention_job *job, int64_t slot, int which) {
    const size_t depth = padded_row(job->sizes.depth), width = padded_row(job->sizes.width);
    const size_t offset = which ? (size_t)job->keys * depth * job->lane_bytes : 0;
    return (matrix){job->sums + (size_t)slot * job->sums_bytes + offset,
                    (ptrdiff_t)(which ? width : depth), 1};
}

static void write_sums(const attention_job *job, int64_t slot, int64_t group, index_range keys) {
    const staging how = staging_out(job->sizes.dtype);
    for (int which = 0; which < 2; which++) {
        const size_t columns = which ? job->sizes.width : job->sizes.depth;
        const matrix to =
            submatrix((matrix){job->outputs[1 + which]->data, (ptrdiff_t)columns, 1},
                      group * job->keys + (int64_t)keys.first, 0, dtype_size(how.stored));
        const matrix from =
            submatrix(sums_at(job, slot, which), (int64_t)keys.first, 0, job->lane_bytes);
        stage_out(&how, &to, &from, keys.end - keys.first, columns);
    }
}

/* Shares take their blocks to and fro, so that causal ones get equal work. */
static void backward_task(void *context, int64_t task, int worker) {
    const attention_job *job = context;
    const int64_t slot = job->shares > 1 ? task : worker;
    const int64_t group = (job->first_task + task) / job->shares;
    const int64_t share = (job->first_task + task) % job->shares;
    const attention_group g = group_at(job, group);
    attention_task t = {.group = &g,
                        .keys = {0, g.key_count},
                        .key_gradient = sums_at(job, slot, 0).data,
                        .value_gradient = sums_at(job, slot, 1).data,
                        .scratch = job->scratch + (size_t)worker * job->scratch_bytes};
    memset(t.key_gradient, 0, job->sums_bytes);
    for (int64_t turn = 0; turn * job->shares < job->blocks; turn++) {
        const int64_t block = turn * job->shares + (turn % 2 ? job->shares - 1 - share : share);
        if (block >= job->blocks) break;
        t.rows = range_of(block, job->block_rows, job->rows);
        upcoming_list list;
        if (job->prefetches && job->shares == 1) {
            list = upcoming_backward(job, &t, group);
            t.upcoming = list.at, t.upcoming_count = list.count;
        }
        job->kernel->run(&t);
    }
    if (job->shares == 1) write_sums(job, slot, group, t.keys);
}

static int64_t merged_keys(const attention_job *job) {
    return divide_up(MERGE_ELEMENTS, (int64_t)(job->sizes.depth + job->sizes.width));
}

/* Adds the sums of a wave to the total, whose slot follows theirs, in the order of the tasks. */
static void add_shares_task(void *context, int64_t task, int worker) {
    (void)worker;
    const attention_job *job = context;
    const index_range keys = range_of(task, merged_keys(job), job->keys);
    map_kernel *add = map_kernel_of(&op_table[OP_add], computing_dtype(job->sizes.dtype));
    const int64_t total_slot = job->wave;
    for (int64_t slot = 0; slot < job->wave; slot++) {
        const int64_t index = job->first_task + slot, share = index % job->shares;
        if (index == job->groups * job->shares) break;
        for (int which = 0; which < 2; which++) {
            const int64_t first = (int64_t)keys.first;
            const matrix term = submatrix(sums_at(job, slot, which), first, 0, job->lane_bytes);
            void *total =
                submatrix(sums_at(job, total_slot, which), first, 0, job->lane_bytes).data;
            const size_t count = (keys.end - keys.first) * (size_t)term.row_stride;
            if (share)
                add(&(map_run){.out = total, .in = {total, term.data}, .count = count});
            else
                memcpy(total, term.data, count * job->lane_bytes);
        }
        if (share == job->shares - 1) write_sums(job, total_slot, index / job->shares, keys);
    }
}

/* Only as many shares as there are workers have sums at a time. */
static void run_in_waves(attention_job *job, int workers) {
    const int64_t tasks = job->groups * job->shares;
    const int adders = pool_workers((double)job->sums_bytes * workers / 2);
    for (job->wave = workers; job->first_task < tasks; job->first_task += job->wave) {
        pool_run(workers, least(job->wave, tasks - job->first_task), backward_task, job);
        pool_run(adders, divide_up(job->keys, merged_keys(job)), add_shares_task, job);
    }
}

tn_status attend_backward(const op_call *call, const attention_problem *p,
                          tn_tensor *const *gradients) {
    attention_job job = job_for(call, p, gradients);
    job.kernel = &job.kernels->backward;
    cut_rows(&job, tuned_attention_backward_rows);
    const double affordable =
        job.work / (double)job.groups / (double)(8 * tuned_attention_split_least_work);
    const int64_t wanted =
        least(tuned_attention_tasks / job.groups, job.rows / tuned_attention_split_least_rows);
    job.shares = most(1, affordable < (double)wanted ? (int64_t)affordable : wanted);
    const int workers = (int)least(job.groups * job.shares, pool_workers(job.work));
    if (open_scratch(&job, workers, job.keys)) return call->thread->error;
    job.sums_bytes = (size_t)job.keys * job.lane_bytes *
                     (padded_row(job.sizes.depth) + padded_row(job.sizes.width));
    job.sums = memory_allocate_array(call->thread, (size_t)workers + (job.shares > 1),
                                     job.sums_bytes, call->name);
    if (job.sums && job.shares > 1) run_in_waves(&job, workers);
    if (job.sums && job.shares == 1) pool_run(workers, job.groups, backward_task, &job);
    memory_free(call->thread, job.scratch);
    memory_free(call->thread, job.sums);
    return job.sums ? TN_OK : call->thread->error;
}
