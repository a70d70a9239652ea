/* Records for the transforms of tenon/fft.h. All draw a tn_fft_options, and share one reference. */
#include "test/ops/fourier.h"

enum { SIGNAL, INVERSE, SCALING, LENGTHS };

static bool makes_real(const Trial *t) {
    return t->ints[SIGNAL] && t->ints[INVERSE] == (t->ints[SIGNAL] == TN_SIGNAL_REAL);
}

static int count_of_axes(const Trial *t) {
    return t->axes.count < 0 ? (int)t->in[0].shape.rank : t->axes.count;
}

static int nth_axis(const Trial *t, int i) {
    return t->axes.count < 0 ? i : plain_axis(t->in[0].shape, t->axes.axes[i]);
}

/* Lengths stay short, since the reference is quadratic. fft_lengths.c has long ones. */
static void draw_transform(Trial *t, tn_signal_kind signal, bool inverse) {
    t->ints[SIGNAL] = signal;
    t->ints[INVERSE] = inverse;
    tn_shape shape = draw_filled_shape(t, 1, 3);
    if (t->size == LARGE) shape = TN_SHAPE(draw_integer(t, 9, 30), 23, draw_integer(t, 20, 36));
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] > 200) shape.dims[i] = 131;
    do t->axes = draw_axes(t, shape);
    while (signal && t->axes.count == 0);
    const int other = (int)draw_integer(t, 0, shape.rank - 1);
    if (t->size == MODEST && one_in(t, 6) && !(axis_mask(shape, t->axes) >> other & 1))
        shape.dims[other] = 0;
    draw_operand(t, t->dtype, shape);
    if (!makes_real(t)) return;
    const int last = count_of_axes(t) - 1;
    const int64_t bins = shape.dims[nth_axis(t, last)];
    if (bins == 1 || !one_in(t, 4)) t->ints[LENGTHS + last] = draw_integer(t, bins, 2 * bins + 2);
}

/* Transforms one axis to `kept` frequencies. `half` first completes a Hermitian line. */
static Array along(const Array *x, int axis, int64_t n, int64_t kept, int sign, bool half) {
    const AxisSplit from = split_at(x->shape, axis);
    tn_shape shape = x->shape;
    shape.dims[axis] = kept;
    Array y = host_array(TN_C128, shape);
    const Value *roots = roots_of_unity(n, sign);
    Value *line = host_alloc((size_t)n * sizeof *line);
    for (int64_t i = 0; i < from.outer * from.inner; i++) {
        const int64_t o = i / from.inner, c = i % from.inner;
        for (int64_t j = 0; j < n; j++) {
            const int64_t source = half && j > n / 2 ? n - j : j;
            line[j] = source < from.length ? x->at[(o * from.length + source) * from.inner + c] : 0;
            if (source != j) line[j] = conjl(line[j]);
        }
        for (int64_t k = 0; k < kept; k++)
            y.at[(o * kept + k) * from.inner + c] = frequency_of(line, 1, n, k, roots);
    }
    return y;
}

/* Errors are relative to the root mean square of the results. */
static void transform_reference(Trial *t) {
    Array x = t->in[0];
    Real points = 1, squares = 0;
    for (int i = 0; i < count_of_axes(t); i++) {
        const int axis = nth_axis(t, i);
        const bool is_halved = t->ints[SIGNAL] && i == count_of_axes(t) - 1;
        const bool half = is_halved && makes_real(t);
        const int64_t given = x.shape.dims[axis], asked = t->ints[LENGTHS + i];
        const int64_t n = asked ? asked : half ? 2 * given - 2 : given;
        x = along(&x, axis, n, is_halved && !half ? n / 2 + 1 : n, t->ints[INVERSE] ? 1 : -1, half);
        points *= n;
    }
    const bool divides = t->ints[INVERSE] == (t->ints[SCALING] == TN_FFT_SCALE_INVERSE);
    const Real divisor = t->ints[SCALING] == TN_FFT_SCALE_ORTHONORMAL ? sqrtl(points)
                         : divides                                    ? points
                                                                      : 1;
    const tn_dtype part = part_dtype(t->dtype);
    Array *y = add_summed_result(t,
                                 makes_real(t)    ? part
                                 : part == TN_F32 ? TN_C64
                                                  : TN_C128,
                                 x.shape);
    for (int64_t i = 0; i < y->count; i++) squares += creall(x.at[i] * conjl(x.at[i]));
    for (int64_t i = 0; i < y->count; i++) {
        y->at[i] = (makes_real(t) ? creall(x.at[i]) : x.at[i]) / divisor;
        y->magnitude[i] = sqrtl(squares / y->count) / divisor;
    }
}

static int64_t last_length(const Trial *t) {
    const int64_t length = t->count ? t->ints[LENGTHS + count_of_axes(t) - 1] : 0;
    return length ? length : TN_UNKNOWN;
}

