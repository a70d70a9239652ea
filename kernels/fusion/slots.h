/* The accumulator machine that runs fused elementwise ops. A chunk of eight vectors stays in
 * registers. Each instruction applies one function to it and to at most two operands from memory,
 * and jumps to the next, as the stages of Skia's raster pipeline do. So a formula runs almost as if
 * it had been compiled, with no executable memory.
 *
 * The machine knows only floats. It holds a bool as a flag: a float that is 0 or 1. */
#ifndef KERNELS_FUSION_SLOTS_H
#define KERNELS_FUSION_SLOTS_H

#include "kernels/signatures.h"

/* As many as both x86-64 and AArch64 pass in registers. */
enum { CHUNK_VECTORS = 8 };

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
    chunk_place load, operands[2], store;
    bool is_last; /* the program ends after the store */
} instruction;

/* A step's form says which argument of its function is `held` in the accumulator. The others are
 * its operands, in order, and bit i of `scalars` is set if operand i is one element. */
#define STEP_FORM(held, scalars) ((held) << 2 | (scalars))
enum { STEP_FORMS = STEP_FORM(3, 0) };

/* The steps that compute what `kernel` does. A form that is too rare to pay for its code is NULL.
 */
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
    char *spare; /* room for a chunk, in each result; a program has one at least. Else NULL */
} machine_rows;

/* The machine takes whole chunks. If `count` is less than one, there must be room for the rest. If
 * it is no multiple of one, the last chunk overlaps the one before, so a program that writes what
 * it reads must say that it is `in_place`. */
typedef struct {
    const instruction *program;
    char **slots;
    const machine_rows *moving; /* where the first slots point in each row */
    size_t moving_count, rows, count;
    bool is_in_place;
} machine_run;

typedef void machine_loop(const machine_run *run);

/* A jump costs more than one of these ops does, so some pairs of them are one step. */
typedef enum {
    BASIC_NONE,
    BASIC_ADD,
    BASIC_SUBTRACT,
    BASIC_SUBTRACT_FROM, /* y - x */
    BASIC_MULTIPLY,
    BASIC_SQUARE,
    BASIC_SQUARED_DIFFERENCE,
    BASIC_CHAIN,
    BASIC_COUNT
} basic_op;

/* outer(inner(x, y), z), or outer(inner(x), y). It rounds twice, as the two ops would. */
typedef struct {
    kernel_steps steps;
    /* If `outer` adds: loops for a program of that step alone, whose last argument is also its
     * result. They store the sum over the rows, which they keep in registers. The second takes a
     * scalar y. */
    machine_loop *sum_rows[2];
} compound;

typedef struct {
    machine_loop *run;
    size_t chunk; /* in elements */
    step_code *load_scalar;
    /* Stores one vector for each chunk: the sum of its vectors, without the elements that are
     * repeated or past the end. */
    step_code *fold;
    kernel_steps copy;
    kernel_steps where, logical_not;          /* of flags */
    kernel_steps round_to_f16, round_to_bf16; /* from f32 to the nearest half, and back */
    const compound *compounds[BASIC_COUNT][BASIC_COUNT]; /* by inner and outer op */
} fusion_kernels;

extern fusion_kernels fusion_slots[DTYPE_COUNT];

#endif
