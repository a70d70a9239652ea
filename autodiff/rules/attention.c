/* First derivatives come from the backward primitive. The mask's, and second derivatives, come from
 * ordinary ops on the scores. In those, q, k and v are the operands, g is the result's gradient,
 * P = softmax(S) are the weights, and W = g v' is their gradient. */
#include <float.h>
#include <math.h>

#include "autodiff/rule.h"

enum { QUERIES, KEYS, VALUES, GRADIENT };

static tn_status all_gradients(const backward *b, tn_tensor *gradients[MAX_RESULTS]) {
    return attention_backward(b->x, b->y, b->z, b->gradient, b->count > 3 ? b->w : NULL,
                              b->attributes, gradients);
}
static tn_tensor *own_gradient(const backward *b) { return gradient_among(b, all_gradients); }

/* Floats are widened, and the keys and values have a head for each of the queries'. */
typedef struct {
    const attention_attributes *attributes;
    tn_dtype dtype;
    tn_tensor *q, *k, *v, *g, *mask;
    int64_t first_query, queries; /* q may be a slab of them */
    tn_tensor *seen;              /* bools, in the shape of the scores */
    tn_tensor *weights;
    tn_tensor *slope, *bend; /* of S in q k', and its derivative in q k' relative to itself */
} expansion;

static int64_t dim_from_end(const tn_tensor *x, int64_t back) {
    return back > x->shape.rank ? 1 : x->shape.dims[x->shape.rank - back];
}

/* The shape of keys or values, with `heads` for each of theirs on an axis of its own. */
static tn_shape grouped_shape(const tn_tensor *x, int64_t heads) {
    return TN_SHAPE(dims_product(&x->shape, 0, x->shape.rank - 2), heads, dim_from_end(x, 2),
                    dim_from_end(x, 1));
}

static tn_tensor *for_each_head(tn_tensor *x, const tn_tensor *queries) {
    if (!x || dim_from_end(x, 3) == dim_from_end(queries, 3)) return x;
    tn_shape shape = x->shape;
    shape.dims[shape.rank - 3] = dim_from_end(queries, 3);
    const int64_t heads = dim_from_end(queries, 3) / dim_from_end(x, 3);
    return tn_reshape(tn_broadcast_to(tn_reshape(x, grouped_shape(x, 1)), grouped_shape(x, heads)),
                      shape);
}

/* Adds up the terms of the heads that share keys or values, and rounds once. */
static tn_tensor *as_gradient_of(tn_tensor *terms, const tn_tensor *x) {
    if (terms && !same_shape(&terms->shape, &x->shape)) {
        const tn_shape grouped = grouped_shape(x, dim_from_end(terms, 3) / dim_from_end(x, 3));
        terms = tn_reshape(tn_sum(tn_reshape(terms, grouped), TN_AXES(1), 0), x->shape);
    }
    return cast_if_needed(terms, x->dtype);
}

static tn_tensor *largest_in(tn_tensor *x) {
    return tn_cast(tn_max(tn_abs(x), TN_ALL_AXES, 0), TN_F64);
}

/* f64 where a score could overflow in f32. TN_NO_DTYPE after an error. */
static tn_dtype dtype_for_scores(const backward *b) {
    const int64_t depth = dim_from_end(b->x, 1);
    const double factor = (double)depth * fmax(1, fabs(scale_of_attention(b->attributes, depth)));
    pause_observers(current_thread());
    tn_tensor *term = tn_multiply(largest_in(b->x), largest_in(b->y));
    resume_observers(current_thread());
    if (!term) return TN_NO_DTYPE;
    return tn_item(term) * factor < FLT_MAX / 2 ? computing_dtype(b->x->dtype) : TN_F64;
}

/* g and the mask lie in other places in the forward and the backward call. */
static expansion operands_of(const backward *b, tn_tensor *g, tn_tensor *mask) {
    const tn_dtype dtype = dtype_for_scores(b);
    if (dtype == TN_NO_DTYPE) return (expansion){0};
    return (expansion){.attributes = b->attributes,
                       .dtype = dtype,
                       .q = cast_if_needed(b->x, dtype),
                       .k = for_each_head(cast_if_needed(b->y, dtype), b->x),
                       .v = for_each_head(cast_if_needed(b->z, dtype), b->x),
                       .g = cast_if_needed(g, dtype),
                       .mask = mask,
                       .queries = dim_from_end(b->x, 2)};
}

static tn_tensor *row_products(tn_tensor *a, tn_tensor *b) {
    return tn_matmul_with(a, b, TN_TRANSPOSE_B);
}

static tn_tensor *where_seen(const expansion *e, tn_tensor *x) {
    return tn_where(e->seen, x, tn_num(0));
}

