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
    /* A scalar is no run: it suits neither a unary kernel nor a step without a form for one. */
    if (op.steps ? op.count == 2 && !op.steps->forms[STEP_FORM(0, 1)] : op.count == 1)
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

/* Halves round after every op, as they would if they were stored. If no call reads the result, its
 * store does that. */
static int emit_rounding(nest *loops, int value, const node *n) {
    const tn_dtype dtype = n->result->dtype;
    if (!dtype_in(dtype, DTYPES_HALF) || !n->plan.uses) return value;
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

/* Flags. A comparison of floats gives them, and they stay flags for the ops that can use them. */

static tn_dtype flags_dtype(const nest *loops, int value) {
    const nest_value *v = &loops->values[value];
    return !v->is_flags ? TN_NO_DTYPE : v->size == sizeof(float) ? TN_F32 : TN_F64;
}

static int emit_flags(nest *loops, operation op) {
    const int value = emit(loops, op, op.lanes);
    loops->values[value].is_flags = true;
    return value;
}

/* The value as a tensor of `dtype` would hold it. */
static int without_flags(nest *loops, int value, tn_dtype dtype) {
    const tn_dtype lanes = flags_dtype(loops, value);
    if (dtype != TN_BOOL || lanes == TN_NO_DTYPE) return value;
    return emit(
        loops,
        (operation){
            .kernel = cast_slots[lanes].to[TN_BOOL], .lanes = lanes, .count = 1, .in = {value}},
        TN_BOOL);
}

/* The steps that do an op's logic on flags, or NULL. */
static const kernel_steps *logic_steps(op_id id, tn_dtype lanes) {
    switch (id) {
    case OP_logical_not: return &fusion_slots[lanes].logical_not;
    case OP_logical_and: id = OP_multiply; break;
    case OP_logical_or: id = OP_maximum; break;
    case OP_logical_xor: id = OP_not_equal; break;
    default: return NULL;
    }
    return steps_of(map_kernel_of(&op_table[id], lanes));
}

/* The value of a call whose first operand is flags, or NONE if it needs them as bytes. */
static int lower_on_flags(nest *loops, const node *n, operation op) {
    const tn_dtype lanes = flags_dtype(loops, op.in[0]);
    if (n->op == OP_where) {
        op.steps = &fusion_slots[lanes].where;
        return op.lanes == lanes ? emit(loops, op, lanes) : NONE;
    }
    op.lanes = lanes;
    if (n->op == OP_copy || (n->op == OP_cast && n->result->dtype == TN_BOOL)) return op.in[0];
    if (n->op == OP_cast) {
        op.kernel = cast_between_carriers(lanes, n->result->dtype);
        return op.kernel ? emit(loops, op, n->result->dtype) : op.in[0];
    }
    op.steps = logic_steps(n->op, lanes);
    return op.steps && flags_dtype(loops, op.in[op.count - 1]) == lanes ? emit_flags(loops, op)
                                                                        : NONE;
}

/* Calls */

static basic_op basic_op_of(op_id id) {
    switch (id) {
    case OP_add: return BASIC_ADD;
    case OP_subtract: return BASIC_SUBTRACT;
    case OP_multiply: return BASIC_MULTIPLY;
    case OP_square: return BASIC_SQUARE;
    case OP_squared_difference: return BASIC_SQUARED_DIFFERENCE;
    case OP_chain: return BASIC_CHAIN;
    default: return BASIC_NONE;
    }
}

static int lower_call(nest *loops, const node *n, operation op) {
    for (int i = 0; i < op.count; i++)
        op.in[i] = without_flags(loops, op.in[i], n->inputs[i]->dtype);
    if (!op.kernel)
        return n->dtype == n->result->dtype ? op.in[0] : emit_rounding(loops, op.in[0], n);
    /* A comparison that is only stored is better written as bytes at once. */
    const bool gives_bools = n->result->dtype == TN_BOOL;
    op.steps = gives_bools && !n->plan.uses ? NULL : steps_of(op.kernel);
    op.basic = op.steps ? basic_op_of(n->op) : BASIC_NONE;
    if (gives_bools && op.steps) return emit_flags(loops, op);
    return emit_rounding(loops, emit(loops, op, n->result->dtype), n);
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
    const bool takes_flags = n->inputs[0]->dtype == TN_BOOL && loops->values[op.in[0]].is_flags;
    int value = takes_flags ? lower_on_flags(loops, n, op) : NONE;
    if (value == NONE) value = lower_call(loops, n, op);
    if (op.kernel)
        loops->cost += op_table[n->op].cost * (int)most((int64_t)dtype_size(op.lanes) / 4, 1);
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
    const int computed = lower_map(loops, n);
    int value = without_flags(loops, computed, n->result->dtype);
    /* A write must come after all that reads its destination. */
    if (n->kind == NODE_WRITE && value != loops->value_count - 1)
        value = emit_copy(loops, value, n->dtype);
    port *p = n->plan.output = add_output(loops, PORT_OUTPUT, value, n->result);
    p->node = n;
    n->plan.value = loops->values[computed].is_flags ? computed : p->value;
    find_strides(p->strides, n->result, &n->result->shape);
}

static void lower_reduction(evaluation *e, nest *loops, node *n) {
    const tn_tensor *terms = n->inputs[0];
    const int value = without_flags(loops, operand_value(loops, n, 0, &terms->shape), terms->dtype);
    const bool is_new = loops->values[value].port == NONE;
    if (is_new) add_output(loops, PORT_TERMS, value, n->inputs[0]);
    const bool adds = (n->op == OP_sum || n->op == OP_mean) && dtype_in(n->dtype, DTYPES_FLOAT);
    const bool is_summed = is_new && adds && value == loops->value_count - 1 &&
                           loops->operations[loops->operation_count - 1].steps;
    needs_vectors(loops, value);
    const reduction job = describe(e->graph->thread, n);
    port *p = n->plan.output = new_port(loops, PORT_REDUCED, n->result);
    p->node = n;
    p->staging = job.result;
    p->reducer = job.reducer;
    if (adds && n->dtype != TN_F16) p->overflowed = &e->overflowed;
    p->terms = loops->values[value].port;
    loops->ports[p->terms].sum = is_summed ? p : NULL;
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
    size_t bools = 0;
    for (const node *n = loops->members; n; n = n->plan.next_member) {
        nodes++;
        outputs += n->plan.is_output + (n->kind == NODE_REDUCTION);
        for (size_t i = 0; i < n->count; i++) {
            const node *producer = producer_of(n->inputs[i]);
            const bool is_recomputed = producer && producer->plan.is_recomputed;
            nodes += is_recomputed;
            bools += n->inputs[i]->dtype == TN_BOOL;
            operands += is_recomputed ? producer->count : !producer || producer->plan.nest != loops;
        }
    }
    const size_t operations =
        2 * (nodes + outputs) + bools; /* with roundings, copies and conversions */
    /* A sum has a second output and no operation for it: select.c takes that spare value. */
    loops->ports = plan_memory(e, (operands + outputs) * sizeof(port));
    loops->values =
        loops->ports ? plan_memory(e, (operands + operations) * sizeof(nest_value)) : NULL;
    loops->operations = loops->values ? plan_memory(e, operations * sizeof(operation)) : NULL;
    return loops->operations;
}

/* An opaque call has ports only to say what it waits for and gives. */
static void lower_opaque(nest *loops, node *n) {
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
        if (n->kind == NODE_OPAQUE) {
            lower_opaque(loops, n);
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
