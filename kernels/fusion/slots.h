/* The accumulator machine that runs fused elementwise ops. A chunk of eight vectors stays in
 * registers. Each instruction applies one function to it and to at most one operand from memory,
 * and jumps to the next, as the stages of Skia's raster pipeline do. So a formula runs almost as if
 * it had been compiled, with no executable memory. */
#ifndef KERNELS_FUSION_SLOTS_H
#define KERNELS_FUSION_SLOTS_H

#include "kernels/signatures.h"

/* The code of an instruction. Its real type has vectors, and is in machine.h. */
typedef void step_code(void);

/* Memory at slots[slot] + (offset & mask), where `offset` is the chunk's place in bytes. The mask
 * is -1 for a whole run, and 0 for a scalar or for a chunk that was put aside. */
typedef struct {
    int32_t slot, mask;
} chunk_place;

/* It may load the accumulator before its step, and store it afterwards: a branch costs less than a
 * jump to another instruction would. A slot of -1 leaves either out. */
typedef struct {
    step_code *code;
    chunk_place load, operand, store;
    bool adds;    /* the store adds to what is there */
    bool is_last; /* the program ends after the store */
} instruction;

/* A step computes f(accumulator, operand), or f(accumulator) if it is unary. These bits give
 * f(operand, accumulator), and an operand that is one element. */
enum { STEP_REVERSED = 1, STEP_SCALAR = 2, STEP_FORMS = 4 };

/* The steps that compute what `kernel` does. Only cheap binary ops have more than the first. */
typedef struct {
    map_kernel *kernel;
    step_code *forms[STEP_FORMS];
} kernel_steps;

/* NULL for a kernel without steps, which a fused loop then calls on each tile. */
const kernel_steps *steps_of(map_kernel *kernel);

/* Collects the steps of all kernels. No kernel may be running. */
void index_steps(void);

typedef struct {
    char *first;
    ptrdiff_t row_bytes;
} machine_rows;

/* `count` is at least a chunk. If it is no multiple of one, the last chunk overlaps the one before,
 * so the program must then not write what it reads. */
typedef struct {
    const instruction *program;
    char **slots;
    const machine_rows *moving; /* where the first slots point in each row */
    size_t moving_count, rows, count;
} machine_run;

typedef struct {
    void (*run)(const machine_run *run);
    size_t chunk; /* in elements */
    step_code *load_scalar;
    kernel_steps copy;
    kernel_steps round_to_f16, round_to_bf16; /* from f32 to the nearest half, and back */
} fusion_kernels;

extern fusion_kernels fusion_slots[DTYPE_COUNT];

#endif
