#include "catalog.h"

#include <string.h>

static tn_axes axes(const trial *t) { return t->axis == NO_AXIS ? TN_ALL_AXES : TN_AXES(t->axis); }
static int one_axis(const trial *t) { return t->axis == NO_AXIS ? -1 : t->axis; }

static tn_tensor *argmax(trial *t) { return tn_argmax(t->in[0], one_axis(t), TN_I64); }
static tn_tensor *argmin(trial *t) { return tn_argmin(t->in[0], one_axis(t), TN_I64); }
static tn_tensor *variance(trial *t) { return tn_variance(t->in[0], axes(t), 0, 0); }
static tn_tensor *cast(trial *t) { return tn_cast(t->in[0], t->dtype == TN_F32 ? TN_I32 : TN_F32); }
static tn_tensor *approximately_equal(trial *t) {
    return tn_approximately_equal(t->in[0], t->in[1], 1);
}
static tn_tensor *gather(trial *t) { return tn_gather(t->in[0], t->in[1], 0); }
static tn_tensor *embedding(trial *t) { return tn_embedding(t->in[0], t->in[1]); }
static tn_tensor *scatter_add(trial *t) { return tn_scatter_add(t->in[0], t->in[1], t->in[0], 0); }
static tn_tensor *concat(trial *t) { return tn_concat(t->in, t->count, one_axis(t)); }
static tn_tensor *stack(trial *t) { return tn_stack(t->in, t->count, one_axis(t)); }
static tn_tensor *tensor_dot(trial *t) { return tn_tensor_dot_n(t->in[0], t->in[1], 1); }
static tn_tensor *matrix_band_part(trial *t) { return tn_matrix_band_part(t->in[0], -1, 0); }
static tn_tensor *diagonal(trial *t) { return tn_diagonal(t->in[0], 1); }
static tn_tensor *cross_along(trial *t) { return tn_cross_along(t->in[0], t->in[1], one_axis(t)); }
static tn_tensor *vector_dot(trial *t) { return tn_vector_dot(t->in[0], t->in[1], one_axis(t)); }
static tn_tensor *einsum(trial *t) { return tn_einsum("...ij,...kj,...kl", t->in, 3); }
static tn_tensor *cholesky(trial *t) { return tn_cholesky(t->in[0], 0); }
static tn_tensor *solve_triangular(trial *t) { return tn_solve_triangular(t->in[0], t->in[1], 0); }
static tn_tensor *pseudo_inverse(trial *t) { return tn_pseudo_inverse(t->in[0], 0); }
static tn_tensor *matrix_rank(trial *t) { return tn_matrix_rank(t->in[0], 0); }
static tn_tensor *matrix_power(trial *t) { return tn_matrix_power(t->in[0], 5); }
static tn_tensor *log_determinant(trial *t) { return tn_log_determinant(t->in[0], NULL); }
static tn_tensor *qr(trial *t) { return tn_qr(t->in[0], &(tn_tensor *){0}); }
static tn_tensor *qr_complete(trial *t) { return tn_qr_complete(t->in[0], &(tn_tensor *){0}); }
static tn_tensor *eigh(trial *t) { return tn_eigh(t->in[0], &(tn_tensor *){0}); }
static tn_tensor *svd(trial *t) { return tn_svd(t->in[0], &(tn_tensor *){0}, &(tn_tensor *){0}); }
static tn_tensor *svd_complete(trial *t) {
    return tn_svd_complete(t->in[0], &(tn_tensor *){0}, &(tn_tensor *){0});
}
static tn_tensor *norm(trial *t) { return tn_norm(t->in[0], axes(t), 2, 0); }
static tn_tensor *matrix_norm(trial *t) { return tn_matrix_norm(t->in[0], 2, 0); }
static tn_tensor *nuclear_norm(trial *t) { return tn_nuclear_norm(t->in[0], 0); }
static tn_tensor *bin_count(trial *t) { return tn_bin_count(t->in[0], TN_I64, 0, TN_UNKNOWN); }
static tn_tensor *clip_by_value(trial *t) {
    return tn_clip_by_value(t->in[0], tn_int(tn_dtype_of(t->in[0]) >= TN_F16 ? -1 : 0), tn_int(1));
}
static tn_tensor *clip_by_norm(trial *t) { return tn_clip_by_norm(t->in[0], tn_num(1), axes(t)); }
static tn_tensor *clip_by_average_norm(trial *t) {
    return tn_clip_by_average_norm(t->in[0], tn_num(1e-6));
}
static tn_tensor *quantize(trial *t) { return tn_quantize(t->in[0], TN_QU8, -8, 8); }
static tn_tensor *quantized_relu_x(trial *t) {
    return tn_quantized_relu_x(t->in[0], 6, t->dtype == TN_QI32 ? TN_QU8 : t->dtype);
}
static tn_tensor *random_uniform(trial *t) {
    return tn_random_uniform(&t->rng, t->dtype, tn_shape_of(t->in[0]), 0, 1);
}
static tn_tensor *random_normal(trial *t) {
    return tn_random_normal(&t->rng, t->dtype, tn_shape_of(t->in[0]), 0, 1);
}

