/* The calls and writes that wait on a thread, in the order of the program. A node holds references
 * to its operands, and lives as long as its result does, so what nobody needs goes by itself. */
#ifndef RUNTIME_FUSION_GRAPH_H
#define RUNTIME_FUSION_GRAPH_H

#include "runtime/fusion/fusion.h"

/* An opaque call, such as a product, reads and writes whole tensors by its own means. */
typedef enum { NODE_MAP, NODE_WRITE, NODE_REDUCTION, NODE_OPAQUE } node_kind;

/* What partition.c finds out about a node, in one evaluation. */
typedef struct {
    uint64_t stamp; /* that of the evaluation; the rest is stale under another */
    bool is_needed;
    bool must_store;    /* as a tensor */
    bool survives;      /* something will still hold it afterwards */
    bool is_output;     /* of its nest: it is stored, or another nest reads it */
    bool is_recomputed; /* by each nest that uses it */
    int level, uses, direct_uses, cost;
    struct node *children[2]; /* in the heap of those that wait for a visit */
    struct node *next;        /* among the needed nodes */
    struct node *parent;      /* in a union-find forest */
    struct node *next_member; /* of its nest */
    struct nest *nest;
    struct port *output;
    const struct nest *lowered_in; /* whose `value` it is */
    int value;
} node_plan;

/* An operand of a node, in the list of those whose storage has the same hash. */
typedef struct reader {
    struct node *node;
    struct reader *next, **link;
} reader;

typedef struct node {
    pending_call head;
    struct node *older, *newer;
    uint64_t position; /* in the program */
    op_id op;
    node_kind kind;
    tn_dtype dtype; /* of the value operands */
    const char *name;
    bool was_evaluated;                /* on the way to another, without being stored */
    uint64_t versions[MAP_MAX_INPUTS]; /* of its operands, at the call */
    tn_tensor *result;                 /* a write holds a reference to its destination here */
    size_t count;
    tn_tensor *inputs[MAP_MAX_INPUTS];
    reader readers[MAP_MAX_INPUTS];
    node_plan plan;
    _Alignas(8) char attributes[];
} node;

/* A small graph uses few lists, since clearing them all would show. */
enum { FEW_READER_LISTS = 32, READER_LISTS = 1024 };

typedef struct {
    pending_work head;
    thread_state *thread;
    node *oldest, *newest;
    size_t count, unevaluated, writes;
    uint64_t stamp, next_position;
    uint64_t unseen_position; /* of the first node that has come since the last forcing */
    bool is_running, is_dropping;
    bool isolates_reductions; /* each runs alone, on stored terms */
    node *dying;
    size_t list_count;
    reader *readers[]; /* the newest first */
} graph;

static inline graph *graph_of(const thread_state *thread) { return (graph *)thread->pending; }

/* The node that is to compute the storage of `x`, or NULL. */
static inline node *producer_of(const tn_tensor *x) { return (node *)x->base->storage.call; }

static inline bool has_stored_operands(const node *n) {
    for (size_t i = 0; i < n->count; i++)
        if (producer_of(n->inputs[i])) return false;
    return true;
}

static inline op_call call_of(thread_state *thread, const node *n) {
    const op_row *op = &op_table[n->op];
    return (op_call){thread,    op,       n->name,
                     n->inputs, n->count, op->form->attribute_bytes ? n->attributes : NULL,
                     n->dtype};
}

/* The thread's graph, made if need be; NULL after an error. */
graph *open_graph(thread_state *thread, const char *function);

/* Frees the graph if it is empty. */
void close_graph(graph *g);

/* Appends a node for the call, with a pending `result` or a write's destination. NULL after an
 * error. */
node *add_node(graph *g, op_id id, node_kind kind, const op_call *call, tn_tensor *result);

/* The list that has every reader of the storage of `x`, among others. */
static inline reader **readers_of(graph *g, const tn_tensor *x) {
    return &g->readers[x->base->id & (g->list_count - 1)];
}

static inline size_t operand_of(const reader *r) { return (size_t)(r - r->node->readers); }

static inline bool reads_storage(const reader *r, const tn_tensor *x) {
    return r->node->inputs[operand_of(r)]->base == x->base;
}

/* Gives the node's result the elements of `elements`, takes that reference, and frees the node. A
 * write has none. */
void retire_node(graph *g, node *n, tn_tensor *elements);

/* After a failure: drops every waiting write, and leaves every pending tensor lost. */
void lose_graph(graph *g);

/* The hooks of `fusion` that force.c and graph.c provide; deferral.h describes them. */
void abandon_node(thread_state *thread, pending_call *call);
bool force_tensors(thread_state *thread, tn_tensor *const *tensors, size_t count);
void protect_readers(thread_state *thread, const tn_tensor *x);
void finish_fusing(thread_state *thread, uint64_t first_id);

/* Runs all writes. False after an error, as below. */
bool run_writes(graph *g);

/* Runs work if too much is waiting. `bytes` are those of the latest result. */
bool keep_bounded(graph *g, size_t bytes);

/* Whether a copy of an operand costs little beside the call that reads it. */
static inline bool is_worth_a_snapshot(const tn_tensor *operand, int64_t result_count) {
    return operand->count <= most(result_count / 8, 64);
}

/* Replaces a ready operand by a copy, which no write can reach. False after an error. */
bool take_snapshot(graph *g, node *n, size_t operand);

#endif
