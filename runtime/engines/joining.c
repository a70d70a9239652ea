/* Contiguous inputs are moved in one job. Where the result's rows are short, a task fills whole
 * rows, so that the result passes through the cache once. Otherwise it moves a part of one input.
 */
#include "runtime/engines/joining.h"

#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/bypass.h"
#include "runtime/engines/move.h"

/* A block of narrow shares stays in L1. It is small enough for reading it to overlap with writing
 * the one before, and has enough rows to pay for the kernel calls. */
enum { BLOCK_BYTES = 4 << 10, LEAST_BLOCK_ROWS = 16, BUFFER_BYTES = 32 << 10 };

/* An input's columns. */
typedef struct {
    const char *data;
    int64_t left, bytes;
    int64_t first_task; /* where tasks take one input each */
} share;

typedef struct {
    tn_tensor *result;
    share *shares;
    int64_t count; /* of shares, none of which is empty */
    int64_t rows, row_bytes, task_bytes, block_rows, task_rows;
    bool stream;
} joining;

/* `to` is where row `top` of the result goes. */
static void move_share(const joining *job, const share *s, char *to, int64_t top, int64_t rows,
                       bool stream) {
    const int64_t size = (int64_t)dtype_size(job->result->dtype);
    const char *from = s->data + top * s->bytes;
    if (s->bytes >= LONG_ROW_BYTES && (stream || rows * s->bytes > BUFFER_BYTES))
        copy_slots[TN_U8].rows(&(moved_rows){to + s->left, from, job->row_bytes, s->bytes, NULL,
                                             (size_t)rows, (size_t)s->bytes, stream});
    else
        copy_slots[job->result->dtype].tile(&(matrix){to + s->left, job->row_bytes / size, 1},
                                            &(matrix){(void *)from, s->bytes / size, 1},
                                            (size_t)rows, (size_t)(s->bytes / size));
}

static char *result_row(const joining *job, int64_t row) {
    return (char *)job->result->data + row * job->row_bytes;
}

/* Writes a block from its buffer, and meanwhile fetches the next. */
static void drain_block(const joining *job, const char *buffer, int64_t top, int64_t rows) {
    fetch_list ahead;
    clear_fetch_list(&ahead);
    for (const share *s = job->shares; s < job->shares + job->count; s++)
        add_to_fetch_list(&ahead, (uintptr_t)s->data + (uintptr_t)((top + rows) * s->bytes),
                          rows * s->bytes, 1, 0, true);
    drain_run(result_row(job, top), buffer, rows * job->row_bytes, &ahead);
}

/* Narrow shares make whole lines in a buffer, which can bypass the cache. */
static void fill_rows(void *context, int64_t task, int worker) {
    (void)worker;
    const joining *job = context;
    const int64_t last = least((task + 1) * job->task_rows, job->rows);
    const bool buffers = job->stream && job->block_rows * job->row_bytes <= BUFFER_BYTES;
    _Alignas(MEMORY_ALIGNMENT) char buffer[BUFFER_BYTES];
    for (int64_t top = task * job->task_rows; top < last; top += job->block_rows) {
        const int64_t rows = least(job->block_rows, last - top);
        char *to = result_row(job, top);
        for (int64_t i = 0; i < job->count; i++)
            move_share(job, &job->shares[i], buffers ? buffer : to, top, rows,
                       job->stream && !buffers);
        if (buffers) drain_block(job, buffer, top, rows);
    }
    if (job->stream) finish_streaming();
}

static void fill_by_rows(joining *job, int workers) {
    const int64_t mean_share = job->row_bytes / job->count;
    job->task_rows = most(job->task_bytes / job->row_bytes, 1);
    job->block_rows = mean_share >= 2 * LONG_ROW_BYTES
                          ? tuned_moved_block_bytes / job->row_bytes
                          : (job->stream ? 1 : 4) * (int64_t)BLOCK_BYTES / job->row_bytes;
    job->block_rows = most(job->block_rows, mean_share < LONG_ROW_BYTES / 2 ? LEAST_BLOCK_ROWS : 1);
    pool_run(workers, divide_up(job->rows, job->task_rows), fill_rows, job);
}

/* A share is cut into bands of rows, or each of its rows into pieces. */
static int64_t pieces_across(const joining *job, const share *s) {
    return divide_up(s->bytes, job->task_bytes);
}

static int64_t band_rows(const joining *job, const share *s) {
    return most(job->task_bytes / s->bytes, 1);
}

