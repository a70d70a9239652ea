#include "autodiff/rule.h"

/* Linspace is linear in its ends, so its derivative in one is the linspace with 1 there and 0 at
 * the other. */
static tn_tensor *end_gradient(const backward *b) {
    const tn_dtype dtype = operand_dtype(b, 0);
    const tn_dtype wide = computing_dtype(dtype);
    tn_tensor *shares = tn_linspace(tn_full(wide, TN_SCALAR, b->operand == 0),
                                    tn_int(b->operand == 1), *(const int64_t *)b->attributes);
    return cast_if_needed(tn_sum(chain(shares, widened(b->gradient)), TN_ALL_AXES, 0), dtype);
}

const rule range_rule = {{{zero_gradient, 0}, {zero_gradient, 0}, {zero_gradient, 0}}};
const rule linspace_rule = {{{end_gradient, 0}, {end_gradient, 0}}};
