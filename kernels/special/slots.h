#ifndef KERNELS_SPECIAL_SLOTS_H
#define KERNELS_SPECIAL_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *erf, *erfc;
    map_kernel *erf_slope; /* d erf / dx */
    map_kernel *log_gamma, *digamma, *trigamma;
    map_kernel *polygamma, *zeta;
    map_kernel *igamma, *igammac;
    map_kernel *igamma_slope;  /* d igamma / da */
    map_kernel *gamma_density; /* d igamma / dx */
    map_kernel *incomplete_beta;
    map_kernel *beta_density; /* d incomplete_beta / dx */
} special_kernels;

extern special_kernels special_slots[DTYPE_COUNT];

#endif
