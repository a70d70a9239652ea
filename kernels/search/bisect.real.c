/* Bisection without branches. Several searches go down together, so that their loads overlap. */
#include "kernels/search/slots.h"
#include "kernels/simd/vector.h"

enum { SEARCHES = 8 };

INLINE bool is_nan_lane(lane x) { return LANE_IS_FLOAT && isnan((f64)x); }

/* For a value that is not NaN. A NaN element then comes after it, as it should. */
INLINE bool comes_before(lane element, lane value, bool after_ties) {
    return after_ties ? element <= value : element < value;
}

INLINE void search_together(const search_run *run, const lane *values, int64_t *out, size_t count,
                            bool after_ties) {
    const lane *sorted = run->sorted;
    size_t places[SEARCHES] = {0};
    for (size_t left = run->length; left > 1; left -= left / 2) {
        const size_t half = left / 2;
        UNROLLED for (size_t j = 0; j < count; j++) places[j] +=
            half & -(size_t)comes_before(sorted[places[j] + half - 1], values[j], after_ties);
    }
    UNROLLED for (size_t j = 0; j < count; j++) out[j] =
        (int64_t)places[j] + comes_before(sorted[places[j]], values[j], after_ties);
}

INLINE void search_all(const search_run *run, bool after_ties) {
    const lane *values = run->values;
    size_t i = 0;
    for (; i + SEARCHES <= run->count; i += SEARCHES)
        search_together(run, values + i, run->out + i, SEARCHES, after_ties);
    for (; i < run->count; i++) search_together(run, values + i, run->out + i, 1, after_ties);
}

static void search_sorted(const search_run *run) {
    if (run->after_ties)
        search_all(run, true);
    else
        search_all(run, false);
    /* NaNs are ties of each other, and come after everything else. */
    for (size_t i = 0; LANE_IS_FLOAT && i < run->count; i++) {
        if (!is_nan_lane(((const lane *)run->values)[i])) continue;
        run->out[i] = (int64_t)run->length;
        if (!run->after_ties) search_together(run, &(lane){LANE_HIGHEST}, run->out + i, 1, true);
    }
}

PROVIDE_KERNELS(dtype) { search_slots[dtype].search_sorted = search_sorted; }
