/* What the rules of the factorizations share. */
#ifndef AUTODIFF_RULES_LINALG_FACTORS_H
#define AUTODIFF_RULES_LINALG_FACTORS_H

#include "autodiff/rule.h"

static inline tn_tensor *halved(tn_tensor *x) { return tn_multiply(x, tn_num(0.5)); }

/* Whether the call made results after the first, and the gradient of one or NULL. */
bool made_vectors(const backward *b);
tn_tensor *vectors_gradient(const backward *b, size_t index);

/* From the gradient of a Hermitian matrix to that of the triangle which was read. */
tn_tensor *onto_lower_triangle(tn_tensor *gradient);

#endif
