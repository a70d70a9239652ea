/* The shapes of a convolution, and its two gradients as correlations. That of the image is also the
 * transposed convolution. */
#include "runtime/ops/convolution.h"

#include <string.h>

#include "runtime/engines/correlation/correlation.h"
#include "runtime/engines/move.h"
#include "runtime/engines/widening.h"

static const convolution_attributes *attributes_of(const op_call *call) { return call->attributes; }

/* `axis` is 0 for down and 1 for across. */
static window_axis windows_along(const op_call *call, const tn_tensor *x, const tn_tensor *weights,
                                 int axis) {
    const tn_convolution *g = &attributes_of(call)->geometry;
    return count_windows((window_axis){.size = x->shape.dims[IMAGE_HEIGHT + axis],
                                       .taps = weights->shape.dims[WEIGHT_ROWS + axis],
                                       .stride = g->stride[axis],
                                       .dilation = g->dilation[axis],
                                       .padding = g->padding[axis]},
                         false);
}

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

/* y = conv2d(x, weights), all contiguous. */
static correlation correlation_of(const op_call *call, const tn_tensor *x, const tn_tensor *weights,
                                  const tn_tensor *y) {
    const int64_t *dims = y->shape.dims;
    return (correlation){.dtype = call->dtype,
                         .images = dims[IMAGE_BATCH],
                         .groups = attributes_of(call)->geometry.groups,
                         .inputs = x->shape.dims[IMAGE_CHANNELS],
                         .outputs = dims[IMAGE_CHANNELS],
                         .down = windows_along(call, x, weights, 0),
                         .across = windows_along(call, x, weights, 1),
                         .x = x->data,
                         .weights = weights->data,
                         .y = y->data,
                         .y_strides = {dims_product(&y->shape, IMAGE_HEIGHT, IMAGE_RANK),
                                       dims_product(&y->shape, IMAGE_WIDTH, IMAGE_RANK),
                                       dims[IMAGE_CHANNELS]}};
}

/* The attributes of a forward call, with what run_by_images has no other way to pass on. */
typedef struct {
    convolution_attributes attributes;
    const tn_tensor *whole_result;
    product_epilogue *epilogue;
    void *context;
} forward_attributes;

static tn_status find_result(const op_call *call, tn_tensor *result) {
    const forward_attributes *forward = call->attributes;
    correlation c = correlation_of(call, call->inputs[0], call->inputs[1], result);
    if (call->count > 2) c.bias = call->inputs[2]->data;
    c.epilogue = forward->epilogue;
    c.epilogue_context = forward->context;
    if (c.epilogue)
        c.first_pixel = ((char *)result->data - (char *)forward->whole_result->data) /
                        (c.outputs * (int64_t)dtype_size(c.dtype));
    return correlate(call->thread, &c, call->name);
}

static tn_status find_weights_gradient(const op_call *call, tn_tensor *result) {
    const correlation c = correlation_of(call, call->inputs[0], result, call->inputs[1]);
    return correlate_for_weights(call->thread, &c, call->name);
}

/* Pixels a stride apart are reached by the same taps. So the gradient of each such phase is a
 * correlation at stride 1, of the result's gradient with those taps in reverse. */
typedef struct {
    window_axis windows; /* with no taps if none reaches the phase */
    int64_t last_tap, tap_step;
} phase;

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

static phase phase_of(const window_axis *axis, int64_t first_pixel) {
    const int64_t common = common_divisor(axis->stride, axis->dilation);
    const int64_t place = first_pixel + axis->padding;
    phase p = {.last_tap = axis->taps - 1, .tap_step = axis->stride / common};
    while (p.last_tap >= 0 && (place - p.last_tap * axis->dilation) % axis->stride) p.last_tap--;
    p.windows = (window_axis){.size = axis->count,
                              .count = divide_up(axis->size - first_pixel, axis->stride),
                              .taps = divide_up(p.last_tap + 1, p.tap_step),
                              .stride = 1,
                              .dilation = axis->dilation / common,
                              .padding = (p.last_tap * axis->dilation - place) / axis->stride};
    return p;
}

