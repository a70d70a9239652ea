/* Drawn calls against the reference, in every accepted dtype, ISA and layout. */
#include "internal.h"

static bool all_equal(const PackedList *a, const PackedList *b) {
    for (int k = 0; k < a->count; k++)
        if (first_difference(&a->at[k], &b->at[k]) >= 0) return false;
    return true;
}

static void run_in_every_layout(Trial *t, const PackedList *operands, bool repeats) {
    PackedList owned = run_op(t, operands, OWNED);
    verify_results(t, &owned);
    for (Layout layout = CONTIGUOUS; layout < LAYOUT_COUNT; layout++) {
        if ((layout == ZERO_STRIDE && !repeats) || (layout == MIXED && t->count < 2)) continue;
        PackedList results = run_op(t, operands, layout);
        if (is_elementwise(t->record))
            verify_same_bits(&owned, &results, "layouts");
        else if (!all_equal(&owned, &results))
            verify_results(t, &results);
    }
}

void test_values(const Record *record) {
    for (tn_dtype dtype = 0; dtype < (int)DTYPE_COUNT; dtype++) {
        if (!among(dtype, record->dtypes)) continue;
        for (int round = 0; round < rounds_of(record); round++) {
            Trial *t = begin_trial(record, dtype, MODEST, round);
            bool repeats = round % 4 == 3;
            for (int i = 0; repeats && i < t->count; i++) repeat_along_an_axis(t, &t->in[i]);
            run_reference(t);
            PackedList operands = pack_operands(t);
            for (int isa = 0; use_nth_isa(isa); isa++) run_in_every_layout(t, &operands, repeats);
            end_trial();
        }
    }
}
