/* The scanned axis and one other span the blocks that the scanner sees; the rest are looped over.
 * Scans are worked on in groups. Where groups are few, the length is split as well: the splits are
 * reduced, and each is then scanned from the total of those before it. An exclusive scan is an
 * inclusive one that is written one place on. */
#include "runtime/engines/scanning.h"

#include "kernels/tuning.h"
#include "runtime/base/element.h"
#include "runtime/base/pool.h"
#include "runtime/engines/bypass.h"
#include "runtime/engines/staging.h"

enum {
    WIDEST_GROUP = 1024,
    STAGING_BYTES = 16 << 10,
    ENOUGH_GROUPS = 4,
    MANY_GROUPS = 32,
    SPLITS_PER_WORKER = 4,
    LEAST_SPLIT_ROWS = 192, /* so that merging their totals, on one thread, takes little time */
    /* A compensated f32 sum drifts by eps^2 in each step, which would show beyond this. */
    LONGEST_UNSPLIT = 1 << 24,
    LONG_ROW = 8,
    WIDE_COLUMNS = 8,
    LEAST_STACKED = 4,
};

typedef struct {
    int64_t size, strides[SCAN_OPERANDS];
} loop_axis;

typedef struct {
    const scanning *job;
    int operand_count;
    staging input, output;
    char *data[SCAN_OPERANDS];
    int64_t leading_offset; /* from the first output that is scanned */
    loop_axis along, across, outer[TN_MAX_RANK + 1];
    int outer_count;
    bool by_rows, is_split, stacks, staged[SCAN_OPERANDS];
    int64_t width, longest_block, groups_across, groups, groups_per_task;
    size_t capacity;
} plan;

typedef struct {
    char *data[SCAN_OPERANDS];
    size_t count;
    int64_t matrices; /* so many groups along the first outer axis go together */
    int64_t ahead;    /* 0, or how far on the next wave of splits lies */
} group;

static char *advanced(const plan *p, char *data, int64_t elements) {
    return data + elements * (int64_t)dtype_size(p->input.stored);
}

static void append_axis(plan *p, loop_axis axis) {
    if (axis.size == 1) return;
    loop_axis *last = p->outer_count ? &p->outer[p->outer_count - 1] : NULL;
    bool joins = last != NULL;
    for (int k = 0; joins && k < p->operand_count; k++)
        joins = axis.strides[k] == last->strides[k] * last->size;
    if (joins)
        last->size *= axis.size;
    else
        p->outer[p->outer_count++] = axis;
}

static void sort_axes(plan *p) {
    const tn_shape *shape = &p->job->operands[SCAN_OUT]->shape;
    const int64_t parts = p->job->by_parts ? 2 : 1;
    append_axis(p, (loop_axis){parts, {1, 1, 1}});
    for (int64_t i = shape->rank - 1; i >= 0; i--) {
        loop_axis axis = {shape->dims[i], {0}};
        for (int k = 0; k < p->operand_count; k++)
            axis.strides[k] = p->job->operands[k]->strides[i] * parts;
        if (i == p->job->axis)
            p->along = axis;
        else
            append_axis(p, axis);
    }
    if (p->outer_count == 0) p->outer[p->outer_count++] = (loop_axis){1, {1, 1, 1}};
    /* Many short scans are better side by side, even if they have to be gathered, unless a few
     * already are. */
    const bool is_stack = p->outer[0].size >= LEAST_STACKED &&
                          p->outer[0].strides[SCAN_TERMS] == 1 && !p->input.convert &&
                          !p->job->leading;
    int chosen = 0;
    for (int i = 1; i < p->outer_count && p->along.size < LONG_ROW && !is_stack; i++)
        if (p->outer[chosen].size < least(WIDE_COLUMNS, p->outer[i].size)) chosen = i;
    p->across = p->outer[chosen];
    p->outer_count--;
    for (int i = chosen; i < p->outer_count; i++) p->outer[i] = p->outer[i + 1];
}

static void leave_room_for_leading(plan *p) {
    const int64_t *strides = p->along.strides;
    p->along.size--;
    p->leading_offset = strides[SCAN_OUT] * (p->job->reverse ? p->along.size : -1);
    for (int k = 0; k < p->operand_count && p->along.size; k++)
        if ((k == SCAN_OUT) != p->job->reverse) p->data[k] = advanced(p, p->data[k], strides[k]);
    if (p->along.size == 0) p->leading_offset = 0;
}

