/* Runs the tiles of iterator_plan.c. */
#include "runtime/engines/iterator.h"

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/iterator_plan.h"

typedef iterator_plan plan;

/* A shorter run is not worth aligning for stores that bypass the cache. */
enum { LEAST_STREAMED_BYTES = 768 };

enum { SMALL_TILE_BYTES = 1 << 10 };

typedef struct {
    size_t layers, rows, columns;
    matrix stored[MAX_OPERANDS]; /* the first layer */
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
    int64_t left = 0, top = 0, front = 0;
    if (index) {
        left = index % p->tiles_across * p->tile_columns;
        index = step_outer(p, 0, p->skipped, index / p->tiles_across, offsets);
        top = index % p->tiles_down * p->tile_rows;
        index /= p->tiles_down;
        front = index % p->tiles_deep * p->tile_layers;
        step_outer(p, p->skipped, p->outer_count, index / p->tiles_deep, offsets);
    }
    t->layers = (size_t)least(p->tile_layers, p->layers.size - front);
    t->rows = (size_t)least(p->tile_rows, p->rows.size - top);
    t->columns = (size_t)least(p->tile_columns, p->columns.size - left);
    for (int k = 0; k < p->job->count; k++) {
        const iterator_operand *operand = &p->job->operands[k];
        const size_t size = dtype_size(operand->staging.stored);
        const int64_t offset = offsets[k] + front * p->layers.strides[k];
        matrix whole = {(char *)operand->data + offset * (int64_t)size, p->rows.strides[k],
                        p->columns.strides[k]};
        t->stored[k] = submatrix(whole, top, left, size);
    }
}

