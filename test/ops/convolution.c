/* The records for tenon/convolution.h. */
#include <float.h>

#include "test/harness/harness.h"

/* Attributes: two strides, two paddings and two dilations, where 0 is the default; the groups. */
enum { STRIDE = 0, PADDING = 2, DILATION = 4, GROUPS = 6 };

static int64_t or_one(int64_t x) { return x ? x : 1; }

/* Draws the geometry of an axis, and returns a size that holds about this many windows. */
static int64_t draw_axis_geometry(Trial *t, int axis, int64_t taps, int64_t windows) {
    const int64_t stride = t->ints[STRIDE + axis] = draw_integer(t, 0, t->size == MODEST ? 4 : 2);
    const int64_t dilation = t->ints[DILATION + axis] = draw_integer(t, 0, 3);
    const int64_t padding = t->ints[PADDING + axis] = t->round % 3 ? draw_integer(t, 0, 2) : 0;
    const int64_t size = (windows - 1) * or_one(stride) + (taps - 1) * or_one(dilation) + 1 +
                         draw_integer(t, 0, or_one(stride) - 1) - 2 * padding;
    return size > 0 ? size : 1;
}

static void draw_conv2d(Trial *t) {
    const bool tiny = t->size == TINY, large = t->size == LARGE, depthwise = t->round % 4 == 3;
    const int64_t groups = depthwise ? draw_integer(t, 2, tiny ? 2 : 40) : draw_integer(t, 0, 2);
    const int64_t inputs = depthwise ? 1 : draw_integer(t, 1, tiny ? 2 : 4);
    const int64_t outputs = depthwise ? 1 : draw_integer(t, large ? 20 : 1, tiny ? 2 : 37);
    const int64_t rows = draw_integer(t, 1, tiny ? 2 : 3), columns = draw_integer(t, 1, 3 - tiny);
    const int64_t least = large ? 12 : 1, most = tiny ? 2 : large ? 16 : 4;
    const int64_t height = draw_axis_geometry(t, 0, rows, draw_integer(t, least, most));
    const int64_t width = draw_axis_geometry(t, 1, columns, draw_integer(t, least, most));
    const int64_t batch = large ? 3 : t->round == 1 ? 0 : draw_integer(t, 1, 2 - tiny);
    t->ints[GROUPS] = groups;
    draw_operand(t, t->dtype, TN_SHAPE(batch, height, width, inputs * or_one(groups)));
    draw_operand(t, t->dtype, TN_SHAPE(rows, columns, inputs, outputs * or_one(groups)));
    draw_operand(t, t->dtype, TN_SHAPE(outputs * or_one(groups)));
}

static tn_convolution geometry_of(const Trial *t) {
    tn_convolution geometry = {.groups = (int32_t)t->ints[GROUPS]};
    for (int axis = 0; axis < 2; axis++) {
        geometry.stride[axis] = (int32_t)t->ints[STRIDE + axis];
        geometry.padding[axis] = (int32_t)t->ints[PADDING + axis];
        geometry.dilation[axis] = (int32_t)t->ints[DILATION + axis];
    }
    return geometry;
}

static tn_tensor *call_conv2d(Trial *t, tn_tensor **x) {
    return tn_conv2d(x[0], x[1], x[2], geometry_of(t));
}

static int64_t pixel_at(const Trial *t, int axis, int64_t window, int64_t tap) {
    return window * or_one(t->ints[STRIDE + axis]) + tap * or_one(t->ints[DILATION + axis]) -
           t->ints[PADDING + axis];
}

static int64_t windows_along(const Trial *t, int axis) {
    const int64_t end = t->in[0].shape.dims[1 + axis] + t->ints[PADDING + axis];
    int64_t count = 0;
    while (pixel_at(t, axis, count, t->in[1].shape.dims[axis] - 1) < end) count++;
    return count;
}

