#include "runtime/core/table.h"

#include "runtime/core/dispatch.h"

#define OP(id, name, form, ...) extern const op_form form##_form;
#include "runtime/core/table/all.def"
#undef OP

#define SLOT(family, member) &family##_slots[0].member, sizeof family##_slots[0]
#define NO_SLOT NULL, 0

const op_row op_table[OP_COUNT] = {
#define OP(id, name, form, operands, dtypes, result, kernel, cost)                                 \
    {name, &form##_form, operands, DTYPES_##dtypes, RESULT_##result, kernel, cost},
#include "runtime/core/table/all.def"
#undef OP
};
