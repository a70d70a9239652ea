/* Large calls: right on one thread, and the same bits on two, three and eight. */
#include "internal.h"

extern void address_sanitizer(void) __asm__("__asan_init") __attribute__((weak));

static void verify_shared_runs(Trial *t, const PackedList *operands, Layout layout,
                               const PackedList *alone, int runs) {
    static const int counts[] = {3, 2, 8};
    /* Under AddressSanitizer, where large calls are slow, one uneven split stands for all. */
    for (int i = 0; i < (address_sanitizer ? 1 : runs); i++) {
        HostBlock *mark = host_mark();
        tn_set_threads(counts[i]);
        PackedList shared = run_op(t, operands, layout);
        verify_same_bits(alone, &shared, "thread counts");
        for (int k = 0; k < shared.count; k++)
            if (memcmp(alone->at[k].data, shared.at[k].data, shared.at[k].bytes) != 0)
                FAIL("the NaNs of result %d differ between thread counts", k);
        host_free_since(mark);
    }
}

/* A predicting profile plans for that many threads, and needs none. */
static void verify_on_many_cores(Trial *t, const PackedList *operands, Layout layout,
                                 const PackedList *alone) {
    tn_profile_start_predicting(0, 64);
    const PackedList shared = run_op(t, operands, layout);
    tn_profile_free(tn_profile_stop());
    verify_same_bits(alone, &shared, "1 and 64 threads");
}

/* Which of two NaNs an instruction passes on depends on the order of its operands, so these show
 * whether the thread count moves an element to other code. Small operands are often limits, and
 * stay as they are. Returns whether any changed. */
static bool scatter_nans(Trial *t, PackedList *operands) {
    bool scattered = false;
    for (int k = 0; k < operands->count; k++) {
        Packed *x = &operands->at[k];
        if (!among(x->dtype, INEXACTS) || t->in[k].count < 1000) continue;
        const size_t size = tn_dtype_size(part_dtype(x->dtype));
        for (size_t at = 0; at < x->bytes; at += size) {
            if (!one_in(t, 3)) continue;
            unsigned char *nan = memset(x->data + at, 0xff, size);
            nan[0] ^= (unsigned char)draw_integer(t, 0, 15);
            if (one_in(t, 2)) nan[size - 1] = 0x7f;
        }
        scattered = true;
    }
    return scattered;
}

static void run_large_trial(Trial *t, Layout layout) {
    run_reference(t);
    PackedList operands = pack_operands(t);
    tn_set_threads(1);
    PackedList alone = run_op(t, &operands, layout);
    verify_results(t, &alone);
    verify_shared_runs(t, &operands, layout, &alone, 3);
    if (t->round == 0) verify_on_many_cores(t, &operands, layout, &alone);
    /* A quantized result may refuse NaNs. */
    if (among(t->out[0].dtype, QUANTIZED) || !scatter_nans(t, &operands)) return;
    tn_set_threads(1);
    alone = run_op(t, &operands, layout);
    verify_shared_runs(t, &operands, layout, &alone, 1);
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
