/* The machine's loop, and the instructions that belong to no op. */
#include "kernels/fusion/machine.h"

#include "kernels/cast/bf16.h"

enum { CHUNK_BYTES = CHUNK * sizeof(lane) };

INLINE vec operand(operands in) { return in.y; }

STEP_IN_FORM(load_scalar_step, operand, 2, STEP_SCALAR)
STEP(copy_step, (void)0)

static void run_machine(const machine_run *run) {
    const instruction *program = run->program;
    step_fn *first = (step_fn *)program->code;
    char **slots = run->slots;
    const size_t last = run->count * sizeof(lane) - CHUNK_BYTES;
    const vec a[CHUNK_VECTORS] = {{0}};
    for (size_t row = 0; row < run->rows; row++) {
        for (size_t k = 0; k < run->moving_count; k++)
            slots[k] = run->moving[k].first + (ptrdiff_t)row * run->moving[k].row_bytes;
        size_t offset = 0;
        for (; offset < last; offset += CHUNK_BYTES) first(STEP_ARGUMENTS(program, a));
        offset = last;
        first(STEP_ARGUMENTS(program, a));
    }
}

#if LANE_BITS == 32

INLINE vec through_f16(operands in) {
    u16 narrow[LANES];
    store_f16(narrow, in.x);
    return load_f16(narrow);
}
INLINE vec through_bf16(operands in) { return (vec)(round_to_bf16(in.x) & 0xffff0000); }

STEP_IN_FORM(f16_step, through_f16, 1, 0)
STEP_IN_FORM(bf16_step, through_bf16, 1, 0)

#endif

PROVIDE_KERNELS(dtype) {
    fusion_kernels *own = &fusion_slots[dtype];
    own->run = run_machine;
    own->chunk = CHUNK;
    own->load_scalar = (step_code *)load_scalar_step;
    own->copy.forms[0] = (step_code *)copy_step;
#if LANE_BITS == 32
    own->round_to_f16.forms[0] = (step_code *)f16_step;
    own->round_to_bf16.forms[0] = (step_code *)bf16_step;
#endif
}
