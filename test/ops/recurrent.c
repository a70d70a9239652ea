/* The records for tenon/recurrent.h. */
#include "test/harness/harness.h"

enum { X, INPUT_WEIGHTS, HIDDEN_WEIGHTS, INPUT_BIAS, HIDDEN_BIAS, HIDDEN, CELL };

static void draw_layer(Trial *t, int64_t gates) {
    const bool is_tiny = t->size == TINY, is_large = t->size == LARGE;
    const int64_t steps = t->round == 2 && !is_large ? 0 : draw_integer(t, 1, is_tiny ? 2 : 4);
    const int64_t batch = is_large ? (t->round % 2 ? 2 : 35) : draw_integer(t, 1, is_tiny ? 2 : 5);
    const int64_t units =
        is_large ? (t->round % 2 ? 150 : 33) : draw_integer(t, 1, is_tiny ? 1 : 11);
    const int64_t in = draw_integer(t, 1, is_tiny ? 1 : 5);
    draw_operand(t, t->dtype, TN_SHAPE(steps, batch, in));
    draw_operand(t, t->dtype, TN_SHAPE(in, gates * units));
    draw_operand(t, t->dtype, TN_SHAPE(units, gates * units));
    for (int i = 0; i < 2; i++) draw_operand(t, t->dtype, TN_SHAPE(gates * units));
    for (int i = 2; t->round % 4 != 3 && i < gates; i++)
        draw_operand(t, t->dtype, TN_SHAPE(batch, units));
}

static void draw_lstm(Trial *t) { draw_layer(t, 4); }
static void draw_gru(Trial *t) { draw_layer(t, 3); }

static tn_recurrent_weights weights_in(tn_tensor **x) {
    return (tn_recurrent_weights){x[INPUT_WEIGHTS], x[HIDDEN_WEIGHTS], x[INPUT_BIAS],
                                  x[HIDDEN_BIAS]};
}

static tn_tensor *call_layer(Trial *t, tn_tensor **x, int states) {
    tn_tensor *state[2] = {NULL};
    const bool has_state = t->count > HIDDEN;
    for (int i = 0; has_state && i < states; i++) state[i] = x[HIDDEN + i];
    tn_tensor **hidden = has_state ? &state[0] : NULL, **cell = has_state ? &state[1] : NULL;
    tn_tensor *y = states == 2 ? tn_lstm(x[X], weights_in(x), hidden, cell)
                               : tn_gru(x[X], weights_in(x), hidden);
    for (int i = 0; has_state && i < states; i++) {
        ck_assert(y || state[i] == x[HIDDEN + i]);
        t->more[i] = y ? state[i] : NULL;
    }
    return y;
}

static tn_tensor *call_lstm(Trial *t, tn_tensor **x) { return call_layer(t, x, 2); }
static tn_tensor *call_gru(Trial *t, tn_tensor **x) { return call_layer(t, x, 1); }

static Real logistic(Real x) { return 1 / (1 + expl(-x)); }

static Real projected(const Value *row, const Array *weights, const Array *bias, int64_t column) {
    Real sum = creall(bias->at[column]);
    for (int64_t i = 0; i < weights->shape.dims[0]; i++)
        sum += creall(row[i]) * creall(weights->at[i * bias->count + column]);
    return sum;
}

static void layer_reference(Trial *t, int gates) {
    const int64_t *dims = t->in[X].shape.dims, units = t->in[HIDDEN_WEIGHTS].shape.dims[0];
    const tn_shape shape = TN_SHAPE(dims[1], units);
    Array *y = add_result(t, t->dtype, TN_SHAPE(dims[0], dims[1], units));
    Array states[] = {host_array(t->dtype, shape), host_array(t->dtype, shape)};
    for (int k = 0; HIDDEN + k < t->count; k++) {
        states[k] = *add_result(t, t->dtype, shape);
        for (int64_t i = 0; i < states[k].count; i++) states[k].at[i] = t->in[HIDDEN + k].at[i];
    }
    for (int64_t row = 0; row < dims[0] * dims[1]; row++) {
        Value *h = states[0].at + row % dims[1] * units, *c = states[1].at + row % dims[1] * units;
        Value *out = y->at + row * units;
        for (int64_t i = 0; i < units; i++) {
            Real a[4], b[4];
            for (int k = 0; k < gates; k++) {
                a[k] = projected(t->in[X].at + row * dims[2], &t->in[INPUT_WEIGHTS],
                                 &t->in[INPUT_BIAS], k * units + i);
                b[k] = projected(h, &t->in[HIDDEN_WEIGHTS], &t->in[HIDDEN_BIAS], k * units + i);
            }
            const Real first = logistic(a[0] + b[0]), kept = logistic(a[1] + b[1]);
            if (gates == 4) c[i] = kept * c[i] + first * tanhl(a[2] + b[2]);
            out[i] = gates == 4 ? logistic(a[3] + b[3]) * tanhl(creall(c[i]))
                                : (1 - kept) * tanhl(a[2] + first * b[2]) + kept * h[i];
        }
        for (int64_t i = 0; i < units; i++) h[i] = out[i];
    }
}

