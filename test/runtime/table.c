/* The op table against the kernels. A row without a gradient rule already fails to link. */
#include "runtime/core/table.h"

#include <string.h>

#include "test/harness/suite.h"

static bool is_filled(const op_row *op, tn_dtype dtype) {
    void *kernel = NULL;
    memcpy(&kernel, kernel_slot(op, dtype), sizeof kernel);
    return kernel;
}

/* A dtype is served by its own kernel, or by that of its computing dtype or of its parts. */
TEST(every_row_has_a_kernel_for_each_accepted_dtype) {
    ck_assert_ptr_nonnull(tn_isa()); /* fills the slots */
    for (const op_row *op = op_table; op < op_table + OP_COUNT; op++) {
        for (tn_dtype dtype = 0; op->first_slot && dtype < DTYPE_COUNT; dtype++) {
            if (!dtype_in(dtype, op->dtypes)) continue;
            ck_assert_msg(is_filled(op, dtype) || is_filled(op, computing_dtype(dtype)) ||
                              is_filled(op, part_dtype(dtype)),
                          "%s has no kernel for %s", op->name, tn_dtype_name(dtype));
        }
    }
}
