/* The forms of the linalg family, and the functions of one matrix that are primitives. */
#include "runtime/ops/linalg.h"

#include "runtime/core/dispatch.h"
#include "runtime/engines/linalg/solver.h"
#include "runtime/engines/move.h"
#include "runtime/ops/matrix.h"

static int64_t rows_of(const tn_tensor *x) { return x->shape.dims[x->shape.rank - 2]; }
static int64_t columns_of(const tn_tensor *x) { return x->shape.dims[x->shape.rank - 1]; }

tn_status check_linalg_operand(const char *name, const tn_tensor *x) {
    const tn_status status = check_dense(name, x);
    if (status) return status;
    if (check_dtype(name, "operands", x->dtype, DTYPES_LINALG)) return TN_ERROR_DTYPE;
    return check_matrices(name, x);
}

tn_status check_square(const char *name, const tn_tensor *x) {
    if (check_matrices(name, x)) return TN_ERROR_SHAPE;
    if (rows_of(x) == columns_of(x)) return TN_OK;
    return fail(name, TN_ERROR_SHAPE, "the matrices of %s are not square", SHAPE_TEXT(x->shape));
}

double epsilon_of(tn_dtype dtype) { return tn_float_limits_of(dtype).epsilon; }

/* The batch of `x`, followed by `sides`. */
static tn_shape in_batch(const tn_tensor *x, tn_shape sides) {
    tn_shape shape = x->shape;
    shape.rank -= 2;
    for (int64_t i = 0; i < sides.rank; i++) shape.dims[shape.rank++] = sides.dims[i];
    return shape;
}

static void describe_vectors(const op_call *call, op_result *result, int64_t rows,
                             int64_t columns) {
    const linalg_attributes *attributes = call->attributes;
    result->dtype = attributes->wants_vectors ? call->dtype : TN_NO_DTYPE;
    result->shape = in_batch(call->inputs[0], TN_SHAPE(rows, columns));
}

/* The public functions have checked the shapes. */
static tn_status infer_solve(const op_call *call, op_result *result) {
    tn_tensor *const *x = call->inputs;
    result->shape = in_batch(x[0], TN_SHAPE(columns_of(x[0]), columns_of(x[1])));
    return TN_OK;
}

static tn_status infer_square_function(const op_call *call, op_result *result) {
    result->shape = call->inputs[0]->shape;
    return check_square(call->name, call->inputs[0]);
}

static tn_status infer_determinant(const op_call *call, op_result *result) {
    if (check_square(call->name, call->inputs[0])) return TN_ERROR_SHAPE;
    result->shape = in_batch(call->inputs[0], TN_SCALAR);
    return TN_OK;
}

static tn_status infer_log_determinant(const op_call *call, op_result *results) {
    if (infer_determinant(call, results)) return TN_ERROR_SHAPE;
    results[1].dtype = call->dtype;
    results[1].shape = results[0].shape;
    return TN_OK;
}

static tn_status infer_qr(const op_call *call, op_result *results) {
    const tn_tensor *a = call->inputs[0];
    if (check_matrices(call->name, a)) return TN_ERROR_SHAPE;
    const int64_t k = least(rows_of(a), columns_of(a));
    results[0].shape = in_batch(a, TN_SHAPE(k, columns_of(a)));
    const bool is_square = ((const linalg_attributes *)call->attributes)->options.square_q;
    describe_vectors(call, &results[1], rows_of(a), is_square ? rows_of(a) : k);
    return TN_OK;
}

static tn_status infer_eigh(const op_call *call, op_result *results) {
    const tn_tensor *a = call->inputs[0];
    if (check_square(call->name, a)) return TN_ERROR_SHAPE;
    results[0].shape = in_batch(a, TN_SHAPE(rows_of(a)));
    describe_vectors(call, &results[1], rows_of(a), rows_of(a));
    return TN_OK;
}

static tn_status infer_svd(const op_call *call, op_result *results) {
    const tn_tensor *a = call->inputs[0];
    if (check_matrices(call->name, a)) return TN_ERROR_SHAPE;
    const int64_t k = least(rows_of(a), columns_of(a));
    results[0].shape = in_batch(a, TN_SHAPE(k));
    describe_vectors(call, &results[1], rows_of(a), k);
    describe_vectors(call, &results[2], k, columns_of(a));
    return TN_OK;
}

/* Without equations the solution of least norm is 0, and a product of no pivots is 1. */
static void fill_for_empty(const linalg_job *job) {
    zero_tensor(job->results[0]);
    if (job->algorithm != LINALG_DETERMINANT && job->algorithm != LINALG_LOG_DETERMINANT) return;
    const solver s = solver_for(job->a->dtype);
    linalg_scalar one;
    write_scalar(&s, &one, 1);
    fill_tensor(job->results[job->algorithm == LINALG_LOG_DETERMINANT], &one);
}

