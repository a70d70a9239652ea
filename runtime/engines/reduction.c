/* Runs the groups and splits of a reduction's plan, and merges the splits in order. */
#include "runtime/engines/reduction.h"

#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/element.h"
#include "runtime/base/pool.h"
#include "runtime/engines/move.h"
#include "runtime/engines/reduction_halves.h"
#include "runtime/engines/reduction_plan.h"
#include "runtime/engines/reduction_stacks.h"

enum { MERGED_AT_ONCE = 8, SHORT_ROW = 14 };

typedef struct {
    int64_t offset, out_offset;
} position;

static position locate(const axis_list *list, int64_t index, int64_t along_inner) {
    position at = {along_inner * list->inner.stride, along_inner * list->inner.out_stride};
    for (const loop_axis *axis = list->outer; index; index /= axis++->size) {
        at.offset += index % axis->size * axis->stride;
        at.out_offset += index % axis->size * axis->out_stride;
    }
    return at;
}

typedef struct {
    position first;
    size_t count;
} group;

/* If a kept axis is denser than the one that a group spans, groups along it share cache lines, and
 * so follow each other. */
static group locate_group(const plan *p, int64_t index) {
    if (!index) return (group){{0, 0}, (size_t)p->width};
    const axis_list *kept = &p->kept;
    const int64_t denser = kept->outer_count && distance(&kept->outer[0]) < distance(&kept->inner)
                               ? kept->outer[0].size
                               : 1;
    const int64_t left = index / denser % p->groups_across * p->width;
    return (group){locate(kept, index / denser / p->groups_across * denser + index % denser, left),
                   (size_t)least(p->width, kept->inner.size - left)};
}

static bool is_staged(const plan *p, size_t outputs) {
    return p->staged || (p->prereduce && !p->by_rows && outputs < LEAST_HALF_STACK_WIDTH);
}

/* `length` elements along the inner reduced axis, for each output of a group. */
static void absorb_block(const plan *p, reduce_state state, int64_t offset, size_t outputs,
                         size_t length, int64_t index) {
    _Alignas(64) char buffer[STAGING_BYTES];
    matrix source = {(char *)p->job->x->data + offset * (int64_t)dtype_size(p->input.stored),
                     p->kept.inner.stride, p->reduced.inner.stride};
    if (!p->by_rows) source = transposed(source);
    reduce_block part = {source.data, p->by_rows ? outputs : length, p->by_rows ? length : outputs,
                         source.row_stride, index};
    if (p->prereduce && !is_staged(p, outputs)) {
        reduce_half_block(p->job, p->prereduce, state, &part, p->by_rows);
        return;
    }
    if (is_staged(p, outputs)) {
        part.data = buffer;
        part.row_stride = (ptrdiff_t)part.columns;
        stage_in(&p->input, &(matrix){buffer, part.row_stride, 1}, &source, part.rows,
                 part.columns);
    }
    (p->by_rows ? p->job->reducer->rows : p->job->reducer->columns)(state, &part);
}

/* For one output whose elements lie in short runs: stages whole runs end to end, from the one at
 * `index` up to `end`. Returns how many elements it took, or 0 unless that is several runs. */
static int64_t absorb_runs(const plan *p, reduce_state state, int64_t offset, int64_t index,
                           int64_t end) {
    const loop_axis inner = p->reduced.inner;
    const loop_axis next = p->reduced.outer[0];
    const int64_t room = least(STAGING_BYTES / (int64_t)p->input.staged_size, end - index);
    const int64_t runs = least(room / inner.size, next.size - index / inner.size % next.size);
    if (runs < 2) return 0;
    _Alignas(64) char buffer[STAGING_BYTES];
    const matrix source = {(char *)p->job->x->data + offset * (int64_t)dtype_size(p->input.stored),
                           next.stride, inner.stride};
    stage_in(&p->input, &(matrix){buffer, inner.size, 1}, &source, (size_t)runs,
             (size_t)inner.size);
    const int64_t length = runs * inner.size;
    p->job->reducer->rows(state, &(reduce_block){buffer, 1, (size_t)length, length, index});
    return length;
}

static void absorb_split(const plan *p, reduce_state state, group g, int64_t split) {
    const int64_t inner = p->reduced.inner.size;
    const int64_t longest =
        is_staged(p, g.count) ? STAGING_BYTES / (int64_t)(p->input.staged_size * g.count) : inner;
    const int64_t end = least((split + 1) * p->split_length, p->reduced.total);
    const bool joins_runs = p->by_rows && g.count == 1 && p->reduced.outer_count &&
                            inner < 4 * (int64_t)tuned_reduced_long_row;
    p->job->reducer->start(state, g.count);
    for (int64_t index = split * p->split_length, length = 0; index < end; index += length) {
        int64_t along = index < inner ? index : index % inner;
        const int64_t offset =
            g.first.offset + locate(&p->reduced, index < inner ? 0 : index / inner, along).offset;
        length = joins_runs && !along ? absorb_runs(p, state, offset, index, end) : 0;
        if (length) continue;
        length = least(least(inner - along, end - index), longest);
        absorb_block(p, state, offset, g.count, (size_t)length, index);
    }
}

