#include "programs.h"

static tn_tensor *normal(trial *t, tn_shape shape) {
    return tn_random_normal(&t->rng, TN_F32, shape, 0, 1);
}

static void add_parameter(trial *t, tn_shape shape) {
    t->watched[t->watched_count++] = tn_random_normal(&t->rng, TN_F32, shape, 0, 0.05);
}

static void add_layer(trial *t, int64_t inputs, int64_t outputs) {
    add_parameter(t, TN_SHAPE(inputs, outputs));
    add_parameter(t, TN_SHAPE(outputs));
}

/* One step: loss, gradients, clipping to a global norm of 1, an update (Adam's by default). */
static void train(trial *t, tn_tensor *(*loss)(tn_tensor **in, tn_tensor **p)) {
    const size_t count = t->watched_count;
    if (!t->optimizer) t->optimizer = tn_adam(t->watched, count, 1e-3);
    tn_tensor *gradients[MAX_WATCHED];
    tn_scope scope = t->begin_scope();
    tn_tape *tape = tn_tape_begin(t->watched, count);
    tn_gradients(tape, loss(t->in, t->watched), gradients, count);
    tn_clip_by_global_norm(gradients, count, tn_num(1), gradients);
    tn_optimizer_step(t->optimizer, gradients, count);
    tn_scope_end(scope);
}

static void prepare_short_vectors(trial *t) {
    t->in[0] = tn_random_uniform(&t->rng, TN_F32, TN_SHAPE(16), 0.9, 1.1);
    t->in[1] = normal(t, TN_SHAPE(16));
    add_parameter(t, TN_SHAPE(16));
}

static void add_step(trial *t) { tn_release(tn_add(t->in[0], t->in[1])); }

void prepare_tiny_add(trial *t) {
    prepare_short_vectors(t);
    t->step = add_step;
}

static void chain_step(trial *t) {
    tn_scope scope = t->begin_scope();
    tn_tape *tape = tn_tape_begin(t->watched, 1);
    tn_tensor *y = t->watched[0];
    for (int i = 0; i < 50; i++) y = tn_add(tn_multiply(y, t->in[0]), t->in[1]);
    tn_tensor *gradient = NULL;
    tn_gradients(tape, tn_sum(y, TN_ALL_AXES, 0), &gradient, 1);
    tn_keep(gradient);
    tn_scope_end(scope);
    tn_release(gradient);
}

void prepare_chain(trial *t) {
    prepare_short_vectors(t);
    t->step = chain_step;
}

static tn_tensor *tiny_mlp_loss(tn_tensor **in, tn_tensor **p) {
    tn_tensor *hidden = tn_tanh(tn_linear(tn_tanh(tn_linear(in[0], p[0], p[1])), p[2], p[3]));
    return tn_mean_squared_error(tn_linear(hidden, p[4], p[5]), in[1]);
}

static void tiny_mlp_step(trial *t) { train(t, tiny_mlp_loss); }

void prepare_tiny_mlp(trial *t) {
    t->in[0] = normal(t, TN_SHAPE(32, 2));
    t->in[1] = normal(t, TN_SHAPE(32, 1));
    add_layer(t, 2, 16);
    add_layer(t, 16, 16);
    add_layer(t, 16, 1);
    t->step = tiny_mlp_step;
}

static tn_tensor *mlp_loss(tn_tensor **in, tn_tensor **p) {
    return tn_cross_entropy(tn_linear(tn_relu(tn_linear(in[0], p[0], p[1])), p[2], p[3]), in[1]);
}

static void mlp_step(trial *t) { train(t, mlp_loss); }

void prepare_mlp(trial *t) {
    t->in[0] = tn_random_uniform(&t->rng, TN_F32, TN_SHAPE(128, 784), 0, 1);
    t->in[1] = random_indices(t, 128, 10, false);
    add_layer(t, 784, 256);
    add_layer(t, 256, 10);
    t->step = mlp_step;
}

/* Two rounds of summing neighbours, over 10k nodes and 100k edges in the order of their targets. */
enum { NODES = 10000, EDGES = 100000 };

/* The first round has a scope of its own, so that its large temporaries end as the peers' do. */
static tn_tensor *gnn_loss(tn_tensor **in, tn_tensor **p) {
    tn_scope layer = tn_scope_begin();
    tn_tensor *hidden =
        tn_keep(tn_relu(tn_sparse_segment_sum(tn_matmul(in[0], p[0]), in[1], in[2], NODES)));
    tn_scope_end(layer);
    return tn_cross_entropy(tn_sparse_segment_sum(tn_matmul(hidden, p[1]), in[1], in[2], NODES),
                            in[3]);
}

static void gnn_step(trial *t) { train(t, gnn_loss); }