static tn_axes transformed(const trial *t) { return TN_AXES(one_axis(t)); }
static tn_tensor *fft(trial *t) { return tn_fft(t->in[0], transformed(t)); }
static tn_tensor *ifft(trial *t) { return tn_ifft(t->in[0], transformed(t)); }
static tn_tensor *rfft(trial *t) { return tn_rfft(t->in[0], transformed(t)); }
static tn_tensor *irfft(trial *t) { return tn_irfft(t->in[0], transformed(t), TN_UNKNOWN); }
static tn_tensor *fft_shift(trial *t) { return tn_fft_shift(t->in[0], axes(t)); }
static tn_tensor *stft(trial *t) {
    return tn_stft(t->in[0], tn_window(TN_WINDOW_HANN, t->dtype, 256, true), 64);
}
static tn_tensor *fold(trial *t) { return tn_fold(t->in[0], -1, (tn_dim(t->in[0], -1) + 3) / 4); }
static tn_tensor *roll(trial *t) { return tn_roll(t->in[0], one_axis(t), 1); }
static tn_tensor *slice_update(trial *t) {
    return tn_slice_update(t->in[0], one_axis(t), 0,
                           tn_slice(t->in[0], one_axis(t), -1, INT64_MAX, 1));
}
static tn_tensor *repeat(trial *t) { return tn_repeat(t->in[0], tn_int(2), one_axis(t)); }
static tn_tensor *tril(trial *t) { return tn_tril(t->in[0], -1); }
static tn_tensor *triu(trial *t) { return tn_triu(t->in[0], 1); }
static tn_tensor *take_along_axis(trial *t) {
    return tn_take_along_axis(t->in[0], tn_expand_dims(t->in[1], -1), -1);
}
static tn_tensor *put_along_axis(trial *t) {
    return tn_put_along_axis(t->in[0], tn_expand_dims(t->in[1], -1), tn_int(1), -1);
}
static tn_tensor *unique(trial *t) { return tn_unique(t->in[0], NULL, NULL); }
static tn_tensor *standard_deviation(trial *t) {
    return tn_standard_deviation(t->in[0], axes(t), 0, 0);
}
static tn_tensor *quantile(trial *t) { return tn_quantile(t->in[0], one_axis(t), 0.9, 0); }
static tn_tensor *diff(trial *t) { return tn_diff(t->in[0], one_axis(t), 1); }
static tn_tensor *nan_to_num(trial *t) { return tn_nan_to_num(t->in[0], 0, 1, -1); }
static tn_tensor *random_integers(trial *t) {
    return tn_random_integers(&t->rng, t->dtype, tn_shape_of(t->in[0]), 0, 100);
}
static tn_tensor *random_bernoulli(trial *t) {
    return tn_random_bernoulli(&t->rng, tn_shape_of(t->in[0]), 0.5);
}
static tn_tensor *random_exponential(trial *t) {
    return tn_random_exponential(&t->rng, t->dtype, tn_shape_of(t->in[0]), 1);
}
static tn_tensor *random_gamma(trial *t) {
    return tn_random_gamma(&t->rng, t->dtype, tn_shape_of(t->in[0]), 2, 1);
}
static tn_tensor *random_truncated_normal(trial *t) {
    return tn_random_truncated_normal(&t->rng, t->dtype, tn_shape_of(t->in[0]), 0, 1, -2, 2);
}
static tn_tensor *random_categorical(trial *t) {
    return tn_random_categorical(&t->rng, t->in[0], 1);
}
static tn_tensor *search_sorted(trial *t) {
    tn_tensor *sorted = tn_cast(tn_linspace(tn_num(0), tn_num(100), 1000), t->dtype);
    return tn_search_sorted(sorted, t->in[0], 0);
}
/* The last axis holds the frequencies. */
static tn_tensor *istft(trial *t) {
    const int64_t size = 2 * tn_dim(t->in[0], -1) - 1, hop = (size + 3) / 4;
    tn_tensor *window = tn_ones(t->dtype == TN_C64 ? TN_F32 : TN_F64, TN_SHAPE(size));
    return tn_istft(t->in[0], window, hop, hop * tn_dim(t->in[0], -2));
}

