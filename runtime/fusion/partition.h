/* One evaluation: the nodes that some results need, grouped into loop nests. */
#ifndef RUNTIME_FUSION_PARTITION_H
#define RUNTIME_FUSION_PARTITION_H

#include "runtime/fusion/graph.h"

/* What is stored, beside the nodes that `request` has marked. */
typedef enum {
    STORE_NO_MORE,
    STORE_READERS,  /* of what `last` writes, if they outlive it */
    STORE_FRONTIER, /* the ends of all chains that have not been evaluated */
    STORE_SURVIVORS /* whatever is held from outside the graph, with an id from `first_id` on */
} selection;

typedef struct {
    graph *graph;
    selection selection;
    uint64_t first_id;
    const char *name;       /* of the op that an error is charged to */
    node *last;             /* no newer node takes part, and no older write waits */
    node *queue;            /* a heap of nodes to visit, the newest on top */
    atomic_bool overflowed; /* in a partial sum, perhaps, of the latest pass */
    node *needed;           /* in the order of the program */
    struct nest *nests;     /* in the order of their last members */
    struct arena_chunk *chunks;
    char *free_space;
    size_t free_bytes;
} evaluation;

static inline evaluation new_evaluation(graph *g, selection which) {
    g->stamp++;
    return (evaluation){.graph = g, .selection = which};
}

/* Has a node run, and its result stored. */
void request(evaluation *e, node *n);

/* Fills in `needed` and `nests`. False after an error. */
bool partition(evaluation *e);

/* Partitions and runs. After an error it returns false, and the graph is lost. */
bool evaluate_nodes(evaluation *e);

/* Memory that lasts as long as the evaluation, or NULL after an error. */
void *plan_memory(evaluation *e, size_t bytes);

#endif
