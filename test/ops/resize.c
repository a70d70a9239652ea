/* The record for tenon/resize.h. */
#include "test/harness/harness.h"

enum { HEIGHT, WIDTH, MODE };

static void draw_resize(Trial *t) {
    const bool tiny = t->size == TINY, large = t->size == LARGE;
    const int64_t least = large ? 15 : 1, most = tiny ? 4 : large ? 45 : 9;
    const int64_t batch = large ? 2 : t->round == 1 ? 0 : draw_integer(t, 1, 2 - tiny);
    const int64_t widest = tiny ? 2 : (int64_t[]){37, 11, 1, 11}[t->round % 4];
    const int64_t channels = large ? draw_integer(t, 11, 21) : draw_integer(t, 1, widest);
    t->ints[HEIGHT] = draw_integer(t, least, most);
    t->ints[WIDTH] = draw_integer(t, least, most);
    t->ints[MODE] = t->round % 3;
    const int64_t height = draw_integer(t, least, most), width = draw_integer(t, least, most);
    draw_operand(t, t->dtype, TN_SHAPE(batch, height, width, channels));
}

static tn_tensor *call_resize(Trial *t, tn_tensor **x) {
    return tn_resize2d(x[0], t->ints[HEIGHT], t->ints[WIDTH], (tn_resize_mode)t->ints[MODE]);
}

/* Of a pixel whose centre lies `offset` past the place that is sampled. */
static Real weight_at(int64_t mode, Real offset) {
    const Real d = fabsl(offset), a = -0.75;
    if (mode == TN_RESIZE_NEAREST) return offset > -0.5 && offset <= 0.5;
    if (mode == TN_RESIZE_LINEAR) return fmaxl(1 - d, 0);
    if (d <= 1) return (a + 2) * d * d * d - (a + 3) * d * d + 1;
    return d < 2 ? a * (d * d * d - 5 * d * d + 8 * d - 4) : 0;
}

typedef struct {
    int64_t pixels[4];
    Real weights[4];
} Taps;

static Taps taps_along(const Trial *t, int axis, int64_t index) {
    const int64_t size = t->in[0].shape.dims[1 + axis];
    const Real place = (index + 0.5L) * size / t->ints[axis] - 0.5L;
    Taps taps;
    for (int i = 0; i < 4; i++) {
        const Real pixel = floorl(place) - 1 + i;
        taps.pixels[i] = (int64_t)fminl(fmaxl(pixel, 0), size - 1);
        taps.weights[i] = weight_at(t->ints[MODE], pixel - place);
    }
    return taps;
}

static void resize_reference(Trial *t) {
    const Array *x = &t->in[0];
    const int64_t channels = x->shape.dims[3];
    Array *y = add_summed_result(
        t, t->dtype, TN_SHAPE(x->shape.dims[0], t->ints[HEIGHT], t->ints[WIDTH], channels));
    for (int64_t first = 0; first < y->count; first += channels) {
        const Index at = unravel(y->shape, first);
        const Taps down = taps_along(t, 0, at.at[1]), across = taps_along(t, 1, at.at[2]);
        for (int tap = 0; tap < 16; tap++) {
            const Real weight = down.weights[tap / 4] * across.weights[tap % 4];
            const Index from = {{at.at[0], down.pixels[tap / 4], across.pixels[tap % 4], 0}};
            const Value *pixel = x->at + ravel(x->shape, from);
            for (int64_t k = 0; weight != 0 && k < channels; k++) {
                y->at[first + k] += weight * creall(pixel[k]);
                y->magnitude[first + k] += fabsl(weight * creall(pixel[k]));
            }
        }
    }
}

static void resize_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 1, 4, 5, 2);
    REFUSES(tn_resize2d(ONES(t->dtype, 4, 5, 2), 2, 2, 0), TN_ERROR_SHAPE, "[batch, height");
    REFUSES(tn_resize2d(ONES(t->dtype, 1, 0, 5, 2), 2, 2, 0), TN_ERROR_SHAPE, "pixels each way");
    REFUSES(tn_resize2d(x, 0, 2, 0), TN_ERROR_SHAPE, "to 0 by 2");
    REFUSES(tn_resize2d(x, 2, INT64_MAX, 0), TN_ERROR_SHAPE, "2^31");
    REFUSES(tn_resize2d(x, 2, 2, 3), TN_ERROR_ARGUMENT, "tn_resize_mode");
}

static const Record records[] = {
    {.name = "resize2d",
     .dtypes = FLOATS,
     .draw = draw_resize,
     .call = call_resize,
     .reference = resize_reference,
     .refusals = resize_refusals,
     .rounds = 12,
     .ulps = 8,
     .any_zero_sign = true,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

LOOP_TEST(the_same_size_copies, 3) {
    tn_tensor *x = TENSOR(TN_F32, TN_SHAPE(1, 2, 3, 1), 1, INFINITY, -0.0, NAN, 3e38, 2);
    EXPECT_SAME(tn_resize2d(x, 2, 3, (tn_resize_mode)_i), x);
}

/* <gradient, x> = <seed, result>, with many results to a pixel and many pixels to a result. */
LOOP_TEST(the_gradient_is_the_transpose, 12) {
    const int64_t sides[] = {5, 61}, height = sides[_i / 3 % 2], width = sides[_i / 6];
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = tn_random_normal(&rng, TN_F64, TN_SHAPE(2, 66 - height, 66 - width, 3), 0, 1);
    tn_tensor *seed = tn_random_normal(&rng, TN_F64, TN_SHAPE(2, height, width, 3), 0, 1),
              *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *y = tn_resize2d(x, height, width, (tn_resize_mode)(_i % 3));
    EXPECT_OK(tn_vjp(tape, y, seed, &gradient, 1));
    EXPECT_NEAR(tn_subtract(tn_sum(tn_multiply(gradient, x), TN_ALL_AXES, 0),
                            tn_sum(tn_multiply(seed, y), TN_ALL_AXES, 0)),
                1e-11, 0);
}
