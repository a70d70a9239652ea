/* Programs from physics, finance and statistics. */
#include "workload.h"

static const double pi = 3.141592653589793;

/* 100 explicit steps of the heat equation, with a fixed border. */

enum { GRID = 1024, STEPS = 100 };

static void prepare_grid(operands *o) { o->in[0] = hashed(1, TN_SHAPE(GRID, GRID), 0, 1); }

static tn_tensor *window(tn_tensor *u, int64_t down, int64_t across) {
    return tn_strided_slice(u, (int64_t[]){1 + down, 1 + across},
                            (int64_t[]){GRID - 1 + down, GRID - 1 + across}, NULL, 2);
}

static void stencil(const operands *o, tn_tensor **out) {
    tn_tensor *u = tn_copy(o->in[0]), *centre = window(u, 0, 0);
    tn_tensor *around[] = {window(u, -1, 0), window(u, 1, 0), window(u, 0, -1), window(u, 0, 1)};
    for (int step = 0; step < STEPS; step++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor *sum = tn_add(tn_add(tn_add(around[0], around[1]), around[2]), around[3]);
        tn_assign_add(centre, scaled(0.2, tn_subtract(sum, scaled(4, centre))));
        tn_scope_end(scope);
    }
    out[0] = u;
}

/* The softened accelerations of 1000 bodies. */

static void prepare_bodies(operands *o) {
    o->in[0] = hashed(2, TN_SHAPE(1000, 3), -1, 1);
    o->in[1] = hashed(3, TN_SHAPE(1000), 0.5F, 1.5F);
}

static tn_tensor *pull(tn_tensor *squared_distances, tn_tensor *masses) {
    tn_tensor *inverse = tn_rsqrt(tn_add(squared_distances, tn_num(0.01)));
    return tn_multiply(tn_multiply(tn_multiply(inverse, inverse), inverse), masses);
}

static void nbody(const operands *o, tn_tensor **out) {
    tn_tensor *d = tn_subtract(tn_expand_dims(o->in[0], 0), tn_expand_dims(o->in[0], 1));
    tn_tensor *weight = pull(tn_sum(tn_square(d), TN_AXES(2), 0), o->in[1]);
    out[0] = tn_sum(tn_multiply(d, tn_expand_dims(weight, 2)), TN_AXES(1), 0);
}

static void nbody_by_coordinate(const operands *o, tn_tensor **out) {
    tn_tensor *p = tn_copy(tn_transpose(o->in[0])), *d[3], *forces[3];
    for (int k = 0; k < 3; k++)
        d[k] = tn_subtract(tn_slice(p, 0, k, k + 1, 1), tn_transpose(tn_slice(p, 0, k, k + 1, 1)));
    tn_tensor *weight =
        pull(tn_add(tn_add(tn_square(d[0]), tn_square(d[1])), tn_square(d[2])), o->in[1]);
    for (int k = 0; k < 3; k++) forces[k] = tn_sum(tn_multiply(d[k], weight), TN_AXES(1), 0);
    out[0] = tn_stack(forces, 3, 0);
}

/* The prices of 2^20 calls, and their gradients in all five inputs. */

enum { SPOT, STRIKE, YEARS, RATE, VOLATILITY, TERMS };

static void prepare_calls(operands *o) {
    const float low[] = {80, 80, 0.25F, 0.01F, 0.1F}, high[] = {120, 120, 2, 0.05F, 0.5F};
    for (int i = 0; i < TERMS; i++) o->in[i] = hashed(4 + i, TN_SHAPE(1 << 20), low[i], high[i]);
}

static tn_tensor *normal_cdf(tn_tensor *x) {
    return scaled(0.5, tn_add(tn_num(1), tn_erf(tn_multiply(x, tn_num(0.7071067811865476)))));
}

static void black_scholes(const operands *o, tn_tensor **out) {
    tn_tensor *const *v = o->in;
    tn_tensor *spread = tn_multiply(v[VOLATILITY], tn_sqrt(v[YEARS]));
    tn_tensor *drift =
        tn_multiply(tn_add(v[RATE], scaled(0.5, tn_square(v[VOLATILITY]))), v[YEARS]);
    tn_tensor *d1 = tn_divide(tn_add(tn_log(tn_divide(v[SPOT], v[STRIKE])), drift), spread);
    tn_tensor *d2 = tn_subtract(d1, spread);
    tn_tensor *discounted =
        tn_multiply(v[STRIKE], tn_exp(tn_negate(tn_multiply(v[RATE], v[YEARS]))));
    out[0] =
        tn_subtract(tn_multiply(v[SPOT], normal_cdf(d1)), tn_multiply(discounted, normal_cdf(d2)));
}

