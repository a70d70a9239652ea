/* The ops that share a signature with many others. */
#include "api.h"

static const struct {
    const char *name;
    tn_tensor *(*call)(tn_tensor *x);
} unary[] = {
    ROW(relu),       ROW(relu6),       ROW(gelu),           ROW(gelu_tanh),
    ROW(silu),       ROW(softplus),    ROW(negate),         ROW(square),
    ROW(abs),        ROW(sign),        ROW(reciprocal),     ROW(sqrt),
    ROW(rsqrt),      ROW(is_nan),      ROW(is_inf),         ROW(is_finite),
    ROW(real),       ROW(imag),        ROW(magnitude),      ROW(angle),
    ROW(conjugate),  ROW(exp),         ROW(expm1),          ROW(log),
    ROW(log1p),      ROW(sigmoid),     ROW(log_sigmoid),    ROW(sinh),
    ROW(cosh),       ROW(tanh),        ROW(asinh),          ROW(acosh),
    ROW(atanh),      ROW(logical_not), ROW(bitwise_invert), ROW(population_count),
    ROW(diag),       ROW(diag_part),   ROW(matrix_diag),    ROW(matrix_diag_part),
    ROW(trace),      ROW(dequantize),  ROW(zeros_fraction), ROW(floor),
    ROW(ceil),       ROW(round),       ROW(round_int),      ROW(indices_of),
    ROW(values_of),  ROW(to_sparse),   ROW(to_dense),       ROW(count_non_zero_sparse),
    ROW(erf),        ROW(erfc),        ROW(log_gamma),      ROW(digamma),
    ROW(zeros_like), ROW(ones_like),   ROW(copy),           ROW(sin),
    ROW(cos),        ROW(tan),         ROW(asin),           ROW(acos),
    ROW(atan),       ROW(transpose),   ROW(stop_gradient),  ROW(log2),
    ROW(log10),      ROW(erfinv),      ROW(sign_bit),       ROW(truncate),
};

static const struct {
    const char *name;
    tn_tensor *(*call)(tn_tensor *x, tn_tensor *y);
} binary[] = {
    ROW(add),
    ROW(subtract),
    ROW(multiply),
    ROW(divide),
    ROW(squared_difference),
    ROW(maximum),
    ROW(minimum),
    ROW(scalar_mul),
    ROW(clip_by_average_norm),
    ROW(equal),
    ROW(not_equal),
    ROW(less),
    ROW(less_equal),
    ROW(greater),
    ROW(greater_equal),
    ROW(complex),
    ROW(real_divide),
    ROW(truncate_divide),
    ROW(floor_divide),
    ROW(truncate_mod),
    ROW(mod),
    ROW(floor_mod),
    ROW(pow),
    ROW(logical_and),
    ROW(logical_or),
    ROW(logical_xor),
    ROW(bitwise_and),
    ROW(bitwise_or),
    ROW(bitwise_xor),
    ROW(left_shift),
    ROW(right_shift),
    ROW(mean_squared_error),
    ROW(binary_cross_entropy),
    ROW(matmul),
    ROW(matrix_set_diag),
    ROW(cross),
    ROW(quantized_matmul),
    ROW(polygamma),
    ROW(zeta),
    ROW(igamma),
    ROW(igammac),
    ROW(atan2),
    ROW(hypot),
    ROW(copysign),
    ROW(next_after),
    ROW(log_add_exp),
};

static const struct {
    const char *name;
    tn_tensor *(*call)(tn_tensor *x, tn_axes along, unsigned flags);
} reductions[] = {ROW(sum), ROW(mean),           ROW(prod), ROW(log_sum_exp), ROW(all),
                  ROW(any), ROW(count_non_zero), ROW(max),  ROW(min)};

static const struct {
    const char *name;
    tn_tensor *(*call)(tn_tensor *data, tn_tensor *ids);
} sorted_segments[] = {ROW(segment_sum), ROW(segment_mean), ROW(segment_prod), ROW(segment_min),
                       ROW(segment_max)};

static const struct {
    const char *name;
    tn_tensor *(*call)(tn_tensor *data, tn_tensor *ids, int64_t count);
} unsorted_segments[] = {ROW(unsorted_segment_sum),    ROW(unsorted_segment_mean),
                         ROW(unsorted_segment_sqrt_n), ROW(unsorted_segment_prod),
                         ROW(unsorted_segment_min),    ROW(unsorted_segment_max)};

static const struct {
    const char *name;
    tn_tensor *(*call)(tn_tensor *data, tn_tensor *rows, tn_tensor *ids, int64_t count);
} sparse_segments[] = {ROW(sparse_segment_sum), ROW(sparse_segment_mean),
                       ROW(sparse_segment_sum_sqrt_n)};

void step_unary(tn_tensor *x) {
    const unsigned i = below(COUNT_OF(unary));
    made(unary[i].name, unary[i].call(x));
}

void step_binary(tn_tensor *x) {
    const unsigned i = below(COUNT_OF(binary));
    tn_tensor *y = like(x);
    made(binary[i].name, below(2) ? binary[i].call(y, x) : binary[i].call(x, y));
}

void step_reduction(tn_tensor *x) {
    const unsigned i = below(COUNT_OF(reductions) + 1);
    if (i == COUNT_OF(reductions))
        MAKE(variance, x, axes(), number(), flags(TN_KEEP_DIMS));
    else
        made(reductions[i].name, reductions[i].call(x, axes(), flags(TN_KEEP_DIMS)));
}

static void top_k(tn_tensor *x) {
    tn_tensor *order = x;
    tn_tensor *top = tn_top_k(x, axis(), integer(), &order);
    made("top_k", top);
    filled(top != NULL, &order, 1);
}

void step_along_axis(tn_tensor *x) {
    switch (below(9)) {
    case 0: MAKE(cumsum, x, axis(), flags(TN_EXCLUSIVE | TN_REVERSE)); break;
    case 1: MAKE(cumprod, x, axis(), flags(TN_EXCLUSIVE | TN_REVERSE)); break;
    case 2: MAKE(sort, x, axis(), flags(TN_DESCENDING)); break;
    case 3: MAKE(argsort, x, axis(), flags(TN_DESCENDING)); break;
    case 4: MAKE(argmax, x, axis(), rarely() ? dtype() : TN_I64); break;
    case 5: MAKE(argmin, x, axis(), rarely() ? dtype() : TN_I32); break;
    case 6: MAKE(softmax, x, axis()); break;
    case 7: MAKE(log_softmax, x, axis()); break;
    default: top_k(x);
    }
}

void step_segments(tn_tensor *x) {
    const int64_t count = integer(), rows = size_along(x, 0);
    const unsigned kind = below(3);
    if (kind == 0) {
        const unsigned i = below(COUNT_OF(sorted_segments));
        made(sorted_segments[i].name, sorted_segments[i].call(x, indices(TN_SHAPE(rows), count)));
    } else if (kind == 1) {
        const unsigned i = below(COUNT_OF(unsorted_segments));
        tn_shape prefix = last_axes(x, TN_MAX_RANK);
        prefix.rank = below((unsigned)prefix.rank + 1);
        made(unsorted_segments[i].name,
             unsorted_segments[i].call(x, indices(prefix, count), count));
    } else {
        const unsigned i = below(COUNT_OF(sparse_segments));
        const tn_shape picks = TN_SHAPE(dimension());
        made(sparse_segments[i].name,
             sparse_segments[i].call(x, indices(picks, rows), indices(picks, count), count));
    }
}
