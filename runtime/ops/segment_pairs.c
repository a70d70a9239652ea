/* Pairing the rows of segments, for the gradient of their products. */
#include "runtime/engines/index_checks.h"
#include "runtime/ops/segment.h"

/* What is known of a segment, unless one of its rows is waiting for a partner. */
enum { NO_ROW_YET = -1, ALL_PAIRED = -2 };

static tn_tensor *index_vector(int64_t count) { return tn_zeros(TN_I64, TN_SHAPE(count)); }

tn_status pair_rows(tn_tensor *ids, int64_t count, row_pairs *pairs) {
    if (!is_given(ids)) return tn_error_code();
    *pairs = (row_pairs){index_vector(ids->count), index_vector(ids->count),
                         index_vector(ids->count), true};
    tn_tensor *states = tn_full(TN_I64, TN_SHAPE(count), NO_ROW_YET);
    if (!pairs->partner || !pairs->pair || !pairs->segment || !states) return tn_error_code();

    int64_t *partner = pairs->partner->data;
    int64_t *pair = pairs->pair->data;
    int64_t *segment = pairs->segment->data;
    int64_t *waiting = states->data;
    int64_t made = 0;
    for (int64_t row = 0; row < ids->count; row++) {
        const int64_t id = index_at(ids, row * ids->strides[0]);
        partner[row] = pair[row] = -1;
        if (id < 0) continue;
        const int64_t other = waiting[id];
        if (other >= 0) {
            partner[row] = other;
            partner[other] = row;
            pair[row] = pair[other];
        } else {
            pairs->are_whole_segments &= other == NO_ROW_YET;
            pair[row] = made;
            segment[made++] = id;
        }
        waiting[id] = other >= 0 ? ALL_PAIRED : row;
    }
    tn_release(states);
    pairs->segment = tn_slice(pairs->segment, 0, 0, made, 1);
    return pairs->segment ? TN_OK : tn_error_code();
}
