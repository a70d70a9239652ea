/* Ranges and linspace. Float terms are computed in f64, and rounded once. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "runtime/base/element.h"
#include "runtime/base/pool.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/staging.h"

enum { BLOCK = 1024, TASK_ELEMENTS = 16 * BLOCK };

typedef struct {
    progression terms;
    tn_tensor *result;
} fill_job;

/* For the floats that are narrower than f64. */
static void fill_block(const fill_job *job, int64_t first, size_t count) {
    _Alignas(64) double wide[BLOCK];
    _Alignas(64) float singles[BLOCK];
    void *out = element_at(job->result, first);
    map_kernel *to_half = narrowing_kernel(job->result->dtype);
    sequence_slots[TN_F64].fill(wide, &job->terms, first, count);
    if (to_half) {
        convert_run(cast_slots[TN_F64].to_odd_f32, singles, wide, count);
        convert_run(to_half, out, singles, count);
    } else {
        convert_run(cast_slots[TN_F64].to[TN_F32], out, wide, count);
    }
}

static void fill_task(void *context, int64_t task, int worker) {
    (void)worker;
    const fill_job *job = context;
    const sequence_kernels *own = &sequence_slots[job->result->dtype];
    int64_t first = task * TASK_ELEMENTS;
    const int64_t end = least(first + TASK_ELEMENTS, job->result->count);
    if (own->fill)
        own->fill(element_at(job->result, first), &job->terms, first, (size_t)(end - first));
    else
        for (; first < end; first += BLOCK)
            fill_block(job, first, (size_t)least(BLOCK, end - first));
}

static void copy_operand(const op_call *call, size_t operand, tn_tensor *result, int64_t position) {
    memcpy(element_at(result, position), call->inputs[operand]->data, dtype_size(result->dtype));
}

/* The first term is copied, since adding 0 * step would spoil -0, or anything if step is infinite.
 */
static void fill_sequence(const op_call *call, progression terms, tn_tensor *result) {
    pool_run(pool_workers((double)tensor_bytes(result) / 4 * call->op->cost),
             divide_up(result->count, TASK_ELEMENTS), fill_task, &(fill_job){terms, result});
    if (result->count) copy_operand(call, 0, result, 0);
}

static tn_status check_scalars(const op_call *call) {
    for (size_t i = 0; i < call->count; i++)
        if (call->inputs[i]->shape.rank)
            return fail(call->name, TN_ERROR_SHAPE, "operands must be scalars, not %s",
                        SHAPE_TEXT(call->inputs[i]->shape));
    return TN_OK;
}

static double float_operand(const op_call *call, size_t operand) {
    return element_to_double(call->dtype, call->inputs[operand]->data);
}

/* long double holds every double and every 64-bit integer. */
static long double exact_operand(const op_call *call, size_t operand) {
    if (call->dtype == TN_I64) return *(const int64_t *)call->inputs[operand]->data;
    if (call->dtype == TN_U64) return *(const uint64_t *)call->inputs[operand]->data;
    return float_operand(call, operand);
}

static uint64_t wrapped(long double integer) {
    return integer < 0 ? (uint64_t)(int64_t)integer : (uint64_t)integer;
}

/* A unit in which the distance between two values is finite, and its fractions are normal. */
static double unit_between(double start, double end) {
    const double distance = fabs(end - start);
    return isinf(distance) ? 2 : distance > 0 && distance < 0x1p-900 ? 0x1p-128 : 1;
}

/* The number of terms, where `start` and `limit` differ and `delta` leads from one to the other. */
static long double count_terms(tn_dtype dtype, long double start, long double limit,
                               long double delta) {
    if (dtype_in(dtype, DTYPES_INTEGER)) {
        const uint64_t later_terms = ((uint64_t)fabsl(limit - start) - 1) / (uint64_t)fabsl(delta);
        return (long double)later_terms + 1;
    }
    const double unit = unit_between((double)start, (double)limit);
    const double steps = ((double)limit / unit - (double)start / unit) / ((double)delta / unit);
    /* In f32, 0.3 is a little more than three times 0.1, but the rounded quotient is 3. */
    return fmax(ceil(dtype != TN_F64 && steps < 0x1p24 ? (float)steps : steps), 1);
}

static tn_status infer_range(const op_call *call, op_result *result) {
    if (check_scalars(call)) return TN_ERROR_SHAPE;
    const long double start = exact_operand(call, 0);
    const long double limit = exact_operand(call, 1);
    const long double delta = exact_operand(call, 2);
    const char *fault = NULL;
    long double count = 0;
    if (!isfinite(start) || !isfinite(limit) || !isfinite(delta))
        fault = "operands must be finite";
    else if (delta == 0)
        fault = "the delta is zero";
    else if (delta > 0 ? limit < start : limit > start)
        fault = "the delta points away from the limit";
    else if (start != limit)
        count = count_terms(call->dtype, start, limit, delta);
    if (count >= 0x1p63) fault = "the length is past the limit of 2^63 - 1";
    if (fault)
        return fail(call->name, TN_ERROR_RANGE, "%.20Lg to %.20Lg by %.20Lg: %s", start, limit,
                    delta, fault);
    result->shape = TN_SHAPE((int64_t)count);
    return TN_OK;
}

static tn_status run_range(const op_call *call, tn_tensor *result) {
    progression terms;
    if (dtype_in(call->dtype, DTYPES_INTEGER)) {
        terms.integer.start = wrapped(exact_operand(call, 0));
        terms.integer.step = wrapped(exact_operand(call, 2));
    } else {
        const double start = float_operand(call, 0);
        const double unit = unit_between(start, float_operand(call, 1));
        terms = (progression){.floating = {start / unit, float_operand(call, 2) / unit, unit}};
    }
    fill_sequence(call, terms, result);
    return TN_OK;
}

static tn_status infer_linspace(const op_call *call, op_result *result) {
    const int64_t count = *(const int64_t *)call->attributes;
    if (count < 1)
        return fail(call->name, TN_ERROR_ARGUMENT, "the count is %" PRId64 ", not at least 1",
                    count);
    result->shape = TN_SHAPE(count);
    return check_scalars(call);
}

static tn_status run_linspace(const op_call *call, tn_tensor *result) {
    const double start = float_operand(call, 0);
    const double stop = float_operand(call, 1);
    const double unit = unit_between(start, stop);
    const double step = (stop / unit - start / unit) / (double)most(result->count - 1, 1);
    fill_sequence(call, (progression){.floating = {start / unit, step, unit}}, result);
    if (result->count > 1) copy_operand(call, 1, result, result->count - 1);
    return TN_OK;
}

const op_form range_form = {.infer = infer_range, .run = run_range};
const op_form linspace_form = {
    .infer = infer_linspace, .run = run_linspace, .attribute_bytes = sizeof(int64_t)};

tn_tensor *tn_range(tn_tensor *start, tn_tensor *limit, tn_tensor *delta) {
    return DISPATCH(OP_range, NULL, start, limit, delta);
}

tn_tensor *tn_linspace(tn_tensor *start, tn_tensor *stop, int64_t count) {
    return DISPATCH(OP_linspace, &count, start, stop);
}
