/* The little that the runtime needs to know about the processor. */
#ifndef KERNELS_SIMD_PROCESSOR_H
#define KERNELS_SIMD_PROCESSOR_H

#include <stdbool.h>

/* In rising order of preference. */
typedef enum { ISA_PORTABLE, ISA_NEON, ISA_AVX2, ISA_AVX512, ISA_COUNT } isa;

bool processor_runs(isa wanted);

/* For kernels/tuning.def alone, which turns them into traits that tests can force. */
bool processor_is_intel(void);
bool processor_is_amd(void);
bool processor_is_zen_4_or_later(void);

/* A row of that table, repeated here so that its other rows do not recompile every loop. */
extern bool streams_need_prefetch __attribute__((visibility("hidden")));

/* One turn of a busy wait. */
void processor_relax(void);

/* Orders this thread's streaming stores before its later stores. */
void finish_streaming(void);

#endif
