#include "autodiff/taint.h"

record tainted;

/* The tape's index holds the tainted span of a storage under a key that no tensor has. */
static uint64_t key_of(const tn_tensor *x) { return x->base->id | (uint64_t)1 << 63; }

bool is_in_tainted_memory(const tape *t, const tn_tensor *x) {
    const element_span *span = x->is_stopped || !x->count ? NULL : find_record(t, key_of(x));
    if (!span) return false;
    const element_span own = span_of(x);
    return own.first < span->end && span->first < own.end;
}

static const element_span no_span = {INT64_MAX, INT64_MIN};

static tn_status widen_span(tape *t, const tn_tensor *x, const char *function) {
    element_span *span = find_record(t, key_of(x));
    if (!span) {
        span = carve(t, sizeof *span, function);
        if (!span || !set_record(t, key_of(x), span, function)) return TN_ERROR_MEMORY;
        *span = no_span;
    }
    const element_span own = span_of(x);
    if (own.first < span->first) span->first = own.first;
    if (own.end > span->end) span->end = own.end;
    t->has_tainted = true;
    return TN_OK;
}

tn_status taint_destination(observer *self, const tn_tensor *destination, const tn_tensor *source,
                            bool overwrites, const char *function) {
    tape *t = (tape *)self;
    if (t->stale || !destination->count) return TN_OK;
    if (origin_of(t, source)) return widen_span(t, destination, function);
    element_span *span = t->has_tainted ? find_record(t, key_of(destination)) : NULL;
    if (!span || !overwrites || !destination->contiguous) return TN_OK;
    const element_span own = span_of(destination);
    if (own.first <= span->first && span->end <= own.end) *span = no_span;
    return TN_OK;
}

/* A view needs no mark: its own elements tell whether it reaches tainted memory. */
tn_status taint_results(tape *t, const observed_call *call) {
    tn_status status = TN_OK;
    for (size_t i = 0; !status && i < call->result_count; i++) {
        const tn_tensor *x = call->results[i];
        if (x && x->count && x->base != call->inputs[0]->base && dtype_in(x->dtype, DTYPES_INEXACT))
            status = widen_span(t, x, op_table[call->op].name);
    }
    return status;
}
