/* Plans a pass. Axes are merged, and two of them chosen as the rows and columns of tiles, which
 * iterator_sizes.c sizes. The rest become loops, in an order that reuses cache lines. */
#include "runtime/engines/iterator_plan.h"

#include <stdlib.h>

#include "kernels/tuning.h"
#include "runtime/engines/bypass.h"

typedef iterator_plan plan;

enum {
    NEAR_STRIDE = 4,       /* up to which a cache line holds several elements */
    LEAST_TRANSPOSED = 48, /* elements */
    FEW_COLUMNS = 4,
    LEAST_TASK_WORK = 8 << 10,
};

static int64_t stride_along(const iterator_operand *operand, int64_t from_the_end) {
    int64_t axis = operand->shape->rank - from_the_end;
    return axis < 0 || operand->shape->dims[axis] == 1 ? 0 : operand->strides[axis];
}

/* Fills `outer` with the axes, the fastest first, joining those that every operand runs through. */
static void merge_axes(plan *p) {
    const iteration *job = p->job;
    const tn_shape *shape = job->operands[0].shape;
    p->outer_count = 0;
    for (int64_t back = 1; back <= shape->rank; back++) {
        loop_axis *axis = &p->outer[p->outer_count];
        axis->size = shape->dims[shape->rank - back];
        if (axis->size == 1) continue;
        bool joins = p->outer_count > 0;
        for (int k = 0; k < job->count; k++) {
            axis->strides[k] = stride_along(&job->operands[k], back);
            joins = joins && axis->strides[k] == axis[-1].strides[k] * axis[-1].size;
        }
        if (joins)
            axis[-1].size *= axis->size;
        else
            p->outer_count++;
    }
}

loop_axis take_axis(plan *p, int index) {
    if (index >= p->outer_count) return (loop_axis){1, {1, 1, 1, 1, 1}};
    loop_axis taken = p->outer[index];
    p->outer_count--;
    for (int i = index; i < p->outer_count; i++) p->outer[i] = p->outer[i + 1];
    return taken;
}

bool plan_one_matrix(plan *p) {
    merge_axes(p);
    if (p->outer_count > 2) return false;
    p->columns = take_axis(p, 0);
    p->rows = take_axis(p, 0);
    return true;
}

/* The axis along which some operand that is strided across the columns is contiguous, or nearly so;
 * or -1. Two short axes would make tiny tiles. */
static int transposed_axis(const plan *p) {
    for (int k = 0; k < p->job->count; k++) {
        const int64_t across = llabs(p->columns.strides[k]);
        for (int64_t stride = 1; stride < across && stride <= NEAR_STRIDE; stride++)
            for (int i = 0; i < p->outer_count; i++)
                if (p->outer[i].strides[k] == stride &&
                    p->outer[i].size * p->columns.size >= LEAST_TRANSPOSED)
                    return i;
    }
    return -1;
}

/* Outer axes along which an input is denser than along the rows, or continues their short runs,
 * share cache lines with the tile, so they are looped over first. For a tile of very few columns,
 * so are those of the result. */
static void hasten_dense_axes(plan *p) {
    for (int i = p->skipped; i < p->outer_count; i++) {
        const loop_axis axis = p->outer[i];
        bool is_denser = false;
        for (int k = p->columns.size < FEW_COLUMNS ? 0 : 1; k < p->job->count; k++) {
            const int64_t stride = llabs(axis.strides[k]), down = llabs(p->rows.strides[k]);
            const bool continues = p->transposes && down == 1 && stride == p->rows.size &&
                                   stride < llabs(p->columns.strides[k]);
            is_denser |= stride && (stride < down || continues) && stride < SHORT_ROW;
        }
        if (!is_denser) continue;
        for (int j = i; j > p->skipped; j--) p->outer[j] = p->outer[j - 1];
        p->outer[p->skipped++] = axis;
    }
}

/* The next axis, unless that leaves tiny tiles. Skipping it costs more beyond the cache. A copy can
 * stack them instead, if there are many. */
static int roomiest_axis(const plan *p, int64_t count) {
    if (is_copy(p->job) && p->outer_count > 1 && p->outer[1].size >= SHORT_ROW) return 0;
    const int64_t tiny = count <= (int64_t)tuned_map_cached_elements ? 2 * SHORT_ROW : SHORT_ROW;
    int chosen = 0;
    for (int i = 1; i < p->outer_count && p->outer[chosen].size * p->columns.size < tiny; i++)
        if (p->outer[i].size > p->outer[chosen].size) chosen = i;
    return chosen;
}

/* A transposing copy first gathers its columns if they are stepped, or if they are few and an outer
 * axis continues them in the result. That becomes the layers. */
static bool choose_weaving(plan *p) {
    if (!p->transposes || !is_copy(p->job) || p->columns.strides[0] != 1 || p->rows.size < FEW_ROWS)
        return false;
    const bool are_few = p->columns.size * p->widest <= LINE_BYTES;
    int axis = 0;
    while (axis < p->outer_count && !(are_few && p->outer[axis].strides[0] == p->columns.size))
        axis++;
    if (axis == p->outer_count && p->rows.strides[1] != 2) return false;
    p->layers = take_axis(p, axis);
    return true;
}

