#include "runtime/engines/scatter_rows.h"

#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/segments/grouping.h"
#include "runtime/engines/staging.h"

enum { STAGED_ELEMENTS = 2048, PREFETCHED_BYTES = 1024 };
enum { STAGED_SLICES = 4096, LONGEST_SLICE = 1 << 21 }; /* in elements */
enum { ENTRY_COST = 6 };

/* The result has `rows` rows: `size` of them for each slice of the axes before. A block is some of
 * them, or a part of one. */
typedef struct {
    const indexing *job;
    const tn_tensor *x;
    const int64_t *starts, *picks; /* the updates of each row, in CSR form */
    int64_t rows, block_rows, block_columns, blocks_across;
} scattering;

static void add_run(tn_dtype dtype, void *sums, const void *terms, int64_t count) {
    arithmetic_slots[dtype].add(
        &(map_run){.out = sums, .in = {sums, terms}, .count = (size_t)count});
}

/* The updates of one row, from column `left` on. */
typedef struct {
    const tn_tensor *updates;
    const int64_t *picks;
    int64_t count, offset, stride;
    int64_t last; /* the last valid index into `picks`, which may be a later row's */
} update_list;

static const char *update_at(const update_list *list, int64_t i) {
    return element_at(list->updates, list->offset + list->picks[i] * list->stride);
}

/* Gives update i, and prefetches the start of a later one. */
static ALWAYS_INLINE const char *next_update(const update_list *list, int64_t i, int64_t columns) {
    const int64_t size = (int64_t)dtype_size(list->updates->dtype);
    const char *later = update_at(list, least(i + 2, list->last));
    for (int64_t at = 0; at < least(columns * size, PREFETCHED_BYTES); at += LINE_BYTES)
        __builtin_prefetch(later + at);
    return update_at(list, i);
}

/* Several halves are added in f32, so that they round once. */
static void add_widened(uint16_t *to, update_list list, int64_t columns) {
    const tn_dtype dtype = list.updates->dtype;
    _Alignas(MEMORY_ALIGNMENT) float sums[STAGED_ELEMENTS], terms[STAGED_ELEMENTS];
    for (int64_t left = 0; left < columns; left += STAGED_ELEMENTS) {
        const int64_t count = least(STAGED_ELEMENTS, columns - left);
        convert_run(widening_kernel(dtype), sums, to + left, (size_t)count);
        for (int64_t i = 0; i < list.count; i++) {
            convert_run(widening_kernel(dtype), terms, next_update(&list, i, count), (size_t)count);
            add_run(TN_F32, sums, terms, count);
        }
        convert_run(narrowing_kernel(dtype), to + left, sums, (size_t)count);
        list.offset += count;
    }
}

static void update_row(const scattering *s, int64_t row, int64_t left, int64_t columns) {
    const indexing *job = s->job;
    const tn_dtype dtype = job->result->dtype;
    const int64_t *start = s->starts + row % job->size, entries = job->indices->count;
    const update_list list = {job->source,         s->picks + start[0],
                              start[1] - start[0], row / job->size * entries * job->inner + left,
                              job->inner,          entries - 1 - start[0]};
    void *to = element_at(job->result, row * job->inner + left);
    if (list.count > 1 && dtype_in(dtype, DTYPES_HALF)) {
        add_widened(to, list, columns);
        return;
    }
    for (int64_t i = 0; i < list.count; i++)
        add_run(dtype, to, next_update(&list, i, columns), columns);
}

/* `from` is NULL for zeros. */
static void start_block(void *to, const void *from, size_t bytes) {
    if (from)
        copy_slots[TN_U8].rows(&(moved_rows){.to = to, .from = from, .count = 1, .bytes = bytes});
    else
        memset(to, 0, bytes);
}