static void finish_group(const plan *p, reduce_state state, group g) {
    const staging *result = &p->job->result;
    matrix out = {(char *)p->job->out + g.first.out_offset * (int64_t)dtype_size(result->stored), 0,
                  p->kept.inner.out_stride};
    _Alignas(64) char buffer[WIDEST_GROUP * sizeof(any_element)];
    const bool direct = !result->convert && out.column_stride == 1;
    p->job->reducer->finish(direct ? out.data : buffer, state, g.count, p->reduced.total);
    if (!direct) stage_out(result, &out, &(matrix){buffer, 0, 1}, 1, g.count);
}

static void run_whole_groups(void *context, int64_t task, int worker) {
    (void)worker;
    const plan *p = context;
    _Alignas(64) char memory[WIDEST_GROUP * REDUCE_STATE_BYTES];
    const reduce_state state = {memory, p->capacity};
    for (int64_t i = task * p->groups_per_task;
         i < least((task + 1) * p->groups_per_task, p->groups); i++) {
        group g = locate_group(p, i);
        absorb_split(p, state, g, 0);
        finish_group(p, state, g);
    }
}

static reduce_state partial_state(const plan *p, int64_t index) {
    return (reduce_state){p->partials + (size_t)index * p->capacity * REDUCE_STATE_BYTES,
                          p->capacity};
}

static void run_split(void *context, int64_t task, int worker) {
    (void)worker;
    const plan *p = context;
    absorb_split(p, partial_state(p, task), locate_group(p, task / p->splits), task % p->splits);
}

/* Splits are merged in a tree. In each round, a task takes some that are `merge_step` apart. */
static void merge_some(void *context, int64_t task, int worker) {
    (void)worker;
    const plan *p = context;
    const int64_t span = p->merge_step * MERGED_AT_ONCE;
    const int64_t index = task % p->groups;
    const int64_t first = task / p->groups * span;
    const group g = locate_group(p, index);
    const reduce_state state = partial_state(p, index * p->splits + first);
    for (int64_t split = first + p->merge_step; split < least(first + span, p->splits);
         split += p->merge_step)
        p->job->reducer->merge(state, partial_state(p, index * p->splits + split), g.count);
    if (span >= p->splits) finish_group(p, state, g);
}

static void merge_splits(plan *p) {
    for (p->merge_step = 1; p->merge_step < p->splits; p->merge_step *= MERGED_AT_ONCE) {
        const int64_t merged = p->kept.total * (p->splits / p->merge_step);
        pool_run(pool_workers((double)merged * 8),
                 p->groups * divide_up(p->splits, p->merge_step * MERGED_AT_ONCE), merge_some, p);
    }
}

static int64_t least_row(const reduce_options *options) {
    if (options->likes_short_rows) return SHORT_ROW;
    return options->likes_thin_blocks ? tuned_reduced_wide_columns : tuned_reduced_least_row;
}

/* A small contiguous tensor that is reduced over its first or its last axes is a single block, and
 * planning would cost more than the work. Returns whether this is one, and has been reduced. */
static bool reduce_single_block(const reduction *job, const reduce_options *options) {
    const tn_tensor *x = job->x;
    if (!x->contiguous || x->count == 0 || x->count > tuned_reduction_task_elements ||
        job->by_parts || options->input || dtype_in(x->dtype, DTYPES_HALF) || job->result.convert)
        return false;
    const int64_t rank = x->shape.rank;
    const bool by_rows = rank == 0 || has_axis(job->axes, rank - 1);
    int64_t cut = rank;
    while (cut > 0 && has_axis(job->axes, cut - 1) == by_rows) cut--;
    for (int64_t i = 0; i < cut; i++)
        if (has_axis(job->axes, i) == by_rows) return false;
    const int64_t rows = dims_product(&x->shape, 0, cut);
    const int64_t columns = dims_product(&x->shape, cut, rank);
    const int64_t outputs = by_rows ? rows : columns;
    const bool thin =
        columns < (by_rows ? least_row(options) : tuned_reduced_wide_columns) && rows > columns;
    if (outputs > WIDEST_GROUP || (thin && !options->likes_thin_blocks)) return false;

    _Alignas(64) char memory[WIDEST_GROUP * REDUCE_STATE_BYTES];
    const reduce_state state = {memory, (size_t)round_up(outputs, REDUCE_CAPACITY_STEP)};
    job->reducer->start(state, (size_t)outputs);
    (by_rows ? job->reducer->rows : job->reducer->columns)(
        state, &(reduce_block){x->data, (size_t)rows, (size_t)columns, columns, 0});
    job->reducer->finish(job->out, state, (size_t)outputs, by_rows ? columns : rows);
    return true;
}