static matrix stored_layer(const plan *p, const tile *t, int k, size_t layer) {
    const int64_t size = (int64_t)dtype_size(p->job->operands[k].staging.stored);
    matrix m = t->stored[k];
    m.data = (char *)m.data + (int64_t)layer * p->layers.strides[k] * size;
    return m;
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

/* Runs the first `count` elements, and leaves the rest. */
static inline const char *run_part(const plan *p, map_run *run, size_t count) {
    const size_t rest = run->count - count;
    run->count = count;
    const char *refusal = p->job->kernel(run);
    advance(p, run, (int64_t)count);
    run->count = rest;
    return refusal;
}

/* Stores that bypass the cache start with a line. */
static inline const char *run_head(const plan *p, map_run *run) {
    const size_t size = p->job->operands[0].staging.staged_size;
    const size_t bytes = -(uintptr_t)run->out % LINE_BYTES;
    run->stream = p->stream && !(p->staged & 1) && run->count * size >= LEAST_STREAMED_BYTES;
    return run->stream && bytes >= size ? run_part(p, run, bytes / size) : NULL;
}

/* Runs that are too short to be cut into streams are streams themselves. */
static const char *run_in_turns(const plan *p, map_run *runs, int count) {
    const size_t turn = (size_t)p->turn;
    const char *refusal = NULL;
    for (int k = 0; !refusal && k < count; k++) refusal = run_head(p, &runs[k]);
    for (bool goes_on = true; goes_on;) {
        goes_on = false;
        for (map_run *run = runs; !refusal && run < runs + count; run++) {
            if (run->count) refusal = run_part(p, run, run->count < 2 * turn ? run->count : turn);
            goes_on |= run->count != 0;
        }
    }
    return refusal;
}

static void open_run(const plan *p, map_run *run) {
    *run = (map_run){.scalars = p->scalars >> 1,
                     .fetch_ahead = p->fetch_ahead,
                     .fetch_result = p->fetch_result,
                     .fetch_first = p->fetch_first,
                     .attributes = p->job->attributes};
}

static inline void point_at_row(const plan *p, map_run *run, const matrix *views, int64_t row) {
    const iterator_operand *operands = p->job->operands;
    run->out = submatrix(views[0], row, 0, operands[0].staging.staged_size).data;
    for (int k = 1; k < p->job->count; k++)
        run->in[k - 1] = submatrix(views[k], row, 0, operands[k].staging.staged_size).data;
}

/* Each kernel call takes `step` rows, and the tile's bands take turns. */
static const char *run_bands(const plan *p, const matrix *views, int64_t rows, size_t columns,
                             int64_t step) {
    const int64_t band = round_up(divide_up(rows, p->streams), step);
    const char *refusal = NULL;
    map_run runs[MEMORY_STREAMS];
    for (int k = 0; k < MEMORY_STREAMS; k++) open_run(p, &runs[k]);
    for (int64_t top = 0; !refusal && top < band; top += step) {
        int count = 0;
        for (int64_t row = top; row < rows; row += band, count++) {
            point_at_row(p, &runs[count], views, row);
            runs[count].count = (size_t)least(step, rows - row) * columns;
        }
        refusal = run_in_turns(p, runs, count);
    }
    return refusal;
}

static const char *run_rows(const plan *p, const matrix *views, int64_t rows, size_t columns) {
    const iteration *job = p->job;
    const int64_t step = !p->flat ? 1 : p->tile_layers > 1 ? rows : least(p->staged_rows, rows);
    const size_t gap = stream_gap(step * (int64_t)columns, p->widest, p->streams);
    if (p->turn && rows > step && !gap) return run_bands(p, views, rows, columns, step);
    map_run run;
    open_run(p, &run);
    point_at_row(p, &run, views, 0);
    run.gap = gap;
    int64_t strides[MAX_OPERANDS] = {0};
    for (int k = 0; k < job->count; k++)
        strides[k] = step * views[k].row_stride * (int64_t)job->operands[k].staging.staged_size;
    const int64_t ahead = p->tall && !p->flat ? (int64_t)tuned_map_prefetched_rows : rows;
    for (int64_t top = 0;; top += step) {
        run.count = (size_t)least(step, rows - top) * columns;
        if (top + ahead < rows) prefetch_row(p, views, top + ahead, columns);
        const char *refusal = p->stream ? run_head(p, &run) : NULL;
        if (!refusal) refusal = job->kernel(&run);
        if (refusal || top + step >= rows) return refusal;
        if (p->stream) point_at_row(p, &run, views, top); /* before its head */
        run.out = (char *)run.out + strides[0];
        for (int k = 1; k < job->count; k++)
            run.in[k - 1] = (const char *)run.in[k - 1] + strides[k];
    }
}

/* A result that is converted is streamed by the cast, where the tile is one run. */
static void deliver(const plan *p, const tile *t, const matrix *staged) {
    const staging *how = &p->job->operands[0].staging;
    for (size_t layer = 0; layer < t->layers; layer++) {
        const matrix to = stored_layer(p, t, 0, layer);
        const matrix from = submatrix(*staged, (int64_t)(layer * t->rows), 0, how->staged_size);
        if (p->stream && how->convert && to.column_stride == 1 &&
            (t->rows == 1 || to.row_stride == (ptrdiff_t)t->columns))
            how->convert(&(map_run){
                .out = to.data, .in = {from.data}, .count = t->rows * t->columns, .stream = true});
        else
            stage_out(how, &to, &from, t->rows, t->columns);
    }
}

static void copy_tile(const plan *p, const tile *t) {
    const tn_dtype dtype = p->job->operands[0].staging.stored;
    const int64_t bytes = (int64_t)t->columns * p->widest;
    for (size_t layer = 0; layer < t->layers; layer++) {
        const matrix to = stored_layer(p, t, 0, layer), from = stored_layer(p, t, 1, layer);
        if (p->stream && !p->staged && bytes >= LONG_ROW_BYTES)
            copy_slots[TN_U8].rows(&(moved_rows){to.data, from.data, to.row_stride * p->widest,
                                                 from.row_stride * p->widest, NULL, t->rows,
                                                 (size_t)bytes, true});
        else
            copy_slots[dtype].tile(&to, &from, t->rows, t->columns);
    }
}

static void stage_input(const plan *p, const tile *t, int k, matrix view) {
    const staging *how = &p->job->operands[k].staging;
    const size_t rows = (size_t)least((int64_t)t->rows, p->staged_rows);
    for (size_t layer = 0; layer < t->layers; layer++) {
        const matrix from = stored_layer(p, t, k, layer);
        stage_in(how, &view, &from, rows, t->columns);
        view = submatrix(view, (int64_t)rows, 0, how->staged_size);
    }
}

static void run_tiles(void *context, int64_t task, int worker) {
    (void)worker;
    plan *p = context;
    const iteration *job = p->job;
    _Alignas(64) char buffers[TALL_STAGING_BYTES + 64 * MAX_OPERANDS];
    tile held; /* what the buffers hold: a broadcast operand is staged once */
    held.layers = held.rows = held.columns = 0;
    const int64_t staged_elements = p->tile_layers * p->staged_rows * p->tile_columns;
    const int64_t end = least((task + 1) * p->tiles_per_task, p->tiles);
    for (int64_t index = task * p->tiles_per_task; index < end; index++) {
        tile t;
        locate_tile(p, index, &t);
        if (p->copies_tiles) {
            copy_tile(p, &t);
            continue;
        }
        const bool fits =
            t.layers <= held.layers && t.rows <= held.rows && t.columns == held.columns;
        matrix views[MAX_OPERANDS];
        char *buffer = buffers;
        for (int k = 0; k < job->count; k++) {
            views[k] = t.stored[k];
            if (!(p->staged >> k & 1)) continue;
            views[k] = (matrix){buffer, (ptrdiff_t)t.columns, 1};
            buffer += round_up(staged_elements * (int64_t)job->operands[k].staging.staged_size, 64);
            if (k > 0 && !(fits && t.stored[k].data == held.stored[k].data))
                stage_input(p, &t, k, views[k]);
            if (p->staged_rows < p->tile_rows) views[k].row_stride = 0;
        }
        held = t;
        const char *refusal = run_rows(p, views, (int64_t)(t.layers * t.rows), t.columns);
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
    if (!job->operands[0].contiguous || job->operands[0].staging.convert || !plan_one_matrix(&p))
        return false;
    const loop_axis columns = p.columns, rows = p.rows;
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

bool should_fetch_result(int64_t bytes_per_thread) {
    return bytes_per_thread > tuned_l1_bytes && store_misses_stall;
}

/* An odd number of steps keeps the streams out of each other's sets of the cache. */
size_t stream_gap(int64_t count, int64_t size, int64_t streams) {
    if (count * size < (int64_t)interleaved_run_bytes) return 0;
    return (size_t)(divide_up(count, streams * MAP_LONGEST_STEP) | 1) * MAP_LONGEST_STEP;
}

static __attribute__((noinline)) const char *plan_and_run(const iteration *job, int64_t count) {
    const iterator_operand *out = &job->operands[0];
    const int64_t widest = most((int64_t)out->staging.staged_size,
                                (int64_t)job->operands[job->count - 1].staging.staged_size);
    const int workers = pool_workers((double)count * (double)widest / 4 * job->cost);
    const int64_t bytes = count * widest * job->count;
    map_run run;
    if (workers == 1 && bytes < interleaved_pass_bytes && as_single_run(job, count, &run)) {
        if (bytes > tuned_l1_bytes) {
            run.gap = stream_gap(count, widest, streams_for(job->count - 1));
            run.fetch_result = store_misses_stall;
        }
        return job->kernel(&run);
    }
    plan p;
    p.job = job;
    p.widest = widest;
    plan_iteration(&p, count, workers);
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
