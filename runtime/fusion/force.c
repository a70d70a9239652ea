/* When pending work runs. Writes run in order, and before anything newer. Each first has the
 * results stored that outlive it and read what it changes, so no node ever sees a later write. */
#include "kernels/tuning.h"
#include "runtime/fusion/partition.h"

enum {
    MOST_NODES = 1 << 15,
    /* Pending work may keep so many tensors alive that eager calls would free, however large. */
    MOST_RETAINED_TENSORS = 4
};

static bool store_one(graph *g, node *n) {
    evaluation e = new_evaluation(g, STORE_NO_MORE);
    request(&e, n);
    return evaluate_nodes(&e);
}

bool run_writes(graph *g) {
    node *write = g->oldest;
    while (g->writes) {
        while (write->kind != NODE_WRITE) write = write->newer;
        node *next = g->writes > 1 ? write->newer : NULL;
        while (next && next->kind != NODE_WRITE) next = next->newer;
        node *destination = producer_of(write->result);
        if (destination && !store_one(g, destination)) return false;
        evaluation e = new_evaluation(g, STORE_READERS);
        request(&e, write);
        if (!evaluate_nodes(&e)) return false;
        write = next;
    }
    return true;
}

/* A loose end is a product or a reduction of stored operands that is only held for later, as a
 * sweep holds the gradient of a weight. No waiting call reads it, so it has nothing to fuse
 * with. */
static bool is_loose_end(graph *g, const node *n) {
    if ((n->kind != NODE_OPAQUE && n->kind != NODE_REDUCTION) || !n->result->is_ended) return false;
    for (const reader *r = *readers_of(g, n->result); r; r = r->next)
        if (reads_storage(r, n->result)) return false;
    return has_stored_operands(n);
}

/* Runs the loose ends that have come since the last forcing, while their operands are in cache.
 * Those can then be freed. */
static bool run_loose_ends(graph *g) {
    const uint64_t first = g->unseen_position;
    g->unseen_position = g->next_position;
    for (node *n = g->newest, *older = NULL; n && n->position >= first; n = older) {
        older = n->older;
        if (is_loose_end(g, n) && !store_one(g, n)) return false;
    }
    return true;
}

bool force_tensors(thread_state *thread, tn_tensor *const *tensors, size_t count) {
    graph *g = graph_of(thread);
    if (g->is_running) {
        /* An op that runs now sees its operands as they were at its call. */
        for (size_t i = 0; i < count; i++)
            if (producer_of(tensors[i]))
                return !fail("scope_begin_fused", TN_ERROR_STATE,
                             "a callback cannot read a tensor while fused work runs");
        return true;
    }
    if (!run_writes(g)) return false;
    evaluation e = new_evaluation(g, STORE_NO_MORE);
    for (size_t i = 0; i < count; i++)
        if (producer_of(tensors[i])) request(&e, producer_of(tensors[i]));
    return evaluate_nodes(&e) && run_loose_ends(g);
}

/* Only direct readers need care. One that reads little, such as a bias, gets a copy of it. */
void protect_readers(thread_state *thread, const tn_tensor *x) {
    graph *g = graph_of(thread);
    if (g->is_running || !is_given(x)) return;
    const reader *r = *readers_of(g, x);
    while (r && !reads_storage(r, x)) r = r->next;
    if (!r || !run_writes(g)) return;
    evaluation e = new_evaluation(g, STORE_NO_MORE);
    for (const reader *next = NULL, *each = *readers_of(g, x); each; each = next) {
        node *n = each->node;
        next = each->next;
        if (!reads_storage(each, x)) continue;
        if (!is_worth_a_snapshot(n->inputs[operand_of(each)], n->result->count)) {
            request(&e, n);
        } else if (!take_snapshot(g, n, operand_of(each))) {
            lose_graph(g);
            return;
        }
    }
    (void)evaluate_nodes(&e);
}

static bool store_survivors(graph *g, uint64_t first_id, node *last) {
    evaluation e = new_evaluation(g, STORE_SURVIVORS);
    e.first_id = first_id;
    e.last = last;
    return evaluate_nodes(&e);
}

void finish_fusing(thread_state *thread, uint64_t first_id) {
    graph *g = graph_of(thread);
    if (g->is_running) return;
    if (run_writes(g)) (void)store_survivors(g, first_id, g->newest);
    close_graph(g);
}

bool keep_bounded(graph *g, size_t bytes) {
    const size_t retained = g->head.retained_bytes;
    if (LIKELY(g->unevaluated < tuned_fused_most_waiting && g->count < MOST_NODES &&
               (retained < tuned_fused_retained_bytes || retained / MOST_RETAINED_TENSORS < bytes)))
        return true;
    g->head.retained_bytes = 0;
    if (!run_writes(g)) return false;
    evaluation e = new_evaluation(g, STORE_FRONTIER);
    e.last = g->newest;
    if (!evaluate_nodes(&e)) return false;
    if (g->count < MOST_NODES / 2) return true;
    node *last = g->oldest;
    for (int i = 0; i < MOST_NODES / 4; i++) last = last->newer;
    return store_survivors(g, 0, last);
}