static void draw_fft(Trial *t) { draw_transform(t, TN_SIGNAL_COMPLEX, false); }
static void draw_ifft(Trial *t) { draw_transform(t, TN_SIGNAL_COMPLEX, true); }
static void draw_rfft(Trial *t) { draw_transform(t, TN_SIGNAL_REAL, false); }
static void draw_irfft(Trial *t) { draw_transform(t, TN_SIGNAL_REAL, true); }
static void draw_hfft(Trial *t) { draw_transform(t, TN_SIGNAL_HERMITIAN, false); }
static void draw_ihfft(Trial *t) { draw_transform(t, TN_SIGNAL_HERMITIAN, true); }

static void draw_fft_with(Trial *t) {
    const tn_signal_kind halved = one_in(t, 2) ? TN_SIGNAL_REAL : TN_SIGNAL_HERMITIAN;
    if (among(t->dtype, COMPLEXES) && one_in(t, 2))
        draw_transform(t, TN_SIGNAL_COMPLEX, one_in(t, 2));
    else
        draw_transform(t, halved, among(t->dtype, COMPLEXES) == (halved == TN_SIGNAL_REAL));
    t->ints[SCALING] = draw_integer(t, TN_FFT_SCALE_INVERSE, TN_FFT_SCALE_FORWARD);
    for (int i = 0; i < count_of_axes(t); i++)
        if (one_in(t, 2))
            t->ints[LENGTHS + i] = draw_integer(t, 1, t->in[0].shape.dims[nth_axis(t, i)] + 3);
}

static tn_tensor *call_fft(Trial *t, tn_tensor **x) { return tn_fft(x[0], t->axes); }
static tn_tensor *call_ifft(Trial *t, tn_tensor **x) { return tn_ifft(x[0], t->axes); }
static tn_tensor *call_rfft(Trial *t, tn_tensor **x) { return tn_rfft(x[0], t->axes); }
static tn_tensor *call_ihfft(Trial *t, tn_tensor **x) { return tn_ihfft(x[0], t->axes); }
static tn_tensor *call_irfft(Trial *t, tn_tensor **x) {
    return tn_irfft(x[0], t->axes, last_length(t));
}
static tn_tensor *call_hfft(Trial *t, tn_tensor **x) {
    return tn_hfft(x[0], t->axes, last_length(t));
}
static tn_tensor *call_fft_with(Trial *t, tn_tensor **x) {
    const int64_t *n = t->ints + LENGTHS;
    return tn_fft_with(x[0], t->axes,
                       (tn_fft_options){.signal = (tn_signal_kind)t->ints[SIGNAL],
                                        .inverse = t->ints[INVERSE],
                                        .scaling = (tn_fft_scaling)t->ints[SCALING],
                                        .lengths = {n[0], n[1], n[2]}});
}

#define TRANSFORM(op)                                                                              \
    .name = #op, .draw = draw_##op, .call = call_##op, .reference = transform_reference,           \
    .ulps = 16, .gradient = DIFFERENTIABLE

enum { WIDE_FLOATS = FLOATS & ~HALVES };

static const Record records[] = {
    {TRANSFORM(fft), .dtypes = COMPLEXES},
    {TRANSFORM(ifft), .dtypes = COMPLEXES},
    {TRANSFORM(rfft), .dtypes = WIDE_FLOATS},
    {TRANSFORM(irfft), .dtypes = COMPLEXES},
    {TRANSFORM(hfft), .dtypes = COMPLEXES},
    {TRANSFORM(ihfft), .dtypes = WIDE_FLOATS},
    {TRANSFORM(fft_with), .dtypes = WIDE_FLOATS | COMPLEXES},
};
RECORDS(records)

TEST(transforms_refuse_bad_arguments) {
    tn_tensor *z = ONES(TN_C64, 2, 1), *x = ONES(TN_F32, 4);
    REFUSES(tn_fft(x, TN_AXES(0)), TN_ERROR_DTYPE, "tn_rfft");
    REFUSES(tn_rfft(z, TN_AXES(0)), TN_ERROR_DTYPE, "tn_fft");
    REFUSES(tn_fft(z, TN_AXES(2)), TN_ERROR_SHAPE, "axis 2");
    REFUSES(tn_fft(ONES(TN_C64, 2, 0), TN_ALL_AXES), TN_ERROR_SHAPE, "at least one point");
    REFUSES(tn_rfft(x, TN_NO_AXES), TN_ERROR_SHAPE, "needs an axis");
    REFUSES(tn_irfft(z, TN_AXES(1), TN_UNKNOWN), TN_ERROR_SHAPE, "not 0");
    REFUSES(tn_irfft(z, TN_AXES(0), 0), TN_ERROR_SHAPE, "not 0");
    REFUSES(tn_hfft(z, (tn_axes){.count = 99}, 2), TN_ERROR_ARGUMENT, "99");
    REFUSES(tn_fft_with(z, TN_AXES(0), (tn_fft_options){.lengths = {-2}}), TN_ERROR_SHAPE, "-2");
    REFUSES(tn_fft_with(z, TN_AXES(0), (tn_fft_options){.signal = 3}), TN_ERROR_ARGUMENT, "3");
    REFUSES(tn_fft_with(z, TN_AXES(0), (tn_fft_options){.scaling = 3}), TN_ERROR_ARGUMENT, "3");
    REFUSES(tn_fft_with(z, TN_AXES(0), (tn_fft_options){.reserved = {z}}), TN_ERROR_ARGUMENT, "");
}
