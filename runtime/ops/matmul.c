/* The shapes of matrix products. */
#include "runtime/ops/matmul.h"

#include "runtime/engines/move.h"
#include "runtime/engines/packed_weights.h"
#include "runtime/ops/pack.h"
#include "runtime/ops/sparse.h"

enum { PRODUCT_FLAGS = TN_TRANSPOSE_A | TN_TRANSPOSE_B | TN_CONJUGATE_A | TN_CONJUGATE_B };

/* An operand as a batch of matrices. */
typedef struct {
    const tn_tensor *x;
    int64_t batch_rank, rows, columns;
    matrix first;
} factor;

static inline factor factor_of(const tn_tensor *x, bool is_transposed, bool on_the_left) {
    const int64_t last = x->shape.rank - 1;
    factor f = {x,
                most(last - 1, 0),
                last ? x->shape.dims[last - 1] : 1,
                x->shape.dims[last],
                {x->data, last ? x->strides[last - 1] : 1, x->strides[last]}};
    return (last ? is_transposed : !on_the_left)
               ? (factor){x, f.batch_rank, f.columns, f.rows, transposed(f.first)}
               : f;
}

static unsigned flags_of(const op_call *call) {
    return call->attributes ? *(const unsigned *)call->attributes : 0;
}
static inline factor left_factor(const op_call *call) {
    return factor_of(call->inputs[0], flags_of(call) & TN_TRANSPOSE_A, true);
}
static inline factor right_factor(const op_call *call) {
    return factor_of(call->inputs[1], flags_of(call) & TN_TRANSPOSE_B, false);
}

static tn_status refuse_shapes(const op_call *call, const char *reason) {
    return fail(call->name, TN_ERROR_SHAPE, "%s%s by %s%s: %s", SHAPE_TEXT(call->inputs[0]->shape),
                flags_of(call) & TN_TRANSPOSE_A ? " transposed" : "",
                SHAPE_TEXT(call->inputs[1]->shape),
                flags_of(call) & TN_TRANSPOSE_B ? " transposed" : "", reason);
}

/* The commonest call, whose fixed cost shows if the matrices are small. */
static bool has_plain_matrices(const op_call *call) {
    return call->inputs[0]->shape.rank == 2 && call->inputs[1]->shape.rank == 2 && !flags_of(call);
}

static __attribute__((noinline)) tn_status infer_any_product(const op_call *call,
                                                             op_result *result) {
    if (check_flags(call->name, flags_of(call), PRODUCT_FLAGS)) return TN_ERROR_ARGUMENT;
    if (!call->inputs[0]->shape.rank || !call->inputs[1]->shape.rank)
        return refuse_shapes(call, "a scalar is no matrix");
    const factor a = left_factor(call);
    const factor b = right_factor(call);
    if (a.columns != b.rows) return refuse_shapes(call, "inner sizes differ");
    tn_shape *shape = &result->shape;
    shape->rank = a.batch_rank;
    for (int64_t i = 0; i < a.batch_rank; i++) shape->dims[i] = a.x->shape.dims[i];
    if (b.batch_rank) {
        tn_shape batch = b.x->shape;
        batch.rank = b.batch_rank;
        if (!broadcast_into(shape, &batch))
            return refuse_shapes(call, "the batches do not broadcast");
    }
    if (a.x->shape.rank > 1) shape->dims[shape->rank++] = a.rows;
    if (b.x->shape.rank > 1) shape->dims[shape->rank++] = b.columns;
    return TN_OK;
}

static tn_status infer_matmul(const op_call *call, op_result *result) {
    const int64_t *a = call->inputs[0]->shape.dims, *b = call->inputs[1]->shape.dims;
    if (!has_plain_matrices(call) || a[1] != b[0]) return infer_any_product(call, result);
    result->shape.rank = 2;
    result->shape.dims[0] = a[0];
    result->shape.dims[1] = b[1];
    return TN_OK;
}

static tn_status infer_linear(const op_call *call, op_result *result) {
    const tn_shape *weights = &call->inputs[1]->shape;
    const tn_shape *bias = &call->inputs[2]->shape;
    if (weights->rank != 2) return refuse_shapes(call, "the weights must be a matrix");
    if (infer_matmul(call, result)) return TN_ERROR_SHAPE;
    if (bias->rank == 1 && bias->dims[0] == weights->dims[1]) return TN_OK;
    return fail(call->name, TN_ERROR_SHAPE,
                "weights %s and bias %s: the bias needs one element for each column",
                SHAPE_TEXT(*weights), SHAPE_TEXT(*bias));
}

