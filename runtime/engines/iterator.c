/* Axes are merged, and two of them chosen as the rows and columns of tiles. An operand whose rows
 * are contiguous, or one repeated element, is used where it is; any other is staged. Short or
 * repeated rows are staged end to end, so that one kernel call covers many, and a transposed
 * operand is transposed a tile at a time. Which of two NaNs wins depends on an element's place in a
 * kernel's unrolled loop, so the thread count decides only cuts that keep those places. */
#include "runtime/engines/iterator.h"

#include <stdlib.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"

enum {
    /* A transposed operand comes slowly from beyond L2 unless it is read
     * several lines at a time. Such tall tiles only fit L2. */
    TALL_STAGING_BYTES = 80 << 10,
    TALL_LINES = 4,
    SMALL_TILE_BYTES = 1 << 10,
    SHORT_ROW = 64,
    FEW_ROWS = 8,
    MOST_STREAMS = 4,
    NEAR_STRIDE = 4, /* up to which a cache line holds several elements */
};

typedef struct {
    int64_t size;
    int64_t strides[MAX_OPERANDS];
} loop_axis;

typedef struct {
    const iteration *job;
    loop_axis outer[TN_MAX_RANK], rows, columns;
    int outer_count;
    int skipped; /* the first outer axes, which are looped over before the rows */
    int64_t tile_rows, tile_columns, tiles_down, tiles_across, tiles, tiles_per_task;
    int64_t staged_rows;      /* the tile's, or fewer if they repeat */
    unsigned staged, scalars; /* a bit for each operand */
    bool flat;                /* one kernel call takes all the staged rows */
    bool copies_tiles;        /* straight from the input to the output, with no kernel */
    int64_t streams, turn; /* a long run goes in so many parts, which advance by `turn` elements */
    bool tall, stream, fetch_ahead, fetch_result, fetch_first;
    _Atomic(const char *) refusal;
} plan;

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

/* The axis along which some operand that is strided across the columns is contiguous, or nearly so;
 * or -1. Two short axes would make tiny tiles. */
static int transposed_axis(const plan *p) {
    for (int k = 0; k < p->job->count; k++) {
        const int64_t across = llabs(p->columns.strides[k]);
        for (int64_t stride = 1; stride < across && stride <= NEAR_STRIDE; stride++)
            for (int i = 0; i < p->outer_count; i++)
                if (p->outer[i].strides[k] == stride &&
                    p->outer[i].size * p->columns.size >= 2 * SHORT_ROW)
                    return i;
    }
    return -1;
}

/* Outer axes along which an input is denser than along the rows share cache lines with the tile, so
 * they are looped over first. */
