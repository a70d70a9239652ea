/* From a nest's calls to operations on values, with ports where they meet memory. */
#include <string.h>

#include "runtime/engines/map.h"
#include "runtime/engines/move.h"
#include "runtime/fusion/nest.h"

/* Enough to find the operands that a formula repeats, and few enough to keep lowering linear. */
enum { PORTS_SEARCHED = 32 };

static reduction describe(thread_state *thread, const node *n) {
    const op_call call = call_of(thread, n);
    return call.op->form->describe(&call, n->result);
}

axis_set nest_axes_of(thread_state *thread, const node *n) {
    const tn_shape *shape = &n->inputs[0]->shape;
    const axis_set given = describe(thread, n).axes;
    axis_set axes = 0;
    for (int64_t i = 0, own = 0; i < shape->rank; i++)
        if (shape->dims[i] != 1) axes |= (axis_set)has_axis(given, i) << own++;
    return axes;
}

/* The strides of `x` along the nest's axes, where it broadcasts to `shape`. */
static void find_strides(int64_t *strides, const tn_tensor *x, const tn_shape *shape) {
    memset(strides, 0, NEST_AXES * sizeof *strides);
    for (int64_t i = 0, own = x->shape.rank - shape->rank; i < shape->rank; i++, own++)
        if (shape->dims[i] != 1)
            *strides++ = own < 0 || x->shape.dims[own] == 1 ? 0 : x->strides[own];
}

static int new_value(nest *loops, tn_dtype dtype, int home) {
    loops->values[loops->value_count] = (nest_value){
        .port = home, .size = dtype_size(computing_dtype(dtype)), .last_use = NONE, .slot = NONE};
    return loops->value_count++;
}

static port *new_port(nest *loops, port_role role, tn_tensor *x) {
    port *p = &loops->ports[loops->port_count++];
    *p = (port){.role = role,
                .tensor = x,
                .staging = role == PORT_INPUT ? staging_in(x->dtype) : staging_out(x->dtype)};
    return p;
}

static int input_value(nest *loops, tn_tensor *x, const tn_shape *shape) {
    int64_t strides[NEST_AXES];
    find_strides(strides, x, shape);
    for (int k = loops->port_count; k-- > most(loops->port_count - PORTS_SEARCHED, 0);) {
        port *p = &loops->ports[k];
        if (p->role != PORT_INPUT || p->tensor != x ||
            memcmp(p->strides, strides, sizeof strides) != 0)
            continue;
        p->uses++;
        return p->value;
    }
    port *p = new_port(loops, PORT_INPUT, x);
    memcpy(p->strides, strides, sizeof strides);
    p->uses = 1;
    p->source = producer_of(x) ? producer_of(x)->plan.nest : NULL;
    return p->value = new_value(loops, x->dtype, loops->port_count - 1);
}

static void needs_vectors(nest *loops, int value) {
    if (loops->values[value].port != NONE)
        loops->ports[loops->values[value].port].needs_vectors = true;
}

/* Appends an operation, and returns its value. */
static int emit(nest *loops, operation op, tn_dtype result) {
    for (int i = 0; i < op.count; i++) loops->values[op.in[i]].last_use = loops->operation_count;
    if (op.steps ? op.count == 2 && !op.steps->forms[STEP_SCALAR] : op.count == 1)
        needs_vectors(loops, op.in[op.count - 1]);
    op.out = new_value(loops, result, NONE);
    loops->operations[loops->operation_count++] = op;
    return op.out;
}

static int emit_copy(nest *loops, int value, tn_dtype dtype) {
    const tn_dtype lanes = computing_dtype(dtype);
    return emit(loops,
                (operation){.kernel = copy_slots[lanes].run,
                            .steps = fusion_slots[lanes].run ? &fusion_slots[lanes].copy : NULL,
                            .lanes = lanes,
                            .count = 1,
                            .in = {value}},
                dtype);
}

/* Halves round after every op, as they would if they were stored. */
static int emit_rounding(nest *loops, int value, tn_dtype dtype) {
    if (!dtype_in(dtype, DTYPES_HALF)) return value;
    const fusion_kernels *machine = &fusion_slots[TN_F32];
    const kernel_steps *steps = dtype == TN_F16 ? &machine->round_to_f16 : &machine->round_to_bf16;
    return emit(loops, (operation){.steps = steps, .lanes = TN_F32, .count = 1, .in = {value}},
                dtype);
}

/* NULL if the op leaves the values as they are held. */
static map_kernel *kernel_of(const node *n) {
    const op_row *op = &op_table[n->op];
    if (n->op == OP_copy) return NULL;
    if (n->op == OP_cast) return cast_between_carriers(n->dtype, n->result->dtype);
    map_kernel *own = dtype_in(n->dtype, DTYPES_HALF) ? NULL : map_kernel_of(op, n->dtype);
    return own ? own : map_kernel_of(op, computing_dtype(n->dtype));
}

static int lower_map(nest *loops, node *n);

static int operand_value(nest *loops, const node *n, size_t operand, const tn_shape *shape) {
    node *producer = producer_of(n->inputs[operand]);
    const bool is_inside = producer && !n->plan.is_recomputed &&
                           (producer->plan.is_recomputed || producer->plan.nest == loops);
    if (!is_inside) return input_value(loops, n->inputs[operand], shape);
    return producer->plan.lowered_in == loops ? producer->plan.value : lower_map(loops, producer);
}

