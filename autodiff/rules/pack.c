/* Packed weights are constants, so only the activations and the bias have gradients. */
#include "autodiff/rule.h"

const rule pack_rule = NO_GRADIENT;
const rule unpack_rule = NO_GRADIENT;
const rule packed_gather_rule = NO_GRADIENT;

/* For c = a W, da = g W'. The product treats its rounding of `a` as if it were none. */
static tn_tensor *activation_gradient(const backward *b) {
    return tn_matmul_with(b->gradient, b->y, *(const unsigned *)b->attributes ^ TN_TRANSPOSE_B);
}

const rule packed_matmul_rule = {{{activation_gradient, READS_Y}, {NULL, 0}}};
const rule packed_linear_rule = {{{activation_gradient, READS_Y}, {NULL, 0}, {pass_through, 0}}};
