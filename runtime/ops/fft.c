#include "runtime/ops/fft.h"

#include <inttypes.h>
#include <math.h>

#include "runtime/core/dispatch.h"
#include "runtime/engines/fft/lines.h"
#include "runtime/engines/move.h"

static tn_status infer_fft(const op_call *call, op_result *result) {
    const fft_attributes *how = call->attributes;
    result->shape = call->inputs[0]->shape;
    if (how->real_axis >= 0)
        result->shape.dims[how->real_axis] = how->inverse ? how->length : how->length / 2 + 1;
    return TN_OK;
}

static tn_status transform_along(const op_call *call, tn_tensor *to, const tn_tensor *from,
                                 int axis, double scale) {
    const fft_attributes *how = call->attributes;
    const tn_shape *shape = &to->shape;
    const bool real = axis == how->real_axis;
    const fft_axis job = {.dtype = dtype_in(to->dtype, DTYPES_COMPLEX) ? to->dtype : from->dtype,
                          .out = to->data,
                          .in = from->data,
                          .outer = dims_product(shape, 0, axis),
                          .length = real ? how->length : shape->dims[axis],
                          .inner = dims_product(shape, axis + 1, shape->rank),
                          .real = real,
                          .inverse = how->inverse,
                          .scale = scale};
    return transform_axis(call->thread, &job, call->name);
}

/* The first axis goes from `from` to `to` and takes the scale, and the others stay there. */
static tn_status transform_complex_axes(const op_call *call, tn_tensor *to, const tn_tensor *from,
                                        double scale) {
    const fft_attributes *how = call->attributes;
    tn_status status = TN_OK;
    for (int axis = (int)to->shape.rank - 1; axis >= 0 && !status; axis--) {
        if (!has_axis(how->axes, axis)) continue;
        status = transform_along(call, to, from, axis, scale);
        from = to;
        scale = 1;
    }
    return status;
}

static tn_status run_fft(const op_call *call, tn_tensor *result) {
    if (result->count == 0) return TN_OK;
    const fft_attributes *how = call->attributes;
    const tn_tensor *x = call->inputs[0];
    if (!x->contiguous || !how->axes) {
        convert_tensor(result, x);
        x = result;
    }
    return transform_complex_axes(call, result, x, how->scale);
}

static tn_status run_rfft(const op_call *call, tn_tensor *result) {
    if (result->count == 0) return TN_OK;
    const fft_attributes *how = call->attributes;
    tn_tensor *x = contiguous_as(call->thread, call->inputs[0], call->dtype, call->name);
    if (!x) return TN_ERROR_MEMORY;
    const tn_status status = transform_along(call, result, x, how->real_axis, how->scale);
    tensor_drop(call->thread, x);
    return status ? status : transform_complex_axes(call, result, result, 1);
}

static tn_status run_irfft(const op_call *call, tn_tensor *result) {
    if (result->count == 0) return TN_OK;
    const fft_attributes *how = call->attributes;
    tn_tensor *x = call->inputs[0];
    tn_tensor *halfway = !x->contiguous ? copy_as(call->thread, x, x->dtype, call->name)
                         : how->axes    ? tensor_new(call->thread, x->dtype, &x->shape, call->name)
                                        : tensor_retain(x);
    if (!halfway) return TN_ERROR_MEMORY;
    tn_status status = transform_complex_axes(call, halfway, x->contiguous ? x : halfway, 1);
    if (!status) status = transform_along(call, result, halfway, how->real_axis, how->scale);
    tensor_drop(call->thread, halfway);
    return status;
}

#define FFT_FORM(function)                                                                         \
    { .infer = infer_fft, .run = (function), .attribute_bytes = sizeof(fft_attributes) }

const op_form fft_form = FFT_FORM(run_fft);
const op_form rfft_form = FFT_FORM(run_rfft);
const op_form irfft_form = FFT_FORM(run_irfft);

tn_tensor *fourier_transform(tn_tensor *x, const fft_attributes *how) {
    return DISPATCH(how->real_axis < 0 ? OP_fft : how->inverse ? OP_irfft : OP_rfft, how, x);
}

/* `x`, cut or padded with zeros to `size` along an axis. */
static tn_tensor *resized(tn_tensor *x, int axis, int64_t size) {
    if (!x || x->shape.dims[axis] == size) return x;
    if (x->shape.dims[axis] > size) return tn_slice(x, axis, 0, size, 1);
    const tn_shape before = {x->shape.rank, {0}};
    tn_shape after = before;
    after.dims[axis] = size - x->shape.dims[axis];
    return tn_pad(x, before, after, TN_PAD_CONSTANT, 0);
}

static tn_status check_options(const char *name, const tn_fft_options *options) {
    if ((unsigned)options->signal > TN_SIGNAL_HERMITIAN)
        return fail(name, TN_ERROR_ARGUMENT, "%d is no kind of signal", (int)options->signal);
    if ((unsigned)options->scaling > TN_FFT_SCALE_FORWARD)
        return fail(name, TN_ERROR_ARGUMENT, "%d is no scaling", (int)options->scaling);
    return check_reserved(name, options->reserved, sizeof options->reserved);
}

