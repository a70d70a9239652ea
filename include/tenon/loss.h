/* Losses, for floating-point dtypes. Where a mean fits the dtype, its sum need not. */
#ifndef TENON_LOSS_H
#define TENON_LOSS_H

#include "base.h"

TN_BEGIN_API

/* The mean of -log softmax(logits)[label], for logits [..., classes] and i32 or i64 labels [...].
 * A label outside [0, classes) is TN_ERROR_RANGE. */
tn_tensor *tn_cross_entropy(tn_tensor *logits, tn_tensor *labels);

/* All zeros give tn_cross_entropy. */
typedef struct {
    /* NULL, or the address of w [classes], in the logits' dtype. The mean then divides by the sum
     * of w[label], and is 0 if that is. Asking for a gradient in w is an error. */
    tn_tensor *const *class_weights;
    /* s in [0, 1]: the target gives 1 - s to the label, and spreads s evenly over the classes. */
    double label_smoothing;
    /* Such a row has a loss and a gradient of 0, whatever its logits, and does not count in the
     * mean. If all are skipped, the mean is 0. */
    bool skip_negative_labels;
    bool per_example; /* no mean: the result has the labels' shape */
    void *reserved[4];
} tn_cross_entropy_options;

/* A row's loss is the sum over classes of -w target log softmax(logits), as in PyTorch. */
tn_tensor *tn_cross_entropy_with(tn_tensor *logits, tn_tensor *labels,
                                 tn_cross_entropy_options options);

/* The mean of (predictions - targets)^2. The shapes must be equal, since broadcasting [n, 1]
 * against [n] is rarely meant; `targets` may also be a scalar. */
tn_tensor *tn_mean_squared_error(tn_tensor *predictions, tn_tensor *targets);

/* The mean of -t log(sigmoid(x)) - (1 - t) log(sigmoid(-x)), for logits x and targets t, which are
 * shaped as for tn_mean_squared_error. A side with no weight adds nothing, even at an infinity. */
tn_tensor *tn_binary_cross_entropy(tn_tensor *logits, tn_tensor *targets);

/* With e = predictions - targets, the mean of e^2 / 2 where |e| <= delta, and of
 * delta (|e| - delta / 2) elsewhere. The shapes are as for tn_mean_squared_error. `delta` is
 * positive, and finite in f32. */
tn_tensor *tn_huber_loss(tn_tensor *predictions, tn_tensor *targets, double delta);

TN_END_API

#endif
