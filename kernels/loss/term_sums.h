/* The loop that adds up the terms of an elementwise loss, which are never stored. */
#ifndef KERNELS_LOSS_TERM_SUMS_H
#define KERNELS_LOSS_TERM_SUMS_H

#include "kernels/exponential/log.h"
#include "kernels/loss/slots.h"
#include "kernels/reduce/total.h"
#include "kernels/simd/stored.h"

/* A block's plain sums take 16 terms each, which bounds their rounding error. */
enum { TERM_VECTORS = 4, TERM_STEP = TERM_VECTORS * LANES, TERM_BLOCK = 8 * TERM_STEP };

typedef struct {
    vec x[TERM_VECTORS], targets[TERM_VECTORS];
} term_operands;

/* A partial total of sum + log1p(growth). Logarithms are added by multiplying their arguments, so
 * that a block needs only one. */
typedef struct {
    vec sum, growth;
} term_sum;

typedef term_sum add_term_fn(term_sum so_far, vec x, vec target, vec delta);

/* (1 + a)(1 + b) - 1 */
INLINE vec compound(vec a, vec b) { return vfma(a, b, a + b); }

INLINE void load_as(vec *to, tn_dtype dtype, const char *from, size_t at) {
    UNROLLED for (size_t k = 0; k < TERM_VECTORS; k++) to[k] =
        load_stored(dtype, from + (at + k * LANES) * stored_size(dtype));
}

INLINE void load_step(vec *to, tn_dtype dtype, const void *from, size_t at) {
    if (LANE_BITS == 64 || dtype == LANE_DTYPE)
        load_as(to, LANE_DTYPE, from, at);
    else if (dtype == TN_F16)
        load_as(to, TN_F16, from, at);
    else
        load_as(to, TN_BF16, from, at);
}

INLINE term_operands operands_at(const loss_terms *run, size_t at) {
    term_operands in;
    load_step(in.x, run->dtype, run->x, at);
    UNROLLED for (size_t k = 0; k < TERM_VECTORS; k++) in.targets[k] = splat((lane)run->target);
    if (run->targets) load_step(in.targets, run->dtype, run->targets, at);
    return in;
}

/* Up to a step. Missing lanes get targets of 0, and the x whose term is then 0. */
static __attribute__((noinline)) term_operands last_operands(loss_terms run, size_t at,
                                                             lane padding) {
    const size_t size = stored_size(run.dtype), count = smaller(run.count - at, TERM_STEP);
    lane x[TERM_STEP] = {0}, targets[TERM_STEP] = {0};
    run.x = memcpy(x, (const char *)run.x + at * size, count * size);
    if (run.targets)
        run.targets = memcpy(targets, (const char *)run.targets + at * size, count * size);
    term_operands in = operands_at(&run, 0);
    for (size_t k = 0; k < TERM_VECTORS; k++) {
        const mask is_given = lane_indices() < (signed_lane)count - (signed_lane)(k * LANES);
        in.x[k] = choose(is_given, in.x[k], splat(padding));
        in.targets[k] = zero_unless(is_given, in.targets[k]);
    }
    return in;
}

INLINE void add_step(term_sum *parts, term_operands in, vec delta, add_term_fn *add) {
    UNROLLED for (size_t k = 0; k < TERM_VECTORS; k++) parts[k] =
        add(parts[k], in.x[k], in.targets[k], delta);
}

INLINE vec total_of_block(const term_sum *parts, bool has_logs) {
    const vec sum = (parts[0].sum + parts[1].sum) + (parts[2].sum + parts[3].sum);
    if (!has_logs) return sum;
    const vec growth = compound(compound(parts[0].growth, parts[1].growth),
                                compound(parts[2].growth, parts[3].growth));
    return sum + (vec)((mask)log1p_in_range(growth) | is_nan(growth));
}

/* The two halves of the run take turns, since main memory serves more streams faster. */
INLINE long double sum_terms(const loss_terms *given, add_term_fn *add, bool has_logs) {
    const loss_terms run = *given;
    const vec delta = splat((lane)run.delta);
    const size_t half = run.count / 2 / TERM_STEP * TERM_STEP;
    totals sums = {{0}, {0}};
    for (size_t first = 0; first < half; first += TERM_BLOCK) {
        term_sum parts[TERM_VECTORS] = {{{0}, {0}}};
        for (size_t at = first; at < smaller(first + TERM_BLOCK, half); at += TERM_STEP) {
            add_step(parts, operands_at(&run, at), delta, add);
            add_step(parts, operands_at(&run, half + at), delta, add);
        }
        sums = add_to_totals(sums, total_of_block(parts, has_logs));
    }
    term_sum parts[TERM_VECTORS] = {{{0}, {0}}};
    for (size_t at = 2 * half; at < run.count; at += TERM_STEP)
        add_step(parts, last_operands(run, at, has_logs ? -INFINITY : 0), delta, add);
    sums = add_to_totals(sums, total_of_block(parts, has_logs));
    long double total = 0;
    for (size_t i = 0; i < sizeof(f64v) / sizeof(f64); i++)
        total += (long double)sums.first[i] +
                 (LANE_BITS == 32 || __builtin_isfinite(sums.first[i]) ? sums.second[i] : 0);
    return total;
}

#endif