static void conv2d_reference(Trial *t) {
    const Array *x = &t->in[0], *w = &t->in[1];
    const int64_t *size = x->shape.dims, inputs = w->shape.dims[2], outputs = w->shape.dims[3];
    Array *y = add_summed_result(
        t, t->dtype, TN_SHAPE(size[0], windows_along(t, 0), windows_along(t, 1), outputs));
    for (int64_t i = 0; i < y->count; i++) {
        const Index at = unravel(y->shape, i);
        const int64_t first = at.at[3] / (outputs / or_one(t->ints[GROUPS])) * inputs;
        Real sum = creall(t->in[2].at[at.at[3]]), magnitude = fabsl(sum);
        for (int64_t tap = 0; tap < w->shape.dims[0] * w->shape.dims[1]; tap++) {
            const int64_t row = pixel_at(t, 0, at.at[1], tap / w->shape.dims[1]);
            const int64_t column = pixel_at(t, 1, at.at[2], tap % w->shape.dims[1]);
            if (row < 0 || row >= size[1] || column < 0 || column >= size[2]) continue;
            const Value *pixel = x->at + ravel(x->shape, (Index){{at.at[0], row, column, first}});
            for (int64_t k = 0; k < inputs; k++) {
                const Real term =
                    creall(pixel[k]) * creall(w->at[(tap * inputs + k) * outputs + at.at[3]]);
                sum += term;
                magnitude += fabsl(term);
            }
        }
        y->at[i] = sum;
        y->magnitude[i] = magnitude;
    }
}

static void conv2d_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 1, 4, 5, 6), *w = ONES(t->dtype, 3, 3, 6, 2);
    tn_tensor *b = ONES(t->dtype, 2);
    const tn_convolution plain = {0};
    REFUSES(tn_conv2d(ONES(t->dtype, 4, 5, 6), w, b, plain), TN_ERROR_SHAPE, "[batch, height");
    REFUSES(tn_conv2d(x, b, b, plain), TN_ERROR_SHAPE, "rank 4");
    REFUSES(tn_conv2d(x, ONES(t->dtype, 2, 6, 3, 3), b, plain), TN_ERROR_SHAPE, "channels differ");
    REFUSES(tn_conv2d(x, ONES(t->dtype, 0, 3, 6, 2), b, plain), TN_ERROR_SHAPE, "empty");
    REFUSES(tn_conv2d(x, w, ONES(t->dtype, 3), plain), TN_ERROR_SHAPE, "bias [3]");
    REFUSES(tn_conv2d(x, w, b, (tn_convolution){.groups = 3}), TN_ERROR_SHAPE, "divide");
    REFUSES(tn_conv2d(x, w, b, (tn_convolution){.dilation = {2}}), TN_ERROR_SHAPE, "not fit");
    REFUSES(tn_conv2d(x, w, b, (tn_convolution){.groups = -1}), TN_ERROR_ARGUMENT, "groups");
    REFUSES(tn_conv2d(x, w, b, TN_CONVOLUTION(-1, 0)), TN_ERROR_ARGUMENT, "stride {-1, -1}");
    REFUSES(tn_conv2d(x, w, b, TN_CONVOLUTION(1, -1)), TN_ERROR_ARGUMENT, "padding");
    REFUSES(tn_conv2d(x, w, b, (tn_convolution){.reserved[3] = x}), TN_ERROR_ARGUMENT, "reserved");
    REFUSES(tn_conv2d(x, w, b, TN_CONVOLUTION(1, INT32_MAX)), TN_ERROR_SHAPE, "");
    tn_tensor *endless = tn_broadcast_to(b, TN_SHAPE(INT64_C(1) << 50, 1, 6, 2));
    REFUSES(tn_conv2d(x, endless, b, (tn_convolution){.dilation = {INT32_MAX}}), TN_ERROR_SHAPE,
            "not fit");
}

/* A transposed convolution takes the shape that a convolution gives, and gives `t->shape`, which is
 * the shape that it takes. */
