/* Products of 8-bit codes. The sums are exact, so the work may be cut to suit the thread count. */
#include <float.h>
#include <inttypes.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/move.h"
#include "runtime/ops/quantize.h"

enum {
    DTYPES_BYTE_CODES = DTYPES_QUANTIZED & DTYPES_1_BYTE,
    PRODUCTS_PER_UNIT = 8, /* of the pool's work */
    PACKING_ROWS = 4,      /* packing b takes as long as multiplying this many rows by it */
    LEAST_TASK_ROWS = 24,
};

/* The largest |code - zero|. */
static double reach_of(const tn_tensor *x) {
    const encoding e = encoding_of(x);
    return fmax(e.zero - e.lowest, e.highest - e.zero);
}

static double largest_sum(const tn_tensor *a, const tn_tensor *b) {
    return (double)b->shape.dims[0] * reach_of(a) * reach_of(b);
}

static tn_status check_dtypes(const op_call *call) {
    for (size_t i = 0; i < 2; i++)
        if (check_dtype(call->name, "operands", call->inputs[i]->dtype, DTYPES_BYTE_CODES))
            return TN_ERROR_DTYPE;
    if (call->count == 2) return TN_OK;
    return check_dtype(call->name, "the bias", call->inputs[2]->dtype, DTYPE_BIT(TN_F32));
}

static tn_status check_shapes(const op_call *call) {
    const tn_shape *a = &call->inputs[0]->shape;
    const tn_shape *b = &call->inputs[1]->shape;
    const char *fault = a->rank == 0                         ? "the first cannot be a scalar"
                        : b->rank != 2                       ? "the second must be a matrix"
                        : a->dims[a->rank - 1] != b->dims[0] ? "inner sizes differ"
                                                             : NULL;
    if (fault)
        return fail(call->name, TN_ERROR_SHAPE, "%s by %s: %s", SHAPE_TEXT(*a), SHAPE_TEXT(*b),
                    fault);
    if (call->count == 2 || same_shape(&call->inputs[2]->shape, &TN_SHAPE(b->dims[1])))
        return TN_OK;
    return fail(call->name, TN_ERROR_SHAPE,
                "weights %s and bias %s: the bias needs one element for each column",
                SHAPE_TEXT(*b), SHAPE_TEXT(call->inputs[2]->shape));
}

static tn_status check_overflow(const op_call *call) {
    for (size_t i = 0; i < 2; i++) {
        const tn_tensor *x = call->inputs[i];
        if (reach_of(x) > INT16_MAX)
            return fail(call->name, TN_ERROR_RANGE,
                        "the range [%g, %g] lies %.0f codes from 0, past the limit of %d",
                        x->range.min, x->range.max, reach_of(x), INT16_MAX);
    }
    const tn_tensor *a = call->inputs[0];
    const tn_tensor *b = call->inputs[1];
    if (largest_sum(a, b) <= INT32_MAX) return TN_OK;
    return fail(call->name, TN_ERROR_RANGE,
                "an inner size of %" PRId64 " could overflow qi32; these ranges allow %.0f",
                b->shape.dims[0], floor(INT32_MAX / (reach_of(a) * reach_of(b))));
}

static tn_status infer_product(const op_call *call, op_result *result) {
    if (check_dtypes(call) || check_shapes(call) || check_overflow(call))
        return call->thread->error;
    const tn_tensor *a = call->inputs[0];
    const tn_tensor *b = call->inputs[1];
    const double width = UINT32_MAX / (encoding_of(a).scale * encoding_of(b).scale);
    if (width < 2 * FLT_MIN || width > FLT_MAX)
        return fail(call->name, TN_ERROR_RANGE, "the result's range of %g to %g is no normal f32",
                    -width / 2, width / 2);
    result->dtype = TN_QI32;
    result->range = (quantized_range){(float)(-width / 2), (float)(width / 2)};
    result->shape = a->shape;
    result->shape.dims[a->shape.rank - 1] = b->shape.dims[1];
    return TN_OK;
}

/* Sets the code that each column's sums start from: that of its bias, or of 0. */
static tn_status encode_bias(const op_call *call, encoding sums, tn_tensor *addend) {
    const tn_tensor *bias = call->count > 2 ? call->inputs[2] : NULL;
    const double room = INT32_MAX - largest_sum(call->inputs[0], call->inputs[1]);
    int32_t *codes = addend->data;
    for (int64_t i = 0; !bias && i < addend->count; i++) codes[i] = (int32_t)sums.zero;
    for (int64_t i = 0; bias && i < addend->count; i++) {
        const float value = ((const float *)bias->data)[i * bias->strides[0]];
        const double steps = round_half_away(value * sums.scale);
        if (!(fabs(steps) <= room))
            return fail(call->name, TN_ERROR_RANGE,
                        "the bias %g, at position %" PRId64
                        ", could overflow qi32; these operands allow a size of %g",
                        value, i, room / sums.scale);
        codes[i] = (int32_t)(steps + sums.zero);
    }
    return TN_OK;
}

