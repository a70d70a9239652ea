/* A convolution and its two gradients as correlations. That of the image is also the transposed
 * convolution. */
#include "runtime/ops/convolution_run.h"

#include <math.h>

#include "runtime/engines/correlation/correlation.h"
#include "runtime/engines/move.h"
#include "runtime/engines/packed_weights.h"
#include "runtime/engines/widening.h"

_Static_assert((int)PACKED_COLUMNS == WEIGHT_PANEL, "convolution reads the panels of tn_pack");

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
    const tn_tensor *packed; /* whose panels the weights are, or NULL */
    product_epilogue *epilogue;
    void *context;
} forward_attributes;

static tn_status find_result(const op_call *call, tn_tensor *result) {
    const forward_attributes *forward = call->attributes;
    correlation c = correlation_of(call, call->inputs[0], call->inputs[1], result);
    if (call->count > 2) c.bias = call->inputs[2]->data;
    c.is_packed = forward->packed;
    if (c.is_packed && forward->packed->indices) c.transformed = forward->packed->indices->data;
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
    int64_t first_pixel, last_tap, tap_step;
} phase;

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

static phase phase_of(const window_axis *axis, int64_t first_pixel) {
    const int64_t common = common_divisor(axis->stride, axis->dilation);
    const int64_t place = first_pixel + axis->padding;
    phase p = {
        .first_pixel = first_pixel, .last_tap = axis->taps - 1, .tap_step = axis->stride / common};
    while (p.last_tap >= 0 && (place - p.last_tap * axis->dilation) % axis->stride) p.last_tap--;
    p.windows = (window_axis){.size = axis->count,
                              .count = divide_up(axis->size - first_pixel, axis->stride),
                              .taps = divide_up(p.last_tap + 1, p.tap_step),
                              .stride = 1,
                              .dilation = axis->dilation / common,
                              .padding = (p.last_tap * axis->dilation - place) / axis->stride};
    return p;
}

/* The taps of one of a phase's windows that meet the result's gradient, and not its padding. */
static interval real_taps(const window_axis *axis, int64_t window) {
    const int64_t start = window - axis->padding;
    return (interval){least(divide_up(most(-start, 0), axis->dilation), axis->taps),
                      least(divide_up(most(axis->size - start, 0), axis->dilation), axis->taps)};
}

