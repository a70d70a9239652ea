/* The derivatives of the vectors of eigh and SVD have differences or sums of the values in their
 * denominators. Where values tie, a gradient that exists takes the form 0 / 0. */
#ifndef AUTODIFF_RULES_LINALG_TIES_H
#define AUTODIFF_RULES_LINALG_TIES_H

#include "autodiff/rule.h"

/* What element [i, j] is divided by: w[j] - w[i], w[j] + w[i] or w[j]. */
typedef enum { OVER_GAPS, OVER_SUMS, OVER_VALUES, DIVISOR_KINDS } divisor_kind;

/* From gradients of the vectors, one for each result after the first, to the matrices that are
 * divided. It is linear, and leaves NULLs for the kinds that the rule lacks. Over gaps and sums,
 * the skew-Hermitian part counts. False after an error. */
typedef bool numerators_fn(const backward *b, tn_tensor *const *gradients,
                           tn_tensor *numerators[DIVISOR_KINDS]);

/* The quotients, or their limits. False after an error. */
bool divide_by_spectrum(const backward *b, numerators_fn *split, tn_tensor *const *gradients,
                        tn_tensor *quotients[DIVISOR_KINDS]);

#endif