static void draw_transposed(Trial *t) {
    draw_conv2d(t);
    const tn_shape weights = t->in[1].shape;
    t->shape = t->in[0].shape;
    const tn_shape x =
        TN_SHAPE(t->shape.dims[0], windows_along(t, 0), windows_along(t, 1), weights.dims[3]);
    t->count = 0;
    draw_operand(t, t->dtype, x);
    draw_operand(t, t->dtype, weights);
    draw_operand(t, t->dtype, TN_SHAPE(t->shape.dims[3]));
}

static int32_t extra_along(const Trial *t, int axis) {
    const int64_t last =
        pixel_at(t, axis, t->in[0].shape.dims[1 + axis] - 1, t->in[1].shape.dims[axis] - 1);
    return (int32_t)(t->shape.dims[1 + axis] + t->ints[PADDING + axis] - 1 - last);
}

static tn_tensor *call_transposed(Trial *t, tn_tensor **x) {
    return tn_conv_transpose2d(x[0], x[1], x[2], geometry_of(t), extra_along(t, 0),
                               extra_along(t, 1));
}

static void transposed_reference(Trial *t) {
    const Array *x = &t->in[0], *w = &t->in[1];
    const int64_t *size = t->shape.dims, outputs = w->shape.dims[2], inputs = w->shape.dims[3];
    Array *y = add_summed_result(t, t->dtype, t->shape);
    for (int64_t i = 0; i < y->count; i++)
        y->magnitude[i] = cabsl(y->at[i] = t->in[2].at[i % size[3]]);
    for (int64_t i = 0; i < x->count; i++) {
        const Index at = unravel(x->shape, i);
        const int64_t first = at.at[3] / (inputs / or_one(t->ints[GROUPS])) * outputs;
        for (int64_t tap = 0; tap < w->shape.dims[0] * w->shape.dims[1]; tap++) {
            const int64_t row = pixel_at(t, 0, at.at[1], tap / w->shape.dims[1]);
            const int64_t column = pixel_at(t, 1, at.at[2], tap % w->shape.dims[1]);
            if (row < 0 || row >= size[1] || column < 0 || column >= size[2]) continue;
            const int64_t pixel = ravel(y->shape, (Index){{at.at[0], row, column, first}});
            for (int64_t k = 0; k < outputs; k++) {
                const Real term =
                    creall(x->at[i]) * creall(w->at[(tap * outputs + k) * inputs + at.at[3]]);
                y->at[pixel + k] += term;
                y->magnitude[pixel + k] += fabsl(term);
            }
        }
    }
}

static void transposed_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 1, 4, 5, 6), *w = ONES(t->dtype, 3, 3, 2, 6),
              *b = ONES(t->dtype, 2);
    const tn_convolution twice = TN_CONVOLUTION(2, 0);
    REFUSES(tn_conv_transpose2d(x, ONES(t->dtype, 3, 3, 6, 2), b, twice, 0, 0), TN_ERROR_SHAPE,
            "out / groups, in]");
    REFUSES(tn_conv_transpose2d(x, w, b, (tn_convolution){.groups = 2}, 0, 0), TN_ERROR_SHAPE,
            "bias [2]");
    REFUSES(tn_conv_transpose2d(x, w, b, twice, 0, 2), TN_ERROR_ARGUMENT, "below the stride 2");
    REFUSES(tn_conv_transpose2d(x, w, b, twice, -1, 0), TN_ERROR_ARGUMENT, "extra size -1");
    REFUSES(tn_conv_transpose2d(x, w, b, TN_CONVOLUTION(1, 3), 0, 0), TN_ERROR_SHAPE, "each way");
    REFUSES(tn_conv_transpose2d(x, w, b, TN_CONVOLUTION(INT32_MAX, 0), 0, 0), TN_ERROR_SHAPE,
            "each way");
}

