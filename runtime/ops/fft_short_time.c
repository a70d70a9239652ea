/* The short-time transform and its inverse. */
#include <inttypes.h>

#include "runtime/core/dispatch.h"

static tn_status check_framing(const char *name, const tn_tensor *window, tn_dtype real,
                               int64_t hop) {
    if (window->dtype != real)
        return fail(name, TN_ERROR_DTYPE, "the window is %s, not %s; convert with tn_cast",
                    dtypes[window->dtype].name, dtypes[real].name);
    if (window->shape.rank != 1 || window->count == 0)
        return fail(name, TN_ERROR_SHAPE, "the window is %s, not a vector with elements",
                    SHAPE_TEXT(window->shape));
    return hop > 0 ? TN_OK : fail(name, TN_ERROR_ARGUMENT, "the hop is %" PRId64, hop);
}

tn_tensor *tn_stft(tn_tensor *x, tn_tensor *window, int64_t hop) {
    const char *name = "stft";
    if (check_dense(name, x) || check_dense(name, window) ||
        check_dtype(name, "the signal", x->dtype, DTYPES_WIDE_FLOAT) ||
        check_framing(name, window, x->dtype, hop) || resolve_axis(name, -1, x->shape.rank) < 0)
        return NULL;
    tn_shape margins = {x->shape.rank, {0}};
    margins.dims[margins.rank - 1] = window->count / 2;
    composite c;
    composite_begin(&c, name);
    tn_tensor *padded = tn_pad(x, margins, margins, TN_PAD_CONSTANT, 0);
    tn_tensor *frames = tn_multiply(tn_unfold(padded, -1, window->count, hop), window);
    return composite_end(&c, tn_rfft(frames, TN_AXES(-1)));
}

/* The kept samples of frames that are weighted by the window, and added up where they overlap. */
static tn_tensor *overlap_add(tn_tensor *frames, tn_tensor *window, int64_t hop, int64_t samples) {
    const int64_t margin = window->count / 2;
    tn_tensor *sums = tn_fold(tn_multiply(frames, window), -1, hop);
    return tn_slice(sums, -1, margin, margin + least(samples, INT64_MAX - margin), 1);
}

/* Griffin and Lim's inverse divides those sums by the ones that a signal of ones would give. */
static tn_tensor *least_squares_signal(const char *name, tn_tensor *spectra, tn_tensor *window,
                                       int64_t hop, int64_t samples) {
    const tn_shape framed = TN_SHAPE(spectra->shape.dims[spectra->shape.rank - 2], window->count);
    tn_tensor *weights = overlap_add(tn_broadcast_to(window, framed), window, hop, samples);
    if (!weights) return NULL;
    if (weights->count < samples)
        return REFUSE(name, TN_ERROR_RANGE,
                      "%" PRId64 " frames cover %" PRId64 " samples, not %" PRId64, framed.dims[0],
                      weights->count, samples);
    tn_tensor *gaps = tn_any(tn_equal(weights, tn_num(0)), TN_ALL_AXES, 0);
    if (!gaps) return NULL;
    if (tn_item(gaps) != 0)
        return REFUSE(name, TN_ERROR_RANGE,
                      "at a hop of %" PRId64 ", the windows give some samples no weight", hop);
    tn_tensor *frames = tn_irfft(spectra, TN_AXES(-1), window->count);
    return tn_divide(overlap_add(frames, window, hop, samples), weights);
}

tn_tensor *tn_istft(tn_tensor *spectra, tn_tensor *window, int64_t hop, int64_t samples) {
    const char *name = "istft";
    if (check_dense(name, spectra) || check_dense(name, window) ||
        check_dtype(name, "the spectra", spectra->dtype, DTYPES_COMPLEX) ||
        check_framing(name, window, part_dtype(spectra->dtype), hop))
        return NULL;
    const tn_shape *shape = &spectra->shape;
    if (shape->rank < 2 || shape->dims[shape->rank - 1] != window->count / 2 + 1)
        return REFUSE(name, TN_ERROR_SHAPE, "%s is not [..., frames, %" PRId64 "]",
                      SHAPE_TEXT(*shape), window->count / 2 + 1);
    if (samples < 0) return REFUSE(name, TN_ERROR_ARGUMENT, "%" PRId64 " samples", samples);
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, least_squares_signal(name, spectra, window, hop, samples));
}