/* The last two axes, or a vector as one row. Flipping the sign bit of a qi8 code adds 128. */
static code_matrix codes_of(const tn_tensor *x) {
    const int64_t last = x->shape.rank - 1;
    const encoding e = encoding_of(x);
    const int64_t row_stride = x->contiguous || last == 0 ? x->shape.dims[last] : x->strides[0];
    return (code_matrix){{x->data, row_stride, x->contiguous ? 1 : x->strides[last]},
                         (uint8_t)-e.lowest,
                         (int32_t)(e.zero - e.lowest)};
}

typedef struct {
    code_product whole;
    int64_t task_rows, task_columns, tasks_across;
    char *scratch;
} product_job;

static void multiply_task(void *context, int64_t task, int worker) {
    const product_job *job = context;
    const int64_t top = task / job->tasks_across * job->task_rows;
    const int64_t left = task % job->tasks_across * job->task_columns;
    code_product part = job->whole;
    part.m = (size_t)least(job->task_rows, (int64_t)part.m - top);
    part.n = (size_t)least(job->task_columns, (int64_t)part.n - left);
    part.a.bytes = submatrix(part.a.bytes, top, 0, 1);
    part.b.bytes = submatrix(part.b.bytes, 0, left, 1);
    part.addend += left;
    part.c += top * (int64_t)part.c_stride + left;
    const bool streams = (int64_t)part.m <= tuned_code_few_rows && part.n >= LEAST_STREAMED_CODES &&
                         part.b.bytes.column_stride == 1;
    const quantize_kernels *kernels = &quantize_slots[TN_I32];
    (streams ? kernels->multiply_few_rows : kernels->multiply)(
        &part, job->scratch + (size_t)worker * CODE_PRODUCT_SCRATCH_BYTES);
}

/* `a` is contiguous if it has batch axes. Each part of the rows packs b anew. */
static tn_status multiply(const op_call *call, const tn_tensor *a, const tn_tensor *addend,
                          tn_tensor *result) {
    const tn_tensor *b = call->inputs[1];
    const int64_t n = b->shape.dims[1];
    const int64_t m = result->count / n;
    product_job job = {.whole = {(size_t)m, (size_t)n, (size_t)b->shape.dims[0], codes_of(a),
                                 codes_of(b), addend->data, result->data, (size_t)n}};
    int workers = pool_workers((double)(m + PACKING_ROWS) * (double)b->count / PRODUCTS_PER_UNIT);
    /* A task packs its rows of a for all its columns, and reads b fastest in long runs. So threads
     * share out the columns only if they would get too few rows. */
    int64_t across = divide_up(n, m > tuned_code_few_rows ? 512 : 8192);
    if (m < 4 * LEAST_TASK_ROWS * (int64_t)workers) across = round_up(across, workers);
    job.task_columns = round_up(divide_up(n, across), 64);
    job.tasks_across = divide_up(n, job.task_columns);
    const bool splits = job.tasks_across % workers && job.tasks_across < 8 * (int64_t)workers;
    const int64_t down =
        splits ? least(workers, divide_up(4 * (int64_t)workers, job.tasks_across)) : 1;
    job.task_rows = most(divide_up(m, down), LEAST_TASK_ROWS);
    const int64_t tasks = divide_up(m, job.task_rows) * job.tasks_across;
    workers = (int)least(workers, tasks);
    job.scratch = memory_allocate_array(call->thread, (size_t)workers, CODE_PRODUCT_SCRATCH_BYTES,
                                        call->name);
    if (!job.scratch) return TN_ERROR_MEMORY;
    pool_run(workers, tasks, multiply_task, &job);
    memory_free(call->thread, job.scratch);
    return TN_OK;
}

static tn_status accumulate(const op_call *call, const tn_tensor *addend, tn_tensor *result) {
    tn_tensor *x = call->inputs[0];
    if (!x->count) {
        const staging as_is = staging_as_is(TN_QI32);
        copy_elements(whole_tensor(result, as_is), whole_tensor(addend, as_is));
        return TN_OK;
    }
    tn_tensor *a =
        x->shape.rank > 2 ? contiguous_as(call->thread, x, x->dtype, call->name) : tensor_retain(x);
    const tn_status status = a ? multiply(call, a, addend, result) : TN_ERROR_MEMORY;
    tensor_drop(call->thread, a);
    return status;
}

static tn_status run_product(const op_call *call, tn_tensor *result) {
    if (!result->count) return TN_OK;
    tn_tensor *addend =
        tensor_new(call->thread, TN_QI32, &TN_SHAPE(call->inputs[1]->shape.dims[1]), call->name);
    tn_status status = addend ? encode_bias(call, encoding_of(result), addend) : TN_ERROR_MEMORY;
    if (!status) status = accumulate(call, addend, result);
    tensor_drop(call->thread, addend);
    return status;
}

const op_form quantized_product_form = {.infer = infer_product, .run = run_product};

tn_tensor *tn_quantized_matmul(tn_tensor *a, tn_tensor *b) {
    return DISPATCH(OP_quantized_matmul, NULL, a, b);
}

tn_tensor *tn_quantized_linear(tn_tensor *x, tn_tensor *weights, tn_tensor *bias) {
    return DISPATCH(OP_quantized_linear, NULL, x, weights, bias);
}
