/* An elementwise nest that runs on each block of a product's or a convolution's result, while that
 * is in cache. The result is a matrix whose columns are its last axis. */
#include <string.h>

#include "runtime/engines/products.h"
#include "runtime/fusion/pass.h"

bool can_follow_product(const nest *product, const nest *loops) {
    const node *n = product->members;
    const tn_shape *shape = &n->result->shape;
    if (!op_table[n->op].form->run_then || loops->reduces || loops->last_member->kind != NODE_MAP ||
        loops->rank < 2 || loops->rank != product->rank ||
        memcmp(loops->dims, product->dims, sizeof loops->dims) != 0 ||
        n->inputs[1]->shape.rank < 2 || shape->dims[shape->rank - 1] == 1)
        return false;
    bool reads_it = false;
    for (const port *p = loops->ports; p < loops->ports + loops->port_count; p++) {
        for (int axis = 0; axis + 2 < loops->rank; axis++)
            if (p->strides[axis] != p->strides[axis + 1] * loops->dims[axis + 1]) return false;
        if (p->source != product) continue;
        if (!p->tensor->contiguous || p->tensor->count != loops->count ||
            n->result->count != loops->count)
            return false;
        reads_it = true;
    }
    return reads_it;
}

static void run_on_block(void *context, const result_block *block, int worker) {
    const pass *p = context;
    const nest *loops = p->first;
    region part = {.buffers = NULL};
    memcpy(part.extents, loops->dims, sizeof part.extents);
    part.first[loops->rank - 2] = block->first_row;
    part.extents[loops->rank - 2] = block->rows;
    part.first[loops->rank - 1] = block->first_column;
    part.extents[loops->rank - 1] = block->columns;
    run_region(loops, &part, workspace_for(p, worker), (reduction_phase){0});
}

/* The nest's last output may take the place of a result that nothing else will read. */
static void reuse_result_if_dead(port *result, nest *loops) {
    port *last = &loops->ports[loops->port_count - 1];
    if (result->readers || result->node->plan.must_store || result->node->plan.survives ||
        last->role != PORT_OUTPUT || last->value != loops->value_count - 1 ||
        last->tensor->dtype != result->tensor->dtype)
        return;
    last->elements = tensor_retain(result->elements);
    last->data = result->data;
    loops->is_in_place = true;
}

bool run_product_pass(pass *whole) {
    thread_state *thread = whole->evaluation->graph->thread;
    nest *product = whole->first;
    nest *loops = product->next_to_run;
    port *result = &product->ports[product->port_count - 1];
    if (!place_outputs(whole, product)) return false;
    for (port *in = loops->ports; in < loops->ports + loops->port_count; in++)
        if (in->source == product) in->data = result->data;
    reuse_result_if_dead(result, loops);
    if (!place_outputs(whole, loops)) return false;
    merge_axes(loops, (axis_set)1 << (loops->rank - 2));
    int64_t extents[NEST_AXES];
    memcpy(extents, loops->dims, sizeof extents);
    pass p = {.evaluation = whole->evaluation,
              .first = loops,
              .end = whole->end,
              .axis = loops->rank,
              .workers = tn_threads()};
    if (!compile_nest(&p, loops, extents) || !allocate_workspaces(&p)) return false;
    const op_call call = call_of(thread, product->members);
    thread->fixed_threads = p.workers;
    const tn_status status = call.op->form->run_then(&call, result->elements, run_on_block, &p);
    thread->fixed_threads = 0;
    memory_free(thread, p.workspaces);
    return status == TN_OK;
}
