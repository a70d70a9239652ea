/* Takes the place of blas.c in `make BLAS=none`: everything runs on our own kernels. */
#include "kernels/kernels.h"

bool blas_takes(tn_dtype dtype, const matrix_product *problem) {
    (void)dtype, (void)problem;
    return false;
}

/* Never called, as no product is taken. */
void blas_multiply(tn_dtype dtype, const matrix_product *problem, bool conjugate_a,
                   bool conjugate_b) {
    (void)dtype, (void)problem, (void)conjugate_a, (void)conjugate_b;
}

bool lapack_is_usable(void) { return false; }

/* Never called either: QR iteration finds the same vectors. */
bool lapack_diagonalize(const lapack_problem *problem) {
    (void)problem;
    return false;
}
