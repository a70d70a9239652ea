#include "runtime/ops/attention.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "runtime/engines/attention.h"
#include "runtime/engines/move.h"

enum { QUERIES, KEYS, VALUES, GRADIENT };

static int64_t rows_of(const tn_tensor *x) { return x->shape.dims[x->shape.rank - 2]; }
static int64_t columns_of(const tn_tensor *x) { return x->shape.dims[x->shape.rank - 1]; }

attention_band band_of_attention(const attention_attributes *a, int64_t queries, int64_t keys) {
    const int64_t reach = a->causal_from_end ? keys - queries + 1 : a->flags & TN_CAUSAL ? 1 : keys;
    return (attention_band){reach, a->window ? least(a->window, keys) : queries + keys};
}

double scale_of_attention(const attention_attributes *a, int64_t depth) {
    return a->scale != 0 ? a->scale : 1 / sqrt((double)depth);
}

/* Why the shapes do not fit, or NULL. */
static const char *misfit(const tn_tensor *q, const tn_tensor *k, const tn_tensor *v) {
    const int64_t rank = q->shape.rank;
    if (rank < 2 || k->shape.rank != rank || v->shape.rank != rank)
        return "they need one rank, of 2 or more";
    for (int64_t i = 0; i < rank - 2; i++) {
        const int64_t own = q->shape.dims[i], shared = k->shape.dims[i];
        if (v->shape.dims[i] != shared || (i < rank - 3 && own != shared))
            return "leading axes differ";
        if (shared ? own % shared : own) return "the keys' heads do not divide the queries'";
    }
    if (columns_of(q) != columns_of(k)) return "depths differ";
    if (!columns_of(q)) return "the depth is 0";
    return rows_of(k) == rows_of(v) ? NULL : "each key needs one value";
}

static bool is_zero_or_normal(double x) {
    return x == 0 || (fabs(x) >= FLT_MIN && fabs(x) <= FLT_MAX);
}

static tn_status check_attributes(const char *name, const attention_attributes *a) {
    if (!is_zero_or_normal(a->scale))
        return fail(name, TN_ERROR_RANGE, "the scale %g is no normal number of f32", a->scale);
    if (!is_zero_or_normal(a->soft_cap) || a->soft_cap < 0)
        return fail(name, TN_ERROR_RANGE, "the soft cap %g is no positive normal number of f32",
                    a->soft_cap);
    if (a->window < 0) return fail(name, TN_ERROR_RANGE, "the window is %" PRId64, a->window);
    if (a->window && !a->causal_from_end)
        return fail(name, TN_ERROR_ARGUMENT, "a window needs causal_from_end");
    return check_flags(name, a->flags, TN_CAUSAL);
}

static tn_status check_mask(const op_call *call, const tn_tensor *mask) {
    if (check_dtype(call->name, "the mask", mask->dtype, DTYPES_BOOL | DTYPE_BIT(call->dtype)))
        return TN_ERROR_DTYPE;
    tn_shape scores = call->inputs[QUERIES]->shape;
    scores.dims[scores.rank - 1] = rows_of(call->inputs[KEYS]);
    if (broadcasts_to(&mask->shape, &scores)) return TN_OK;
    return fail(call->name, TN_ERROR_SHAPE, "the mask %s does not broadcast to the scores %s",
                SHAPE_TEXT(mask->shape), SHAPE_TEXT(scores));
}

static tn_status infer_attention(const op_call *call, op_result *result) {
    tn_tensor *const *in = call->inputs;
    const char *reason = misfit(in[QUERIES], in[KEYS], in[VALUES]);
    if (reason)
        return fail(call->name, TN_ERROR_SHAPE, "queries %s, keys %s and values %s: %s",
                    SHAPE_TEXT(in[QUERIES]->shape), SHAPE_TEXT(in[KEYS]->shape),
                    SHAPE_TEXT(in[VALUES]->shape), reason);
    result->shape = in[QUERIES]->shape;
    result->shape.dims[result->shape.rank - 1] = columns_of(in[VALUES]);
    const tn_status status = call->count > GRADIENT ? check_mask(call, in[GRADIENT]) : TN_OK;
    return status ? status : check_attributes(call->name, call->attributes);
}

/* `fixed` counts the operands before the mask. */
static attention_problem problem_of(const op_call *call, size_t fixed) {
    tn_tensor *const *in = call->inputs;
    const attention_attributes *a = call->attributes;
    const attention_band band = band_of_attention(a, rows_of(in[QUERIES]), rows_of(in[KEYS]));
    return (attention_problem){.queries = in[QUERIES],
                               .keys = in[KEYS],
                               .values = in[VALUES],
                               .mask = call->count > fixed ? in[fixed] : NULL,
                               .gradient = fixed > GRADIENT ? in[GRADIENT] : NULL,
                               .scale = scale_of_attention(a, columns_of(in[KEYS])),
                               .soft_cap = a->soft_cap,
                               .reach = band.reach,
                               .window = band.window};
}

static bool is_empty(const op_call *call) {
    return !call->inputs[QUERIES]->count || !call->inputs[VALUES]->count;
}

static tn_status run_attention(const op_call *call, tn_tensor *result) {
    const attention_problem problem = problem_of(call, GRADIENT);
    if (!is_empty(call)) return attend(call, &problem, result);
    zero_tensor(result);
    return TN_OK;
}

static tn_status infer_backward(const op_call *call, op_result *results) {
    for (int i = QUERIES; i <= VALUES; i++) results[i].shape = call->inputs[i]->shape;
    return TN_OK;
}

static tn_status run_backward(const op_call *call, tn_tensor *const *results) {
    const attention_problem problem = problem_of(call, GRADIENT + 1);
    if (!is_empty(call)) return attend_backward(call, &problem, results);
    for (int i = QUERIES; i <= VALUES; i++) zero_tensor(results[i]);
    return TN_OK;
}

const op_form attention_form = {.infer = infer_attention,
                                .run = run_attention,
                                .attribute_bytes = sizeof(attention_attributes)};
const op_form attention_backward_form = {.infer = infer_backward,
                                         .run_several = run_backward,
                                         .result_count = 3,
                                         .attribute_bytes = sizeof(attention_attributes)};

tn_tensor *tn_attention(tn_tensor *queries, tn_tensor *keys, tn_tensor *values, unsigned flags) {
    STANDARD_FLOAT_MODE;
    return DISPATCH(OP_attention, &(attention_attributes){.flags = flags}, queries, keys, values);
}

tn_tensor *tn_attention_with(tn_tensor *queries, tn_tensor *keys, tn_tensor *values,
                             tn_attention_options options) {
    STANDARD_FLOAT_MODE;
    if (check_reserved("attention_with", options.reserved, sizeof options.reserved)) return NULL;
    const attention_attributes a = {.scale = options.scale,
                                    .soft_cap = options.soft_cap,
                                    .window = options.window,
                                    .causal_from_end = options.causal_from_end};
    tn_tensor *inputs[] = {queries, keys, values, options.mask ? *options.mask : NULL};
    return dispatch(OP_attention_with, inputs, options.mask ? 4 : 3, &a);
}

tn_status attention_backward(tn_tensor *queries, tn_tensor *keys, tn_tensor *values,
                             tn_tensor *gradient, tn_tensor *mask, const attention_attributes *a,
                             tn_tensor **gradients) {
    tn_tensor *inputs[] = {queries, keys, values, gradient, mask};
    return dispatch_several(OP_attention_backward, inputs, mask ? 5 : 4, a, gradients);
}
