/* .npy files, written here byte by byte. */
#include "test/harness/files.h"

#define LITERAL(type, order, shape)                                                                \
    "{'descr': " type ", 'fortran_order': " order ", 'shape': " shape ", }\n"

static tn_tensor *load_npy(int version, const char *literal, const void *data, size_t bytes) {
    char file[1024] = "\x93NUMPY";
    const size_t length = strlen(literal), start = version == 1 ? 10 : 12;
    file[6] = (char)version;
    memcpy(file + 8, &length, start - 8);
    memcpy(mempcpy(file + start, literal, length), data, bytes);
    write_file("x.npy", file, start + length + bytes);
    return load_entry("x.npy", "x");
}

static const int16_t six[] = {1, 2, 3, 4, 5, 6};

static void expect_refusal(const char *literal, tn_status code, const char *fragment) {
    ck_assert_msg(!load_npy(1, literal, six, sizeof six), "%s is accepted", literal);
    EXPECT_ERROR(code, fragment);
}

TEST(every_version_and_spelling_is_read) {
    enter_scratch_folder();
    const char *literals[] = {
        LITERAL("'<i2'", "False", "(2, 3)"),
        "{\"shape\":(2,3,),\"fortran_order\":False,\"descr\":\"=i2\"}",
        " { 'fortran_order' : False ,\n\t'descr' : 'i2' , 'shape' : ( 2L , 3L ) }  \r\n",
    };
    for (int version = 1; version <= 3; version++)
        for (int i = 0; i < COUNT_OF(literals); i++)
            EXPECT_SAME(load_npy(version, literals[i], six, sizeof six),
                        TENSOR(TN_I16, TN_SHAPE(2, 3), 1, 2, 3, 4, 5, 6));
    EXPECT_SAME(load_npy(1, LITERAL("'<i2'", "True", "()"), six, sizeof six), SCALAR(TN_I16, 1));
    ck_assert_ptr_null(load_npy(4, literals[0], six, sizeof six));
    EXPECT_ERROR(TN_ERROR_FORMAT, "version 4.0");
}

TEST(every_name_of_a_type_is_read) {
    enter_scratch_folder();
    const struct {
        const char *type;
        tn_dtype dtype;
    } names[] = {{"'<f'", TN_F32},     {"'float32'", TN_F32}, {"u'<f4'", TN_F32},
                 {"'d'", TN_F64},      {"'float'", TN_F64},   {"'=e'", TN_F16},
                 {"'b'", TN_I8},       {"'|B'", TN_U8},       {"'bool'", TN_BOOL},
                 {"'<i'", TN_I32},     {"'int'", TN_I64},     {"'<L'", TN_U64},
                 {"'uint16'", TN_U16}, {"'<F'", TN_C64},      {"'complex'", TN_C128}};
    for (int i = 0; i < COUNT_OF(names); i++) {
        char literal[128];
        (void)snprintf(literal, sizeof literal, LITERAL("%s", "False", "()"), names[i].type);
        EXPECT_SAME(load_npy(1, literal, (char[16]){0}, 16), tn_zeros(names[i].dtype, TN_SCALAR));
    }
    EXPECT_SAME(load_npy(1, LITERAL("'>h'", "False", "()"), six, 2), SCALAR(TN_I16, 256));
    expect_refusal(LITERAL("'<g'", "False", "()"), TN_ERROR_DTYPE, "extended precision");
    expect_refusal(LITERAL("''", "False", "()"), TN_ERROR_DTYPE, "unknown");
}