static void scatter_block(void *context, int64_t task, int worker) {
    (void)worker;
    const scattering *s = context;
    const int64_t inner = s->job->inner;
    const int64_t top = task / s->blocks_across * s->block_rows;
    const int64_t left = task % s->blocks_across * s->block_columns;
    const int64_t rows = least(s->block_rows, s->rows - top);
    const int64_t columns = least(s->block_columns, inner - left);
    const size_t bytes = (size_t)(rows * columns) * dtype_size(s->job->result->dtype);
    void *to = element_at(s->job->result, top * inner + left);
    start_block(to, s->x ? element_at(s->x, top * inner + left) : NULL, bytes);
    for (int64_t row = top; row < top + rows; row++) update_row(s, row, left, columns);
}

static bool has_long_segment(const int64_t *starts, int64_t segments) {
    for (int64_t i = 0; i < segments; i++)
        if (starts[i + 1] - starts[i] > SEGMENT_BLOCK) return true;
    return false;
}

static void scatter_blocks(const op_call *call, scattering *s) {
    const indexing *job = s->job;
    const int64_t size = (int64_t)dtype_size(job->result->dtype);
    const int64_t bytes = (int64_t)(tensor_bytes(job->result) + tensor_bytes(job->source));
    const int workers = pool_workers((double)bytes / 4 * call->op->cost);
    const int64_t room = tuned_moved_block_bytes / size;
    s->rows = job->result->count / job->inner;
    s->block_rows = most(least(room / job->inner, s->rows / (4 * workers - 3)), 1);
    s->block_columns = least(job->inner, room);
    s->blocks_across = divide_up(job->inner, s->block_columns);
    pool_run(workers, divide_up(s->rows, s->block_rows) * s->blocks_across, scatter_block, s);
}

/* Rows of one float. A task takes some slices of the axes before. */
typedef struct {
    const indexing *job;
    const tn_tensor *x;
    int64_t slices, task_slices;
} element_scattering;

static void add_elements(const indexing *job, tn_dtype dtype, void *sums, const void *terms,
                         int64_t slices) {
    const int64_t *ids = job->indices->data, count = job->indices->count, size = job->size;
    for (int64_t slice = 0; dtype == TN_F32 && slice < slices; slice++) {
        float *to = (float *)sums + slice * size;
        const float *from = (const float *)terms + slice * count;
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) to[ids[i]] += from[i];
    }
    for (int64_t slice = 0; dtype == TN_F64 && slice < slices; slice++) {
        double *to = (double *)sums + slice * size;
        const double *from = (const double *)terms + slice * count;
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) to[ids[i]] += from[i];
    }
}

static void scatter_slices(void *context, int64_t task, int worker) {
    (void)worker;
    const element_scattering *s = context;
    const indexing *job = s->job;
    const tn_dtype dtype = job->result->dtype, wide = computing_dtype(dtype);
    const int64_t first = task * s->task_slices, slices = least(s->task_slices, s->slices - first);
    const size_t count = (size_t)(slices * job->size);
    void *to = element_at(job->result, first * job->size);
    const void *from = s->x ? element_at(s->x, first * job->size) : NULL;
    const void *updates = element_at(job->source, first * job->indices->count);
    if (wide == dtype) {
        start_block(to, from, count * dtype_size(dtype));
        add_elements(job, dtype, to, updates, slices);
        return;
    }
    _Alignas(MEMORY_ALIGNMENT) float sums[STAGED_SLICES], terms[STAGED_SLICES];
    if (from)
        convert_run(widening_kernel(dtype), sums, from, count);
    else
        memset(sums, 0, count * sizeof *sums);
    convert_run(widening_kernel(dtype), terms, updates, (size_t)(slices * job->indices->count));
    add_elements(job, wide, sums, terms, slices);
    convert_run(narrowing_kernel(dtype), to, sums, count);
}

/* Returns whether no index occurs more than SEGMENT_BLOCK times. Indices with the same low bits
 * share a counter, so that the counters stay in the cache; that can only turn a true into a false.
 * If `dtype`, a constant, is f32 or f64, it also adds the updates, whose cache misses hide the
 * counting. */