/* A reference to the weights of a phase, with inputs and outputs exchanged; NULL after an error. */
static tn_tensor *weights_of_phase(const op_call *call, const correlation *forward, phase down,
                                   phase across) {
    const int64_t inputs = forward->inputs / forward->groups;
    const int64_t outputs = forward->outputs / forward->groups;
    const int64_t column = inputs * forward->outputs;
    const int64_t row = forward->across.taps * column;
    const int64_t strides[] = {-least(down.tap_step, forward->down.taps) * row,
                               -least(across.tap_step, forward->across.taps) * column, 1, outputs,
                               forward->outputs};
    tn_tensor *view = tensor_view(
        call->thread, call->inputs[1],
        &TN_SHAPE(down.windows.taps, across.windows.taps, outputs, forward->groups, inputs),
        strides, down.last_tap * row + across.last_tap * column, call->name);
    tn_tensor *weights = view ? contiguous_as(call->thread, view, call->dtype, call->name) : NULL;
    tensor_drop(call->thread, view);
    return weights;
}

static tn_status find_phase(const op_call *call, const correlation *forward, tn_tensor *result,
                            int64_t row, int64_t column) {
    const phase down = phase_of(&forward->down, row);
    const phase across = phase_of(&forward->across, column);
    if (!down.windows.taps || !across.windows.taps) return TN_OK;
    tn_tensor *weights = weights_of_phase(call, forward, down, across);
    if (!weights) return call->thread->error;
    const int64_t *strides = result->strides;
    const correlation c = {
        .dtype = forward->dtype,
        .images = forward->images,
        .groups = forward->groups,
        .inputs = forward->outputs,
        .outputs = forward->inputs,
        .down = down.windows,
        .across = across.windows,
        .x = forward->y,
        .weights = weights->data,
        .bias = call->count > 2 ? call->inputs[2]->data : NULL,
        .y = element_at(result, row * strides[IMAGE_HEIGHT] + column * strides[IMAGE_WIDTH]),
        .y_strides = {strides[IMAGE_BATCH],
                      least(forward->down.stride, forward->down.size) * strides[IMAGE_HEIGHT],
                      least(forward->across.stride, forward->across.size) * strides[IMAGE_WIDTH]}};
    const tn_status status = correlate(call->thread, &c, call->name);
    tensor_drop(call->thread, weights);
    return status;
}

static bool reaches_every_phase(const window_axis *axis) {
    return axis->taps >= axis->stride && common_divisor(axis->stride, axis->dilation) == 1;
}

/* For the pixels in which no product has a part. */
static void fill_with_bias(const op_call *call, tn_tensor *result) {
    if (call->count > 2)
        convert_tensor(result, call->inputs[2]);
    else
        zero_tensor(result);
}

static tn_status find_image_gradient(const op_call *call, tn_tensor *result) {
    const correlation c = correlation_of(call, result, call->inputs[1], call->inputs[0]);
    if (!reaches_every_phase(&c.down) || !reaches_every_phase(&c.across))
        fill_with_bias(call, result);
    tn_status status = TN_OK;
    for (int64_t row = 0; row < least(c.down.stride, c.down.size); row++)
        for (int64_t column = 0; !status && column < least(c.across.stride, c.across.size);
             column++)
            status = find_phase(call, &c, result, row, column);
    return status;
}

static tn_status run_product(const op_call *call, tn_tensor *result, unsigned batched,
                             tn_status (*find)(const op_call *call, tn_tensor *result)) {
    if (call->inputs[0]->count && call->inputs[1]->count)
        return run_by_images(call, result, batched, find);
    fill_with_bias(call, result);
    return TN_OK;
}

tn_status run_convolution_then(const op_call *call, tn_tensor *result, product_epilogue *epilogue,
                               void *context) {
    const bool in_tasks =
        !dtype_in(result->dtype, DTYPES_HALF) && call->inputs[0]->count && call->inputs[1]->count;
    const forward_attributes forward = {*attributes_of(call), result, in_tasks ? epilogue : NULL,
                                        context};
    op_call extended = *call;
    extended.attributes = &forward;
    const tn_status status = run_product(&extended, result, 1 | BATCHED_RESULT, find_result);
    const int64_t channels = result->shape.dims[IMAGE_CHANNELS];
    if (!status && epilogue && !in_tasks && result->count)
        epilogue(context, &(result_block){0, 0, result->count / channels, 0, channels}, 0);
    return status;
}

static tn_status run_convolution(const op_call *call, tn_tensor *result) {
    return run_convolution_then(call, result, NULL, NULL);
}
static tn_status run_image_gradient(const op_call *call, tn_tensor *result) {
    return run_product(call, result, 1 | BATCHED_RESULT, find_image_gradient);
}
static tn_status run_weights_gradient(const op_call *call, tn_tensor *result) {
    return run_product(call, result, ALL_INPUTS, find_weights_gradient);
}

const op_form convolution_form = {.infer = infer_convolution,
                                  .run = run_convolution,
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
    return DISPATCH(OP_conv2d, &attributes, x, weights, bias);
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
