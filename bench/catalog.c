/* Elementwise ops, reductions and segment ops; and finding and calling an op of any part. */
#include "catalog.h"

#include <string.h>

static tn_tensor *argmax(trial *t) { return tn_argmax(t->in[0], one_axis(t), TN_I64); }
static tn_tensor *argmin(trial *t) { return tn_argmin(t->in[0], one_axis(t), TN_I64); }
static tn_tensor *variance(trial *t) { return tn_variance(t->in[0], axes(t), 0, 0); }
static tn_tensor *cast(trial *t) { return tn_cast(t->in[0], t->dtype == TN_F32 ? TN_I32 : TN_F32); }
static tn_tensor *approximately_equal(trial *t) {
    return tn_approximately_equal(t->in[0], t->in[1], 1);
}
static tn_tensor *nan_to_num(trial *t) { return tn_nan_to_num(t->in[0], 0, 1, -1); }
static tn_tensor *accumulate_n(trial *t) {
    return tn_accumulate_n(t->in, t->count, tn_shape_of(t->in[0]));
}
static tn_tensor *full_like(trial *t) { return tn_full_like(t->in[0], 3); }

static const catalog_op elementwise_ops[] = {
    {PUBLIC(unary, abs), .operands = "x"},
    {PUBLIC(unary, negate), .operands = "x"},
    {PUBLIC(unary, sign), .operands = "x"},
    {PUBLIC(unary, square), .operands = "x"},
    {PUBLIC(unary, exp), .operands = "x"},
    {PUBLIC(unary, expm1), .operands = "x"},
    {PUBLIC(unary, sin), .operands = "x"},
    {PUBLIC(unary, cos), .operands = "x"},
    {PUBLIC(unary, tan), .operands = "x"},
    {PUBLIC(unary, atan), .operands = "x"},
    {PUBLIC(unary, sinh), .operands = "x"},
    {PUBLIC(unary, cosh), .operands = "x"},
    {PUBLIC(unary, tanh), .operands = "x"},
    {PUBLIC(unary, asinh), .operands = "x"},
    {PUBLIC(unary, sigmoid), .operands = "x"},
    {PUBLIC(unary, log_sigmoid), .operands = "x"},
    {PUBLIC(unary, erf), .operands = "x"},
    {PUBLIC(unary, erfc), .operands = "x"},
    {PUBLIC(unary, floor), .operands = "x"},
    {PUBLIC(unary, ceil), .operands = "x"},
    {PUBLIC(unary, round), .operands = "x"},
    {PUBLIC(unary, round_int), .operands = "x"},
    {PUBLIC(unary, is_nan), .operands = "x"},
    {PUBLIC(unary, is_inf), .operands = "x"},
    {PUBLIC(unary, is_finite), .operands = "x"},
    {PUBLIC(unary, conjugate), .operands = "x"},
    {PUBLIC(unary, real), .operands = "x"},
    {PUBLIC(unary, imag), .operands = "x"},
    {PUBLIC(unary, magnitude), .operands = "x"},
    {PUBLIC(unary, angle), .operands = "x"},
    {PUBLIC(unary, bitwise_invert), .operands = "x"},
    {PUBLIC(unary, population_count), .operands = "x"},
    {PUBLIC(unary, copy), .operands = "x"},
    {PUBLIC(unary, zeros_fraction), .operands = "x"},
    {PUBLIC(unary, reciprocal), .operands = "p"},
    {PUBLIC(unary, sqrt), .operands = "p"},
    {PUBLIC(unary, rsqrt), .operands = "p"},
    {PUBLIC(unary, log), .operands = "p"},
    {PUBLIC(unary, log1p), .operands = "p"},
    {PUBLIC(unary, log_gamma), .operands = "p"},
    {PUBLIC(unary, digamma), .operands = "p"},
    {PUBLIC(unary, asin), .operands = "u"},
    {PUBLIC(unary, acos), .operands = "u"},
    {PUBLIC(unary, atanh), .operands = "u"},
    {PUBLIC(unary, acosh), .operands = "g"},
    {PUBLIC(unary, logical_not), .operands = "b"},
    {PUBLIC(binary, add), .operands = "xx"},
    {PUBLIC(binary, subtract), .operands = "xx"},
    {PUBLIC(binary, multiply), .operands = "xx"},
    {PUBLIC(binary, divide), .operands = "xx"},
    {PUBLIC(binary, real_divide), .operands = "xx"},
    {PUBLIC(binary, truncate_divide), .operands = "xx"},
    {PUBLIC(binary, floor_divide), .operands = "xx"},
    {PUBLIC(binary, mod), .operands = "xx"},
    {PUBLIC(binary, truncate_mod), .operands = "xx"},
    {PUBLIC(binary, floor_mod), .operands = "xx"},
    {PUBLIC(binary, squared_difference), .operands = "xx"},
    {PUBLIC(binary, maximum), .operands = "xx"},
    {PUBLIC(binary, minimum), .operands = "xx"},
    {PUBLIC(binary, equal), .operands = "xx"},
    {PUBLIC(binary, not_equal), .operands = "xx"},
    {PUBLIC(binary, less), .operands = "xx"},
    {PUBLIC(binary, less_equal), .operands = "xx"},
    {PUBLIC(binary, greater), .operands = "xx"},
    {PUBLIC(binary, greater_equal), .operands = "xx"},
    {PUBLIC(binary, bitwise_and), .operands = "xx"},
    {PUBLIC(binary, bitwise_or), .operands = "xx"},
    {PUBLIC(binary, bitwise_xor), .operands = "xx"},
    {PUBLIC(binary, atan2), .operands = "xx"},
    {PUBLIC(binary, complex), .operands = "xx"},
    {PUBLIC(binary, scalar_mul), .operands = "xx"},
    {PUBLIC(binary, pow), .operands = "px"},
    {PUBLIC(binary, left_shift), .operands = "xn"},
    {PUBLIC(binary, right_shift), .operands = "xn"},
    {PUBLIC(binary, logical_and), .operands = "bb"},
    {PUBLIC(binary, logical_or), .operands = "bb"},
    {PUBLIC(binary, logical_xor), .operands = "bb"},
    {PUBLIC(binary, igamma), .operands = "pp"},
    {PUBLIC(binary, igammac), .operands = "pp"},
    {PUBLIC(binary, polygamma), .operands = "np"},
    {PUBLIC(binary, zeta), .operands = "gp"},
    {PUBLIC(binary, segment_sum), .operands = "xs"},
    {PUBLIC(binary, segment_mean), .operands = "xs"},
    {PUBLIC(binary, segment_prod), .operands = "xs"},
    {PUBLIC(binary, segment_min), .operands = "xs"},
    {PUBLIC(binary, segment_max), .operands = "xs"},
    {PUBLIC(ternary, incomplete_beta), .operands = "ppu"},
    {PUBLIC(ternary, select), .operands = "bxx"},
    {PUBLIC(ternary, where), .operands = "bxx"},
    {PUBLIC(list, add_n), .operands = "xx*"},
    {PUBLIC(over_axes, sum), .operands = "x"},
    {PUBLIC(over_axes, mean), .operands = "x"},
    {PUBLIC(over_axes, prod), .operands = "x"},
    {PUBLIC(over_axes, min), .operands = "x"},
    {PUBLIC(over_axes, max), .operands = "x"},
    {PUBLIC(over_axes, log_sum_exp), .operands = "x"},
    {PUBLIC(over_axes, count_non_zero), .operands = "x"},
    {PUBLIC(over_axes, all), .operands = "b"},
    {PUBLIC(over_axes, any), .operands = "b"},
    {PUBLIC(along_axis, cumsum), .operands = "x"},
    {PUBLIC(along_axis, cumprod), .operands = "x"},
    {PUBLIC(unsorted, unsorted_segment_sum), .operands = "xi"},
    {PUBLIC(unsorted, unsorted_segment_mean), .operands = "xi"},
    {PUBLIC(unsorted, unsorted_segment_sqrt_n), .operands = "xi"},
    {PUBLIC(unsorted, unsorted_segment_prod), .operands = "xi"},
    {PUBLIC(unsorted, unsorted_segment_min), .operands = "xi"},
    {PUBLIC(unsorted, unsorted_segment_max), .operands = "xi"},
    {PUBLIC(gathering, sparse_segment_sum), .operands = "xrs"},
    {PUBLIC(gathering, sparse_segment_mean), .operands = "xrs"},
    {PUBLIC(gathering, sparse_segment_sum_sqrt_n), .operands = "xrs"},
    {WRAPPED(argmax), .operands = "x"},
    {WRAPPED(argmin), .operands = "x"},
    {WRAPPED(variance), .operands = "x"},
    {WRAPPED(cast), .operands = "x"},
    {WRAPPED(approximately_equal), .operands = "xx"},
    {PUBLIC(unary, log2), .operands = "p"},
    {PUBLIC(unary, log10), .operands = "p"},
    {PUBLIC(unary, erfinv), .operands = "u"},
    {PUBLIC(unary, sign_bit), .operands = "x"},
    {PUBLIC(unary, truncate), .operands = "x"},
    {PUBLIC(binary, hypot), .operands = "xx"},
    {PUBLIC(binary, copysign), .operands = "xx"},
    {PUBLIC(binary, next_after), .operands = "xx"},
    {PUBLIC(binary, log_add_exp), .operands = "xx"},
    {WRAPPED(nan_to_num), .operands = "x"},
    {WRAPPED(accumulate_n), .operands = "xx*"},
    {WRAPPED(full_like), .operands = "x"},
    {PUBLIC(unary, zeros_like), .operands = "x"},
    {PUBLIC(unary, ones_like), .operands = "x"},
    {0},
};

const catalog_op *op_at(size_t index) {
    static const catalog_op *const parts[] = {elementwise_ops, array_ops, linalg_ops, layer_ops};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (const catalog_op *op = parts[i]; op->name; op++)
            if (!index--) return op;
    return NULL;
}

const catalog_op *find_op(const char *name) {
    size_t i = 0;
    while (op_at(i) && strcmp(op_at(i)->name, name) != 0) i++;
    return op_at(i);
}

tn_tensor *call_op(trial *t) {
    const catalog_op *op = t->op;
    tn_tensor **x = t->in;
    if (op->unary) return op->unary(x[0]);
    if (op->binary) return op->binary(x[0], x[1]);
    if (op->ternary) return op->ternary(x[0], x[1], x[2]);
    if (op->list) return op->list(x, t->count);
    if (op->over_axes) return op->over_axes(x[0], axes(t), 0);
    if (op->along_axis) return op->along_axis(x[0], one_axis(t), 0);
    if (op->unsorted) return op->unsorted(x[0], x[1], t->segments);
    if (op->gathering) return op->gathering(x[0], x[1], x[2], t->segments);
    return op->other(t);
}