static const Record records[] = {
    {.name = "conv_transpose2d",
     .dtypes = FLOATS,
     .draw = draw_transposed,
     .call = call_transposed,
     .reference = transposed_reference,
     .refusals = transposed_refusals,
     .ulps = 16,
     .gradient = DIFFERENTIABLE},
    {.name = "conv2d",
     .dtypes = FLOATS,
     .draw = draw_conv2d,
     .call = call_conv2d,
     .reference = conv2d_reference,
     .refusals = conv2d_refusals,
     .rounds = 12,
     .ulps = 16,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

COVERS(conv1d)
COVERS(conv_transpose1d)

/* Here a sequence is compared with an image of one column, though it runs as one of one row. */
LOOP_TEST(sequences_convolve_as_images_do, 2) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *in[] = {tn_round(tn_random_normal(&rng, TN_F32, TN_SHAPE(2, 11, 6), 0, 3)),
                       tn_round(tn_random_normal(&rng, TN_F32, TN_SHAPE(4, 3, 6), 0, 3))};
    tn_tensor *bias = VECTOR(TN_F32, 1, 2, 3, 4, 5, 6), *got[2], *expected[2];
    const tn_convolution down = {.stride = {2}, .padding = {3}, .dilation = {3}, .groups = 2};
    const tn_convolution both = {{2, 2}, {3, 3}, {3, 3}, 2, {0}};
    tn_tape *tape = tn_tape_begin(in, 2);
    tn_tensor *x = tn_expand_dims(in[0], 2), *w = tn_expand_dims(in[1], 1);
    tn_tensor *y =
        _i ? tn_conv_transpose1d(in[0], in[1], bias, both, 1) : tn_conv1d(in[0], in[1], bias, both);
    tn_tensor *column =
        _i ? tn_conv_transpose2d(x, w, bias, down, 1, 0) : tn_conv2d(x, w, bias, down);
    EXPECT_SAME(tn_expand_dims(y, 2), column);
    EXPECT_OK(tn_gradients(tape, tn_square(y), got, 2));
    EXPECT_OK(tn_gradients(tape, tn_square(column), expected, 2));
    for (int i = 0; i < 2; i++) EXPECT_SAME(got[i], expected[i]);
    REFUSES(tn_conv1d(x, in[1], bias, down), TN_ERROR_SHAPE, "[batch, length, in]");
    REFUSES(tn_conv1d(in[0], in[1], ONES(TN_F32, 2), down), TN_ERROR_SHAPE, "bias [2]");
    REFUSES(tn_conv_transpose1d(in[0], w, bias, down, 0), TN_ERROR_SHAPE, "out / groups, in]");
    REFUSES(tn_conv_transpose1d(NULL, in[1], bias, down, 0), TN_ERROR_ARGUMENT, "NULL");
}

/* A convolution from plain ops: for each tap and group, a slice of the padded images by a matrix.
 */
static tn_tensor *by_slices(tn_tensor *x, tn_tensor *w, tn_convolution g, tn_shape result) {
    const tn_shape size = tn_shape_of(w);
    const tn_shape margins = TN_SHAPE(0, g.padding[0], g.padding[1], 0);
    const int64_t inputs = size.dims[2], outputs = size.dims[3] / g.groups;
    tn_tensor *padded = tn_pad(x, margins, margins, TN_PAD_CONSTANT, 0);
    tn_tensor *total = tn_zeros(tn_dtype_of(x), result);
    for (int64_t tap = 0; tap < size.dims[0] * size.dims[1]; tap++) {
        const int64_t at[] = {tap / size.dims[1], tap % size.dims[1]};
        tn_tensor *pixels = padded, *factors = w;
        for (int axis = 0; axis < 2; axis++) {
            const int64_t first = at[axis] * g.dilation[axis];
            const int64_t last = first + (result.dims[1 + axis] - 1) * g.stride[axis];
            pixels = tn_slice(pixels, 1 + axis, first, last + 1, g.stride[axis]);
            factors = tn_slice(factors, axis, at[axis], at[axis] + 1, 1);
        }
        pixels = tn_permute(tn_reshape(pixels, TN_SHAPE(-1, g.groups, inputs)), TN_AXES(1, 0, 2));
        factors =
            tn_permute(tn_reshape(factors, TN_SHAPE(inputs, g.groups, outputs)), TN_AXES(1, 0, 2));
        tn_tensor *term = tn_permute(tn_matmul(pixels, factors), TN_AXES(1, 0, 2));
        total = tn_add(total, tn_reshape(term, result));
    }
    return total;
}

static const struct {
    int64_t x[4], rows, columns, outputs;
    tn_convolution geometry;
} layers[] = {
    {{9, 28, 28, 1}, 3, 3, 16, {{1, 1}, {1, 1}, {1, 1}, 1, {0}}},   /* a first layer */
    {{3, 45, 37, 3}, 5, 4, 24, {{2, 3}, {3, 1}, {1, 1}, 1, {0}}},   /* phases */
    {{1, 9, 8, 128}, 3, 3, 150, {{1, 1}, {1, 1}, {1, 1}, 1, {0}}},  /* deep; parts of channels */
    {{23, 7, 7, 20}, 1, 1, 70, {{1, 1}, {0, 0}, {1, 1}, 1, {0}}},   /* several images to a block */
    {{4, 23, 22, 64}, 1, 1, 9, {{2, 2}, {0, 0}, {1, 1}, 1, {0}}},   /* phases that no tap reaches */
    {{1, 2, 2500, 5}, 2, 3, 7, {{1, 1}, {0, 2}, {1, 2}, 1, {0}}},   /* several blocks to a row */
    {{2, 30, 31, 4}, 3, 3, 8, {{2, 4}, {40, 9}, {44, 6}, 1, {0}}},  /* patches by tap */
    {{3, 21, 20, 48}, 3, 3, 48, {{1, 1}, {0, 0}, {1, 1}, 48, {0}}}, /* depthwise, in place */
    {{5, 13, 14, 16}, 3, 3, 32, {{1, 1}, {1, 1}, {1, 1}, 1, {0}}},  /* Winograd's, odd down */
    {{1, 6, 231, 16}, 3, 3, 16, {{1, 1}, {3, 0}, {1, 1}, 1, {0}}},  /* odd across, in blocks */
    {{1, 22, 22, 128}, 3, 3, 80, {{1, 1}, {0, 0}, {1, 1}, 1, {0}}}, /* in parts */
    {{3, 42, 38, 16}, 3, 3, 16, {{1, 1}, {0, 0}, {1, 1}, 1, {0}}},  /* in place, in runs */
    {{2, 30, 30, 16}, 6, 5, 16, {{2, 2}, {2, 2}, {1, 1}, 1, {0}}},  /* in some phases */
    {{1, 7, 9, 544}, 3, 3, 6, {{1, 1}, {1, 0}, {1, 1}, 2, {0}}},    /* by dot products */
    {{1, 15, 14, 139}, 3, 3, 139, {{2, 1}, {1, 1}, {1, 2}, 139, {0}}},
    {{1, 12, 13, 30}, 2, 2, 135, {{1, 1}, {1, 1}, {1, 1}, 3, {0}}}, /* parts that cut groups */
    {{3, 13, 11, 37}, 3, 3, 139, {{1, 1}, {1, 1}, {1, 1}, 1, {0}}}, /* Winograd's, ragged */
    {{2, 19, 20, 131}, 3, 3, 19, {{1, 1}, {2, 0}, {1, 1}, 1, {0}}},
    {{2, 17, 23, 19}, 5, 5, 19, {{2, 2}, {2, 2}, {1, 1}, 19, {0}}}, /* sliding depthwise */
    {{1, 12, 300, 80}, 2, 7, 80, {{1, 2}, {1, 5}, {3, 1}, 80, {0}}},
    {{3, 9, 7, 16}, 7, 7, 16, {{1, 1}, {3, 3}, {1, 1}, 16, {0}}},
    {{2, 70, 301, 1}, 3, 3, 1, {{1, 1}, {1, 1}, {1, 1}, 1, {0}}}, /* in planes */
    {{2, 21, 19, 3}, 7, 4, 2, {{1, 1}, {3, 1}, {1, 1}, 1, {0}}},
    {{3, 33, 41, 3}, 5, 4, 3, {{2, 3}, {4, 1}, {2, 1}, 3, {0}}},
    {{1, 40, 47, 14}, 7, 7, 6, {{1, 2}, {0, 3}, {1, 2}, 2, {0}}},
    {{2, 9, 8, 21}, 2, 3, 4, {{1, 1}, {1, 1}, {1, 1}, 1, {0}}}, /* ragged dot products */
    {{1, 3, 4, 1100}, 1, 2, 2, {{1, 1}, {0, 0}, {1, 1}, 1, {0}}},
};

/* Small whole numbers add up exactly in any order. */
static tn_tensor *whole_numbers(tn_rng *rng, tn_dtype dtype, tn_shape shape) {
    return tn_round(tn_random_uniform(rng, dtype, shape, -4, 4));
}

/* The result and both gradients, of the layer or of its plain equivalent. */
static void differentiate(int layer, tn_dtype dtype, double scale, bool plain, tn_tensor *out[3]) {
    const int64_t *dims = layers[layer].x, outputs = layers[layer].outputs;
    const tn_convolution geometry = layers[layer].geometry;
    const tn_shape of_weights =
        TN_SHAPE(layers[layer].rows, layers[layer].columns, dims[3] / geometry.groups, outputs);
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *in[] = {whole_numbers(&rng, dtype, TN_SHAPE(dims[0], dims[1], dims[2], dims[3])),
                       whole_numbers(&rng, dtype, of_weights)};
    for (int i = 0; i < 2; i++) in[i] = tn_multiply(in[i], tn_num(scale));
    tn_tensor *bias = whole_numbers(&rng, dtype, TN_SHAPE(outputs));
    tn_tape *tape = tn_tape_begin(in, 2);
    out[2] = tn_conv2d(in[0], in[1], bias, geometry);
    if (plain) out[2] = tn_add(by_slices(in[0], in[1], geometry, tn_shape_of(out[2])), bias);
    EXPECT_OK(tn_vjp(tape, out[2], whole_numbers(&rng, dtype, tn_shape_of(out[2])), out, 2));
    tn_tape_end(tape);
}

static void expect_equal(tn_tensor *const got[3], tn_tensor *const expected[3]) {
    for (int i = 0; i < 3; i++)
        EXPECT_VALUES(tn_all(tn_equal(got[i], expected[i]), TN_ALL_AXES, 0), 1);
}

LOOP_TEST(large_layers_match_plain_ops, COUNT_OF(layers)) {
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
        tn_tensor *got[3], *expected[3];
        differentiate(_i, dtype, 1, true, expected);
        for (int isa = 0; use_nth_isa(isa); isa++) {
            differentiate(_i, dtype, 1, false, got);
            expect_equal(got, expected);
        }
    }
}

