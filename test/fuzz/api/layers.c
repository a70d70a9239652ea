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

static void cross_entropy_with(tn_tensor *x, tn_shape labels) {
    tn_tensor *weights = beside(x, last_axes(x, 1));
    const tn_cross_entropy_options options = {.class_weights = below(2) ? &weights : NULL,
                                              .label_smoothing = below(2) ? fraction() : 0,
                                              .skip_negative_labels = below(2),
                                              .per_example = below(2)};
    MAKE(cross_entropy_with, x, indices(labels, size_along(x, -1)), options);
}

static void recurrent(tn_tensor *x) {
    const bool is_lstm = below(2);
    const int64_t units = below(6), width = (is_lstm ? 4 : 3) * units + rarely();
    const tn_recurrent_weights weights = {beside(x, TN_SHAPE(size_along(x, -1), width)),
                                          beside(x, TN_SHAPE(units, width)),
                                          beside(x, TN_SHAPE(width)), beside(x, TN_SHAPE(width))};
    tn_tensor *const start = beside(x, TN_SHAPE(size_along(x, 1), units));
    tn_tensor *hidden = start, *cell = start;
    if (is_lstm)
        MAKE(lstm, x, weights, below(2) ? &hidden : NULL, below(2) ? &cell : NULL);
    else
        MAKE(gru, x, weights, below(2) ? &hidden : NULL);
    if (hidden != start) hold(hidden);
    if (cell != start) hold(cell);
}

void step_layer(tn_tensor *x) {
    const tn_shape last = last_axes(x, 1 + rarely());
    tn_shape labels = last_axes(x, TN_MAX_RANK);
    labels.rank -= labels.rank > 0;
    switch (below(14)) {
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
    case 9: MAKE(group_norm, x, integer(), beside(x, last), beside(x, last), fraction()); break;
    case 10: cross_entropy_with(x, labels); break;
    case 11: recurrent(x); break;
    case 8: rotary(x); break;
    default: attention(x);
    }
}
