/* Bin counts. One pass finds the length. In a second, each part of the ids fills tables of its own,
 * which are then summed. A table ends in a spare bin, for the ids that max_length drops.
 *
 * Most histograms have few bins. Long ones first try that, which saves the first pass. */
#include "runtime/ops/histogram.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/dispatch.h"
#include "runtime/move.h"
#include "runtime/pool.h"
#include "runtime/reduction.h"

enum {
    BLOCK = 1024,    /* of ids that are capped, or whose weights are widened, at a time */
    FEW_BINS = 2048, /* COUNT_TABLES tables of these stay in L1 */
    BINS_PER_LINE = 16,
    IDS_PER_BIN = 8,    /* that pay for clearing and summing a table */
    MANY_IDS = 1 << 17, /* that pay for tables of FEW_BINS */
    LEAST_PART = 1 << 14,
    MOST_WEIGHTED_PARTS = 16,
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

/* The largest of some contiguous ids; or -1 after an error. */
static int64_t largest_id(const char *function, const tn_tensor *ids) {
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

/* No tensor has INT64_MAX elements either, so the length may stop there. */
static int64_t length_for(const bin_attributes *bins, int64_t largest) {
    const int64_t length = most(least(largest, INT64_MAX - 1) + 1, bins->min_length);
    return bins->max_length == TN_UNKNOWN ? length : least(length, bins->max_length);
}

static tn_status find_length(const op_call *call, int64_t *length) {
    tn_tensor *x = call->inputs[0];
    int64_t largest = -1;
    if (x->count) {
        tn_tensor *ids = contiguous_as(call->thread, x, x->dtype, call->name);
        if (ids) largest = largest_id(call->name, ids);
        tensor_drop(call->thread, ids);
        if (largest < 0) return call->thread->error;
    }
    *length = length_for(call->attributes, largest);
    return TN_OK;
}

static tn_status infer_bin_count(const op_call *call, op_result *result) {
    const bin_attributes *bins = call->attributes;
    const tn_shape *ids = &call->inputs[0]->shape;
    const tn_shape *weights = &call->inputs[call->count - 1]->shape;
    if (call->count == 1) result->dtype = bins->dtype;
    if (check_dtype(call->name, "the result", result->dtype, DTYPES_REAL)) return TN_ERROR_DTYPE;
    if (bins->min_length < 0)
        return fail(call->name, TN_ERROR_ARGUMENT, "min_length is negative: %" PRId64,
                    bins->min_length);
    if (bins->max_length < TN_UNKNOWN)
        return fail(call->name, TN_ERROR_ARGUMENT,
                    "max_length is negative, and not TN_UNKNOWN: %" PRId64, bins->max_length);
    if (!same_shape(ids, weights))
        return fail(call->name, TN_ERROR_SHAPE, "the weights are %s, not %s", SHAPE_TEXT(*weights),
                    SHAPE_TEXT(*ids));
    result->shape.rank = 1;
    return find_length(call, &result->shape.dims[0]);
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
    const int64_t affordable = most(count / IDS_PER_BIN / job->length, 1);
    if (job->weights) {
        const int64_t parts = least(affordable, MOST_WEIGHTED_PARTS);
        job->share = most(divide_up(count, parts), LEAST_PART);
        job->tables_per_part = job->weights->dtype == TN_F64 ? 2 : 1;
        return dtype_in(job->weights->dtype, DTYPES_DECIMAL) ? TN_F64 : TN_U64;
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

static tn_status fill_bins(const op_call *call, const tn_tensor *ids, const tn_tensor *weights,
                           tn_tensor *result) {
    const bin_attributes *bins = call->attributes;
    const int workers = pool_workers((double)ids->count * call->op->cost);
    bin_job job = {.ids = ids,
                   .weights = weights,
                   .length = result->count,
                   .drops = bins && result->count == bins->max_length,
                   .refused = bins ? 0 : -(uint64_t)FEW_BINS};
    const tn_dtype dtype = plan_parts(&job, workers);
    const int64_t parts = divide_up(ids->count, job.share);
    /* Whole cache lines, so that threads share none. */
    const tn_shape shape =
        TN_SHAPE(parts * job.tables_per_part, round_up(job.length + 1, BINS_PER_LINE));
    job.tables = tensor_new(call->thread, dtype, &shape, call->name);
    if (!job.tables) return call->thread->error;
    const bool spreads = job.refused || (!weights && job.length <= FEW_BINS &&
                                         job.share >= COUNT_TABLES * IDS_PER_BIN * job.length);
    pool_run(workers, parts, spreads ? spread_task : direct_task, &job);
    const tn_status status = sum_tables(call, job.tables, result);
    tensor_drop(call->thread, job.tables);
    return status;
}

static tn_status run_bin_count(const op_call *call, tn_tensor *result) {
    tn_tensor *x = call->inputs[0];
    if (!x->count || !result->count) {
        zero_tensor(result);
        return TN_OK;
    }
    const bool weighted = call->count > 1;
    tn_tensor *ids = contiguous_as(call->thread, x, x->dtype, call->name);
    tn_tensor *weights = ids && weighted
                             ? contiguous_as(call->thread, call->inputs[1], call->dtype, call->name)
                             : NULL;
    const tn_status status =
        ids && (weights || !weighted) ? fill_bins(call, ids, weights, result) : TN_ERROR_MEMORY;
    tensor_drop(call->thread, ids);
    tensor_drop(call->thread, weights);
    return status;
}

/* The counts of the ids below FEW_BINS, then a bin that is 0 only if there are no others. */
static tn_status infer_few_bins(const op_call *call, op_result *result) {
    (void)call;
    result->dtype = TN_U64;
    result->shape = TN_SHAPE(FEW_BINS + 1);
    return TN_OK;
}

const op_form few_bins_form = {infer_few_bins, run_bin_count, 0};
const op_form bin_count_form = {infer_bin_count, run_bin_count, sizeof(bin_attributes)};

static tn_tensor *count_hoping_for_few_bins(tn_tensor *x, const bin_attributes *bins) {
    tn_tensor *few = DISPATCH(OP_few_bins, NULL, x);
    if (!few) return NULL;
    const uint64_t *counts = few->data;
    int64_t largest = FEW_BINS;
    while (!counts[largest]) largest--;
    if (largest == FEW_BINS) return DISPATCH(OP_bin_count, bins, x);
    return tn_cast(tn_slice(few, 0, 0, length_for(bins, largest), 1), bins->dtype);
}

tn_tensor *tn_bin_count(tn_tensor *x, tn_dtype dtype, int64_t min_length, int64_t max_length) {
    const bin_attributes bins = {min_length, max_length, dtype};
    if (!x || x->count < MANY_IDS || min_length < 0 || min_length > FEW_BINS ||
        max_length < TN_UNKNOWN || !dtype_in(dtype, DTYPES_REAL))
        return DISPATCH(OP_bin_count, &bins, x);
    composite c;
    composite_begin(&c, "bin_count");
    return composite_end(&c, count_hoping_for_few_bins(x, &bins));
}

tn_tensor *tn_bin_count_weighted(tn_tensor *x, tn_tensor *weights, int64_t min_length,
                                 int64_t max_length) {
    const bin_attributes bins = {min_length, max_length, TN_NO_DTYPE};
    return DISPATCH(OP_bin_count_weighted, &bins, x, weights);
}
