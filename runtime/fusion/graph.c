#include "runtime/fusion/graph.h"

#include <string.h>

#include "runtime/core/observer.h"
#include "runtime/engines/move.h"

graph *open_graph(thread_state *thread, const char *function) {
    if (thread->pending) return graph_of(thread);
    graph *g = memory_allocate(thread, sizeof *g + READER_LISTS * sizeof(reader *), function);
    if (!g) return NULL;
    *g = (graph){.head.deferrer = &fusion, .thread = thread, .list_count = FEW_READER_LISTS};
    for (size_t i = 0; i < FEW_READER_LISTS; i++) g->readers[i] = NULL;
    thread->pending = &g->head;
    return g;
}

void close_graph(graph *g) {
    if (g->count || g->is_running || g->is_dropping) return;
    g->thread->pending = NULL;
    memory_free(g->thread, g);
}

/* Takes over a reference to `x`. */
static void link_operand(graph *g, node *n, size_t operand, tn_tensor *x) {
    reader **list = readers_of(g, x);
    reader *own = &n->readers[operand];
    *own = (reader){n, *list, list};
    if (own->next) own->next->link = &own->next;
    *list = own;
    n->inputs[operand] = x;
}

static void unlink_operand(const node *n, size_t operand) {
    const reader *own = &n->readers[operand];
    *own->link = own->next;
    if (own->next) own->next->link = own->link;
}

static void use_all_lists(graph *g) {
    g->list_count = READER_LISTS;
    memset(g->readers, 0, READER_LISTS * sizeof(reader *));
    for (node *n = g->oldest; n; n = n->newer)
        for (size_t i = 0; i < n->count; i++) link_operand(g, n, i, n->inputs[i]);
}

node *add_node(graph *g, op_id id, node_kind kind, const op_call *call, tn_tensor *result) {
    const size_t attribute_bytes = op_table[id].form->attribute_bytes;
    node *n = memory_allocate(g->thread, sizeof *n + attribute_bytes, call->name);
    if (!n) return NULL;
    if (g->count == g->list_count && g->count < READER_LISTS) use_all_lists(g);
    n->head = (pending_call){.work = &g->head};
    n->older = g->newest;
    n->newer = NULL;
    n->position = g->next_position++;
    n->op = id;
    n->kind = kind;
    n->dtype = call->dtype;
    n->name = call->name;
    n->was_evaluated = false;
    n->result = result;
    n->count = call->count;
    n->plan.stamp = 0;
    if (attribute_bytes) memcpy(n->attributes, call->attributes, attribute_bytes);
    for (size_t i = 0; i < n->count; i++) {
        link_operand(g, n, i, tensor_retain(call->inputs[i]));
        n->versions[i] = storage_version(call->inputs[i]);
    }
    *(g->newest ? &g->newest->newer : &g->oldest) = n;
    g->newest = n;
    g->count++;
    g->unevaluated++;
    storage *own = &result->base->storage;
    own->waits = true;
    if (kind == NODE_WRITE) {
        tensor_retain(result);
        own->waiting_writes++;
        g->writes++;
    } else {
        own->call = &n->head;
        result->data = NULL;
    }
    return n;
}

bool take_snapshot(graph *g, node *n, size_t operand) {
    tn_tensor *x = n->inputs[operand];
    tn_tensor *copy = copy_as(g->thread, x, x->dtype, n->name);
    if (!copy) return false;
    unlink_operand(n, operand);
    link_operand(g, n, operand, copy);
    tensor_drop(g->thread, x);
    return true;
}

/* Takes the node out of the graph, and out of its result. It keeps its references. */
static void detach(graph *g, node *n) {
    *(n->older ? &n->older->newer : &g->oldest) = n->newer;
    *(n->newer ? &n->newer->older : &g->newest) = n->older;
    for (size_t i = 0; i < n->count; i++) unlink_operand(n, i);
    g->count--;
    g->unevaluated -= !n->was_evaluated;
    storage *own = &n->result->base->storage;
    if (n->kind == NODE_WRITE) {
        own->waiting_writes--;
        g->writes--;
    } else {
        own->call = NULL;
    }
    own->waits = own->call || own->waiting_writes || own->is_lost;
    n->newer = g->dying;
    g->dying = n;
}

/* Dropping an operand may abandon its node in turn. That only lengthens the list, so a long chain
 * takes no stack. */
static void free_detached(graph *g) {
    if (g->is_dropping) return;
    g->is_dropping = true;
    while (g->dying) {
        node *n = g->dying;
        g->dying = n->newer;
        for (size_t i = 0; i < n->count; i++) tensor_drop(g->thread, n->inputs[i]);
        if (n->kind == NODE_WRITE) tensor_drop(g->thread, n->result);
        memory_free(g->thread, n);
    }
    g->is_dropping = false;
}

void abandon_node(thread_state *thread, pending_call *call) {
    (void)thread;
    graph *g = (graph *)call->work;
    detach(g, (node *)call);
    free_detached(g);
}

void retire_node(graph *g, node *n, tn_tensor *elements) {
    if (elements) {
        n->result->storage.elements = elements;
        n->result->data = elements->data;
        for (tn_tensor *view = n->head.views; view; view = view->next_view)
            view->data = element_at(elements, view->offset);
    }
    detach(g, n);
    free_detached(g);
}

void lose_graph(graph *g) {
    while (g->newest) {
        if (g->newest->kind != NODE_WRITE) g->newest->result->storage.is_lost = true;
        detach(g, g->newest);
    }
    free_detached(g);
}
