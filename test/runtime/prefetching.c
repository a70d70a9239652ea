/* The processor decides whether loops prefetch, so other suites see only one of the two ways. */
#include "kernels/simd/processor.h"
#include "test/harness/harness.h"

enum { ROWS = 65536, WIDTH = 65, RESULTS = 7 };

static void run_large_passes(tn_tensor **results, tn_tensor *x, tn_tensor *ids) {
    tn_tensor *long_rows = tn_reshape(x, TN_SHAPE(16, -1));
    results[0] = tn_sum(x, TN_AXES(1), 0);
    results[1] = tn_sum(long_rows, TN_AXES(1), 0);
    results[2] = tn_max(long_rows, TN_AXES(1), 0);
    results[3] = tn_argmax(long_rows, 1, TN_I64);
    results[4] = tn_segment_sum(x, ids);
    results[5] = tn_exp(x);
    results[6] = tn_pow(results[5], tn_slice(x, 0, 0, 1, 1));
}

TEST(prefetching_changes_no_bit) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = tn_random_uniform(&rng, TN_F32, TN_SHAPE(ROWS, WIDTH), -1, 1);
    tn_tensor *ids = tn_floor_divide(
        tn_range(SCALAR(TN_I64, 0), SCALAR(TN_I64, ROWS), SCALAR(TN_I64, 1)), tn_int(10));
    for (int n = 0; use_nth_isa(n); n++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor *usual[RESULTS], *other[RESULTS];
        run_large_passes(usual, x, ids);
        streams_need_prefetch = !streams_need_prefetch;
        run_large_passes(other, x, ids);
        streams_need_prefetch = !streams_need_prefetch;
        for (int i = 0; i < RESULTS; i++) EXPECT_SAME(other[i], usual[i]);
        tn_scope_end(scope);
    }
}
