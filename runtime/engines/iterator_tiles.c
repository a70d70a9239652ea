/* Runs the tiles of an iterator's plan: stages a tile's inputs, calls the kernel on its rows, and
 * stores the output if that is staged. */
#include "kernels/tuning.h"
#include "runtime/engines/iterator_plan.h"

typedef iterator_plan plan;

/* A shorter run is not worth aligning for non-temporal stores. */
enum { LEAST_STREAMED_BYTES = 768 };

typedef struct {
    int64_t matrices, rows, columns;
    bool follows;                /* another tile, to its left */
    char *origins[MAX_OPERANDS]; /* the first element of each operand */
} tile;

/* Where a task is among the tiles. */
typedef struct {
    int64_t counters[MOST_LOOPS];
    tile tile;
} tile_cursor;

static inline void set_tile_extents(const plan *p, tile_cursor *at) {
    const int64_t *counters = at->counters;
    at->tile.matrices =
        least(p->tile_matrices, p->matrices.size - counters[p->matrix_loop] * p->tile_matrices);
    at->tile.rows = least(p->tile_rows, p->rows.size - counters[p->row_loop] * p->tile_rows);
    at->tile.columns = least(p->tile_columns + p->overlap,
                             p->columns.size - counters[p->column_loop] * p->tile_columns);
    at->tile.follows = counters[p->column_loop] > 0;
}

static void seek_tile(const plan *p, int64_t index, tile_cursor *at) {
    int64_t moved[MAX_OPERANDS] = {0};
    for (int k = 0; k < p->job->count; k++) at->tile.origins[k] = p->job->operands[k].data;
    for (int i = 0; i < p->loop_count; i++) {
        const tile_loop *loop = &p->loops[i];
        at->counters[i] = index ? index % loop->count : 0;
        for (int k = 0; index && k < p->job->count; k++) {
            const int64_t step = loop->steps[k] + moved[k];
            at->tile.origins[k] += at->counters[i] * step;
            moved[k] += (loop->count - 1) * step;
        }
        if (index) index /= loop->count;
    }
    set_tile_extents(p, at);
}

/* There must be a next one. */
static inline void next_tile(const plan *p, tile_cursor *at) {
    int i = 0;
    while (++at->counters[i] == p->loops[i].count) at->counters[i++] = 0;
    for (int k = 0; k < p->job->count; k++) at->tile.origins[k] += p->loops[i].steps[k];
    set_tile_extents(p, at);
}

static inline matrix stored_matrix(const plan *p, const tile *t, int k, int64_t index) {
    return (matrix){t->origins[k] + index * p->matrices.strides[k] * stored_size(p, k),
                    p->rows.strides[k], p->columns.strides[k]};
}

/* A count of elements or runs, and the distance between them. */
typedef struct {
    int64_t count, stride;
} extent;

/* Adds an operand's part of a tile to the fetch list, as equally spaced runs of bytes. Taking the
 * denser axis first, each axis lengthens the run if it leaves gaps of less than a cache line, and
 * otherwise repeats it. An axis that fits neither pattern is left out. */
static void list_operand(const plan *p, const tile *t, int k, fetch_list *ahead) {
    const int64_t size = stored_size(p, k);
    const extent along_row = {t->columns, p->columns.strides[k] * size};
    const extent along_column = {t->rows, p->rows.strides[k] * size};
    const bool is_column_major = t->rows > 1 && along_column.stride < along_row.stride;
    const extent axes[] = {is_column_major ? along_column : along_row,
                           is_column_major ? along_row : along_column,
                           {t->matrices, p->matrices.strides[k] * size}};
    extent runs = {1, 0};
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
    add_to_fetch_list(ahead, (uintptr_t)t->origins[k], bytes, runs.count, runs.stride,
                      is_column_major && (!p->row_loop || t->columns == p->columns.size));
}

/* Lists the inputs of the `next` tile, to be prefetched while this one's output is written. */
static void list_next_tile(const plan *p, const tile *now, const tile *next, fetch_list *ahead) {
    for (int k = 1; k < p->job->count; k++)
        if (next->origins[k] != now->origins[k]) list_operand(p, next, k, ahead);
    set_pace(ahead, now->matrices * now->rows * p->tile_columns * stored_size(p, 0));
}

