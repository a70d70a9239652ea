/* Runs an evaluation. Nests go depth first, from the results in the order of the program, and each
 * buffer is freed at its last use. A nest joins the pass of those just before it if it reads their
 * results block by block. */
#include <stdio.h>
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/core/overlap.h"
#include "runtime/fusion/pass.h"

enum { CHUNK_BYTES = 30 << 10, LEAST_CUT_AXIS = 8 };

typedef struct arena_chunk {
    _Alignas(16) struct arena_chunk *next;
} arena_chunk;

void *plan_memory(evaluation *e, size_t bytes) {
    bytes = (size_t)round_up((int64_t)bytes, 16);
    if (bytes > e->free_bytes || !e->chunks) {
        const size_t room = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
        arena_chunk *fresh = memory_allocate(e->graph->thread, sizeof *fresh + room, e->name);
        if (!fresh) return NULL;
        fresh->next = e->chunks;
        e->chunks = fresh;
        e->free_space = (char *)(fresh + 1);
        e->free_bytes = room;
    }
    e->free_space += bytes;
    e->free_bytes -= bytes;
    return e->free_space - bytes;
}

static bool is_opaque(const nest *loops) { return loops->members->kind == NODE_OPAQUE; }
static bool is_write(const nest *loops) { return loops->last_member->kind == NODE_WRITE; }

/* The order */

/* The axes along which a block of `loops` reads just the same block of its source. It notes how the
 * axes of the two correspond. */
static axis_set aligned_axes(const nest *loops, port *in) {
    const nest *source = in->source;
    const port *out = in->output;
    if (is_opaque(loops) || is_opaque(source) || in->tensor->offset) return 0;
    axis_set aligned = 0;
    for (int axis = 0; axis < loops->rank; axis++) {
        int own = source->rank - 1;
        while (own >= 0 &&
               (out->strides[own] != in->strides[axis] || source->dims[own] != loops->dims[axis]))
            own--;
        if (in->strides[axis] && own < 0) return 0;
        in->written_axes[axis] = (int8_t)(in->strides[axis] ? own : NONE);
        if (in->written_axes[axis] == axis && loops->dims[axis] >= LEAST_CUT_AXIS)
            aligned |= (axis_set)1 << axis;
    }
    return aligned;
}

static void link_ports(nest *loops) {
    for (port *in = loops->ports; in < loops->ports + loops->port_count; in++) {
        if (!in->source) continue;
        in->output = producer_of(in->tensor)->plan.output;
        in->output->readers++;
        in->source->has_reader = true;
        in->aligned = aligned_axes(loops, in);
    }
}

/* Sources that could share a pass with the nest come last, so that nothing stands between them. */
static int priority_of(const nest *loops, const port *in) {
    if (!is_opaque(in->source)) return in->aligned != 0;
    return !is_opaque(loops) && can_follow_product(in->source, loops) ? 2 : 0;
}

static nest **schedule(nest *loops, nest **link) {
    if (loops->is_scheduled) return link;
    loops->is_scheduled = true;
    for (int turn = 0; turn < 3; turn++)
        for (const port *in = loops->ports; in < loops->ports + loops->port_count; in++)
            if (in->source && !in->source->is_scheduled && priority_of(loops, in) == turn)
                link = schedule(in->source, link);
    *link = loops;
    return &loops->next_to_run;
}

/* Passes */

/* The axes that would remain to the pass with one more nest: none if that reads nothing of it. */
static axis_set axes_with(const pass *p, const nest *loops) {
    axis_set axes = p->axes & cuttable_axes(loops);
    bool reads_pass = false;
    for (const port *in = loops->ports; in < loops->ports + loops->port_count; in++) {
        if (!in->source || !in->source->is_in_pass) continue;
        axes &= in->aligned;
        reads_pass = true;
    }
    return reads_pass && !is_write(loops) && !p->evaluation->graph->isolates_reductions ? axes : 0;
}

