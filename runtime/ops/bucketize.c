#include <math.h>
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/iterator.h"

/* It points into the caller's memory, so observers get no copy. */
typedef struct {
    const double *at;
    size_t count;
} boundary_list;

static tn_status infer_bucketize(const op_call *call, op_result *result) {
    const boundary_list *list = call->attributes;
    if (list->count && !list->at)
        return fail(call->name, TN_ERROR_ARGUMENT, "the boundaries are NULL");
    if (list->count > INT32_MAX)
        return fail(call->name, TN_ERROR_ARGUMENT, "%zu boundaries are past the limit of %d",
                    list->count, INT32_MAX);
    for (size_t i = 0; i < list->count; i++) {
        if (isnan(list->at[i])) return fail(call->name, TN_ERROR_RANGE, "boundary %zu is NaN", i);
        if (i > 0 && list->at[i] < list->at[i - 1])
            return fail(call->name, TN_ERROR_RANGE,
                        "the boundaries are not sorted: %.17g, at position %zu, follows %.17g",
                        list->at[i], i, list->at[i - 1]);
    }
    result->dtype = TN_I32;
    result->shape = call->inputs[0]->shape;
    return TN_OK;
}

/* Narrow dtypes are searched as f32 or i32. */
static tn_dtype searched_dtype(tn_dtype dtype) {
    return dtype_size(dtype) >= 4 ? dtype : dtype_in(dtype, DTYPES_HALF) ? TN_F32 : TN_I32;
}

/* At 16 cells for each leaf, few boundaries share one. The grid must cost little beside the search,
 * and stay in the cache. */
static size_t grid_cells(int depth, size_t elements) {
    const size_t cells = (size_t)16 << depth;
    return cells <= (size_t)tuned_bucketize_most_cells && cells <= elements / 4 ? cells : 0;
}

static tn_status run_bucketize(const op_call *call, tn_tensor *result) {
    const boundary_list *list = call->attributes;
    const tn_dtype searched = searched_dtype(call->dtype);
    search_tree tree = {.depth = 1, .count = list->count};
    while (list->count >> tree.depth) tree.depth++;
    tree.cell_count = grid_cells(tree.depth, (size_t)result->count);
    const size_t grid_bytes = 2 * dtype_size(searched) * tree.cell_count;
    const size_t bytes = (dtype_size(searched) << tree.depth) + SEARCH_TREE_PADDING;
    tree.nodes = memory_allocate(call->thread, bytes + grid_bytes, call->name);
    if (!tree.nodes) return TN_ERROR_MEMORY;
    memset(tree.nodes, 0, bytes);
    tree.cells = (char *)tree.nodes + bytes;
    histogram_slots[searched].plant(&tree, list->at);

    const staging widening = {call->dtype, dtype_size(searched),
                              searched == call->dtype ? NULL
                                                      : cast_slots[call->dtype].to[searched]};
    iterate(&(iteration){.kernel = histogram_slots[searched].search,
                         .attributes = &tree,
                         .cost = call->op->cost * tree.depth,
                         .count = 2,
                         .operands = {whole_tensor(result, staging_as_is(TN_I32)),
                                      whole_tensor(call->inputs[0], widening)}});
    memory_free(call->thread, tree.nodes);
    return TN_OK;
}

const op_form bucketize_form = {.infer = infer_bucketize, .run = run_bucketize};

tn_tensor *tn_bucketize(tn_tensor *x, const double *boundaries, size_t count) {
    const boundary_list list = {boundaries, count};
    return DISPATCH(OP_bucketize, &list, x);
}
