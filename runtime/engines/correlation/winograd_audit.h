/* Passes over whole operands that tell where Winograd's algorithm can be trusted. The channels fill
 * at least one vector. */
#ifndef RUNTIME_ENGINES_CORRELATION_WINOGRAD_AUDIT_H
#define RUNTIME_ENGINES_CORRELATION_WINOGRAD_AUDIT_H

#include "runtime/engines/correlation/correlation.h"

/* Gives the doubtful elements of the weights' gradient their direct sums, unless the direct method
 * would be sooner done with all of them. `is_done` says which. */
tn_status mend_gradient(thread_state *thread, const correlation *c, bool *is_done,
                        const char *function);

#endif