static tn_status infer_packed_product(const op_call *call, op_result *result) {
    if (call->inputs[1]->shape.rank != 2)
        return refuse_shapes(call, "the weights must be a matrix");
    return call->count > 2 ? infer_linear(call, result) : infer_matmul(call, result);
}

static int64_t batch_stride(const factor *f, int64_t from_the_end) {
    int64_t axis = f->batch_rank - from_the_end;
    return axis < 0 || f->x->shape.dims[axis] == 1 ? 0 : f->x->strides[axis];
}

/* Batch axes that only continue the rows of a, against one b, become more rows of one product. */
static void find_batches(product_batch *job, const factor *a, const factor *b,
                         const tn_shape *result) {
    const int rank = (int)most(a->batch_rank, b->batch_rank);
    job->batch_rank = rank;
    for (int i = rank - 1; i >= 0; i--) {
        const batch_axis axis = {result->dims[i], batch_stride(a, rank - i),
                                 batch_stride(b, rank - i)};
        matrix_product *first = &job->first;
        job->batch[i] = axis;
        if (job->batch_rank != i + 1 || axis.b_stride) continue;
        if (first->m == 1 && axis.size > 1) first->a.row_stride = axis.a_stride;
        if (axis.size > 1 && axis.a_stride != first->a.row_stride * (int64_t)first->m) continue;
        first->m *= (size_t)axis.size;
        job->batch_rank--;
    }
}

/* The engine may see a batch as more rows of one product. Its blocks are given to the epilogue as
 * rows of the whole result. */
typedef struct {
    product_epilogue *epilogue;
    void *context;
    int64_t matrix_rows;
} follower;

static void follow(void *context, const result_block *block, int worker) {
    const follower *f = context;
    result_block flat = *block;
    flat.first_row += flat.matrix * f->matrix_rows;
    flat.matrix = 0;
    f->epilogue(f->context, &flat, worker);
}

static tn_status multiply_by_packed_weights(const op_call *call, tn_tensor *result,
                                            const float *bias, follower then) {
    tn_tensor *a = contiguous_as(call->thread, call->inputs[0], TN_F32, call->name);
    if (!a) return TN_ERROR_MEMORY;
    const packed_product job = {.weights = weights_of(call->inputs[1]),
                                .is_transposed = flags_of(call) & TN_TRANSPOSE_B,
                                .m = a->count / a->shape.dims[a->shape.rank - 1],
                                .a = a->data,
                                .bias = bias,
                                .c = result,
                                .epilogue = then.epilogue,
                                .epilogue_context = then.context};
    const tn_status status = run_packed_product(call->thread, &job, call->name);
    tensor_drop(call->thread, a);
    return status;
}

static tn_status multiply(const op_call *call, tn_tensor *result, const void *bias, follower then) {
    if (UNLIKELY(is_packed(call->inputs[1])))
        return multiply_by_packed_weights(call, result, bias, then);
    const factor a = left_factor(call);
    const factor b = right_factor(call);
    const bool is_complex = dtype_in(call->dtype, DTYPES_COMPLEX);
    product_batch job;
    job.dtype = call->dtype;
    job.first = (matrix_product){(size_t)a.rows,
                                 (size_t)b.columns,
                                 (size_t)a.columns,
                                 a.first,
                                 b.first,
                                 {result->data, b.columns, 1},
                                 bias,
                                 false,
                                 0,
                                 (size_t)b.columns,
                                 false};
    job.conjugate_a = is_complex && flags_of(call) & TN_CONJUGATE_A;
    job.conjugate_b = is_complex && flags_of(call) & TN_CONJUGATE_B;
    find_batches(&job, &a, &b, &result->shape);
    job.first.whole_m = job.first.m;
    then.matrix_rows = (int64_t)job.first.m;
    job.epilogue = then.epilogue ? follow : NULL;
    job.epilogue_context = &then;
    return run_products(call->thread, &job, call->name);
}

