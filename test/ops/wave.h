/* Inputs that a line of PyTorch can make too. */
#ifndef TEST_OPS_WAVE_H
#define TEST_OPS_WAVE_H

#include "test/harness/harness.h"

/* Element i is 3 sin(1.7 i + phase). */
static inline tn_tensor *wave(tn_dtype dtype, tn_shape shape, int phase) {
    Array x = host_array(dtype, shape);
    for (int64_t i = 0; i < x.count; i++) x.at[i] = round_in(dtype, 3 * sinl(1.7L * i + phase));
    return tensor_of(&x);
}

#endif
