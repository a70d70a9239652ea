/* Layers and losses written out by hand, and long chains of cheap ops. */
#include "workload.h"

enum { ROWS = 4096, COLUMNS = 512 };

static void prepare_logits(operands *o) { o->in[0] = hashed(40, TN_SHAPE(ROWS, COLUMNS), -4, 4); }

static void softmax(const operands *o, tn_tensor **out) {
    tn_tensor *x = o->in[0];
    tn_tensor *powers = tn_exp(tn_subtract(x, tn_max(x, TN_AXES(1), TN_KEEP_DIMS)));
    out[0] = tn_divide(powers, tn_sum(powers, TN_AXES(1), TN_KEEP_DIMS));
}

/* A layer norm, and its gradients in the input, the gain and the bias for a given seed. */

static void prepare_norm(operands *o) {
    o->in[0] = hashed(41, TN_SHAPE(ROWS, COLUMNS), -1, 3);
    o->in[1] = hashed(42, TN_SHAPE(COLUMNS), 0.5F, 1.5F);
    o->in[2] = hashed(43, TN_SHAPE(COLUMNS), -1, 1);
    o->in[3] = hashed(44, TN_SHAPE(ROWS, COLUMNS), -1, 1);
}

static tn_tensor *row_means(tn_tensor *x) { return tn_mean(x, TN_AXES(1), TN_KEEP_DIMS); }

static void layer_norm_grad(const operands *o, tn_tensor **out) {
    tn_tape *tape = tn_tape_begin(o->in, 3);
    tn_tensor *centred = tn_subtract(o->in[0], row_means(o->in[0]));
    tn_tensor *scale = tn_rsqrt(tn_add(row_means(tn_square(centred)), tn_num(1e-5)));
    out[0] = tn_add(tn_multiply(tn_multiply(centred, scale), o->in[1]), o->in[2]);
    tn_vjp(tape, out[0], o->in[3], out + 1, 3);
}

/* 200 cheap ops: 50 rounds of y = |a y - b| + x. */

static void prepare_chain(operands *o) { o->in[0] = hashed(45, TN_SHAPE(1 << 18), -1, 1); }

static void chain(const operands *o, tn_tensor **out) {
    tn_tensor *y = o->in[0];
    for (int i = 0; i < 50; i++)
        y = tn_add(tn_abs(tn_subtract(scaled(0.75, y), tn_num(0.01 * (i + 1)))), o->in[0]);
    out[0] = y;
}

/* The loss of a logistic regression, and its gradients in the weights and the bias. */

static void prepare_regression(operands *o) {
    o->in[0] = hashed(46, TN_SHAPE(16), -1, 1);
    o->in[1] = hashed(47, TN_SHAPE(1), -1, 1);
    o->in[2] = hashed(48, TN_SHAPE(1 << 17, 16), -1, 1);
    o->in[3] = tn_cast(tn_less(hashed(49, TN_SHAPE(1 << 17), 0, 1), tn_num(0.5)), TN_F32);
}

/* log(1 + exp(z)) - label z, in the form that cannot overflow. */
static void logistic_grad(const operands *o, tn_tensor **out) {
    tn_tape *tape = tn_tape_begin(o->in, 2);
    tn_tensor *z = tn_add(tn_matmul(o->in[2], o->in[0]), o->in[1]);
    tn_tensor *softplus = tn_add(tn_maximum(z, tn_num(0)), tn_log1p(tn_exp(tn_negate(tn_abs(z)))));
    out[0] = tn_mean(tn_subtract(softplus, tn_multiply(o->in[3], z)), TN_ALL_AXES, 0);
    tn_gradients(tape, out[0], out + 1, 2);
}

/* A transformer's feed-forward block, with its residual. */

static void prepare_block(operands *o) {
    o->in[0] = hashed(50, TN_SHAPE(2048, 128), -1, 1);
    o->in[1] = hashed(51, TN_SHAPE(128, 512), -0.2F, 0.2F);
    o->in[2] = hashed(52, TN_SHAPE(512), -0.2F, 0.2F);
    o->in[3] = hashed(53, TN_SHAPE(512, 128), -0.1F, 0.1F);
    o->in[4] = hashed(54, TN_SHAPE(128), -0.1F, 0.1F);
}

static void gelu_block(const operands *o, tn_tensor **out) {
    tn_tensor *hidden = tn_gelu(tn_add(tn_matmul(o->in[0], o->in[1]), o->in[2]));
    out[0] = tn_add(o->in[0], tn_add(tn_matmul(hidden, o->in[3]), o->in[4]));
}

/* For how many of 20 rounds z = z^2 + c stays within radius 2, on a grid of 512 by 512. */

static void prepare_plane(operands *o) {
    o->in[0] = hashed(55, TN_SHAPE(1, 512), -2, 0.5F);
    o->in[1] = hashed(56, TN_SHAPE(512, 1), -1.25F, 1.25F);
}

static void mandelbrot(const operands *o, tn_tensor **out) {
    tn_tensor *x = o->in[0], *y = o->in[1], *rounds = tn_zeros(TN_F32, TN_SCALAR);
    for (int i = 0; i < 20; i++) {
        tn_tensor *xx = tn_square(x), *yy = tn_square(y);
        tn_tensor *is_inside = tn_less(tn_add(xx, yy), tn_num(4));
        y = tn_where(is_inside, tn_add(scaled(2, tn_multiply(x, y)), o->in[1]), y);
        x = tn_where(is_inside, tn_add(tn_subtract(xx, yy), o->in[0]), x);
        rounds = tn_add(rounds, tn_cast(is_inside, TN_F32));
    }
    out[0] = rounds;
}

const workload formulas[] = {{"formulas/softmax", prepare_logits, softmax},
                             {"formulas/layer_norm_grad", prepare_norm, layer_norm_grad},
                             {"formulas/chain", prepare_chain, chain},
                             {"formulas/logistic_grad", prepare_regression, logistic_grad},
                             {"formulas/gelu_block", prepare_block, gelu_block},
                             {"formulas/mandelbrot", prepare_plane, mandelbrot},
                             {0}};
