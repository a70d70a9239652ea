/* Runs the tiles of an iterator's plan: stages a tile's inputs, calls the kernel on its rows, and
 * delivers a staged result. */
#include "kernels/tuning.h"
#include "runtime/engines/iterator_plan.h"

typedef iterator_plan plan;

/* A shorter run is not worth aligning for stores that bypass the cache. */
enum { LEAST_STREAMED_BYTES = 768 };

typedef struct {
    int64_t layers, rows, columns;
    bool follows; /* another tile of the same rows */
    char *corners[MAX_OPERANDS];
} tile;

/* Where a task is among the tiles. */
typedef struct {
    int64_t counters[MOST_LOOPS];
    tile tile;
} tile_cursor;

static inline void measure_tile(const plan *p, tile_cursor *at) {
    const int64_t *counters = at->counters;
    at->tile.layers = least(p->tile_layers, p->layers.size - counters[p->deep] * p->tile_layers);
    at->tile.rows = least(p->tile_rows, p->rows.size - counters[p->down] * p->tile_rows);
    at->tile.columns =
        least(p->tile_columns + p->margin, p->columns.size - counters[p->across] * p->tile_columns);
    at->tile.follows = counters[p->across] > 0;
}

static void seek_tile(const plan *p, int64_t index, tile_cursor *at) {
    int64_t back[MAX_OPERANDS] = {0};
    for (int k = 0; k < p->job->count; k++) at->tile.corners[k] = p->job->operands[k].data;
    for (int i = 0; i < p->loop_count; i++) {
        const tile_loop *loop = &p->loops[i];
        at->counters[i] = index ? index % loop->count : 0;
        for (int k = 0; index && k < p->job->count; k++) {
            const int64_t step = loop->steps[k] + back[k];
            at->tile.corners[k] += at->counters[i] * step;
            back[k] += (loop->count - 1) * step;
        }
        if (index) index /= loop->count;
    }
    measure_tile(p, at);
}

/* There must be a next one. */
static inline void next_tile(const plan *p, tile_cursor *at) {
    int i = 0;
    while (++at->counters[i] == p->loops[i].count) at->counters[i++] = 0;
    for (int k = 0; k < p->job->count; k++) at->tile.corners[k] += p->loops[i].steps[k];
    measure_tile(p, at);
}

static inline matrix stored_layer(const plan *p, const tile *t, int k, int64_t layer) {
    return (matrix){t->corners[k] + layer * p->layers.strides[k] * stored_size(p, k),
                    p->rows.strides[k], p->columns.strides[k]};
}

/* So many elements or runs, so many bytes apart. */
typedef struct {
    int64_t count, stride;
} spacing;

/* Lists an operand's part of a tile, as runs along its densest axes. */
static void expect_operand(const plan *p, const tile *t, int k, fetch_list *ahead) {
    const int64_t size = stored_size(p, k);
    const spacing across = {t->columns, p->columns.strides[k] * size};
    const spacing down = {t->rows, p->rows.strides[k] * size};
    const bool lies_down = t->rows > 1 && down.stride < across.stride;
    const spacing axes[] = {lies_down ? down : across,
                            lies_down ? across : down,
                            {t->layers, p->layers.strides[k] * size}};
    spacing runs = {1, 0};
    int64_t bytes = size;
    for (int i = 0; i < 3; i++) {
        if (axes[i].count == 1 || axes[i].stride == 0) continue;
        if (runs.count == 1 && axes[i].stride > 0 && axes[i].stride < bytes + LINE_BYTES)
            bytes += (axes[i].count - 1) * axes[i].stride;
        else if (runs.count == 1)
            runs = axes[i];
        else if (axes[i].stride == runs.count * runs.stride)
            runs.count *= axes[i].count;
    }
    expect_runs(ahead, (uintptr_t)t->corners[k], bytes, runs.count, runs.stride,
                lies_down && (!p->down || t->columns == p->columns.size));
}