__attribute__((noinline)) tn_status run_matmul_then(const op_call *call, tn_tensor *result,
                                                    product_epilogue *epilogue, void *context) {
    const follower then = {epilogue, context, 0};
    const bool has_bias = call->count > 2;
    if (UNLIKELY(!call->inputs[0]->count || !call->inputs[1]->count)) {
        if (has_bias) convert_tensor(result, call->inputs[2]);
        if (!has_bias) zero_tensor(result);
        const int64_t columns = right_factor(call).columns;
        if (epilogue && result->count)
            epilogue(context, &(result_block){0, 0, result->count / columns, 0, columns}, 0);
        return TN_OK;
    }
    if (!has_bias) return multiply(call, result, NULL, then);
    tn_tensor *bias =
        contiguous_as(call->thread, call->inputs[2], computing_dtype(call->dtype), call->name);
    const tn_status status = bias ? multiply(call, result, bias->data, then) : TN_ERROR_MEMORY;
    tensor_drop(call->thread, bias);
    return status;
}

static tn_status run_matmul(const op_call *call, tn_tensor *result) {
    const tn_tensor *a = call->inputs[0], *b = call->inputs[1];
    const tn_tensor *bias = call->count > 2 ? call->inputs[2] : NULL;
    if (!has_plain_matrices(call) || b->layout != TN_DENSE || (bias && !bias->contiguous) ||
        !a->count || !b->count)
        return run_matmul_then(call, result, NULL, NULL);
    const size_t m = (size_t)a->shape.dims[0], n = (size_t)b->shape.dims[1];
    const matrix_product product = {.m = m,
                                    .n = n,
                                    .k = (size_t)b->shape.dims[0],
                                    .a = {a->data, a->strides[0], a->strides[1]},
                                    .b = {b->data, b->strides[0], b->strides[1]},
                                    .c = {result->data, (ptrdiff_t)n, 1},
                                    .bias = bias ? bias->data : NULL,
                                    .whole_m = m,
                                    .whole_n = n};
    return run_if_small(call->dtype, &product) ? TN_OK : run_matmul_then(call, result, NULL, NULL);
}

const op_form matmul_form = {.infer = infer_matmul,
                             .run = run_matmul,
                             .run_then = run_matmul_then,
                             .attribute_bytes = sizeof(unsigned)};
const op_form linear_form = {.infer = infer_linear, .run = run_matmul, .run_then = run_matmul_then};
const op_form packed_product_form = {.infer = infer_packed_product,
                                     .run = run_matmul,
                                     .run_then = run_matmul_then,
                                     .attribute_bytes = sizeof(unsigned)};

static bool has_sparse_operand(const tn_tensor *a, const tn_tensor *b) {
    return a && b && (a->layout == TN_SPARSE || b->layout == TN_SPARSE) && !is_packed(a) &&
           !is_packed(b);
}

tn_tensor *tn_matmul(tn_tensor *a, tn_tensor *b) {
    if (UNLIKELY(has_sparse_operand(a, b))) return sparse_matmul("matmul", a, b, 0);
    return DISPATCH(is_packed(b) ? OP_packed_matmul : OP_matmul, &(unsigned){0}, a, b);
}

static tn_tensor *packed_matmul_with(tn_tensor *a, tn_tensor *b, unsigned flags) {
    composite c;
    composite_begin(&c, "matmul_with");
    if (a && a->shape.rank > 1 && flags & TN_TRANSPOSE_A) a = tn_transpose(a);
    flags &= ~(unsigned)TN_TRANSPOSE_A;
    return composite_end(&c, DISPATCH(OP_packed_matmul, &flags, a, b));
}

tn_tensor *tn_matmul_with(tn_tensor *a, tn_tensor *b, unsigned flags) {
    if (UNLIKELY(is_packed(b))) return packed_matmul_with(a, b, flags);
    if (UNLIKELY(has_sparse_operand(a, b))) return sparse_matmul("matmul_with", a, b, flags);
    if (current_thread()->entry) return DISPATCH(OP_matmul, &flags, a, b); /* named already */
    composite c;
    composite_begin_fusable(&c, "matmul_with");
    return composite_end(&c, DISPATCH(OP_matmul, &flags, a, b));
}

tn_tensor *tn_linear(tn_tensor *x, tn_tensor *weights, tn_tensor *bias) {
    if (is_packed(weights)) return DISPATCH(OP_packed_linear, &(unsigned){0}, x, weights, bias);
    return DISPATCH(OP_linear, NULL, x, weights, bias);
}
