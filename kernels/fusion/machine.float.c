/* The machine's loop, and the instructions that belong to no op's kernel. */
#include "kernels/fusion/machine.h"

#include "kernels/cast/bf16.h"

INLINE vec operand(operands in) { return in.y; }
INLINE vec where(operands in) { return choose((mask)(in.x != 0), in.y, in.z); }
INLINE vec logical_not(operands in) { return 1 - in.x; }

DEFINE_FORM(load, operand, 2, 0, 1)
TERNARY_FORMS(DEFINE_FORM, where, where, 3)
DEFINE_FORM(logical_not, logical_not, 1, 0, 0)
STEP(copy_step, (void)0)

/* Zeros the lanes of a chunk outside [first, last). */
INLINE void keep_lanes(vec *a, size_t first, size_t last) {
    UNROLLED for (size_t j = 0; j < CHUNK_VECTORS; j++) {
        const ivec places = lane_indices() + (signed_lane)(j * LANES);
        a[j] = zero_unless((places >= (signed_lane)first) & (places < (signed_lane)last), a[j]);
    }
}

static void fold_step(STEP_PARAMETERS) {
    vec a[CHUNK_VECTORS] = {a0, a1, a2, a3, a4, a5, a6, a7};
    const size_t repeated = -offset % CHUNK_BYTES;
    if (RARELY(repeated || end < CHUNK_BYTES))
        keep_lanes(a, repeated / sizeof(lane), (end - offset) / sizeof(lane));
    store((lane *)(slots[at->store.slot] + (offset + repeated) / CHUNK_VECTORS),
          ((a[0] + a[1]) + (a[2] + a[3])) + ((a[4] + a[5]) + (a[6] + a[7])));
    if (at->is_last) return;
    JUMP((step_fn *)at[1].code)(STEP_ARGUMENTS(at + 1, a));
}

INLINE void copy_chunk(char *to, const char *from) {
    UNROLLED for (size_t j = 0; j < CHUNK_VECTORS; j++)
        store((lane *)to + j * LANES, load((const lane *)from + j * LANES));
}

INLINE char *start_of_row(const machine_rows *rows, size_t row) {
    return rows->first + (ptrdiff_t)row * rows->row_bytes;
}

/* In place, a last chunk that overlaps must see the old values. So it runs first, with its results
 * put aside, and they follow the others. */
static void run_in_place(const machine_run *run, size_t last) {
    const instruction *program = run->program;
    step_fn *first = (step_fn *)program->code;
    const machine_rows *moving = run->moving;
    char **slots = run->slots;
    const size_t end = last + CHUNK_BYTES;
    size_t first_result = 0;
    while (!moving[first_result].spare) first_result++;
    const vec a[CHUNK_VECTORS] = {{0}};
    for (size_t row = 0; row < run->rows; row++) {
        for (size_t k = 0; k < run->moving_count; k++) {
            slots[k] = start_of_row(&moving[k], row);
            if (!moving[k].spare) continue;
            if (!moving[k].row_bytes)
                copy_chunk(moving[k].spare, slots[k] + last); /* a sum so far */
            slots[k] = moving[k].spare - last;
        }
        size_t offset = last;
        first(STEP_ARGUMENTS(program, a));
        for (size_t k = first_result; k < run->moving_count; k++)
            slots[k] = start_of_row(&moving[k], row);
        for (offset = 0; offset < last; offset += CHUNK_BYTES) first(STEP_ARGUMENTS(program, a));
        for (size_t k = first_result; k < run->moving_count; k++)
            if (moving[k].spare) copy_chunk(slots[k] + last, moving[k].spare);
    }
}

static void run_machine(const machine_run *run) {
    const instruction *program = run->program;
    step_fn *first = (step_fn *)program->code;
    char **slots = run->slots;
    const size_t end = run->count * sizeof(lane);
    const size_t last = end > CHUNK_BYTES ? end - CHUNK_BYTES : 0;
    if (run->is_in_place && last % CHUNK_BYTES) {
        run_in_place(run, last);
        return;
    }
    const vec a[CHUNK_VECTORS] = {{0}};
    for (size_t row = 0; row < run->rows; row++) {
        for (size_t k = 0; k < run->moving_count; k++)
            slots[k] = start_of_row(&run->moving[k], row);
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

DEFINE_FORM(f16, through_f16, 1, 0, 0)
DEFINE_FORM(bf16, through_bf16, 1, 0, 0)

#endif

PROVIDE_KERNELS(dtype) {
    fusion_kernels *own = &fusion_slots[dtype];
    own->run = run_machine;
    own->chunk = CHUNK;
    own->load_scalar = (step_code *)load_step_01;
    own->fold = (step_code *)fold_step;
    own->copy.forms[0] = (step_code *)copy_step;
    own->where = (kernel_steps){NULL, {TERNARY_FORMS(NAME_FORM, where, where, 3)}};
    own->logical_not.forms[0] = (step_code *)logical_not_step_00;
#if LANE_BITS == 32
    own->round_to_f16.forms[0] = (step_code *)f16_step_00;
    own->round_to_bf16.forms[0] = (step_code *)bf16_step_00;
#endif
}
