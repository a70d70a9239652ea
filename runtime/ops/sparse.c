/* Making, reading and converting sparse tensors and indexed slices. */
#include <inttypes.h>
#include <string.h>

#include "runtime/base/pool.h"
#include "runtime/core/observer.h"
#include "runtime/engines/move.h"
#include "runtime/ops/layouts.h"
#include "runtime/ops/pack.h"
#include "runtime/ops/primitives.h"

static tn_status check_part_shapes(const char *name, tn_layout layout, const tn_shape *indices,
                                   const tn_shape *values, const tn_shape *shape) {
    const bool is_sparse = layout == TN_SPARSE;
    if (count_elements(name, shape, 1) < 0) return TN_ERROR_SHAPE;
    if (!is_sparse && !shape->rank) return fail(name, TN_ERROR_SHAPE, "a scalar has no slices");
    const int64_t count = indices->rank ? indices->dims[0] : 1;
    const tn_shape wanted_indices = is_sparse ? TN_SHAPE(count, shape->rank) : TN_SHAPE(count);
    tn_shape wanted_values = is_sparse ? TN_SHAPE(count) : *shape;
    wanted_values.dims[0] = count;
    if (same_shape(indices, &wanted_indices) && same_shape(values, &wanted_values)) return TN_OK;
    return fail(name, TN_ERROR_SHAPE, "indices %s and values %s: the shape %s takes %s and %s",
                SHAPE_TEXT(*indices), SHAPE_TEXT(*values), SHAPE_TEXT(*shape),
                SHAPE_TEXT(wanted_indices), SHAPE_TEXT(wanted_values));
}

static tn_status check_bounds(const char *name, const tn_tensor *x) {
    const int64_t depth = indexed_axes(x);
    const int64_t *index = x->indices->data;
    for (int64_t entry = 0; depth && entry < x->indices->shape.dims[0]; entry++, index += depth) {
        for (int64_t axis = 0; axis < depth; axis++) {
            if ((uint64_t)index[axis] < (uint64_t)x->shape.dims[axis]) continue;
            return fail(name, TN_ERROR_RANGE,
                        "index %" PRId64 ", of entry %" PRId64 ", is outside axis %" PRId64
                        " of %s",
                        index[axis], entry, axis, SHAPE_TEXT(x->shape));
        }
    }
    return TN_OK;
}

static tn_tensor *make(const char *name, tn_layout layout, tn_tensor *indices, tn_tensor *values,
                       const tn_shape *shape) {
    if (check_dense(name, indices) || check_dense(name, values) ||
        check_dtype(name, "indices", indices->dtype, DTYPES_INDEX) ||
        check_dtype(name, "values", values->dtype, DTYPES_PLAIN) ||
        check_part_shapes(name, layout, &indices->shape, &values->shape, shape))
        return NULL;
    composite c;
    composite_begin(&c, name);
    tn_tensor *x = from_new_parts(layout, shape, tn_cast(indices, TN_I64), tn_copy(values));
    return composite_end(&c, x && !check_bounds(name, x) ? x : NULL);
}

tn_tensor *tn_sparse(tn_tensor *indices, tn_tensor *values, tn_shape shape) {
    return make("sparse", TN_SPARSE, indices, values, &shape);
}

tn_tensor *tn_indexed_slices(tn_tensor *indices, tn_tensor *values, tn_shape shape) {
    return make("indexed_slices", TN_INDEXED_SLICES, indices, values, &shape);
}

static tn_tensor *copy_of_part(const char *name, tn_tensor *x, bool of_indices) {
    if (!is_given(x)) return (void)fail_null(name), NULL;
    if (is_packed(x)) return (void)check_dense(name, x), NULL;
    if (x->layout == TN_DENSE)
        return REFUSE(name, TN_ERROR_DTYPE,
                      "a dense tensor has no parts; convert with tn_to_sparse");
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, tn_copy(of_indices ? x->indices : x->values));
}

tn_tensor *tn_indices_of(tn_tensor *x) { return copy_of_part("indices_of", x, true); }
tn_tensor *tn_values_of(tn_tensor *x) { return copy_of_part("values_of", x, false); }

/* place_rows takes contiguous rows to distinct positions among zeros, and has their number as its
 * attribute. */
static tn_status infer_place_rows(const op_call *call, op_result *result) {
    result->shape = call->inputs[0]->shape;
    result->shape.dims[0] = *(const int64_t *)call->attributes;
    return TN_OK;
}

static tn_status run_place_rows(const op_call *call, tn_tensor *result) {
    const tn_tensor *rows = call->inputs[0];
    const int64_t *positions = call->inputs[1]->data;
    const int64_t width = dims_product(&rows->shape, 1, rows->shape.rank);
    const size_t row_bytes = (size_t)width * dtype_size(rows->dtype);
    zero_tensor(result);
    for (int64_t i = 0; i < rows->shape.dims[0]; i++)
        memcpy(element_at(result, positions[i] * width), element_at(rows, i * width), row_bytes);
    return TN_OK;
}

const op_form place_rows_form = {
    .infer = infer_place_rows, .run = run_place_rows, .attribute_bytes = sizeof(int64_t)};