static tn_tensor *fake_quantize(trial *t) { return tn_fake_quantize(t->in[0], TN_QU8, -8, 8); }
static tn_tensor *leaky_relu(trial *t) { return tn_leaky_relu(t->in[0], 0.01); }
static tn_tensor *softmax(trial *t) { return tn_softmax(t->in[0], one_axis(t)); }
static tn_tensor *log_softmax(trial *t) { return tn_log_softmax(t->in[0], one_axis(t)); }
static tn_tensor *dropout(trial *t) { return tn_dropout(t->in[0], 0.1, &t->rng); }
static tn_tensor *huber_loss(trial *t) { return tn_huber_loss(t->in[0], t->in[1], 1); }
static tn_tensor *layer_norm(trial *t) { return tn_layer_norm(t->in[0], t->in[1], t->in[2], 1e-5); }
static tn_tensor *rms_norm(trial *t) { return tn_rms_norm(t->in[0], t->in[1], 1e-5); }
static tn_tensor *batch_norm(trial *t) {
    return tn_batch_norm(t->in[0], t->in[1], t->in[2], t->in[3], t->in[4], 0.1, 1e-5);
}
static tn_tensor *batch_norm_inference(trial *t) {
    return tn_batch_norm_inference(t->in[0], t->in[1], t->in[2], t->in[3], t->in[4], 1e-5);
}
static tn_tensor *group_norm(trial *t) {
    return tn_group_norm(t->in[0], 1, t->in[1], t->in[2], 1e-5);
}
static tn_tensor *cross_entropy_with(trial *t) {
    return tn_cross_entropy_with(t->in[0], t->in[1],
                                 (tn_cross_entropy_options){.label_smoothing = 0.1});
}
/* Of x, the two matrices and a bias for both. */
static tn_recurrent_weights recurrent_weights(const trial *t) {
    return (tn_recurrent_weights){t->in[1], t->in[2], t->in[3], t->in[3]};
}
static tn_tensor *lstm(trial *t) { return tn_lstm(t->in[0], recurrent_weights(t), NULL, NULL); }
static tn_tensor *gru(trial *t) { return tn_gru(t->in[0], recurrent_weights(t), NULL); }
static tn_tensor *attention(trial *t) { return tn_attention(t->in[0], t->in[1], t->in[2], 0); }
static tn_tensor *attention_with(trial *t) {
    return tn_attention_with(t->in[0], t->in[1], t->in[2],
                             (tn_attention_options){.causal_from_end = true});
}
static tn_tensor *rotary_embedding(trial *t) {
    return tn_rotary_embedding(t->in[0], t->in[1], t->in[2], TN_PAIR_HALVES);
}
static tn_tensor *sample(trial *t) { return tn_sample(&t->rng, t->in[0], 0.8, 0, 0.9); }
static tn_tensor *causal_attention(trial *t) {
    return tn_attention(t->in[0], t->in[1], t->in[2], TN_CAUSAL);
}

/* Padded to keep the images' size, in as many groups as the weights imply. */
static tn_tensor *conv2d(trial *t) {
    const tn_shape x = tn_shape_of(t->in[0]), weights = tn_shape_of(t->in[1]);
    tn_convolution geometry = {0};
    if (x.rank == 4 && weights.rank == 4 && weights.dims[2]) {
        for (int i = 0; i < 2; i++) geometry.padding[i] = (int32_t)(weights.dims[i] / 2);
        geometry.groups = (int32_t)(x.dims[3] / weights.dims[2]);
    }
    return tn_conv2d(t->in[0], t->in[1], t->in[2], geometry);
}
static tn_tensor *conv1d(trial *t) {
    return tn_conv1d(t->in[0], t->in[1], t->in[2], TN_CONVOLUTION(1, 0));
}
static tn_tensor *conv_transpose1d(trial *t) {
    return tn_conv_transpose1d(t->in[0], t->in[1], t->in[2], TN_CONVOLUTION(2, 0), 0);
}
static tn_tensor *conv_transpose2d(trial *t) {
    return tn_conv_transpose2d(t->in[0], t->in[1], t->in[2], TN_CONVOLUTION(2, 0), 0, 0);
}
/* To twice the height and width. */
static tn_tensor *resize2d(trial *t) {
    const tn_shape x = tn_shape_of(t->in[0]);
    return tn_resize2d(t->in[0], 2 * x.dims[1], 2 * x.dims[2], TN_RESIZE_LINEAR);
}
static tn_tensor *max_pool2d(trial *t) { return tn_max_pool2d(t->in[0], TN_POOLING(2)); }
static tn_tensor *average_pool2d(trial *t) { return tn_average_pool2d(t->in[0], TN_POOLING(2)); }

