#include "autodiff/rule.h"

/* Codes are integers, so no tape follows them. */
const rule quantize_rule = NO_GRADIENT;
const rule dequantize_rule = NO_GRADIENT;
const rule quantized_relu_x_rule = NO_GRADIENT;
const rule quantized_matmul_rule = NO_GRADIENT;
const rule quantized_linear_rule = NO_GRADIENT;
