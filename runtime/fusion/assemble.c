/* Turns operations into actions. Neighbours that have steps for one machine become a program, in
 * which a value stays in the accumulator if only the next operation reads it. Other values are put
 * aside for the length of a chunk, or for that of a row if a later action reads them. */
#include "runtime/fusion/nest.h"

/* Bounds the stack of a build whose steps call each other instead of jumping. */
enum { LONGEST_PROGRAM = 128, INSTRUCTIONS_PER_OPERATION = 3 };

typedef struct {
    int first_free;
    size_t bytes; /* of each */
} slot_pool;

typedef struct {
    nest *loops;
    instruction *next;
    int accumulator; /* the value in it, or NONE */
    slot_pool chunks, rows;
    int freed_rows; /* in this action, which must not write what it reads */
    int *next_free;
} assembler;

static size_t reserve(nest *loops, size_t bytes) {
    const size_t offset = loops->workspace_bytes;
    loops->workspace_bytes += (size_t)round_up((int64_t)bytes, LINE_BYTES);
    return offset;
}

static void find_actions(nest *loops) {
    loops->chunk = 1;
    for (int i = 0, length = 0; i < loops->operation_count; i++, length++) {
        operation *op = &loops->operations[i];
        if (i == 0 || !op->steps || !op[-1].steps || op[-1].lanes != op->lanes ||
            length == LONGEST_PROGRAM) {
            loops->action_count++;
            length = 0;
        }
        op->action = loops->values[op->out].action = loops->action_count - 1;
        for (int k = 0; k < op->count; k++)
            loops->values[op->in[k]].crosses |= loops->values[op->in[k]].action != op->action;
        loops->values[op->out].crosses = !op->steps;
        if (op->steps)
            loops->chunk =
                (size_t)most((int64_t)loops->chunk, (int64_t)fusion_slots[op->lanes].chunk);
    }
}

static void give_slot(assembler *a, int value) {
    nest *loops = a->loops;
    nest_value *v = &loops->values[value];
    if (v->port != NONE) return;
    slot_pool *pool = v->crosses ? &a->rows : &a->chunks;
    if (pool->first_free != NONE) {
        v->slot = pool->first_free;
        pool->first_free = a->next_free[v->slot];
    } else {
        v->slot = loops->slot_count++;
        loops->slot_offsets[v->slot] = reserve(loops, pool->bytes);
    }
}

static void free_operands(assembler *a, int index) {
    const operation *op = &a->loops->operations[index];
    for (int k = 0; k < op->count; k++) {
        const nest_value *v = &a->loops->values[op->in[k]];
        bool is_repeat = false;
        for (int earlier = 0; earlier < k; earlier++) is_repeat |= op->in[earlier] == op->in[k];
        if (v->port != NONE || v->slot == NONE || v->last_use != index || is_repeat) continue;
        int *list = v->crosses ? &a->freed_rows : &a->chunks.first_free;
        a->next_free[v->slot] = *list;
        *list = v->slot;
    }
}

static void end_action(assembler *a) {
    while (a->freed_rows != NONE) {
        const int slot = a->freed_rows;
        a->freed_rows = a->next_free[slot];
        a->next_free[slot] = a->rows.first_free;
        a->rows.first_free = slot;
    }
    a->accumulator = NONE;
}

static const chunk_place nowhere = {NONE, 0};

static chunk_place place_of(const nest *loops, int value) {
    const nest_value *v = &loops->values[value];
    const bool is_run = v->port != NONE ? !is_scalar_value(loops, value) : v->crosses;
    return (chunk_place){v->slot, is_run ? -1 : 0};
}

static bool stays_in_accumulator(const nest *loops, int index) {
    const int value = loops->operations[index].out;
    const nest_value *v = &loops->values[value];
    if (v->port != NONE || v->crosses || v->last_use != index + 1) return false;
    const operation *next = &loops->operations[index + 1];
    const int held = argument_to_hold(loops, next, value);
    for (int k = 0; k < next->count; k++)
        if (k != held && next->in[k] == value) return false;
    return true;
}

static instruction *emit(assembler *a, step_code *code) {
    *a->next = (instruction){code, nowhere, {nowhere, nowhere}, nowhere, false};
    return a->next++;
}

