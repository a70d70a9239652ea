/* Axes are merged, and two of them chosen as the rows and columns of tiles. An operand whose rows
 * are contiguous, or one repeated element, is used where it is; any other is staged. Short or
 * repeated rows and small matrices are staged end to end, so that one kernel call covers many, and
 * a transposed operand is transposed a tile at a time. Which of two NaNs wins depends on an
 * element's place in a kernel's unrolled loop, so the thread count decides only cuts that keep
 * those places. */
#include "runtime/engines/iterator_plan.h"

#include <stdlib.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/bypass.h"

typedef iterator_plan plan;

enum {
    TALL_LINES = 4,
    SHORT_ROW = 64,
    FEW_ROWS = 8,
    NEAR_STRIDE = 4,       /* up to which a cache line holds several elements */
    CROWDED_BYTES = 512,   /* rows a multiple of this apart fall into a few sets of the cache */
    LEAST_TRANSPOSED = 48, /* elements */
    STREAMED_TILES = 256,
    STREAMED_ROW_BYTES = 1024,
    FEW_COLUMNS = 4,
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

static loop_axis take_axis(plan *p, int index) {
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

/* Outer axes along which an input is denser than along the rows share cache lines with the tile, so
 * they are looped over first. For a tile of very few columns, so are those of the result. */
static void hasten_dense_axes(plan *p) {
    for (int i = p->skipped; i < p->outer_count; i++) {
        const loop_axis axis = p->outer[i];
        bool is_denser = false;
        for (int k = p->columns.size < FEW_COLUMNS ? 0 : 1; k < p->job->count; k++)
            is_denser |= axis.strides[k] && llabs(axis.strides[k]) < llabs(p->rows.strides[k]) &&
                         llabs(axis.strides[k]) < SHORT_ROW;
        if (!is_denser) continue;
        for (int j = i; j > p->skipped; j--) p->outer[j] = p->outer[j - 1];
        p->outer[p->skipped++] = axis;
    }
}

/* The next axis, unless that leaves tiny tiles. Skipping it costs more beyond the cache. */
static int roomiest_axis(const plan *p, int64_t count) {
    const int64_t tiny = count <= (int64_t)tuned_map_cached_elements ? 2 * SHORT_ROW : SHORT_ROW;
    int chosen = 0;
    for (int i = 1; i < p->outer_count && p->outer[chosen].size * p->columns.size < tiny; i++)
        if (p->outer[i].size > p->outer[chosen].size) chosen = i;
    return chosen;
}

static bool converts(const iteration *job) {
    for (int k = 0; k < job->count; k++)
        if (job->operands[k].staging.convert) return true;
    return false;
}

/* Whether there are several rows of modest length, and each operand either runs through them or
 * repeats one, as a bias does. */
static bool repeats_rows(const plan *p) {
    if (p->rows.size < FEW_ROWS || p->skipped || converts(p->job)) return false;
    for (int k = 0; k < p->job->count; k++) {
        const int64_t down = p->rows.strides[k];
        const int64_t size = (int64_t)p->job->operands[k].staging.staged_size;
        if (down ? down != p->columns.size || p->columns.strides[k] != 1
                 : p->columns.size * size >= tuned_map_repeated_bytes)
            return false;
    }
    return true;
}

/* Whether whole rows follow each other, or repeat one element, in all that is not staged. */
static bool rows_run_on(const plan *p) {
    for (int k = 0; k < p->job->count; k++)
        if (!(p->staged >> k & 1) && p->rows.strides[k] != p->columns.strides[k] * p->columns.size)
            return false;
    return true;
}

/* Returns the staging bytes that one element of a tile takes. */
static int64_t choose_staging(plan *p) {
    const iteration *job = p->job;
    p->staged = p->scalars = 0;
    int64_t bytes = 0;
    for (int k = 0; k < job->count; k++) {
        const int64_t across = p->columns.strides[k];
        const bool rows_follow =
            p->rows.size == 1 || p->rows.strides[k] == across * p->columns.size;
        const bool scalar = across == 0 && k > 0 && job->count > 2;
        if (job->operands[k].staging.convert || (across != 1 && !scalar) ||
            (p->flat && !rows_follow)) {
            p->staged |= 1U << k;
            bytes += (int64_t)job->operands[k].staging.staged_size;
        } else if (scalar) {
            p->scalars |= 1U << k;
        }
    }
    return bytes;
}

/* A few copies of the repeated rows serve a tile of a whole `share`. If the room allows, they make
 * whole vectors. */
static void lengthen_tiles(plan *p, int64_t staging_bytes, int64_t share) {
    int64_t rows = 1;
    while (rows * p->columns.size % SHORT_ROW && 2 * rows <= p->tile_rows) rows *= 2;
    rows *= most(tuned_map_repeated_bytes / (rows * p->columns.size * staging_bytes), 1);
    p->staged_rows = least(rows, p->tile_rows);
    p->tile_rows = least(p->rows.size, round_up(divide_up(share, p->columns.size), p->staged_rows));
}

/* Whether the rows are a few of modest length, and there are more such matrices. */
static bool has_small_matrices(const plan *p) {
    return p->rows.size < FEW_ROWS && p->outer_count && !p->skipped &&
           p->rows.size * p->columns.size <= tuned_map_small_matrix;
}

/* Staging would copy twice. That pays for repeated rows, for short rows that are streamed out of
 * the cache, and for tall tiles whose rows would push each other out of it. */
static bool is_tile_copy(const plan *p) {
    const staging *how = &p->job->operands[0].staging;
    if (p->job->kernel != copy_slots[how->stored].run || converts(p->job)) return false;
    if (p->staged_rows < p->tile_rows ||
        (p->rows.strides[1] == 0 && p->staged == 2 && p->rows.size >= FEW_ROWS))
        return false;
    if (p->tall) return !p->stream && p->rows.strides[0] * p->widest % CROWDED_BYTES;
    if (p->stream && p->flat && !(p->staged & 1)) return false;
    return p->staged || p->rows.size > 1;
}

/* Sizes tiles for about `room` elements, with `line` rows of a transposed operand. */
static void size_tiles(plan *p, int64_t room, int64_t line) {
    const int64_t least_rows = least(p->rows.size, line);
    p->tile_columns = least(p->columns.size, most(room / least_rows / SHORT_ROW, 1) * SHORT_ROW);
    if (room >= p->columns.size * least_rows) p->tile_columns = p->columns.size;
    p->tile_rows = least(p->rows.size, most(room / p->tile_columns, 1));
    int64_t span = p->columns.size;
    for (int i = 0; i < p->skipped; i++) span *= p->outer[i].size;
    if (p->skipped)
        p->tile_rows =
            least(p->tile_rows, most((int64_t)tuned_map_revisited_elements / span, SHORT_ROW));
    if (p->tile_rows < p->rows.size && p->tile_rows > 16) p->tile_rows -= p->tile_rows % 16;
    p->staged_rows = p->tile_rows;
    if (p->staged && p->tile_columns == p->columns.size && rows_run_on(p)) p->flat = true;
    if (p->tile_columns < p->columns.size && p->tile_rows > 1) p->flat = false;
}

/* Whole matrices are stacked, if they are copied or one kernel call can take them all. */
static void stack_layers(plan *p, int64_t room) {
    const int64_t area = p->rows.size * p->columns.size;
    bool stacks = p->outer_count && !p->skipped && p->staged_rows == p->rows.size &&
                  2 * area <= room && (p->flat || p->copies_tiles);
    for (int k = 0; stacks && !p->copies_tiles && k < p->job->count; k++)
        stacks = p->staged >> k & 1 || p->outer[0].strides[k] == p->columns.strides[k] * area;
    p->layers = take_axis(p, stacks ? 0 : p->outer_count);
    p->tile_layers = stacks ? least(p->layers.size, room / area) : 1;
}

/* `grain` is the elements in half of a thread's least work. */
static void choose_tiles(plan *p, int64_t count, int64_t tasks, int64_t grain) {
    p->columns = take_axis(p, 0);
    const int transposed = transposed_axis(p);
    p->skipped = transposed >= 0 ? 0 : roomiest_axis(p, count);
    p->rows = take_axis(p, transposed >= 0 ? transposed : p->skipped);
    hasten_dense_axes(p);
    const bool repeats = repeats_rows(p);
    /* Stores past the cache need long runs, so the rows of a dense result are worth joining. */
    const bool joins_lines = p->stream && transposed < 0 && p->columns.strides[0] == 1 &&
                             p->rows.strides[0] == p->columns.size &&
                             p->columns.size * p->widest < STREAMED_ROW_BYTES;
    p->flat = p->rows.size == 1 || p->columns.size < SHORT_ROW || joins_lines || repeats ||
              has_small_matrices(p);
    const int64_t staging_bytes = choose_staging(p);

    /* A transposed operand gives whole cache lines, and the others keep runs long enough to
     * prefetch. */
    int64_t line = most(LINE_BYTES / (int64_t)dtype_size(p->job->operands[1].staging.stored), 16);
    p->tall = transposed >= 0 && !p->flat && p->rows.size >= TALL_LINES * line &&
              count >= tuned_l2_bytes / staging_bytes &&
              TALL_LINES * line * SHORT_ROW * staging_bytes <= TALL_STAGING_BYTES;
    if (p->tall) line *= TALL_LINES;
    /* Streamed runs start with the elements up to a line's end, which moves the others' places. */
    const int64_t share = p->staged || (p->flat && p->rows.size > 1)
                              ? grain * (p->tall ? TALL_LINES : 1)
                          : p->stream ? most(4 * grain, count / STREAMED_TILES)
                                      : divide_up(count, tasks);
    int64_t room = round_up(share, MAP_LONGEST_STEP);
    /* A plain copy may be of a repeated operand, which is staged once and must outlast the
     * others' passage through L1. */
    const int64_t budget = p->tall                               ? TALL_STAGING_BYTES
                           : transposed < 0 && !converts(p->job) ? tuned_map_staging_bytes / 2
                                                                 : tuned_map_staging_bytes;
    if (staging_bytes) room = least(room, budget / staging_bytes / 64 * 64);
    size_tiles(p, room, transposed >= 0 ? line : 1);
    if (repeats && p->rows.size * p->columns.size * staging_bytes > tuned_map_repeated_bytes)
        lengthen_tiles(p, staging_bytes,
                       p->stream ? count / STREAMED_TILES + 1 : divide_up(count, tasks));
    p->copies_tiles = is_tile_copy(p);
    stack_layers(p, room);
}

/* The bytes of operands [first, end), with what is broadcast counted once. */
static int64_t footprint(const plan *p, int first, int end) {
    int64_t total = 0;
    for (int k = first; k < end; k++) {
        int64_t bytes = (int64_t)dtype_size(p->job->operands[k].staging.stored);
        for (int i = 0; i < p->outer_count; i++)
            if (p->outer[i].strides[k]) bytes *= p->outer[i].size;
        total += least(bytes, INT64_MAX / 4 / MAX_OPERANDS);
    }
    return total;
}

static bool is_in_place(const iteration *job) {
    for (int k = 1; k < job->count; k++)
        if (job->operands[k].data == job->operands[0].data) return true;
    return false;
}

static void choose_streams(plan *p, int64_t read_bytes) {
    int inputs = 0;
    for (int k = 1; k < p->job->count; k++) inputs += !((p->staged | p->scalars) >> k & 1);
    p->streams = streams_for(inputs);
    p->turn = read_bytes >= interleaved_pass_bytes && inputs && !p->tall
                  ? round_up(interleaved_turn_bytes / p->widest, MAP_LONGEST_STEP)
                  : 0;
}

void plan_iteration(plan *p, int64_t count, int workers) {
    const iteration *job = p->job;
    const int64_t tasks = workers > 1 ? workers * (int64_t)tuned_map_tasks_per_worker : 1;
    atomic_init(&p->refusal, NULL);
    merge_axes(p);
    const int64_t read = footprint(p, 1, job->count), bytes = read + footprint(p, 0, 1);
    const bool is_huge = bypasses_cache(read, bytes - read);
    p->stream = is_huge && !is_in_place(job);
    choose_tiles(p, count, tasks, 1 + 2 * WORK_PER_THREAD / (p->widest * most(job->cost, 1)));
    p->tiles_across = divide_up(p->columns.size, p->tile_columns);
    p->tiles_down = divide_up(p->rows.size, p->tile_rows);
    p->tiles_deep = divide_up(p->layers.size, p->tile_layers);
    p->tiles = p->tiles_across * p->tiles_down * p->tiles_deep;
    for (int i = 0; i < p->outer_count; i++) p->tiles *= p->outer[i].size;
    p->tiles_per_task = divide_up(p->tiles, tasks);

    choose_streams(p, read);
    const bool is_costly = job->cost >= (int64_t)tuned_costly_op;
    p->fetch_ahead = (!p->staged || p->staged_rows < p->tile_rows) && streams_need_prefetch &&
                     (cheap_passes_need_prefetch ? is_huge : p->stream && is_costly);
    p->fetch_result =
        !p->stream && !p->tall && !(p->staged & 1) && should_fetch_result(bytes / workers);
    p->fetch_first = !((p->staged | p->scalars) & 2) && bytes / workers > 3 * tuned_l2_bytes;
}