static void expect_tile(const plan *p, const tile *now, const tile *next, fetch_list *ahead) {
    for (int k = 1; k < p->job->count; k++)
        if (next->corners[k] != now->corners[k]) expect_operand(p, next, k, ahead);
    set_pace(ahead, now->layers * now->rows * p->tile_columns * stored_size(p, 0));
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

static inline void advance(const iteration *job, map_run *run, int64_t count) {
    const iterator_operand *operands = job->operands;
    run->out = (char *)run->out + count * (int64_t)operands[0].staging.staged_size;
    for (int k = 0; k + 1 < job->count; k++)
        if (!(run->scalars >> k & 1))
            run->in[k] =
                (const char *)run->in[k] + count * (int64_t)operands[k + 1].staging.staged_size;
}

/* Runs the first `count` elements, and leaves the rest. */
static inline const char *run_part(const plan *p, map_run *run, size_t count) {
    const size_t rest = run->count - count;
    run->count = count;
    const char *refusal = p->job->kernel(run);
    advance(p->job, run, (int64_t)count);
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
static const char *run_in_turns(const plan *p, map_run *runs, int count, fetch_list *ahead) {
    const size_t turn = (size_t)p->turn;
    const int64_t lines = ahead->pace * p->turn * stored_size(p, 0) / PACED_BYTES;
    const char *refusal = NULL;
    for (int k = 0; !refusal && k < count; k++) refusal = run_head(p, &runs[k]);
    for (bool goes_on = true; goes_on;) {
        goes_on = false;
        for (map_run *run = runs; !refusal && run < runs + count; run++) {
            fetch_lines(ahead, lines);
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
                             int64_t step, fetch_list *ahead) {
    const int64_t band = (divide_up(rows, p->streams * step) | 1) * step; /* see stream_gap */
    const char *refusal = NULL;
    map_run runs[MEMORY_STREAMS];
    for (int k = 0; k < p->streams; k++) open_run(p, &runs[k]);
    for (int64_t top = 0; !refusal && top < band; top += step) {
        int count = 0;
        for (int64_t row = top; row < rows; row += band, count++) {
            point_at_row(p, &runs[count], views, row);
            runs[count].count = (size_t)least(step, rows - row) * columns;
        }
        refusal = run_in_turns(p, runs, count, ahead);
    }
    return refusal;
}

static const char *run_rows(const plan *p, const matrix *views, int64_t rows, size_t columns,
                            fetch_list *ahead) {
    const iteration *job = p->job;
    const int64_t step = !p->flat ? 1 : p->tile_layers > 1 ? rows : least(p->staged_rows, rows);
    const size_t gap = stream_gap(step * (int64_t)columns, p->widest, p->streams);
    if (p->turn && (p->looks_ahead || (rows > step && !gap)))
        return run_bands(p, views, rows, columns, step, ahead);
    fetch_lines(ahead, LINES_IN_FLIGHT);
    map_run run;
    open_run(p, &run);
    point_at_row(p, &run, views, 0);
    run.gap = gap;
    int64_t strides[MAX_OPERANDS] = {0};
    for (int k = 0; step < rows && k < job->count; k++)
        strides[k] = step * views[k].row_stride * (int64_t)job->operands[k].staging.staged_size;
    const int64_t lead = p->tall && !p->flat ? (int64_t)tuned_map_prefetched_rows : rows;
    for (int64_t top = 0;; top += step) {
        run.count = (size_t)least(step, rows - top) * columns;
        if (top + lead < rows) prefetch_row(p, views, top + lead, columns);
        const char *refusal = p->stream ? run_head(p, &run) : NULL;
        if (!refusal) refusal = job->kernel(&run);
        if (refusal || top + step >= rows) return refusal;
        if (p->stream) point_at_row(p, &run, views, top); /* before its head */
        run.out = (char *)run.out + strides[0];
        for (int k = 1; k < job->count; k++)
            run.in[k - 1] = (const char *)run.in[k - 1] + strides[k];
    }
}

static void drain_layer(const plan *p, const tile *t, matrix to, const void *from,
                        fetch_list *ahead) {
    map_kernel *convert = p->job->operands[0].staging.convert;
    const int64_t size = stored_size(p, 0);
    const size_t runs = to.row_stride == t->columns && !p->margin ? 1 : (size_t)t->rows;
    const size_t count = (size_t)(t->rows * t->columns), bytes = count / runs * (size_t)size;
    const size_t own_bytes = p->margin ? (size_t)(p->tile_columns * size) : bytes;
    if (convert)
        convert(&(map_run){.out = to.data, .in = {from}, .count = count, .stream = true});
    else
        copy_slots[TN_U8].drain(&(drained_rows){to.data, from, to.row_stride * size, runs, bytes,
                                                own_bytes, p->margin && t->follows},
                                ahead);
}

/* With lines to fetch, it pauses after every few rows. */
static void deliver_layer(const plan *p, const tile *t, matrix to, matrix from, fetch_list *ahead) {
    const staging *how = &p->job->operands[0].staging;
    const int64_t size = stored_size(p, 0), row_bytes = t->columns * size;
    const int64_t step = ahead->current < ahead->count && to.column_stride == 1
                             ? divide_up(interleaved_turn_bytes, row_bytes)
                             : t->rows;
    for (int64_t top = 0; top < t->rows; top += step) {
        const matrix part = submatrix(to, top, 0, (size_t)size);
        const matrix staged = submatrix(from, top, 0, how->staged_size);
        fetch_lines(ahead, ahead->pace * step * row_bytes / PACED_BYTES);
        stage_out(how, &part, &staged, (size_t)least(step, t->rows - top), (size_t)t->columns);
    }
}

static void deliver(const plan *p, const tile *t, matrix staged, fetch_list *ahead) {
    const size_t size = p->job->operands[0].staging.staged_size;
    for (int64_t layer = 0; layer < t->layers; layer++) {
        const matrix to = stored_layer(p, t, 0, layer);
        const matrix from = submatrix(staged, layer * t->rows, 0, size);
        if (p->stream)
            drain_layer(p, t, to, from.data, ahead);
        else
            deliver_layer(p, t, to, from, ahead);
    }
}

/* A stack of small matrices takes fewer calls if it is cut the other way: a row of each layer. */
static bool is_cut_by_rows(const plan *p, const tile *t, int64_t rows) {
    return t->layers > 2 * rows && t->columns < SHORT_ROW && !p->transposes;
}

static inline matrix stored_slice(const plan *p, const tile *t, int k, bool by_rows, int64_t i) {
    if (!by_rows) return stored_layer(p, t, k, i);
    return (matrix){t->corners[k] + i * p->rows.strides[k] * stored_size(p, k),
                    p->layers.strides[k], p->columns.strides[k]};
}

static void copy_tile(const plan *p, const tile *t) {
    const tn_dtype dtype = p->job->operands[0].staging.stored;
    const int64_t bytes = t->columns * p->widest;
    const bool by_rows = is_cut_by_rows(p, t, t->rows);
    const size_t rows = (size_t)(by_rows ? t->layers : t->rows);
    for (int64_t i = 0; i < (by_rows ? t->rows : t->layers); i++) {
        const matrix to = stored_slice(p, t, 0, by_rows, i);
        const matrix from = stored_slice(p, t, 1, by_rows, i);
        if (p->stream && !p->staged && bytes >= LONG_ROW_BYTES)
            copy_slots[TN_U8].rows(&(moved_rows){to.data, from.data, to.row_stride * p->widest,
                                                 from.row_stride * p->widest, NULL, rows,
                                                 (size_t)bytes, true});
        else
            copy_slots[dtype].tile(&to, &from, rows, (size_t)t->columns);
    }
}

/* The columns of all layers are gathered, which makes them one dense matrix to transpose. */
static void copy_woven_tile(const plan *p, const tile *t, char *buffers) {
    const copy_kernels *copy = &copy_slots[p->job->operands[0].staging.stored];
    const int64_t width = t->layers * t->columns, height = t->rows;
    const spacing across = {t->columns, p->columns.strides[1]};
    const spacing deep = {t->layers, p->layers.strides[1]};
    const bool by_layer = t->layers <= t->columns;
    const spacing calls = by_layer ? deep : across, runs = by_layer ? across : deep;
    for (int64_t i = 0; i < calls.count; i++)
        copy->tile(&(matrix){buffers + i * (by_layer ? t->columns : 1) * height * p->widest,
                             (by_layer ? 1 : t->columns) * height, 1},
                   &(matrix){t->corners[1] + i * calls.stride * p->widest, runs.stride,
                             p->rows.strides[1]},
                   (size_t)runs.count, (size_t)height);
    const matrix to = stored_layer(p, t, 0, 0);
    matrix from = {buffers, 1, height};
    if (is_crowded(to.row_stride * p->widest)) {
        const matrix staged = {buffers + MOST_STAGING_BYTES / 4, width, 1};
        copy->tile(&staged, &from, (size_t)height, (size_t)width);
        from = staged;
    }
    copy->tile(&to, &from, (size_t)height, (size_t)width);
}

static void stage_input(const plan *p, const tile *t, int k, matrix view) {
    const staging *how = &p->job->operands[k].staging;
    const int64_t rows = least(t->rows, p->staged_rows);
    const bool by_rows = is_cut_by_rows(p, t, rows) && !how->convert;
    for (int64_t i = 0; i < (by_rows ? rows : t->layers); i++) {
        const matrix from = stored_slice(p, t, k, by_rows, i);
        matrix to = submatrix(view, by_rows ? i : i * rows, 0, how->staged_size);
        if (by_rows) to.row_stride *= rows;
        stage_in(how, &to, &from, (size_t)(by_rows ? t->layers : rows), (size_t)t->columns);
    }
}

/* `held` is what the buffers hold: a broadcast operand is staged once. */
static const char *run_tile(const plan *p, const tile *t, const tile *held, char *buffer,
                            fetch_list *ahead) {
    const iteration *job = p->job;
    const int64_t staged_elements = p->tile_layers * p->staged_rows * (p->tile_columns + p->margin);
    const bool fits =
        t->layers <= held->layers && t->rows <= held->rows && t->columns == held->columns;
    matrix views[MAX_OPERANDS];
    for (int k = 0; k < job->count; k++) {
        views[k] = stored_layer(p, t, k, 0);
        if (!(p->staged >> k & 1)) continue;
        const int64_t size = (int64_t)job->operands[k].staging.staged_size;
        const int64_t space = k > 0 && p->spaced ? LINE_BYTES : 0;
        views[k] = (matrix){buffer, t->columns + (space ? space / size : 0), 1};
        buffer += round_up(staged_elements * size + p->tile_rows * space, LINE_BYTES);
        if (k > 0 && !(fits && t->corners[k] == held->corners[k])) {
            fetch_lines(ahead, LINES_IN_FLIGHT);
            stage_input(p, t, k, views[k]);
        }
        if (p->staged_rows < p->tile_rows) views[k].row_stride = 0;
    }
    const bool only_moves = p->staged == 3 && is_copy(job);
    const char *refusal =
        only_moves ? NULL : run_rows(p, views, t->layers * t->rows, (size_t)t->columns, ahead);
    if (!refusal && p->staged & 1) deliver(p, t, views[only_moves], ahead);
    return refusal;
}

void run_tiles(void *context, int64_t task, int worker) {
    (void)worker;
    plan *p = context;
    _Alignas(LINE_BYTES) char
        buffers[MOST_STAGING_BYTES + MOST_SPACING_BYTES + LINE_BYTES * MAX_OPERANDS];
    const int64_t each = p->tiles / p->tasks, longer = p->tiles % p->tasks;
    const int64_t first = task * each + task * longer / p->tasks;
    const int64_t end = (task + 1) * each + (task + 1) * longer / p->tasks;
    tile_cursor next;
    tile held = {0};
    seek_tile(p, first, &next);
    for (int64_t left = end - first; left--;) {
        const tile t = next.tile;
        fetch_list ahead;
        clear_fetch_list(&ahead);
        if (left) next_tile(p, &next);
        if (left && p->looks_ahead) expect_tile(p, &t, &next.tile, &ahead);
        const char *refusal = NULL;
        if (p->woven)
            copy_woven_tile(p, &t, buffers);
        else if (p->copies_tiles)
            copy_tile(p, &t);
        else
            refusal = run_tile(p, &t, &held, buffers, &ahead);
        if (refusal) p->refusal = refusal;
        held = t;
    }
    if (p->stream) finish_streaming();
}
