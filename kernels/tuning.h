/* Declares the settings of tuning.def. Only the files that read one include this, so that a new row
 * recompiles little. */
#ifndef KERNELS_TUNING_H
#define KERNELS_TUNING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The values of tuned_gemm_strategy. kernels/matmul/gemm.wrapping.c chooses among them. */
typedef enum {
    GEMM_BY_SHAPE,
    GEMM_PACKED,
    GEMM_DOTS,
    GEMM_FEW_ROWS,
    GEMM_NARROW,
    GEMM_TINY,
    GEMM_STRATEGY_END
} gemm_strategy;

#define FLAG(group, name, value) extern bool name __attribute__((visibility("hidden")));
#define SIZE(group, name, value, other) extern size_t name __attribute__((visibility("hidden")));
#define COUNT(group, name, value, other) extern int64_t name __attribute__((visibility("hidden")));
#include "kernels/tuning.def"
#undef COUNT
#undef FLAG
#undef SIZE

/* The lower halves of AT_HWCAP and, above it, AT_HWCAP2, which start-up stores here. On Arm, only
 * the system can tell what the processor has. */
extern unsigned long reported_capabilities;

/* Gives every setting its value for the processor and the active ISA. No kernel may be running. */
void tuning_reset(void);

#endif
