/* Fourier transforms along one axis of contiguous arrays. */
#ifndef RUNTIME_ENGINES_FFT_LINES_H
#define RUNTIME_ENGINES_FFT_LINES_H

#include "runtime/base/dtype.h"
#include "runtime/base/thread.h"

/* The arrays are [outer, length, inner]. In a real transform the signal is real, and its spectrum
 * has length / 2 + 1 frequencies; otherwise `out` may equal `in`. No size is 0. */
typedef struct {
    tn_dtype dtype; /* complex */
    void *out;
    const void *in;
    int64_t outer, length, inner;
    bool real, inverse;
    double scale;
} fft_axis;

tn_status transform_axis(thread_state *thread, const fft_axis *axis, const char *function);

#endif
