/* Batch and group normalization: their checks, and the running averages of a batch. */
#include <inttypes.h>

#include "runtime/core/dispatch.h"
#include "runtime/core/observer.h"
#include "runtime/core/overlap.h"
#include "runtime/engines/move.h"
#include "runtime/ops/primitives.h"

enum { X, GAIN, BIAS, MEAN, VARIANCE, OPERANDS };

static tn_status check_operands(const char *name, tn_tensor *const *in, int count) {
    static const char *const roles[] = {"x", "the gain", "the bias", "the mean", "the variance"};
    tn_status status = TN_OK;
    for (int i = X; !status && i < count; i++) status = check_dense(name, in[i]);
    if (!status) status = check_dtype(name, "operands", in[X]->dtype, DTYPES_FLOAT);
    for (int i = GAIN; !status && i < count; i++) {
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

/* A weight of 0 ignores even an infinity. */
static double weighted(double weight, double x) { return weight == 0 ? 0 : weight * x; }

/* The next running mean or variance, as f64; or NULL after an error. */
static tn_tensor *blend(thread_state *thread, tn_tensor *const *in, int which,
                        const tn_tensor *statistics, double momentum, int64_t rows) {
    tn_tensor *next = adopt(thread, copy_as(thread, in[which], TN_F64, "batch_norm"));
    const double weight = which == MEAN ? momentum : momentum * (double)rows / (double)(rows - 1);
    for (int64_t i = 0; next && i < next->count; i++) {
        const group_statistics *s = (const group_statistics *)statistics->data + i;
        double term = weighted(weight, which == MEAN ? s->center + s->offset : s->variance);
        if (s->unit != 1) term = term / s->unit / (which == MEAN ? 1 : s->unit);
        ((double *)next->data)[i] = weighted(1 - momentum, ((double *)next->data)[i]) + term;
    }
    return next;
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
    if (check_operands(name, in, OPERANDS)) return NULL;
    const int64_t rows = dims_product(&x->shape, 0, x->shape.rank - 1);
    if (check_training(name, in, rows, momentum)) return NULL;
    composite c;
    composite_begin(&c, name);
    const normalize_attributes how = {.epsilon = epsilon, .centred = true};
    tn_tensor *statistics = DISPATCH(OP_channel_moments, &how, x);
    tn_tensor *next_mean = check_dense(name, statistics)
                               ? NULL
                               : blend(c.thread, in, MEAN, statistics, momentum, rows);
    tn_tensor *next_variance =
        next_mean ? blend(c.thread, in, VARIANCE, statistics, momentum, rows) : NULL;
    tn_tensor *result =
        next_variance ? DISPATCH(OP_channel_norm, &how, x, gain, bias, statistics) : NULL;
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
    if (check_operands(name, in, OPERANDS)) return NULL;
    composite c;
    composite_begin(&c, name);
    const normalize_attributes how = {.epsilon = epsilon, .centred = true};
    tn_tensor *rows[] = {widened(mean), tn_rsqrt(tn_add(widened(variance), tn_num(epsilon)))};
    return composite_end(
        &c, DISPATCH(OP_batch_norm_inference, &how, x, gain, bias, tn_stack(rows, 2, 0)));
}

tn_tensor *tn_group_norm(tn_tensor *x, int64_t groups, tn_tensor *gain, tn_tensor *bias,
                         double epsilon) {
    const char *name = "group_norm";
    if (check_operands(name, (tn_tensor *[]){x, gain, bias}, MEAN)) return NULL;
    if (x->shape.rank < 2)
        return REFUSE(name, TN_ERROR_SHAPE, "%s is not [images, ..., channels]",
                      SHAPE_TEXT(x->shape));
    if (groups < 1 || gain->count % groups)
        return REFUSE(name, TN_ERROR_ARGUMENT,
                      "%" PRId64 " groups do not divide %" PRId64 " channels", groups, gain->count);
    composite c;
    composite_begin(&c, name);
    const normalize_attributes how = {epsilon, true, gain->count ? groups : 1};
    tn_tensor *results[2];
    DISPATCH_SEVERAL(OP_group_norm, &how, results, x, gain, bias);
    return composite_end(&c, results[0]);
}