static tn_status run_plan(thread_state *thread, plan *p, const char *function) {
    choose_reduction_blocks(p);
    choose_reduction_cuts(p);
    const int64_t bytes = (int64_t)tensor_bytes(p->job->x);
    const int workers = pool_workers((double)bytes / 8 * p->job->cost);
    if (p->splits == 1) {
        pool_run(workers,
                 p->groups == p->groups_per_task ? 1 : divide_up(p->groups, p->groups_per_task),
                 run_whole_groups, p);
        return TN_OK;
    }
    p->partials = memory_allocate(
        thread, (size_t)(p->groups * p->splits) * p->capacity * REDUCE_STATE_BYTES, function);
    if (!p->partials) return TN_ERROR_MEMORY;
    pool_run(workers, p->groups * p->splits, run_split, p);
    merge_splits(p);
    memory_free(thread, p->partials);
    return TN_OK;
}

/* Whether the densest axis is kept and short, and runs on into the next in the input but not in the
 * output, as in a transposed view. */
static bool is_scrambled(const plan *p) {
    const axis_list *kept = &p->kept;
    return !p->job->by_parts && p->reduced.total >= 4 && kept->outer_count &&
           kept->outer[0].stride == 1 && kept->inner.stride == kept->outer[0].size;
}

/* Reduces those two axes as one, and then moves the results to their places. */
static tn_status reduce_in_input_order(thread_state *thread, plan *p, const char *function) {
    axis_list *kept = &p->kept;
    const staging as_is = staging_as_is(p->job->result.stored);
    tn_shape shape = {kept->outer_count + 1, {0}};
    int64_t places[TN_MAX_RANK], strides[TN_MAX_RANK], count = 1;
    for (int i = 0; i <= kept->outer_count; i++) {
        loop_axis *axis = i == 1 ? &kept->inner : &kept->outer[i ? i - 1 : 0];
        const int own = kept->outer_count - i;
        shape.dims[own] = axis->size;
        places[own] = axis->out_stride;
        strides[own] = axis->out_stride = count;
        count *= axis->size;
    }
    kept->inner = (loop_axis){kept->inner.size * kept->outer[0].size, 1, 1};
    memmove(kept->outer, kept->outer + 1, (size_t)--kept->outer_count * sizeof *kept->outer);
    const reduction *given = p->job;
    reduction job = *given;
    job.out = memory_allocate_array(thread, (size_t)count, as_is.staged_size, function);
    p->job = &job;
    const tn_status status = job.out ? run_plan(thread, p, function) : TN_ERROR_MEMORY;
    if (!status)
        copy_elements((iterator_operand){given->out, &shape, places, false, as_is},
                      (iterator_operand){job.out, &shape, strides, true, as_is});
    p->job = given;
    memory_free(thread, job.out);
    return status;
}

static __attribute__((noinline)) tn_status plan_and_run(thread_state *thread, const reduction *job,
                                                        const reduce_options *options,
                                                        const char *function) {
    plan p;
    p.job = job;
    p.likes_thin_blocks = options->likes_thin_blocks;
    p.least_row = least_row(options);
    p.input = options->input
                  ? *options->input
                  : staging_in(job->by_parts ? part_dtype(job->x->dtype) : job->x->dtype);
    sort_reduction_axes(&p);
    if (p.kept.total == 0) return TN_OK;
    const stack_reducer stacked =
        options->stacked ? *options->stacked : (stack_reducer){NULL, NULL};
    reduce_stack stack;
    if (stacked.whole && reduction_as_stack(&p, &stack) && suits_stack_kernel(&stack)) {
        const bool is_finite = run_stack(job, stacked.whole, &stack);
        if (options->is_finite) *options->is_finite = is_finite;
        return TN_OK;
    }
    p.prereduce = p.input.convert ? stacked.part : NULL;
    choose_reduction_axes(&p);
    return is_scrambled(&p) ? reduce_in_input_order(thread, &p, function)
                            : run_plan(thread, &p, function);
}

tn_status reduce_with(thread_state *thread, const reduction *job, const reduce_options *options,
                      const char *function) {
    return reduce_single_block(job, options) ? TN_OK : plan_and_run(thread, job, options, function);
}
