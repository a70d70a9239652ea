#include "autodiff/rule.h"

typedef tn_tensor *scan_fn(tn_tensor *x, int axis, unsigned flags);

/* Each result came from the latest element that set or matched the record, which a scan of those
 * elements' positions finds. The first result of an exclusive scan came from none, and is dropped.
 */
static tn_tensor *to_the_records(const backward *b, scan_fn *running) {
    const scan_attributes *along = b->attributes;
    const tn_shape shape = operand_shape(b, 0);
    const int64_t count = b->x->count;
    const bool reverse = along->flags & TN_REVERSE;
    tn_tensor *records = running(b->x, along->axis, along->flags & TN_REVERSE);
    tn_tensor *holds = tn_logical_or(tn_equal(b->x, records), tn_is_nan(b->x));
    tn_tensor *positions = tn_reshape(counting_along(&TN_SHAPE(count), 0, 1), shape);
    tn_tensor *holders = (reverse ? tn_cummin : tn_cummax)(
        tn_where(holds, positions, tn_int(reverse ? INT64_MAX : -1)), along->axis, along->flags);
    if (reverse) holders = tn_where(tn_less(holders, tn_int(count)), holders, tn_int(-1));
    return tn_reshape(tn_unsorted_segment_sum(b->gradient, holders, count), shape);
}

static tn_tensor *cummax_gradient(const backward *b) { return to_the_records(b, tn_cummax); }
static tn_tensor *cummin_gradient(const backward *b) { return to_the_records(b, tn_cummin); }

const rule cummax_rule = {{{cummax_gradient, READS_X}}};
const rule cummin_rule = {{{cummin_gradient, READS_X}}};