static void gather_pass(pass *p) {
    nest *first = p->first;
    p->end = first->next_to_run;
    if (is_opaque(first)) {
        if (p->end && can_follow_product(first, p->end)) p->end = p->end->next_to_run;
        return;
    }
    p->axes = cuttable_axes(first);
    first->is_in_pass = true;
    int64_t largest = first->count;
    int64_t total = first->count;
    for (; p->end && axes_with(p, p->end); p->end = p->end->next_to_run) {
        p->axes = axes_with(p, p->end);
        p->end->is_in_pass = true;
        largest = most(largest, p->end->count);
        total += p->end->count;
    }
    const bool gains = total - largest >= (int64_t)least_fused_elements;
    for (nest *loops = first; loops != p->end; loops = loops->next_to_run)
        for (port *in = loops->ports; gains && in < loops->ports + loops->port_count; in++)
            if (in->source && in->source->is_in_pass) in->written_by = in->output;
    for (nest *loops = first; loops != p->end; loops = loops->next_to_run)
        loops->is_in_pass = false;
    if (!gains) p->end = first->next_to_run;
}

/* An output that only its own pass reads needs no tensor. */
static void find_block_buffers(const pass *p) {
    for (const nest *loops = p->first; loops != p->end; loops = loops->next_to_run) {
        for (const port *in = loops->ports; in < loops->ports + loops->port_count; in++) {
            if (in->source && --in->output->readers == 0 && in->written_by)
                in->output->is_block_buffer = !in->output->node->plan.must_store;
        }
    }
}

static bool reads_destination_elsewhere(const node *write) {
    const tn_tensor *source = write->inputs[write->count - 1];
    return may_overlap(source, write->result);
}

static bool run_into(thread_state *thread, const node *n, tn_tensor *elements) {
    const op_call call = call_of(thread, n);
    tn_tensor shaped = *n->result;
    shaped.data = elements->data;
    shaped.base = elements;
    return call.op->form->run(&call, &shaped) == TN_OK;
}

/* One call gains nothing from a nest, and its own engine knows more about its layouts. */
static bool run_alone(pass *p) {
    thread_state *thread = p->evaluation->graph->thread;
    const node *n = p->first->members;
    const op_call call = call_of(thread, n);
    if (n->kind == NODE_WRITE) return call.op->form->run(&call, n->result) == TN_OK;
    return place_outputs(p, p->first) && run_into(thread, n, n->plan.output->elements);
}

/* For a single call on stored operands, planning costs more than it saves. The exception is a large
 * elementwise call, which a plan may let reuse an operand's storage. */
static bool needs_no_plan(const evaluation *e) {
    const graph *g = e->graph;
    const node *n = e->last;
    const bool is_only_request = e->selection == STORE_NO_MORE && !n->plan.children[0] &&
                                 !n->plan.children[1] && has_stored_operands(n);
    return (is_only_request || (g->count == 1 && n->result->id >= e->first_id)) && !g->writes &&
           !g->thread->profile &&
           (n->kind != NODE_MAP || tensor_bytes(n->result) <= (size_t)tuned_l2_bytes);
}

static bool run_only_call(graph *g, node *n) {
    tn_tensor *elements = tensor_new(g->thread, n->result->dtype, &n->result->shape, n->name);
    const bool done = elements && run_into(g->thread, n, elements);
    if (done)
        retire_node(g, n, elements);
    else
        tensor_drop(g->thread, elements);
    return done;
}

static void report_pass(const pass *p, bool is_alone) {
    const thread_state *thread = p->evaluation->graph->thread;
    char text[PROFILE_NAME_BYTES] = "fused:";
    size_t bytes = 0;
    size_t length = strlen(text);
    for (const nest *loops = p->first; loops != p->end; loops = loops->next_to_run) {
        for (const port *own = loops->ports; own < loops->ports + loops->port_count; own++)
            if (own->role != PORT_TERMS && !own->is_block_buffer)
                bytes += tensor_bytes(own->tensor);
        for (const node *n = loops->members; n && length < sizeof text; n = n->plan.next_member)
            length += (size_t)snprintf(text + length, sizeof text - length, " %s", n->name);
    }
    if (length >= sizeof text) memcpy(text + sizeof text - sizeof "...", "...", sizeof "...");
    profile_close_span(thread->profile,
                       is_alone ? p->first->members->name : lasting_name(text, "fused"),
                       SPAN_DEFERRED, bytes);
}

