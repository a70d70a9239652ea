/* The algebra of partly known shapes. Results are compared as text, where ? is unknown. */
#include "test/harness/harness.h"

COVERS(shape_scalar)
COVERS(shape_vector)
COVERS(shape_matrix)
COVERS(shape_unknown)
COVERS(shape_create)
COVERS(shape_is_defined)
COVERS(shape_elements)
COVERS(shape_equal)
COVERS(shape_compatible)
COVERS(shape_merge)
COVERS(shape_concat)
COVERS(shape_slice)
COVERS(shape_with_rank)
COVERS(shape_with_rank_at_least)
COVERS(shape_with_rank_at_most)
COVERS(shape_broadcast)
COVERS(shape_format)

#define U TN_UNKNOWN
#define UNKNOWN_RANK ((tn_shape){.rank = TN_UNKNOWN})
#define FULL_RANK TN_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)

static tn_shape result;

static const char *text_of(tn_shape shape) {
    static char text[TN_SHAPE_TEXT_BYTES];
    tn_shape_format(shape, text, sizeof text);
    return text;
}

/* The text of `result`, after the call that gave `status`. */
static const char *outcome(tn_status status) {
    EXPECT_OK(status);
    return text_of(result);
}

TEST(constructors) {
    ck_assert_str_eq(text_of(tn_shape_scalar()), "[]");
    ck_assert_str_eq(text_of(tn_shape_vector(0)), "[0]");
    ck_assert_str_eq(text_of(tn_shape_matrix(U, 3)), "[?, 3]");
    ck_assert_str_eq(text_of(tn_shape_unknown(2)), "[?, ?]");
    ck_assert_str_eq(text_of(tn_shape_unknown(U)), "<unknown>");
    ck_assert_str_eq(outcome(tn_shape_create((int64_t[]){2, U, 3}, 3, &result)), "[2, ?, 3]");
    ck_assert_str_eq(outcome(tn_shape_create(NULL, 0, &result)), "[]");
}

TEST(constructors_refuse_bad_arguments) {
    ck_assert_str_eq(text_of(tn_shape_matrix(2, -5)), "[2, -5]");
    EXPECT_ERROR(TN_ERROR_SHAPE, "shape_matrix: [2, -5]: dimension 1 is negative");
    ck_assert_str_eq(text_of(tn_shape_unknown(13)), "<rank 13>");
    EXPECT_ERROR(TN_ERROR_SHAPE, "shape_unknown: rank 13 is neither unknown nor in [0, 12]");
    REFUSES(tn_shape_create((int64_t[13]){0}, 13, &result), TN_ERROR_SHAPE,
            "shape_create: rank 13 is above the limit of 12");
    REFUSES(tn_shape_create((int64_t[]){-2}, 1, &result), TN_ERROR_SHAPE,
            "shape_create: [-2]: dimension 0 is negative");
    REFUSES(tn_shape_create(NULL, 1, &result), TN_ERROR_ARGUMENT,
            "shape_create: dims is NULL for rank 1");
    REFUSES(tn_shape_create(NULL, 0, NULL), TN_ERROR_ARGUMENT,
            "shape_create: the output pointer is NULL");
}

TEST(element_counts) {
    ck_assert_int_eq(tn_shape_elements(TN_SCALAR), 1);
    ck_assert_int_eq(tn_shape_elements(TN_SHAPE(2, 3, 4)), 24);
    ck_assert_int_eq(tn_shape_elements(TN_SHAPE(1, INT64_MAX)), INT64_MAX);
    ck_assert_int_eq(tn_shape_elements(TN_SHAPE(INT64_MAX, INT64_MAX, 0)), 0);
    ck_assert_int_eq(tn_shape_elements(TN_SHAPE(0, U)), U);
    ck_assert_int_eq(tn_shape_elements(UNKNOWN_RANK), U);
    ck_assert_int_eq(tn_error_code(), TN_OK);
    ck_assert_int_eq(tn_shape_elements(TN_SHAPE(4294967296, 2147483648)), U);
    EXPECT_ERROR(TN_ERROR_SHAPE,
                 "shape_elements: [4294967296, 2147483648] has 2^63 elements or more");
}

