/* A graph network on the segment ops. It learns which community each node belongs to, from the
 * labels of a tenth of them. The graph is generated, not real data: a node's own features say
 * little about its community, but most of its neighbours are from the same one. */
#include <stdio.h>
#include <stdlib.h>

#include <tenon.h>

enum { NODES = 4000, LABELLED = NODES / 10, DEGREE = 8, EDGES = NODES * DEGREE, COMMUNITIES = 4 };
enum { HIDDEN = 16, STEPS = 60, SEED = 1 };
static const double loyalty = 0.75, feature_noise = 1.25, learning_rate = 0.02;

typedef struct {
    tn_tensor *features;          /* f32 [NODES, COMMUNITIES] */
    tn_tensor *labels;            /* i64 [NODES] */
    tn_tensor *sources, *targets; /* i64 [EDGES], sorted by target */
} graph;

static tn_tensor *count_up_to(int64_t end) { return tn_range(tn_int(0), tn_int(end), tn_int(1)); }
static tn_tensor *community_of(tn_tensor *nodes) { return tn_mod(nodes, tn_int(COMMUNITIES)); }

/* An edge comes from a random node. With the probability `loyalty`, it is moved to the node next to
 * that one which is in the target's community. */
static graph generate(tn_rng *rng) {
    graph g = {.labels = community_of(count_up_to(NODES)),
               .targets = tn_divide(count_up_to(EDGES), tn_int(DEGREE))};
    tn_tensor *noise =
        tn_random_normal(rng, TN_F32, TN_SHAPE(NODES, COMMUNITIES), 0, feature_noise);
    g.features = tn_add(tn_one_hot(g.labels, COMMUNITIES, TN_F32), noise);

    tn_tensor *anyone = tn_cast(tn_random_uniform(rng, TN_F64, TN_SHAPE(EDGES), 0, NODES), TN_I64);
    tn_tensor *fellow = tn_add(anyone, tn_subtract(community_of(g.targets), community_of(anyone)));
    tn_tensor *chance = tn_random_uniform(rng, TN_F64, TN_SHAPE(EDGES), 0, 1);
    g.sources = tn_where(tn_less(chance, tn_num(loyalty)), fellow, anyone);
    return g;
}

/* The model: two layers, each of which sees a node's own state and the mean of its neighbours'. */

enum { W1, B1, W2, B2, PARAMS };

static tn_tensor *layer(graph g, tn_tensor *states, tn_tensor *weights, tn_tensor *bias) {
    tn_tensor *heard = tn_sparse_segment_mean(states, g.sources, g.targets, NODES);
    return tn_linear(tn_concat((tn_tensor *[]){states, heard}, 2, 1), weights, bias);
}

static tn_tensor *forward(tn_tensor *params[PARAMS], graph g) {
    tn_tensor *hidden = tn_relu(layer(g, g.features, params[W1], params[B1]));
    return layer(g, hidden, params[W2], params[B2]);
}

static tn_tensor *labelled(tn_tensor *x) { return tn_slice(x, 0, 0, LABELLED, 1); }
static tn_tensor *unlabelled(tn_tensor *x) { return tn_slice(x, 0, LABELLED, NODES, 1); }

/* Trains a new network, and returns the share of the unlabelled nodes that it gets right. */
static double train_and_test(graph g, tn_rng *rng) {
    tn_tensor *params[PARAMS];
    params[W1] = tn_he_normal(rng, TN_F32, TN_SHAPE(2 * COMMUNITIES, HIDDEN));
    params[B1] = tn_zeros(TN_F32, TN_SHAPE(HIDDEN));
    params[W2] = tn_glorot_normal(rng, TN_F32, TN_SHAPE(2 * HIDDEN, COMMUNITIES));
    params[B2] = tn_zeros(TN_F32, TN_SHAPE(COMMUNITIES));
    tn_optimizer *adam = tn_adam(params, PARAMS, learning_rate);

    for (int step = 0; step < STEPS && tn_error_code() == TN_OK; step++) {
        tn_scope scope = tn_scope_begin();
        tn_tape *tape = tn_tape_begin(params, PARAMS);
        tn_tensor *loss = tn_cross_entropy(labelled(forward(params, g)), labelled(g.labels));
        tn_tensor *grads[PARAMS];
        tn_gradients(tape, loss, grads, PARAMS);
        tn_optimizer_step(adam, grads, PARAMS);
        tn_scope_end(scope);
    }
    tn_optimizer_free(adam);

    tn_tensor *correct = tn_equal(tn_argmax(forward(params, g), 1, TN_I64), g.labels);
    return tn_item(tn_mean(tn_cast(unlabelled(correct), TN_F64), TN_ALL_AXES, 0));
}

int main(void) {
    tn_scope scope = tn_scope_begin();
    tn_rng rng = tn_rng_from_seed(SEED);
    graph connected = generate(&rng), isolated = connected;
    isolated.sources = isolated.targets; /* each node hears only itself */
    double without_edges = train_and_test(isolated, &rng);
    double with_edges = train_and_test(connected, &rng);
    tn_scope_end(scope);

    if (tn_error_code() != TN_OK) {
        fprintf(stderr, "graph: %s\n", tn_error_message());
        return EXIT_FAILURE;
    }
    printf("a generated graph: %d nodes, %d of them labelled, %d edges, %d communities\n", NODES,
           LABELLED, EDGES, COMMUNITIES);
    printf("accuracy without the edges %.1f%%\n", 100 * without_edges);
    printf("accuracy with the edges %.1f%%\n", 100 * with_edges);
    return EXIT_SUCCESS;
}
