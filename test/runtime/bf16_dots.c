/* Products of bf16, which take dot-product instructions where the processor has them. On others,
 * `make test-avx512` and `make test-aarch64` emulate those. */
#include "kernels/tuning.h"
#include "test/harness/harness.h"

/* After the harness, whose DTYPE_COUNT is no macro. */
#include "kernels/matmul/slots.h"

static tn_tensor *drawn(uint64_t seed, int64_t rows, int64_t columns) {
    tn_rng rng = tn_rng_from_seed(seed);
    return tn_random_normal(&rng, TN_BF16, TN_SHAPE(rows, columns), 0, 1);
}

static tn_tensor *wide(tn_tensor *x) { return tn_cast(x, TN_F64); }

static tn_tensor *as_weights(tn_tensor *b, bool is_packed) {
    return is_packed ? tn_pack(b, TN_PACK_EXACT) : b;
}

static void set_element(tn_tensor *x, int64_t row, int64_t column, double value) {
    EXPECT_OK(tn_assign(tn_slice(tn_slice(x, 0, row, row + 1, 1), 1, column, column + 1, 1),
                        SCALAR(TN_BF16, value)));
}

/* Each addition may lose a unit in the last place of an f32, and the result is then rounded. */
static void expect_product(tn_tensor *got, tn_tensor *a, tn_tensor *b, double rounding) {
    tn_tensor *exact = tn_matmul(wide(a), wide(b));
    tn_tensor *bound = tn_add(tn_multiply(tn_matmul(tn_abs(wide(a)), tn_abs(wide(b))),
                                          tn_num((double)tn_dim(b, 0) * 0x1p-23)),
                              tn_multiply(tn_abs(exact), tn_num(rounding)));
    EXPECT_VALUES(
        tn_all(tn_less_equal(tn_abs(tn_subtract(wide(got), exact)), bound), TN_ALL_AXES, 0), 1);
}

/* The kernel's own f32 sums, or NULL if it declines. */
static tn_tensor *by_dots(tn_tensor *a, tn_tensor *b) {
    static _Alignas(64) char scratch[PRODUCT_SCRATCH_BYTES];
    const int64_t m = tn_dim(a, 0), k = tn_dim(b, 0), n = tn_dim(b, 1);
    tn_tensor *c = tn_empty(TN_F32, TN_SHAPE(m, n));
    const matrix_product product = {.m = (size_t)m,
                                    .n = (size_t)n,
                                    .k = (size_t)k,
                                    .a = {tn_mutable_data(tn_cast(a, TN_F32)), k, 1},
                                    .b = {tn_mutable_data(tn_cast(b, TN_F32)), n, 1},
                                    .c = {tn_mutable_data(c), n, 1}};
    return matmul_slots[TN_BF16].multiply_by_bf16_dots(&product, scratch) ? c : NULL;
}

static const int64_t sizes[][3] = {{6, 1, 33}, {31, 77, 70}, {26, 256, 129}, {29, 301, 270}};

LOOP_TEST(products_keep_their_bound, COUNT_OF(sizes)) {
    const int64_t m = sizes[_i][0], k = sizes[_i][1], n = sizes[_i][2];
    tn_tensor *a = drawn(1, m, k), *b = drawn(2, k, n), *bias = drawn(3, 1, n);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        if (tuned_bf16_dots && k <= MOST_BF16_SIDE) expect_product(by_dots(a, b), a, b, 0);
        for (int is_packed = 0; is_packed < 2; is_packed++)
            expect_product(tn_linear(a, as_weights(b, is_packed), tn_reshape(bias, TN_SHAPE(n))),
                           tn_concat((tn_tensor *[]){a, ONES(TN_BF16, m, 1)}, 2, 1),
                           tn_concat((tn_tensor *[]){b, bias}, 2, 0), 0x1p-8);
    }
}

/* The first row and column are 0 but for two terms, whose sum the instructions would lose, or only
 * just keep. */
LOOP_TEST(tiny_terms_and_sums_count, 5) {
    static const double cases[][5] = {{0x1p-130, 0x1p100, 0, 0, 0x1p-30},
                                      {0, 0, 0x1p100, -0x1p-133, -0x1p-33},
                                      {0x1p-65, 0x1p-65, 0x1p-65, 0x1p-65, 0x1p-129},
                                      {0x1.02p-57, 0x1.02p-57, -0x1.04p-57, 0x1p-57, 0x1p-128},
                                      {0x1.02p-56, 0x1.02p-56, -0x1.04p-56, 0x1p-56, 0x1p-126}};
    const double *terms = cases[_i];
    tn_tensor *a = drawn(1, 30, 40), *b = drawn(2, 40, 70);
    for (int64_t k = 0; k < 40; k++) {
        set_element(a, 0, k, k == 3 ? terms[0] : k == 39 ? terms[2] : 0);
        set_element(b, k, 0, k == 3 ? terms[1] : k == 39 ? terms[3] : 0);
    }
    for (int isa = 0; use_nth_isa(isa); isa++) {
        if (tuned_bf16_dots) ck_assert(!by_dots(a, b) == (_i < 4));
        for (int is_packed = 0; is_packed < 2; is_packed++) {
            tn_tensor *c = tn_matmul(a, as_weights(b, is_packed));
            EXPECT_VALUES(tn_slice(tn_reshape(c, TN_SHAPE(30 * 70)), 0, 0, 1, 1), terms[4]);
        }
    }
}

/* Sums of whole numbers are exact in any order. K is odd, so that the last step has padding. */
LOOP_TEST(infinities_and_nans_reach_only_their_own_sums, 2) {
    tn_tensor *a = tn_floor(drawn(1, 31, 41)), *b = tn_floor(drawn(2, 41, 70));
    set_element(a, 30, 40, INFINITY);
    set_element(a, 2, 6, NAN);
    set_element(b, 40, 69, -INFINITY);
    set_element(b, 7, 3, INFINITY);
    for (int isa = 0; use_nth_isa(isa); isa++)
        EXPECT_SAME(tn_matmul(a, as_weights(b, _i)), tn_cast(tn_matmul(wide(a), wide(b)), TN_BF16));
}

/* Each row's terms cancel, so that bf16 shows how the f32 sums were rounded. */
TEST(packed_rows_keep_their_bits_in_any_batch) {
    tn_tensor *x = tn_multiply(drawn(1, 13, 150), tn_exp(drawn(2, 13, 150))),
              *w = drawn(3, 150, 70);
    tn_tensor *a = tn_concat((tn_tensor *[]){x, x}, 2, 1);
    tn_tensor *b = tn_pack(tn_concat((tn_tensor *[]){w, tn_negate(w)}, 2, 0), TN_PACK_EXACT);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_tensor *all = tn_matmul(a, b);
        EXPECT_VALUES(tn_any(tn_not_equal(all, tn_num(0)), TN_ALL_AXES, 0), 1);
        for (int64_t row = 0; row < 13; row++)
            EXPECT_SAME(tn_matmul(tn_slice(a, 0, row, row + 1, 1), b),
                        tn_slice(all, 0, row, row + 1, 1));
    }
}
