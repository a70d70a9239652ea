/* Sparse segment ops over one graph share the sorting that their gradients need. */
#include <stdio.h>

#include "test/harness/harness.h"

enum { NODES = 37, TARGETS = 41, EDGES = 300, LAYERS = 3, TRACE_EVENTS = 2000 };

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
    Graph graphs[LAYERS];
    tn_tensor *x[LAYERS], *weights[LAYERS];
    tn_tape *tape;
    tn_tensor *loss;
} Network;

static Network network_of(tn_dtype dtype, Graph first, Graph second, Graph third) {
    static const int64_t widths[LAYERS] = {64, 5, 300};
    Network n = {.graphs = {first, second, third}, .loss = SCALAR(dtype, 0)};
    for (int i = 0; i < LAYERS; i++) {
        n.x[i] = table(dtype, NODES, widths[i]);
        n.weights[i] = table(dtype, TARGETS, widths[i]);
    }
    n.tape = tn_tape_begin(n.x, LAYERS);
    for (int i = 0; i < LAYERS; i++) {
        const Graph g = n.graphs[i];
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
    for (int i = 0; i < LAYERS; i++)
        EXPECT_SAME(gradients[i], sent_back(n->weights[i], n->graphs[i]));
    return true;
}

static int occurrences(const char *text, const char *word) {
    int count = 0;
    for (; (text = strstr(text, word)); text++) count++;
    return count;
}

/* Stops the profile, which saw routes grouped this often, and this many sums over groups. */
static void expect_sharing(int groupings, int sums) {
    tn_profile *profile = tn_profile_stop();
    char *trace = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&trace, &size);
    EXPECT_OK(tn_profile_write_trace(stream, profile));
    ck_assert_int_eq(fclose(stream), 0);
    ck_assert_int_eq(occurrences(trace, "group_routes"), groupings);
    ck_assert_int_eq(occurrences(trace, "grouped_sum"), sums);
    free(trace);
    tn_profile_free(profile);
}

static void expect_right_gradients(Network *n, int groupings, int sums) {
    EXPECT_OK(tn_profile_start(TRACE_EVENTS));
    ck_assert(attempt_gradients(n));
    expect_sharing(groupings, sums);
}

LOOP_TEST(layers_over_one_graph_sort_it_once, 8) {
    static const tn_dtype dtypes[] = {TN_F32, TN_F64, TN_F16, TN_BF16};
    const Graph g = graph_of(_i % 2 ? TN_I32 : TN_I64, 5);
    Network n = network_of(dtypes[_i / 2], g, g, g);
    expect_right_gradients(&n, 1, LAYERS);
    expect_right_gradients(&n, 1, LAYERS); /* nothing stays on the tape */
}

