#include "runtime/engines/scatter_rows.h"

#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/segments/grouping.h"
#include "runtime/engines/staging.h"

enum { STAGED_ELEMENTS = 2048, PREFETCHED_BYTES = 1024 };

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
} update_list;

static const char *update_at(const update_list *list, int64_t i) {
    return element_at(list->updates, list->offset + list->picks[i] * list->stride);
}

/* Several halves are added in f32, so that they round once. */
static void add_widened(uint16_t *to, update_list list, int64_t columns) {
    const tn_dtype dtype = list.updates->dtype;
    _Alignas(MEMORY_ALIGNMENT) float sums[STAGED_ELEMENTS], terms[STAGED_ELEMENTS];
    for (int64_t left = 0; left < columns; left += STAGED_ELEMENTS) {
        const int64_t count = least(STAGED_ELEMENTS, columns - left);
        convert_run(widening_kernel(dtype), sums, to + left, (size_t)count);
        for (int64_t i = 0; i < list.count; i++) {
            convert_run(widening_kernel(dtype), terms, update_at(&list, i), (size_t)count);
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
    const update_list list = {job->source, s->picks + start[0], start[1] - start[0],
                              row / job->size * entries * job->inner + left, job->inner};
    const int64_t bytes = least(columns * (int64_t)dtype_size(dtype), PREFETCHED_BYTES);
    void *to = element_at(job->result, row * job->inner + left);
    if (list.count > 1 && dtype_in(dtype, DTYPES_HALF)) {
        add_widened(to, list, columns);
        return;
    }
    for (int64_t i = 0; i < list.count; i++) {
        const char *later = update_at(&list, least(i + 2, entries - 1 - start[0]));
        for (int64_t at = 0; at < bytes; at += LINE_BYTES) __builtin_prefetch(later + at);
        add_run(dtype, to, update_at(&list, i), columns);
    }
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
    if (s->x)
        copy_slots[TN_U8].rows(&(moved_rows){
            .to = to, .from = element_at(s->x, top * inner + left), .count = 1, .bytes = bytes});
    else
        memset(to, 0, bytes);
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

tn_status try_scatter_rows(const op_call *call, const indexing *job, const tn_tensor *x,
                           bool *done) {
    const entry_list entries = {job->indices->data, NULL, job->indices->count};
    if (job->inner * (int64_t)dtype_size(call->dtype) < tuned_scatter_long_row_bytes ||
        !job->source->count || !job->source->contiguous || (x && !x->contiguous) ||
        entries.count / SEGMENT_BLOCK > job->size)
        return TN_OK;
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
