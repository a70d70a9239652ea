/* Declares the settings of tuning.def. Only the files that read one include this, so that a new row
 * recompiles little. */
#ifndef KERNELS_TUNING_H
#define KERNELS_TUNING_H

#include <stdbool.h>
#include <stddef.h>

#define FLAG(group, name, value) extern bool name __attribute__((visibility("hidden")));
#define SIZE(group, name, value, other) extern size_t name __attribute__((visibility("hidden")));
#include "kernels/tuning.def"
#undef FLAG
#undef SIZE

/* Gives every setting its value for the processor and the active ISA. No kernel may be running. */
void tuning_reset(void);

#endif
