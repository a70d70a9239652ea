/* Which calls and writes wait. All checks come at the call, so only memory can fail later. */
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/core/observer.h"
#include "runtime/engines/map.h"
#include "runtime/fusion/graph.h"

/* Integer quotients and powers refuse some second operands. One that is a single element is tried
 * out here. */
static bool may_refuse(const op_call *call) {
    switch (call->op - op_table) {
    case OP_divide:
    case OP_truncate_divide:
    case OP_floor_divide:
    case OP_mod:
    case OP_truncate_mod:
    case OP_floor_mod:
    case OP_pow: break;
    default: return false;
    }
    if (!dtype_in(call->dtype, DTYPES_INTEGER)) return false;
    const tn_tensor *y = call->inputs[1];
    if (y->count != 1 || y->base->storage.waits) return true;
    uint64_t unused = 0;
    return map_kernel_of(call->op, call->dtype)(
        &(map_run){.out = &unused, .in = {y->data, y->data}, .count = 1});
}

static bool could_wait(const op_call *call) {
    const op_form *form = call->op->form;
    const bool is_cast = call->op == &op_table[OP_cast];
    const bool is_map = form->run == run_elementwise;
    if (!is_map && !is_cast && !form->describe && !form->run_then && !form->can_wait) return false;
    const graph *g = graph_of(call->thread);
    if ((g && g->is_running) || dtype_in(call->dtype, DTYPES_QUANTIZED)) return false;
    for (size_t i = 0; i < call->count; i++) {
        const storage *own = &call->inputs[i]->base->storage;
        if (!call->inputs[i]->count || own->is_lost ||
            (own->call && own->call->work != (const pending_work *)g))
            return false;
    }
    /* A fused loop holds halves as f32, whose neighbours are others. */
    if (call->op == &op_table[OP_next_after]) return !dtype_in(call->dtype, DTYPES_HALF);
    if (is_map) return !may_refuse(call);
    return !dtype_in(call->dtype, DTYPES_COMPLEX) &&
           !(is_cast && dtype_in(*(const tn_dtype *)call->attributes, DTYPES_COMPLEX));
}

/* Small calls on ready operands just run. */
static bool should_wait(const op_call *call, const op_result *planned, bool follows_pending) {
    uint64_t count = 1; /* it may wrap round for a shape that will be refused either way */
    for (int64_t i = 0; i < planned->shape.rank; i++) count *= (uint64_t)planned->shape.dims[i];
    if (follows_pending) return count > 0;
    if (call->op->form->can_wait) return false;
    /* A reduction of ready terms gains only by sharing their trip from beyond the cache. */
    if (count && call->op->form->describe)
        count = (uint64_t)call->inputs[0]->count / tuned_fused_reduction_factor;
    return count >= least_fused_elements && could_wait(call);
}

/* Repeated calls */

/* The pending tensor of which `x` is a copy that still equals it; or else `x`. */
static tn_tensor *original_of(tn_tensor *x) {
    const node *n = x->base == x ? producer_of(x) : NULL;
    if (!n || n->op != OP_copy || storage_version(x)) return x;
    tn_tensor *source = n->inputs[0];
    return source->base == source && producer_of(source) && !storage_version(source) ? source : x;
}

/* A number scalar is a new tensor in each call. */
static bool is_constant(const tn_tensor *x) {
    return x->count == 1 && x->data && !x->base->storage.waits;
}

static bool has_same_elements(const tn_tensor *a, const tn_tensor *b) {
    if (a == b) return true;
    if (a->dtype != b->dtype || !same_shape(&a->shape, &b->shape)) return false;
    if (is_constant(a) && is_constant(b)) return !memcmp(a->data, b->data, dtype_size(a->dtype));
    return a->base == b->base && a->offset == b->offset &&
           !memcmp(a->strides, b->strides, (size_t)a->shape.rank * sizeof *a->strides);
}

static bool is_repeated_by(const node *n, op_id id, const op_call *call) {
    if (n->op != id || n->kind == NODE_WRITE || storage_version(n->result)) return false;
    for (size_t i = 0; i < n->count; i++)
        if (n->versions[i] != storage_version(call->inputs[i]) ||
            !has_same_elements(n->inputs[i], call->inputs[i]))
            return false;
    const size_t bytes = call->op->form->attribute_bytes;
    return !bytes || !memcmp(n->attributes, call->attributes, bytes);
}

