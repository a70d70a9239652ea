/* More programs from physics, finance and statistics. */
#include "workload.h"

/* The price of an Asian call and its sensitivities, over 2^15 paths of 32 steps. */

enum { PATHS = 1 << 15, DATES = 32 };

static void prepare_paths(operands *o) {
    o->in[0] = tn_full(TN_F32, TN_SCALAR, 100);
    o->in[1] = tn_full(TN_F32, TN_SCALAR, 0.04);
    o->in[2] = hashed(60, TN_SHAPE(DATES, PATHS), -1.7F, 1.7F);
}

static void asian_option(const operands *o, tn_tensor **out) {
    tn_tape *tape = tn_tape_begin(o->in, 2);
    tn_tensor *price = o->in[0], *total = tn_num(0), *drift = scaled(-0.5, tn_square(o->in[1]));
    for (int date = 0; date < DATES; date++) {
        tn_tensor *shocks = tn_multiply(o->in[1], tn_slice(o->in[2], 0, date, date + 1, 1));
        price = tn_multiply(price, tn_exp(tn_add(drift, shocks)));
        total = tn_add(total, price);
    }
    tn_tensor *payoff = tn_maximum(tn_subtract(scaled(1.0 / DATES, total), tn_num(100)), tn_num(0));
    out[0] = tn_mean(payoff, TN_ALL_AXES, 0);
    tn_gradients(tape, out[0], out + 1, 2);
}

/* The softened Lennard-Jones energy of 700 atoms within a cutoff, and the forces on them. */

static void prepare_atoms(operands *o) { o->in[0] = hashed(61, TN_SHAPE(700, 3), -4, 4); }

static void lennard_jones(const operands *o, tn_tensor **out) {
    tn_tape *tape = tn_tape_begin(o->in, 1);
    tn_tensor *d = tn_subtract(tn_expand_dims(o->in[0], 0), tn_expand_dims(o->in[0], 1));
    tn_tensor *squares = tn_add(tn_sum(tn_square(d), TN_AXES(2), 0), tn_num(0.8));
    tn_tensor *inverse = tn_reciprocal(squares);
    tn_tensor *sixth = tn_multiply(tn_square(inverse), inverse);
    tn_tensor *pairs = tn_subtract(tn_square(sixth), sixth);
    out[0] = tn_sum(tn_where(tn_less(squares, tn_num(9)), pairs, tn_num(0)), TN_ALL_AXES, 0);
    tn_gradients(tape, out[0], out + 1, 1);
}

/* The log-likelihood of a mixture of Gaussians, and its gradients in their means and precisions. */

static void prepare_mixture(operands *o) {
    o->in[0] = hashed(62, TN_SHAPE(16, 8), -1, 1);
    o->in[1] = hashed(63, TN_SHAPE(16, 8), 0.5F, 2);
    o->in[2] = hashed(64, TN_SHAPE(20000, 1, 8), -2, 2);
}

static void mixture_grad(const operands *o, tn_tensor **out) {
    tn_tape *tape = tn_tape_begin(o->in, 2);
    tn_tensor *z = tn_multiply(tn_subtract(o->in[2], o->in[0]), o->in[1]);
    tn_tensor *logs = tn_subtract(tn_sum(tn_log(o->in[1]), TN_AXES(1), 0),
                                  scaled(0.5, tn_sum(tn_square(z), TN_AXES(2), 0)));
    out[0] = tn_mean(tn_log_sum_exp(logs, TN_AXES(1), 0), TN_ALL_AXES, 0);
    tn_gradients(tape, out[0], out + 1, 2);
}

/* Kernel regression: weighted means of 2000 values, at as many points of a line. */

static void prepare_samples(operands *o) {
    o->in[0] = hashed(65, TN_SHAPE(2000, 1), 0, 4);
    o->in[1] = hashed(66, TN_SHAPE(2000), 0, 4);
    o->in[2] = hashed(67, TN_SHAPE(2000), 0, 1);
}

static void smoothing(const operands *o, tn_tensor **out) {
    tn_tensor *weights = tn_exp(scaled(-2, tn_square(tn_subtract(o->in[0], o->in[1]))));
    out[0] = tn_divide(tn_sum(tn_multiply(weights, o->in[2]), TN_AXES(1), 0),
                       tn_sum(weights, TN_AXES(1), 0));
}

/* Ten leapfrog steps of the wave equation in a cube. */

enum { CUBE = 100 };

static void prepare_cube(operands *o) { o->in[0] = hashed(68, TN_SHAPE(CUBE, CUBE, CUBE), 0, 1); }

static tn_tensor *interior(tn_tensor *u, int axis, int shift) {
    int64_t first[] = {1, 1, 1}, end[] = {CUBE - 1, CUBE - 1, CUBE - 1};
    first[axis] += shift;
    end[axis] += shift;
    return tn_strided_slice(u, first, end, NULL, 3);
}

static void wave(const operands *o, tn_tensor **out) {
    tn_tensor *u = tn_copy(o->in[0]), *centre = interior(u, 0, 0), *speed = tn_zeros_like(centre);
    for (int step = 0; step < 10; step++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor *laplacian = scaled(-6, centre);
        for (int side = 0; side < 6; side++)
            laplacian = tn_add(laplacian, interior(u, side / 2, side % 2 ? 1 : -1));
        tn_assign_add(speed, scaled(0.1, laplacian));
        tn_assign_add(centre, speed);
        tn_scope_end(scope);
    }
    out[0] = u;
}

/* Five of Newton's steps on Kepler's equation, E - e sin E = M, for 2^18 orbits. */

static void prepare_orbits(operands *o) {
    o->in[0] = hashed(69, TN_SHAPE(1 << 18), 0, 3);
    o->in[1] = hashed(70, TN_SHAPE(1 << 18), 0, 0.6F);
}

static void kepler(const operands *o, tn_tensor **out) {
    tn_tensor *angle = o->in[0];
    for (int step = 0; step < 5; step++) {
        tn_tensor *miss =
            tn_subtract(tn_subtract(angle, tn_multiply(o->in[1], tn_sin(angle))), o->in[0]);
        tn_tensor *slope = tn_subtract(tn_num(1), tn_multiply(o->in[1], tn_cos(angle)));
        angle = tn_subtract(angle, tn_divide(miss, slope));
    }
    out[0] = angle;
}

const workload simulations[] = {{"simulations/asian_option", prepare_paths, asian_option},
                                {"simulations/lennard_jones", prepare_atoms, lennard_jones},
                                {"simulations/mixture_grad", prepare_mixture, mixture_grad},
                                {"simulations/smoothing", prepare_samples, smoothing},
                                {"simulations/wave", prepare_cube, wave},
                                {"simulations/kepler", prepare_orbits, kepler},
                                {0}};
