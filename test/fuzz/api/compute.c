/* Steps for the ops whose operands must fit each other in ways of their own. */
#include "api.h"

void step_choose(tn_tensor *x) {
    const tn_shape own = last_axes(x, TN_MAX_RANK);
    switch (below(6)) {
    case 0: MAKE(where, shaped(TN_BOOL, last_axes(x, below(4))), x, like(x)); break;
    case 1:
        MAKE(select, shaped(TN_BOOL, below(2) ? own : TN_SHAPE(size_along(x, 0))), like(x), x);
        break;
    case 2: MAKE(clip_by_value, x, like(x), like(x)); break;
    case 3: MAKE(incomplete_beta, like(x), like(x), x); break;
    case 4: MAKE(approximately_equal, x, like(x), number()); break;
    default: MAKE(leaky_relu, x, number());
    }
}

/* The packed tensor is held too, so that it meets every other op. */
static void use_packed(tn_tensor *x, tn_tensor *weights) {
    const tn_packing packing = (tn_packing)(rarely() ? integer() % 8 : below(3));
    tn_tensor *packed = for_this_step(tn_pack(weights, packing));
    switch (below(7)) {
    case 0: MAKE(pack, weights, packing); break;
    case 1: MAKE(linear, x, packed, beside(x, TN_SHAPE(size_along(packed, -1)))); break;
    case 2: MAKE(matmul_with, x, packed, flags(TN_TRANSPOSE_A | TN_TRANSPOSE_B)); break;
    case 3: MAKE(gather, packed, indices(small_shape(1), size_along(packed, -1)), axis()); break;
    case 4: MAKE(codes_of, packed); break;
    case 5: MAKE(scales_of, packed); break;
    default:
        MAKE(from_codes, packing, rarely() ? integer() : size_along(packed, 0),
             below(2) ? for_this_step(tn_codes_of(packed)) : operand(),
             for_this_step(tn_scales_of(packed)));
    }
}

void step_product(tn_tensor *x) {
    const unsigned all = TN_TRANSPOSE_A | TN_TRANSPOSE_B | TN_CONJUGATE_A | TN_CONJUGATE_B;
    const int64_t inner = size_along(x, -1), outer = dimension();
    tn_tensor *y = beside(x, TN_SHAPE(inner, outer));
    switch (below(10)) {
    case 8:
    case 9: use_packed(x, y); break;
    case 0: MAKE(matmul, x, y); break;
    case 1: MAKE(matmul, beside(x, TN_SHAPE(outer, size_along(x, -2))), x); break;
    case 2: MAKE(matmul_with, x, like(x), flags(all)); break;
    case 3: MAKE(linear, x, y, beside(x, TN_SHAPE(outer))); break;
    case 4: MAKE(tensor_dot, x, below(2) ? x : y, axes(), axes()); break;
    case 5: MAKE(tensor_dot_n, x, y, axis()); break;
    case 6:
        MAKE(tensor_dot_dynamic, x, x, indices(small_shape(1), 3), indices(small_shape(1), 3));
        break;
    default: MAKE(tensor_dot_dynamic_n, x, y, shaped(TN_I32, TN_SCALAR));
    }
}

void step_clip(tn_tensor *x) {
    const tensor_list list = operands_like(x);
    tensor_list clipped = list;
    tn_tensor *limit = beside(x, TN_SCALAR), *norm;
    switch (below(5)) {
    case 0: MAKE(clip_by_norm, x, limit, axes()); return;
    case 1: MAKE(clip_by_average_norm, x, limit); return;
    case 2: MAKE(global_norm, list.at, list.count); return;
    case 3:
        norm = tn_clip_by_global_norm(list.at, list.count, limit, clipped.at);
        made("clip_by_global_norm", norm);
        break;
    default:
        norm = tn_clip_by_given_norm(list.at, list.count, limit, beside(x, TN_SCALAR), clipped.at);
        made("clip_by_given_norm", norm);
    }
    filled(norm != NULL, clipped.at, list.count);
}

void step_quantized(tn_tensor *x) {
    const float low = (float)-number(), high = (float)number();
    const tn_shape weights = TN_SHAPE(size_along(x, -1), dimension());
    switch (below(6)) {
    case 0: MAKE(quantize, x, quantized_dtype(), low, high); break;
    case 1: MAKE(fake_quantize, x, quantized_dtype(), low, high); break;
    case 2: MAKE(quantized_relu_x, x, high, quantized_dtype()); break;
    case 3:
        MAKE(from_quantized, quantized_dtype(), TN_SHAPE(2), (int32_t[]){-77, 1}, low, high);
        break;
    case 4: MAKE(quantized_matmul, x, shaped(TN_QI8, weights)); break;
    default:
        MAKE(quantized_linear, x, shaped(TN_QU8, weights),
             shaped(TN_F32, TN_SHAPE(weights.dims[1])));
    }
}

void step_bins(tn_tensor *x) {
    tn_tensor *values = indices(last_axes(x, TN_MAX_RANK), dimension());
    double boundaries[256];
    const size_t count = below(COUNT_OF(boundaries));
    const double first = number(), spacing = fraction();
    for (size_t i = 0; i < count; i++) boundaries[i] = first + (double)i * spacing;
    switch (below(3)) {
    case 0: MAKE(bin_count, values, dtype(), integer(), integer()); break;
    case 1: MAKE(bin_count_weighted, values, x, integer(), integer()); break;
    default: MAKE(bucketize, x, boundaries, count);
    }
}

/* A callback that fails names the caller itself, so that every message is held to one rule. */
static tn_tensor *or_blame(tn_tensor *result, const char *caller) {
    if (!result) tn_set_error(TN_ERROR_RANGE, "%s: the callback failed", caller);
    return result;
}

static tn_tensor *sine(tn_tensor *x, void *caller) { return or_blame(tn_sin(x), caller); }

static tn_tensor *product_of_ends(tn_tensor *const *inputs, size_t count, void *caller) {
    return or_blame(tn_multiply(inputs[0], inputs[count - 1]), caller);
}

static tn_tensor *pass_back(const tn_backward_call *call, void *user) {
    (void)user;
    return call->gradient;
}

/* A Jacobian takes a backward pass for each element. */
static bool are_few(const tensor_list *list) {
    bool few = true;
    for (size_t i = 0; i < list->count; i++)
        few &= !list->at[i] || tn_elements_of(list->at[i]) <= 8;
    return few;
}

void step_callback(tn_tensor *x) {
    const tensor_list in = operands_like(x);
    tensor_list out = in;
    const tn_custom_op op = {.name = "custom",
                             .forward = product_of_ends,
                             .backward = rarely() ? NULL : pass_back,
                             .user = "custom"};
    switch (below(are_few(&in) ? 6 : 4)) {
    case 0: MAKE(apply_unary, x, sine, "apply_unary"); break;
    case 1: MAKE(custom, in.at, in.count, &op); break;
    case 2: MAKE(jvp, in.at, in.at, in.count, product_of_ends, "jvp"); break;
    case 3:
        filled(DO(hvp, in.at, in.at, in.count, product_of_ends, "hvp", out.at), out.at, in.count);
        break;
    case 4:
        filled(DO(jacobian, in.at, in.count, product_of_ends, "jacobian", out.at), out.at,
               in.count);
        break;
    default: DO(check_gradients, in.at, in.count, product_of_ends, "check_gradients", fraction());
    }
}
