/* Two calls can share a loop if one reads the other's result element for element. Any other use is
 * a barrier: a reduction's or a product's result, an operand of a product, or a view that
 * broadcasts, slices or transposes. Each node gets a level, which counts the barriers between it
 * and the end, and connected nodes of one level form a nest. So nests never depend on each other in
 * a cycle, and each step here visits a node once. */
#include "kernels/tuning.h"
#include "runtime/core/overlap.h"
#include "runtime/fusion/nest.h"

enum {
    /* In units of the op table's costs, doubled: loading or storing a whole operand costs 2. */
    ACCESS_COST = 2,
    /* A cheap result this many times as large as its operands is cheaper to compute than to load.
     */
    EXPANSION = 4,
    UNLIMITED = 1 << 30
};

/* Joins two skew heaps. */
static node *merge_heaps(node *a, node *b) {
    node *top = NULL;
    node **link = &top;
    while (a && b) {
        node *newer = a->position > b->position ? a : b;
        a = newer == a ? b : a;
        b = newer->plan.children[1];
        newer->plan.children[1] = newer->plan.children[0];
        *link = newer;
        link = &newer->plan.children[0];
    }
    *link = a ? a : b;
    return top;
}

/* Has the evaluation look at a node, after all newer ones. */
static void enqueue(evaluation *e, node *n) {
    if (n->plan.stamp == e->graph->stamp) return;
    n->plan = (node_plan){.stamp = e->graph->stamp};
    e->queue = merge_heaps(e->queue, n);
}

static void need(evaluation *e, node *n) {
    enqueue(e, n);
    n->plan.is_needed = true;
}

void request(evaluation *e, node *n) {
    need(e, n);
    n->plan.must_store = true;
    if (!e->last || n->position > e->last->position) e->last = n;
}

static const tn_shape *loop_shape(const node *n) {
    return &(n->kind == NODE_REDUCTION ? n->inputs[0] : n->result)->shape;
}

static bool same_but_for_ones(const tn_shape *a, const tn_shape *b) {
    for (int64_t i = 0, j = 0;; i++, j++) {
        while (i < a->rank && a->dims[i] == 1) i++;
        while (j < b->rank && b->dims[j] == 1) j++;
        if (i == a->rank || j == b->rank) return i == a->rank && j == b->rank;
        if (a->dims[i] != b->dims[j]) return false;
    }
}

/* Whether an operand is a pending result, element for element, so that the two can share a loop. */
static bool lines_up(const node *consumer, const tn_tensor *x) {
    const node *producer = producer_of(x);
    return producer && producer->kind == NODE_MAP && consumer->kind != NODE_OPAQUE &&
           x->contiguous && x->count == x->base->count &&
           same_but_for_ones(loop_shape(consumer), &x->base->shape) &&
           x->count == dims_product(loop_shape(consumer), 0, loop_shape(consumer)->rank);
}

static bool is_barrier(const node *consumer, const tn_tensor *x) {
    const graph *g = (const graph *)consumer->head.work;
    return consumer->plan.is_recomputed || !lines_up(consumer, x) ||
           (consumer->kind == NODE_REDUCTION && g->isolates_reductions);
}

/* From the end backwards */

/* Whether anything holds the result but nodes that this evaluation ends. It clears their tally. */
static bool outlives_evaluation(const node *n) {
    tn_tensor *x = n->result;
    size_t released = x->released;
    x->released = 0;
    for (tn_tensor *view = n->head.views; view; view = view->next_view) {
        released += view->released == view->references;
        view->released = 0;
    }
    return released < x->references;
}

static bool reads(const node *n, const tn_tensor *destination) {
    for (size_t i = 0; i < n->count; i++)
        if (n->inputs[i]->base == destination->base && may_overlap(n->inputs[i], destination))
            return true;
    return false;
}

static bool is_selected(const evaluation *e, const node *n, bool is_needed) {
    switch (e->selection) {
    case STORE_READERS: return reads(n, e->last->result);
    case STORE_FRONTIER: return !is_needed && !n->was_evaluated;
    case STORE_SURVIVORS: return n->result->id >= e->first_id;
    default: return false;
    }
}

static bool expands_cheaply(const node *n) {
    int64_t operands = 0;
    for (size_t i = 0; i < n->count; i++) operands += n->inputs[i]->count;
    return op_table[n->op].cost == 1 && operands <= n->result->count / EXPANSION;
}