static tn_tensor *top_k(trial *t) {
    tn_tensor *indices = NULL;
    return tn_top_k(t->in[0], one_axis(t), 5, &indices);
}

static tn_tensor *bucketize(trial *t) {
    double boundaries[63];
    for (size_t i = 0; i < COUNT_OF(boundaries); i++)
        boundaries[i] = (float)(-4 + (double)i * 8 / 62);
    return tn_bucketize(t->in[0], boundaries, COUNT_OF(boundaries));
}

/* Stands for all the outputs with the first, and counts the others' bytes itself. */
static tn_tensor *clip_by_global_norm(trial *t) {
    tn_tensor *outputs[MAX_TENSORS];
    tn_clip_by_global_norm(t->in, t->count, tn_num(1), outputs);
    t->written_bytes = t->read_bytes;
    return outputs[0];
}

/* The first call packs the second operand, so that later ones time the product alone. */
static tn_tensor *times_packed(trial *t, tn_packing packing) {
    if (tn_layout_of(t->in[1]) == TN_PACKED) return tn_matmul(t->in[0], t->in[1]);
    tn_tensor *packed = tn_pack(t->in[1], packing);
    if (packed) t->in[1] = tn_keep(packed);
    return tn_matmul(t->in[0], packed);
}
static tn_tensor *matmul_packed(trial *t) { return times_packed(t, TN_PACK_EXACT); }
static tn_tensor *matmul_8_bits(trial *t) { return times_packed(t, TN_PACK_8_BITS); }
static tn_tensor *matmul_4_bits(trial *t) { return times_packed(t, TN_PACK_4_BITS); }
static tn_tensor *pack(trial *t) { return tn_pack(t->in[0], TN_PACK_8_BITS); }

#define PUBLIC(kind, op) .name = #op, .kind = tn_##op
#define WRAPPED(op) .name = #op, .other = (op)

