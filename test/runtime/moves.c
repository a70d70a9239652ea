/* Copies and casts between layouts, at every size near the edges of their loops. */
#include "test/harness/harness.h"

/* Row-major positions, modulo a prime that every dtype holds exactly. */
static tn_tensor *numbered(tn_dtype dtype, tn_shape shape) {
    int64_t count = 1;
    for (int64_t i = 0; i < shape.rank; i++) count *= shape.dims[i];
    tn_tensor *positions = tn_range(SCALAR(TN_I32, 0), SCALAR(TN_I32, count), SCALAR(TN_I32, 1));
    return tn_reshape(tn_cast(tn_floor_mod(positions, tn_int(127)), dtype), shape);
}

/* `y` holds, at (i, j), the number of position i * down + j * across. */
static void expect_positions(tn_tensor *y, int64_t down, int64_t across) {
    const int32_t *got = tn_data(tn_cast(y, TN_I32));
    const tn_shape shape = tn_shape_of(y);
    int64_t wrong = 0;
    for (int64_t i = 0; i < shape.dims[0]; i++)
        for (int64_t j = 0; j < shape.dims[1]; j++)
            wrong += *got++ != (i * down + j * across) % 127;
    ck_assert_int_eq(wrong, 0);
}

LOOP_TEST(transposed_and_stepped_copies_move_every_element, 4) {
    static const int64_t sizes[] = {2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 65, 135};
    const tn_dtype dtype = (tn_dtype[]){TN_U8, TN_BF16, TN_F32, TN_I64}[_i];
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int k = 0; k < COUNT_OF(sizes) * COUNT_OF(sizes); k++) {
            const int64_t rows = sizes[k / COUNT_OF(sizes)], columns = sizes[k % COUNT_OF(sizes)];
            tn_scope scope = tn_scope_begin();
            tn_tensor *x = numbered(dtype, TN_SHAPE(rows, columns));
            expect_positions(tn_copy(tn_transpose(x)), 1, columns);
            expect_positions(tn_transpose(x), 1, columns);
            expect_positions(tn_copy(tn_slice(x, 1, 0, columns, 2)), columns, 2);
            tn_scope_end(scope);
        }
    }
}

/* These are read in several streams, and the second starts off the alignment of its result. */
TEST(large_passes_move_every_element) {
    enum { ROWS = 2053, COLUMNS = 2051 };
    tn_tensor *x = numbered(TN_F32, TN_SHAPE(ROWS, COLUMNS));
    tn_tensor *parts[] = {tn_slice(x, 0, 0, 1, 1), tn_slice(x, 0, 1, ROWS, 1)};
    expect_positions(tn_concat(parts, 2, 0), COLUMNS, 1);
    tn_tensor *sides[] = {tn_copy(tn_slice(x, 1, 0, 1000, 1)),
                          tn_copy(tn_slice(x, 1, 1000, COLUMNS, 1))};
    expect_positions(tn_concat(sides, 2, 1), COLUMNS, 1);
    expect_positions(tn_copy(tn_transpose(x)), 1, COLUMNS);
    expect_positions(tn_abs(tn_slice(x, 1, 0, 700, 1)), COLUMNS, 1);
}

TEST(reductions_see_through_a_transposed_short_axis) {
    tn_tensor *x = tn_permute(numbered(TN_F32, TN_SHAPE(2, 9, 70, 3)), TN_AXES(3, 0, 1, 2));
    EXPECT_SAME(tn_sum(x, TN_AXES(2), 0), tn_sum(tn_copy(x), TN_AXES(2), 0));
    EXPECT_SAME(tn_argmax(x, 2, TN_I32), tn_argmax(tn_copy(x), 2, TN_I32));
}
