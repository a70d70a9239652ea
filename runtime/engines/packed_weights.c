/* Packing and unpacking, a panel and a few of its rows at a time. */
#include "runtime/engines/packed_weights.h"

#include <string.h>

#include "runtime/base/pool.h"
#include "runtime/engines/staging.h"

enum { STAGED_ROWS = 4 * BLOCK_CODES, ENCODING_COST = 30 /* of a weight, in the pool's units */ };

static packed_weights describe(tn_packing packing, tn_dtype dtype, const tn_shape *shape) {
    const weight_format format = packing == TN_PACK_8_BITS   ? WEIGHTS_8_BITS
                                 : packing == TN_PACK_4_BITS ? WEIGHTS_4_BITS
                                 : dtype == TN_F16           ? WEIGHTS_F16
                                 : dtype == TN_BF16          ? WEIGHTS_BF16
                                                             : WEIGHTS_F32;
    packed_weights w = {.format = &weight_formats[format],
                        .in = dims_product(shape, 0, shape->rank - 1),
                        .out = shape->dims[shape->rank - 1]};
    w.panels = divide_up(w.out, PACKED_COLUMNS);
    w.blocks = w.format->encode ? divide_up(w.in, BLOCK_CODES) : w.in;
    w.panel_bytes = (size_t)w.blocks * w.format->block_bytes;
    return w;
}

packed_weights weights_of(const tn_tensor *packed) {
    packed_weights w = describe(packed->packing, packed->dtype, &packed->shape);
    w.data = packed->values->data;
    return w;
}

tn_tensor *packed_new(thread_state *thread, tn_packing packing, tn_dtype dtype,
                      const tn_shape *shape, const char *function) {
    if (count_elements(function, shape, dtype_size(dtype)) < 0) return NULL;
    const packed_weights w = describe(packing, dtype, shape);
    tn_tensor *bytes = tensor_new(
        thread, TN_U8, &TN_SHAPE(w.panels, w.blocks, (int64_t)w.format->block_bytes), function);
    tn_tensor *x = bytes ? tensor_allocate(thread, dtype, shape, 0, function) : NULL;
    if (!x) {
        tensor_drop(thread, bytes);
        return NULL;
    }
    x->data = NULL;
    x->layout = TN_PACKED;
    x->packing = packing;
    x->contiguous = false;
    x->indices = NULL;
    x->values = bytes;
    return x;
}

typedef struct {
    const packed_weights *w;
    matrix from;
    tn_dtype dtype;
    atomic_bool has_failed;
} packing_job;

static void pack_panel(void *context, int64_t panel, int worker) {
    (void)worker;
    packing_job *job = context;
    const packed_weights *w = job->w;
    const size_t columns = (size_t)least(PACKED_COLUMNS, w->out - panel * PACKED_COLUMNS);
    const size_t size = dtype_size(job->dtype);
    const matrix from = submatrix(job->from, 0, panel * PACKED_COLUMNS, size);
    char *to = w->data + (size_t)panel * w->panel_bytes;
    if (!w->format->encode) {
        if (columns < PACKED_COLUMNS) memset(to, 0, w->panel_bytes);
        copy_slots[job->dtype].tile(&(matrix){to, PACKED_COLUMNS, 1}, &from, (size_t)w->in,
                                    columns);
        return;
    }
    const staging widening = staging_in(job->dtype);
    _Alignas(LINE_BYTES) float values[STAGED_ROWS][PACKED_COLUMNS];
    for (int64_t top = 0; top < w->in; top += STAGED_ROWS) {
        const size_t rows = (size_t)least(STAGED_ROWS, w->in - top);
        const matrix part = submatrix(from, top, 0, size);
        if (columns < PACKED_COLUMNS || rows % BLOCK_CODES) memset(values, 0, sizeof values);
        stage_in(&widening, &(matrix){values, PACKED_COLUMNS, 1}, &part, rows, columns);
        for (size_t row = 0; row < rows; row += BLOCK_CODES, to += w->format->block_bytes)
            if (!w->format->encode(to, (float *)values + row * PACKED_COLUMNS))
                job->has_failed = true;
    }
}

bool pack_weights(const packed_weights *w, matrix from, tn_dtype dtype) {
    packing_job job = {w, from, dtype, false};
    const double cost = w->format->encode ? ENCODING_COST : 2;
    if (w->in && w->out)
        pool_run(pool_workers((double)(w->in * w->out) * cost), w->panels, pack_panel, &job);
    return !job.has_failed;
}

typedef struct {
    const packed_weights *w;
    const int64_t *columns;
    tn_tensor *to;
    int64_t count;
} unpacking_job;

/* Fills as many columns of the result as a panel has: from one panel, or each from its own. */
static void unpack_task(void *context, int64_t task, int worker) {
    (void)worker;
    const unpacking_job *job = context;
    const packed_weights *w = job->w;
    const int64_t left = task * PACKED_COLUMNS, width = least(PACKED_COLUMNS, job->count - left);
    const int64_t block_rows = (int64_t)w->format->block_rows;
    const staging narrowing = staging_out(job->to->dtype);
    _Alignas(LINE_BYTES) float values[STAGED_ROWS * PACKED_COLUMNS],
        picked[STAGED_ROWS * PACKED_COLUMNS];
    for (int64_t top = 0; top < w->in; top += STAGED_ROWS) {
        const int64_t rows = least(STAGED_ROWS, w->in - top);
        const char *blocks = w->data + (size_t)(top / block_rows) * w->format->block_bytes;
        for (int64_t j = 0; j < (job->columns ? width : 1); j++) {
            const int64_t column = job->columns ? job->columns[left + j] : left;
            w->format->decode(values, blocks + (size_t)(column / PACKED_COLUMNS) * w->panel_bytes,
                              (size_t)divide_up(rows, block_rows));
            for (int64_t i = 0; job->columns && i < rows; i++)
                picked[i * width + j] = values[i * PACKED_COLUMNS + column % PACKED_COLUMNS];
        }
        const matrix from =
            job->columns ? (matrix){picked, width, 1} : (matrix){values, PACKED_COLUMNS, 1};
        stage_out(&narrowing,
                  &(matrix){element_at(job->to, top * job->count + left), job->count, 1}, &from,
                  (size_t)rows, (size_t)width);
    }
}

void unpack_columns(const packed_weights *w, const int64_t *columns, int64_t count, tn_tensor *to) {
    unpacking_job job = {w, columns, to, count};
    if (to->count)
        pool_run(pool_workers((double)to->count * (columns ? PACKED_COLUMNS : 2)),
                 divide_up(count, PACKED_COLUMNS), unpack_task, &job);
}