/* All consumers have been seen, so the node's level is as late as they allow. */
static void pass_on_to_operands(evaluation *e, node *n) {
    node_plan *plan = &n->plan;
    plan->is_recomputed = n->kind == NODE_MAP && plan->uses > 1 && !plan->must_store &&
                          !plan->is_output && expands_cheaply(n);
    /* Nothing may depend on the nest of a write, which runs last. */
    if (n->kind == NODE_REDUCTION && e->selection == STORE_READERS && !plan->level) plan->level = 1;
    for (size_t i = 0; i < n->count; i++) {
        tn_tensor *x = n->inputs[i];
        node *producer = producer_of(x);
        if (!producer) continue;
        need(e, producer);
        const bool barrier = is_barrier(n, x);
        producer->plan.level = (int)most(producer->plan.level, plan->level + barrier);
        producer->plan.is_output |= barrier;
        producer->plan.uses++;
        producer->plan.direct_uses += x == x->base;
        x->released += plan->must_store || !plan->survives;
    }
}

/* Enqueues the older nodes that read what a write changes. The list of readers starts with the
 * newer ones, so for a write in the older half of the graph it is quicker to scan all older
 * nodes. */
static void enqueue_readers(evaluation *e, const node *write) {
    graph *g = e->graph;
    if (write->position - g->oldest->position < g->newest->position - write->position) {
        for (node *n = write->older; n; n = n->older)
            if (reads(n, write->result)) enqueue(e, n);
        return;
    }
    for (const reader *r = *readers_of(g, write->result); r; r = r->next)
        if (r->node->position < write->position && reads_storage(r, write->result))
            enqueue(e, r->node);
}

/* The nodes that the selection may store, beside those that are needed anyway. */
static void enqueue_candidates(evaluation *e) {
    graph *g = e->graph;
    if (e->selection == STORE_READERS) {
        enqueue_readers(e, e->last);
    } else if (e->selection == STORE_FRONTIER) {
        size_t left = g->unevaluated;
        for (node *n = e->last; left; n = n->older) {
            left -= !n->was_evaluated;
            if (!n->was_evaluated) enqueue(e, n);
        }
    } else if (e->selection == STORE_SURVIVORS) {
        for (node *n = e->last; n && n->result->id >= e->first_id; n = n->older) enqueue(e, n);
    }
}

static void find_needed(evaluation *e) {
    enqueue_candidates(e);
    while (e->queue) {
        node *n = e->queue;
        e->queue = merge_heaps(n->plan.children[0], n->plan.children[1]);
        const bool is_needed = n->plan.is_needed;
        const bool survives = n->kind != NODE_WRITE && (!is_needed || outlives_evaluation(n));
        const bool selected = survives && is_selected(e, n, is_needed);
        if (!is_needed && !selected) continue;
        n->plan.must_store |= selected;
        n->plan.survives = survives;
        pass_on_to_operands(e, n);
        n->plan.next = e->needed;
        e->needed = n;
    }
}

/* From the start forwards */

/* Whether a tape or other pending work holds the result, beside its handle. */
static bool is_wanted_later(const node *n) {
    size_t holders = (size_t)n->plan.direct_uses + !n->result->is_ended;
    for (const tn_tensor *view = n->head.views; view; view = view->next_view) holders++;
    return n->was_evaluated || n->result->references > holders;
}

/* A survivor that is computed on the way is stored if it will likely be needed again, and is
 * expensive to compute. A handle alone is no sign of that, since it lasts until its scope ends. */
static void choose_to_store(node *n) {
    node_plan *plan = &n->plan;
    plan->cost = 2 * op_table[n->op].cost;
    for (size_t i = 0; i < n->count; i++) {
        const tn_tensor *x = n->inputs[i];
        const node *producer = producer_of(x);
        if (producer && !producer->plan.must_store && !producer->plan.is_output)
            plan->cost = (int)least(plan->cost + producer->plan.cost, UNLIMITED / 2);
        else if (x->count > n->result->count / EXPANSION)
            plan->cost += ACCESS_COST;
    }
    if (!plan->survives || plan->is_recomputed) return;
    if (n->kind == NODE_MAP)
        plan->must_store |= plan->cost > tuned_fused_most_recomputed_cost && is_wanted_later(n);
    else
        plan->must_store |=
            n->result->count < tuned_fused_least_unstored_outputs || is_wanted_later(n);
}

