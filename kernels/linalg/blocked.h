/* The kernels of the blocked factorizations, which blocked.float.c and blocked.complex.c build. */
#include "kernels/linalg/leaves.h"
#include "kernels/linalg/passes.h"
#include "kernels/linalg/update.h"
#include "kernels/linalg/vectors.h"

PROVIDE_KERNELS(dtype) {
    linalg_kernels *slots = &linalg_slots[dtype];
    slots->dot = dot;
    slots->add_multiple = add_multiple;
    slots->scale = scale;
    slots->make_reflector = make_reflector;
    slots->largest_part = largest_part;
    slots->scale_by_power_of_two = scale_by_power_of_two;
    slots->subtract_product = subtract_product;
    slots->substitute = substitute;
    slots->cholesky = cholesky;
    slots->factor_panel = factor_panel;
    slots->swap_rows = swap_rows;
    slots->hermitian_pass = hermitian_pass;
    slots->two_sided_pass = two_sided_pass;
}
