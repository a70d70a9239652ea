/* Frequencies, shifts, windows and the short-time transform. */
#include "test/ops/fourier.h"

COVERS(fft_frequencies)
COVERS(rfft_frequencies)
COVERS(window)
COVERS(kaiser_window)

TEST(frequencies_are_in_the_order_of_the_spectrum) {
    EXPECT_VALUES(tn_fft_frequencies(TN_F64, 4, 0.5), 0, 0.5, -1, -0.5);
    EXPECT_VALUES(tn_fft_frequencies(TN_F32, 5, 0.1), 0, 2, 4, -4, -2);
    EXPECT_VALUES(tn_rfft_frequencies(TN_F16, 4, 0.5), 0, 0.5, 1);
    EXPECT_VALUES(tn_rfft_frequencies(TN_F64, 1, 1), 0);
    EXPECT_VALUES(tn_fft_shift(tn_fft_frequencies(TN_F32, 5, 0.1), TN_ALL_AXES), -4, -2, 0, 2, 4);
    REFUSES(tn_fft_frequencies(TN_I32, 4, 1), TN_ERROR_DTYPE, "i32");
    REFUSES(tn_fft_frequencies(TN_F32, 0, 1), TN_ERROR_SHAPE, "0");
    REFUSES(tn_rfft_frequencies(TN_F32, 4, 0), TN_ERROR_RANGE, "spacing");
}

TEST(windows_follow_their_formulas) {
    EXPECT_NEAR(tn_window(TN_F64, 5, TN_WINDOW_HANN, 0), 1e-15, 0, 0.5, 1, 0.5, 0);
    EXPECT_NEAR(tn_window(TN_F32, 3, TN_WINDOW_HANN, TN_PERIODIC), 1e-7, 0, 0.75, 0.75);
    EXPECT_NEAR(tn_window(TN_F64, 4, TN_WINDOW_HAMMING, 0), 1e-15, 0.08, 0.77, 0.77, 0.08);
    EXPECT_NEAR(tn_window(TN_F64, 4, TN_WINDOW_BLACKMAN, TN_PERIODIC), 1e-15, 0, 0.34, 1, 0.34);
    EXPECT_VALUES(tn_window(TN_BF16, 4, TN_WINDOW_BARTLETT, TN_PERIODIC), 0, 0.5, 1, 0.5);
    /* 1 / I0(5) and I0(5 sqrt(3/4)) / I0(5) */
    EXPECT_NEAR(tn_kaiser_window(TN_F64, 4, 5, TN_PERIODIC), 1e-8, 0.03671089, 0.55285177, 1,
                0.55285177);
    EXPECT_VALUES(tn_kaiser_window(TN_F32, 3, 700, 0), 0, 1, 0);
    for (int periodic = 0; periodic < 2; periodic++) {
        EXPECT_VALUES(tn_window(TN_F32, 1, TN_WINDOW_HANN, periodic ? TN_PERIODIC : 0), 1);
        EXPECT_TYPE(tn_window(TN_F32, 0, TN_WINDOW_HANN, periodic ? TN_PERIODIC : 0), TN_F32,
                    TN_SHAPE(0));
    }
    REFUSES(tn_window(TN_F32, 4, 4, TN_PERIODIC), TN_ERROR_ARGUMENT, "4");
    REFUSES(tn_window(TN_F32, -1, TN_WINDOW_HANN, TN_PERIODIC), TN_ERROR_SHAPE, "");
    REFUSES(tn_window(TN_F32, 4, TN_WINDOW_HANN, TN_REVERSE), TN_ERROR_ARGUMENT, "flag");
    REFUSES(tn_kaiser_window(TN_I8, 4, 1, TN_PERIODIC), TN_ERROR_DTYPE, "i8");
    REFUSES(tn_kaiser_window(TN_F32, 4, NAN, TN_PERIODIC), TN_ERROR_RANGE, "beta");
}

static void draw_shift(Trial *t) {
    t->axes = draw_axes(t, draw_operand(t, t->dtype, draw_shape(t, 0, 3))->shape);
}

static void shift_by(Trial *t, bool back) {
    const Array *x = &t->in[0];
    Array *y = add_result(t, t->dtype, x->shape);
    const unsigned axes = axis_mask(x->shape, t->axes);
    for (int64_t i = 0; i < x->count; i++) {
        Index to = unravel(x->shape, i);
        for (int k = 0; k < x->shape.rank; k++)
            if (axes >> k & 1)
                to.at[k] = (to.at[k] + (x->shape.dims[k] + back) / 2) % x->shape.dims[k];
        y->at[ravel(x->shape, to)] = x->at[i];
    }
}

static void fft_shift_reference(Trial *t) { shift_by(t, false); }
static void ifft_shift_reference(Trial *t) { shift_by(t, true); }
static tn_tensor *call_fft_shift(Trial *t, tn_tensor **x) { return tn_fft_shift(x[0], t->axes); }
static tn_tensor *call_ifft_shift(Trial *t, tn_tensor **x) { return tn_ifft_shift(x[0], t->axes); }

enum { SIZE, HOP, SAMPLES, FRAMES, CHANNELS };

static void draw_framing(Trial *t) {
    t->ints[SIZE] = draw_integer(t, 2, t->size == TINY ? 4 : 20);
    t->ints[HOP] = draw_integer(t, 1, t->ints[SIZE] / 2);
    t->ints[SAMPLES] =
        t->size == LARGE ? 700 * t->ints[HOP] : draw_integer(t, 1, 3 * t->ints[SIZE]);
    t->ints[FRAMES] = 1 + (t->ints[SAMPLES] - t->ints[SIZE] % 2) / t->ints[HOP];
    t->ints[CHANNELS] = draw_integer(t, 1, 2);
}

