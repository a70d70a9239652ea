/* Each part of the ids fills tables of its own, which are then summed. A table ends in a spare bin,
 * for the ids that are dropped. */
#include "runtime/engines/binning.h"

#include <inttypes.h>
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/move.h"
#include "runtime/engines/reduction.h"

enum {
    BLOCK = 1024, /* of ids that are capped, or whose weights are widened, at a time */
    BINS_PER_LINE = 16,
    MOST_WEIGHTED_PARTS = 256,
};

typedef struct {
    const tn_tensor *ids;
    int64_t share;
    _Atomic uint64_t largest;
} largest_job;

static void largest_task(void *context, int64_t task, int worker) {
    (void)worker;
    largest_job *job = context;
    const int64_t first = task * job->share;
    const uint64_t found = histogram_slots[job->ids->dtype].largest(
        element_at(job->ids, first), (size_t)least(job->share, job->ids->count - first));
    uint64_t known = job->largest;
    while (known < found && !atomic_compare_exchange_weak(&job->largest, &known, found)) continue;
}

static int64_t id_at(const tn_tensor *ids, int64_t position) {
    const void *id = element_at(ids, position);
    return ids->dtype == TN_I32 ? *(const int32_t *)id : *(const int64_t *)id;
}

int64_t largest_id(const char *function, const tn_tensor *ids) {
    const int workers = pool_workers((double)tensor_bytes(ids) / 8);
    largest_job job = {ids, divide_up(ids->count, workers), 0};
    pool_run(workers, divide_up(ids->count, job.share), largest_task, &job);
    if (job.largest <= (ids->dtype == TN_I32 ? INT32_MAX : INT64_MAX)) return (int64_t)job.largest;
    int64_t at = 0;
    while (id_at(ids, at) >= 0) at++;
    fail(function, TN_ERROR_RANGE, "the value %" PRId64 ", at position %" PRId64 ", is negative",
         id_at(ids, at), at);
    return -1;
}

typedef struct {
    const tn_tensor *ids, *weights; /* contiguous; there may be no weights */
    int64_t length;
    bool drops;       /* whether ids may lie past the length */
    uint64_t refused; /* bits of an id at which a part gives up, and sets its last bin */
    int64_t share, tables_per_part;
    tn_tensor *tables;
} bin_job;

/* f64 has no wider type to be summed in, and is compensated instead. */
static void add_weights(const bin_job *job, const binning *block, int64_t first) {
    _Alignas(64) float singles[BLOCK];
    _Alignas(64) uint64_t widened[BLOCK];
    const histogram_kernels *kernels = &histogram_slots[job->ids->dtype];
    const tn_dtype dtype = job->weights->dtype;
    const tn_dtype wide = job->tables->dtype;
    const void *weights = element_at(job->weights, first);
    if (widening_kernel(dtype)) {
        convert_run(widening_kernel(dtype), singles, weights, block->count);
        weights = singles;
    }
    if (dtype_size(dtype) < dtype_size(wide)) {
        convert_run(cast_slots[computing_dtype(dtype)].to[wide], widened, weights, block->count);
        weights = widened;
    }
    if (dtype == TN_F64)
        kernels->add_compensated(block, weights);
    else if (wide == TN_F64)
        kernels->add_doubles(block, weights);
    else
        kernels->add_integers(block, weights);
}

/* Adds a part's ids to the tables of `block`. False if it gave up. */
static bool bin_part(const bin_job *job, int64_t part, binning block) {
    const histogram_kernels *kernels = &histogram_slots[job->ids->dtype];
    _Alignas(64) uint64_t capped[BLOCK];
    const int64_t end = least((part + 1) * job->share, job->ids->count);
    for (int64_t first = part * job->share; first < end; first += BLOCK) {
        block.ids = element_at(job->ids, first);
        block.count = (size_t)least(BLOCK, end - first);
        if (job->drops) {
            kernels->cap(capped, block.ids, block.count, (uint64_t)job->length);
            block.ids = capped;
        }
        if (job->weights)
            add_weights(job, &block, first);
        else if (!kernels->count(&block, job->refused))
            return false;
    }
    return true;
}

static void direct_task(void *context, int64_t part, int worker) {
    (void)worker;
    const bin_job *job = context;
    const int64_t stride = job->tables->strides[0];
    const int64_t bins = job->tables_per_part * stride;
    void *tables = element_at(job->tables, part * bins);
    memset(tables, 0, (size_t)bins * dtype_size(job->tables->dtype));
    bin_part(job, part, (binning){.tables = tables, .stride = job->weights ? (size_t)stride : 0});
}

