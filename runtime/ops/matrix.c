/* Diagonals and bands. */
#include "runtime/ops/matrix.h"

#include <string.h>

#include "runtime/core/dispatch.h"
#include "runtime/engines/move.h"

static int pairs_of(const op_call *call) { return *(const int *)call->attributes; }

tn_status check_matrices(const char *name, const tn_tensor *x) {
    if (x->shape.rank >= 2) return TN_OK;
    return fail(name, TN_ERROR_SHAPE, "%s has fewer than two axes", SHAPE_TEXT(x->shape));
}

static void find_diagonal(const tn_tensor *x, int pairs, op_result *view) {
    view->shape = x->shape;
    view->shape.rank -= pairs;
    memcpy(view->strides, x->strides, sizeof view->strides);
    for (int64_t i = view->shape.rank - pairs; i < view->shape.rank; i++) {
        view->shape.dims[i] = least(x->shape.dims[i], x->shape.dims[i + pairs]);
        view->strides[i] += x->strides[i + pairs];
    }
}

static tn_status infer_diagonal(const op_call *call, op_result *view) {
    if (pairs_of(call) && check_matrices(call->name, call->inputs[0])) return TN_ERROR_SHAPE;
    find_diagonal(call->inputs[0], pairs_of(call), view);
    return TN_OK;
}

static tn_status infer_set_diagonal(const op_call *call, op_result *result) {
    const tn_shape *shape = &call->inputs[0]->shape;
    const tn_shape *given = &call->inputs[1]->shape;
    if (infer_diagonal(call, result)) return TN_ERROR_SHAPE;
    if (!same_shape(&result->shape, given))
        return fail(call->name, TN_ERROR_SHAPE, "the diagonal of %s is %s, not %s",
                    SHAPE_TEXT(*shape), SHAPE_TEXT(result->shape), SHAPE_TEXT(*given));
    result->shape = *shape;
    return TN_OK;
}

static tn_status run_set_diagonal(const op_call *call, tn_tensor *result) {
    const staging as_is = staging_as_is(result->dtype);
    op_result diagonal;
    find_diagonal(result, pairs_of(call), &diagonal);
    convert_tensor(result, call->inputs[0]);
    copy_elements((iterator_operand){result->data, &diagonal.shape, diagonal.strides, false, as_is},
                  whole_tensor(call->inputs[1], as_is));
    return TN_OK;
}

const op_form diagonal_form = {.infer = infer_diagonal, .attribute_bytes = sizeof(int)};
const op_form set_diagonal_form = {
    .infer = infer_set_diagonal, .run = run_set_diagonal, .attribute_bytes = sizeof(int)};

tn_tensor *diagonal_of(tn_tensor *x, int pairs) { return DISPATCH(OP_diagonal, &pairs, x); }

tn_tensor *set_diagonal(tn_tensor *x, tn_tensor *diagonal, int pairs) {
    return DISPATCH(OP_set_diagonal, &pairs, x, diagonal);
}

tn_tensor *repeated_zero(const tn_tensor *like, tn_shape shape) {
    tn_tensor *zero = dtype_in(like->dtype, DTYPES_QUANTIZED)
                          ? tn_quantize(tn_zeros(TN_F32, TN_SCALAR), like->dtype, like->range.min,
                                        like->range.max)
                          : tn_zeros(like->dtype, TN_SCALAR);
    return tn_broadcast_to(zero, shape);
}

tn_status check_numbers(const char *name, const tn_tensor *x) {
    const tn_status status = check_dense(name, x);
    return status ? status : check_dtype(name, "operands", x->dtype, DTYPES_NUMBER);
}

static tn_tensor *among_zeros(const char *name, tn_tensor *diagonal, int pairs) {
    tn_shape shape = diagonal->shape;
    if (append_dims(name, &shape, &diagonal->shape, shape.rank - pairs, shape.rank)) return NULL;
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, set_diagonal(repeated_zero(diagonal, shape), diagonal, pairs));
}