static void lstm_reference(Trial *t) { layer_reference(t, 4); }
static void gru_reference(Trial *t) { layer_reference(t, 3); }

static void refusals(Trial *t) {
    const int64_t width = t->record->call == call_lstm ? 8 : 6;
    tn_tensor *right[] = {ONES(t->dtype, 4, 1, 3),  ONES(t->dtype, 3, width),
                          ONES(t->dtype, 2, width), ONES(t->dtype, width),
                          ONES(t->dtype, width),    ONES(t->dtype, 1, 2),
                          ONES(t->dtype, 1, 2)};
    t->count = CELL + 1;
    for (int i = X; i <= HIDDEN; i++) {
        tn_tensor *own = right[i];
        right[i] = ONES(t->dtype, 5, 7);
        REFUSES(call_op(t, right), TN_ERROR_SHAPE, "[5, 7]");
        right[i] = own;
    }
}

#define UNIT                                                                                       \
    { .low = -1, .high = 1 }
#define LAYER(op)                                                                                  \
    .name = #op, .dtypes = FLOATS, .draw = draw_##op, .call = call_##op,                           \
    .reference = op##_reference, .refusals = refusals, .rounds = 4, .ulps = 16,                    \
    .least_magnitude = 1, .any_zero_sign = true, .gradient = DIFFERENTIABLE,                       \
    .domain = {UNIT, UNIT, {.low = -0.2, .high = 0.2}, UNIT, UNIT, UNIT, UNIT}

static const Record records[] = {{LAYER(lstm)}, {LAYER(gru)}};
RECORDS(records)

/* Long enough for several runs of steps going backward. */
LOOP_TEST(a_sequence_is_its_steps_in_turn, 3) {
    enum { STEPS = 70, SOURCES = CELL + 1 };
    const int64_t units = _i == 2 ? 128 : 3, width = (_i ? 4 : 3) * units;
    const tn_shape shapes[] = {TN_SHAPE(STEPS, 2, 4), TN_SHAPE(4, width), TN_SHAPE(units, width),
                               TN_SHAPE(width),       TN_SHAPE(width),    TN_SHAPE(2, units),
                               TN_SHAPE(2, units)};
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *in[SOURCES], *gradients[2][SOURCES];
    for (int i = 0; i < SOURCES; i++)
        in[i] = tn_random_normal(&rng, TN_F64, shapes[i], 0, 1 / sqrt((double)units));
    for (int64_t k = 0, length = STEPS; k < 2; k++, length = 1) {
        tn_tape *tape = tn_tape_begin(in, SOURCES);
        tn_tensor *hidden = in[HIDDEN], *cell = in[CELL], *parts[STEPS];
        for (int64_t step = 0; step < STEPS; step += length) {
            tn_tensor *x = tn_slice(in[X], 0, step, step + length, 1);
            parts[step] = _i ? tn_lstm(x, weights_in(in), &hidden, &cell)
                             : tn_gru(x, weights_in(in), &hidden);
        }
        tn_tensor *y = tn_concat(parts, (size_t)(STEPS / length), 0);
        EXPECT_OK(tn_gradients(tape, tn_multiply(tn_square(y), cell), gradients[k], SOURCES));
    }
    for (int i = 0; i < SOURCES; i++)
        EXPECT_NEAR(tn_max(tn_abs(tn_subtract(gradients[0][i], gradients[1][i])), TN_ALL_AXES, 0),
                    1e-12, 0);
}
