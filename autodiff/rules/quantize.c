#include "autodiff/rule.h"

/* Codes are integers, so no tape follows them. */
const rule quantize_rule = NO_GRADIENT;
const rule dequantize_rule = NO_GRADIENT;
const rule quantized_relu_x_rule = NO_GRADIENT;
const rule quantized_matmul_rule = NO_GRADIENT;
const rule quantized_linear_rule = NO_GRADIENT;

/* A half is widened, since it may not hold the bounds. */
static tn_tensor *straight_through(const backward *b) {
    const quantized_range range = ((const quantize_attributes *)b->attributes)->range;
    return where_unclipped(widened(b->gradient), widened(b->x), tn_num(range.min),
                           tn_num(range.max));
}

const rule fake_quantize_rule = {{{straight_through, READS_X}}};