TEST(predicates) {
    ck_assert(tn_shape_is_defined(TN_SCALAR) && tn_shape_is_defined(TN_SHAPE(0, 3)));
    ck_assert(!tn_shape_is_defined(TN_SHAPE(2, U)) && !tn_shape_is_defined(UNKNOWN_RANK));

    ck_assert(tn_shape_equal(TN_SHAPE(2, U), TN_SHAPE(2, U)));
    ck_assert(tn_shape_equal(UNKNOWN_RANK, UNKNOWN_RANK));
    ck_assert(tn_shape_equal(TN_SHAPE(2), (tn_shape){1, {2, -99}}));
    ck_assert(!tn_shape_equal(TN_SHAPE(2, U), TN_SHAPE(2, 3)));
    ck_assert(!tn_shape_equal(TN_SCALAR, UNKNOWN_RANK));

    ck_assert(tn_shape_compatible(TN_SHAPE(2, U), TN_SHAPE(U, 3)));
    ck_assert(tn_shape_compatible(UNKNOWN_RANK, TN_SCALAR));
    ck_assert(!tn_shape_compatible(TN_SHAPE(1, 3), TN_SHAPE(2, 3)));
    ck_assert(!tn_shape_compatible(TN_SHAPE(U), TN_SHAPE(U, U)));
    ck_assert_int_eq(tn_error_code(), TN_OK);
}

static const char *combined(tn_status (*combine)(tn_shape, tn_shape, tn_shape *), tn_shape a,
                            tn_shape b) {
    return outcome(combine(a, b, &result));
}

TEST(merging) {
    ck_assert_str_eq(combined(tn_shape_merge, TN_SHAPE(2, U, U), TN_SHAPE(U, 0, U)), "[2, 0, ?]");
    ck_assert_str_eq(combined(tn_shape_merge, UNKNOWN_RANK, UNKNOWN_RANK), "<unknown>");
    ck_assert_str_eq(combined(tn_shape_merge, TN_SCALAR, UNKNOWN_RANK), "[]");
    ck_assert_str_eq(combined(tn_shape_merge, UNKNOWN_RANK, TN_SHAPE(4, U)), "[4, ?]");
    REFUSES(tn_shape_merge(TN_SHAPE(U, 3), TN_SHAPE(2, 4), &result), TN_ERROR_SHAPE,
            "shape_merge: [?, 3] and [2, 4]: known dimensions differ");
    REFUSES(tn_shape_merge(TN_SHAPE(U), TN_SCALAR, &result), TN_ERROR_SHAPE,
            "shape_merge: [?] and []: ranks differ");
    ck_assert_str_eq(text_of(result), "[4, ?]");
}

TEST(concatenation) {
    ck_assert_str_eq(combined(tn_shape_concat, TN_SHAPE(2, U), TN_SHAPE(3)), "[2, ?, 3]");
    ck_assert_str_eq(combined(tn_shape_concat, TN_SHAPE(2), UNKNOWN_RANK), "<unknown>");
    ck_assert_int_eq(tn_shape_concat(TN_SCALAR, FULL_RANK, &result), TN_OK);
    ck_assert(tn_shape_equal(result, FULL_RANK));
    REFUSES(tn_shape_concat(FULL_RANK, TN_SHAPE(1), &result), TN_ERROR_SHAPE,
            "rank 13 is above the limit of 12");
}

TEST(broadcasting) {
    ck_assert_str_eq(combined(tn_shape_broadcast, TN_SHAPE(5, 1, 3), TN_SHAPE(0, 1)), "[5, 0, 3]");
    ck_assert_str_eq(
        combined(tn_shape_broadcast, TN_SHAPE(U, U, U, U, 1, 4), TN_SHAPE(1, 0, 4, U, U, U)),
        "[?, 0, 4, ?, ?, 4]");
    ck_assert_str_eq(combined(tn_shape_broadcast, TN_SCALAR, TN_SHAPE(U)), "[?]");
    ck_assert_str_eq(combined(tn_shape_broadcast, TN_SHAPE(2), UNKNOWN_RANK), "<unknown>");
    REFUSES(tn_shape_broadcast(TN_SHAPE(2, 3), TN_SHAPE(7, 0, 3), &result), TN_ERROR_SHAPE,
            "shape_broadcast: [2, 3] and [7, 0, 3] do not broadcast along axis -2");
}

static const char *sliced(int64_t start, int64_t stop, int64_t step) {
    return outcome(tn_shape_slice(TN_SHAPE(0, 1, U, 3, 4), start, stop, step, &result));
}

TEST(slicing) {
    ck_assert_str_eq(sliced(1, -1, 1), "[1, ?, 3]");
    ck_assert_str_eq(sliced(INT64_MIN, INT64_MAX, 2), "[0, ?, 4]");
    ck_assert_str_eq(sliced(INT64_MAX, INT64_MIN, -1), "[4, 3, ?, 1, 0]");
    ck_assert_str_eq(sliced(-1, 1, -3), "[4]");
    ck_assert_str_eq(sliced(3, 3, 2), "[]");
    ck_assert_str_eq(sliced(1, 3, -1), "[]");
    ck_assert_str_eq(sliced(1, 5, INT64_MAX), "[1]");
    ck_assert_str_eq(sliced(3, 0, INT64_MIN), "[3]");
    REFUSES(tn_shape_slice(TN_SCALAR, 0, 1, 0, &result), TN_ERROR_ARGUMENT, "the step is 0");
    ck_assert_str_eq(outcome(tn_shape_slice(UNKNOWN_RANK, 0, 2, 1, &result)), "<unknown>");
}