static void choose_axes(plan *p, int64_t count) {
    p->columns = take_axis(p, 0);
    const int transposed = transposed_axis(p);
    p->transposes = transposed >= 0;
    p->skipped = p->transposes ? 0 : roomiest_axis(p, count);
    p->rows = take_axis(p, p->transposes ? transposed : p->skipped);
    p->woven = choose_weaving(p);
    if (!p->woven) hasten_dense_axes(p);
}

/* `back` is how far the loops so far have moved each operand when they end. */
static int add_loop(plan *p, const loop_axis *axis, int64_t extent, int64_t *back) {
    tile_loop *loop = &p->loops[p->loop_count];
    loop->count = divide_up(axis->size, extent);
    for (int k = 0; k < p->job->count; k++) {
        const int64_t step = loop->count > 1 ? axis->strides[k] * extent * stored_size(p, k) : 0;
        loop->steps[k] = step - back[k];
        back[k] += (loop->count - 1) * step;
    }
    p->tiles *= loop->count;
    return p->loop_count++;
}

/* Square tiles from main memory go down first, which continues the runs that they read. */
static void order_loops(plan *p) {
    int64_t back[MAX_OPERANDS] = {0};
    const bool goes_down = !p->skipped && (p->woven || (p->flat && p->looks_ahead));
    p->loop_count = 0;
    p->tiles = 1;
    if (goes_down) p->down = add_loop(p, &p->rows, p->tile_rows, back);
    p->across = add_loop(p, &p->columns, p->tile_columns, back);
    for (int i = 0; i < p->skipped; i++) add_loop(p, &p->outer[i], 1, back);
    if (!goes_down) p->down = add_loop(p, &p->rows, p->tile_rows, back);
    p->deep = add_loop(p, &p->layers, p->tile_layers, back);
    for (int i = p->skipped; i < p->outer_count; i++) add_loop(p, &p->outer[i], 1, back);
}

/* The bytes of operands [first, end), with what is broadcast counted once. */
static int64_t footprint(const plan *p, int first, int end) {
    int64_t total = 0;
    for (int k = first; k < end; k++) {
        int64_t bytes = (int64_t)dtype_size(p->job->operands[k].staging.stored);
        for (int i = 0; i < p->outer_count; i++)
            if (p->outer[i].strides[k]) bytes *= p->outer[i].size;
        total += least(bytes, INT64_MAX / 8 / MAX_OPERANDS);
    }
    return total;
}

static bool is_in_place(const iteration *job) {
    for (int k = 1; k < job->count; k++)
        if (job->operands[k].data == job->operands[0].data) return true;
    return false;
}

/* `read` and `written` are bytes. A few rows or columns are streams, which the processor foresees.
 * Many are scattered, and gain from bypassing the cache sooner. */
static void choose_bypass(plan *p, int64_t read, int64_t written) {
    const bool has_lines = p->columns.size >= SHORT_ROW || p->rows.strides[0] == p->columns.size;
    const bool is_scattered =
        p->transposes && has_lines && least(p->rows.size, p->columns.size) > FEW_ROWS;
    const int64_t weight = is_scattered ? 2 : 1;
    const bool is_huge = bypasses_cache(weight * read, weight * written);
    p->stream = is_huge && !is_in_place(p->job);
    p->looks_ahead = is_huge && is_scattered;
    p->tall = is_scattered && !is_huge && read >= tuned_map_tall_bytes;
}

/* Runs take turns with each other, or with prefetching. */
static void choose_streams(plan *p, int64_t read_bytes) {
    int inputs = 0;
    for (int k = 1; k < p->job->count; k++) inputs += !((p->staged | p->scalars) >> k & 1);
    p->streams = p->looks_ahead ? 1 : streams_for(inputs);
    const bool has_turns = p->looks_ahead ? !(p->staged & 1) || is_costly(p->job)
                                          : read_bytes >= interleaved_pass_bytes && inputs &&
                                                (!p->transposes || p->rows.size <= FEW_ROWS);
    p->turn = has_turns ? round_up(interleaved_turn_bytes / p->widest, MAP_LONGEST_STEP) : 0;
}

void plan_iteration(plan *p, int64_t count, int workers) {
    const iteration *job = p->job;
    const int64_t each = workers > 1 ? (int64_t)tuned_map_tasks_per_worker : 1;
    atomic_init(&p->refusal, NULL);
    merge_axes(p);
    const int64_t read = footprint(p, 1, job->count), bytes = read + footprint(p, 0, 1);
    const bool is_huge = bypasses_cache(read, bytes - read);
    choose_axes(p, count);
    choose_bypass(p, read, bytes - read);
    choose_tiles(p, count, workers * each);
    order_loops(p);
    const int64_t worth = count / LEAST_TASK_WORK * p->widest / 4 * job->cost / workers;
    p->tasks = least(p->tiles, workers * least(most(worth, 1), each));

    choose_streams(p, read);
    p->fetch_ahead = (!p->staged || p->staged_rows < p->tile_rows) && streams_need_prefetch &&
                     (cheap_passes_need_prefetch ? is_huge : p->stream && is_costly(job));
    p->fetch_result = !p->stream && !(p->staged & 1) && should_fetch_result(bytes / workers);
    p->fetch_first = !((p->staged | p->scalars) & 2) && bytes / workers > 3 * tuned_l2_bytes;
}
