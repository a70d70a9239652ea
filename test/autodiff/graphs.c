/* Gradients of sparse segment ops, as the layers of a graph network use them. */
#include "test/harness/harness.h"

enum { NODES = 37, TARGETS = 41, EDGES = 300, LAYERS = 3 };

typedef struct {
    tn_tensor *sources, *targets;
} Graph;

/* Node 0 has too many edges for one block. The last node and the last target have none. */
static Graph graph_of(tn_dtype dtype, int64_t step) {
    Array sources = host_array(dtype, TN_SHAPE(EDGES));
    Array targets = host_array(dtype, TN_SHAPE(EDGES));
    for (int64_t i = 0; i < EDGES; i++) {
        sources.at[i] = i % 7 ? i * step % (NODES - 1) : 0;
        const int64_t target = i * (TARGETS - 1) / EDGES;
        targets.at[i] = target;
    }
    return (Graph){tensor_of(&sources), tensor_of(&targets)};
}

/* Small integers, whose sums are exact in any order. */
static tn_tensor *table(tn_dtype dtype, int64_t rows, int64_t width) {
    Array x = host_array(dtype, TN_SHAPE(rows, width));
    for (int64_t i = 0; i < x.count; i++) x.at[i] = i * i % 7 - 2;
    return tensor_of(&x);
}

static tn_tensor *total(tn_tensor *x) { return tn_sum(x, TN_ALL_AXES, 0); }

/* Each layer's loss is the sum of its neighbour sums, weighted. */
typedef struct {
    Graph graph;
    tn_tensor *x[LAYERS], *weights[LAYERS];
    tn_tape *tape;
    tn_tensor *loss;
} Network;

static Network network_of(tn_dtype dtype, Graph g) {
    static const int64_t widths[LAYERS] = {64, 5, 300};
    Network n = {.graph = g, .loss = SCALAR(dtype, 0)};
    for (int i = 0; i < LAYERS; i++) {
        n.x[i] = table(dtype, NODES, widths[i]);
        n.weights[i] = table(dtype, TARGETS, widths[i]);
    }
    n.tape = tn_tape_begin(n.x, LAYERS);
    for (int i = 0; i < LAYERS; i++) {
        tn_tensor *sums = tn_sparse_segment_sum(n.x[i], g.sources, g.targets, TARGETS);
        n.loss = tn_add(n.loss, total(tn_multiply(sums, n.weights[i])));
    }
    return n;
}

static tn_tensor *sent_back(tn_tensor *rows, Graph g) {
    return tn_unsorted_segment_sum(tn_gather(rows, g.targets, 0), g.sources, NODES);
}

static bool attempt_gradients(void *context) {
    const Network *n = context;
    tn_tensor *gradients[LAYERS];
    if (tn_gradients(n->tape, n->loss, gradients, LAYERS)) return false;
    stop_failing_allocations();
    for (int i = 0; i < LAYERS; i++) EXPECT_SAME(gradients[i], sent_back(n->weights[i], n->graph));
    return true;
}

LOOP_TEST(gradients_go_back_along_the_edges, 8) {
    static const tn_dtype dtypes[] = {TN_F32, TN_F64, TN_F16, TN_BF16};
    const Graph g = graph_of(_i % 2 ? TN_I32 : TN_I64, 5);
    Network n = network_of(dtypes[_i / 2], g);
    ck_assert(attempt_gradients(&n));
}

TEST(the_same_edges_may_join_other_numbers_of_nodes) {
    const Graph g = graph_of(TN_I64, 5);
    tn_tensor *x[] = {table(TN_F32, NODES + 9, 32), table(TN_F32, NODES, 32)};
    tn_tape *tape = tn_tape_begin(x, 2);
    tn_tensor *larger = total(tn_sparse_segment_sum(x[0], g.sources, g.targets, TARGETS));
    tn_tensor *loss =
        tn_add(larger, total(tn_sparse_segment_sum(x[1], g.sources, g.targets, TARGETS)));
    tn_tensor *gradients[2];
    EXPECT_OK(tn_gradients(tape, loss, gradients, 2));
    tn_tensor *ones = ONES(TN_F32, EDGES, 32);
    EXPECT_SAME(gradients[0], tn_unsorted_segment_sum(ones, g.sources, NODES + 9));
    EXPECT_SAME(gradients[1], tn_unsorted_segment_sum(ones, g.sources, NODES));
}

TEST(failed_allocations_leave_nothing_behind) {
    const Graph g = graph_of(TN_I32, 5);
    Network n = network_of(TN_F32, g);
    ck_assert_int_gt(fail_each_allocation(attempt_gradients, &n), 3);
}

/* A tape cannot see such a write, but it must not go out of bounds for it. */
LOOP_TEST(edges_spoilt_through_a_kept_pointer_are_refused, 6) {
    const Graph g = graph_of(TN_I64, 5);
    int64_t *spoilt = tn_mutable_data(_i / 2 ? g.targets : g.sources);
    Network n = network_of(TN_F32, g);
    spoilt[_i % 2 ? EDGES - 1 : 0] = (int64_t[]){NODES, TARGETS, -1}[_i / 2];
    tn_tensor *gradients[LAYERS];
    REFUSES(tn_gradients(n.tape, n.loss, gradients, LAYERS), TN_ERROR_RANGE, "is outside");
}