/* The earliest level at which a node's operands exist. Levels count from the end, so that is the
 * least of theirs. */
static int earliest_level(const node *n) {
    int earliest = UNLIMITED;
    for (size_t i = 0; i < n->count; i++) {
        const node *producer = producer_of(n->inputs[i]);
        if (!producer) continue;
        earliest = (int)least(earliest, producer->plan.is_recomputed
                                            ? earliest_level(producer)
                                            : producer->plan.level - is_barrier(n, n->inputs[i]));
    }
    return earliest;
}

/* The producer of an operand, if the two could be members of one nest. */
static node *neighbour(const node *n, size_t operand) {
    node *producer = producer_of(n->inputs[operand]);
    return producer && !producer->plan.is_recomputed && !is_barrier(n, n->inputs[operand])
               ? producer
               : NULL;
}

/* A node moves up to its producer if it can, so that a second result or a sum on the side comes
 * from the same pass. */
static void hoist(node *n) {
    const int earliest = earliest_level(n);
    for (size_t i = 0; n->kind != NODE_WRITE && i < n->count; i++)
        if (neighbour(n, i) && neighbour(n, i)->plan.level == earliest) n->plan.level = earliest;
}

static node *root_of(node *n) {
    while (n->plan.parent) {
        if (n->plan.parent->plan.parent) n->plan.parent = n->plan.parent->plan.parent;
        n = n->plan.parent;
    }
    return n;
}

static void join_neighbours(node *n) {
    for (size_t i = 0; n->kind != NODE_REDUCTION && i < n->count; i++) {
        node *producer = neighbour(n, i);
        if (!producer || producer->plan.level != n->plan.level) continue;
        node *root = root_of(producer);
        if (root != n) root->plan.parent = n;
    }
}

/* The reductions of one nest share their axes. */
static nest *nest_to_join(const evaluation *e, node *n) {
    if (n->kind != NODE_REDUCTION) return root_of(n)->plan.nest;
    const node *producer = neighbour(n, 0);
    if (!producer || producer->plan.level != n->plan.level) return NULL;
    nest *loops = producer->plan.nest;
    return !loops->reduces || loops->reduced == nest_axes_of(e->graph->thread, n) ? loops : NULL;
}

static bool place_in_nest(evaluation *e, node *n) {
    nest *loops = nest_to_join(e, n);
    if (loops) {
        loops->last_member->plan.next_member = n;
        loops->is_alone = false;
    } else {
        loops = plan_memory(e, sizeof *loops);
        if (!loops) return false;
        *loops = (nest){.members = n, .is_alone = true};
        root_of(n)->plan.nest = loops;
    }
    loops->last_member = n;
    n->plan.nest = loops;
    if (n->kind == NODE_REDUCTION) {
        loops->reduces = true;
        loops->reduced = nest_axes_of(e->graph->thread, n);
    }
    n->plan.is_output |= n->plan.must_store || n->kind != NODE_MAP;
    for (size_t i = 0; i < n->count; i++) {
        node *producer = producer_of(n->inputs[i]);
        if (!producer) continue;
        if (producer->plan.is_recomputed)
            loops->is_alone = false;
        else if (producer->plan.nest != loops)
            producer->plan.is_output = true;
    }
    return true;
}

bool partition(evaluation *e) {
    find_needed(e);
    for (node *n = e->needed; n; n = n->plan.next) {
        choose_to_store(n);
        if (n->plan.is_recomputed) continue;
        hoist(n);
        join_neighbours(n);
    }
    for (node *n = e->needed; n; n = n->plan.next)
        if (!n->plan.is_recomputed && !place_in_nest(e, n)) return false;
    nest **link = &e->nests;
    for (node *n = e->needed; n; n = n->plan.next) {
        e->graph->unevaluated -= !n->was_evaluated;
        n->was_evaluated = true;
        nest *loops = n->plan.nest;
        if (!loops) continue;
        loops->has_survivor |= n->plan.survives && !n->plan.must_store;
        if (loops->last_member != n) continue;
        *link = loops;
        link = &loops->next;
    }
    return true;
}
