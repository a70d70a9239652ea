/* The shapes of convolutions, and their public functions. */
#include "runtime/ops/convolution.h"

#include <string.h>

#include "runtime/ops/convolution_run.h"
#include "runtime/ops/pack.h"

static tn_status check_geometry(const char *name, const tn_convolution *g) {
    if (check_pair(name, "stride", g->stride) || check_pair(name, "padding", g->padding) ||
        check_pair(name, "dilation", g->dilation) ||
        check_reserved(name, g->reserved, sizeof g->reserved))
        return TN_ERROR_ARGUMENT;
    if (g->groups > 0) return TN_OK;
    return fail(name, TN_ERROR_ARGUMENT, "the count of groups, %d, is negative", g->groups);
}

/* Why the weights do not fit, or NULL. A transposed convolution reads their last axis. */
static const char *misfit(const tn_shape *weights, int64_t channels, int64_t groups,
                          bool is_transposed) {
    if (weights->rank != 4) return "the weights need rank 4";
    if (!weights->dims[WEIGHT_ROWS] || !weights->dims[WEIGHT_COLUMNS]) return "the window is empty";
    if (channels % groups || weights->dims[WEIGHT_OUTPUTS] % groups)
        return "the groups must divide both counts of channels";
    const bool agree = is_transposed ? channels == weights->dims[WEIGHT_OUTPUTS]
                                     : channels / groups == weights->dims[WEIGHT_INPUTS];
    return agree ? NULL : "input channels differ";
}

/* Checks all but the sizes of the images, and finds the count of output channels. */
static tn_status check_operands(const op_call *call, bool is_transposed, int64_t *outputs) {
    const tn_convolution *geometry = &attributes_of(call)->geometry;
    const tn_shape *x = &call->inputs[0]->shape, *weights = &call->inputs[1]->shape;
    if (check_geometry(call->name, geometry)) return TN_ERROR_ARGUMENT;
    if (check_images(call->name, x)) return TN_ERROR_SHAPE;
    const char *reason = misfit(weights, x->dims[IMAGE_CHANNELS], geometry->groups, is_transposed);
    if (reason)
        return fail(call->name, TN_ERROR_SHAPE,
                    "%s by %s in %d group%s: %s; the layouts are [batch, height, width, in] and "
                    "[rows, columns, %s]",
                    SHAPE_TEXT(*x), SHAPE_TEXT(*weights), geometry->groups,
                    geometry->groups == 1 ? "" : "s", reason,
                    is_transposed ? "out / groups, in" : "in / groups, out");
    *outputs = weights->dims[WEIGHT_OUTPUTS];
    if (is_transposed &&
        __builtin_mul_overflow(weights->dims[WEIGHT_INPUTS], geometry->groups, outputs))
        *outputs = INT64_MAX;
    if (call->count > 2 && !same_shape(&call->inputs[2]->shape, &TN_SHAPE(*outputs)))
        return fail(call->name, TN_ERROR_SHAPE,
                    "weights %s and bias %s: the bias needs one element for each output channel",
                    SHAPE_TEXT(*weights), SHAPE_TEXT(call->inputs[2]->shape));
    return TN_OK;
}

static tn_status infer_convolution(const op_call *call, op_result *result) {
    const tn_tensor *x = call->inputs[0];
    int64_t outputs = 0;
    const tn_status status = check_operands(call, false, &outputs);
    if (status) return status;
    const window_axis down = windows_along(call, x, call->inputs[1], 0);
    const window_axis across = windows_along(call, x, call->inputs[1], 1);
    result->shape = TN_SHAPE(x->shape.dims[IMAGE_BATCH], down.count, across.count, outputs);
    return check_windows(call->name, &x->shape, down, across);
}

