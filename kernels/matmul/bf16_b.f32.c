#include "kernels/simd/bytes.h"

#define load_half_b load_bf16
#include "kernels/matmul/half_b.h"

PROVIDE_KERNELS(dtype) {
    (void)dtype;
    matmul_slots[TN_BF16].multiply = multiply_by_halves;
}
