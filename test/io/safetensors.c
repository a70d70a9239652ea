/* .safetensors files, most of them written here byte by byte. */
#include <fenv.h>
#include <locale.h>

#include "test/harness/files.h"

#define PATH "x.safetensors"
#define ENTRY(name, dtype, shape, offsets)                                                         \
    "'" name "':{'dtype':'" dtype "','shape':" shape ",'data_offsets':" offsets "}"
#define X_BYTES ENTRY("x", "U8", "[4]", "[0,4]")
#define RANGE(text) "{'__metadata__':{'tenon.quantized.x':'" text "'}," X_BYTES "}"

/* In `header`, ' stands for a quote, and ` for an escaped one. */
static void write_by_hand(const char *header, const void *data, size_t bytes) {
    char *file = malloc(8 + 2 * strlen(header) + bytes), *next = file + 8;
    for (; *header; header++) {
        if (*header == '`') *next++ = '\\';
        *next++ = (char)(*header == '`' || *header == '\'' ? '"' : *header);
    }
    const uint64_t length = (uint64_t)(next - file - 8);
    memcpy(file, &length, 8);
    memcpy(next, data, bytes);
    write_file(PATH, file, 8 + length + bytes);
    free(file);
}

static tn_tensor *load_by_hand(const char *header) {
    write_by_hand(header, "\0\1\2\3", 4);
    return load_entry(PATH, "x");
}

TEST(what_the_reference_reader_accepts_is_read) {
    enter_scratch_folder();
    const char *headers[] = {
        " {" X_BYTES "}  ",
        "{'__metadata__':null," X_BYTES "," ENTRY("empty", "F64", "[0,7]", "[0,0]") "}",
        "{'\\u0078':{'more':[1.5],'data_offsets':[0,4],'shape':[4],'dtype':'U8'}}",
    };
    for (int i = 0; i < COUNT_OF(headers); i++)
        EXPECT_SAME(load_by_hand(headers[i]), VECTOR(TN_U8, 0, 1, 2, 3));
    ck_assert_mem_eq(tn_data(load_by_hand("{" ENTRY("x", "BOOL", "[4]", "[0,4]") "}")), "\0\1\1\1",
                     4);
}

COVERS(bundle_map)

static tn_tensor *map_entry(const char *name) {
    tn_bundle *bundle = tn_bundle_load(PATH);
    tn_tensor *x = tn_bundle_map(bundle, name);
    tn_bundle_free(bundle);
    return x;
}

TEST(a_mapped_tensor_is_private_and_outlives_a_save) {
    enter_scratch_folder();
    tn_tensor *x = counting(TN_F64, TN_SHAPE(10000));
    EXPECT_OK(save_x(PATH, x));
    tn_tensor *written = map_entry("x"), *kept = map_entry("x");
    EXPECT_OK(tn_assign(written, tn_num(9)));
    EXPECT_SAME(load_entry(PATH, "x"), x);
    EXPECT_OK(save_x(PATH, written));
    EXPECT_SAME(kept, x);
}

TEST(aligned_entries_are_mapped_and_the_others_copied) {
    enter_scratch_folder();
    tn_tensor *x = counting(TN_F64, TN_SHAPE(10000));
    for (int spaces = 0; spaces < 8; spaces++) {
        char header[128];
        const int length = snprintf(header, sizeof header, "{%s}%*s",
                                    ENTRY("x", "F64", "[10000]", "[0,80000]"), spaces, "");
        write_by_hand(header, tn_data(x), 80000);
        const size_t before = tn_live_bytes();
        tn_tensor *loaded = map_entry("x");
        ck_assert((tn_live_bytes() - before < 80000) == (length % 8 == 0));
        EXPECT_SAME(loaded, x);
    }
}

TEST(written_entries_are_aligned_in_any_order) {
    enter_scratch_folder();
    tn_tensor *tensors[] = {counting(TN_U8, TN_SHAPE(3)), counting(TN_F16, TN_SHAPE(40001)),
                            counting(TN_F64, TN_SHAPE(10000))};
    EXPECT_OK(tn_save(PATH, (const char *[]){"a", "b", "c"}, tensors, 3));
    const size_t before = tn_live_bytes();
    tn_tensor *b = map_entry("b"), *c = map_entry("c");
    ck_assert_uint_lt(tn_live_bytes() - before, 80000);
    EXPECT_SAME(b, tensors[1]);
    EXPECT_SAME(c, tensors[2]);
}

