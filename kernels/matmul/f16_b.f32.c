#define load_half_b load_f16
#include "kernels/matmul/half_b.h"

PROVIDE_KERNELS(dtype) {
    (void)dtype;
    matmul_slots[TN_F16].multiply = multiply_by_halves;
}
