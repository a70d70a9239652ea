/* The op table. A primitive is declared once, as a row in table/<family>.def:
 *
 *   OP(id, name, form, operands, dtypes, result, kernel, cost)
 *
 * id        gives the constant OP_<id>, and names the gradient rule <id>_rule
 * name      the public function without tn_, for messages
 * form      <form>_form infers and runs it
 * operands  a letter for each: v a value, b bools, i indices, a anything, p packed weights;
 *           a last * allows any number more of the one before
 * dtypes    DTYPES_<dtypes> are accepted for the values, which all share one
 * result    RESULT_<result> is the dtype that the form starts from
 * kernel    SLOT(family, member), or NO_SLOT if it has none of its own
 * cost      of one f32 element, in the pool's units
 */
#ifndef RUNTIME_CORE_TABLE_H
#define RUNTIME_CORE_TABLE_H

#include "runtime/base/dtype.h"

typedef enum {
#define OP(id, ...) OP_##id,
#include "runtime/core/table/all.def"
#undef OP
    OP_COUNT
} op_id;

typedef enum {
    RESULT_SAME,
    RESULT_BOOL,
    RESULT_U8,
    RESULT_I64,
    RESULT_F64,
    RESULT_PART,
    RESULT_COMPLEX
} result_rule;

typedef struct {
    const char *name;
    const struct op_form *form;
    const char *operands;
    dtype_set dtypes;
    result_rule result;
    const void *first_slot; /* that of the first dtype, or NULL */
    size_t slot_stride;
    int cost;
} op_row;

extern const op_row op_table[OP_COUNT];

/* The address of a row's slot for exactly this dtype. */
static inline const void *kernel_slot(const op_row *op, tn_dtype dtype) {
    return (const char *)op->first_slot + (size_t)dtype * op->slot_stride;
}

#endif