const catalog_op catalog[] = {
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
    {PUBLIC(unary, relu), .operands = "x"},
    {PUBLIC(unary, relu6), .operands = "x"},
    {PUBLIC(unary, gelu), .operands = "x"},
    {PUBLIC(unary, gelu_tanh), .operands = "x"},
    {PUBLIC(unary, silu), .operands = "x"},
    {PUBLIC(unary, softplus), .operands = "x"},
    {PUBLIC(unary, copy), .operands = "x"},
    {PUBLIC(unary, zeros_fraction), .operands = "x"},
    {PUBLIC(unary, trace), .operands = "x"},
    {PUBLIC(unary, diag), .operands = "x"},
    {PUBLIC(unary, matrix_diag), .operands = "x"},
    {PUBLIC(unary, matrix_diag_part), .operands = "x"},
    {PUBLIC(unary, diag_part), .operands = "x"},
    {PUBLIC(unary, dequantize), .operands = "x"},
    {PUBLIC(unary, to_sparse), .operands = "x"},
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
    {PUBLIC(binary, cross), .operands = "xx"},
    {PUBLIC(binary, matrix_set_diag), .operands = "xx"},
    {PUBLIC(binary, mean_squared_error), .operands = "xx"},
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
    {PUBLIC(binary, cross_entropy), .operands = "xl"},
    {PUBLIC(binary, binary_cross_entropy), .operands = "xu"},
    {PUBLIC(ternary, incomplete_beta), .operands = "ppu"},
    {PUBLIC(ternary, select), .operands = "bxx"},
    {PUBLIC(ternary, where), .operands = "bxx"},
    {PUBLIC(list, add_n), .operands = "xx*"},
    {PUBLIC(list, global_norm), .operands = "x*"},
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
    {PUBLIC(along_axis, sort), .operands = "x"},
    {PUBLIC(along_axis, argsort), .operands = "x"},
    {PUBLIC(unsorted, unsorted_segment_sum), .operands = "xi"},
    {PUBLIC(unsorted, unsorted_segment_mean), .operands = "xi"},
    {PUBLIC(unsorted, unsorted_segment_sqrt_n), .operands = "xi"},
    {PUBLIC(unsorted, unsorted_segment_prod), .operands = "xi"},
    {PUBLIC(unsorted, unsorted_segment_min), .operands = "xi"},
    {PUBLIC(unsorted, unsorted_segment_max), .operands = "xi"},
    {PUBLIC(gathering, sparse_segment_sum), .operands = "xrs"},
    {PUBLIC(gathering, sparse_segment_mean), .operands = "xrs"},
    {PUBLIC(gathering, sparse_segment_sum_sqrt_n), .operands = "xrs"},
    {PUBLIC(binary, matmul), .operands = "xx", .is_product = true},
    {PUBLIC(ternary, linear), .operands = "xxx", .is_product = true},
    {WRAPPED(pack), .operands = "x"},
    {WRAPPED(matmul_packed), .operands = "xx", .is_product = true},
    {WRAPPED(matmul_8_bits), .operands = "xx", .is_product = true},
    {WRAPPED(matmul_4_bits), .operands = "xx", .is_product = true},
    {PUBLIC(binary, quantized_matmul), .operands = "xx", .is_product = true},
    {WRAPPED(argmax), .operands = "x"},
    {WRAPPED(argmin), .operands = "x"},
    {WRAPPED(variance), .operands = "x"},
    {WRAPPED(top_k), .operands = "x"},
    {WRAPPED(cast), .operands = "x"},
    {WRAPPED(approximately_equal), .operands = "xx"},
    {WRAPPED(gather), .operands = "xr"},
    {WRAPPED(embedding), .operands = "xr"},
    {WRAPPED(scatter_add), .operands = "xr"},
    {WRAPPED(concat), .operands = "xx*"},
    {WRAPPED(stack), .operands = "xx*"},
    {WRAPPED(tensor_dot), .operands = "xx", .is_product = true},
    {WRAPPED(matrix_band_part), .operands = "x"},
    {WRAPPED(diagonal), .operands = "x"},
    {WRAPPED(cross_along), .operands = "xx"},
    {WRAPPED(vector_dot), .operands = "xx"},
    {WRAPPED(einsum), .operands = "xxx"},
    {WRAPPED(cholesky), .operands = "d"},
    {WRAPPED(solve_triangular), .operands = "dx"},
    {WRAPPED(pseudo_inverse), .operands = "x"},
    {WRAPPED(matrix_rank), .operands = "x"},
    {WRAPPED(matrix_power), .operands = "x"},
    {WRAPPED(log_determinant), .operands = "x"},
    {WRAPPED(qr), .operands = "x"},
    {WRAPPED(qr_complete), .operands = "x"},
    {WRAPPED(eigh), .operands = "x"},
    {WRAPPED(svd), .operands = "x"},
    {WRAPPED(svd_complete), .operands = "x"},
    {WRAPPED(norm), .operands = "x"},
    {WRAPPED(matrix_norm), .operands = "x"},
    {WRAPPED(nuclear_norm), .operands = "x"},
    {PUBLIC(binary, outer), .operands = "xx"},
    {PUBLIC(binary, solve), .operands = "xx"},
    {PUBLIC(binary, least_squares), .operands = "xx"},
    {PUBLIC(unary, inverse), .operands = "x"},
    {PUBLIC(unary, determinant), .operands = "x"},
    {WRAPPED(bin_count), .operands = "h"},
    {WRAPPED(bucketize), .operands = "x"},
    {WRAPPED(clip_by_value), .operands = "x"},
    {WRAPPED(clip_by_norm), .operands = "x", .reads_twice = true},
    {WRAPPED(clip_by_average_norm), .operands = "x", .reads_twice = true},
    {WRAPPED(clip_by_global_norm), .operands = "x*", .reads_twice = true},
    {WRAPPED(quantize), .operands = "x"},
    {WRAPPED(fake_quantize), .operands = "x"},
    {WRAPPED(leaky_relu), .operands = "x"},
    {WRAPPED(softmax), .operands = "x"},
    {WRAPPED(log_softmax), .operands = "x"},
    {WRAPPED(dropout), .operands = "x"},
    {WRAPPED(huber_loss), .operands = "xx"},
    {WRAPPED(layer_norm), .operands = "xxx"},
    {WRAPPED(rms_norm), .operands = "xx"},
    {WRAPPED(batch_norm), .operands = "xxxxp"},
    {WRAPPED(batch_norm_inference), .operands = "xxxxp"},
    {WRAPPED(conv2d), .operands = "xxx"},
    {WRAPPED(conv1d), .operands = "xxx"},
    {WRAPPED(conv_transpose1d), .operands = "xxx"},
    {WRAPPED(conv_transpose2d), .operands = "xxx"},
    {WRAPPED(resize2d), .operands = "x"},
    {WRAPPED(max_pool2d), .operands = "x"},
    {WRAPPED(average_pool2d), .operands = "x"},
    {WRAPPED(group_norm), .operands = "xxx", .reads_twice = true},
    {WRAPPED(cross_entropy_with), .operands = "xl"},
    {WRAPPED(lstm), .operands = "xxxx"},
    {WRAPPED(gru), .operands = "xxxx"},
    {WRAPPED(attention), .operands = "xxx"},
    {WRAPPED(attention_with), .operands = "xxx"},
    {WRAPPED(rotary_embedding), .operands = "xxx"},
    {WRAPPED(sample), .operands = "x"},
    {WRAPPED(causal_attention), .operands = "xxx"},
    {WRAPPED(quantized_relu_x), .operands = "x"},
    {PUBLIC(unary, log2), .operands = "p"},
    {PUBLIC(unary, log10), .operands = "p"},
    {PUBLIC(unary, erfinv), .operands = "u"},
    {PUBLIC(unary, sign_bit), .operands = "x"},
    {PUBLIC(unary, truncate), .operands = "x"},
    {PUBLIC(unary, non_zero), .operands = "x"},
    {PUBLIC(binary, hypot), .operands = "xx"},
    {PUBLIC(binary, copysign), .operands = "xx"},
    {PUBLIC(binary, next_after), .operands = "xx"},
    {PUBLIC(binary, log_add_exp), .operands = "xx"},
    {PUBLIC(binary, boolean_mask), .operands = "xb"},
    {PUBLIC(along_axis, cummax), .operands = "x"},
    {PUBLIC(along_axis, cummin), .operands = "x"},
    {PUBLIC(along_axis, median), .operands = "x"},
    {WRAPPED(fft), .operands = "x"},
    {WRAPPED(ifft), .operands = "x"},
    {WRAPPED(rfft), .operands = "x"},
    {WRAPPED(irfft), .operands = "x"},
    {WRAPPED(fft_shift), .operands = "x"},
    {WRAPPED(stft), .operands = "x"},
    {WRAPPED(istft), .operands = "x"},
    {WRAPPED(fold), .operands = "x"},
    {WRAPPED(roll), .operands = "x"},
    {WRAPPED(slice_update), .operands = "x"},
    {WRAPPED(repeat), .operands = "x"},
    {WRAPPED(tril), .operands = "x"},
    {WRAPPED(triu), .operands = "x"},
    {WRAPPED(take_along_axis), .operands = "xl"},
    {WRAPPED(put_along_axis), .operands = "xl"},
    {WRAPPED(search_sorted), .operands = "x"},
    {WRAPPED(unique), .operands = "x"},
    {WRAPPED(standard_deviation), .operands = "x"},
    {WRAPPED(quantile), .operands = "x"},
    {WRAPPED(diff), .operands = "x"},
    {WRAPPED(nan_to_num), .operands = "x"},
    {WRAPPED(random_integers), .operands = "x"},
    {WRAPPED(random_bernoulli), .operands = "x"},
    {WRAPPED(random_exponential), .operands = "x"},
    {WRAPPED(random_gamma), .operands = "x"},
    {WRAPPED(random_truncated_normal), .operands = "x"},
    {WRAPPED(random_categorical), .operands = "x"},
    {WRAPPED(random_uniform), .operands = "x"},
    {WRAPPED(random_normal), .operands = "x"},
};
const size_t catalog_size = COUNT_OF(catalog);

const catalog_op *find_op(const char *name) {
    for (size_t i = 0; i < catalog_size; i++)
        if (strcmp(catalog[i].name, name) == 0) return &catalog[i];
    return NULL;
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
