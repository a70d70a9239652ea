/* The layers of neural networks, and their losses. */
#include "api.h"

static void attention(tn_tensor *x) {
    tn_shape keys = last_axes(x, TN_MAX_RANK), scores = keys;
    if (keys.rank >= 3 && below(2)) keys.dims[keys.rank - 3] = 1;
    if (keys.rank >= 2) scores.dims[keys.rank - 1] = keys.dims[keys.rank - 2] = dimension();
    tn_shape values = keys;
    if (values.rank >= 1) values.dims[values.rank - 1] = dimension();
    tn_tensor *k = rarely() ? x : beside(x, keys), *v = rarely() ? x : beside(x, values);
    if (below(2)) {
        MAKE(attention, x, k, v, flags(TN_CAUSAL));
        return;
    }
    tn_tensor *mask = below(2) ? shaped(TN_BOOL, scores) : beside(x, scores);
    tn_attention_options options = {.mask = below(2) ? &mask : NULL, .causal_from_end = below(2)};
    if (below(2)) options.scale = number();
    if (below(2)) options.soft_cap = fraction();
    if (below(2)) options.window = integer();
    MAKE(attention_with, x, k, v, options);
}

static void rotary(tn_tensor *x) {
    tn_shape table = last_axes(x, 1 + below(3));
    if (table.rank) table.dims[table.rank - 1] /= 2 + rarely();
    if (rarely())
        MAKE(rotary_angles, dimension(), dimension(), number());
    else
        MAKE(rotary_embedding, x, beside(x, table), beside(x, table),
             (tn_rotary_pairing)below(2 + rarely()));
}

void step_layer(tn_tensor *x) {
    const tn_shape last = last_axes(x, 1 + rarely());
    tn_shape labels = last_axes(x, TN_MAX_RANK);
    labels.rank -= labels.rank > 0;
    switch (below(11)) {
    case 0: MAKE(layer_norm, x, beside(x, last), beside(x, last), fraction()); break;
    case 1: MAKE(rms_norm, x, beside(x, last), fraction()); break;
    case 2:
        MAKE(batch_norm, x, beside(x, last), beside(x, last), beside(x, last), beside(x, last),
             fraction(), fraction());
        break;
    case 3:
        MAKE(batch_norm_inference, x, beside(x, last), beside(x, last), beside(x, last),
             beside(x, last), fraction());
        break;
    case 4: MAKE(dropout, x, fraction(), stream()); break;
    case 5: MAKE(cross_entropy, x, indices(labels, size_along(x, -1))); break;
    case 6: MAKE(huber_loss, x, like(x), fraction()); break;
    case 7: MAKE(sample, stream(), x, fraction(), integer(), fraction()); break;
    case 8: rotary(x); break;
    default: attention(x);
    }
}
