/* Elementwise ops on every combination of special values and across the whole range: right, and
 * with the same bits in any lane, in the tail and under any stride. */
#include "internal.h"

enum { MAX_SPECIALS = 40, SCATTERED = 150, WINDOWS = 12 };

typedef struct {
    int count;
    Value at[MAX_SPECIALS];
} Specials;

static Specials candidates(tn_dtype dtype) {
    Real top = highest_in(dtype), width = 8 * tn_dtype_size(dtype);
    if (dtype == TN_BOOL) return (Specials){2, {0, 1}};
    if (!among(dtype, INEXACTS))
        return (Specials){12,
                          {0, 1, -1, 2, -2, 7, width - 1, width, top, top - 1, lowest_in(dtype),
                           floorl(top / 2) + 1}};

    Real least = ulp_in(dtype, 0), epsilon = ulp_in(dtype, 1);
    Real sizes[] = {0, 1, INFINITY, NAN, least, top, 0.5, 2.5, least / epsilon, 1 + epsilon};
    Specials specials = {0};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        specials.at[specials.count++] = sizes[i];
        specials.at[specials.count++] = -sizes[i];
        if (!among(dtype, COMPLEXES) || i > 3) continue;
        specials.at[specials.count++] = complex_value(0, sizes[i]);
        specials.at[specials.count++] = complex_value(-2, -sizes[i]);
    }
    return specials;
}

static Specials specials_of(tn_dtype dtype, Domain domain) {
    Specials all = candidates(dtype), admitted = {0};
    for (int i = 0; i < all.count; i++) {
        Value x = round_in(dtype, all.at[i]);
        if (!domain.admits || domain.admits(dtype, x)) admitted.at[admitted.count++] = x;
    }
    return admitted;
}

/* A float gets any exponent, or one near 0, where functions switch between their methods. */
static Value draw_scattered(Trial *t, tn_dtype dtype, Domain domain) {
    if (among(dtype, FLOATS)) {
        int64_t exponent =
            one_in(t, 2) ? draw_integer(t, -10, 10)
                         : draw_integer(t, ilogbl(ulp_in(dtype, 0)), ilogbl(highest_in(dtype)));
        Value x = round_in(dtype, ldexpl(draw_real(t, -2, 2), (int)exponent));
        if (!domain.admits || domain.admits(dtype, x)) return x;
    }
    return draw_value(t, dtype, domain);
}

static void replace_operands(Trial *t) {
    if (t->count > MAX_ARITY) harness_limit("MAX_ARITY");
    Specials specials[MAX_ARITY];
    int64_t combinations = 1, period = 1;
    for (int k = 0; k < t->count; k++) {
        specials[k] = specials_of(t->in[k].dtype, t->record->domain[k]);
        combinations *= specials[k].count;
    }
    for (int k = 0; k < t->count; period *= specials[k++].count) {
        Array *x = &t->in[k];
        *x = host_array(x->dtype, TN_SHAPE(combinations + SCATTERED));
        for (int64_t i = 0; i < x->count; i++)
            x->at[i] = i < combinations ? specials[k].at[i / period % specials[k].count]
                                        : draw_scattered(t, x->dtype, t->record->domain[k]);
    }
}

static bool is_ordinary(Value x) {
    Real size = cabsl(x);
    return size == 0 || (size > 1e-9 && size < 1e9);
}

/* Complex arithmetic promises no particular infinity or NaN, so there only the bits are compared.
 * An infinite magnitude waives the reference. */
static void waive_complex_extremes(Trial *t) {
    Array *y = &t->out[0];
    if (!among(t->dtype, COMPLEXES) || t->record->ulps == 0) return;
    if (!y->magnitude) y->magnitude = host_alloc((size_t)y->count * sizeof *y->magnitude);
    for (int64_t i = 0; i < y->count; i++) {
        bool ordinary = isfinite(cabsl(y->at[i]));
        for (int k = 0; k < t->count; k++) ordinary = ordinary && is_ordinary(t->in[k].at[i]);
        if (!ordinary) y->magnitude[i] = INFINITY;
    }
}

static Packed window_of(Packed packed, int64_t start, int64_t length) {
    size_t size = tn_dtype_size(packed.dtype);
    return (Packed){packed.dtype, TN_SHAPE(length), (size_t)length * size,
                    packed.data + (size_t)start * size};
}

/* A short stretch alone puts its elements in other lanes, beside other neighbours. */
static void run_window(Trial *t, PackedList operands, PackedList whole, int64_t length) {
    int64_t start = draw_integer(t, 0, t->out[0].count - length);
    Trial window = *t;
    for (int k = 0; k < t->count; k++) {
        operands.at[k] = window_of(operands.at[k], start, length);
        window.in[k].shape = TN_SHAPE(length);
    }
    window.out[0].shape = TN_SHAPE(length);
    whole.at[0] = window_of(whole.at[0], start, length);
    PackedList alone = run_op(&window, &operands, CONTIGUOUS);
    verify_same_bits(&whole, &alone, "lanes");
}

static void run_special_trial(Trial *t) {
    replace_operands(t);
    run_reference(t);
    waive_complex_extremes(t);
    PackedList operands = pack_operands(t);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        PackedList whole = run_op(t, &operands, CONTIGUOUS);
        verify_results(t, &whole);
        for (Layout layout = STEPPED; layout <= REVERSED; layout++) {
            PackedList strided = run_op(t, &operands, layout);
            verify_same_bits(&whole, &strided, "strides");
        }
        for (int i = 0; i < WINDOWS; i++)
            run_window(t, operands, whole, i % 2 ? 1 : draw_integer(t, 2, 70));
    }
}

/* A record with its own draw may have attributes, so each of its rounds counts. */
void test_special_values(const Record *record) {
    int rounds = record->draw ? rounds_of(record) : (rounds_of(record) + 7) / 8;
    for (tn_dtype dtype = 0; dtype < (int)DTYPE_COUNT; dtype++) {
        for (int round = 0; among(dtype, record->dtypes) && round < rounds; round++) {
            run_special_trial(begin_trial(record, dtype, MODEST, round));
            end_trial();
        }
    }
}