static void hasten_dense_axes(plan *p) {
    for (int i = p->skipped; i < p->outer_count; i++) {
        const loop_axis axis = p->outer[i];
        bool is_denser = false;
        for (int k = 1; k < p->job->count; k++)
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

/* `grain` is the elements in half of a thread's least work. */
static void choose_tiles(plan *p, int64_t count, int64_t tasks, int64_t grain) {
    p->columns = take_axis(p, 0);
    const int transposed = transposed_axis(p);
    p->skipped = transposed >= 0 ? 0 : roomiest_axis(p, count);
    p->rows = take_axis(p, transposed >= 0 ? transposed : p->skipped);
    hasten_dense_axes(p);
    const bool repeats = repeats_rows(p);
    p->flat = p->rows.size == 1 || p->columns.size < SHORT_ROW || repeats;
    const int64_t staging_bytes = choose_staging(p);

    /* A transposed operand gives whole cache lines, and the others keep runs long enough to
     * prefetch. */
    int64_t line = most(LINE_BYTES / (int64_t)dtype_size(p->job->operands[1].staging.stored), 16);
    p->tall = transposed >= 0 && !p->flat && p->rows.size >= TALL_LINES * line &&
              count >= tuned_l2_bytes / staging_bytes &&
              TALL_LINES * line * SHORT_ROW * staging_bytes <= TALL_STAGING_BYTES;
    if (p->tall) line *= TALL_LINES;
    const bool moves_places = p->staged || (p->flat && p->rows.size > 1);
    const int64_t share =
        moves_places ? grain * (p->tall ? TALL_LINES : 1) : divide_up(count, tasks);
    int64_t room = round_up(share, MAP_LONGEST_STEP);
    /* A plain copy may be of a repeated operand, which is staged once and must outlast the
     * others' passage through L1. */
    const int64_t budget = p->tall                               ? TALL_STAGING_BYTES
                           : transposed < 0 && !converts(p->job) ? tuned_map_staging_bytes / 2
                                                                 : tuned_map_staging_bytes;
    if (staging_bytes) room = least(room, budget / staging_bytes / 64 * 64);
    const int64_t least_rows = transposed >= 0 ? least(p->rows.size, line) : 1;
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
    if (repeats && p->rows.size * p->columns.size * staging_bytes > tuned_map_repeated_bytes)
        lengthen_tiles(p, staging_bytes, divide_up(count, tasks));

    p->tiles_across = divide_up(p->columns.size, p->tile_columns);
    p->tiles_down = divide_up(p->rows.size, p->tile_rows);
    p->tiles = p->tiles_across * p->tiles_down;
    for (int i = 0; i < p->outer_count; i++) p->tiles *= p->outer[i].size;
    p->tiles_per_task = divide_up(p->tiles, tasks);
}

typedef struct {
    size_t rows, columns;
    matrix stored[MAX_OPERANDS];
} tile;

/* Moves along outer axes [first, end), and returns what is left of the index. */
static inline int64_t step_outer(const plan *p, int first, int end, int64_t index,
                                 int64_t *offsets) {
    for (int i = first; index && i < end; index /= p->outer[i++].size)
        for (int k = 0; k < p->job->count; k++)
            offsets[k] += index % p->outer[i].size * p->outer[i].strides[k];
    return index;
}

static void locate_tile(const plan *p, int64_t index, tile *t) {
    int64_t offsets[MAX_OPERANDS] = {0};
    int64_t left = 0;
    int64_t top = 0;
    if (index) {
        left = index % p->tiles_across * p->tile_columns;
        index = step_outer(p, 0, p->skipped, index / p->tiles_across, offsets);
        top = index % p->tiles_down * p->tile_rows;
        step_outer(p, p->skipped, p->outer_count, index / p->tiles_down, offsets);
    }
    t->rows = (size_t)least(p->tile_rows, p->rows.size - top);
    t->columns = (size_t)least(p->tile_columns, p->columns.size - left);
    for (int k = 0; k < p->job->count; k++) {
        const iterator_operand *operand = &p->job->operands[k];
        const size_t size = dtype_size(operand->staging.stored);
        matrix whole = {(char *)operand->data + offsets[k] * (int64_t)size, p->rows.strides[k],
                        p->columns.strides[k]};
        t->stored[k] = submatrix(whole, top, left, size);
    }
}

/* The rows of a tall tile are too short for the hardware to find. Unless this is inlined, GCC
 * drops it as having no effect. */
static inline __attribute__((always_inline)) void prefetch_row(const plan *p, const matrix *views,
                                                               int64_t row, size_t columns) {
    for (int k = p->stream; k < p->job->count; k++) {
        if ((p->staged | p->scalars) >> k & 1) continue;
        const size_t size = p->job->operands[k].staging.staged_size;
        const char *first = submatrix(views[k], row, 0, size).data;
        for (size_t at = 0; at < columns * size; at += LINE_BYTES) __builtin_prefetch(first + at);
    }
}

static inline void advance(const plan *p, map_run *run, int64_t count) {
    const iterator_operand *operands = p->job->operands;
    run->out = (char *)run->out + count * (int64_t)operands[0].staging.staged_size;
    for (int k = 1; k < p->job->count; k++)
        if (!(p->scalars >> k & 1))
            run->in[k - 1] =
                (const char *)run->in[k - 1] + count * (int64_t)operands[k].staging.staged_size;
}

/* One core gets more from L3 and main memory out of a few streams that are pages apart than out of
 * one. So the parts of a long run take turns. */
static const char *run_long(const plan *p, map_run run) {
    const iteration *job = p->job;
    const int64_t size = (int64_t)job->operands[0].staging.staged_size;
    const int64_t count = (int64_t)run.count;
    /* Streaming stores need alignment. With one input, an element's place in the loop changes no
     * bit. */
    const int64_t head = run.stream && job->count == 2
                             ? least((int64_t)(-(uintptr_t)run.out % LINE_BYTES) / size, count)
                             : 0;
    const int64_t turns = (count - head) / p->streams / p->turn;
    const int64_t part = p->streams > 1 && turns >= 8 ? turns * p->turn : 0;
    run.count = (size_t)head;
    const char *refusal = head ? job->kernel(&run) : NULL;
    advance(p, &run, head);
    run.count = (size_t)p->turn;
    map_run parts[MOST_STREAMS];
    for (int64_t k = 0; part && k < p->streams; k++) {
        parts[k] = run;
        advance(p, &run, part);
    }
    for (int64_t done = 0; done < part; done += p->turn) {
        for (int64_t k = 0; !refusal && k < p->streams; k++) {
            refusal = job->kernel(&parts[k]);
            advance(p, &parts[k], p->turn);
        }
    }
    run.count = (size_t)(count - head - p->streams * part);
    return refusal || !run.count ? refusal : job->kernel(&run);
}

static const char *run_rows(const plan *p, const matrix *views, size_t rows, size_t columns) {
    const iteration *job = p->job;
    map_run run = {.out = views[0].data,
                   .scalars = p->scalars >> 1,
                   .stream = p->stream && !(p->staged & 1),
                   .fetch_ahead = p->fetch_ahead,
                   .fetch_result = p->fetch_result,
                   .fetch_first = p->fetch_first,
                   .attributes = job->attributes};
    const int64_t step = p->flat ? p->staged_rows : 1;
    const bool is_long = (p->stream || p->streams > 1) && step * (int64_t)columns >= 4 * p->turn;
    /* Shorter runs alternate between the halves of the tile, for two streams. */
    const int64_t runs = divide_up((int64_t)rows, step);
    const int64_t half = p->streams > 1 && !p->tall && step * (int64_t)columns < 16 * p->turn
                             ? divide_up(runs, 2)
                             : 0;
    for (int64_t i = 0; i < runs; i++) {
        const int64_t row = step * (half ? i / 2 + i % 2 * half : i);
        run.count = (size_t)least(step, (int64_t)rows - row) * columns;
        run.out = submatrix(views[0], row, 0, job->operands[0].staging.staged_size).data;
        for (int k = 1; k < job->count; k++)
            run.in[k - 1] = submatrix(views[k], row, 0, job->operands[k].staging.staged_size).data;
        if (p->tall && !p->flat && row + (int64_t)tuned_map_prefetched_rows < (int64_t)rows)
            prefetch_row(p, views, row + (int64_t)tuned_map_prefetched_rows, columns);
        const char *refusal = is_long ? run_long(p, run) : job->kernel(&run);
        if (refusal) return refusal;
    }
    return NULL;
}

/* A result that is converted is streamed by the cast, where the tile is one run. */
static void deliver(const plan *p, const tile *t, const matrix *staged) {
    const staging *how = &p->job->operands[0].staging;
    const matrix *to = &t->stored[0];
    if (p->stream && how->convert && to->column_stride == 1 &&
        (t->rows == 1 || to->row_stride == (ptrdiff_t)t->columns))
        how->convert(&(map_run){
            .out = to->data, .in = {staged->data}, .count = t->rows * t->columns, .stream = true});
    else
        stage_out(how, to, staged, t->rows, t->columns);
}

static void run_tiles(void *context, int64_t task, int worker) {
    (void)worker;
    plan *p = context;
    const iteration *job = p->job;
    _Alignas(64) char buffers[TALL_STAGING_BYTES + 64 * MAX_OPERANDS];
    tile held; /* what the buffers hold: a broadcast operand is staged once */
    held.rows = held.columns = 0;
    const int64_t end = least((task + 1) * p->tiles_per_task, p->tiles);
    for (int64_t index = task * p->tiles_per_task; index < end; index++) {
        tile t;
        locate_tile(p, index, &t);
        if (p->copies_tiles) {
            copy_slots[job->operands[0].staging.stored].tile(&t.stored[0], &t.stored[1], t.rows,
                                                             t.columns);
            continue;
        }
        matrix views[MAX_OPERANDS];
        char *buffer = buffers;
        for (int k = 0; k < job->count; k++) {
            views[k] = t.stored[k];
            if (!(p->staged >> k & 1)) continue;
            const staging *how = &job->operands[k].staging;
            views[k] = (matrix){buffer, (ptrdiff_t)t.columns, 1};
            buffer += round_up(p->staged_rows * p->tile_columns * (int64_t)how->staged_size, 64);
            bool is_held = t.rows <= held.rows && t.columns == held.columns &&
                           t.stored[k].data == held.stored[k].data;
            const size_t rows = (size_t)least((int64_t)t.rows, p->staged_rows);
            if (k > 0 && !is_held) stage_in(how, &views[k], &t.stored[k], rows, t.columns);
            if (p->staged_rows < p->tile_rows) views[k].row_stride = 0;
        }
        held = t;
        const char *refusal = run_rows(p, views, t.rows, t.columns);
        if (refusal)
            p->refusal = refusal;
        else if (p->staged & 1)
            deliver(p, &t, &views[0]);
    }
    if (p->stream) finish_streaming();
}

/* Whether every operand is one run or one element, which needs no plan. */
static bool as_single_run(const iteration *job, int64_t count, map_run *run) {
    *run = (map_run){
        .out = job->operands[0].data, .count = (size_t)count, .attributes = job->attributes};
    for (int k = 0; k < job->count; k++) {
        const iterator_operand *operand = &job->operands[k];
        if (!operand->contiguous || operand->staging.convert) return false;
        if (k == 0) continue;
        run->in[k - 1] = operand->data;
        int64_t own = dims_product(operand->shape, 0, operand->shape->rank);
        if (own == count) continue;
        if (own != 1 || job->count == 2) return false;
        run->scalars |= 1U << (k - 1);
    }
    return true;
}

/* A job of one small tile needs no plan either: what is not a run is staged whole. */
static bool as_single_tile(const iteration *job, map_run *run, char (*buffers)[SMALL_TILE_BYTES]) {
    plan p;
    p.job = job;
    merge_axes(&p);
    if (p.outer_count > 2 || !job->operands[0].contiguous || job->operands[0].staging.convert)
        return false;
    const loop_axis columns = take_axis(&p, 0), rows = take_axis(&p, 0);
    run->scalars = 0;
    for (int k = 1; k < job->count; k++) {
        const iterator_operand *operand = &job->operands[k];
        run->in[k - 1] = operand->data;
        if (!operand->staging.convert && columns.strides[k] == 1 &&
            (rows.size == 1 || rows.strides[k] == columns.size))
            continue;
        if (run->count * operand->staging.staged_size > SMALL_TILE_BYTES) return false;
        run->in[k - 1] = buffers[k - 1];
        stage_in(&operand->staging, &(matrix){buffers[k - 1], columns.size, 1},
                 &(matrix){operand->data, rows.strides[k], columns.strides[k]}, (size_t)rows.size,
                 (size_t)columns.size);
    }
    return true;
}

static bool is_in_place(const iteration *job) {
    for (int k = 1; k < job->count; k++)
        if (job->operands[k].data == job->operands[0].data) return true;
    return false;
}

/* Staging would copy twice, which pays only for repeated rows or for what is streamed out of the
 * cache. */
static bool is_tile_copy(const plan *p) {
    const staging *how = &p->job->operands[0].staging;
    if (p->job->kernel != copy_slots[how->stored].run || converts(p->job)) return false;
    if (p->tall || p->staged_rows < p->tile_rows || (p->rows.strides[1] == 0 && p->staged == 2))
        return false;
    const bool is_one_run = p->flat && !(p->staged & 1);
    if (p->stream && is_one_run) return false;
    return p->staged || (p->rows.size > 1 && p->columns.size * (int64_t)how->staged_size <
                                                 (int64_t)tuned_long_copied_row_bytes);
}

/* For a pass over `bytes`, whose widest element has `size`. */
static void choose_streams(plan *p, int64_t bytes, int64_t size) {
    p->streams = p->turn = 1;
    if (!p->stream && bytes < (int64_t)interleaved_pass_bytes) return;
    int64_t inputs = 0;
    for (int k = 1; k < p->job->count; k++) inputs += !((p->staged | p->scalars) >> k & 1);
    p->turn = round_up((int64_t)interleaved_turn_bytes / most(inputs, 1) / size, MAP_LONGEST_STEP);
    if (bytes < (int64_t)interleaved_pass_bytes || p->job->cost >= (int64_t)tuned_costly_op ||
        !inputs)
        return;
    p->streams = !p->stream ? 2 : inputs == 1 ? MOST_STREAMS : 1;
}

bool should_fetch_result(int64_t bytes_per_thread) {
    return bytes_per_thread > tuned_l1_bytes && store_misses_stall;
}

static __attribute__((noinline)) const char *plan_and_run(const iteration *job, int64_t count) {
    const iterator_operand *out = &job->operands[0];
    const int64_t widest = most((int64_t)out->staging.staged_size,
                                (int64_t)job->operands[job->count - 1].staging.staged_size);
    const int workers = pool_workers((double)count * (double)widest / 4 * job->cost);
    const bool is_huge =
        count * (int64_t)dtype_size(out->staging.stored) >= (int64_t)streamed_result_bytes;
    const bool stream = is_huge && !is_in_place(job);
    const int64_t bytes = count * widest * job->count;
    const int64_t tasks = workers > 1 ? workers * (int64_t)tuned_map_tasks_per_worker : 1;
    map_run run;
    if (tasks == 1 && !stream && bytes < (int64_t)interleaved_pass_bytes &&
        as_single_run(job, count, &run)) {
        run.fetch_result = should_fetch_result(bytes);
        return job->kernel(&run);
    }

    plan p;
    p.job = job;
    p.stream = stream;
    atomic_init(&p.refusal, NULL);
    merge_axes(&p);
    choose_tiles(&p, count, tasks, 1 + 2 * WORK_PER_THREAD / (widest * most(job->cost, 1)));
    choose_streams(&p, bytes, widest);
    p.copies_tiles = is_tile_copy(&p);
    p.fetch_ahead =
        (!p.staged || p.staged_rows < p.tile_rows) && streams_need_prefetch &&
        (cheap_passes_need_prefetch ? is_huge : stream && job->cost >= (int64_t)tuned_costly_op);
    p.fetch_result = !stream && !p.tall && !(p.staged & 1) && should_fetch_result(bytes / workers);
    p.fetch_first = !((p.staged | p.scalars) & 2) && bytes / workers > 3 * tuned_l2_bytes;
    pool_run(workers, divide_up(p.tiles, p.tiles_per_task), run_tiles, &p);
    return p.refusal;
}

const char *iterate(const iteration *job) {
    const int64_t count = dims_product(job->operands[0].shape, 0, job->operands[0].shape->rank);
    if (count == 0) return NULL;
    _Alignas(64) char buffers[MAP_MAX_INPUTS][SMALL_TILE_BYTES];
    map_run run;
    if (count <= SMALL_TILE_BYTES / (int64_t)sizeof(float) &&
        count * job->cost <= WORK_PER_THREAD &&
        (as_single_run(job, count, &run) || as_single_tile(job, &run, buffers)))
        return job->kernel(&run);
    return plan_and_run(job, count);
}