static tn_tensor *spread_out(tn_tensor *x) {
    if (!x || count_elements("to_dense", &x->shape, dtype_size(x->dtype)) < 0) return NULL;
    const int64_t height = dims_product(&x->shape, 0, indexed_axes(x));
    return tn_reshape(DISPATCH(OP_place_rows, &height, x->values, entry_positions(x)), x->shape);
}

tn_tensor *tn_to_dense(tn_tensor *x) {
    if (is_packed(x)) return packed_to_dense(x);
    composite c;
    composite_begin(&c, "to_dense");
    return composite_end(&c,
                         !x || x->layout == TN_DENSE ? tn_copy(x) : spread_out(merge_repeats(x)));
}

typedef struct {
    const tn_tensor *x, *positions;
    tn_tensor *indices;
} coordinates_job;

enum { POSITIONS_PER_TASK = 8192 };

/* Each position is the one before plus a carry, which seldom needs a division. */
static void coordinates_task(void *context, int64_t task, int worker) {
    (void)worker;
    const coordinates_job *job = context;
    const tn_tensor *x = job->x;
    const int64_t rank = x->shape.rank;
    const int64_t depth = indexed_axes(x);
    const int64_t first = task * POSITIONS_PER_TASK;
    const int64_t end = least(first + POSITIONS_PER_TASK, job->positions->count);
    const int64_t *position = job->positions->data;
    const int64_t *before = (const int64_t[TN_MAX_RANK]){0};
    int64_t *index = element_at(job->indices, first * rank);
    for (int64_t i = first, entry = 0; i < end; i++) {
        int64_t carry = position[i] - (i > first ? position[i - 1] : 0);
        for (int64_t axis = rank - 1; axis >= depth; axis--) {
            const int64_t sum = before[axis] + carry;
            const int64_t size = x->shape.dims[axis];
            carry = sum < size ? 0 : sum / size;
            index[axis] = sum - carry * size;
        }
        entry += carry;
        for (int64_t axis = 0; axis < depth; axis++)
            index[axis] = ((const int64_t *)x->indices->data)[entry * depth + axis];
        before = index;
        index += rank;
    }
}

/* The coordinates in `x` of rising positions within its stored values. */
static tn_tensor *coordinates_of(const tn_tensor *x, const tn_tensor *positions) {
    if (check_dense("to_sparse", positions)) return NULL;
    thread_state *thread = current_thread();
    const tn_shape shape = TN_SHAPE(positions->count, x->shape.rank);
    coordinates_job job = {x, positions, tensor_new(thread, TN_I64, &shape, "to_sparse")};
    if (job.indices)
        pool_run(pool_workers(10 * (double)job.indices->count),
                 divide_up(positions->count, POSITIONS_PER_TASK), coordinates_task, &job);
    return adopt(thread, job.indices);
}

static tn_tensor *without_zeros(tn_tensor *x) {
    tn_tensor *values = stored_values(x);
    tn_tensor *flat = values ? tn_reshape(values, TN_SHAPE(values->count)) : NULL;
    tn_tensor *positions = true_positions(tn_cast(flat, TN_BOOL));
    return positions ? from_new_parts(TN_SPARSE, &x->shape, coordinates_of(x, positions),
                                      tn_gather(flat, positions, 0))
                     : NULL;
}

tn_tensor *tn_to_sparse(tn_tensor *x) {
    composite c;
    composite_begin(&c, "to_sparse");
    return composite_end(&c, without_zeros(merge_repeats(x)));
}

tn_tensor *tn_count_non_zero_sparse(tn_tensor *x) {
    composite c;
    composite_begin(&c, "count_non_zero_sparse");
    return composite_end(&c, tn_count_non_zero(stored_values(merge_repeats(x)), TN_ALL_AXES, 0));
}

/* What the user's function makes of `values`, in a tensor that the user has no handle on. */
static tn_tensor *apply_function(tn_tensor *values, tn_unary_fn function, void *user) {
    const tn_shape shape = values->shape;
    composite c;
    callback_begin(&c);
    tn_tensor *result = function(values, user);
    result = callback_end(&c, result, "the function", "");
    if (result && !same_shape(&result->shape, &shape))
        return REFUSE(c.outer_entry, TN_ERROR_SHAPE, "the function turned %s into %s",
                      SHAPE_TEXT(shape), SHAPE_TEXT(result->shape));
    return result && !is_sole_owner(result) ? tn_copy(result) : result;
}

tn_tensor *tn_apply_unary(tn_tensor *x, tn_unary_fn function, void *user) {
    const char *name = "apply_unary";
    if (!is_given(x)) return (void)fail_null(name), NULL;
    if (is_packed(x)) return (void)check_dense(name, x), NULL;
    if (!function) return REFUSE(name, TN_ERROR_ARGUMENT, "the function is NULL");
    composite c;
    composite_begin(&c, name);
    const bool is_dense = x->layout == TN_DENSE;
    tn_tensor *values = is_dense ? x : tn_copy(x->values);
    if (values) values = apply_function(values, function, user);
    if (values && !is_dense && check_dtype(name, "values", values->dtype, DTYPES_PLAIN))
        values = NULL;
    return composite_end(&c, with_values(x, values));
}
