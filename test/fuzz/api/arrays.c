/* Steps for transforms, rearranging, searching, statistics and the samplers. */
#include "api.h"

static tn_fft_options fft_options(void) {
    return (tn_fft_options){.signal = (tn_signal_kind)below(4),
                            .inverse = below(2),
                            .scaling = (tn_fft_scaling)below(4),
                            .lengths = {below(2) ? 0 : dimension(), rarely() ? integer() : 0}};
}

void step_fourier(tn_tensor *x) {
    const tn_shape window = TN_SHAPE(below(2) ? dimension() : 2 * (size_along(x, -1) % 64));
    switch (below(15)) {
    case 0: MAKE(fft, x, axes()); break;
    case 1: MAKE(ifft, x, axes()); break;
    case 2: MAKE(rfft, x, axes()); break;
    case 3: MAKE(irfft, x, axes(), dimension()); break;
    case 4: MAKE(hfft, x, axes(), dimension()); break;
    case 5: MAKE(ihfft, x, axes()); break;
    case 6: MAKE(fft_with, x, axes(), fft_options()); break;
    case 7: MAKE(fft_shift, x, axes()); break;
    case 8: MAKE(ifft_shift, x, axes()); break;
    case 9: MAKE(fft_frequencies, dtype(), dimension(), number()); break;
    case 10: MAKE(rfft_frequencies, dtype(), dimension(), number()); break;
    case 11:
        MAKE(window, dtype(), dimension(), (tn_window_kind)below(5), flags(TN_PERIODIC));
        break;
    case 12: MAKE(kaiser_window, dtype(), dimension(), number(), flags(TN_PERIODIC)); break;
    case 13: MAKE(stft, x, beside(x, window), integer()); break;
    default:
        MAKE(istft, x,
             shaped(TN_F32, TN_SHAPE(window.dims[0] > 1 ? window.dims[0] / 2 * 2 - 1 : -1)),
             integer(), integer());
    }
}

static void several_views(tn_tensor *x) {
    const tensor_list inputs = operands_like(x);
    tn_tensor *outputs[MAX_LIST];
    const unsigned kind = below(3);
    const bool succeeded = kind == 0   ? DO(unstack, x, axis(), inputs.count, outputs)
                           : kind == 1 ? DO(broadcast_together, inputs.at, inputs.count, outputs)
                                       : DO(mesh_grid, inputs.at, inputs.count, outputs);
    filled(succeeded, outputs, inputs.count);
}

void step_rearrange(tn_tensor *x) {
    const int along = axis();
    switch (below(9)) {
    case 0: MAKE(unfold, x, along, integer(), integer()); break;
    case 1: MAKE(fold, x, along, integer()); break;
    case 2: MAKE(roll, x, along, integer()); break;
    case 3: MAKE(slice_update, x, along, integer(), like(x)); break;
    case 4: MAKE(repeat, x, indices(TN_SHAPE(size_along(x, along)), 3), along); break;
    case 5: MAKE(tril, x, integer()); break;
    case 6: MAKE(triu, x, integer()); break;
    case 7: MAKE(move_axis, x, along, axis()); break;
    default: several_views(x);
    }
}

static void distinct_values(tn_tensor *x) {
    tn_tensor *extras[3];
    const bool with_firsts = below(2);
    tn_tensor *values = with_firsts ? tn_unique_all(x, &extras[2], &extras[0], &extras[1])
                                    : tn_unique(x, &extras[0], &extras[1]);
    made(with_firsts ? "unique_all" : "unique", values);
    filled(values != NULL, extras, 2 + (size_t)with_firsts);
}

void step_search(tn_tensor *x) {
    const int along = axis();
    const tn_shape own = last_axes(x, TN_MAX_RANK);
    switch (below(6)) {
    case 0: MAKE(take_along_axis, x, indices(own, size_along(x, along)), along); break;
    case 1: MAKE(put_along_axis, x, indices(own, size_along(x, along)), like(x), along); break;
    case 2: MAKE(non_zero, x); break;
    case 3: MAKE(boolean_mask, x, shaped(TN_BOOL, TN_SHAPE(size_along(x, 0)))); break;
    case 4: MAKE(search_sorted, x, like(x), flags(TN_AFTER_TIES)); break;
    default: distinct_values(x);
    }
}

void step_statistics(tn_tensor *x) {
    switch (below(7)) {
    case 0: MAKE(standard_deviation, x, axes(), fraction(), flags(TN_KEEP_DIMS)); break;
    case 1: MAKE(quantile, x, axis(), fraction(), flags(TN_KEEP_DIMS)); break;
    case 2: MAKE(median, x, axis(), flags(TN_KEEP_DIMS)); break;
    case 3: MAKE(cummax, x, axis(), flags(TN_EXCLUSIVE | TN_REVERSE)); break;
    case 4: MAKE(cummin, x, axis(), flags(TN_EXCLUSIVE | TN_REVERSE)); break;
    case 5: MAKE(diff, x, axis(), integer() % 16); break;
    default: MAKE(nan_to_num, x, number(), number(), number());
    }
}

void step_samplers(tn_tensor *x) {
    switch (below(6)) {
    case 0: MAKE(random_integers, stream(), dtype(), shape(), integer(), integer()); break;
    case 1: MAKE(random_bernoulli, stream(), shape(), fraction()); break;
    case 2: MAKE(random_exponential, stream(), dtype(), shape(), number()); break;
    case 3: MAKE(random_gamma, stream(), dtype(), shape(), number(), number()); break;
    case 4: MAKE(random_categorical, stream(), x, dimension()); break;
    default:
        MAKE(random_truncated_normal, stream(), dtype(), shape(), number(), number(), number(),
             number());
    }
}