/* Every fourth layer has half weights, and every fourth half images. */
LOOP_TEST(packed_weights_convolve_as_dense_ones, COUNT_OF(layers)) {
    const int64_t *dims = layers[_i].x, outputs = layers[_i].outputs;
    const tn_convolution geometry = layers[_i].geometry;
    const tn_dtype dtype = _i % 4 == 3 ? TN_F16 : TN_F32;
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = whole_numbers(&rng, dtype, TN_SHAPE(dims[0], dims[1], dims[2], dims[3]));
    tn_tensor *dense = whole_numbers(
        &rng, dtype,
        TN_SHAPE(layers[_i].rows, layers[_i].columns, dims[3] / geometry.groups, outputs));
    tn_tensor *bias = whole_numbers(&rng, dtype, TN_SHAPE(outputs));
    tn_tensor *packed = tn_pack(tn_cast(dense, _i % 4 == 1 ? TN_BF16 : TN_F32), TN_PACK_EXACT);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_tape *tape = tn_tape_begin(&x, 1);
        tn_tensor *got = tn_conv2d(x, packed, bias, geometry),
                  *expected = tn_conv2d(x, dense, bias, geometry);
        EXPECT_VALUES(tn_all(tn_equal(got, expected), TN_ALL_AXES, 0), 1);
        EXPECT_SAME(gradient_of(tape, got), gradient_of(tape, expected));
        tn_tape_end(tape);
    }
}

