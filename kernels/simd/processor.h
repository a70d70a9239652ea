/* The little that the runtime needs to know about the processor. */
#ifndef KERNELS_SIMD_PROCESSOR_H
#define KERNELS_SIMD_PROCESSOR_H

#include <stdbool.h>

/* In rising order of preference. */
typedef enum { ISA_PORTABLE, ISA_NEON, ISA_AVX2, ISA_AVX512, ISA_COUNT } isa;

bool processor_runs(isa wanted);

/* Whether stores wait long for lines that L1 lacks, as on Intel's. Those also gain from
 * prefetching the cheapest passes over main memory. */
bool processor_stores_late(void);

/* Whether prefetches help a loop that reads in order. On AMD's from Zen 4 on, they only get in the
 * hardware's way. Inner loops read the copy, which is set when the kernels are chosen. */
bool processor_needs_prefetch(void);
extern bool streams_need_prefetch __attribute__((visibility("hidden")));

/* One turn of a busy wait. */
void processor_relax(void);

/* Orders this thread's streaming stores before its later stores. */
void finish_streaming(void);

#endif