static ALWAYS_INLINE bool count_repeats(const indexing *job, uint8_t *counts, int64_t slots,
                                        tn_dtype dtype) {
    const int64_t *ids = job->indices->data, count = job->indices->count;
    void *sums = job->result->data;
    const void *terms = job->source->data;
    for (int64_t i = 0; i < count; i++) {
        const int64_t id = ids[i];
        if (++counts[id & (slots - 1)] > SEGMENT_BLOCK) return false;
        if (dtype == TN_F32) ((float *)sums)[id] += ((const float *)terms)[i];
        if (dtype == TN_F64) ((double *)sums)[id] += ((const double *)terms)[i];
    }
    return true;
}

/* `added` is the dtype of a single slice to add meanwhile, or TN_NO_DTYPE. */
static tn_status repeats_are_few(const op_call *call, const indexing *job, tn_dtype added,
                                 bool *are_few) {
    int64_t slots = 1;
    while (slots < least(job->indices->count / 4, job->size)) slots *= 2;
    uint8_t *counts = memory_allocate(call->thread, (size_t)slots, call->name);
    if (!counts) return TN_ERROR_MEMORY;
    memset(counts, 0, (size_t)slots);
    *are_few = added == TN_F32   ? count_repeats(job, counts, slots, TN_F32)
               : added == TN_F64 ? count_repeats(job, counts, slots, TN_F64)
                                 : count_repeats(job, counts, slots, TN_NO_DTYPE);
    memory_free(call->thread, counts);
    return TN_OK;
}

/* A slice is one task's, so a long one is left to the segment engine, which can share it out. */
static tn_status try_scatter_elements(const op_call *call, const indexing *job, const tn_tensor *x,
                                      bool *done) {
    const int64_t longer = most(job->size, job->indices->count);
    const int64_t slices = job->result->count / job->size;
    const bool is_half = dtype_in(call->dtype, DTYPES_HALF);
    if (!dtype_in(call->dtype, DTYPES_FLOAT) || longer > (is_half ? STAGED_SLICES : LONGEST_SLICE))
        return TN_OK;
    if (slices == 1 && !is_half) {
        start_block(job->result->data, x ? x->data : NULL, tensor_bytes(job->result));
        return repeats_are_few(call, job, call->dtype, done);
    }
    const tn_status status = repeats_are_few(call, job, TN_NO_DTYPE, done);
    if (status || !*done) return status;
    element_scattering s = {job, x, slices, most(STAGED_SLICES / longer, 1)};
    pool_run(pool_workers((double)job->result->count + (double)job->source->count * ENTRY_COST),
             divide_up(slices, s.task_slices), scatter_slices, &s);
    return TN_OK;
}

tn_status try_scatter_rows(const op_call *call, const indexing *job, const tn_tensor *x,
                           bool *done) {
    const entry_list entries = {job->indices->data, NULL, job->indices->count};
    if (!job->source->count || !job->source->contiguous || (x && !x->contiguous) ||
        entries.count / SEGMENT_BLOCK > job->size)
        return TN_OK;
    if (job->inner == 1) return try_scatter_elements(call, job, x, done);
    if (job->inner * (int64_t)dtype_size(call->dtype) < tuned_scatter_long_row_bytes) return TN_OK;
    int64_t *starts = memory_allocate_array(call->thread, (size_t)(job->size + 1 + entries.count),
                                            sizeof(int64_t), call->name);
    if (!starts) return TN_ERROR_MEMORY;
    int64_t *picks = starts + job->size + 1;
    const tn_status status = sort_by_segment(call, starts, picks, job->size, entries);
    *done = !status && !has_long_segment(starts, job->size);
    if (*done) scatter_blocks(call, &(scattering){job, x, starts, picks, .rows = 0});
    memory_free(call->thread, starts);
    return status;
}