/* Producers go first, so that none is dropped before its turn. */
static void conclude_pass(const pass *p, bool done) {
    graph *g = p->evaluation->graph;
    for (const nest *loops = p->first; loops != p->end; loops = loops->next_to_run) {
        for (const port *out = loops->ports; out < loops->ports + loops->port_count; out++) {
            if (!done)
                tensor_drop(g->thread, out->elements);
            else if (out->node && !out->is_block_buffer)
                retire_node(g, out->node, out->elements);
        }
    }
}

static bool run_next_pass(pass *p) {
    const thread_state *thread = p->evaluation->graph->thread;
    gather_pass(p);
    find_block_buffers(p);
    const nest *first = p->first;
    p->evaluation->name = first->last_member->name;
    const bool is_alone = first->next_to_run == p->end && first->is_alone &&
                          !(is_write(first) && reads_destination_elsewhere(first->members));
    span_begin(thread);
    const bool done = is_alone           ? run_alone(p)
                      : is_opaque(first) ? run_product_pass(p)
                      : is_write(first)  ? run_write_pass(p)
                                         : run_pass(p);
    if (thread->profile) report_pass(p, is_alone);
    conclude_pass(p, done && !p->evaluation->overflowed);
    return done;
}

/* A sum that is not finite may only have overflowed on the way. Its own engine can mend that, so
 * the rest of the evaluation, from that pass on, starts again with each reduction alone. */
static bool evaluate_rest_carefully(evaluation *e, const nest *first) {
    graph *g = e->graph;
    evaluation again =
        new_evaluation(g, e->selection == STORE_READERS ? STORE_READERS : STORE_NO_MORE);
    for (const nest *loops = first; loops; loops = loops->next_to_run) {
        for (node *n = loops->members, *next = NULL; n; n = next) {
            next = n->plan.next_member;
            if (n->plan.must_store) request(&again, n);
        }
    }
    if (e->selection == STORE_READERS) again.last = e->last;
    g->isolates_reductions = true;
    const bool done = evaluate_nodes(&again);
    g->isolates_reductions = false;
    return done;
}

static bool run_nests(evaluation *e) {
    for (nest *loops = e->nests; loops; loops = loops->next)
        if (!lower_nest(e, loops)) return false;
    for (nest *loops = e->nests; loops; loops = loops->next) link_ports(loops);
    nest *first = NULL;
    nest **link = &first;
    for (nest *loops = e->nests; loops; loops = loops->next)
        if (!loops->has_reader) link = schedule(loops, link);
    while (first) {
        pass p = {.evaluation = e, .first = first};
        if (!run_next_pass(&p)) return false;
        if (e->overflowed) return evaluate_rest_carefully(e, first);
        first = p.end;
    }
    return true;
}

bool evaluate_nodes(evaluation *e) {
    if (!e->last) return true;
    STANDARD_FLOAT_MODE;
    graph *g = e->graph;
    thread_state *thread = g->thread;
    const deferrer *deferring = thread->deferring;
    const char *entry = thread->entry; /* a late error has the name of its op */
    thread->deferring = NULL;
    thread->entry = NULL;
    g->is_running = true;
    e->name = e->last->name;
    const bool done = needs_no_plan(e) ? run_only_call(g, e->last) : partition(e) && run_nests(e);
    if (!done) lose_graph(g);
    for (arena_chunk *next = NULL; e->chunks; e->chunks = next) {
        next = e->chunks->next;
        memory_free(thread, e->chunks);
    }
    g->is_running = false;
    thread->entry = entry;
    thread->deferring = deferring;
    return done;
}
