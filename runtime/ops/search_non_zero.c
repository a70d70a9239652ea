/* Where a mask is true. Its parts are counted first, so that each knows where its results go. */
#include "runtime/base/pool.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/move.h"
#include "runtime/ops/search.h"
#include "runtime/ops/view.h"

enum { MOST_PARTS = 256, BATCH = 1024, LEAST_PART = 16 * BATCH };

typedef struct {
    const tn_tensor *mask; /* contiguous */
    int64_t part_size, parts;
    int64_t starts[MOST_PARTS + 1];
    tn_tensor *result;
} mask_job;

static int64_t part_end(const mask_job *job, int64_t part) {
    return least((part + 1) * job->part_size, job->mask->count);
}

static void count_task(void *context, int64_t part, int worker) {
    (void)worker;
    mask_job *job = context;
    const int64_t first = part * job->part_size;
    job->starts[part + 1] = (int64_t)search_slots[TN_U8].count_true(
        element_at(job->mask, first), (size_t)(part_end(job, part) - first));
}

static void count_parts(mask_job *job, const tn_tensor *mask) {
    job->mask = mask;
    job->part_size = most(divide_up(mask->count, MOST_PARTS), LEAST_PART);
    job->parts = divide_up(mask->count, job->part_size);
    pool_run(pool_workers((double)mask->count / 8), job->parts, count_task, job);
    job->starts[0] = 0;
    for (int64_t i = 0; i < job->parts; i++) job->starts[i + 1] += job->starts[i];
}

/* Rising positions as indices. Only the first in each row takes any division. */
static void unravel(int64_t *out, const int64_t *positions, int64_t count, const tn_shape *shape) {
    const int64_t last = shape->rank - 1, width = shape->dims[last];
    int64_t row[TN_MAX_RANK] = {0}, row_start = 0;
    for (int64_t i = 0; i < count; i++, out += shape->rank) {
        if (positions[i] - row_start >= width) {
            int64_t rest = positions[i] / width;
            row_start = rest * width;
            for (int64_t axis = last - 1; axis > 0; rest /= shape->dims[axis--])
                row[axis] = rest % shape->dims[axis];
            row[0] = rest;
        }
        for (int64_t axis = 0; axis <= last; axis++)
            out[axis] = axis < last ? row[axis] : positions[i] - row_start;
    }
}

static void find_task(void *context, int64_t part, int worker) {
    (void)worker;
    const mask_job *job = context;
    const tn_shape *shape = &job->mask->shape;
    int64_t *out = element_at(job->result, job->starts[part] * shape->rank), batch[BATCH];
    for (int64_t first = part * job->part_size; first < part_end(job, part); first += BATCH) {
        const int64_t found = (int64_t)search_slots[TN_U8].find_true(
            shape->rank == 1 ? out : batch, element_at(job->mask, first),
            (size_t)least(BATCH, part_end(job, part) - first), first);
        if (shape->rank > 1) unravel(out, batch, found, shape);
        out += found * shape->rank;
    }
}

/* The size of the result depends on the elements, and no tape needs to hear of integers, so this
 * is no primitive. */
static tn_tensor *indices_of_true(const char *name, tn_tensor *mask) {
    mask = made_contiguous(mask);
    if (check_dense(name, mask)) return NULL;
    mask_job job;
    count_parts(&job, mask);
    job.result = tn_empty(TN_I64, TN_SHAPE(job.starts[job.parts], mask->shape.rank));
    if (job.result && job.result->count)
        pool_run(pool_workers((double)mask->count + 6 * (double)job.result->count), job.parts,
                 find_task, &job);
    return job.result;
}

tn_tensor *true_positions(tn_tensor *mask) {
    if (!mask) return NULL;
    return tn_squeeze(indices_of_true("non_zero", tn_reshape(mask, TN_SHAPE(mask->count))),
                      TN_AXES(1));
}

tn_tensor *tn_non_zero(tn_tensor *x) {
    const char *name = "non_zero";
    if (check_dense(name, x) || check_dtype(name, "operands", x->dtype, DTYPES_PLAIN)) return NULL;
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, indices_of_true(name, x->dtype == TN_BOOL ? x : tn_cast(x, TN_BOOL)));
}

tn_tensor *tn_boolean_mask(tn_tensor *x, tn_tensor *mask) {
    const char *name = "boolean_mask";
    if (check_dense(name, x) || check_dense(name, mask) ||
        check_dtype(name, "the mask", mask->dtype, DTYPES_BOOL))
        return NULL;
    tn_shape leading = x->shape, rows = TN_SHAPE(mask->count);
    leading.rank = least(leading.rank, mask->shape.rank);
    if (!same_shape(&leading, &mask->shape))
        return REFUSE(name, TN_ERROR_SHAPE, "%s does not start with the mask's shape, %s",
                      SHAPE_TEXT(x->shape), SHAPE_TEXT(mask->shape));
    if (append_dims(name, &rows, &x->shape, leading.rank, x->shape.rank)) return NULL;
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, tn_gather(tn_reshape(x, rows), true_positions(mask), 0));
}
