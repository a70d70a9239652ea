#include "runtime/table.h"

#include "runtime/dispatch.h"

/* NOLINTBEGIN(readability-redundant-declaration): rows share forms */
#define OP(id, name, form, ...) extern const op_form form##_form;
#include "runtime/table/all.def"
#undef OP
/* NOLINTEND(readability-redundant-declaration) */

const op_row op_table[OP_COUNT] = {
#define OP(id, name, form, operands, dtypes, result, kernel, cost)                                 \
    {name, &form##_form, operands, DTYPES_##dtypes, RESULT_##result, offsetof(kernel_set, kernel), \
     cost},
#include "runtime/table/all.def"
#undef OP
};