static void count_groups(plan *p, int64_t width) {
    p->width = least(least(width, WIDEST_GROUP), p->across.size);
    p->capacity = (size_t)round_up(p->width, REDUCE_CAPACITY_STEP);
    p->groups = p->groups_across = divide_up(p->across.size, p->width);
    for (int i = 0; i < p->outer_count; i++) p->groups *= p->outer[i].size;
}

/* This follows from the shape alone. */
static bool needs_splits(const plan *p) {
    const int64_t bytes = (int64_t)tensor_bytes(p->job->operands[SCAN_OUT]);
    const bool few_and_long =
        p->groups < ENOUGH_GROUPS && p->width * p->along.size > 2 * tuned_scan_task_elements;
    const bool is_long =
        p->by_rows ? p->along.size >= tuned_scan_long_row : bytes >= tuned_scan_split_columns_bytes;
    return p->job->totals && (few_and_long || (is_long && p->groups < MANY_GROUPS) ||
                              p->along.size > LONGEST_UNSPLIT);
}

static void choose_blocks(plan *p, int workers) {
    const bool is_last_axis = p->along.strides[SCAN_OUT] == 1;
    const int64_t length = most(p->along.size, 1);
    p->by_rows = p->job->scanner->rows && is_last_axis;
    const loop_axis *contiguous = p->by_rows ? &p->along : &p->across;
    bool staged = false;
    for (int k = 0; k < p->operand_count; k++)
        staged |= p->staged[k] = p->input.convert || contiguous->strides[k] != 1;

    const int64_t room =
        staged ? STAGING_BYTES / (int64_t)p->input.staged_size : tuned_scan_task_elements;
    if (p->by_rows)
        count_groups(p, most(room / length, p->along.strides[SCAN_TERMS] == 1 ? 1 : 16));
    else if (staged)
        count_groups(p, round_up(room / least(length, is_last_axis ? 128 : 16), 16));
    else
        count_groups(p, tuned_scan_least_shared_columns);
    /* Splits change no bit of integers, so one thread can spare itself the second pass. */
    p->is_split = needs_splits(p) && (workers > 1 || dtype_in(p->input.stored, DTYPES_INEXACT));
    /* Wide groups make long streams, and where columns are cut changes no bit. */
    if (!p->by_rows && !staged)
        count_groups(p, p->width * most(p->is_split ? p->groups : p->groups / workers, 1));
    p->longest_block = staged ? room / p->width : length;
    p->stacks =
        !p->by_rows && !staged && !p->job->leading && p->groups_across == 1 && p->outer_count;
    p->groups_per_task = most(tuned_scan_task_elements / (p->width * length), 1);
}

static group locate_group(const plan *p, int64_t index) {
    const int64_t left = index % p->groups_across * p->width;
    group g = {.count = (size_t)least(p->width, p->across.size - left), .matrices = 1};
    for (int k = 0; k < p->operand_count; k++)
        g.data[k] = advanced(p, p->data[k], left * p->across.strides[k]);
    index /= p->groups_across;
    for (const loop_axis *axis = p->outer; index; index /= axis++->size)
        for (int k = 0; k < p->operand_count; k++)
            g.data[k] = advanced(p, g.data[k], index % axis->size * axis->strides[k]);
    return g;
}

static void write_leading(const plan *p, const group *g) {
    if (!p->job->leading) return;
    const matrix to = {advanced(p, g->data[SCAN_OUT], p->leading_offset), 0,
                       p->across.strides[SCAN_OUT]};
    copy_slots[p->input.stored].tile(&to, &(matrix){(void *)p->job->leading, 0, 0}, 1, g->count);
}

