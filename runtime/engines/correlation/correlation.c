/* The choice of a method. */
#include "runtime/engines/correlation/methods.h"

tn_status correlate(thread_state *thread, const correlation *c, const char *function) {
    if (suits_winograd(c, false)) return correlate_by_winograd(thread, c, function);
    if (suits_depthwise(c, false)) return correlate_depthwise(thread, c, false, function);
    if (suits_planes(c)) return correlate_by_planes(thread, c, false, function);
    if (suits_product(c)) return correlate_as_product(thread, c, false, function);
    return correlate_directly(thread, c, false, function);
}

tn_status correlate_for_weights(thread_state *thread, const correlation *c, const char *function) {
    if (suits_winograd(c, true)) {
        bool is_done = false;
        const tn_status status = find_gradient_by_winograd(thread, c, &is_done, function);
        if (status || is_done) return status;
    }
    if (suits_depthwise(c, true)) return correlate_depthwise(thread, c, true, function);
    if (suits_planes(c)) return correlate_by_planes(thread, c, true, function);
    if (suits_product(c)) return correlate_as_product(thread, c, true, function);
    return correlate_directly(thread, c, true, function);
}

bool reads_panels(const correlation *c) {
    const int64_t outputs = c->outputs / c->groups;
    return c->dtype == TN_F32 && outputs > FEW_OUTPUTS &&
           (c->groups == 1 || outputs % WEIGHT_PANEL == 0);
}