/* An earlier call that this one repeats, or NULL. The newest operand has the fewest readers. */
static const node *find_repeated(graph *g, op_id id, const op_call *call) {
    enum { MOST_SEARCHED = 32 };
    const tn_tensor *newest = call->inputs[0];
    for (size_t i = 1; i < call->count; i++) {
        const tn_tensor *x = call->inputs[i];
        if (!is_constant(x) && (is_constant(newest) || x->base->id > newest->base->id)) newest = x;
    }
    const reader *r = id == OP_copy ? NULL : *readers_of(g, newest);
    for (int searched = 0; r && searched < MOST_SEARCHED; r = r->next, searched++)
        if (is_repeated_by(r->node, id, call)) return r->node;
    return NULL;
}

/* A repeat becomes a copy of the first result, since results never share storage. Later calls read
 * the first result itself. */
static node *add_call(graph *g, op_id id, const op_call *given, tn_tensor *result) {
    tn_tensor *inputs[MAP_MAX_INPUTS];
    op_call call = *given;
    call.inputs = inputs;
    for (size_t i = 0; i < call.count; i++) inputs[i] = original_of(given->inputs[i]);
    const node *first = find_repeated(g, id, &call);
    if (first) {
        inputs[0] = first->result;
        call.count = 1;
        call.name = op_table[OP_copy].name;
        call.dtype = result->dtype;
        return add_node(g, OP_copy, NODE_MAP, &call, result);
    }
    const op_form *form = call.op->form;
    const node_kind kind = form->describe                     ? NODE_REDUCTION
                           : form->run_then || form->can_wait ? NODE_OPAQUE
                                                              : NODE_MAP;
    return add_node(g, id, kind, &call, result);
}

/* Memory that the host can reach */

/* It may change or go away after this call: a callee may have wrapped an array on its stack. */
static bool is_host_memory(const tn_tensor *x) {
    const storage *own = &x->base->storage;
    return own->borrowed || atomic_load_explicit(&own->is_exported, memory_order_relaxed);
}

/* Replaces small operands of the host's by copies. Sets `must_run` if there is a larger one. */
static bool snapshot_host_operands(graph *g, node *n, bool *must_run) {
    for (size_t i = 0; i < n->count; i++) {
        if (!is_host_memory(n->inputs[i])) continue;
        if (!is_worth_a_snapshot(n->inputs[i], n->result->count))
            *must_run = true;
        else if (!take_snapshot(g, n, i))
            return false;
    }
    return true;
}

static tn_tensor *defer_call(op_id id, const op_call *call, const op_result *planned) {
    thread_state *thread = call->thread;
    const int64_t count = count_elements(call->name, &planned->shape, dtype_size(planned->dtype));
    graph *g = count < 0 ? NULL : open_graph(thread, call->name);
    tn_tensor *result =
        g ? tensor_allocate(thread, planned->dtype, &planned->shape, 0, call->name) : NULL;
    node *n = result ? add_call(g, id, call, result) : NULL;
    bool must_run = false;
    if (n && snapshot_host_operands(g, n, &must_run) &&
        (must_run ? force_tensors(thread, &result, 1) : keep_bounded(g, tensor_bytes(result))))
        return result;
    tensor_drop(thread, result);
    return NULL;
}

bool should_defer_write(const thread_state *thread, const tn_tensor *destination,
                        const tn_tensor *source) {
    const graph *g = graph_of(thread);
    if (!thread->deferring || !g || g->is_running || !destination->count ||
        dtype_in(destination->dtype, DTYPES_QUANTIZED))
        return false;
    const storage *to = &destination->base->storage;
    const storage *from = &source->base->storage;
    return !to->is_lost && !from->is_lost && (to->waits || from->waits);
}

tn_status defer_write(thread_state *thread, op_id id, tn_tensor *destination, tn_tensor *source,
                      const char *function) {
    graph *g = graph_of(thread);
    tn_tensor *const inputs[] = {destination, original_of(source)};
    const bool overwrites = id == OP_copy;
    const op_call call = {thread,         &op_table[id], function,          inputs + overwrites,
                          2 - overwrites, NULL,          destination->dtype};
    if (!add_node(g, id, NODE_WRITE, &call, destination)) return TN_ERROR_MEMORY;
    tell_of_write(thread, destination);
    /* The host may look at once through an address that it has, and so may an optimizer. */
    const storage *to = &destination->base->storage;
    const bool must_run = is_host_memory(destination) || is_host_memory(source) || to->optimizers ||
                          atomic_load_explicit(&to->is_addressed, memory_order_relaxed);
    return (must_run ? run_writes(g) : keep_bounded(g, tensor_bytes(destination))) ? TN_OK
                                                                                   : thread->error;
}

const deferrer fusion = {could_wait,      should_wait,  defer_call,   force_tensors,
                         protect_readers, abandon_node, finish_fusing};

tn_scope tn_scope_begin_fused(void) {
    const tn_scope scope = tn_scope_begin();
    if (scope) current_thread()->deferring = &fusion;
    return scope;
}