static void assemble_steps(assembler *a, int index) {
    const nest *loops = a->loops;
    const operation *op = &loops->operations[index];
    const fusion_kernels *machine = &fusion_slots[op->lanes];
    const int held = argument_to_hold(loops, op, a->accumulator);
    const bool is_there = a->accumulator == op->in[held];
    const bool splats = !is_there && is_scalar_value(loops, op->in[held]);
    if (splats) emit(a, machine->load_scalar)->operands[0] = place_of(loops, op->in[held]);
    instruction *step = emit(a, op->steps->forms[form_holding(loops, op, held)]);
    if (!is_there && !splats) step->load = place_of(loops, op->in[held]);
    for (int i = 0; i + 1 < op->count; i++)
        step->operands[i] = place_of(loops, op->in[i + (i >= held)]);
    a->accumulator = op->out;
    free_operands(a, index);
    const int home = loops->values[op->out].port;
    if (home != NONE && loops->ports[home].folds) step = emit(a, machine->fold);
    if (!stays_in_accumulator(loops, index)) {
        give_slot(a, op->out);
        step->store = place_of(loops, op->out);
    }
    step->is_last = index + 1 == loops->operation_count || op[1].action != op->action;
}

/* A nest that is one compound step onto a row of sums needs no machine around it. */
static void find_summing_loop(nest *loops, instruction *step) {
    const operation *op = loops->operations;
    if (loops->operation_count != 1 || !op->compound || op->in[op->count - 1] != op->out ||
        is_scalar_value(loops, op->in[0]))
        return;
    loops->actions->sum_rows =
        op->compound->sum_rows[op->count == 3 && is_scalar_value(loops, op->in[1])];
    if (!loops->actions->sum_rows) return;
    step->code = op->steps->forms[form_holding(loops, op, op->count - 1)];
    step->load = step->store;
    for (int i = 0; i + 1 < op->count; i++) step->operands[i] = place_of(loops, op->in[i]);
}

static void assemble_operation(assembler *a, int index) {
    nest *loops = a->loops;
    const operation *op = &loops->operations[index];
    action *own = &loops->actions[op->action];
    if (index == 0 || op[-1].action != op->action) {
        end_action(a);
        *own = op->steps ? (action){.machine = &fusion_slots[op->lanes], .program = a->next}
                         : (action){.call = op};
    }
    if (op->steps) {
        assemble_steps(a, index);
        return;
    }
    for (int k = 0; k < op->count; k++)
        own->scalars |= (unsigned)is_scalar_value(loops, op->in[k]) << k;
    give_slot(a, op->out);
    free_operands(a, index);
}

static void place_ports(nest *loops) {
    for (port *p = loops->ports; p < loops->ports + loops->port_count; p++) {
        const size_t size = p->staging.staged_size;
        if (p->role == PORT_REDUCED) {
            p->state_offset = loops->state_bytes;
            loops->state_bytes += loops->capacity * REDUCE_STATE_BYTES;
            p->buffer_offset = reserve(loops, loops->capacity * size);
            continue;
        }
        const int64_t elements = (p->repeats_row ? 1 : loops->tile_rows) *
                                 (p->is_scalar ? 1 : folded_length(p, loops->tile_columns));
        if (p->is_staged) p->buffer_offset = reserve(loops, (size_t)elements * size);
        if (!p->is_scalar) p->tail_offset = reserve(loops, loops->chunk * size);
    }
    loops->own_state_offset = reserve(loops, loops->state_bytes);
}

bool assemble_nest(evaluation *e, nest *loops) {
    if (!select_steps(e, loops)) return false;
    find_actions(loops);
    const size_t slots = (size_t)loops->port_count + (size_t)loops->operation_count;
    const size_t program_bytes =
        (size_t)loops->operation_count * INSTRUCTIONS_PER_OPERATION * sizeof(instruction);
    const size_t action_bytes = (size_t)loops->action_count * sizeof(action);
    char *memory =
        plan_memory(e, program_bytes + action_bytes + slots * (sizeof(size_t) + sizeof(int)));
    if (!memory) return false;
    loops->actions = (action *)(memory + program_bytes);
    loops->slot_offsets = (size_t *)(memory + program_bytes + action_bytes);
    size_t widest = 1;
    for (nest_value *v = loops->values; v < loops->values + loops->value_count; v++) {
        v->slot = v->port;
        if (v->size > widest) widest = v->size;
    }
    const int64_t run = loops->tile_columns * (loops->is_flat ? loops->tile_rows : 1);
    assembler a = {.loops = loops,
                   .next = (instruction *)memory,
                   .chunks = {NONE, fusion_slots[TN_F32].chunk * sizeof(float)},
                   .rows = {NONE, (size_t)most(run, (int64_t)loops->chunk) * widest},
                   .freed_rows = NONE,
                   .next_free = (int *)(loops->slot_offsets + slots)};
    loops->slot_count = loops->port_count;
    reserve(loops, table_bytes(loops));
    for (int i = 0; i < loops->operation_count; i++) assemble_operation(&a, i);
    find_summing_loop(loops, (instruction *)memory);
    place_ports(loops);
    return true;
}
