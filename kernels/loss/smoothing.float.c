/* Label smoothing, while the rows are in the cache. */
#include "kernels/loops/line.h"
#include "kernels/loss/slots.h"

typedef struct {
    vec chosen, loss; /* the label's logit, and its -log softmax */
} label;

/* A class without weight adds nothing, even if it is ruled out. */
INLINE vec spread_loss(line_values in, const void *constants) {
    const label *own = constants;
    return zero_unless((mask)(in.y != 0), (own->chosen - in.x + own->loss) * in.y);
}

static void smooth(const labelled_rows *batch, const smoothed_target *target) {
    lane *losses = batch->out;
    const lane *logits = batch->logits, *shares = target->shares;
    for (size_t i = 0; i < batch->rows; i++, logits += batch->classes) {
        if (!isfinite(losses[i])) continue;
        const label own = {splat(logits[batch->labels[i]]), splat(losses[i])};
        const line_inputs in = {.arity = 2, .from = {logits, target->spread}, .constants = &own};
        losses[i] =
            shares[i] * losses[i] + sum_lanes(sum_line(row_line(batch->classes), in, spread_loss));
    }
}

INLINE vec less_spread(line_values in, const void *gradient) {
    return vfma(in.y, -*(const vec *)gradient, in.x);
}

static void smooth_backward(const labelled_rows *batch, const smoothed_target *target) {
    lane *out = batch->out;
    for (size_t i = 0; i < batch->rows; i++, out += batch->classes) {
        const vec gradient = splat(((const lane *)batch->gradients)[i]);
        const line_inputs in = {.arity = 2, .from = {out, target->spread}, .constants = &gradient};
        map_line(row_line(batch->classes), out, in, less_spread);
        out[batch->labels[i]] += gradient[0] * (lane)target->spread_total;
    }
}

PROVIDE_KERNELS(dtype) {
    loss_slots[dtype].smooth = smooth;
    loss_slots[dtype].smooth_backward = smooth_backward;
}
