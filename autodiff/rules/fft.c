/* A transform is linear, and its adjoint is the one in the other direction, with the same scale. */
#include "autodiff/rule.h"

static tn_tensor *adjoint(const backward *b, tn_tensor *gradient) {
    fft_attributes back = *(const fft_attributes *)b->attributes;
    back.inverse = !back.inverse;
    return fourier_transform(gradient, &back);
}

/* A real inverse counts twice each frequency that stands for its negative too. This multiplies
 * those by `weight`. */
static tn_tensor *weigh_pairs(const backward *b, tn_tensor *spectrum, double weight) {
    if (!spectrum) return NULL;
    const fft_attributes *how = b->attributes;
    tn_shape inner = {spectrum->shape.rank - how->real_axis, {(how->length - 1) / 2}};
    tn_shape before = {inner.rank, {1}}, after = {inner.rank, {1 - how->length % 2}};
    for (int64_t i = 1; i < inner.rank; i++) inner.dims[i] = 1;
    tn_tensor *weights =
        tn_pad(tn_full(spectrum->dtype, inner, weight), before, after, TN_PAD_CONSTANT, 1);
    return tn_multiply(spectrum, weights);
}

static tn_tensor *fft_gradient(const backward *b) { return adjoint(b, b->gradient); }

static tn_tensor *rfft_gradient(const backward *b) {
    return adjoint(b, weigh_pairs(b, b->gradient, 0.5));
}

static tn_tensor *irfft_gradient(const backward *b) {
    return weigh_pairs(b, adjoint(b, b->gradient), 2);
}

const rule fft_rule = {{{fft_gradient, 0}}};
const rule rfft_rule = {{{rfft_gradient, 0}}};
const rule irfft_rule = {{{irfft_gradient, 0}}};
