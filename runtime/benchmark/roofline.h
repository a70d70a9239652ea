/* The machine's limits, measured on the spot with the current ISA. */
#ifndef RUNTIME_BENCHMARK_ROOFLINE_H
#define RUNTIME_BENCHMARK_ROOFLINE_H

#include "tenon.h"

/* Sets the roofline of `timing`, for options that are checked and have no defaults left. */
tn_status measure_roofline(const tn_benchmark_options *work, tn_timing *timing);

#endif
