/* The workloads, which peers/ defines for the other libraries. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "trial.h"

/* Those that every peer runs come first. The larger models after them have libtorch alone. */
enum { REFERENCE_WORKLOADS = 50 };

extern const request workloads[];
extern const size_t workload_count;

#endif
