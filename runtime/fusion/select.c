/* Instruction selection. It comes after the tiling, which decides what operands are scalars. */
#include "runtime/engines/map.h"
#include "runtime/fusion/nest.h"

int form_holding(const nest *loops, const operation *op, int held) {
    int scalars = 0;
    for (int i = 0; i + 1 < op->count; i++)
        scalars |= is_scalar_value(loops, op->in[i + (i >= held)]) << i;
    return STEP_FORM(held, scalars);
}

int argument_to_hold(const nest *loops, const operation *op, int accumulator) {
    enum { SPLAT, LOADED, THERE };
    int best = NONE;
    for (int held = 0, best_rank = NONE; held < op->count; held++) {
        const int value = op->in[held];
        const int rank = value == accumulator            ? THERE
                         : is_scalar_value(loops, value) ? SPLAT
                                                         : LOADED;
        if (rank <= best_rank || !op->steps->forms[form_holding(loops, op, held)]) continue;
        best = held;
        best_rank = rank;
    }
    return best;
}

static void use_op(operation *op, op_id id, basic_op basic) {
    op->kernel = map_kernel_of(&op_table[id], op->lanes);
    op->steps = steps_of(op->kernel);
    op->basic = basic;
}

static bool commutes(basic_op op) {
    return op == BASIC_ADD || op == BASIC_MULTIPLY || op == BASIC_SQUARED_DIFFERENCE;
}

static bool reads(const operation *op, int value) {
    return op->in[0] == value || (op->count == 2 && op->in[1] == value);
}

/* Makes `inner` do the work of `outer` too, which alone reads its result. */
static bool absorb(const nest *loops, operation *inner, const operation *outer, int accumulator) {
    if (inner->basic == BASIC_SUBTRACT && outer->basic == BASIC_SQUARE) {
        use_op(inner, OP_squared_difference, BASIC_SQUARED_DIFFERENCE);
        inner->out = outer->out;
        return true;
    }
    if (outer->count != 2 || outer->in[0] == outer->in[1]) return false;
    const bool is_second = outer->in[1] == inner->out;
    const basic_op then = !is_second || commutes(outer->basic) ? outer->basic
                          : outer->basic == BASIC_SUBTRACT     ? BASIC_SUBTRACT_FROM
                                                               : BASIC_NONE;
    operation both = *inner;
    both.compound = fusion_slots[inner->lanes].compounds[inner->basic][then];
    if (!both.compound) return false;
    if (commutes(inner->basic) &&
        (inner->in[1] == accumulator || is_scalar_value(loops, inner->in[0]))) {
        both.in[0] = inner->in[1];
        both.in[1] = inner->in[0];
    }
    both.in[both.count++] = outer->in[!is_second];
    both.steps = &both.compound->steps;
    both.basic = BASIC_NONE;
    both.out = outer->out;
    const int held = argument_to_hold(loops, &both, accumulator);
    /* One jump less is not worth another load of the accumulator. */
    if (held == NONE || is_scalar_value(loops, both.in[held]) ||
        (reads(inner, accumulator) && both.in[held] != accumulator))
        return false;
    *inner = both;
    return true;
}

static void append(nest *loops, const operation *op, bool is_only_reader) {
    operation *end = loops->operations + loops->operation_count;
    const int accumulator = loops->operation_count > 1 ? end[-2].out : NONE;
    if (is_only_reader && end[-1].lanes == op->lanes && absorb(loops, end - 1, op, accumulator))
        return;
    *end = *op;
    loops->operation_count++;
}

/* Terms that are added up row by row get an addition of their own, onto the row so far. */
static void append_with_addition(nest *loops, operation op, bool is_only_reader) {
    operation addition = {
        .lanes = op.lanes, .count = 2, .in = {loops->value_count, op.out}, .out = op.out};
    use_op(&addition, OP_add, BASIC_ADD);
    loops->values[loops->value_count] = loops->values[op.out];
    loops->values[loops->value_count].port = NONE;
    op.out = loops->value_count++;
    append(loops, &op, is_only_reader);
    append(loops, &addition, true);
}

bool select_steps(evaluation *e, nest *loops) {
    const operation *given = loops->operations;
    const int count = loops->operation_count;
    loops->operations = plan_memory(e, (size_t)(count + loops->port_count) * sizeof(operation));
    if (!loops->operations) return false;
    loops->operation_count = 0;
    for (int i = 0; i < count; i++) {
        const nest_value *before = i ? &loops->values[given[i - 1].out] : NULL;
        const bool is_only_reader = before && before->port == NONE && before->last_use == i;
        const int home = loops->values[given[i].out].port;
        if (home != NONE && loops->ports[home].adds_rows)
            append_with_addition(loops, given[i], is_only_reader);
        else
            append(loops, &given[i], is_only_reader);
    }
    for (int i = 0; i < loops->operation_count; i++)
        for (int k = 0; k < loops->operations[i].count; k++)
            loops->values[loops->operations[i].in[k]].last_use = i;
    return true;
}
