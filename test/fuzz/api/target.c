/* Any bytes, as a sequence of calls. */
#include "api.h"

enum { MAX_STEPS = 48 };

/* A step that is listed twice comes up twice as often. */
static step *const steps[] = {
    step_fourier,  step_rearrange, step_search,     step_statistics,  step_samplers,  step_make,
    step_owners,   step_tapes,     step_tapes,      step_settings,    step_unary,     step_binary,
    step_binary,   step_reduction, step_along_axis, step_segments,    step_view,      step_view,
    step_join,     step_index,     step_layout,     step_write,       step_read,      step_shape,
    step_choose,   step_product,   step_clip,       step_layer,       step_quantized, step_bins,
    step_callback, step_optimizer, step_optimizer,  step_schedule,    step_files,     step_image,
    step_image,    step_dlpack,    step_linalg,     step_contraction,
};

/* A reserve so small that many calls do not fit. What the step makes outlives its handle. */
static void step_in_real_time(tn_tensor *x) {
    static step *const computing[] = {step_fourier, step_unary,  step_binary, step_reduction,
                                      step_product, step_linalg, step_tapes,  step_layer};
    tn_reserve *reserve = tn_reserve_create(64 * (size_t)below(256));
    check_outcome("reserve_create", !reserve);
    if (reserve && DO(real_time_begin, reserve)) {
        PICK(computing)(x);
        REQUIRE(tn_real_time_end() == TN_OK);
    }
    tn_reserve_free(reserve);
}

void try_input(const uint8_t *data, size_t size) {
    begin_input(data, size);
    for (int i = 0; i < MAX_STEPS && !input_is_over(); i++) {
        step *const chosen = below(32) == 31 ? step_in_real_time : PICK(steps);
        chosen(operand());
        release_operands();
        REQUIRE(tn_error_code() == TN_OK);
    }
    end_training();
    end_state();
}