/* Counts into COUNT_TABLES tables that no other core ever reads. */
static void spread_task(void *context, int64_t part, int worker) {
    (void)worker;
    const bin_job *job = context;
    _Alignas(64) uint32_t tables[COUNT_TABLES * (FEW_BINS + BINS_PER_LINE)];
    const binning block = {.tables = tables, .stride = (size_t)job->tables->strides[0]};
    memset(tables, 0, COUNT_TABLES * block.stride * sizeof *tables);
    if (!bin_part(job, part, block)) tables[job->length - 1] = 1;
    histogram_slots[job->ids->dtype].merge_counts(
        element_at(job->tables, part * job->tables->strides[0]), &block);
}

/* Cuts the ids into parts, and returns the tables' dtype. Counts are exact, so their parts follow
 * the threads, and stay short enough for u32. Those of weights depend on the sizes alone. */
static tn_dtype plan_parts(bin_job *job, int workers) {
    const int64_t count = job->ids->count;
    const int64_t affordable = most(count / tuned_bincount_ids_per_bin / job->length, 1);
    if (job->weights) {
        /* Past a few, tables must be small beside their ids, or one thread would pay for many. */
        const int64_t parts =
            least(affordable, most(16, least(affordable / 8, MOST_WEIGHTED_PARTS)));
        job->share = most(divide_up(count, parts), tuned_bincount_least_ids);
        job->tables_per_part = job->weights->dtype == TN_F64 ? 2 : 1;
        return dtype_in(job->weights->dtype, DTYPES_FLOAT) ? TN_F64 : TN_U64;
    }
    job->share = least(divide_up(count, least(affordable, workers)), UINT32_MAX);
    job->tables_per_part = 1;
    return TN_U32;
}

/* Converts the first bins of a table, which leaves out the spare one. */
static tn_status deliver_bins(const op_call *call, tn_tensor *table, tn_tensor *result) {
    tn_tensor *bins = tensor_view(call->thread, table, &result->shape, NULL, 0, call->name);
    if (!bins) return TN_ERROR_MEMORY;
    convert_tensor(result, bins);
    tensor_drop(call->thread, bins);
    return TN_OK;
}

static tn_status sum_tables(const op_call *call, tn_tensor *tables, tn_tensor *result) {
    if (tables->shape.dims[0] == 1) return deliver_bins(call, tables, result);
    const tn_dtype dtype =
        tables->dtype == TN_U32 && call->inputs[0]->count > UINT32_MAX ? TN_U64 : tables->dtype;
    tn_tensor *terms = contiguous_as(call->thread, tables, dtype, call->name);
    tn_tensor *totals =
        terms ? tensor_new(call->thread, dtype, &TN_SHAPE(tables->shape.dims[1]), call->name)
              : NULL;
    tn_status status = TN_ERROR_MEMORY;
    if (totals) {
        const reduction down = {.reducer = reduce_slots[dtype].sum,
                                .x = terms,
                                .axes = 1,
                                .out = totals->data,
                                .result = staging_as_is(dtype),
                                .cost = 1};
        status = reduce(call->thread, &down, call->name);
    }
    if (!status) status = deliver_bins(call, totals, result);
    tensor_drop(call->thread, terms);
    tensor_drop(call->thread, totals);
    return status;
}

tn_status fill_bins(const op_call *call, const tn_tensor *ids, const tn_tensor *weights,
                    stray_ids strays, tn_tensor *result) {
    const int workers = pool_workers((double)ids->count * call->op->cost);
    bin_job job = {.ids = ids,
                   .weights = weights,
                   .length = result->count,
                   .drops = strays == DROP_STRAYS,
                   .refused = strays == FLAG_STRAYS ? -(uint64_t)FEW_BINS : 0};
    const tn_dtype dtype = plan_parts(&job, workers);
    const int64_t parts = divide_up(ids->count, job.share);
    /* Whole cache lines, so that threads share none. */
    const tn_shape shape =
        TN_SHAPE(parts * job.tables_per_part, round_up(job.length + 1, BINS_PER_LINE));
    job.tables = tensor_new(call->thread, dtype, &shape, call->name);
    if (!job.tables) return call->thread->error;
    const bool spreads =
        job.refused || (!weights && job.length <= FEW_BINS &&
                        job.share >= COUNT_TABLES * tuned_bincount_ids_per_bin * job.length);
    pool_run(workers, parts, spreads ? spread_task : direct_task, &job);
    const tn_status status = sum_tables(call, job.tables, result);
    tensor_drop(call->thread, job.tables);
    return status;
}