static void black_scholes_grad(const operands *o, tn_tensor **out) {
    tn_tape *tape = tn_tape_begin(o->in, TERMS);
    black_scholes(o, out);
    tn_gradients(tape, out[0], out + 1, TERMS);
}

/* One step of Lloyd's algorithm. */

static void prepare_points(operands *o) {
    o->in[0] = hashed(10, TN_SHAPE(50000, 16), -1, 1);
    o->in[1] = hashed(11, TN_SHAPE(32, 16), -1, 1);
}

static void kmeans(const operands *o, tn_tensor **out) {
    tn_tensor *squares = tn_squared_difference(tn_expand_dims(o->in[0], 1), o->in[1]);
    tn_tensor *nearest = tn_argmin(tn_sum(squares, TN_AXES(2), 0), 1, TN_I32);
    out[0] = tn_unsorted_segment_mean(o->in[0], nearest, 32);
}

/* One Adam step of a physics-informed network on Burgers' equation. The operands are its weights
 * and biases, points inside the domain, and points on the initial condition. */

enum { LAYERS = 4, PARAMETERS = 2 * LAYERS, X = PARAMETERS, T, X0, T0, U0 };

static void prepare_network(operands *o) {
    const int width[LAYERS + 1] = {2, 32, 32, 32, 1};
    for (int i = 0; i < LAYERS; i++) {
        o->in[2 * i] = hashed(20 + i, TN_SHAPE(width[i], width[i + 1]), -0.3F, 0.3F);
        o->in[2 * i + 1] = tn_zeros(TN_F32, TN_SHAPE(width[i + 1]));
    }
    o->in[X] = hashed(30, TN_SHAPE(2048, 1), -1, 1);
    o->in[T] = hashed(31, TN_SHAPE(2048, 1), 0, 1);
    o->in[X0] = hashed(32, TN_SHAPE(256, 1), -1, 1);
    o->in[T0] = tn_zeros_like(o->in[X0]);
    o->in[U0] = tn_negate(tn_sin(scaled(pi, o->in[X0])));
    o->optimizer = tn_adam(o->in, PARAMETERS, 1e-3);
}

static tn_tensor *network(tn_tensor *const *parameters, tn_tensor *x, tn_tensor *t) {
    tn_tensor *h = tn_concat((tn_tensor *[]){x, t}, 2, 1);
    for (int i = 0; i < LAYERS - 1; i++)
        h = tn_tanh(tn_linear(h, parameters[2 * i], parameters[2 * i + 1]));
    return tn_linear(h, parameters[PARAMETERS - 2], parameters[PARAMETERS - 1]);
}

static void pinn(const operands *o, tn_tensor **out) {
    tn_tensor *const *in = o->in;
    tn_tape *weights = tn_tape_begin(in, PARAMETERS);
    tn_tape *second = tn_tape_begin(in + X, 1), *first = tn_tape_begin(in + X, 2);
    tn_tensor *u = network(in, in[X], in[T]), *du[2], *uxx;
    tn_gradients(first, u, du, 2);
    tn_tape_end(first);
    tn_gradients(second, du[0], &uxx, 1);
    tn_tape_end(second);
    tn_tensor *residual = tn_subtract(tn_add(du[1], tn_multiply(u, du[0])), scaled(0.01 / pi, uxx));
    out[0] = tn_add(tn_mean(tn_square(residual), TN_ALL_AXES, 0),
                    tn_mean_squared_error(network(in, in[X0], in[T0]), in[U0]));
    tn_gradients(weights, out[0], out + 1, PARAMETERS);
    tn_optimizer_step(o->optimizer, out + 1, PARAMETERS);
}

const workload programs[] = {{"programs/stencil", prepare_grid, stencil},
                             {"programs/nbody", prepare_bodies, nbody},
                             {"programs/nbody_by_coordinate", prepare_bodies, nbody_by_coordinate},
                             {"programs/black_scholes", prepare_calls, black_scholes},
                             {"programs/black_scholes_grad", prepare_calls, black_scholes_grad},
                             {"programs/kmeans", prepare_points, kmeans},
                             {"programs/pinn", prepare_network, pinn},
                             {0}};