static int lower_map(nest *loops, node *n) {
    operation op = {.kernel = kernel_of(n),
                    .lanes = computing_dtype(n->dtype),
                    .attributes = n->attributes,
                    .count = (int)n->count};
    for (size_t i = 0; i < n->count; i++) op.in[i] = operand_value(loops, n, i, &n->result->shape);
    int value = op.in[0];
    if (op.kernel) {
        op.steps = steps_of(op.kernel);
        value = emit(loops, op, n->result->dtype);
        loops->cost += op_table[n->op].cost * (int)most((int64_t)dtype_size(op.lanes) / 4, 1);
    }
    if (op.kernel || n->dtype != n->result->dtype)
        value = emit_rounding(loops, value, n->result->dtype);
    n->plan.lowered_in = loops;
    return n->plan.value = value;
}

static port *add_output(nest *loops, port_role role, int value, tn_tensor *x) {
    if (loops->values[value].port != NONE) value = emit_copy(loops, value, x->dtype);
    loops->values[value].port = loops->port_count;
    port *p = new_port(loops, role, x);
    p->value = value;
    return p;
}

static void lower_output(nest *loops, node *n) {
    int value = lower_map(loops, n);
    /* A write must come after all that reads its destination. */
    if (n->kind == NODE_WRITE && value != loops->value_count - 1)
        value = emit_copy(loops, value, n->dtype);
    port *p = n->plan.output = add_output(loops, PORT_OUTPUT, value, n->result);
    p->node = n;
    n->plan.value = p->value;
    find_strides(p->strides, n->result, &n->result->shape);
}

static void lower_reduction(evaluation *e, nest *loops, node *n) {
    int value = operand_value(loops, n, 0, &n->inputs[0]->shape);
    const bool is_new = loops->values[value].port == NONE;
    if (is_new) add_output(loops, PORT_TERMS, value, n->inputs[0]);
    loops->ports[loops->values[value].port].is_summed =
        is_new && n->op == OP_sum && value == loops->value_count - 1 &&
        loops->operations[loops->operation_count - 1].steps;
    needs_vectors(loops, value);
    const reduction job = describe(e->graph->thread, n);
    port *p = n->plan.output = new_port(loops, PORT_REDUCED, n->result);
    p->node = n;
    p->staging = job.result;
    p->reducer = job.reducer;
    if ((n->op == OP_sum || n->op == OP_mean) && dtype_in(n->dtype, DTYPES_FLOAT) &&
        n->dtype != TN_F16)
        p->overflowed = &e->overflowed;
    p->terms = loops->values[value].port;
    for (int64_t axis = loops->rank - 1, stride = 1; axis >= 0; axis--) {
        if (has_axis(loops->reduced, axis)) continue;
        p->strides[axis] = stride;
        stride *= loops->dims[axis];
    }
    loops->cost += job.cost;
}

static bool allocate_tables(evaluation *e, nest *loops) {
    size_t nodes = 0;
    size_t operands = 0;
    size_t outputs = 0;
    for (const node *n = loops->members; n; n = n->plan.next_member) {
        nodes++;
        outputs += n->plan.is_output + (n->kind == NODE_REDUCTION);
        for (size_t i = 0; i < n->count; i++) {
            const node *producer = producer_of(n->inputs[i]);
            const bool is_recomputed = producer && producer->plan.is_recomputed;
            nodes += is_recomputed;
            operands += is_recomputed ? producer->count : !producer || producer->plan.nest != loops;
        }
    }
    const size_t operations = 2 * nodes + outputs; /* with roundings and copies */
    loops->ports = plan_memory(e, (operands + outputs) * sizeof(port));
    loops->values =
        loops->ports ? plan_memory(e, (operands + operations) * sizeof(nest_value)) : NULL;
    loops->operations = loops->values ? plan_memory(e, operations * sizeof(operation)) : NULL;
    return loops->operations;
}

/* A product has ports only to say what it waits for and gives. */
static void lower_product(nest *loops, node *n) {
    for (size_t i = 0; i < n->count; i++) {
        const node *producer = producer_of(n->inputs[i]);
        new_port(loops, PORT_INPUT, n->inputs[i])->source = producer ? producer->plan.nest : NULL;
    }
    n->plan.output = new_port(loops, PORT_OUTPUT, n->result);
    n->plan.output->node = n;
}

bool lower_nest(evaluation *e, nest *loops) {
    if (!allocate_tables(e, loops)) return false;
    node *first = loops->members;
    const tn_tensor *whole = first->kind == NODE_REDUCTION ? first->inputs[0] : first->result;
    loops->count = whole->count;
    for (int axis = 0; axis < NEST_AXES; axis++) loops->dims[axis] = 1;
    for (int64_t i = 0; i < whole->shape.rank; i++)
        if (whole->shape.dims[i] != 1) loops->dims[loops->rank++] = whole->shape.dims[i];
    memcpy(loops->unmerged_dims, loops->dims, sizeof loops->dims);
    for (node *n = first; n; n = n->plan.next_member) {
        if (n->kind == NODE_PRODUCT) {
            lower_product(loops, n);
        } else if (n->kind == NODE_REDUCTION) {
            lower_reduction(e, loops, n);
        } else if (n->plan.is_output) {
            lower_output(loops, n);
        } else {
            lower_map(loops, n);
        }
    }
    loops->cost += loops->port_count / 2;
    return true;
}
