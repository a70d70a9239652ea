/* Attributes and the internal primitive of the fft family. */
#ifndef RUNTIME_OPS_FFT_H
#define RUNTIME_OPS_FFT_H

#include "runtime/base/dims.h"

typedef struct {
    axis_set axes;  /* of the complex transforms */
    int real_axis;  /* that of the real one, which is not among them; or -1 */
    int64_t length; /* of the real signal */
    bool inverse;
    double scale;
} fft_attributes;

/* A transform of an operand that has the right shape. */
tn_tensor *fourier_transform(tn_tensor *x, const fft_attributes *how);

#endif