static bool try_packed_weights(void *context) {
    tn_tensor **in = context;
    tn_tensor *y = tn_conv2d(in[0], tn_pack(in[1], TN_PACK_EXACT), in[2], TN_CONVOLUTION(1, 0));
    if (!y) return false;
    stop_failing_allocations();
    EXPECT_SAME(y, tn_full(TN_F32, TN_SHAPE(1, 6, 6, 16), 145));
    return true;
}

TEST(packed_weights_survive_failed_allocations_and_are_checked) {
    tn_tensor *in[] = {ONES(TN_F32, 1, 8, 8, 16), ONES(TN_F32, 3, 3, 16, 16), ONES(TN_F32, 16)};
    ck_assert_int_gt(fail_each_allocation(try_packed_weights, in), 0);
    tn_tensor *packed = tn_pack(in[1], TN_PACK_EXACT),
              *matrix = tn_pack(ONES(TN_F32, 16, 16), TN_PACK_8_BITS);
    const tn_convolution plain = {0};
    REFUSES(tn_conv2d(in[0], matrix, in[2], plain), TN_ERROR_SHAPE, "rank 4");
    REFUSES(tn_conv2d(tn_cast(in[0], TN_F64), packed, ONES(TN_F64, 16), plain), TN_ERROR_DTYPE,
            "f64");
    REFUSES(tn_conv_transpose2d(in[0], packed, in[2], plain, 0, 0), TN_ERROR_DTYPE, "packed");
}

