/* TensorShapeProto, both ways. Bytes are written in hexadecimal, with spaces between fields. */
#include "test/harness/harness.h"

COVERS(shape_from_proto)
COVERS(shape_to_proto)

typedef struct {
    uint8_t bytes[256];
    size_t size;
} message;

static message from_hex(const char *hex) {
    message m = {0};
    for (; *hex; hex += 2) {
        if (*hex == ' ') hex++;
        m.bytes[m.size++] = (uint8_t)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    }
    return m;
}

/* Reads from a block of the exact size, so that a sanitizer sees any overrun. */
static tn_status parse(message m, tn_shape *shape) {
    uint8_t *exact = m.size ? malloc(m.size) : NULL;
    if (exact) memcpy(exact, m.bytes, m.size);
    tn_status status = tn_shape_from_proto(exact, m.size, shape);
    free(exact);
    return status;
}

typedef struct {
    const char *hex;
    tn_shape shape;
} encoding;

static void assert_reads(const encoding *expected) {
    tn_shape shape;
    ck_assert_msg(parse(from_hex(expected->hex), &shape) == TN_OK, "%s", tn_error_message());
    ck_assert_msg(tn_shape_equal(shape, expected->shape), "%s is misread", expected->hex);
}

TEST(canonical_bytes_go_both_ways) {
    static const encoding cases[] = {
        {"", {0, {0}}},
        {"12020802 12020803", {2, {2, 3}}},
        {"1200", {1, {0}}},
        {"1801", {TN_UNKNOWN, {0}}},
        {"120b08ffffffffffffffffff01 12020803", {2, {TN_UNKNOWN, 3}}},
        {"1202087f 1203088001", {2, {127, 128}}},
        {"120a08ffffffffffffffff7f", {1, {INT64_MAX}}},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        message expected = from_hex(cases[i].hex), m;
        assert_reads(&cases[i]);
        ck_assert_int_eq(tn_shape_to_proto(cases[i].shape, m.bytes, expected.size, &m.size), TN_OK);
        ck_assert_uint_eq(m.size, expected.size);
        ck_assert(memcmp(m.bytes, expected.bytes, m.size) == 0);
    }
}

TEST(other_spellings_are_read) {
    static const encoding cases[] = {
        {"1207 0802 1203616263", {1, {2}}},                        /* a name */
        {"1204 0802 0805", {1, {5}}},                              /* the last size counts */
        {"1204 08828000", {1, {2}}},                               /* a padded varint */
        {"1801 1800 12020802", {1, {2}}},                          /* the last flag counts */
        {"2007 290102030405060708 32021200 3d01020304", {0, {0}}}, /* unknown fields */
        {"23 12020809 2b 1801 2c 24 12020802", {1, {2}}},          /* nested groups */
        {"1005 1a0101 1205 0d01020304", {1, {0}}},                 /* wrong wire types */
        {"f8ffffff0f00", {0, {0}}},                                /* the highest field number */
    };
    for (int i = 0; i < COUNT_OF(cases); i++) assert_reads(&cases[i]);
}

static void assert_refused(message m, const char *reason) {
    tn_shape shape = TN_SHAPE(7);
    ck_assert_int_eq(parse(m, &shape), TN_ERROR_FORMAT);
    ck_assert_msg(strstr(tn_error_message(), reason), "'%s' lacks '%s'", tn_error_message(),
                  reason);
    ck_assert(tn_shape_equal(shape, TN_SHAPE(7)));
    tn_error_clear();
}

TEST(broken_bytes_are_refused) {
    static const char *const cases[][2] = {
        {"12", "shape_from_proto: at byte 1: a varint is truncated"},
        {"120208", "at byte 2: a field is truncated"},
        {"12020880 01", "at byte 3: a varint is truncated"},
        {"12ffffffffffffffffff01", "a field is truncated"},
        {"2901020304050607", "a field is truncated"},
        {"2d010203", "a field is truncated"},
        {"18ffffffffffffffffff02", "longer than 64 bits"},
        {"188080808080808080808000", "longer than 64 bits"},
        {"0000", "field number"},
        {"908080801000", "field number"},
        {"16", "wire type"},
        {"17", "wire type"},
        {"23 2001", "a group is truncated"},
        {"23 2c", "the wrong group ends"},
        {"24", "never began"},
        {"120b08feffffffffffffffff01", "dimension 0 is -2"},
        {"1801 1200", "an unknown rank comes with dimensions [0]"},
        {"1200120012001200120012001200120012001200120012001200", "above the limit of 12"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) assert_refused(from_hex(cases[i][0]), cases[i][1]);
}

static message nested_groups(size_t depth) {
    message m = {.size = 2 * depth};
    memset(m.bytes, 0x23, depth);
    memset(m.bytes + depth, 0x24, depth);
    return m;
}

TEST(groups_nest_to_a_limit) {
    tn_shape shape;
    ck_assert_int_eq(parse(nested_groups(100), &shape), TN_OK);
    assert_refused(nested_groups(101), "more than 100 deep");
}

TEST(any_changed_byte_gives_a_sound_shape_or_an_error) {
    const message original = from_hex("1206 0802 12026162 23 2001 24 120b08ffffffffffffffffff01");
    for (size_t at = 0; at < original.size; at++) {
        for (int byte = 0; byte <= UINT8_MAX; byte++) {
            message m = original;
            m.bytes[at] = (uint8_t)byte;
            tn_shape shape;
            tn_status status = parse(m, &shape);
            ck_assert(status == TN_OK ? tn_shape_equal(shape, shape) : status == TN_ERROR_FORMAT);
        }
    }
    tn_error_clear();
}

TEST(buffers_are_measured_and_checked) {
    tn_shape longest = tn_shape_unknown(TN_MAX_RANK), shape;
    message m = {0};
    ck_assert_int_eq(tn_shape_to_proto(longest, NULL, 0, &m.size), TN_OK);
    ck_assert_uint_eq(m.size, TN_SHAPE_PROTO_BYTES);

    ck_assert_int_eq(tn_shape_to_proto(TN_SHAPE(2, 3), m.bytes, 7, &m.size), TN_ERROR_ARGUMENT);
    ck_assert_str_eq(tn_error_message(),
                     "shape_to_proto: [2, 3] takes 8 bytes, but the buffer holds 7");
    ck_assert_uint_eq(m.size, 8);
    ck_assert_uint_eq(m.bytes[0], 0);

    ck_assert_int_eq(tn_shape_to_proto(longest, NULL, 1, &m.size), TN_ERROR_ARGUMENT);
    ck_assert_int_eq(tn_shape_to_proto(longest, m.bytes, sizeof m.bytes, NULL), TN_ERROR_ARGUMENT);
    ck_assert_int_eq(tn_shape_from_proto(NULL, 1, &shape), TN_ERROR_ARGUMENT);
    ck_assert_int_eq(tn_shape_from_proto(m.bytes, 0, NULL), TN_ERROR_ARGUMENT);
    tn_error_clear();
}
