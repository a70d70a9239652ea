#include <math.h>

#include "runtime/base/element.h"
#include "runtime/ops/elementwise.h"

static bool has_dtype(const tn_tensor *x, dtype_set set) {
    return x && dtype_in(tn_dtype_of(x), set);
}

/* Part by part, since a complex product would turn the -inf of log 0 into NaN. */
static tn_tensor *complex_log(const char *name, tn_tensor *x, double over_ln_base) {
    composite c;
    composite_begin_fusable(&c, name);
    tn_tensor *natural = tn_log(x), *factor = tn_num(over_ln_base);
    return composite_end(&c, tn_complex(tn_multiply(tn_real(natural), factor),
                                        tn_multiply(tn_imag(natural), factor)));
}

tn_tensor *tn_log2(tn_tensor *x) {
    return has_dtype(x, DTYPES_COMPLEX) ? complex_log("log2", x, M_LOG2E) : apply_unary(OP_log2, x);
}

tn_tensor *tn_log10(tn_tensor *x) {
    return has_dtype(x, DTYPES_COMPLEX) ? complex_log("log10", x, M_LOG10E)
                                        : apply_unary(OP_log10, x);
}

tn_tensor *tn_log_add_exp(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_log_add_exp, x, y); }
tn_tensor *tn_erfinv(tn_tensor *x) { return apply_unary(OP_erfinv, x); }
tn_tensor *tn_hypot(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_real_hypot, x, y); }
tn_tensor *tn_copysign(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_copysign, x, y); }
tn_tensor *tn_sign_bit(tn_tensor *x) { return apply_unary(OP_sign_bit, x); }
tn_tensor *tn_next_after(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_next_after, x, y); }

tn_tensor *tn_truncate(tn_tensor *x) {
    if (!has_dtype(x, DTYPES_INTEGER)) return apply_unary(OP_truncate, x);
    composite c;
    composite_begin_fusable(&c, "truncate");
    return composite_end(&c, tn_round(x));
}

tn_float_limits tn_float_limits_of(tn_dtype dtype) {
    STANDARD_FLOAT_MODE;
    if (check_dtype("float_limits_of", "the dtype", dtype, DTYPES_INEXACT))
        return (tn_float_limits){NAN, NAN, NAN};
    const tn_dtype part = part_dtype(dtype);
    const double epsilon = 2 - value_below(part, 2);
    const double smallest_normal = -value_below(part, 0) / epsilon;
    /* The exponents of an IEEE format run from 1 - bias to bias. */
    return (tn_float_limits){epsilon, smallest_normal, (2 - epsilon) * (2 / smallest_normal)};
}

static tn_tensor *nearest_finite(double value, double largest) {
    return tn_num(fabs(value) > largest ? copysign(largest, value) : value);
}

tn_tensor *tn_nan_to_num(tn_tensor *x, double nan, double positive, double negative) {
    const char *name = "nan_to_num";
    if (check_layout(name, x)) return NULL;
    if (check_dtype(name, "operands", x->dtype, DTYPES_INEXACT)) return NULL;
    const double largest = tn_float_limits_of(x->dtype).largest;
    composite c;
    composite_begin_fusable(&c, name);
    if (dtype_in(x->dtype, DTYPES_COMPLEX))
        return composite_end(&c, tn_complex(tn_nan_to_num(tn_real(x), nan, positive, negative),
                                            tn_nan_to_num(tn_imag(x), nan, positive, negative)));
    return composite_end(&c, DISPATCH(OP_nan_to_num, NULL, x, nearest_finite(nan, largest),
                                      nearest_finite(positive, largest),
                                      nearest_finite(negative, largest)));
}
