/* Large calls: right on one thread, and the same bits on two, three and eight. */
#include "internal.h"

extern void address_sanitizer(void) __asm__("__asan_init") __attribute__((weak));

static void run_large_trial(Trial *t, Layout layout) {
    run_reference(t);
    PackedList operands = pack_operands(t);
    tn_set_threads(1);
    PackedList alone = run_op(t, &operands, layout);
    verify_results(t, &alone);
    /* Under AddressSanitizer, where large calls are slow, one uneven split stands for all. */
    static const int counts[] = {3, 2, 8};
    for (int i = 0; i < (address_sanitizer ? 1 : COUNT_OF(counts)); i++) {
        HostBlock *mark = host_mark();
        tn_set_threads(counts[i]);
        PackedList shared = run_op(t, &operands, layout);
        verify_same_bits(&alone, &shared, "thread counts");
        host_free_since(mark);
    }
}

static tn_dtype next_dtype(const Record *record, tn_dtype dtype) {
    do dtype = (dtype + 1) % DTYPE_COUNT;
    while (!among(dtype, record->dtypes));
    return dtype;
}

/* Elementwise ops all share one iterator, so they get fewer draws, in varying layouts. */
void test_threads(const Record *record) {
    int rounds = rounds_of(record) / (is_elementwise(record) ? 8 : 4);
    tn_dtype dtype = main_dtype(record);
    for (int round = 0; round < rounds && round < 4 * DTYPE_COUNT; round++) {
        Trial *t = begin_trial(record, dtype, LARGE, round);
        run_large_trial(t, round == 0 && rounds > 1 ? CONTIGUOUS : draw_layout(t));
        end_trial();
        dtype = next_dtype(record, dtype);
    }
}
