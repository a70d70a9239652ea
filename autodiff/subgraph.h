/* The recorded calls that depend on the results of one eigh or SVD, and copies of them on new
 * tapes, which can differentiate them again while the sweep that reached that call waits.
 *
 * Some calls have second derivatives that the tape cannot know, as custom ops do, or that would
 * take exponential time, as a chain of factorizations does. The subgraph is *cut* at those: their
 * results count as constants, and so do the gradients that the sweep found for their operands. */
#ifndef AUTODIFF_SUBGRAPH_H
#define AUTODIFF_SUBGRAPH_H

#include "autodiff/tape.h"

/* The bits of a record's `follows`, which is 0 outside the subgraph. A record `moves` if it depends
 * on a source on which the factorized matrix depends. */
enum { FOLLOWS_VALUES = 1, FOLLOWS_VECTORS = 2 };

/* The gradient that a sweep found for one operand of a call. */
typedef struct kept_gradient {
    struct kept_gradient *next;
    const record *call;
    const value *operand;
    tn_tensor *gradient;
} kept_gradient;

/* Keeps it until drop_kept_gradients, in case a subgraph is cut there. False after an error. */
bool keep_gradient(tape *t, const record *call, const value *operand, tn_tensor *gradient);
void drop_kept_gradients(tape *t);

static inline bool is_at_cut(const kept_gradient *kept) {
    return !kept->call->follows && kept->operand->origin->follows;
}

typedef struct {
    tape *tape;
    const record *factorization, *target;
    record **calls; /* all up to the target, oldest first; those of the subgraph have `follows` */
    size_t count;
    double epsilon; /* of the coarsest dtype that the vectors pass through */
    bool has_cut_factorization;
    /* A side input is an operand of one of the calls that moves, but lies outside the subgraph. */
    bool has_side_inputs;
} subgraph;

/* Finds the subgraph of the call that `b` is for. The first `joined` of the later factorizations
 * are included, and it is cut at the rest. Other calls of the same op on the same operand count as
 * having the same values. A tape has one subgraph at a time. False after an error; free it in
 * either case. */
bool find_subgraph(subgraph *g, const backward *b, int joined);
void free_subgraph(const subgraph *g);

/* Each gives a tape that has recorded the calls, or NULL after an error. The sources of the first
 * two are the results of the factorization. That of the third is an f64 scalar, with which the
 * side inputs move in a random direction. */
tn_tape *copy_from_values(const subgraph *g);
tn_tape *copy_from_vectors(const subgraph *g);
tn_tape *copy_from_side_inputs(const subgraph *g);

typedef enum { NO, YES, FAILED } answer;

/* Whether any element of a condition holds. */
answer holds_anywhere(tn_tensor *condition);

/* Normal deviates of any floating-point or complex dtype. */
tn_tensor *random_direction(tn_rng *rng, tn_dtype dtype, tn_shape shape);

#endif
