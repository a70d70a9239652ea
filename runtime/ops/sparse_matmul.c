/* Any matmul with a sparse operand as one sparse_product. Each axis of the result belongs to the
 * rows of that product or to its width. The rows are the sparse operand's free axis and the batch
 * axes that it is not broadcast along; the width is the rest. A batch axis that both operands have
 * also joins the inner axis, which makes the sparse matrix block-diagonal. */
#include "runtime/ops/layouts.h"
#include "runtime/ops/sparse.h"

enum { ABSENT = -1 };

typedef struct {
    tn_tensor *x;
    bool conjugated;
    int inner;
    int axis_at[TN_MAX_RANK]; /* its axis for each one of the result, unless it is broadcast */
} factor;

static factor factor_of(tn_tensor *x, unsigned flags, bool on_the_left, const tn_shape *result,
                        int batch_rank) {
    const int rank = (int)x->shape.rank;
    const bool transposed = flags & (on_the_left ? TN_TRANSPOSE_A : TN_TRANSPOSE_B);
    factor f = {.x = x,
                .conjugated = dtype_in(x->dtype, DTYPES_COMPLEX) &&
                              flags & (on_the_left ? TN_CONJUGATE_A : TN_CONJUGATE_B),
                .inner = rank == 1 || on_the_left != transposed ? rank - 1 : rank - 2};
    for (int i = 0; i < result->rank; i++) {
        const int own = i - batch_rank + rank - 2;
        f.axis_at[i] = i < batch_rank && own >= 0 && x->shape.dims[own] != 1 ? own : ABSENT;
    }
    if (rank > 1) f.axis_at[on_the_left ? batch_rank : result->rank - 1] = 2 * rank - 3 - f.inner;
    return f;
}

/* The dense operand as a matrix: its shared batch axes and inner axis, by all others. */
static tn_tensor *dense_matrix(const factor *dense, const factor *sparse, int64_t result_rank) {
    const tn_shape *shape = &dense->x->shape;
    axis_set shared = 0;
    for (int64_t i = 0; i < result_rank; i++)
        if (dense->axis_at[i] != ABSENT && sparse->axis_at[i] != ABSENT)
            shared |= (axis_set)1 << dense->axis_at[i];
    tn_axes order = axes_of_set(shared);
    order.axes[order.count++] = dense->inner;
    tn_shape sizes = TN_SHAPE(1, 1);
    for (int axis = 0; axis < shape->rank; axis++) {
        const bool across = !has_axis(shared, axis) && axis != dense->inner;
        sizes.dims[across] *= shape->dims[axis];
        if (across) order.axes[order.count++] = axis;
    }
    tn_tensor *permuted = tn_permute(dense->x, order);
    return tn_reshape(dense->conjugated ? tn_conjugate(permuted) : permuted, sizes);
}

/* Takes a product whose rows are the axes in `down` to the order of the result. */
static tn_tensor *unfold(tn_tensor *product, const tn_shape *result, axis_set down) {
    tn_shape grouped = *result;
    tn_axes order = {(int32_t)result->rank, {0}};
    int next[] = {__builtin_popcount(down), 0};
    for (int i = 0; i < result->rank; i++) {
        order.axes[i] = next[has_axis(down, i)]++;
        grouped.dims[order.axes[i]] = result->dims[i];
    }
    tn_tensor *unfolded = tn_permute(tn_reshape(product, grouped), order);
    return unfolded && !unfolded->contiguous ? tn_copy(unfolded) : unfolded;
}

/* A matrix's rows and columns are views of its indices, through which its CSR form is found. */
static tn_tensor *coordinates(const tn_tensor *x, const int64_t *weights, bool is_matrix) {
    if (!is_matrix) return weigh_indices(x, weights);
    thread_state *thread = current_thread();
    return adopt(thread, tensor_view(thread, x->indices, &TN_SHAPE(x->values->count),
                                     (const int64_t[]){2}, weights[1], "matmul"));
}

static tn_tensor *multiply(const factor *sparse, const factor *dense, const tn_shape *result) {
    int64_t row_weights[TN_MAX_RANK] = {0};
    int64_t column_weights[TN_MAX_RANK] = {0};
    int64_t height = 1;
    int64_t depth = sparse->x->shape.dims[sparse->inner];
    axis_set down = 0;
    column_weights[sparse->inner] = 1;
    for (int64_t i = result->rank - 1; i >= 0; i--) {
        const int axis = sparse->axis_at[i];
        if (axis == ABSENT) continue;
        down |= (axis_set)1 << i;
        row_weights[axis] = height;
        height *= result->dims[i];
        if (dense->axis_at[i] == ABSENT) continue;
        column_weights[axis] = depth;
        depth *= result->dims[i];
    }
    tn_tensor *values = sparse->x->values;
    const bool is_matrix = sparse->x->shape.rank == 2;
    tn_tensor *product = sparse_product(sparse->conjugated ? tn_conjugate(values) : values,
                                        coordinates(sparse->x, row_weights, is_matrix),
                                        coordinates(sparse->x, column_weights, is_matrix),
                                        dense_matrix(dense, sparse, result->rank), height);
    return unfold(product, result, down);
}

static tn_tensor *checked_product(const char *name, tn_tensor *a, tn_tensor *b, unsigned flags) {
    if ((a->layout != TN_SPARSE && check_dense(name, a)) ||
        (b->layout != TN_SPARSE && check_dense(name, b)))
        return NULL;
    const op_row *op = &op_table[OP_matmul];
    const op_call call = {current_thread(), op, name, (tn_tensor *[]){a, b}, 2, &flags, a->dtype};
    op_result planned = {.dtype = a->dtype};
    if (op->form->infer(&call, &planned) || check_same_values(name, a, b) ||
        check_dtype(name, "operands", a->dtype, op->dtypes) ||
        count_elements(name, &planned.shape, dtype_size(a->dtype)) < 0)
        return NULL;
    if (a->layout == b->layout && a->count < b->count) a = tn_to_dense(a);
    if (a && a->layout == b->layout) b = tn_to_dense(b);
    if (!a || !b) return NULL;
    const int batch_rank = (int)most(most(a->shape.rank, b->shape.rank) - 2, 0);
    const factor left = factor_of(a, flags, true, &planned.shape, batch_rank);
    const factor right = factor_of(b, flags, false, &planned.shape, batch_rank);
    return a->layout == TN_SPARSE ? multiply(&left, &right, &planned.shape)
                                  : multiply(&right, &left, &planned.shape);
}

tn_tensor *sparse_matmul(const char *function, tn_tensor *a, tn_tensor *b, unsigned flags) {
    composite c;
    composite_begin(&c, function);
    return composite_end(&c, checked_product(function, a, b, flags));
}