/* Scans, or only reduces, the `length` places of a group from `first` on. */
static void run_block(const plan *p, reduce_state state, const group *g, int64_t first,
                      size_t length, bool only_totals) {
    _Alignas(64) char buffers[SCAN_OPERANDS][STAGING_BYTES];
    scan_block block = {.rows = p->by_rows ? g->count : length,
                        .columns = p->by_rows ? length : g->count,
                        .reverse = p->job->reverse,
                        .terms_ahead = p->staged[SCAN_TERMS] ? 0 : (size_t)g->ahead,
                        .whole_matrices = (int64_t)length == p->along.size && !p->is_split
                                              ? (size_t)g->matrices
                                              : 0};
    matrix stored[SCAN_OPERANDS];
    for (int k = 0; k < p->operand_count; k++) {
        stored[k] = (matrix){advanced(p, g->data[k], first * p->along.strides[k]),
                             p->across.strides[k], p->along.strides[k]};
        if (g->matrices > 1) block.matrix_strides[k] = p->outer[0].strides[k];
        if (!p->by_rows) stored[k] = transposed(stored[k]);
        block.operands[k] =
            p->staged[k] ? (matrix){buffers[k], (ptrdiff_t)block.columns, 1} : stored[k];
        if (p->staged[k] && k != SCAN_OUT)
            stage_in(&p->input, &block.operands[k], &stored[k], block.rows, block.columns);
    }
    const matrix terms = block.operands[SCAN_TERMS];
    if (only_totals) {
        (p->by_rows ? p->job->totals->rows : p->job->totals->columns)(
            state, &(reduce_block){terms.data, block.rows, block.columns, terms.row_stride, first});
        return;
    }
    if (p->operand_count == SCAN_FACTORS) block.operands[SCAN_FACTORS] = terms;
    (p->by_rows ? p->job->scanner->rows : p->job->scanner->columns)(state, &block);
    if (p->staged[SCAN_OUT])
        stage_out(&p->output, &stored[SCAN_OUT], &block.operands[SCAN_OUT], block.rows,
                  block.columns);
}

/* `done` and `end` count places in the order of travel. */
static void run_span(const plan *p, reduce_state state, const group *g, int64_t done, int64_t end,
                     bool only_totals) {
    for (int64_t length = 0; done < end; done += length) {
        length = least(p->longest_block, end - done);
        run_block(p, state, g, p->job->reverse ? p->along.size - done - length : done,
                  (size_t)length, only_totals);
    }
}

static void run_whole_groups(void *context, int64_t task, int worker) {
    (void)worker;
    const plan *p = context;
    _Alignas(64) char memory[WIDEST_GROUP * SCAN_STATE_BYTES];
    const reduce_state state = {memory, p->capacity};
    const int64_t end = least((task + 1) * p->groups_per_task, p->groups);
    group g;
    for (int64_t i = task * p->groups_per_task; i < end; i += g.matrices) {
        g = locate_group(p, i);
        if (p->stacks) g.matrices = least(end - i, p->outer[0].size - i % p->outer[0].size);
        write_leading(p, &g);
        if (p->by_rows || p->longest_block < p->along.size) p->job->scanner->start(state, g.count);
        run_span(p, state, &g, 0, p->along.size, false);
    }
}

/* A group's splits are taken in waves: batches that stay in the cache between being reduced and
 * being scanned. One job of the pool scans a wave and reduces the next. A split's seed is the total
 * of all that precedes it. */
typedef struct {
    const plan *plan;
    group group;
    int64_t first, split_length, wave_length; /* `first` starts the wave that is reduced */
    char *memory; /* for each split a state and then its seed; a last state for the running total */
} wave;

enum { SPLIT_BYTES = REDUCE_STATE_BYTES + sizeof(any_element) };

static reduce_state state_of(const wave *w, int64_t split) {
    return (reduce_state){w->memory + (size_t)split * w->plan->capacity * SPLIT_BYTES,
                          w->plan->capacity};
}

static void *seed_of(const wave *w, int64_t split) {
    return (char *)state_of(w, split).data + w->plan->capacity * REDUCE_STATE_BYTES;
}

static void run_split(const wave *w, int64_t split, int64_t done, bool only_totals) {
    run_span(w->plan, state_of(w, split), &w->group, done,
             least(done + w->split_length, w->plan->along.size), only_totals);
}