static tn_status infer_transposed(const op_call *call, op_result *result) {
    const convolution_attributes *a = attributes_of(call);
    const tn_convolution *g = &a->geometry;
    const tn_shape *x = &call->inputs[0]->shape, *weights = &call->inputs[1]->shape;
    result->shape = *x;
    const tn_status status = check_operands(call, true, &result->shape.dims[IMAGE_CHANNELS]);
    if (status) return status;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t size = x->dims[IMAGE_HEIGHT + axis], taps = weights->dims[WEIGHT_ROWS + axis];
        if (a->extra[axis] < 0 || a->extra[axis] >= g->stride[axis])
            return fail(call->name, TN_ERROR_ARGUMENT,
                        "the extra size %d must be from 0 to below the stride %d", a->extra[axis],
                        g->stride[axis]);
        int64_t *grown = &result->shape.dims[IMAGE_HEIGHT + axis];
        *grown = size < 1 || most(size, taps) > INT32_MAX
                     ? 0
                     : (size - 1) * g->stride[axis] - 2 * (int64_t)g->padding[axis] +
                           (taps - 1) * g->dilation[axis] + 1 + a->extra[axis];
        if (*grown < 1 || *grown > INT32_MAX)
            return fail(call->name, TN_ERROR_SHAPE,
                        "%s by %s with padding {%d, %d}: the images and the result need 1 to "
                        "2^31 - 1 pixels each way",
                        SHAPE_TEXT(*x), SHAPE_TEXT(*weights), g->padding[0], g->padding[1]);
    }
    return TN_OK;
}

static tn_status infer_gradient(const op_call *call, op_result *result) {
    result->shape.rank = IMAGE_RANK;
    memcpy(result->shape.dims, attributes_of(call)->result_dims, IMAGE_RANK * sizeof(int64_t));
    return TN_OK;
}

const op_form convolution_form = {.infer = infer_convolution,
                                  .run = run_convolution,
                                  .run_then = run_convolution_then,
                                  .attribute_bytes = sizeof(convolution_attributes)};
const op_form transposed_convolution_form = {.infer = infer_transposed,
                                             .run = run_image_gradient,
                                             .attribute_bytes = sizeof(convolution_attributes)};
const op_form image_gradient_form = {.infer = infer_gradient,
                                     .run = run_image_gradient,
                                     .attribute_bytes = sizeof(convolution_attributes)};
const op_form weights_gradient_form = {.infer = infer_gradient,
                                       .run = run_weights_gradient,
                                       .attribute_bytes = sizeof(convolution_attributes)};

static tn_convolution with_defaults(tn_convolution geometry) {
    for (int i = 0; i < 2; i++) {
        if (!geometry.stride[i]) geometry.stride[i] = 1;
        if (!geometry.dilation[i]) geometry.dilation[i] = 1;
    }
    if (!geometry.groups) geometry.groups = 1;
    return geometry;
}

tn_tensor *tn_conv2d(tn_tensor *x, tn_tensor *weights, tn_tensor *bias, tn_convolution geometry) {
    const convolution_attributes attributes = {.geometry = with_defaults(geometry)};
    return DISPATCH(is_packed(weights) ? OP_packed_conv2d : OP_conv2d, &attributes, x, weights,
                    bias);
}

tn_tensor *tn_conv_transpose2d(tn_tensor *x, tn_tensor *weights, tn_tensor *bias,
                               tn_convolution geometry, int32_t extra_rows, int32_t extra_columns) {
    const convolution_attributes attributes = {.geometry = with_defaults(geometry),
                                               .extra = {extra_rows, extra_columns}};
    return DISPATCH(OP_conv_transpose2d, &attributes, x, weights, bias);
}

tn_tensor *convolve(tn_tensor *x, tn_tensor *weights, tn_convolution geometry) {
    return DISPATCH(OP_convolve, &(convolution_attributes){.geometry = geometry}, x, weights);
}

static tn_tensor *dispatch_gradient(op_id id, tn_tensor *first, tn_tensor *second,
                                    tn_convolution geometry, const tn_shape *result) {
    convolution_attributes attributes = {.geometry = geometry};
    memcpy(attributes.result_dims, result->dims, sizeof attributes.result_dims);
    return DISPATCH(id, &attributes, first, second);
}

tn_tensor *conv2d_image_gradient(tn_tensor *gradient, tn_tensor *weights, tn_convolution geometry,
                                 tn_shape of_x) {
    return dispatch_gradient(OP_conv2d_image_gradient, gradient, weights, geometry, &of_x);
}

tn_tensor *conv2d_weights_gradient(tn_tensor *x, tn_tensor *gradient, tn_convolution geometry,
                                   tn_shape of_weights) {
    return dispatch_gradient(OP_conv2d_weights_gradient, x, gradient, geometry, &of_weights);
}
