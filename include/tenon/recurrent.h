/* Recurrent layers over a whole sequence, for floating-point dtypes. They follow PyTorch's
 * definitions and order of gates. Halves carry their state in f32. */
#ifndef TENON_RECURRENT_H
#define TENON_RECURRENT_H

#include "base.h"

TN_BEGIN_API

/* The gates lie side by side along the last axis. The matrices are PyTorch's, transposed. */
typedef struct {
    tn_tensor *input_weights;            /* [in, gates * units] */
    tn_tensor *hidden_weights;           /* [units, gates * units] */
    tn_tensor *input_bias, *hidden_bias; /* [gates * units] */
} tn_recurrent_weights;

/* Takes x [time, batch, in] to the hidden state after each step, [time, batch, units]. With the
 * four gates i, f, g, o = x input_weights + input_bias + h hidden_weights + hidden_bias, a step is
 *
 *     c = sigmoid(f) c + sigmoid(i) tanh(g),   h = sigmoid(o) tanh(c).
 *
 * `hidden` and `cell` are each NULL, to start from zeros, or the address of a state [batch, units].
 * Success puts a new handle on the last state there, and failure leaves it alone. For the other
 * direction, tn_flip the sequence and the result. */
tn_tensor *tn_lstm(tn_tensor *x, tn_recurrent_weights weights, tn_tensor **hidden,
                   tn_tensor **cell);

/* The same with three gates r, z, n. Each has a part a from x and a part b from h:
 *
 *     n = tanh(a_n + sigmoid(a_r + b_r) b_n),   h = n + sigmoid(a_z + b_z) (h - n). */
tn_tensor *tn_gru(tn_tensor *x, tn_recurrent_weights weights, tn_tensor **hidden);

TN_END_API

#endif
