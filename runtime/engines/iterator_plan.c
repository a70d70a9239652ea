/* Plans a pass. Axes are merged, and two of them chosen as the rows and columns of tiles, which
 * iterator_sizes.c sizes. The rest become loops, in an order that reuses cache lines. */
#include "runtime/engines/iterator_plan.h"

#include <stdlib.h>

#include "kernels/tuning.h"
#include "runtime/engines/bypass.h"

typedef iterator_plan plan;

enum {
    NEAR_STRIDE = 4,       /* the largest stride that counts as nearly contiguous */
    LEAST_TRANSPOSED = 48, /* the fewest elements in a matrix that is worth transposing */
    FEW_COLUMNS = 4,
    LEAST_TASK_WORK = 8 << 10,
};

static int64_t stride_along(const iterator_operand *operand, int64_t from_the_end) {
    int64_t axis = operand->shape->rank - from_the_end;
    return axis < 0 || operand->shape->dims[axis] == 1 ? 0 : operand->strides[axis];
}

/* Fills `outer` with the axes, the fastest first. Axes of size 1 are dropped, and neighbours are
 * merged if one stride describes both in every operand. */
static void merge_axes(plan *p) {
    const iteration *job = p->job;
    const tn_shape *shape = job->operands[0].shape;
    p->outer_count = 0;
    for (int64_t from_the_end = 1; from_the_end <= shape->rank; from_the_end++) {
        loop_axis *axis = &p->outer[p->outer_count];
        axis->size = shape->dims[shape->rank - from_the_end];
        if (axis->size == 1) continue;
        bool joins = p->outer_count > 0;
        for (int k = 0; k < job->count; k++) {
            axis->strides[k] = stride_along(&job->operands[k], from_the_end);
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

/* Finds an outer axis along which some operand is contiguous, or nearly so, and denser than along
 * the columns. Returns -1 if there is none, or if its tiles would be tiny. */
static int transposed_axis(const plan *p) {
    for (int k = 0; k < p->job->count; k++) {
        const int64_t column_stride = llabs(p->columns.strides[k]);
        for (int64_t stride = 1; stride < column_stride && stride <= NEAR_STRIDE; stride++)
            for (int i = 0; i < p->outer_count; i++)
                if (p->outer[i].strides[k] == stride &&
                    p->outer[i].size * p->columns.size >= LEAST_TRANSPOSED)
                    return i;
    }
    return -1;
}

/* An outer axis shares cache lines with the tile if an input has a small stride along it: smaller
 * than along the rows, or just past a short contiguous column. Such axes become inner loops, so
 * that those lines are reused while cached. With very few columns, the output counts too. */
static void move_dense_axes_inward(plan *p) {
    for (int i = p->inner_axes; i < p->outer_count; i++) {
        const loop_axis axis = p->outer[i];
        bool is_denser = false;
        for (int k = p->columns.size < FEW_COLUMNS ? 0 : 1; k < p->job->count; k++) {
            const int64_t stride = llabs(axis.strides[k]), row_stride = llabs(p->rows.strides[k]);
            const bool continues = p->transposes && row_stride == 1 && stride == p->rows.size &&
                                   stride < llabs(p->columns.strides[k]);
            is_denser |= stride && (stride < row_stride || continues) && stride < SHORT_ROW;
        }
        if (!is_denser) continue;
        for (int j = i; j > p->inner_axes; j--) p->outer[j] = p->outer[j - 1];
        p->outer[p->inner_axes++] = axis;
    }
}

/* The row axis of a pass that does not transpose: the fastest outer axis, or a longer one if tiles
 * would be tiny. The axes that are passed over make access less sequential, so a pass beyond the
 * cache accepts smaller tiles. A copy of many tiny matrices puts several in a tile instead. */
static int choose_row_axis(const plan *p, int64_t count) {
    if (is_copy(p->job) && p->outer_count > 1 && p->outer[1].size >= SHORT_ROW) return 0;
    const int64_t tiny = count <= (int64_t)tuned_map_cached_elements ? 2 * SHORT_ROW : SHORT_ROW;
    int chosen = 0;
    for (int i = 1; i < p->outer_count && p->outer[chosen].size * p->columns.size < tiny; i++)
        if (p->outer[i].size > p->outer[chosen].size) chosen = i;
    return chosen;
}

/* Whether a transposing copy gathers its columns into a buffer first. It does if the input has
 * stride 2 down a column, or if the columns are few and an outer axis continues them in the output.
 * Such an axis becomes `matrices`. */
static bool choose_column_gather(plan *p) {
    if (!p->transposes || !is_copy(p->job) || p->columns.strides[0] != 1 || p->rows.size < FEW_ROWS)
        return false;
    const bool are_few = p->columns.size * p->widest <= LINE_BYTES;
    int axis = 0;
    while (axis < p->outer_count && !(are_few && p->outer[axis].strides[0] == p->columns.size))
        axis++;
    if (axis == p->outer_count && p->rows.strides[1] != 2) return false;
    p->matrices = take_axis(p, axis);
    return true;
}

static void choose_axes(plan *p, int64_t count) {
    p->columns = take_axis(p, 0);
    const int transposed = transposed_axis(p);
    p->transposes = transposed >= 0;
    p->inner_axes = p->transposes ? 0 : choose_row_axis(p, count);
    p->rows = take_axis(p, p->transposes ? transposed : p->inner_axes);
    p->gathers_columns = choose_column_gather(p);
    if (!p->gathers_columns) move_dense_axes_inward(p);
}

/* Adds a loop around the existing ones, which takes `extent` indices of `axis` at a time, and
 * returns its index. `moved` is how many bytes the existing loops have moved each operand by their
 * last tile. */
static int add_loop(plan *p, const loop_axis *axis, int64_t extent, int64_t *moved) {
    tile_loop *loop = &p->loops[p->loop_count];
    loop->count = divide_up(axis->size, extent);
    for (int k = 0; k < p->job->count; k++) {
        const int64_t step = loop->count > 1 ? axis->strides[k] * extent * stored_size(p, k) : 0;
        loop->steps[k] = step - moved[k];
        moved[k] += (loop->count - 1) * step;
    }
    p->tiles *= loop->count;
    return p->loop_count++;
}

/* The loop over columns is normally innermost. Tiles that gather their columns, or are flat and
 * prefetched, go down the rows first, so that each continues the runs that the last one read. */
static void order_loops(plan *p) {
    int64_t moved[MAX_OPERANDS] = {0};
    const bool rows_innermost =
        !p->inner_axes && (p->gathers_columns || (p->flat && p->prefetches_next_tile));
    p->loop_count = 0;
    p->tiles = 1;
    if (rows_innermost) p->row_loop = add_loop(p, &p->rows, p->tile_rows, moved);
    p->column_loop = add_loop(p, &p->columns, p->tile_columns, moved);
    for (int i = 0; i < p->inner_axes; i++) add_loop(p, &p->outer[i], 1, moved);
    if (!rows_innermost) p->row_loop = add_loop(p, &p->rows, p->tile_rows, moved);
    p->matrix_loop = add_loop(p, &p->matrices, p->tile_matrices, moved);
    for (int i = p->inner_axes; i < p->outer_count; i++) add_loop(p, &p->outer[i], 1, moved);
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

/* Chooses non-temporal stores, and how a transposing pass prefetches. `read` and `written` are
 * bytes.
 *
 * A transposition of a few rows or columns is a few sequential streams, which the hardware
 * prefetcher follows. With many of both, access is scattered: it needs software prefetches, and
 * gains from non-temporal stores at half the size. */
static void choose_bypass(plan *p, int64_t read, int64_t written) {
    const bool writes_whole_lines =
        p->columns.size >= SHORT_ROW || p->rows.strides[0] == p->columns.size;
    const bool is_scattered =
        p->transposes && writes_whole_lines && least(p->rows.size, p->columns.size) > FEW_ROWS;
    const int64_t weight = is_scattered ? 2 : 1;
    const bool exceeds_cache = bypasses_cache(weight * read, weight * written);
    p->non_temporal = exceeds_cache && !is_in_place(p->job);
    p->prefetches_next_tile = exceeds_cache && is_scattered;
    p->tall = is_scattered && !exceeds_cache && read >= tuned_map_tall_bytes;
}

/* Decides whether kernel calls are cut into short turns. In a large pass, that interleaves several
 * rows, so that memory sees several streams. Where the next tile is prefetched, it spreads the
 * prefetches between the turns. `inputs` counts those that the kernel reads in place. */
static void choose_streams(plan *p, int64_t read_bytes) {
    int inputs = 0;
    for (int k = 1; k < p->job->count; k++) inputs += !((p->staged | p->scalars) >> k & 1);
    p->streams = p->prefetches_next_tile ? 1 : streams_for(inputs);
    const bool interleaves = p->prefetches_next_tile
                                 ? !(p->staged & 1) || is_costly(p->job)
                                 : passes_interleave && read_bytes >= interleaved_pass_bytes &&
                                       inputs && (!p->transposes || p->rows.size <= FEW_ROWS);
    p->turn_elements =
        interleaves ? round_up(interleaved_turn_bytes / p->widest, MAP_LONGEST_STEP) : 0;
}

void plan_iteration(plan *p, int64_t count, int workers) {
    const iteration *job = p->job;
    const int64_t tasks_per_worker = workers > 1 ? (int64_t)tuned_map_tasks_per_worker : 1;
    atomic_init(&p->refusal, NULL);
    merge_axes(p);
    const int64_t read = footprint(p, 1, job->count), bytes = read + footprint(p, 0, 1);
    const bool exceeds_cache = bypasses_cache(read, bytes - read);
    choose_axes(p, count);
    choose_bypass(p, read, bytes - read);
    choose_tiles(p, count, workers * tasks_per_worker);
    order_loops(p);
    const int64_t tasks_worth_running =
        count / LEAST_TASK_WORK * p->widest / 4 * job->cost / workers;
    p->tasks = least(p->tiles, workers * least(most(tasks_worth_running, 1), tasks_per_worker));

    choose_streams(p, read);
    p->fetch_ahead =
        (!p->staged || p->staged_rows < p->tile_rows) && streams_need_prefetch &&
        (cheap_passes_need_prefetch ? exceeds_cache : p->non_temporal && is_costly(job));
    p->fetch_result = !p->non_temporal && !(p->staged & 1) && should_fetch_result(bytes / workers);
    p->fetch_first = !((p->staged | p->scalars) & 2) && bytes / workers > 3 * tuned_l2_bytes;
}