TEST(fortran_order_becomes_row_major) {
    enter_scratch_folder();
    const uint8_t data[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    tn_tensor *x = load_npy(1, LITERAL("'|u1'", "True", "(2, 2, 3)"), data, sizeof data);
    EXPECT_SAME(x, TENSOR(TN_U8, TN_SHAPE(2, 2, 3), 0, 4, 8, 2, 6, 10, 1, 5, 9, 3, 7, 11));
    ck_assert(tn_is_contiguous(x));
}

TEST(big_endian_values_are_swapped_part_by_part) {
    enter_scratch_folder();
    const uint8_t data[16] = {0x40, 0, 0, 0, 0xc0, 0, 0, 0, 0x3f, 0xf0};
    EXPECT_VALUES(load_npy(1, LITERAL("'>u2'", "False", "(3,)"), data, 6), 0x4000, 0, 0xc000);
    EXPECT_VALUES(load_npy(1, LITERAL("'>c8'", "False", "(1,)"), data, 8), 2 - 2 * I);
    EXPECT_VALUES(load_npy(1, LITERAL("'>c16'", "False", "()"), data, 16), 2 + 0x3p-21 + I);
}

TEST(bools_become_0_or_1) {
    enter_scratch_folder();
    tn_tensor *x = load_npy(1, LITERAL("'|b1'", "False", "(3,)"), "\0\2\xff", 3);
    ck_assert_mem_eq(tn_data(x), "\0\1\1", 3);
}

TEST(what_tenon_lacks_fails_only_the_get) {
    enter_scratch_folder();
    expect_refusal(LITERAL("'|O'", "False", "(9,)"), TN_ERROR_DTYPE, "|O (pickled objects)");
    expect_refusal(LITERAL("'<U3'", "False", "()"), TN_ERROR_DTYPE, "<U3 (strings)");
    expect_refusal(LITERAL("'<M8[ns]'", "False", "()"), TN_ERROR_DTYPE, "<M8[ns] (datetime)");
    expect_refusal(LITERAL("[('a]\\'', '<i2'), ('b', [('c', '<i2', (2,))])]", "False", "(2,)"),
                   TN_ERROR_DTYPE, "(structured)");
    expect_refusal(LITERAL("'<i2'", "False", "(1,1,1,1,1,1,1,1,1,1,1,1,1)"), TN_ERROR_SHAPE,
                   "bundle_get: x.npy: entry 'x': rank 13");
}

TEST(damaged_headers_are_refused) {
    enter_scratch_folder();
    const char *damaged[] = {
        LITERAL("'<i2'", "False", "(2)"),
        LITERAL("'<i2'", "False", "(-1,)"),
        LITERAL("'<i2'", "False", "(2 3)"),
        LITERAL("'<i2'", "False", "(9223372036854775808,)"),
        LITERAL("'<i2'", "0", "()"),
        LITERAL("[('a', '<i2')", "False", "()"),
        LITERAL("'<i2'", "False", "(), 'shape': ()"),
        LITERAL("'<i2'", "False", "(), 'more': ()"),
        LITERAL("'<i2'", "False", "()") "x",
        "{'descr': '\\",
        "",
    };
    for (int i = 0; i < COUNT_OF(damaged); i++)
        expect_refusal(damaged[i], TN_ERROR_FORMAT, "header is damaged");
    expect_refusal("{'descr': '<i2', 'shape': ()}", TN_ERROR_FORMAT, "lacks");
    write_file("x.npy", "1.0, 2.0, 3.0\n", 14);
    REFUSES(tn_bundle_load("x.npy"), TN_ERROR_FORMAT, "magic string");
}

TEST(oversized_claims_allocate_nothing) {
    enter_scratch_folder();
    tn_reset_peak_bytes();
    expect_refusal(LITERAL("'<i2'", "False", "(1000000000,)"), TN_ERROR_FORMAT,
                   "takes 2000000000 bytes, and 12 are left");
    expect_refusal(LITERAL("'<i2'", "False", "(4294967296, 4294967296)"), TN_ERROR_FORMAT, "2^62");
    expect_refusal(LITERAL("'<i2'", "False", "(0, 4294967296, 4294967296)"), TN_ERROR_FORMAT,
                   "2^62");
    write_file("x.npy", "\x93NUMPY\2\0\xff\xff\xff\xff", 12);
    REFUSES(tn_bundle_load("x.npy"), TN_ERROR_FORMAT, "past the limit of 1048576");
    ck_assert_uint_eq(tn_peak_bytes(), tn_live_bytes());
}

TEST(the_written_header_is_version_1_and_padded) {
    enter_scratch_folder();
    EXPECT_OK(save_x("x.npy", VECTOR(TN_U8, 7, 8)));
    static const char start[] =
        "\x93NUMPY\1\0\x76\0{'descr': '|u1', 'fortran_order': False, 'shape': (2,), }  ";
    size_t bytes;
    char *file = read_file("x.npy", &bytes);
    ck_assert_uint_eq(bytes, 130);
    ck_assert_mem_eq(file, start, sizeof start - 1);
    ck_assert_str_eq(file + 126, " \n\7\10");
    free(file);
}