/* The windows from `first` on that have the same real taps, with those taps alone. */
static phase unpadded_part(phase p, int64_t stride, int64_t first) {
    const interval taps = real_taps(&p.windows, first);
    int64_t end = first + 1;
    for (; end < p.windows.count; end++) {
        const interval next = real_taps(&p.windows, end);
        if (next.first != taps.first || next.end != taps.end) break;
    }
    p.first_pixel += first * stride;
    p.windows.count = end - first;
    p.windows.taps = taps.end - taps.first;
    if (!p.windows.taps) return p;
    p.last_tap -= taps.first * p.tap_step;
    p.windows.padding -= first + taps.first * p.windows.dilation;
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

static void *first_pixel_of(const tn_tensor *result, phase down, phase across) {
    return element_at(result, down.first_pixel * result->strides[IMAGE_HEIGHT] +
                                  across.first_pixel * result->strides[IMAGE_WIDTH]);
}

static tn_status find_phase(const op_call *call, const correlation *forward, tn_tensor *result,
                            phase down, phase across) {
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
        .y = first_pixel_of(result, down, across),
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

static tn_status find_phase_unpadded(const op_call *call, const correlation *forward,
                                     tn_tensor *result, phase down, phase across) {
    tn_status status = TN_OK;
    for (int64_t top = 0; !status && top < down.windows.count;) {
        const phase rows = unpadded_part(down, forward->down.stride, top);
        for (int64_t left = 0; !status && left < across.windows.count;) {
            const phase columns = unpadded_part(across, forward->across.stride, left);
            status = find_phase(call, forward, result, rows, columns);
            left += columns.windows.count;
        }
        top += rows.windows.count;
    }
    return status;
}

static bool are_finite(tn_dtype dtype, const void *data, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (dtype == TN_F32 ? !isfinite(((const float *)data)[i])
                            : !isfinite(((const double *)data)[i]))
            return false;
    return true;
}

/* A phase's padding stands for windows that do not exist, so its zeros must add nothing. They would
 * add NaN with a weight that is not finite. Such a weight shows in every pixel of its phase, so a
 * look at the first finds it, and all is then done again without padding. */
static tn_status find_phases(const op_call *call, tn_tensor *result, bool pads) {
    const tn_tensor *weights = call->inputs[1];
    const correlation c = correlation_of(call, result, weights, call->inputs[0]);
    if (!pads || !reaches_every_phase(&c.down) || !reaches_every_phase(&c.across))
        fill_with_bias(call, result);
    bool looks_finite = true;
    for (int64_t row = 0; row < least(c.down.stride, c.down.size); row++) {
        const phase down = phase_of(&c.down, row);
        for (int64_t column = 0; column < least(c.across.stride, c.across.size); column++) {
            const phase across = phase_of(&c.across, column);
            if (!down.windows.taps || !across.windows.taps) continue;
            const tn_status status =
                (pads ? find_phase : find_phase_unpadded)(call, &c, result, down, across);
            if (status) return status;
            looks_finite &= are_finite(c.dtype, first_pixel_of(result, down, across), c.inputs);
        }
    }
    if (!pads || looks_finite || are_finite(c.dtype, weights->data, weights->count)) return TN_OK;
    return find_phases(call, result, false);
}

static tn_status find_image_gradient(const op_call *call, tn_tensor *result) {
    return find_phases(call, result, true);
}

static tn_status run_product(const op_call *call, tn_tensor *result, unsigned batched,
                             tn_status (*find)(const op_call *call, tn_tensor *result)) {
    if (call->inputs[0]->count && call->inputs[1]->count)
        return run_by_images(call, result, batched, find);
    fill_with_bias(call, result);
    return TN_OK;
}

/* A reference to dense weights in place of packed ones, or NULL after an error. Where the method
 * reads panels, they only have the shape, and their data are those panels. */
static tn_tensor *weights_for_packed(const op_call *call, const tn_tensor *result,
                                     forward_attributes *forward) {
    const tn_tensor *packed = call->inputs[1];
    const packed_weights w = weights_of(packed);
    correlation c = correlation_of(call, call->inputs[0], packed, result);
    c.dtype = packed->dtype;
    if (reads_panels(&c)) {
        tn_tensor *panels = tensor_allocate(call->thread, TN_F32, &packed->shape, 0, call->name);
        if (panels) panels->data = w.data;
        forward->packed = packed;
        return panels;
    }
    tn_tensor *dense = tensor_new(call->thread, packed->dtype, &packed->shape, call->name);
    if (dense && dense->count) unpack_columns(&w, NULL, w.out, dense);
    return dense;
}

tn_status transform_packed_filters(thread_state *thread, tn_tensor *packed,
                                   const tn_tensor *weights, const char *function) {
    const int64_t *dims = weights->shape.dims;
    if (weights->shape.rank != 4 || weights->dtype != TN_F32 || dims[WEIGHT_ROWS] != 3 ||
        dims[WEIGHT_COLUMNS] != 3)
        return TN_OK;
    const int64_t size = transformed_size(dims[WEIGHT_INPUTS], dims[WEIGHT_OUTPUTS]);
    if (!size) return TN_OK;
    packed->indices = tensor_new(thread, TN_F32, &TN_SHAPE(size), function);
    if (!packed->indices) return thread->error;
    return transform_filters(thread, weights->data, dims[WEIGHT_INPUTS], dims[WEIGHT_OUTPUTS],
                             packed->indices->data, function);
}

tn_status run_convolution_then(const op_call *call, tn_tensor *result, product_epilogue *epilogue,
                               void *context) {
    const bool in_tasks =
        !dtype_in(result->dtype, DTYPES_HALF) && call->inputs[0]->count && call->inputs[1]->count;
    forward_attributes forward = {*attributes_of(call), result, NULL, in_tasks ? epilogue : NULL,
                                  context};
    tn_tensor *weights = call->inputs[1]->layout == TN_PACKED
                             ? weights_for_packed(call, result, &forward)
                             : tensor_retain(call->inputs[1]);
    if (!weights) return call->thread->error;
    op_call extended = *call;
    extended.inputs = (tn_tensor *[]){call->inputs[0], weights, call->inputs[call->count - 1]};
    extended.attributes = &forward;
    const tn_status status = run_product(&extended, result, 1 | BATCHED_RESULT, find_result);
    tensor_drop(call->thread, weights);
    const int64_t channels = result->shape.dims[IMAGE_CHANNELS];
    if (!status && epilogue && !in_tasks && result->count)
        epilogue(context, &(result_block){0, 0, result->count / channels, 0, channels}, 0);
    return status;
}

tn_status run_convolution(const op_call *call, tn_tensor *result) {
    return run_convolution_then(call, result, NULL, NULL);
}
tn_status run_image_gradient(const op_call *call, tn_tensor *result) {
    return run_product(call, result, 1 | BATCHED_RESULT, find_image_gradient);
}
tn_status run_weights_gradient(const op_call *call, tn_tensor *result) {
    return run_product(call, result, ALL_INPUTS, find_weights_gradient);
}
