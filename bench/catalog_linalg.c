/* Products, linear algebra and Fourier transforms. */
#include "catalog.h"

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
static tn_axes transformed(const trial *t) { return TN_AXES(one_axis(t)); }
static tn_tensor *fft(trial *t) { return tn_fft(t->in[0], transformed(t)); }
static tn_tensor *ifft(trial *t) { return tn_ifft(t->in[0], transformed(t)); }
static tn_tensor *rfft(trial *t) { return tn_rfft(t->in[0], transformed(t)); }
static tn_tensor *irfft(trial *t) { return tn_irfft(t->in[0], transformed(t), TN_UNKNOWN); }
static tn_tensor *fft_shift(trial *t) { return tn_fft_shift(t->in[0], axes(t)); }
static tn_tensor *stft(trial *t) {
    return tn_stft(t->in[0], tn_window(t->dtype, 256, TN_WINDOW_HANN, TN_PERIODIC), 64);
}
/* The last axis holds the frequencies. */
static tn_tensor *istft(trial *t) {
    const int64_t size = 2 * tn_dim(t->in[0], -1) - 1, hop = (size + 3) / 4;
    tn_tensor *window = tn_ones(t->dtype == TN_C64 ? TN_F32 : TN_F64, TN_SHAPE(size));
    return tn_istft(t->in[0], window, hop, hop * tn_dim(t->in[0], -2));
}
static tn_tensor *matmul_with(trial *t) {
    return tn_matmul_with(t->in[0], t->in[1], TN_TRANSPOSE_B);
}
static tn_tensor *hfft(trial *t) { return tn_hfft(t->in[0], transformed(t), TN_UNKNOWN); }
static tn_tensor *ihfft(trial *t) { return tn_ihfft(t->in[0], transformed(t)); }
/* Without an axis, over all of them. */
static tn_tensor *fft_with(trial *t) {
    return tn_fft_with(t->in[0], axes(t), (tn_fft_options){.scaling = TN_FFT_SCALE_ORTHONORMAL});
}
static tn_tensor *ifft_shift(trial *t) { return tn_ifft_shift(t->in[0], axes(t)); }
/* These take only a size and a dtype from their operand. */
static tn_tensor *window(trial *t) {
    return tn_window(t->dtype, tn_elements_of(t->in[0]), TN_WINDOW_HANN, TN_PERIODIC);
}
static tn_tensor *kaiser_window(trial *t) {
    return tn_kaiser_window(t->dtype, tn_elements_of(t->in[0]), 8, TN_PERIODIC);
}
static tn_tensor *fft_frequencies(trial *t) {
    return tn_fft_frequencies(t->dtype, tn_elements_of(t->in[0]), 1);
}
static tn_tensor *rfft_frequencies(trial *t) {
    return tn_rfft_frequencies(t->dtype, tn_elements_of(t->in[0]), 1);
}

const catalog_op linalg_ops[] = {
    {PUBLIC(unary, trace), .operands = "x"},
    {PUBLIC(unary, diag), .operands = "x"},
    {PUBLIC(unary, matrix_diag), .operands = "x"},
    {PUBLIC(unary, matrix_diag_part), .operands = "x"},
    {PUBLIC(unary, diag_part), .operands = "x"},
    {PUBLIC(binary, cross), .operands = "xx"},
    {PUBLIC(binary, matrix_set_diag), .operands = "xx"},
    {PUBLIC(binary, matmul), .operands = "xx", .is_product = true},
    {PUBLIC(ternary, linear), .operands = "xxx", .is_product = true},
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
    {WRAPPED(fft), .operands = "x"},
    {WRAPPED(ifft), .operands = "x"},
    {WRAPPED(rfft), .operands = "x"},
    {WRAPPED(irfft), .operands = "x"},
    {WRAPPED(fft_shift), .operands = "x"},
    {WRAPPED(stft), .operands = "x"},
    {WRAPPED(istft), .operands = "x"},
    {WRAPPED(matmul_with), .operands = "xx", .is_product = true},
    {WRAPPED(hfft), .operands = "x"},
    {WRAPPED(ihfft), .operands = "x"},
    {WRAPPED(fft_with), .operands = "x"},
    {WRAPPED(ifft_shift), .operands = "x"},
    {WRAPPED(window), .operands = "x"},
    {WRAPPED(kaiser_window), .operands = "x"},
    {WRAPPED(fft_frequencies), .operands = "x"},
    {WRAPPED(rfft_frequencies), .operands = "x"},
    {0},
};
