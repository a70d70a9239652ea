/* Clipping by the norms of contiguous rows, in one pass over memory instead of two. Tapes hear of
 * the same two calls as otherwise: the norms, and the shrinking. */
#include "runtime/base/element.h"
#include "runtime/base/pool.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/staging.h"
#include "runtime/ops/clip.h"

enum { TASK_ELEMENTS = 1 << 14, STAGED_ELEMENTS = 1 << 13, LONGEST_ROW = 1 << 16, COST = 2 };

typedef struct {
    const tn_tensor *x, *out, *norms;
    double limit;
    int64_t columns, rows_per_task;
    atomic_bool is_extreme;
} rows_job;

static bool clip_halves(tn_dtype dtype, clip_rows_run run) {
    _Alignas(64) float wide[STAGED_ELEMENTS];
    void *out = run.out;
    convert_run(widening_kernel(dtype), wide, run.x, run.rows * run.columns);
    run.x = run.out = wide;
    if (!clip_slots[TN_F32].clip_rows(&run)) return false;
    convert_run(narrowing_kernel(dtype), out, wide, run.rows * run.columns);
    return true;
}

static void clip_task(void *context, int64_t task, int worker) {
    (void)worker;
    rows_job *job = context;
    const tn_dtype dtype = job->x->dtype;
    const int64_t top = task * job->rows_per_task;
    const clip_rows_run run = {element_at(job->x, top * job->columns),
                               element_at(job->out, top * job->columns),
                               element_at(job->norms, top),
                               (size_t)least(job->rows_per_task, job->norms->count - top),
                               (size_t)job->columns,
                               job->limit};
    if (!(dtype_in(dtype, DTYPES_HALF) ? clip_halves(dtype, run)
                                       : clip_slots[dtype].clip_rows(&run)))
        job->is_extreme = true;
}

/* The length of the rows that `axes` span, or 0 if `x` has no such rows for the kernel. */
static int64_t row_length(const tn_tensor *x, axis_set axes) {
    const int64_t first = x->shape.rank - __builtin_popcount(axes);
    if (!x->contiguous || !x->count || axes & (((axis_set)1 << first) - 1)) return 0;
    const int64_t columns = dims_product(&x->shape, first, x->shape.rank);
    return columns <= (dtype_in(x->dtype, DTYPES_HALF) ? STAGED_ELEMENTS : LONGEST_ROW) ? columns
                                                                                        : 0;
}

tn_status try_clip_rows(tn_tensor **x, axis_set axes, clip_factor *factor) {
    rows_job job = {.x = *x, .columns = row_length(*x, axes)};
    if (!job.columns) return TN_OK;
    thread_state *thread = current_thread();
    const char *name = op_table[OP_shrink].name;
    tn_shape kept;
    reduce_shape(&kept, &job.x->shape, axes, true);
    tn_tensor *norms = tensor_new(thread, TN_F64, &kept, name);
    tn_tensor *out = norms ? tensor_new(thread, job.x->dtype, &job.x->shape, name) : NULL;
    if (out) {
        const int64_t room = dtype_in(out->dtype, DTYPES_HALF) ? STAGED_ELEMENTS : TASK_ELEMENTS;
        job.out = out;
        job.norms = norms;
        job.limit = element_to_double(factor->limit->dtype, factor->limit->data);
        job.rows_per_task = most(room / job.columns, 1);
        pool_run(pool_workers((double)out->count * COST),
                 divide_up(norms->count, job.rows_per_task), clip_task, &job);
    }
    if (!out || job.is_extreme) {
        tensor_drop(thread, norms);
        tensor_drop(thread, out);
        return out ? TN_OK : TN_ERROR_MEMORY;
    }
    factor->norm = conclude_observed(thread, OP_norms_along, x, 1, &axes, norms);
    if (!factor->norm) {
        tensor_drop(thread, out);
        return thread->error;
    }
    tn_tensor *const operands[] = {*x, factor->limit, factor->norm, factor->divisor};
    *x = conclude_observed(thread, OP_shrink, operands, 4, NULL, out);
    return *x ? TN_OK : thread->error;
}
