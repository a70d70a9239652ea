/* cummax and cummin. */
#include "kernels/reduce/order.h"
#include "kernels/scan/columns.h"
#include "kernels/statistics/slots.h"

INLINE lane identity_of(bool largest) { return largest ? LANE_LOWEST : LANE_HIGHEST; }

INLINE vec extreme(vec a, vec b, bool largest) {
    return largest ? max_or_nan(a, b) : min_or_nan(a, b);
}

#define LAST_FIRST(i) (LANES - 1 - (i))
INLINE vec reversed_if(vec x, bool reverse) { return reverse ? SHUFFLE(x, x, LAST_FIRST) : x; }

/* At each distance, a lane whose index has that bit takes in its partner's whole group. */
INLINE vec scan_vector(vec *so_far, vec x, bool largest) {
    vec group = x;
    UNROLLED for (int distance = 1; distance < LANES; distance *= 2) {
        const vec partner = swap_lanes(group, distance);
        x = choose((lane_indices() & (signed_lane)distance) != 0, extreme(x, partner, largest), x);
        group = extreme(group, partner, largest);
    }
    x = extreme(x, *so_far, largest);
    *so_far = extreme(group, *so_far, largest);
    return x;
}

INLINE void scan_rows(reduce_state state, const scan_block *given, bool largest) {
    const scan_block block = *given;
    const matrix out = block.operands[SCAN_OUT], terms = block.operands[SCAN_TERMS];
    for (ptrdiff_t row = 0; row < (ptrdiff_t)block.rows; row++) {
        lane *to = (lane *)out.data + row * out.row_stride;
        const lane *from = (const lane *)terms.data + row * terms.row_stride;
        vec so_far = splat(first_parts(state)[row]);
        for (size_t done = 0; done < block.columns; done += LANES) {
            const size_t count = smaller(LANES, block.columns - done);
            const size_t at = block.reverse ? block.columns - done - count : done;
            const vec x = load_first(from + at, count, identity_of(largest));
            const vec y = scan_vector(&so_far, reversed_if(x, block.reverse), largest);
            store_first(to + at, reversed_if(y, block.reverse), count);
        }
        first_parts(state)[row] = so_far[0];
    }
}

/* One loop serves both extremes, since a carry's second part holds the order. */
INLINE carry first_carry(bool largest) {
    return (carry){splat(identity_of(largest)), largest ? ascending() : descending()};
}

INLINE carry step(carry so_far, void *out, const void *terms, const void *factors, size_t width) {
    (void)factors;
    const vec order = so_far.second, key = in_order(load_first(terms, width, 0), order);
    so_far.first = in_order(max_or_nan(in_order(so_far.first, order), key), order);
    update_first(out, so_far.first, width);
    return so_far;
}

SHARED_LOOP void extreme_columns(reduce_state state, const scan_block *block, bool largest) {
    scan_columns(state, block, sizeof(lane), first_carry(largest), false, step, NULL);
}

#define DEFINE_SCANNER(name, largest)                                                              \
    static void name##_start(reduce_state state, size_t count) {                                   \
        for (size_t i = 0; i < count; i += LANES) store_carry(state, i, first_carry(largest));     \
    }                                                                                              \
    static void name##_rows(reduce_state state, const scan_block *block) {                         \
        scan_rows(state, block, largest);                                                          \
    }                                                                                              \
    static void name##_columns(reduce_state state, const scan_block *block) {                      \
        extreme_columns(state, block, largest);                                                    \
    }                                                                                              \
    static const scanner name = {name##_start, name##_rows, name##_columns};

DEFINE_SCANNER(cummax, true)
DEFINE_SCANNER(cummin, false)

PROVIDE_KERNELS(dtype) {
    statistics_slots[dtype].cummax = &cummax;
    statistics_slots[dtype].cummin = &cummin;
}