static tn_tensor *copy_of_diagonal(const char *name, tn_tensor *x, int pairs) {
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, tn_copy(diagonal_of(x, pairs)));
}

tn_tensor *tn_diag(tn_tensor *diagonal) {
    if (check_numbers("diag", diagonal)) return NULL;
    return among_zeros("diag", diagonal, (int)diagonal->shape.rank);
}

tn_tensor *tn_diag_part(tn_tensor *x) {
    const char *name = "diag_part";
    if (check_numbers(name, x)) return NULL;
    const int pairs = (int)x->shape.rank / 2;
    const int64_t *dims = x->shape.dims;
    if (x->shape.rank % 2 || memcmp(dims, dims + pairs, (size_t)pairs * sizeof *dims) != 0)
        return REFUSE(name, TN_ERROR_SHAPE, "%s is not two equal halves", SHAPE_TEXT(x->shape));
    return copy_of_diagonal(name, x, pairs);
}

tn_tensor *tn_matrix_diag(tn_tensor *diagonal) {
    const char *name = "matrix_diag";
    if (check_dense(name, diagonal)) return NULL;
    if (!diagonal->shape.rank) return REFUSE(name, TN_ERROR_SHAPE, "a scalar is no diagonal");
    return among_zeros(name, diagonal, 1);
}

tn_tensor *tn_matrix_diag_part(tn_tensor *x) { return copy_of_diagonal("matrix_diag_part", x, 1); }

tn_tensor *tn_diagonal(tn_tensor *x, int64_t offset) {
    const char *name = "diagonal";
    if (check_dense(name, x) || check_matrices(name, x)) return NULL;
    composite c;
    composite_begin(&c, name);
    tn_tensor *corner = offset < 0 ? tn_slice(x, -2, -most(offset, -INT64_MAX), INT64_MAX, 1)
                                   : tn_slice(x, -1, offset, INT64_MAX, 1);
    return composite_end(&c, tn_copy(diagonal_of(corner, 1)));
}

tn_tensor *tn_matrix_set_diag(tn_tensor *x, tn_tensor *diagonal) {
    return set_diagonal(x, diagonal, 1);
}

tn_tensor *tn_trace(tn_tensor *x) {
    composite c;
    composite_begin(&c, "trace");
    return composite_end(&c, tn_sum(diagonal_of(x, 1), TN_AXES(-1), 0));
}

/* The band as a bool matrix. It is constant along diagonals, so it is a view of one bool for each,
 * in which every row starts one earlier. */
static tn_tensor *band_mask(const char *name, int64_t rows, int64_t columns, int64_t lower,
                            int64_t upper) {
    thread_state *thread = current_thread();
    tn_tensor *diagonals = tn_zeros(TN_BOOL, TN_SHAPE(rows + columns - 1));
    if (!diagonals) return NULL;
    lower = lower < 0 ? rows - 1 : least(lower, rows - 1);
    upper = upper < 0 ? columns - 1 : least(upper, columns - 1);
    memset(element_at(diagonals, rows - 1 - lower), true, (size_t)(lower + 1 + upper));
    return adopt(thread, tensor_view(thread, diagonals, &TN_SHAPE(rows, columns),
                                     (int64_t[]){-1, 1}, rows - 1, name));
}

tn_tensor *tn_matrix_band_part(tn_tensor *x, int64_t lower, int64_t upper) {
    const char *name = "matrix_band_part";
    if (check_dense(name, x) || check_matrices(name, x)) return NULL;
    composite c;
    composite_begin(&c, name);
    if (!x->count) return composite_end(&c, tn_copy(x));
    const int64_t *sizes = x->shape.dims + x->shape.rank - 2;
    tn_tensor *band = band_mask(name, sizes[0], sizes[1], lower, upper);
    /* For many matrices a whole mask is small beside them, and makes one long row of each. */
    if (x->count / 16 >= sizes[0] * sizes[1]) band = tn_copy(band);
    return composite_end(&c, tn_where(band, x, repeated_zero(x, TN_SCALAR)));
}
