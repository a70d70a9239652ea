/* Attributes and internal primitives of the normalize family. The operands are x, the gain, the
 * bias if there is one, and for a batch norm the statistics. A group norm has those as a second
 * result. Going backward, the gradient takes the place of the bias, and both have statistics. */
#ifndef RUNTIME_OPS_NORMALIZE_H
#define RUNTIME_OPS_NORMALIZE_H

#include "runtime/core/dispatch.h"

typedef struct {
    double epsilon;
    bool centred;   /* it takes the mean off, and has a bias */
    int64_t groups; /* of each image; 0 unless it is a group norm */
} normalize_attributes;

/* Of one channel of a batch, or one group of an image. Measured statistics are an f64 tensor of
 * these. Given ones are the means and the inverse deviations, as [2, channels] of the computing
 * dtype. */
typedef struct {
    double unit;           /* 1, or a power of two for x that brings its squares into range */
    double center, offset; /* the mean of x unit: in the computing dtype, and what that lacks */
    double variance;       /* of x unit */
    double inverse;        /* of its deviation, with epsilon */
    double is_settled;     /* 1 once it has been measured */
} group_statistics;

tn_status infer_normalize(const op_call *call, op_result *result);
tn_status infer_normalize_backward(const op_call *call, op_result *results);

/* The gradients of x, the gain and any bias. `statistics` is NULL for a norm along rows. */
tn_status normalize_backward(tn_tensor *x, tn_tensor *gain, tn_tensor *gradient,
                             tn_tensor *statistics, const normalize_attributes *how,
                             tn_tensor **gradients);

#endif