static void draw_stft(Trial *t) {
    draw_framing(t);
    draw_operand(t, t->dtype, TN_SHAPE(t->ints[CHANNELS], t->ints[SAMPLES]));
    draw_operand(t, t->dtype, TN_SHAPE(t->ints[SIZE]));
}

static void draw_istft(Trial *t) {
    draw_framing(t);
    draw_operand(t, t->dtype, TN_SHAPE(t->ints[CHANNELS], t->ints[FRAMES], t->ints[SIZE] / 2 + 1));
    draw_operand(t, part_dtype(t->dtype), TN_SHAPE(t->ints[SIZE]));
}

static tn_tensor *call_stft(Trial *t, tn_tensor **x) { return tn_stft(x[0], x[1], t->ints[HOP]); }
static tn_tensor *call_istft(Trial *t, tn_tensor **x) {
    return tn_istft(x[0], x[1], t->ints[HOP], t->ints[SAMPLES]);
}

static void stft_reference(Trial *t) {
    const int64_t n = t->ints[SIZE], samples = t->ints[SAMPLES];
    Array *y = add_summed_result(t, t->dtype == TN_F32 ? TN_C64 : TN_C128,
                                 TN_SHAPE(t->ints[CHANNELS], t->ints[FRAMES], n / 2 + 1));
    const Value *roots = roots_of_unity(n, -1);
    for (int64_t i = 0; i < y->count; i++) {
        const Index at = unravel(y->shape, i);
        for (int64_t j = 0, sample = at.at[1] * t->ints[HOP] - n / 2; j < n; j++, sample++) {
            if (sample < 0 || sample >= samples) continue;
            const Real term = creall(t->in[0].at[at.at[0] * samples + sample] * t->in[1].at[j]);
            y->at[i] += term * roots[j * at.at[2] % n];
            y->magnitude[i] += fabsl(term);
        }
    }
}

static void istft_reference(Trial *t) {
    const int64_t n = t->ints[SIZE], hop = t->ints[HOP], bins = n / 2 + 1;
    Array *y =
        add_summed_result(t, part_dtype(t->dtype), TN_SHAPE(t->ints[CHANNELS], t->ints[SAMPLES]));
    const Value *roots = roots_of_unity(n, 1);
    for (int64_t i = 0; i < y->count; i++) {
        const int64_t place = i % t->ints[SAMPLES] + n / 2;
        Real weight = 0;
        for (int64_t j = place % hop; j < n && j <= place; j += hop) {
            const int64_t frame = (place - j) / hop;
            if (frame >= t->ints[FRAMES]) continue;
            const Value *z = t->in[0].at + (i / t->ints[SAMPLES] * t->ints[FRAMES] + frame) * bins;
            const Real w = creall(t->in[1].at[j]);
            for (int64_t k = 0; k < bins; k++) {
                const Real share = w * (k == 0 || 2 * k == n ? 1 : 2) / n;
                y->at[i] += share * creall(z[k] * roots[j * k % n]);
                y->magnitude[i] += share * (fabsl(creall(z[k])) + fabsl(cimagl(z[k])));
            }
            weight += w * w;
        }
        y->at[i] /= weight;
        y->magnitude[i] /= weight;
    }
}

#define OP(op)                                                                                     \
    .name = #op, .call = call_##op, .reference = op##_reference, .gradient = DIFFERENTIABLE

static const Record records[] = {
    {OP(fft_shift), .dtypes = ANYTHING, .draw = draw_shift},
    {OP(ifft_shift), .dtypes = ANYTHING, .draw = draw_shift},
    {OP(stft), .dtypes = FLOATS & ~HALVES, .draw = draw_stft, .ulps = 8},
    {OP(istft), .dtypes = COMPLEXES, .draw = draw_istft, .domain[1] = {.low = 0.5, .high = 1},
     .ulps = 8},
};
RECORDS(records)

TEST(the_short_time_transform_comes_back) {
    tn_rng rng = tn_rng_from_seed(3);
    tn_tensor *x = tn_random_normal(&rng, TN_F64, TN_SHAPE(2, 1001), 0, 1);
    tn_tensor *window = tn_window(TN_F64, 64, TN_WINDOW_HANN, TN_PERIODIC);
    tn_tensor *spectra = tn_stft(x, window, 16);
    EXPECT_TYPE(spectra, TN_C128, TN_SHAPE(2, 63, 33));
    tn_tensor *error = tn_abs(tn_subtract(tn_istft(spectra, window, 16, 1001), x));
    EXPECT_NEAR(tn_max(error, TN_ALL_AXES, 0), 1e-14, 0);

    REFUSES(tn_istft(spectra, window, 64, 1001), TN_ERROR_RANGE, "no weight");
    REFUSES(tn_istft(spectra, window, 16, INT64_MAX), TN_ERROR_RANGE, "cover 1024 samples");
    REFUSES(tn_istft(spectra, window, 16, -1), TN_ERROR_ARGUMENT, "-1");
    REFUSES(tn_istft(spectra, ONES(TN_F64, 8), 4, 1), TN_ERROR_SHAPE, "frames, 5]");
    REFUSES(tn_stft(x, window, 0), TN_ERROR_ARGUMENT, "hop");
    REFUSES(tn_stft(x, x, 1), TN_ERROR_SHAPE, "not a vector");
    REFUSES(tn_stft(x, ONES(TN_F32, 8), 1), TN_ERROR_DTYPE, "f32");
}
