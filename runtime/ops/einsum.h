/* Contractions of tensors whose axes carry labels. */
#ifndef RUNTIME_OPS_EINSUM_H
#define RUNTIME_OPS_EINSUM_H

#include "runtime/base/dims.h"

/* The axes of an ellipsis come first, and end just before the 52 letters. */
enum { FIRST_LETTER = TN_MAX_RANK, LABEL_COUNT = FIRST_LETTER + 52, MOST_TERMS = 64 };

/* Bit i stands for label i. */
typedef uint64_t label_set;

typedef struct {
    tn_tensor *x;
    int rank;
    uint8_t labels[TN_MAX_RANK];
} term;

typedef struct {
    int count;
    term terms[MOST_TERMS];
    term result;                /* without a tensor */
    int64_t sizes[LABEL_COUNT]; /* an operand may have 1 in place of its label's size */
} contraction;

static inline label_set labels_of(const term *t) {
    label_set set = 0;
    for (int i = 0; i < t->rank; i++) set |= (label_set)1 << t->labels[i];
    return set;
}

/* Fills in `c` from an equation and up to MOST_TERMS dense operands, and checks their sizes. */
tn_status parse_equation(const char *name, const char *equation, tn_tensor *const *inputs,
                         size_t count, contraction *c);

/* Step i contracts terms steps[i][0] and steps[i][1], and the first stands for the result. */
void order_contractions(const contraction *c, uint8_t steps[][2]);

/* Inside a composite, for operands of one dtype. It uses up the terms. */
tn_tensor *contract_terms(contraction *c);

#endif
