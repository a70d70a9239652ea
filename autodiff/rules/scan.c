#include "autodiff/rules/partial_products.h"
#include "autodiff/slabs.h"

static tn_tensor *cumsum_gradient(const backward *b) {
    const scan_attributes *along = b->attributes;
    return tn_cumsum(b->gradient, along->axis, along->flags ^ TN_REVERSE);
}

/* Carries a gradient back through the factors. */
static tn_tensor *adjoint(const backward *b, tn_tensor *gradient, tn_tensor *factors) {
    const scan_attributes *along = b->attributes;
    return recurrence(gradient, conjugated(factors), along->axis, along->flags ^ TN_REVERSE);
}

static tn_tensor *inclusive_adjoint(const backward *b, tn_tensor *gradient, tn_tensor *x) {
    tn_tensor *carried = chain(gradient, x);
    tn_tensor *later = adjoint(b, carried, x);
    tn_release(carried);
    return tn_add(gradient, later);
}

/* An element's gradient is the product before it, times what comes back from after it. The
 * inclusive product is x times the exclusive one. */
static tn_tensor *cumprod_in(const backward *b, tn_dtype dtype) {
    const scan_attributes *along = b->attributes;
    tn_tensor *x = cast_if_needed(b->x, dtype);
    tn_tensor *gradient = cast_if_needed(b->gradient, dtype);
    tn_tensor *after = (along->flags & TN_EXCLUSIVE ? adjoint : inclusive_adjoint)(b, gradient, x);
    tn_tensor *before = tn_cumprod(x, along->axis, along->flags | TN_EXCLUSIVE);
    bool has_room = true;
    if (check_room(before, after, &has_room)) return NULL;
    return has_room ? chain(after, before) : cast_if_needed(cumprod_in(b, doubled(dtype)), dtype);
}

static tn_tensor *cumprod_of_lines(const backward *b) {
    return cumprod_in(b, computing_dtype(b->x->dtype));
}

static tn_tensor *cumprod_gradient(const backward *b) {
    return by_lines(b, cumprod_of_lines,
                    only_axis(b->x, ((const scan_attributes *)b->attributes)->axis));
}

static tn_tensor *terms_gradient(const backward *b) { return adjoint(b, b->gradient, b->y); }
static tn_tensor *factors_gradient(const backward *b) {
    return chain(terms_gradient(b), b->result);
}

const rule cumsum_rule = {{{cumsum_gradient, 0}}};
const rule cumprod_rule = {{{cumprod_gradient, READS_X}}};
const rule recurrence_rule = {
    {{terms_gradient, READS_Y}, {factors_gradient, READS_Y | READS_RESULT}}};