static void split_task(void *context, int64_t split, int worker) {
    (void)worker;
    const wave *w = context;
    const scanning *job = w->plan->job;
    const int64_t done = w->first + split * w->split_length;
    if (w->first) {
        const scanner *kernels = job->wide_scanner ? job->wide_scanner : job->scanner;
        const matrix seed = {seed_of(w, split), 0, 1};
        kernels->start(state_of(w, split), w->group.count);
        kernels->columns(
            state_of(w, split),
            &(scan_block){.operands = {seed, seed, seed}, .rows = 1, .columns = w->group.count});
        run_split(w, split, done - w->wave_length, false);
    }
    job->totals->start(state_of(w, split), w->group.count);
    /* Nothing follows the last split, so its total is not needed. */
    if (done + w->split_length < w->plan->along.size) run_split(w, split, done, true);
}

/* Of the wave that starts at `first`. */
static int64_t splits_from(const wave *w, int64_t first) {
    return divide_up(most(least(w->wave_length, w->plan->along.size - first), 0), w->split_length);
}

/* Whether a scan prefetches the next wave. L2 must hold a worker's share of two waves and of the
 * results. From main memory, the reduction's own streams load a wave faster than prefetches do. */
static bool prefetches_waves(const wave *w, int workers) {
    const int64_t bytes = (int64_t)tensor_bytes(w->plan->job->operands[SCAN_OUT]);
    const int64_t share = w->wave_length / workers * (int64_t)w->plan->input.staged_size;
    return 3 * share <= tuned_l2_bytes && !bypasses_cache(bytes, bytes);
}

static tn_status scan_in_splits(thread_state *thread, const plan *p, int workers,
                                const char *function) {
    const reducer *totals = p->job->totals;
    const int64_t most_splits =
        workers == 1 ? 1 : workers * (p->by_rows ? SPLITS_PER_WORKER : SPLITS_PER_WORKER / 2);
    const int64_t length = p->by_rows
                               ? tuned_scan_split_elements / p->width
                               : most(2 * tuned_scan_split_elements / p->width, LEAST_SPLIT_ROWS);
    wave w = {.plan = p, .split_length = round_up(most(length, 1), 64)};
    w.wave_length = most_splits * w.split_length;
    w.memory =
        memory_allocate(thread, (size_t)(most_splits + 1) * p->capacity * SPLIT_BYTES, function);
    if (!w.memory) return TN_ERROR_MEMORY;
    const reduce_state so_far = state_of(&w, most_splits);
    for (int64_t i = 0; i < p->groups; i++) {
        w.group = locate_group(p, i);
        w.group.ahead = prefetches_waves(&w, workers) ? w.wave_length : 0;
        write_leading(p, &w.group);
        totals->start(so_far, w.group.count);
        for (w.first = 0; w.first < p->along.size + w.wave_length; w.first += w.wave_length) {
            pool_run(workers, splits_from(&w, most(w.first - w.wave_length, 0)), split_task, &w);
            for (int64_t split = 0, splits = splits_from(&w, w.first); split < splits; split++) {
                (p->job->wide_totals ? p->job->wide_totals : totals)
                    ->finish(seed_of(&w, split), so_far, w.group.count,
                             w.first + split * w.split_length);
                totals->merge(so_far, state_of(&w, split), w.group.count);
            }
        }
    }
    memory_free(thread, w.memory);
    return TN_OK;
}

tn_status scan(thread_state *thread, const scanning *job, const char *function) {
    const tn_tensor *out = job->operands[SCAN_OUT];
    const tn_dtype dtype = job->by_parts ? part_dtype(out->dtype) : out->dtype;
    plan p;
    p.job = job;
    p.operand_count = job->operands[SCAN_FACTORS] ? SCAN_OPERANDS : SCAN_FACTORS;
    p.input = staging_in(dtype);
    p.output = staging_out(dtype);
    p.outer_count = 0;
    for (int k = 0; k < p.operand_count; k++) p.data[k] = job->operands[k]->data;
    sort_axes(&p);
    if (job->leading) leave_room_for_leading(&p);
    const int workers = pool_workers((double)tensor_bytes(out) / 4 * job->cost);
    choose_blocks(&p, workers);
    if (p.is_split) return scan_in_splits(thread, &p, workers, function);
    pool_run(workers, divide_up(p.groups, p.groups_per_task), run_whole_groups, &p);
    return TN_OK;
}