TEST(rank_requirements) {
    tn_shape matrix = TN_SHAPE(2, U);
    ck_assert_str_eq(outcome(tn_shape_with_rank(UNKNOWN_RANK, 3, &result)), "[?, ?, ?]");
    ck_assert_str_eq(outcome(tn_shape_with_rank(matrix, 2, &result)), "[2, ?]");
    ck_assert_str_eq(outcome(tn_shape_with_rank_at_least(UNKNOWN_RANK, 1, &result)), "<unknown>");
    ck_assert_str_eq(outcome(tn_shape_with_rank_at_least(matrix, 1, &result)), "[2, ?]");
    ck_assert_str_eq(outcome(tn_shape_with_rank_at_most(matrix, 99, &result)), "[2, ?]");
    REFUSES(tn_shape_with_rank(matrix, 1, &result), TN_ERROR_SHAPE,
            "shape_with_rank: [2, ?] has rank 2, not exactly 1");
    REFUSES(tn_shape_with_rank_at_least(matrix, 3, &result), TN_ERROR_SHAPE,
            "shape_with_rank_at_least: [2, ?] has rank 2, not at least 3");
    REFUSES(tn_shape_with_rank_at_most(matrix, 1, &result), TN_ERROR_SHAPE,
            "shape_with_rank_at_most: [2, ?] has rank 2, not at most 1");
    REFUSES(tn_shape_with_rank(UNKNOWN_RANK, 13, &result), TN_ERROR_SHAPE,
            "shape_with_rank: rank 13 is above the limit of 12");
    REFUSES(tn_shape_with_rank(matrix, -1, &result), TN_ERROR_ARGUMENT,
            "shape_with_rank: rank -1 is negative");
}

static const tn_shape malformed[] = {
    {13, {0}}, {-2, {0}}, {INT64_MAX, {0}}, {INT64_MIN, {0}}, {2, {3, -2}}, {1, {INT64_MIN}},
};

static void assert_malformed(bool refused) {
    ck_assert(refused);
    ck_assert_int_eq(tn_error_code(), TN_ERROR_SHAPE);
    tn_error_clear();
}

TEST(malformed_shapes_are_refused) {
    for (int i = 0; i < COUNT_OF(malformed); i++) {
        tn_shape bad = malformed[i];
        size_t size;
        ck_assert_uint_gt(tn_shape_format(bad, NULL, 0), 0);
        ck_assert_int_eq(tn_error_code(), TN_OK);
        assert_malformed(!tn_shape_is_defined(bad));
        assert_malformed(tn_shape_elements(bad) == U);
        assert_malformed(!tn_shape_equal(bad, bad));
        assert_malformed(!tn_shape_compatible(UNKNOWN_RANK, bad));
        assert_malformed(tn_shape_merge(bad, UNKNOWN_RANK, &result));
        assert_malformed(tn_shape_concat(UNKNOWN_RANK, bad, &result));
        assert_malformed(tn_shape_broadcast(TN_SCALAR, bad, &result));
        assert_malformed(tn_shape_slice(bad, 0, 1, 1, &result));
        assert_malformed(tn_shape_with_rank_at_least(bad, 0, &result));
        assert_malformed(tn_shape_to_proto(bad, NULL, 0, &size));
    }
}

TEST(text_is_cut_like_snprintf) {
    char text[] = "xxxxxx";
    ck_assert_uint_eq(tn_shape_format(TN_SHAPE(20, U), text, 0), 7);
    ck_assert_uint_eq(tn_shape_format(TN_SHAPE(20, U), NULL, 9), 7);
    ck_assert_str_eq(text, "xxxxxx");
    ck_assert_uint_eq(tn_shape_format(TN_SHAPE(20, U), text, 4), 7);
    ck_assert_mem_eq(text, "[20\0xx", sizeof text);

    tn_shape longest = FULL_RANK;
    for (int axis = 0; axis < TN_MAX_RANK; axis++) longest.dims[axis] = INT64_MIN;
    ck_assert_uint_eq(tn_shape_format(longest, NULL, 0), TN_SHAPE_TEXT_BYTES - 1);
}
