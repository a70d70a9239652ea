/* Which frequency lies where in a spectrum. */
#include <inttypes.h>
#include <math.h>

#include "runtime/core/scope.h"

static tn_tensor *frequencies(const char *name, tn_dtype dtype, int64_t length, double spacing,
                              bool is_real) {
    STANDARD_FLOAT_MODE;
    if (check_dtype(name, "the dtype", dtype, DTYPES_FLOAT)) return NULL;
    if (length < 1)
        return REFUSE(name, TN_ERROR_SHAPE, "a transform has at least one point, not %" PRId64,
                      length);
    if (!isfinite(spacing) || spacing == 0)
        return REFUSE(name, TN_ERROR_RANGE, "the spacing is %g; it must be finite and not 0",
                      spacing);
    const int64_t lowest = is_real ? 0 : -(length / 2);
    const int64_t end = is_real ? length / 2 + 1 : lowest + length;
    composite c;
    composite_begin(&c, name);
    tn_tensor *cycles = tn_roll(tn_range(tn_int(lowest), tn_int(end), tn_int(1)), 0, lowest);
    tn_tensor *exact = tn_divide(tn_cast(cycles, TN_F64), tn_num((double)length * spacing));
    return composite_end(&c, tn_cast(exact, dtype));
}

tn_tensor *tn_fft_frequencies(tn_dtype dtype, int64_t length, double spacing) {
    return frequencies("fft_frequencies", dtype, length, spacing, false);
}

tn_tensor *tn_rfft_frequencies(tn_dtype dtype, int64_t length, double spacing) {
    return frequencies("rfft_frequencies", dtype, length, spacing, true);
}

static tn_tensor *shifted(const char *name, tn_tensor *x, const tn_axes *axes, int direction) {
    axis_set set = 0;
    if (check_dense(name, x) || resolve_axes(name, axes, x->shape.rank, &set)) return NULL;
    composite c;
    composite_begin(&c, name);
    tn_tensor *rolled = set ? x : tn_copy(x);
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (has_axis(set, axis))
            rolled = tn_roll(rolled, axis, direction * (x->shape.dims[axis] / 2));
    return composite_end(&c, rolled);
}

tn_tensor *tn_fft_shift(tn_tensor *x, tn_axes axes) { return shifted("fft_shift", x, &axes, 1); }
tn_tensor *tn_ifft_shift(tn_tensor *x, tn_axes axes) { return shifted("ifft_shift", x, &axes, -1); }
