/* An op in a fused scope, with operands that are still pending and more work after it. */
#include "internal.h"
#include "kernels/tuning.h"

static tn_tensor *later(tn_tensor *x) { return x && tn_layout_of(x) == TN_DENSE ? tn_copy(x) : x; }

/* The results, and then the gradients of the first. */
static PackedList run(Trial *t, const PackedList *operands, bool fused, PackedList *gradients) {
    tn_scope scope = tn_scope_begin();
    tn_tensor *x[MAX_OPERANDS], *sources[MAX_OPERANDS], *y[MAX_RESULTS], *slopes[MAX_OPERANDS];
    place_operands(t, operands, OWNED, x);
    const unsigned watched = among(t->out[0].dtype, INEXACTS) ? differentiable_operands(t, 1) : 0;
    size_t count = 0;
    for (int i = 0; i < t->count; i++)
        if (watched >> i & 1) sources[count++] = x[i];

    least_fused_elements = fused ? 1 : SIZE_MAX;
    paint_stack();
    tn_scope inner = fused ? tn_scope_begin_fused() : tn_scope_begin();
    tn_tape *tape = count ? tn_tape_begin(sources, count) : NULL;
    for (int i = 0; i < t->count; i++) x[i] = later(x[i]);
    y[0] = call_op(t, x);
    if (!y[0]) FAIL("the call failed: %s", tn_error_message());
    for (int i = 0; i < t->result_count; i++) y[i] = tn_keep(later(i ? t->more[i - 1] : y[0]));
    if (tape && tn_gradients(tape, y[0], slopes, count)) FAIL("%s", tn_error_message());
    for (size_t i = 0; i < count; i++) tn_keep(slopes[i]);
    tn_scope_end(inner);
    verify_stack();
    tuning_reset();

    PackedList results = {.count = t->result_count};
    for (int i = 0; i < results.count; i++) results.at[i] = pack_tensor(y[i]);
    gradients->count = (int)count;
    for (size_t i = 0; i < count; i++) gradients->at[i] = pack_tensor(tn_to_dense(slopes[i]));
    tn_scope_end(scope);
    return results;
}

/* Gradients may be sums, which a fused pass adds up in another order. */
static void verify_gradients(const PackedList *fused, const PackedList *eager) {
    for (int i = 0; i < eager->count; i++) {
        const Packed *a = &fused->at[i], *b = &eager->at[i];
        const int64_t count = tn_shape_elements(b->shape);
        Real largest = 1;
        for (int64_t j = 0; j < count; j++) largest = fmaxl(largest, cabsl(packed_at(b, j)));
        for (int64_t j = 0; j < count; j++)
            if (!same_value(packed_at(a, j), packed_at(b, j)) &&
                !(cabsl(packed_at(a, j) - packed_at(b, j)) <=
                  16 * ulp_in(part_dtype(b->dtype), 1) * largest))
                FAIL("gradient %d is %s fused, and %s eager", i, value_text(packed_at(a, j)),
                     value_text(packed_at(b, j)));
    }
}

void test_fused(const Record *record) {
    for (tn_dtype dtype = 0; dtype < (int)DTYPE_COUNT; dtype++) {
        for (int round = 2; round < 4 && among(dtype, record->dtypes); round++) {
            Trial *t = begin_trial(record, dtype, round == 2 ? MODEST : TINY, round);
            run_reference(t);
            const PackedList operands = pack_operands(t);
            PackedList eager_gradients, fused_gradients;
            const PackedList eager = run(t, &operands, false, &eager_gradients);
            const PackedList fused = run(t, &operands, true, &fused_gradients);
            verify_results(t, &fused);
            for (int i = 0; is_elementwise(record) && i < eager.count; i++)
                if (first_difference(&eager.at[i], &fused.at[i]) >= 0) FAIL("fusion changed a bit");
            if (round == 3) verify_gradients(&fused_gradients, &eager_gradients);
            end_trial();
        }
    }
}
