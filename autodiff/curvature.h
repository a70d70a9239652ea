/* Second derivatives for a rule that meets 0 / 0, as that of eigh does at a repeated eigenvalue.
 *
 * The limit is not a function of the gradients that the rule is given: the projector onto an
 * eigenspace and the matrix exponential can send it the same ones. By l'Hopital's rule, it is a
 * quotient of their slopes as the eigenvalues move apart, and the tape knows those. */
#ifndef AUTODIFF_CURVATURE_H
#define AUTODIFF_CURVATURE_H

#include "autodiff/rule.h"

/* The two sweeps that find the slopes of one call pass through later calls, and their rules. */
typedef enum { ORDINARY_SWEEP, REPEATED_SWEEP, SWEEP_FOR_SLOPES } sweep_kind;
sweep_kind kind_of_sweep(const backward *b);

/* The derivatives of the gradients of a call's results, as the first result moves along
 * `direction`. The call has one operand and READS_RESULT, and other calls of its op on that operand
 * count as having the same first result. `slopes` starts as NULLs, and stays so if nothing reads
 * that result, or in a SWEEP_FOR_SLOPES. */
tn_status find_slopes(const backward *b, tn_tensor *direction, tn_tensor *slopes[MAX_RESULTS]);

/* Ends what find_slopes remembers for the length of a sweep. */
struct tape;
void forget_slopes(struct tape *t);

#endif
