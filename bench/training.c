/* The workloads that measure overhead and whole training steps. */
#include "workload.h"

static tn_tensor *normal(bench_state *s, tn_shape shape) {
    return tn_random_normal(&s->rng, TN_F32, shape, 0, 1);
}

static tn_tensor *indices(bench_state *s, int64_t count, int64_t limit) {
    return tn_cast(tn_random_uniform(&s->rng, TN_F64, TN_SHAPE(count), 0, (double)limit), TN_I64);
}

static void add_parameter(bench_state *s, tn_shape shape) {
    s->parameters[s->parameter_count++] = tn_random_normal(&s->rng, TN_F32, shape, 0, 0.05);
}

static void add_layer(bench_state *s, int64_t inputs, int64_t outputs) {
    add_parameter(s, TN_SHAPE(inputs, outputs));
    add_parameter(s, TN_SHAPE(outputs));
}

/* One step: loss, gradients, clipping to a global norm of 1, an Adam update. */
static void train(bench_state *s, tn_tensor *(*loss)(tn_tensor **in, tn_tensor **p)) {
    const size_t count = s->parameter_count;
    if (!s->optimizer) s->optimizer = tn_adam(s->parameters, count, 1e-3);
    tn_tensor *gradients[MAX_PARAMETERS];
    tn_scope scope = tn_scope_begin();
    tn_tape *tape = tn_tape_begin(s->parameters, count);
    tn_gradients(tape, loss(s->in, s->parameters), gradients, count);
    tn_clip_by_global_norm(gradients, count, tn_num(1), gradients);
    tn_optimizer_step(s->optimizer, gradients, count);
    tn_scope_end(scope);
}

static void prepare_short_vectors(bench_state *s) {
    s->in[0] = tn_random_uniform(&s->rng, TN_F32, TN_SHAPE(16), 0.9, 1.1);
    s->in[1] = normal(s, TN_SHAPE(16));
    add_parameter(s, TN_SHAPE(16));
}

static void add_step(bench_state *s) { tn_release(tn_add(s->in[0], s->in[1])); }

static void chain_step(bench_state *s) {
    tn_scope scope = tn_scope_begin();
    tn_tape *tape = tn_tape_begin(s->parameters, 1);
    tn_tensor *y = s->parameters[0];
    for (int i = 0; i < 50; i++) y = tn_add(tn_multiply(y, s->in[0]), s->in[1]);
    tn_tensor *gradient = NULL;
    tn_gradients(tape, tn_sum(y, TN_ALL_AXES, 0), &gradient, 1);
    tn_scope_end(scope);
}

static void prepare_tiny_mlp(bench_state *s) {
    s->in[0] = normal(s, TN_SHAPE(32, 2));
    s->in[1] = normal(s, TN_SHAPE(32, 1));
    add_layer(s, 2, 16);
    add_layer(s, 16, 16);
    add_layer(s, 16, 1);
}

static tn_tensor *tiny_mlp_loss(tn_tensor **in, tn_tensor **p) {
    tn_tensor *hidden = tn_tanh(tn_linear(tn_tanh(tn_linear(in[0], p[0], p[1])), p[2], p[3]));
    return tn_mean_squared_error(tn_linear(hidden, p[4], p[5]), in[1]);
}

static void prepare_mlp(bench_state *s) {
    s->in[0] = tn_random_uniform(&s->rng, TN_F32, TN_SHAPE(128, 784), 0, 1);
    s->in[1] = indices(s, 128, 10);
    add_layer(s, 784, 256);
    add_layer(s, 256, 10);
}

static tn_tensor *mlp_loss(tn_tensor **in, tn_tensor **p) {
    return tn_cross_entropy(tn_linear(tn_relu(tn_linear(in[0], p[0], p[1])), p[2], p[3]), in[1]);
}

static void tiny_mlp_step(bench_state *s) { train(s, tiny_mlp_loss); }
static void mlp_step(bench_state *s) { train(s, mlp_loss); }

const workload training_workloads[] = {
    {"add/16", prepare_short_vectors, add_step},
    {"chain_backward/100x16", prepare_short_vectors, chain_step},
    {"train/tiny_mlp", prepare_tiny_mlp, tiny_mlp_step},
    {"train/mlp", prepare_mlp, mlp_step},
};
const size_t training_workload_count = sizeof training_workloads / sizeof training_workloads[0];
