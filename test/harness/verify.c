/* Holds results to the reference, and to each other. */
#include "internal.h"

enum { LEAST_COMPLEX_ULPS = 8 };

static bool same_part(Real x, Real y) {
    return isnan(x) ? isnan(y) : x == y && !signbit(x) == !signbit(y);
}

bool same_value(Value x, Value y) {
    return same_part(creall(x), creall(y)) && same_part(cimagl(x), cimagl(y));
}

/* The first position whose bits differ, NaN payloads aside, or -1. */
int64_t first_difference(const Packed *a, const Packed *b) {
    if (memcmp(a->data, b->data, a->bytes) == 0) return -1;
    for (int64_t i = 0, count = count_of_shape(a->shape); i < count; i++)
        if (!same_value(packed_at(a, i), packed_at(b, i))) return i;
    return -1;
}

void verify_same_bits(const PackedList *a, const PackedList *b, const char *between) {
    for (int k = 0; k < a->count; k++) {
        int64_t i = first_difference(&a->at[k], &b->at[k]);
        if (i >= 0)
            FAIL("result %d, element %" PRId64 " differs between %s: %s and %s", k, i, between,
                 value_text(packed_at(&a->at[k], i)), value_text(packed_at(&b->at[k], i)));
    }
}

static Real allowed_error(const Record *record, const Array *expected, int64_t i) {
    tn_dtype dtype = expected->dtype;
    Real ulps = part_dtype(dtype) == TN_F64 && record->f64_ulps ? record->f64_ulps : record->ulps;
    if (ulps == 0) return 0;

    Real size = among(dtype, COMPLEXES) ? cabsl(expected->at[i]) : fabsl(creall(expected->at[i]));
    Real magnitude = size > record->least_magnitude ? size : record->least_magnitude;
    if (expected->magnitude && expected->magnitude[i] > magnitude)
        magnitude = expected->magnitude[i];
    if (among(dtype, COMPLEXES) && ulps < LEAST_COMPLEX_ULPS) ulps = LEAST_COMPLEX_ULPS;
    if (!among(dtype, HALVES)) return ulps * ulp_in(dtype, magnitude);
    Real before_rounding = ulps * ulp_in(TN_F32, magnitude);
    return before_rounding + ulp_in(dtype, size + before_rounding) / 2;
}

static bool is_within(tn_dtype dtype, Real got, Real expected, Real allowed) {
    if (!isfinite(expected)) return same_part(got, expected);
    /* Infinity stands for the power of two after the highest float, and all beyond it. */
    if (isinf(got)) {
        Real beyond = highest_in(dtype) + ulp_in(dtype, highest_in(dtype));
        return allowed > 0 && (got > 0 ? expected : -expected) >= beyond - allowed;
    }
    return fabsl(got - expected) <= allowed;
}

static bool is_right(const Record *record, const Array *expected, int64_t i, Value got) {
    tn_dtype dtype = expected->dtype;
    if (expected->magnitude && isinf(expected->magnitude[i])) return true;
    Value exact = expected->at[i];
    if (!among(dtype, INEXACTS)) return got == exact || got == round_in(dtype, exact);
    Value rounded = round_in(dtype, exact);
    if (same_value(got, rounded)) return true;

    Real allowed = allowed_error(record, expected, i);
    if (allowed == 0) return record->any_zero_sign && got == rounded;
    if (among(dtype, COMPLEXES))
        return is_within(dtype, creall(got), creall(exact), allowed) &&
               is_within(dtype, cimagl(got), cimagl(exact), allowed);
    if (got == 0 && exact == 0) return record->any_zero_sign || expected->magnitude;
    return is_within(dtype, creall(got), creall(exact), allowed);
}

static const char *arguments_text(const Trial *t, int64_t position) {
    char *text = host_alloc(80 * MAX_OPERANDS), *end = text;
    for (int k = 0; is_elementwise(t->record) && k < t->count; k++) {
        int64_t source = broadcast_position(t->in[k].shape, t->out[0].shape, position);
        end = stpcpy(stpcpy(end, k ? ", " : " for "), value_text(t->in[k].at[source]));
    }
    return text;
}

void verify_results(const Trial *t, const PackedList *results) {
    for (int k = 0; k < t->result_count; k++) {
        const Array *expected = &t->out[k];
        for (int64_t i = 0; i < expected->count; i++) {
            Value got = packed_at(&results->at[k], i);
            if (is_right(t->record, expected, i, got)) continue;
            FAIL("result %d at %s is %s, expected %s within %.3Lg%s", k,
                 dims_text(unravel(expected->shape, i).at, expected->shape.rank), value_text(got),
                 value_text(expected->at[i]), allowed_error(t->record, expected, i),
                 arguments_text(t, i));
        }
    }
}
