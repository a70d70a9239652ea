/* A pass of a two-sided reduction, cut into bands of rows whose sums add up in order. */
#ifndef RUNTIME_ENGINES_LINALG_PASSES_H
#define RUNTIME_ENGINES_LINALG_PASSES_H

#include "runtime/engines/linalg/solver.h"

/* Room for the sums of a pass over that many rows. Row 0 receives the total. */
matrix take_sums(const solver *s, arena *scratch, int64_t rows, int64_t columns);

void run_reduction_pass(const solver *s, void (*kernel)(const reduction_pass *),
                        reduction_pass pass, matrix sums);

#endif