static void fill_part(void *context, int64_t task, int worker) {
    (void)worker;
    const joining *job = context;
    const share *s = job->shares;
    for (int64_t left = job->count; left > 1; left -= left / 2)
        if (s[left / 2].first_task <= task) s += left / 2;
    task -= s->first_task;
    const int64_t across = pieces_across(job, s), top = task / across * band_rows(job, s);
    const int64_t done = task % across * job->task_bytes;
    if (across == 1)
        move_share(job, s, result_row(job, top), top, least(band_rows(job, s), job->rows - top),
                   job->stream);
    else
        copy_slots[TN_U8].rows(
            &(moved_rows){.to = result_row(job, top) + s->left + done,
                          .from = s->data + top * s->bytes + done,
                          .count = 1,
                          .bytes = (size_t)least(job->task_bytes, s->bytes - done),
                          .stream = job->stream});
    if (job->stream) finish_streaming();
}

static void fill_by_inputs(joining *job, int workers) {
    int64_t tasks = 0;
    for (share *s = job->shares; s < job->shares + job->count; s++) {
        s->first_task = tasks;
        tasks += pieces_across(job, s) * divide_up(job->rows, band_rows(job, s));
    }
    pool_run(workers, tasks, fill_part, job);
}

static void copy_view(const tn_tensor *x, int axis, tn_tensor *result, int64_t left) {
    const staging as_is = staging_as_is(x->dtype);
    const int64_t added_axes = result->shape.rank - x->shape.rank;
    int64_t strides[TN_MAX_RANK];
    for (int64_t k = 0; k < x->shape.rank; k++)
        strides[k] = result->strides[k < axis ? k : k + added_axes];
    copy_elements((iterator_operand){(char *)result->data + left, &x->shape, strides, false, as_is},
                  whole_tensor(x, as_is));
}

/* A result that fits one block needs no plan. */
static void join_small(const op_call *call, int axis, tn_tensor *result) {
    const int64_t rows = dims_product(&result->shape, 0, axis);
    const int64_t width = dims_product(&result->shape, axis, result->shape.rank);
    int64_t left = 0;
    for (size_t i = 0; i < call->count; i++) {
        const tn_tensor *x = call->inputs[i];
        const int64_t own = dims_product(&x->shape, axis, x->shape.rank);
        if (!own) continue;
        if (!x->contiguous)
            copy_view(x, axis, result, left * (int64_t)dtype_size(x->dtype));
        else if (rows == 1)
            memcpy(element_at(result, left), x->data, tensor_bytes(x));
        else
            copy_slots[x->dtype].tile(&(matrix){element_at(result, left), width, 1},
                                      &(matrix){x->data, own, 1}, (size_t)rows, (size_t)own);
        left += own;
    }
}

tn_status join_inputs(const op_call *call, int axis, tn_tensor *result) {
    const int64_t bytes = (int64_t)tensor_bytes(result);
    if (bytes <= BUFFER_BYTES) {
        join_small(call, axis, result);
        return TN_OK;
    }
    const int workers = pool_workers((double)bytes / 4 * call->op->cost);
    joining job = {.result = result,
                   .shares =
                       memory_allocate_array(call->thread, call->count, sizeof(share), call->name),
                   .rows = dims_product(&result->shape, 0, axis),
                   .task_bytes = round_up(moved_task_bytes(bytes, workers), LINE_BYTES),
                   .stream = bypasses_cache(bytes, bytes)};
    if (!job.shares) return TN_ERROR_MEMORY;
    bool has_views = false;
    for (size_t i = 0; i < call->count; i++) {
        const tn_tensor *x = call->inputs[i];
        const int64_t own = (int64_t)tensor_bytes(x) / job.rows;
        if (own && x->contiguous)
            job.shares[job.count++] = (share){x->data, job.row_bytes, own, 0};
        else if (own)
            copy_view(x, axis, result, job.row_bytes);
        has_views |= own && !x->contiguous;
        job.row_bytes += own;
    }
    const bool has_short_rows = job.row_bytes / LONG_ROW_BYTES < job.count ||
                                (job.row_bytes <= tuned_join_short_row_bytes && !job.stream);
    if (has_short_rows && !has_views)
        fill_by_rows(&job, workers);
    else
        fill_by_inputs(&job, workers);
    memory_free(call->thread, job.shares);
    return TN_OK;
}
