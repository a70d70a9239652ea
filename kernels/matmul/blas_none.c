/* Takes the place of blas.c in `make BLAS=none`: every product runs on our own kernel. */
#include "kernels/kernels.h"

bool blas_takes(tn_dtype dtype, const matrix_product *problem) {
    (void)dtype, (void)problem;
    return false;
}

/* Never called, as no product is taken. */
void blas_multiply(tn_dtype dtype, const matrix_product *problem) { (void)dtype, (void)problem; }
