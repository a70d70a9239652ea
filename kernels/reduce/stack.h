/* Combines the few rows of each matrix of a stack, in registers and straight into the results. */
#ifndef KERNELS_REDUCE_STACK_H
#define KERNELS_REDUCE_STACK_H

#include "kernels/reduce/runs.h"
#include "kernels/reduce/slots.h"
#include "kernels/simd/stored.h"

enum { STACK_TILE = 4 /* vectors */ };

/* Constant after inlining. `finish` maps the combined terms to the result. */
typedef struct {
    tn_dtype stored;
    lane identity;
    term_fn *term;
    combine_fn *combine;
    term_fn *finish;
} stack_method;

/* Reduces the columns of a constant number of `vectors`, of `lanes` each. Returns the bits of a NaN
 * in each lane where a total is not finite. */
INLINE mask combine_tile(lane *out, const char *from, const reduce_stack *s, size_t vectors,
                         size_t lanes, vec parameter, stack_method how) {
    const size_t size = stored_size(how.stored);
    vec parts[STACK_TILE];
    UNROLLED for (size_t k = 0; k < vectors; k++) parts[k] = splat(how.identity);
    for (ptrdiff_t i = 0; i < (ptrdiff_t)s->length; i++) {
        const char *row = from + i * s->row_stride * (ptrdiff_t)size;
        UNROLLED for (size_t k = 0; k < vectors; k++) {
            const vec x = lanes < LANES ? load_first((const lane *)row, lanes, 0)
                                        : load_stored(how.stored, row + k * LANES * size);
            parts[k] = how.combine(parts[k], how.term(x, parameter));
        }
    }
    mask non_finite = {0};
    UNROLLED for (size_t k = 0; k < vectors; k++) {
        non_finite |= (mask)(parts[k] * 0);
        update_first(out + k * LANES, how.finish(parts[k], parameter), lanes);
    }
    return non_finite;
}

INLINE mask combine_matrix(const reduce_stack *s, size_t m, vec parameter, stack_method how) {
    const size_t size = stored_size(how.stored);
    const char *from = (const char *)s->data + (ptrdiff_t)m * s->matrix_stride * (ptrdiff_t)size;
    lane *out = (lane *)s->out + m * s->width;
    if (how.stored == LANE_DTYPE && s->width < LANES)
        return combine_tile(out, from, s, 1, s->width, parameter, how);
    mask non_finite = {0};
    size_t i = 0;
    for (; i + STACK_TILE * LANES <= s->width; i += STACK_TILE * LANES)
        non_finite |= combine_tile(out + i, from + i * size, s, STACK_TILE, LANES, parameter, how);
    for (; i < s->width; i += LANES) {
        const size_t at = smaller(i, s->width - LANES);
        non_finite |= combine_tile(out + at, from + at * size, s, 1, LANES, parameter, how);
    }
    return non_finite;
}

/* Many matrices are read as several streams. */
INLINE bool combine_stack_as(const reduce_stack *given, vec parameter, stack_method how) {
    const reduce_stack s = *given;
    const bool is_large = s.count * s.length * s.width >= STREAMED_RUN && s.width >= LINE_LANES;
    const size_t gap = is_large ? s.count / MEMORY_STREAMS | 1 : 1;
    mask non_finite = {0};
    for (size_t first = 0; first < gap; first++)
        for (size_t m = first; m < s.count; m += gap)
            non_finite |= combine_matrix(&s, m, parameter, how);
    return !any(is_nan((vec)non_finite));
}

INLINE bool combine_stack(const reduce_stack *s, lane identity, vec parameter, term_fn *term,
                          combine_fn *combine, term_fn *finish) {
    if (LANE_DTYPE != TN_F32 || s->stored == TN_F32)
        return combine_stack_as(s, parameter,
                                (stack_method){LANE_DTYPE, identity, term, combine, finish});
    if (s->stored == TN_F16)
        return combine_stack_as(s, parameter,
                                (stack_method){TN_F16, identity, term, combine, finish});
    return combine_stack_as(s, parameter, (stack_method){TN_BF16, identity, term, combine, finish});
}

#endif