/* A residual block's last steps, which then run on each finished block of pixels. */
LOOP_TEST(a_fused_scope_changes_no_bit, 2) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = tn_random_normal(&rng, TN_F32, TN_SHAPE(2, 15, 13, 80), 0, 1), *y[2];
    tn_tensor *weights = tn_random_normal(&rng, TN_F32, TN_SHAPE(3, 3, 80, 80), 0, 1),
              *bias = ONES(TN_F32, 80);
    if (_i) weights = tn_pack(weights, TN_PACK_EXACT);
    for (int fused = 0; fused < 2; fused++) {
        tn_scope scope = fused ? tn_scope_begin_fused() : tn_scope_begin();
        tn_tensor *hidden = tn_relu(tn_conv2d(x, weights, bias, TN_CONVOLUTION(1, 1)));
        y[fused] =
            tn_keep(tn_relu(tn_add(tn_conv2d(hidden, weights, bias, TN_CONVOLUTION(1, 1)), x)));
        tn_scope_end(scope);
    }
    EXPECT_SAME(y[1], y[0]);
}

LOOP_TEST(gradients_have_equal_bits_on_any_threads, COUNT_OF(layers)) {
    tn_tensor *got[3], *expected[3];
    for (int threads = 1; threads <= 16; threads += threads == 3 ? 13 : 1) {
        EXPECT_OK(tn_set_threads(threads));
        differentiate(_i, TN_F32, 0.37, false, threads == 1 ? expected : got);
        if (threads > 1) expect_equal(got, expected);
    }
}

/* These shapes take Winograd's algorithm in f32, and the plain sum in f64. */
static void convolve_threes(tn_tensor *x, tn_dtype dtype, tn_tensor *out[3]) {
    tn_rng rng = tn_rng_from_seed(2);
    tn_tensor *weights = tn_random_uniform(&rng, TN_F32, TN_SHAPE(3, 3, 32, 16), 0, 0.01);
    tn_tensor *bias = tn_random_uniform(&rng, TN_F32, TN_SHAPE(16), 0, 1);
    tn_tensor *seed = tn_random_uniform(&rng, TN_F32, TN_SHAPE(2, 15, 15, 16), 0, 0.01);
    tn_tensor *in[] = {tn_cast(x, dtype), tn_cast(weights, dtype)};
    tn_tape *tape = tn_tape_begin(in, 2);
    out[2] = tn_conv2d(in[0], in[1], tn_cast(bias, dtype), TN_CONVOLUTION(1, 1));
    EXPECT_OK(tn_vjp(tape, out[2], tn_cast(seed, dtype), out, 2));
    tn_tape_end(tape);
}

