/* Batch normalization: its statistics, and their running averages. */
#include "runtime/core/dispatch.h"
#include "runtime/core/observer.h"
#include "runtime/core/overlap.h"
#include "runtime/engines/move.h"
#include "runtime/ops/primitives.h"

enum { X, GAIN, BIAS, MEAN, VARIANCE, OPERANDS };

static tn_status check_operands(const char *name, tn_tensor *const *in) {
    static const char *const roles[] = {"x", "the gain", "the bias", "the mean", "the variance"};
    tn_status status = TN_OK;
    for (int i = X; !status && i < OPERANDS; i++) status = check_dense(name, in[i]);
    if (!status) status = check_dtype(name, "operands", in[X]->dtype, DTYPES_FLOAT);
    for (int i = GAIN; !status && i < OPERANDS; i++) {
        const tn_shape *x = &in[X]->shape;
        if (!x->rank || !same_shape(&in[i]->shape, &TN_SHAPE(x->dims[x->rank - 1])))
            return fail(name, TN_ERROR_SHAPE, "%s %s is not the last axis of %s", roles[i],
                        SHAPE_TEXT(in[i]->shape), SHAPE_TEXT(*x));
        status = check_same_values(name, in[X], in[i]);
    }
    return status;
}

static tn_status check_training(const char *name, tn_tensor *const *in, int64_t rows,
                                double momentum) {
    if (rows < 2)
        return fail(name, TN_ERROR_SHAPE, "%s has fewer than two values for each channel",
                    SHAPE_TEXT(in[X]->shape));
    if (!(momentum >= 0 && momentum <= 1))
        return fail(name, TN_ERROR_RANGE, "the momentum %g is not in [0, 1]", momentum);
    if (in[MEAN]->count && in[MEAN]->data == in[VARIANCE]->data)
        return fail(name, TN_ERROR_ARGUMENT, "the running mean and variance are the same elements");
    const tn_status status = check_writable(name, "the running mean", in[MEAN]);
    return status ? status : check_writable(name, "the running variance", in[VARIANCE]);
}

static tn_tensor *normalize_with(op_id id, tn_tensor *const *in, tn_tensor *mean,
                                 tn_tensor *variance, double epsilon) {
    const normalize_attributes how = {epsilon, true};
    tn_tensor *rows[] = {mean, tn_rsqrt(tn_add(variance, tn_num(epsilon)))};
    return DISPATCH(id, &how, in[X], in[GAIN], in[BIAS], tn_stack(rows, 2, 0));
}

typedef struct {
    tn_tensor *mean, *variance, *shift;
} moments;

/* From the sums of x - pivot and of its square, in one pass. `shift` is mean - pivot. */
static moments moments_about(tn_tensor *x, tn_tensor *pivot, int64_t rows) {
    const normalize_attributes how = {0, true};
    tn_tensor *means = tn_divide(DISPATCH(OP_batch_moments, &how, x, pivot), tn_num((double)rows));
    tn_tensor *shift = tn_squeeze(tn_slice(means, 0, 0, 1, 1), TN_AXES(0));
    tn_tensor *square = tn_squeeze(tn_slice(means, 0, 1, 2, 1), TN_AXES(0));
    return (moments){tn_add(pivot, shift),
                     tn_maximum(tn_subtract(square, tn_square(shift)), tn_num(0)), shift};
}

/* Little cancels if the pivot is within half a deviation of the mean. The mean of a sample nearly
 * always is; where not, the first result is the pivot of a second. */
static moments measure_batch(tn_tensor *x, int64_t rows) {
    enum { SAMPLE_ROWS = 128 };
    x = tn_reshape(tn_stop_gradient(x), TN_SHAPE(rows, x->shape.dims[x->shape.rank - 1]));
    /* An odd step does not keep to one column of an image. */
    tn_tensor *sample = widened(tn_slice(x, 0, 0, rows, rows / SAMPLE_ROWS | 1));
    const moments first = moments_about(x, tn_mean(sample, TN_AXES(0), 0), rows);
    tn_tensor *is_near = tn_less_equal(tn_square(tn_add(first.shift, first.shift)), first.variance);
    tn_tensor *all_near = tn_all(is_near, TN_ALL_AXES, 0);
    if (!all_near) return (moments){0};
    return *(const bool *)all_near->data ? first : moments_about(x, first.mean, rows);
}

/* kept running + added batch, in the dtype of `running`. */
static tn_tensor *blend(tn_tensor *running, double kept, tn_tensor *batch, double added) {
    tn_tensor *old = chain(tn_num(kept), widened(tn_stop_gradient(running)));
    return cast_if_needed(tn_add(old, chain(tn_num(added), batch)), running->dtype);
}

static void overwrite(thread_state *thread, tn_tensor *running, const tn_tensor *values) {
    announce_write(thread, running);
    convert_tensor(running, values);
}

tn_tensor *tn_batch_norm(tn_tensor *x, tn_tensor *gain, tn_tensor *bias, tn_tensor *running_mean,
                         tn_tensor *running_variance, double momentum, double epsilon) {
    STANDARD_FLOAT_MODE;
    const char *name = "batch_norm";
    tn_tensor *const in[] = {x, gain, bias, running_mean, running_variance};
    if (check_operands(name, in)) return NULL;
    const int64_t rows = dims_product(&x->shape, 0, x->shape.rank - 1);
    if (check_training(name, in, rows, momentum)) return NULL;
    composite c;
    composite_begin(&c, name);
    const moments batch = measure_batch(x, rows);
    tn_tensor *next_mean = blend(running_mean, 1 - momentum, batch.mean, momentum);
    tn_tensor *next_variance = blend(running_variance, 1 - momentum, batch.variance,
                                     momentum * (double)rows / (double)(rows - 1));
    tn_tensor *result = next_mean && next_variance
                            ? normalize_with(OP_batch_norm, in, batch.mean, batch.variance, epsilon)
                            : NULL;
    if (result) {
        overwrite(c.thread, running_mean, next_mean);
        overwrite(c.thread, running_variance, next_variance);
    }
    return composite_end(&c, result);
}

tn_tensor *tn_batch_norm_inference(tn_tensor *x, tn_tensor *gain, tn_tensor *bias, tn_tensor *mean,
                                   tn_tensor *variance, double epsilon) {
    STANDARD_FLOAT_MODE;
    const char *name = "batch_norm_inference";
    tn_tensor *const in[] = {x, gain, bias, mean, variance};
    if (check_operands(name, in)) return NULL;
    composite c;
    composite_begin(&c, name);
    return composite_end(
        &c, normalize_with(OP_batch_norm_inference, in, widened(mean), widened(variance), epsilon));
}