/* Prefetches a row of each operand that is used in place, except a non-temporal output. The rows of
 * a tall tile are too short for the hardware prefetcher. Unless this is inlined, GCC drops it as
 * having no effect. */
static inline __attribute__((always_inline)) void prefetch_row(const plan *p, const matrix *views,
                                                               int64_t row, size_t columns) {
    for (int k = p->non_temporal; k < p->job->count; k++) {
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

/* Calls the kernel on the first `count` elements, and leaves the rest in `run`. */
static inline const char *run_part(const plan *p, map_run *run, size_t count) {
    const size_t rest = run->count - count;
    run->count = count;
    const char *refusal = p->job->kernel(run);
    advance(p->job, run, (int64_t)count);
    run->count = rest;
    return refusal;
}

/* Decides whether the run uses non-temporal stores. Those must start at a cache line, so the
 * elements before the first one are run here. */
static inline const char *run_unaligned_head(const plan *p, map_run *run) {
    const size_t size = p->job->operands[0].staging.staged_size;
    const size_t bytes = -(uintptr_t)run->out % LINE_BYTES;
    run->stream = p->non_temporal && !(p->staged & 1) && run->count * size >= LEAST_STREAMED_BYTES;
    return run->stream && bytes >= size ? run_part(p, run, bytes / size) : NULL;
}

/* Interleaves `count` runs, a turn of each at a time, and prefetches between the turns. Runs that
 * are too short to be cut into streams thus form several streams together. */
static const char *run_in_turns(const plan *p, map_run *runs, int count, fetch_list *ahead) {
    const size_t turn = (size_t)p->turn_elements;
    const int64_t lines = ahead->pace * p->turn_elements * stored_size(p, 0) / PACED_BYTES;
    const char *refusal = NULL;
    for (int k = 0; !refusal && k < count; k++) refusal = run_unaligned_head(p, &runs[k]);
    for (bool has_more = true; has_more;) {
        has_more = false;
        for (map_run *run = runs; !refusal && run < runs + count; run++) {
            fetch_lines(ahead, lines);
            if (run->count) refusal = run_part(p, run, run->count < 2 * turn ? run->count : turn);
            has_more |= run->count != 0;
        }
    }
    return refusal;
}

static void init_run(const plan *p, map_run *run) {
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

/* Cuts the rows into `streams` blocks, and interleaves one run from each. A run is `step` rows. */
static const char *run_row_streams(const plan *p, const matrix *views, int64_t rows, size_t columns,
                                   int64_t step, fetch_list *ahead) {
    const int64_t stream_rows =
        (divide_up(rows, p->streams * step) | 1) * step; /* see stream_gap */
    const char *refusal = NULL;
    map_run runs[MEMORY_STREAMS];
    for (int k = 0; k < p->streams; k++) init_run(p, &runs[k]);
    for (int64_t top = 0; !refusal && top < stream_rows; top += step) {
        int count = 0;
        for (int64_t row = top; row < rows; row += stream_rows, count++) {
            point_at_row(p, &runs[count], views, row);
            runs[count].count = (size_t)least(step, rows - row) * columns;
        }
        refusal = run_in_turns(p, runs, count, ahead);
    }
    return refusal;
}

/* Calls the kernel on a tile's rows. `views` has each operand, in place or in its buffer. A call
 * takes `step` rows, which is one unless the tile is flat. */
static const char *run_rows(const plan *p, const matrix *views, int64_t rows, size_t columns,
                            fetch_list *ahead) {
    const iteration *job = p->job;
    const int64_t step = !p->flat ? 1 : p->tile_matrices > 1 ? rows : least(p->staged_rows, rows);
    const size_t gap = stream_gap(step * (int64_t)columns, p->widest, p->streams);
    if (p->turn_elements && (p->prefetches_next_tile || (rows > step && !gap)))
        return run_row_streams(p, views, rows, columns, step, ahead);
    fetch_lines(ahead, LINES_IN_FLIGHT);
    map_run run;
    init_run(p, &run);
    point_at_row(p, &run, views, 0);
    run.gap = gap;
    int64_t strides[MAX_OPERANDS] = {0};
    for (int k = 0; step < rows && k < job->count; k++)
        strides[k] = step * views[k].row_stride * (int64_t)job->operands[k].staging.staged_size;
    const int64_t rows_ahead = p->tall && !p->flat ? (int64_t)tuned_map_prefetched_rows : rows;
    for (int64_t top = 0;; top += step) {
        run.count = (size_t)least(step, rows - top) * columns;
        if (top + rows_ahead < rows) prefetch_row(p, views, top + rows_ahead, columns);
        const char *refusal = p->non_temporal ? run_unaligned_head(p, &run) : NULL;
        if (!refusal) refusal = job->kernel(&run);
        if (refusal || top + step >= rows) return refusal;
        if (p->non_temporal) point_at_row(p, &run, views, top); /* undoes the head's advance */
        run.out = (char *)run.out + strides[0];
        for (int k = 1; k < job->count; k++)
            run.in[k - 1] = (const char *)run.in[k - 1] + strides[k];
    }
}

/* Writes a matrix of the staged output with non-temporal stores. */
static void drain_matrix(const plan *p, const tile *t, matrix to, const void *from,
                         fetch_list *ahead) {
    map_kernel *convert = p->job->operands[0].staging.convert;
    const int64_t size = stored_size(p, 0);
    const size_t runs = to.row_stride == t->columns && !p->overlap ? 1 : (size_t)t->rows;
    const size_t count = (size_t)(t->rows * t->columns), bytes = count / runs * (size_t)size;
    const size_t own_bytes = p->overlap ? (size_t)(p->tile_columns * size) : bytes;
    if (convert)
        convert(&(map_run){.out = to.data, .in = {from}, .count = count, .stream = true});
    else
        copy_slots[TN_U8].drain(&(drained_rows){to.data, from, to.row_stride * size, runs, bytes,
                                                own_bytes, p->overlap && t->follows},
                                ahead);
}

/* The same with ordinary stores. Any listed lines are prefetched between groups of a few rows. */
static void store_matrix(const plan *p, const tile *t, matrix to, matrix from, fetch_list *ahead) {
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

static void store_output(const plan *p, const tile *t, matrix staged, fetch_list *ahead) {
    const size_t size = p->job->operands[0].staging.staged_size;
    for (int64_t index = 0; index < t->matrices; index++) {
        const matrix to = stored_matrix(p, t, 0, index);
        const matrix from = submatrix(staged, index * t->rows, 0, size);
        if (p->non_temporal)
            drain_matrix(p, t, to, from.data, ahead);
        else
            store_matrix(p, t, to, from, ahead);
    }
}

/* A tile is copied in 2-D slices, normally its matrices. Many small matrices take fewer calls if
 * slice i is row i of every matrix. */
static bool is_cut_by_rows(const plan *p, const tile *t, int64_t rows) {
    return t->matrices > 2 * rows && t->columns < SHORT_ROW && !p->transposes;
}

static inline matrix stored_slice(const plan *p, const tile *t, int k, bool by_rows, int64_t i) {
    if (!by_rows) return stored_matrix(p, t, k, i);
    return (matrix){t->origins[k] + i * p->rows.strides[k] * stored_size(p, k),
                    p->matrices.strides[k], p->columns.strides[k]};
}

static void copy_tile(const plan *p, const tile *t) {
    const tn_dtype dtype = p->job->operands[0].staging.stored;
    const int64_t bytes = t->columns * p->widest;
    const bool by_rows = is_cut_by_rows(p, t, t->rows);
    const size_t rows = (size_t)(by_rows ? t->matrices : t->rows);
    for (int64_t i = 0; i < (by_rows ? t->rows : t->matrices); i++) {
        const matrix to = stored_slice(p, t, 0, by_rows, i);
        const matrix from = stored_slice(p, t, 1, by_rows, i);
        if (p->non_temporal && !p->staged && bytes >= LONG_ROW_BYTES)
            copy_slots[TN_U8].rows(&(moved_rows){to.data, from.data, to.row_stride * p->widest,
                                                 from.row_stride * p->widest, NULL, rows,
                                                 (size_t)bytes, true});
        else
            copy_slots[dtype].tile(&to, &from, rows, (size_t)t->columns);
    }
}

/* Gathers the columns of all the tile's matrices into one column-major buffer, and transposes that
 * into the output. Output rows that conflict in the cache go through a second buffer. */
static void gather_and_transpose(const plan *p, const tile *t, char *buffers) {
    const copy_kernels *copy = &copy_slots[p->job->operands[0].staging.stored];
    const int64_t width = t->matrices * t->columns, height = t->rows;
    const extent along_row = {t->columns, p->columns.strides[1]};
    const extent along_matrices = {t->matrices, p->matrices.strides[1]};
    const bool by_matrix = t->matrices <= t->columns;
    const extent calls = by_matrix ? along_matrices : along_row,
                 runs = by_matrix ? along_row : along_matrices;
    for (int64_t i = 0; i < calls.count; i++)
        copy->tile(&(matrix){buffers + i * (by_matrix ? t->columns : 1) * height * p->widest,
                             (by_matrix ? 1 : t->columns) * height, 1},
                   &(matrix){t->origins[1] + i * calls.stride * p->widest, runs.stride,
                             p->rows.strides[1]},
                   (size_t)runs.count, (size_t)height);
    const matrix to = stored_matrix(p, t, 0, 0);
    matrix from = {buffers, 1, height};
    if (conflicts_in_cache(to.row_stride * p->widest)) {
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
    for (int64_t i = 0; i < (by_rows ? rows : t->matrices); i++) {
        const matrix from = stored_slice(p, t, k, by_rows, i);
        matrix to = submatrix(view, by_rows ? i : i * rows, 0, how->staged_size);
        if (by_rows) to.row_stride *= rows;
        stage_in(how, &to, &from, (size_t)(by_rows ? t->matrices : rows), (size_t)t->columns);
    }
}

/* The buffers still hold the `previous` tile, so an input whose origin has not moved (a broadcast
 * one) is not staged again. A copy with both sides staged stores straight from the input's
 * buffer. */
static const char *run_tile(const plan *p, const tile *t, const tile *previous, char *buffer,
                            fetch_list *ahead) {
    const iteration *job = p->job;
    const int64_t staged_elements =
        p->tile_matrices * p->staged_rows * (p->tile_columns + p->overlap);
    const bool fits = t->matrices <= previous->matrices && t->rows <= previous->rows &&
                      t->columns == previous->columns;
    matrix views[MAX_OPERANDS];
    for (int k = 0; k < job->count; k++) {
        views[k] = stored_matrix(p, t, k, 0);
        if (!(p->staged >> k & 1)) continue;
        const int64_t size = (int64_t)job->operands[k].staging.staged_size;
        const int64_t padding = k > 0 && p->pads_rows ? LINE_BYTES : 0;
        views[k] = (matrix){buffer, t->columns + (padding ? padding / size : 0), 1};
        buffer += round_up(staged_elements * size + p->tile_rows * padding, LINE_BYTES);
        if (k > 0 && !(fits && t->origins[k] == previous->origins[k])) {
            fetch_lines(ahead, LINES_IN_FLIGHT);
            stage_input(p, t, k, views[k]);
        }
        if (p->staged_rows < p->tile_rows) views[k].row_stride = 0;
    }
    const bool skips_kernel = p->staged == 3 && is_copy(job);
    const char *refusal =
        skips_kernel ? NULL : run_rows(p, views, t->matrices * t->rows, (size_t)t->columns, ahead);
    if (!refusal && p->staged & 1) store_output(p, t, views[skips_kernel], ahead);
    return refusal;
}

void run_tiles(void *context, int64_t task, int worker) {
    (void)worker;
    plan *p = context;
    _Alignas(LINE_BYTES) char
        buffers[MOST_STAGING_BYTES + MOST_PADDING_BYTES + LINE_BYTES * MAX_OPERANDS];
    const int64_t each = p->tiles / p->tasks, left_over = p->tiles % p->tasks;
    const int64_t first = task * each + task * left_over / p->tasks;
    const int64_t end = (task + 1) * each + (task + 1) * left_over / p->tasks;
    tile_cursor next;
    tile previous = {0};
    seek_tile(p, first, &next);
    for (int64_t left = end - first; left--;) {
        const tile t = next.tile;
        fetch_list ahead;
        clear_fetch_list(&ahead);
        if (left) next_tile(p, &next);
        if (left && p->prefetches_next_tile) list_next_tile(p, &t, &next.tile, &ahead);
        const char *refusal = NULL;
        if (p->gathers_columns)
            gather_and_transpose(p, &t, buffers);
        else if (p->copies_tiles)
            copy_tile(p, &t);
        else
            refusal = run_tile(p, &t, &previous, buffers, &ahead);
        if (refusal) p->refusal = refusal;
        previous = t;
    }
    if (p->non_temporal) finish_streaming();
}
