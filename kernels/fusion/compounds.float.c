/* Steps that do two basic ops. With z in the accumulator, they also spare a store: a sum of
 * products never leaves the registers. */
#include "kernels/arithmetic/basic.h"
#include "kernels/fusion/machine.h"

INLINE vec subtract_from(operands in) { return in.y - in.x; }

INLINE void sum_rows(const machine_run *run, int arity, int form, map_fn *add_term) {
    const instruction *step = run->program;
    const machine_rows x = run->moving[step->operands[0].slot];
    const machine_rows y = run->moving[step->operands[arity - 2].slot];
    char *out = run->moving[step->store.slot].first;
    const size_t last = run->count * sizeof(lane) - CHUNK_BYTES;
    for (size_t offset = 0;; offset = smaller(offset + CHUNK_BYTES, last)) {
        vec a[CHUNK_VECTORS] = {{0}};
        const char *own_x = x.first + offset, *own_y = y.first + (form & 2 ? 0 : offset);
        for (ptrdiff_t row = 0; row < (ptrdiff_t)run->rows; row++) {
            const chunk_operands terms = {{(const lane *)(own_x + row * x.row_bytes),
                                           (const lane *)(own_y + row * y.row_bytes)}};
            apply_to_chunk(a, terms, arity, form, add_term);
        }
        store_chunk((lane *)(out + offset), a);
        if (offset == last) return;
    }
}

#define COMPOUND_STEPS(inner, outer)                                                               \
    INLINE vec inner##_then_##outer(operands in) {                                                 \
        return outer((operands){.x = inner(in), .y = in.z});                                       \
    }                                                                                              \
    COMPOUND_FORMS(DEFINE_FORM, inner##_##outer, inner##_then_##outer, 3)

#define COMPOUND(inner, outer)                                                                     \
    COMPOUND_STEPS(inner, outer)                                                                   \
    static const compound inner##_##outer = {                                                      \
        .steps.forms = {COMPOUND_FORMS(NAME_FORM, inner##_##outer, , 3)}}

#define SUMMING_COMPOUND(inner)                                                                    \
    COMPOUND_STEPS(inner, add)                                                                     \
    static void sum_##inner(const machine_run *run) {                                              \
        sum_rows(run, 3, STEP_FORM(2, 0), inner##_then_add);                                       \
    }                                                                                              \
    static void sum_##inner##_by_scalars(const machine_run *run) {                                 \
        sum_rows(run, 3, STEP_FORM(2, 2), inner##_then_add);                                       \
    }                                                                                              \
    static const compound inner##_add = {{NULL, {COMPOUND_FORMS(NAME_FORM, inner##_add, , 3)}},    \
                                         {sum_##inner, sum_##inner##_by_scalars}}

SUMMING_COMPOUND(multiply);
SUMMING_COMPOUND(squared_difference);
SUMMING_COMPOUND(chain);
COMPOUND(add, add);
COMPOUND(add, multiply);
COMPOUND(subtract, add);
COMPOUND(subtract, multiply);
COMPOUND(multiply, subtract);
COMPOUND(multiply, subtract_from);
COMPOUND(multiply, multiply);
COMPOUND(chain, chain);

INLINE vec square_then_add(operands in) { return square(in) + in.y; }
BINARY_FORMS(DEFINE_FORM, square_add, square_then_add, 2)
static void sum_square(const machine_run *run) {
    sum_rows(run, 2, STEP_FORM(1, 0), square_then_add);
}
static const compound square_add = {{NULL, {BINARY_FORMS(NAME_FORM, square_add, , 2)}},
                                    {sum_square, NULL}};

PROVIDE_KERNELS(dtype) {
    const compound *(*by)[BASIC_COUNT] = fusion_slots[dtype].compounds;
    by[BASIC_ADD][BASIC_ADD] = &add_add;
    by[BASIC_ADD][BASIC_MULTIPLY] = &add_multiply;
    by[BASIC_SUBTRACT][BASIC_ADD] = &subtract_add;
    by[BASIC_SUBTRACT][BASIC_MULTIPLY] = &subtract_multiply;
    by[BASIC_MULTIPLY][BASIC_ADD] = &multiply_add;
    by[BASIC_MULTIPLY][BASIC_SUBTRACT] = &multiply_subtract;
    by[BASIC_MULTIPLY][BASIC_SUBTRACT_FROM] = &multiply_subtract_from;
    by[BASIC_MULTIPLY][BASIC_MULTIPLY] = &multiply_multiply;
    by[BASIC_SQUARE][BASIC_ADD] = &square_add;
    by[BASIC_SQUARED_DIFFERENCE][BASIC_ADD] = &squared_difference_add;
    by[BASIC_CHAIN][BASIC_ADD] = &chain_add;
    by[BASIC_CHAIN][BASIC_CHAIN] = &chain_chain;
}
