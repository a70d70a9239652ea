/* Mixed derivatives commute, so the slope of the vectors' gradient along a direction of the values
 * is the vectors' gradient of the objective's slope. Each derivative takes a copy of the subgraph.
 */
#include "autodiff/curvature.h"

/* In a custom op's backward callback, the seed is a gradient from calls on another tape. */
static bool is_seed_at_cut(const subgraph *g) {
    const observer *watcher = g->tape->thread->observers;
    while (watcher && (watcher == &g->tape->observer || !((const tape *)watcher)->sweep.target))
        watcher = watcher->next;
    return watcher && g->target->follows;
}

bool has_objective(const subgraph *g, objective kind) {
    if (kind != PROBE_OF_CUTS) return kind == TARGET || g->has_side_inputs;
    const kept_gradient *kept = g->tape->sweep.kept;
    while (kept && !is_at_cut(kept)) kept = kept->next;
    return kept || is_seed_at_cut(g);
}

/* With `rng`, a random gradient takes the place of the given one. */
static tn_tensor *add_term(tn_tensor *total, tn_tensor *x, tn_tensor *gradient, tn_rng *rng) {
    gradient = rng ? random_direction(rng, x->dtype, x->shape) : gradient;
    return tn_add(total, real_inner_product(x, gradient));
}

/* A scalar that has the target's gradients within the subgraph, or with `rng`, random ones. */
static tn_tensor *sum_over_ends(const subgraph *g, tn_tensor *seed, tn_rng *rng) {
    tn_tensor *total = tn_zeros(TN_F64, TN_SCALAR);
    if (rng ? is_seed_at_cut(g) : g->target->follows)
        total = add_term(total, g->tape->sweep.target, seed, rng);
    for (const kept_gradient *kept = g->tape->sweep.kept; kept; kept = kept->next)
        if (is_at_cut(kept)) total = add_term(total, kept->operand->saved, kept->gradient, rng);
    return total;
}

/* The gradient of `y` in a copy's one source. Ends the copy. */
static tn_tensor *last_gradient(tn_tape *copy, tn_tensor *y) {
    tn_tensor *gradient = NULL;
    tn_gradients(copy, y, &gradient, 1);
    tn_tape_end(copy);
    return tn_to_dense(gradient);
}

static tn_tensor *slope_of(const subgraph *g, objective kind, tn_tensor *seed, tn_tensor *direction,
                           int order) {
    tn_rng rng = tn_rng_from_seed(0);
    if (!order && kind != PROBE_OF_SIDE_INPUTS)
        return sum_over_ends(g, seed, kind == TARGET ? NULL : &rng);
    tn_tape *copy = order ? copy_from_values(g) : copy_from_side_inputs(g);
    if (!copy) return NULL;
    if (!order) return last_gradient(copy, sum_over_ends(g, seed, NULL));
    return real_inner_product(last_gradient(copy, slope_of(g, kind, seed, direction, order - 1)),
                              direction);
}

bool find_slopes(const subgraph *g, objective kind, tn_tensor *direction, int order,
                 tn_tensor *slopes[MAX_RESULTS]) {
    const size_t count = op_table[g->factorization->op].form->result_count - 1;
    /* The seed may be a tensor of the subgraph, which the copies would follow. */
    tn_tensor *seed = alias(g->tape->sweep.seed);
    tn_tape *copy = seed ? copy_from_vectors(g) : NULL;
    bool done =
        copy && !tn_gradients(copy, slope_of(g, kind, seed, direction, order), slopes, count);
    tn_tape_end(copy);
    for (size_t i = 0; done && i < count; i++) done = (slopes[i] = tn_to_dense(slopes[i]));
    return done;
}

int count_outer_tapes(const backward *b) {
    int count = 0;
    for (const observer *watcher = current_thread()->observers; watcher; watcher = watcher->next)
        count += !watcher->paused && find_record((const tape *)watcher, b->result->id);
    return count;
}