/* Ordinary pixels; some so large that their sums overflow; and some infinite. */
LOOP_TEST(winograds_algorithm_is_accurate_and_keeps_infinities, 3) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = tn_random_uniform(&rng, TN_F32, TN_SHAPE(2, 15, 15, 32), 0, 1);
    if (_i)
        x = tn_where(tn_less(x, tn_num(_i == 1 ? 0.1 : 0.001)), tn_num(_i == 1 ? 3e38 : INFINITY),
                     x);
    tn_tensor *got[3], *wide[3];
    convolve_threes(x, TN_F32, got);
    convolve_threes(x, TN_F64, wide);
    for (int i = 0; i < 3; i++) {
        tn_tensor *expected = tn_cast(wide[i], TN_F32);
        tn_tensor *error = tn_abs(tn_subtract(tn_divide(got[i], expected), tn_num(1)));
        error = tn_where(tn_equal(got[i], expected), tn_num(0), error);
        EXPECT_NEAR(tn_max(error, TN_ALL_AXES, 0), 16 * FLT_EPSILON, 0);
    }
}

static bool try_winograds_algorithm(void *context) {
    tn_tensor **in = context, *gradients[2];
    tn_tape *tape = tn_tape_begin(in, 2);
    tn_tensor *y = tn_conv2d(in[0], in[1], in[2], TN_CONVOLUTION(1, 0));
    if (tn_gradients(tape, y, gradients, 2) != TN_OK) return false;
    stop_failing_allocations();
    EXPECT_SAME(gradients[1], tn_full(TN_F32, tn_shape_of(in[1]), 400));
    return true;
}

TEST(winograds_algorithm_survives_failed_allocations) {
    tn_tensor *in[] = {ONES(TN_F32, 1, 22, 22, 16), ONES(TN_F32, 3, 3, 16, 16), ONES(TN_F32, 16)};
    ck_assert_int_gt(fail_each_allocation(try_winograds_algorithm, in), 0);
}

TEST(an_empty_factor_leaves_the_bias) {
    tn_tensor *bias = VECTOR(TN_F32, 1, 2);
    tn_tensor *in[] = {ONES(TN_F32, 1, 0, 1, 1), ONES(TN_F32, 2, 3, 1, 2)}, *gradients[2];
    tn_tape *tape = tn_tape_begin(in, 2);
    tn_tensor *y = tn_conv2d(in[0], in[1], bias, TN_CONVOLUTION(1, 1));
    EXPECT_VALUES(y, 1, 2);
    EXPECT_OK(tn_gradients(tape, y, gradients, 2));
    EXPECT_SAME(gradients[1], tn_zeros(TN_F32, TN_SHAPE(2, 3, 1, 2)));
    EXPECT_VALUES(
        tn_conv2d(ONES(TN_F32, 1, 1, 2, 0), ONES(TN_F32, 1, 1, 0, 2), bias, TN_CONVOLUTION(1, 0)),
        1, 2, 1, 2);
}

TEST(the_largest_geometry_costs_no_memory) {
    const tn_convolution far = {.stride = {INT32_MAX, INT32_MAX},
                                .padding = {INT32_MAX, INT32_MAX},
                                .dilation = {INT32_MAX, INT32_MAX}};
    tn_tensor *in[] = {TENSOR(TN_F32, TN_SHAPE(1, 1, 2, 1), 5, 7),
                       TENSOR(TN_F32, TN_SHAPE(2, 2, 1, 1), 1, 2, 3, 4)};
    tn_tensor *gradients[2];
    tn_tape *tape = tn_tape_begin(in, 2);
    tn_tensor *y = tn_conv2d(in[0], in[1], VECTOR(TN_F32, 0), far);
    EXPECT_VALUES(y, 20, 15, 10, 5);
    EXPECT_OK(tn_gradients(tape, y, gradients, 2));
    EXPECT_VALUES(gradients[0], 10, 0);
    EXPECT_VALUES(gradients[1], 5, 5, 5, 5);
}
