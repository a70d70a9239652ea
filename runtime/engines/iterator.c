/* Small or contiguous passes go straight to their kernel. Others are planned, and run in tiles. */
#include "runtime/engines/iterator.h"

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/iterator_plan.h"

typedef iterator_plan plan;

enum { SMALL_TILE_BYTES = 1 << 10 };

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

/* The gap is an odd number of steps, so that the streams map to different cache sets. For elements
 * of 4 or 8 bytes, a step is a quarter of a page. */
size_t stream_gap(int64_t count, int64_t size, int64_t streams) {
    if (!passes_interleave || count * size < (int64_t)interleaved_run_bytes) return 0;
    const int64_t step = size < 8 ? MAP_LONGEST_STEP : MAP_LONGEST_STEP / 2;
    return (size_t)((divide_up(count, streams * step) | 1) * step);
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
    pool_run(workers, p.tasks, run_tiles, &p);
    return p.refusal;
}

/* The dtype of so many bytes, or TN_NO_DTYPE. */
static tn_dtype unsigned_dtype_of_size(int64_t bytes) {
    return bytes == 2 ? TN_U16 : bytes == 4 ? TN_U32 : bytes == 8 ? TN_U64 : TN_NO_DTYPE;
}

/* Views the `length` elements along one axis as a single element of `dtype`. Later axes have size
 * 1. Returns false unless the elements are contiguous and aligned for `dtype`. The view keeps
 * pointers to `shape` and `strides`. */
static bool fold_axis(iterator_operand *operand, int64_t from_the_end, int64_t length,
                      tn_dtype dtype, tn_shape *shape, int64_t *strides) {
    *shape = *operand->shape;
    shape->rank -= from_the_end;
    if (shape->rank < 0 || shape->dims[shape->rank] != length ||
        operand->strides[shape->rank] != 1 || (uintptr_t)operand->data % dtype_size(dtype))
        return false;
    for (int64_t i = 0; i < shape->rank; i++) {
        if (shape->dims[i] > 1 && operand->strides[i] % length) return false;
        strides[i] = operand->strides[i] / length;
    }
    *operand = (iterator_operand){operand->data, shape, strides, operand->contiguous,
                                  staging_as_is(dtype)};
    return true;
}

/* A copy moves rows of 2, 4 or 8 bytes as single elements. */
static __attribute__((noinline)) const char *fold_and_copy(const iteration *job, int64_t count) {
    const tn_shape *whole = job->operands[0].shape;
    int64_t from_the_end = 0, length = 1;
    while (length == 1 && from_the_end < whole->rank)
        length = whole->dims[whole->rank - ++from_the_end];
    const tn_dtype dtype =
        unsigned_dtype_of_size(length * (int64_t)job->operands[0].staging.staged_size);
    if (length == 1 || dtype == TN_NO_DTYPE) return plan_and_run(job, count);
    iteration folded = *job;
    tn_shape shapes[2];
    int64_t strides[2][TN_MAX_RANK];
    folded.kernel = copy_slots[dtype].run;
    for (int k = 0; k < 2; k++)
        if (!fold_axis(&folded.operands[k], from_the_end, length, dtype, &shapes[k], strides[k]))
            return plan_and_run(job, count);
    return plan_and_run(&folded, count / length);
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
    return is_copy(job) ? fold_and_copy(job, count) : plan_and_run(job, count);
}