TEST(what_tenon_lacks_fails_only_its_own_get) {
    enter_scratch_folder();
    write_by_hand(
        "{" ENTRY("f8", "F8_E4M3", "[2]", "[0,2]") "," ENTRY("x", "U8", "[]", "[3,4]") "," ENTRY(
            "deep", "U8", "[1,1,1,1,1,1,1,1,1,1,1,1,1]", "[2,3]") "}",
        "\0\1\2\3", 4);
    tn_bundle *bundle = tn_bundle_load(PATH);
    REFUSES(tn_bundle_get(bundle, "f8"), TN_ERROR_DTYPE, "F8_E4M3");
    REFUSES(tn_bundle_get(bundle, "deep"), TN_ERROR_SHAPE, "rank 13");
    EXPECT_SAME(tn_bundle_get(bundle, "x"), SCALAR(TN_U8, 3));
    tn_bundle_free(bundle);
}

TEST(damage_is_named) {
    enter_scratch_folder();
    const char *cases[][2] = {
        {"", "header is damaged"},
        {"[]", "no JSON object"},
        {"{" X_BYTES "," X_BYTES "}", "'x' is repeated"},
        {"{'x':{'dtype':'I8','dtype':'U8','shape':[4],'data_offsets':[0,4]}}", "repeated"},
        {"{" X_BYTES "}x", "at its byte"},
        {"{" X_BYTES ",}", "at its byte"},
        {"{'__metadata__':{'a':'\xc0\x80'}," X_BYTES "}", "byte 22: it is not UTF-8"},
        {"{'__metadata__':{'a':'\xed\xa0\x80'}," X_BYTES "}", "not UTF-8"},
        {"{'__metadata__':{'a':'\\ud800\\u0041'}," X_BYTES "}", "lone surrogate"},
        {"{'__metadata__':{'a':'\\uDC00'}," X_BYTES "}", "lone surrogate"},
        {"{'__metadata__':{'a':'1','a':'2'}," X_BYTES "}", "'a' is repeated"},
        {"{" ENTRY("x", "U8", "[18446744073709551620]", "[0,4]") "}", "shape"},
        {"{'x':3}", "dtype"},
        {"{" ENTRY("x", "U8", "[-4]", "[0,4]") "}", "shape"},
        {"{" ENTRY("x", "U8", "[4.0]", "[0,4]") "}", "shape"},
        {"{" ENTRY("x", "U8", "[4]", "[4,0]") "}", "data_offsets"},
        {"{" ENTRY("x", "U8", "[4]", "[0,4,4]") "}", "data_offsets"},
        {"{" ENTRY("x", "I16", "[4]", "[0,4]") "}", "takes 8 bytes"},
        {"{" ENTRY("x", "U8", "[4611686018427387905,4]", "[0,4]") "}", "2^62"},
        {"{" ENTRY("x", "U8", "[9000000000]", "[0,9000000000]") "}", "truncated"},
        {"{" ENTRY("x", "U8", "[3]", "[0,3]") "}", "too long"},
        {"{" ENTRY("x", "U8", "[3]", "[1,4]") "}", "gap"},
        {"{" X_BYTES "," ENTRY("y", "U8", "[1]", "[3,4]") "}", "'y': overlap"},
        {"{'__metadata__':[]," X_BYTES "}", "no object"},
        {"{'__metadata__':{'step':1}," X_BYTES "}", "'step' is no string"},
        {RANGE("{`version`:2}"), "version 2"},
        {RANGE("{`version`:1,`min`:0}"), "range is damaged"},
        {RANGE("{`version`:1,`min`:1,`max`:1}"), "range is damaged"},
        {RANGE("{`version`:1,`min`:0,`max`:1e39}"), "range is damaged"},
        {RANGE("none"), "range is damaged"},
        {"{'__metadata__':{'tenon.quantized.x':'{`version`:1,`min`:0,`max`:1}'}," ENTRY(
             "x", "F32", "[]", "[0,4]") "}",
         "f32 is no type of codes"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_msg(!load_by_hand(cases[i][0]), "%s is accepted", cases[i][0]);
        EXPECT_ERROR(TN_ERROR_FORMAT, cases[i][1]);
    }
    write_file(PATH, "some plain text", 15);
    REFUSES(tn_bundle_load(PATH), TN_ERROR_FORMAT, "past the limit of 100000000");
}

TEST(deep_nesting_is_refused) {
    enter_scratch_folder();
    char header[300] = "";
    memset(header, '[', sizeof header - 1);
    ck_assert_ptr_null(load_by_hand(header));
    EXPECT_ERROR(TN_ERROR_FORMAT, "limit of 128 levels");
}

TEST(a_nul_is_two_bytes_in_a_string_and_goes_back_as_it_came) {
    enter_scratch_folder();
    const char *name = "x\xc0\x80y", *key = "\xc0\x80";
    const char *value = "\xc0\x80\U0001F600\\ud800";
    write_by_hand("{'__metadata__':{'\\u0000':'\\u0000\\ud83d\\ude00\\\\ud800'}," ENTRY(
                      "x\\u0000y", "U8", "[4]", "[0,4]") "}",
                  "\0\1\2\3", 4);
    for (int round = 0; round < 2; round++) {
        tn_bundle *bundle = tn_bundle_load(PATH);
        tn_tensor *x = tn_bundle_get(bundle, name);
        EXPECT_VALUES(x, 0, 1, 2, 3);
        ck_assert_str_eq(tn_bundle_metadata(bundle, key), value);
        tn_bundle_free(bundle);
        EXPECT_OK(tn_save_with_metadata(PATH, &name, &x, 1, &key, &value, 1));
    }
}

TEST(metadata_comes_back_without_tenons_own) {
    enter_scratch_folder();
    const char *keys[] = {"step", "", "n\u00f6te"}, *values[] = {"12", "", "a \"line\"\n\1"};
    tn_tensor *x = counting(TN_QU8, TN_SHAPE(2));
    EXPECT_OK(tn_save_with_metadata(PATH, keys, &x, 1, keys, values, 3));
    tn_bundle *bundle = tn_bundle_load(PATH);
    ck_assert_uint_eq(tn_bundle_metadata_count(bundle), 3);
    for (size_t i = 0; i < 3; i++) {
        ck_assert_str_eq(tn_bundle_metadata_key(bundle, i), keys[i]);
        ck_assert_str_eq(tn_bundle_metadata(bundle, keys[i]), values[i]);
    }
    ck_assert_ptr_null(tn_bundle_metadata(bundle, "absent"));
    EXPECT_OK(tn_error_code());
    REFUSES(tn_bundle_metadata_key(bundle, 3), TN_ERROR_RANGE, "index 3");
    tn_bundle_free(bundle);
}

static void expect_ranges_to_come_back(void) {
    const float ranges[][2] = {
        {-0.0f, FLT_MAX}, {-FLT_TRUE_MIN, FLT_MIN}, {-1.0f / 3, 0.1f}, {16777215, 16777216}};
    for (int i = 0; i < COUNT_OF(ranges); i++) {
        EXPECT_OK(save_x(
            PATH, tn_from_quantized(TN_QI8, TN_SHAPE(2), "\x80\x7f", ranges[i][0], ranges[i][1])));
        tn_tensor *x = load_entry(PATH, "x");
        float range[2];
        EXPECT_OK(tn_quantized_range(x, &range[0], &range[1]));
        ck_assert_mem_eq((void *)range, (const void *)ranges[i], sizeof range);
        ck_assert_mem_eq(tn_data(x), "\x80\x7f", 2);
    }
}

TEST(quantized_ranges_come_back_bit_for_bit_in_any_rounding_mode) {
    enter_scratch_folder();
    const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
    for (int i = 0; i < COUNT_OF(modes); i++) {
        fesetround(modes[i]);
        expect_ranges_to_come_back();
    }
}

/* Pashto's decimal point takes two bytes. Only that part of the locale is compiled. */
TEST(the_locale_changes_no_number) {
    enter_scratch_folder();
    const char numeric[] = "LC_NUMERIC\ndecimal_point \"<U066B>\"\nthousands_sep \"\"\n"
                           "grouping -1\nEND LC_NUMERIC\n";
    write_file("numeric", numeric, sizeof numeric - 1);
    const char characters[] =
        "<code_set_name> UTF-8\n<escape_char> /\n<mb_cur_max> 6\n<mb_cur_min> 1\n"
        "CHARMAP\n<U066B> /xd9/xab\nEND CHARMAP\n";
    write_file("characters", characters, sizeof characters - 1);
    /* NOLINTNEXTLINE(cert-env33-c) */
    ck_assert_int_ne(system("localedef -c -f ./characters -i ./numeric ./pashto 2>/dev/null"), -1);
    setenv("LOCPATH", ".", 1);
    ck_assert_msg(setlocale(LC_NUMERIC, "pashto"), "localedef made no locale");
    ck_assert_str_eq(localeconv()->decimal_point, "\u066b");
    expect_ranges_to_come_back();
    (void)setlocale(LC_NUMERIC, "C");
    unsetenv("LOCPATH");
}
