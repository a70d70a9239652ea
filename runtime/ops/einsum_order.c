/* The order in which to contract terms: greedy while there are many, and then the cheapest, by
 * dynamic programming over subsets. */
#include <math.h>

#include "runtime/ops/einsum.h"

enum { MOST_EXACT = 8, SUBSETS = 1 << MOST_EXACT };

typedef struct {
    const int64_t *sizes;
    label_set result;
    int count; /* of the terms that remain */
    uint8_t names[MOST_TERMS];
    label_set labels[MOST_TERMS];
    uint8_t (*next_step)[2];
} planner;

static double elements_in(const planner *p, label_set labels) {
    double product = 1;
    for (; labels; labels &= labels - 1) product *= (double)p->sizes[__builtin_ctzll(labels)];
    return product;
}

/* A tensor with too many axes cannot be made, so any other order is better. */
static double cost_of_storing(const planner *p, label_set labels) {
    return __builtin_popcountll(labels) > TN_MAX_RANK ? 1e300 : elements_in(p, labels);
}

static void add_step(planner *p, uint8_t first, uint8_t second) {
    (*p->next_step)[0] = first;
    (*p->next_step++)[1] = second;
}

/* Takes the pair that saves the most memory, and one that shares no label only as a last resort. */
static void take_greedy_step(planner *p) {
    label_set once = p->result;
    label_set twice = 0;
    label_set thrice = 0;
    for (int i = 0; i < p->count; i++) {
        thrice |= twice & p->labels[i];
        twice |= once & p->labels[i];
        once |= p->labels[i];
    }
    struct {
        int first, second;
        label_set kept;
        bool shares;
        double growth;
    } best = {0, 1, 0, false, NAN};
    for (int i = 0; i < p->count; i++) {
        for (int j = i + 1; j < p->count; j++) {
            const label_set shared = p->labels[i] & p->labels[j];
            const label_set kept = (p->labels[i] ^ p->labels[j]) | (shared & thrice);
            const double growth = cost_of_storing(p, kept) - elements_in(p, p->labels[i]) -
                                  elements_in(p, p->labels[j]);
            if ((shared != 0) == best.shares ? growth >= best.growth : best.shares) continue;
            best = (__typeof__(best)){i, j, kept, shared != 0, growth};
        }
    }
    add_step(p, p->names[best.first], p->names[best.second]);
    p->labels[best.first] = best.kept;
    p->count--;
    p->labels[best.second] = p->labels[p->count];
    p->names[best.second] = p->names[p->count];
}

/* Returns the term that stands for the subset. */
static uint8_t add_steps(planner *p, const uint8_t *best_part, unsigned subset) {
    if (!(subset & (subset - 1))) return p->names[__builtin_ctz(subset)];
    const uint8_t first = add_steps(p, best_part, best_part[subset]);
    add_step(p, first, add_steps(p, best_part, subset ^ best_part[subset]));
    return first;
}

/* A contraction costs its multiplications, and the elements of its result. */
static void take_cheapest_steps(planner *p) {
    const unsigned all = (1U << p->count) - 1;
    label_set present[SUBSETS];
    label_set kept[SUBSETS];
    double cost[SUBSETS];
    uint8_t best_part[SUBSETS];
    present[0] = 0;
    for (unsigned subset = 1; subset <= all; subset++)
        present[subset] = present[subset & (subset - 1)] | p->labels[__builtin_ctz(subset)];
    for (unsigned subset = 1; subset <= all; subset++) {
        const unsigned lowest = subset & -subset;
        kept[subset] = present[subset] & (p->result | present[all ^ subset]);
        cost[subset] = subset == lowest ? 0 : NAN;
        for (unsigned part = (subset - 1) & subset; part; part = (part - 1) & subset) {
            if (!(part & lowest)) continue;
            const unsigned rest = subset ^ part;
            const double total = cost[part] + cost[rest] + elements_in(p, kept[part] | kept[rest]);
            if (total >= cost[subset]) continue;
            cost[subset] = total;
            best_part[subset] = (uint8_t)part;
        }
        if (subset != lowest) cost[subset] += cost_of_storing(p, kept[subset]);
    }
    add_steps(p, best_part, all);
}

void order_contractions(const contraction *c, uint8_t steps[][2]) {
    planner p = {c->sizes, labels_of(&c->result), c->count, .next_step = steps};
    for (int i = 0; i < c->count; i++) {
        p.names[i] = (uint8_t)i;
        p.labels[i] = labels_of(&c->terms[i]);
    }
    while (p.count > MOST_EXACT) take_greedy_step(&p);
    take_cheapest_steps(&p);
}
