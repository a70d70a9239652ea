#ifndef KERNELS_STATISTICS_SLOTS_H
#define KERNELS_STATISTICS_SLOTS_H

#include "kernels/scan/slots.h"

typedef struct {
    const scanner *cummax, *cummin;
} statistics_kernels;

extern statistics_kernels statistics_slots[DTYPE_COUNT];

#endif