static tn_status check_signal(const char *name, const tn_tensor *x, bool takes_real) {
    if (takes_real && dtype_in(x->dtype, DTYPES_COMPLEX))
        return fail(name, TN_ERROR_DTYPE, "takes f32 or f64, not %s; tn_fft takes complex signals",
                    dtypes[x->dtype].name);
    if (!takes_real && dtype_in(x->dtype, DTYPES_WIDE_FLOAT))
        return fail(name, TN_ERROR_DTYPE,
                    "takes c64 or c128, not %s; use tn_rfft, or convert with tn_cast",
                    dtypes[x->dtype].name);
    return check_dtype(name, "operands", x->dtype, takes_real ? DTYPES_WIDE_FLOAT : DTYPES_COMPLEX);
}

static double scale_of(const tn_fft_options *options, double points) {
    if (options->scaling == TN_FFT_SCALE_ORTHONORMAL) return 1 / sqrt(points);
    return options->inverse == (options->scaling == TN_FFT_SCALE_INVERSE) ? 1 / points : 1;
}

/* A Hermitian signal's transform is a real one in the other direction, with the complex side
 * conjugated. */
static tn_tensor *transform(const char *name, tn_tensor *x, const tn_axes *axes,
                            const tn_fft_options *options) {
    const bool is_halved = options->signal != TN_SIGNAL_COMPLEX;
    const bool is_hermitian = options->signal == TN_SIGNAL_HERMITIAN;
    fft_attributes how = {.real_axis = -1, .inverse = options->inverse != is_hermitian};
    if (check_dense(name, x) || check_signal(name, x, is_halved && !how.inverse) ||
        resolve_axes(name, axes, x->shape.rank, &how.axes))
        return NULL;
    const int count = __builtin_popcount(how.axes);
    if (is_halved && count == 0)
        return REFUSE(name, TN_ERROR_SHAPE, "%s: a real transform needs an axis",
                      SHAPE_TEXT(x->shape));
    double points = 1;
    for (int i = 0; i < count && x; i++) {
        const int axis = axes->count < 0 ? i : resolve_axis(name, axes->axes[i], x->shape.rank);
        const bool is_half = is_halved && how.inverse && i == count - 1;
        const int64_t given = x->shape.dims[axis];
        how.length = options->lengths[i] ? options->lengths[i] : is_half ? 2 * (given - 1) : given;
        if (how.length < 1)
            return REFUSE(name, TN_ERROR_SHAPE,
                          "axis %d of %s: a transform has at least one point, not %" PRId64, axis,
                          SHAPE_TEXT(x->shape), how.length);
        x = resized(x, axis, is_half ? how.length / 2 + 1 : how.length);
        points *= (double)how.length;
        if (is_halved) how.real_axis = axis;
    }
    if (is_halved) how.axes &= ~((axis_set)1 << how.real_axis);
    how.scale = scale_of(options, points);
    if (!is_hermitian) return fourier_transform(x, &how);
    return how.inverse ? fourier_transform(tn_conjugate(x), &how)
                       : tn_conjugate(fourier_transform(x, &how));
}

static tn_tensor *transform_as(const char *name, tn_tensor *x, const tn_axes *axes,
                               const tn_fft_options *options) {
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, transform(name, x, axes, options));
}

/* For the transforms that are given the length of the last axis. */
static tn_tensor *transform_to_real(const char *name, tn_tensor *x, const tn_axes *axes,
                                    int64_t length, tn_fft_options options) {
    if (check_dense(name, x)) return NULL;
    if (length < 1 && length != TN_UNKNOWN)
        return REFUSE(name, TN_ERROR_SHAPE, "a transform has at least one point, not %" PRId64,
                      length);
    const int64_t count = axes->count == -1 ? x->shape.rank : axes->count;
    if (length > 0 && count > 0 && count <= TN_MAX_RANK) options.lengths[count - 1] = length;
    return transform_as(name, x, axes, &options);
}

tn_tensor *tn_fft(tn_tensor *x, tn_axes axes) {
    return transform_as("fft", x, &axes, &(tn_fft_options){.signal = TN_SIGNAL_COMPLEX});
}

tn_tensor *tn_ifft(tn_tensor *x, tn_axes axes) {
    return transform_as("ifft", x, &axes, &(tn_fft_options){.inverse = true});
}

tn_tensor *tn_rfft(tn_tensor *x, tn_axes axes) {
    return transform_as("rfft", x, &axes, &(tn_fft_options){.signal = TN_SIGNAL_REAL});
}

tn_tensor *tn_irfft(tn_tensor *x, tn_axes axes, int64_t length) {
    return transform_to_real("irfft", x, &axes, length,
                             (tn_fft_options){.signal = TN_SIGNAL_REAL, .inverse = true});
}

tn_tensor *tn_hfft(tn_tensor *x, tn_axes axes, int64_t length) {
    return transform_to_real("hfft", x, &axes, length,
                             (tn_fft_options){.signal = TN_SIGNAL_HERMITIAN});
}

tn_tensor *tn_ihfft(tn_tensor *x, tn_axes axes) {
    return transform_as("ihfft", x, &axes,
                        &(tn_fft_options){.signal = TN_SIGNAL_HERMITIAN, .inverse = true});
}

tn_tensor *tn_fft_with(tn_tensor *x, tn_axes axes, tn_fft_options options) {
    if (check_dense("fft_with", x) || check_options("fft_with", &options)) return NULL;
    return transform_as("fft_with", x, &axes, &options);
}
