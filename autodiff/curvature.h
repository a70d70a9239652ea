/* Higher derivatives for a rule that meets 0 / 0, as that of eigh does at a repeated eigenvalue.
 *
 * The limit is not a function of the gradients that the rule is given: the projector onto an
 * eigenspace and the matrix exponential can send it the same ones. By l'Hopital's rule, it is a
 * quotient of their slopes as the eigenvalues move apart, and the tape knows those. */
#ifndef AUTODIFF_CURVATURE_H
#define AUTODIFF_CURVATURE_H

#include "autodiff/subgraph.h"

/* A scalar function of the values and vectors. The slopes treat the gradients at cuts, and the side
 * inputs, as constants. That is right only if moving them cannot make the target depend on the
 * basis, so a probe moves them. */
typedef enum {
    TARGET,              /* of the sweep */
    PROBE_OF_CUTS,       /* the same, with random gradients at the cuts */
    PROBE_OF_SIDE_INPUTS /* its derivative, as those move at random */
} objective;

/* False for a probe that has nothing to move. */
bool has_objective(const subgraph *g, objective kind);

/* The derivative of the given order, as the values move along `direction`, of the objective's
 * gradients in the vectors. False after an error. */
bool find_slopes(const subgraph *g, objective kind, tn_tensor *direction, int order,
                 tn_tensor *slopes[MAX_RESULTS]);

/* How many more times a rule's result may be differentiated in the call's results. */
int count_outer_tapes(const backward *b);

#endif