static tn_tensor *seen_by_position(const expansion *e, const tn_shape *scores) {
    const int64_t rows = scores->dims[scores->rank - 2], keys = scores->dims[scores->rank - 1];
    const attention_band band = band_of_attention(e->attributes, e->queries, keys);
    const int64_t first = e->first_query + band.reach;
    tn_tensor *ends = tn_range(tn_int(first), tn_int(first + rows), tn_int(1));
    tn_tensor *behind =
        tn_subtract(tn_expand_dims(ends, 1), tn_range(tn_int(0), tn_int(keys), tn_int(1)));
    return tn_logical_and(tn_greater(behind, tn_int(0)),
                          tn_less_equal(behind, tn_int(band.window)));
}

/* Fills in the rest of `e`. A row that sees nothing has weights of 0. */
static bool weigh(expansion *e) {
    tn_tensor *products = row_products(e->q, e->k);
    if (!products) return false;
    const double scale = scale_of_attention(e->attributes, dim_from_end(e->q, 1));
    const double cap = e->attributes->soft_cap;
    const bool adds = e->mask && e->mask->dtype != TN_BOOL;
    tn_tensor *seen = seen_by_position(e, &products->shape);
    if (e->mask)
        seen = tn_logical_and(seen, adds ? tn_not_equal(e->mask, tn_num(-INFINITY)) : e->mask);
    e->seen = tn_broadcast_to(seen, products->shape);
    tn_tensor *scores = tn_multiply(where_seen(e, products), tn_num(scale));
    e->slope = tn_full(e->dtype, TN_SCALAR, scale);
    if (cap > 0) {
        tn_tensor *ratios = tn_divide(scores, tn_num(cap)), *capped = tn_tanh(ratios);
        scores = tn_multiply(capped, tn_num(cap));
        e->slope = tanh_backward(e->slope, ratios);
        e->bend = tn_multiply(capped, tn_num(-2 * scale / cap));
    }
    if (adds) scores = tn_add(scores, cast_if_needed(e->mask, e->dtype));
    tn_tensor *sees_any = tn_any(e->seen, TN_AXES(-1), TN_KEEP_DIMS);
    tn_tensor *hidden = tn_where(sees_any, tn_full(e->dtype, TN_SCALAR, -INFINITY), tn_num(0));
    e->weights = where_seen(e, tn_softmax(tn_where(e->seen, scores, hidden), -1));
    return e->weights && e->slope && (cap == 0 || e->bend);
}

/* The gradient of the scores from that of the weights. */
static tn_tensor *through_softmax(const expansion *e, tn_tensor *x) {
    return where_seen(e, softmax_backward(where_seen(e, x), e->weights, -1));
}

static tn_tensor *queries_from(tn_tensor *x, int64_t first, int64_t end) {
    return x && dim_from_end(x, 2) > 1 ? tn_slice(x, -2, first, end, 1) : x;
}

static tn_tensor *mask_gradient_of_slab(expansion e, int64_t first, int64_t end) {
    composite c;
    composite_begin(&c, "gradients");
    e.first_query = first;
    e.q = queries_from(e.q, first, end);
    e.g = queries_from(e.g, first, end);
    e.mask = queries_from(e.mask, first, end);
    tn_tensor *terms = e.mask && weigh(&e) ? through_softmax(&e, row_products(e.g, e.v)) : NULL;
    return composite_end(&c, terms ? sum_to_shape(terms, &e.mask->shape) : NULL);
}

/* Halving keeps the slabs of scores small, and the joins few. */
static tn_tensor *mask_gradient_of(const expansion *e, int64_t first, int64_t end) {
    enum { SLAB_SCORES = 1 << 20 };
    const int64_t each = e->k->count / dim_from_end(e->k, 1);
    if (end - first < 2 || end - first <= SLAB_SCORES / most(each, 1))
        return mask_gradient_of_slab(*e, first, end);
    composite c;
    composite_begin(&c, "gradients");
    const int64_t middle = first + (end - first) / 2;
    tn_tensor *parts[] = {mask_gradient_of(e, first, middle), NULL};
    if (parts[0]) parts[1] = mask_gradient_of(e, middle, end);
    return composite_end(&c, dim_from_end(e->mask, 2) > 1 ? tn_concat(parts, 2, -2)
                                                          : tn_add(parts[0], parts[1]));
}

static tn_tensor *mask_gradient(const backward *b) {
    const expansion e = operands_of(b, b->gradient, b->w);
    if (!e.q || !e.k || !e.v || !e.g) return NULL;
    return cast_if_needed(mask_gradient_of(&e, 0, e.queries), b->w->dtype);
}