static tn_status run_several(const op_call *call, tn_tensor *const *results) {
    const linalg_attributes *attributes = call->attributes;
    linalg_job job = {attributes->algorithm,
                      attributes->options,
                      call->inputs[0],
                      call->count > 1 ? call->inputs[1] : NULL,
                      {results[0]}};
    for (size_t i = 1; i < call->op->form->result_count; i++) job.results[i] = results[i];
    if (!results[0]->count) return TN_OK;
    if (job.a->count) return run_linalg(call->thread, &job, call->name);
    fill_for_empty(&job);
    return TN_OK;
}

static tn_status run_single(const op_call *call, tn_tensor *result) {
    return run_several(call, (tn_tensor *[LINALG_RESULTS]){result});
}

#define SINGLE(form)                                                                               \
    { .infer = infer_##form, .run = run_single, .attribute_bytes = sizeof(linalg_attributes) }
#define SEVERAL(form, count)                                                                       \
    {                                                                                              \
        .infer = infer_##form, .run_several = run_several, .result_count = (count),                \
        .attribute_bytes = sizeof(linalg_attributes)                                               \
    }

const op_form solve_form = SINGLE(solve);
const op_form square_function_form = SINGLE(square_function);
const op_form determinant_form = SINGLE(determinant);
const op_form log_determinant_form = SEVERAL(log_determinant, 2);
const op_form qr_form = SEVERAL(qr, 2);
const op_form eigh_form = SEVERAL(eigh, 2);
const op_form svd_form = SEVERAL(svd, 3);

tn_tensor *tn_cholesky(tn_tensor *a, unsigned flags) {
    if (a && check_flags("cholesky", flags, TN_UPPER)) return NULL;
    const linalg_attributes attributes = {LINALG_CHOLESKY, .options.upper = flags & TN_UPPER};
    return DISPATCH(OP_cholesky, &attributes, a);
}

tn_tensor *tn_inverse(tn_tensor *a) {
    return DISPATCH(OP_inverse, &(linalg_attributes){.algorithm = LINALG_SOLVE}, a);
}

tn_tensor *inverse_or_nans(tn_tensor *a) {
    const linalg_attributes attributes = {LINALG_SOLVE, .options.nan_if_singular = true};
    return DISPATCH(OP_inverse, &attributes, a);
}

tn_tensor *tn_determinant(tn_tensor *a) {
    return DISPATCH(OP_determinant, &(linalg_attributes){.algorithm = LINALG_DETERMINANT}, a);
}

/* Returns the first result, and hands over each other that has an output. */
static tn_tensor *factorize(op_id id, linalg_algorithm algorithm, tn_tensor *a, tn_tensor **second,
                            tn_tensor **third) {
    const linalg_attributes attributes = {algorithm, .wants_vectors = second || third};
    tn_tensor *results[LINALG_RESULTS] = {NULL};
    DISPATCH_SEVERAL(id, &attributes, results, a);
    tn_tensor **outputs[] = {second, third};
    for (int i = 0; i < 2; i++) {
        if (outputs[i])
            *outputs[i] = results[1 + i];
        else if (results[1 + i])
            tn_release(results[1 + i]);
    }
    return results[0];
}

tn_tensor *tn_log_determinant(tn_tensor *a, tn_tensor **sign) {
    return factorize(OP_log_determinant, LINALG_LOG_DETERMINANT, a, sign, NULL);
}
tn_tensor *tn_qr(tn_tensor *a, tn_tensor **q) { return factorize(OP_qr, LINALG_QR, a, q, NULL); }
tn_tensor *tn_eigh(tn_tensor *a, tn_tensor **vectors) {
    return factorize(OP_eigh, LINALG_EIGH, a, vectors, NULL);
}
tn_tensor *tn_svd(tn_tensor *a, tn_tensor **u, tn_tensor **vh) {
    return factorize(OP_svd, LINALG_SVD, a, u, vh);
}

tn_tensor *adjoint_of(tn_tensor *x) {
    return tn_transpose(x && dtype_in(x->dtype, DTYPES_COMPLEX) ? tn_conjugate(x) : x);
}
tn_tensor *adjoint_times(tn_tensor *x, tn_tensor *y) {
    return tn_matmul_with(x, y, TN_TRANSPOSE_A | TN_CONJUGATE_A);
}
tn_tensor *times_adjoint(tn_tensor *x, tn_tensor *y) {
    return tn_matmul_with(x, y, TN_TRANSPOSE_B | TN_CONJUGATE_B);
}