TEST(other_graphs_are_not_mistaken_for_it) {
    const Graph g = graph_of(TN_I64, 5);
    const Graph other_sources = {graph_of(TN_I64, 11).sources, g.targets};
    const Graph other_targets = {g.sources, tn_add(g.targets, tn_int(1))};
    Network apart = network_of(TN_F32, other_sources, other_targets, g);
    expect_right_gradients(&apart, 0, 0);
    Network around = network_of(TN_F32, g, other_sources, g);
    expect_right_gradients(&around, 1, 2);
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

TEST(groups_serve_only_the_count_that_their_ids_were_checked_against) {
    const Graph g = graph_of(TN_I64, 5);
    tn_tensor *x = table(TN_F32, NODES, 32);
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *fewer = total(tn_sparse_segment_sum(x, g.sources, g.targets, TARGETS));
    tn_tensor *more = total(tn_sparse_segment_sum(x, g.sources, g.targets, TARGETS + 9));
    EXPECT_OK(tn_profile_start(TRACE_EVENTS));
    ck_assert_ptr_nonnull(gradient_of(tape, tn_add(fewer, more)));
    expect_sharing(0, 0);
}

/* A sum, a mean and a sum again. An unused call and `gap` other records follow each. */
static const struct {
    int64_t widths[LAYERS], nodes;
    int gap, groupings, sums;
} sharing_cases[] = {
    {{64, 64, 64}, NODES, 0, 1, 3},
    {{8, 8, 64}, NODES, 0, 1, 3},
    {{8, 8, 8}, NODES, 0, 0, 0},
    {{3, 64, 64}, NODES, 0, 1, 2},
    {{64, 64, 3}, NODES, 0, 1, 2},
    {{64, 64, 64}, EDGES / 2, 0, 1, 3},
    {{64, 64, 64}, EDGES / 2 + 1, 0, 0, 0},
    {{64, 64, 64}, NODES, 100, 1, 3},
    {{64, 64, 64}, NODES, 200, 0, 0},
};

LOOP_TEST(edges_are_sorted_once_where_that_pays, COUNT_OF(sharing_cases)) {
    const Graph g = graph_of(TN_I64, 5);
    tn_tensor *x[LAYERS], *gradients[LAYERS], *loss = SCALAR(TN_F32, 0);
    for (int i = 0; i < LAYERS; i++)
        x[i] = table(TN_F32, sharing_cases[_i].nodes, sharing_cases[_i].widths[i]);
    tn_tape *tape = tn_tape_begin(x, LAYERS);
    for (int i = 0; i < LAYERS; i++) {
        tn_tensor *layer = (i == 1 ? tn_sparse_segment_mean
                                   : tn_sparse_segment_sum)(x[i], g.sources, g.targets, TARGETS);
        loss = tn_add(loss, total(layer));
        tn_sparse_segment_sum(x[i], g.sources, g.targets, TARGETS);
        for (int k = 0; k < sharing_cases[_i].gap; k++) tn_negate(loss);
    }
    EXPECT_OK(tn_profile_start(TRACE_EVENTS));
    EXPECT_OK(tn_gradients(tape, loss, gradients, LAYERS));
    expect_sharing(sharing_cases[_i].groupings, sharing_cases[_i].sums);
    for (int i = 0; i < LAYERS; i += 2) {
        tn_tensor *ones = ONES(TN_F32, EDGES, sharing_cases[_i].widths[i]);
        EXPECT_SAME(gradients[i],
                    tn_unsorted_segment_sum(ones, g.sources, sharing_cases[_i].nodes));
    }
}

TEST(failed_allocations_leave_no_groups_behind) {
    const Graph g = graph_of(TN_I32, 5);
    Network n = network_of(TN_F32, g, g, g);
    ck_assert_int_gt(fail_each_allocation(attempt_gradients, &n), 3);
}

/* Two means in a row, with a square between them. An unused one lies before. */
static tn_tensor *two_means(tn_tensor *x, Graph first, Graph second) {
    tn_sparse_segment_mean(x, first.sources, first.targets, TARGETS);
    tn_tensor *hidden = tn_square(tn_sparse_segment_mean(x, first.sources, first.targets, TARGETS));
    return total(
        tn_square(tn_sparse_segment_mean(hidden, second.sources, second.targets, TARGETS)));
}

static tn_tensor *second_gradient(tn_tensor *x, Graph first, Graph second) {
    tn_tape *outer = tn_tape_begin(&x, 1), *inner = tn_tape_begin(&x, 1);
    return gradient_of(outer, tn_square(gradient_of(inner, two_means(x, first, second))));
}

TEST(sharing_holds_for_means_and_to_second_order) {
    const Graph g = graph_of(TN_I64, 5);
    tn_tensor *x = table(TN_F64, TARGETS, 20);
    Array shared = array_of(second_gradient(x, g, g));
    Array apart = array_of(second_gradient(x, g, graph_of(TN_I64, 5)));
    for (int64_t i = 0; i < shared.count; i++)
        ck_assert_ldouble_eq_tol(creall(shared.at[i]), creall(apart.at[i]), 1e-9);
}

/* A tape cannot see such a write, but it must not go out of bounds for it. */
LOOP_TEST(edges_spoilt_through_a_kept_pointer_are_refused, 6) {
    const Graph g = graph_of(TN_I64, 5);
    int64_t *spoilt = tn_mutable_data(_i / 2 ? g.targets : g.sources);
    Network n = network_of(TN_F32, g, g, g);
    spoilt[_i % 2 ? EDGES - 1 : 0] = (int64_t[]){NODES, TARGETS, -1}[_i / 2];
    tn_tensor *gradients[LAYERS];
    REFUSES(tn_gradients(n.tape, n.loss, gradients, LAYERS), TN_ERROR_RANGE, "out of range");
}