const rule attention_rule = {
    {{own_gradient, READS_ALL}, {own_gradient, READS_ALL}, {own_gradient, READS_ALL}}};
const rule attention_with_rule = {{{own_gradient, READS_ALL},
                                   {own_gradient, READS_ALL},
                                   {own_gradient, READS_ALL},
                                   {mask_gradient, READS_ALL}}};

/* factors x, or factors' x, in which a row of x that is not finite reaches only those that see it.
 */
static tn_tensor *product_of_seen(const expansion *e, tn_tensor *factors, tn_tensor *x,
                                  unsigned flags) {
    tn_tensor *is_finite = tn_is_finite(x);
    tn_tensor *all_finite = tn_all(is_finite, TN_ALL_AXES, 0);
    if (!all_finite) return NULL;
    if (tn_item(all_finite) != 0) return tn_matmul_with(factors, x, flags);
    tn_tensor *reached = tn_matmul_with(tn_cast(e->seen, e->dtype),
                                        tn_cast(tn_logical_not(is_finite), e->dtype), flags);
    return tn_where(tn_greater(reached, tn_num(0)), tn_num(NAN),
                    tn_matmul_with(factors, tn_where(is_finite, x, tn_num(0)), flags));
}

/* x less its weighted mean over the keys. */
static tn_tensor *centred(const expansion *e, tn_tensor *x) {
    x = where_seen(e, x);
    return tn_subtract(x, tn_sum(tn_multiply(e->weights, x), TN_AXES(-1), TN_KEEP_DIMS));
}

/* What comes back for the gradient of an operand. */
static tn_tensor *arriving(const backward *b, size_t operand, tn_dtype dtype) {
    tn_tensor *gradient = result_gradient(b, operand);
    return gradient ? cast_if_needed(gradient, dtype) : tn_zeros(dtype, operand_shape(b, operand));
}

/* The rule of the backward primitive. Let dq, dk and dv come back for its three gradients, and dS
 * and dP be the changes of S and P along dq and dk. Then it differentiates <g, dP v + P dv>. The
 * gradient of P in that is g dv' + centred(W) centred(dS), up to a constant in each row. */
static tn_tensor *second_derivative(const backward *b) {
    expansion e = operands_of(b, b->w, b->count > 4 ? operand_value(b, 4) : NULL);
    if (!e.q || !e.k || !e.v || !e.g) return NULL;
    tn_tensor *dq = arriving(b, QUERIES, e.dtype);
    tn_tensor *dk = for_each_head(arriving(b, KEYS, e.dtype), b->x);
    tn_tensor *dv = for_each_head(arriving(b, VALUES, e.dtype), b->x);
    if (!dq || !dk || !dv || !weigh(&e)) return NULL;
    tn_tensor *product_change =
        where_seen(&e, tn_add(row_products(dq, e.k), row_products(e.q, dk)));
    tn_tensor *score_change = tn_multiply(product_change, e.slope);
    if (b->operand == VALUES)
        return as_gradient_of(
            product_of_seen(&e, through_softmax(&e, score_change), e.g, TN_TRANSPOSE_A), b->z);
    if (b->operand == GRADIENT)
        return as_gradient_of(tn_add(product_of_seen(&e, through_softmax(&e, score_change), e.v, 0),
                                     product_of_seen(&e, e.weights, dv, 0)),
                              b->w);
    tn_tensor *pull = row_products(e.g, e.v);
    tn_tensor *of_scores =
        through_softmax(&e, tn_add(row_products(e.g, dv),
                                   tn_multiply(centred(&e, pull), centred(&e, score_change))));
    if (b->operand > GRADIENT)
        return cast_if_needed(sum_to_shape(of_scores, &e.mask->shape), e.mask->dtype);
    tn_tensor *of_change = tn_multiply(through_softmax(&e, pull), e.slope);
    tn_tensor *of_products = tn_multiply(of_scores, e.slope);
    if (e.bend)
        of_products =
            tn_add(of_products, tn_multiply(tn_multiply(of_change, product_change), e.bend));
    const bool of_keys = b->operand == KEYS;
    const unsigned flags = of_keys ? TN_TRANSPOSE_A : 0;
    return as_gradient_of(tn_add(product_of_seen(&e, of_change, of_keys ? dq : dk, flags),
                                 product_of_seen(&e, of_products, of_keys ? e.q : e.k, flags)),
                          of_keys ? b->y : b->x);
}

const rule attention_backward_rule = {{{second_derivative, READS_ALL},
                                       {second_derivative, READS_ALL},
                                       {second_derivative, READS_ALL},
                                       {second_derivative, READS_ALL}}};