void prepare_gnn(trial *t) {
    t->in[0] = normal(t, TN_SHAPE(NODES, 64));
    t->in[1] = random_indices(t, EDGES, NODES, false);
    t->in[2] = random_indices(t, EDGES, NODES, true);
    t->in[3] = random_indices(t, NODES, 16, false);
    add_parameter(t, TN_SHAPE(64, 64));
    add_parameter(t, TN_SHAPE(64, 16));
    t->step = gnn_step;
}

/* The network of examples/cnn.c. */
static tn_tensor *convolve_and_halve(tn_tensor *x, tn_tensor *weights, tn_tensor *bias) {
    return tn_relu(tn_max_pool2d(tn_conv2d(x, weights, bias, TN_CONVOLUTION(1, 1)), TN_POOLING(2)));
}

static tn_tensor *cnn_loss(tn_tensor **in, tn_tensor **p) {
    tn_tensor *maps = convolve_and_halve(convolve_and_halve(in[0], p[0], p[1]), p[2], p[3]);
    tn_tensor *hidden = tn_relu(tn_linear(tn_reshape(maps, TN_SHAPE(64, -1)), p[4], p[5]));
    return tn_cross_entropy(tn_linear(hidden, p[6], p[7]), in[1]);
}

static void cnn_step(trial *t) { train(t, cnn_loss); }

void prepare_cnn(trial *t) {
    t->in[0] = normal(t, TN_SHAPE(64, 28, 28, 1));
    t->in[1] = random_indices(t, 64, 10, false);
    add_parameter(t, TN_SHAPE(3, 3, 1, 16));
    add_parameter(t, TN_SHAPE(16));
    add_parameter(t, TN_SHAPE(3, 3, 16, 32));
    add_parameter(t, TN_SHAPE(32));
    add_layer(t, 7 * 7 * 32, 64);
    add_layer(t, 64, 10);
    t->step = cnn_step;
}

/* The model of examples/transformer.c, on an alphabet the size of Shakespeare's. */
enum { WINDOWS = 12, CONTEXT = 64, HEADS = 4, BLOCKS = 4, ALPHABET = 65 };

static tn_tensor *linear(tn_tensor *x, tn_tensor **p) { return tn_linear(x, p[0], p[1]); }
static tn_tensor *norm(tn_tensor *x, tn_tensor **p) { return tn_layer_norm(x, p[0], p[1], 1e-5); }

static tn_tensor *heads(tn_tensor *qkv, int64_t part) {
    return tn_permute(tn_slice(qkv, 2, part * HEADS, (part + 1) * HEADS, 1), TN_AXES(0, 2, 1, 3));
}

static tn_tensor *attend(tn_tensor *qkv) {
    qkv = tn_reshape(qkv, TN_SHAPE(WINDOWS, CONTEXT, 3L * HEADS, TN_UNKNOWN));
    tn_tensor *mixed = tn_attention(heads(qkv, 0), heads(qkv, 1), heads(qkv, 2), TN_CAUSAL);
    return tn_reshape(tn_permute(mixed, TN_AXES(0, 2, 1, 3)),
                      TN_SHAPE(WINDOWS, CONTEXT, TN_UNKNOWN));
}

static tn_tensor *transformer_loss(tn_tensor **in, tn_tensor **p) {
    tn_tensor *x = tn_add(tn_embedding(p[0], in[0]), p[1]);
    p += 2;
    for (int i = 0; i < BLOCKS; i++, p += 12) {
        x = tn_add(x, linear(attend(linear(norm(x, p), p + 2)), p + 4));
        x = tn_add(x, linear(tn_gelu(linear(norm(x, p + 6), p + 8)), p + 10));
    }
    return tn_cross_entropy(linear(norm(x, p), p + 2), in[1]);
}

static void transformer_step(trial *t) { train(t, transformer_loss); }

static void add_norm(trial *t, int64_t width) {
    t->watched[t->watched_count++] = tn_full(TN_F32, TN_SHAPE(width), 1);
    add_parameter(t, TN_SHAPE(width));
}

static void prepare_transformer_of(trial *t, int64_t width) {
    for (int i = 0; i < 2; i++)
        t->in[i] = tn_reshape(random_indices(t, (int64_t)WINDOWS * CONTEXT, ALPHABET, false),
                              TN_SHAPE(WINDOWS, CONTEXT));
    add_parameter(t, TN_SHAPE(ALPHABET, width));
    add_parameter(t, TN_SHAPE(CONTEXT, width));
    for (int i = 0; i < BLOCKS; i++) {
        add_norm(t, width);
        add_layer(t, width, 3 * width);
        add_layer(t, width, width);
        add_norm(t, width);
        add_layer(t, width, 4 * width);
        add_layer(t, 4 * width, width);
    }
    add_norm(t, width);
    add_layer(t, width, ALPHABET);
    t->optimizer = tn_adamw(t->watched, t->watched_count, 1e-3);
    t->step = transformer_step;
}

void prepare_transformer(trial *t) { prepare_transformer_of(t, 64); }
void prepare_wide_transformer(trial *t) { prepare_transformer_of(t, 128); }
