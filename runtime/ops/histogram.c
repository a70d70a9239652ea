/* Bin counts. One pass finds the length, and a second fills the bins. Most histograms have few
 * bins. Long ones first try that, which saves the first pass. */
#include "runtime/ops/histogram.h"

#include <inttypes.h>

#include "kernels/tuning.h"
#include "runtime/engines/binning.h"
#include "runtime/engines/move.h"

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

static tn_status run_bin_count(const op_call *call, tn_tensor *result) {
    tn_tensor *x = call->inputs[0];
    if (!x->count || !result->count) {
        zero_tensor(result);
        return TN_OK;
    }
    const bin_attributes *bins = call->attributes;
    const stray_ids strays = !bins                               ? FLAG_STRAYS
                             : result->count == bins->max_length ? DROP_STRAYS
                                                                 : NO_STRAYS;
    const bool weighted = call->count > 1;
    tn_tensor *ids = contiguous_as(call->thread, x, x->dtype, call->name);
    tn_tensor *weights = ids && weighted
                             ? contiguous_as(call->thread, call->inputs[1], call->dtype, call->name)
                             : NULL;
    const tn_status status = ids && (weights || !weighted)
                                 ? fill_bins(call, ids, weights, strays, result)
                                 : TN_ERROR_MEMORY;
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

const op_form few_bins_form = {.infer = infer_few_bins, .run = run_bin_count};
const op_form bin_count_form = {
    .infer = infer_bin_count, .run = run_bin_count, .attribute_bytes = sizeof(bin_attributes)};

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
    if (!x || x->count < tuned_bincount_many_ids || min_length < 0 || min_length > FEW_BINS ||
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
