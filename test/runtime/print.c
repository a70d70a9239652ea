/* Tensors as text. The expected strings are those of NumPy 2.5, for the dtypes that it has. */
#include <stdio.h>

#include "test/harness/harness.h"

COVERS(print)
COVERS(fprint)
COVERS(format)

typedef struct {
    tn_dtype dtype;
    tn_shape shape;
    const void *data;
    const char *text;
} example;

static void assert_text(tn_tensor *x, const char *expected) {
    char text[1024];
    ck_assert_uint_lt(tn_format(x, text, sizeof text), sizeof text);
    ck_assert_str_eq(text, expected);
}

static void assert_examples(const example *examples, int count) {
    for (const example *e = examples; e < examples + count; e++)
        assert_text(tn_from_data(e->dtype, e->shape, e->data), e->text);
}

/* A view of 0, 1, 2 and so on that starts at `first`. */
static tn_tensor *counting(tn_shape shape, const int64_t *strides, int first) {
    static int32_t numbers[2048];
    for (int i = 0; i < COUNT_OF(numbers); i++) numbers[i] = i;
    return tn_wrap(TN_I32, shape, strides, numbers + first, NULL, NULL);
}

TEST(bools_and_integers) {
    const example examples[] = {
        {TN_BOOL, {1, {2}}, (uint8_t[]){1, 1}, "[ True  True]"},
        {TN_BOOL, {1, {2}}, (uint8_t[]){1, 0}, "[ True False]"},
        {TN_I8, {1, {2}}, (int8_t[]){-128, 5}, "[-128    5]"},
        {TN_I16, {1, {2}}, (int16_t[]){-300, 32767}, "[ -300 32767]"},
        {TN_I32, {1, {2}}, (int32_t[]){INT32_MIN, 0}, "[-2147483648           0]"},
        {TN_I64, {1, {1}}, (int64_t[]){INT64_MIN}, "[-9223372036854775808]"},
        {TN_U16, {1, {2}}, (uint16_t[]){65535, 1}, "[65535     1]"},
        {TN_U32, {1, {1}}, (uint32_t[]){UINT32_MAX}, "[4294967295]"},
        {TN_U64,
         {1, {2}},
         (uint64_t[]){UINT64_MAX, 7},
         "[18446744073709551615                    7]"},
    };
    assert_examples(examples, COUNT_OF(examples));
}

TEST(positional_decimals) {
    const example examples[] = {
        {TN_F64,
         {2, {2, 2}},
         (double[]){1, -22.5, 0.125, -0.0},
         "[[  1.    -22.5  ]\n"
         " [  0.125  -0.   ]]"},
        {TN_F64,
         {1, {3}},
         (double[]){1.0 / 3, 0.1 + 0.2, 0.999999999},
         "[0.33333333 0.3        1.        ]"},
        {TN_F32,
         {1, {3}},
         (float[]){0.1f, 12.3456f, 1.0f / 3},
         "[ 0.1        12.3456      0.33333334]"},
        {TN_F32, {1, {1}}, (float[]){1e-4f}, "[0.0001]"},
        {TN_F64, {1, {2}}, (double[]){1, 1000}, "[   1. 1000.]"},
        {TN_F32, {1, {1}}, (float[]){999999}, "[999999.]"},
        {TN_F64, {1, {1}}, (double[]){99999999}, "[99999999.]"},
        {TN_F16, {1, {2}}, (uint16_t[]){0x2e66, 0x4248}, "[0.1  3.14]"},
        {TN_F64, {1, {3}}, (double[]){NAN, 1.25, -INFINITY}, "[ nan 1.25 -inf]"},
        {TN_F32, {1, {2}}, (float[]){-NAN, INFINITY}, "[nan inf]"},
    };
    assert_examples(examples, COUNT_OF(examples));
}

TEST(scientific_decimals) {
    const example examples[] = {
        {TN_F64, {1, {2}}, (double[]){1, 1001}, "[1.000e+00 1.001e+03]"},
        {TN_F64, {1, {2}}, (double[]){9e-5, 0}, "[9.e-05 0.e+00]"},
        {TN_F32, {1, {1}}, (float[]){1e6f}, "[1.e+06]"},
        {TN_F64, {1, {1}}, (double[]){1e8}, "[1.e+08]"},
        {TN_F16, {1, {2}}, (uint16_t[]){0x7bff, 0x0001}, "[6.55e+04 5.96e-08]"},
        {TN_F64, {1, {3}}, (double[]){-1.5e-300, 2, NAN}, "[-1.5e-300  2.0e+000       nan]"},
        {TN_F64,
         {1, {2}},
         (double[]){1e10 / 3, 9.9999999999e99},
         "[3.33333333e+009 1.00000000e+100]"},
        {TN_F32, {1, {2}}, (float[]){1e-5f, 1.0f / 3}, "[9.9999997e-06 3.3333334e-01]"},
    };
    assert_examples(examples, COUNT_OF(examples));
}

TEST(complex_numbers) {
    const example examples[] = {
        {TN_C64, {1, {2}}, (float[]){1, 2.5f, -0.25f, -10}, "[ 1.   +2.5j -0.25-10.j ]"},
        {TN_C128, {1, {2}}, (double[]){1e-9, 1, 2, -1.5}, "[1.e-09+1.j  2.e+00-1.5j]"},
        {TN_C128, {1, {2}}, (double[]){NAN, INFINITY, 1.5, NAN}, "[nan+infj 1.5+nanj]"},
    };
    assert_examples(examples, COUNT_OF(examples));
}

TEST(scalars) {
    const example examples[] = {
        {TN_BOOL, {0, {0}}, (uint8_t[]){1}, "True"},
        {TN_I8, {0, {0}}, (int8_t[]){-7}, "-7"},
        {TN_F64, {0, {0}}, (double[]){2}, "2.0"},
        {TN_F64, {0, {0}}, (double[]){-0.0}, "-0.0"},
        {TN_F64, {0, {0}}, (double[]){0.1 + 0.2}, "0.30000000000000004"},
        {TN_F64, {0, {0}}, (double[]){1e15}, "1000000000000000.0"},
        {TN_F64, {0, {0}}, (double[]){1e16}, "1e+16"},
        {TN_F64, {0, {0}}, (double[]){1e23}, "1e+23"},
        {TN_F64, {0, {0}}, (double[]){5e-324}, "5e-324"},
        {TN_F64, {0, {0}}, (double[]){1.0 / 16777216}, "5.960464477539063e-08"},
        {TN_F32, {0, {0}}, (float[]){1e-4f}, "1e-04"},
        {TN_F32, {0, {0}}, (uint32_t[]){0x15ae43fd}, "7.038531e-26"},
        {TN_F32, {0, {0}}, (float[]){-INFINITY}, "-inf"},
        {TN_F16, {0, {0}}, (uint16_t[]){0x7bff}, "6.55e+04"},
        {TN_C64, {0, {0}}, (float[]){1, -2.5f}, "(1-2.5j)"},
        {TN_C128, {0, {0}}, (double[]){0, 1e20}, "1e+20j"},
        {TN_C128, {0, {0}}, (double[]){-0.0, NAN}, "(-0+nanj)"},
    };
    assert_examples(examples, COUNT_OF(examples));
}

TEST(bf16_follows_f16) {
    const example examples[] = {
        {TN_BF16, {1, {3}}, (uint16_t[]){0x3dcd, 0x4049, 0xc2c8}, "[   0.1     3.14 -100.  ]"},
        {TN_BF16, {1, {2}}, (uint16_t[]){0x447a, 0x7f80}, "[1.e+03    inf]"},
        {TN_BF16, {0, {0}}, (uint16_t[]){0x7f7f}, "3.39e+38"},
    };
    assert_examples(examples, COUNT_OF(examples));
}

TEST(blocks_and_strides) {
    assert_text(counting(TN_SHAPE(2, 0, 3), NULL, 0), "[]");
    assert_text(counting(TN_SHAPE(2, 2, 1, 2), NULL, 0), "[[[[0 1]]\n"
                                                         "\n"
                                                         "  [[2 3]]]\n"
                                                         "\n"
                                                         "\n"
                                                         " [[[4 5]]\n"
                                                         "\n"
                                                         "  [[6 7]]]]");
    assert_text(counting(TN_SHAPE(2, 3), (int64_t[]){1, -4}, 8), "[[8 4 0]\n"
                                                                 " [9 5 1]]");
    assert_text(counting(TN_SHAPE(2, 2), (int64_t[]){0, 1}, 0), "[[0 1]\n"
                                                                " [0 1]]");
}

TEST(long_rows_wrap) {
    assert_text(counting(TN_SHAPE(26), NULL, 0),
                "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n"
                " 24 25]");
    assert_text(counting(TN_SHAPE(1, 1, 25), NULL, 0),
                "[[[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22\n"
                "   23 24]]]");
    const example padded[] = {
        {TN_F64,
         {1, {7}},
         (double[]){0.12345678, 1, 2, 3, 4, 5.5, 6},
         "[0.12345678 1.         2.         3.         4.         5.5\n"
         " 6.        ]"},
    };
    assert_examples(padded, COUNT_OF(padded));
}

TEST(large_tensors_show_their_edges) {
    tn_tensor *whole = counting(TN_SHAPE(1000), NULL, 0);
    ck_assert_uint_eq(tn_format(whole, NULL, 0), 4056);
    assert_text(counting(TN_SHAPE(1001), NULL, 0), "[   0    1    2 ...  998  999 1000]");
    assert_text(counting(TN_SHAPE(200, 6), NULL, 0), "[[   0    1    2    3    4    5]\n"
                                                     " [   6    7    8    9   10   11]\n"
                                                     " [  12   13   14   15   16   17]\n"
                                                     " ...\n"
                                                     " [1182 1183 1184 1185 1186 1187]\n"
                                                     " [1188 1189 1190 1191 1192 1193]\n"
                                                     " [1194 1195 1196 1197 1198 1199]]");
    assert_text(counting(TN_SHAPE(7, 1, 200), NULL, 0), "[[[   0    1    2 ...  197  198  199]]\n"
                                                        "\n"
                                                        " [[ 200  201  202 ...  397  398  399]]\n"
                                                        "\n"
                                                        " [[ 400  401  402 ...  597  598  599]]\n"
                                                        "\n"
                                                        " ...\n"
                                                        "\n"
                                                        " [[ 800  801  802 ...  997  998  999]]\n"
                                                        "\n"
                                                        " [[1000 1001 1002 ... 1197 1198 1199]]\n"
                                                        "\n"
                                                        " [[1200 1201 1202 ... 1397 1398 1399]]]");
    assert_text(counting(TN_SHAPE(1099511627776), (int64_t[]){0}, 5), "[5 5 5 ... 5 5 5]");
}

TEST(hidden_elements_do_not_set_the_style) {
    static const double values[1001] = {[0] = 1.5, [500] = -1e300};
    assert_text(tn_from_data(TN_F64, TN_SHAPE(1001), values), "[1.5 0.  0.  ... 0.  0.  0. ]");
}

TEST(buffers_are_filled_like_snprintf) {
    tn_tensor *x = counting(TN_SHAPE(3), NULL, 0);
    char text[] = "xxxxxx";
    ck_assert_uint_eq(tn_format(x, text, 4), 7);
    ck_assert_mem_eq(text, "[0 \0xx", sizeof text);
    ck_assert_uint_eq(tn_format(x, NULL, 4), 0);
    ck_assert_str_eq(tn_error_message(), "format: buffer is NULL for a capacity of 4");
    ck_assert_uint_eq(tn_format(NULL, text, sizeof text), 0);
    ck_assert_str_eq(text, "");
    tn_error_clear();
}

TEST(streams_get_a_line_or_an_error) {
    tn_tensor *x = counting(TN_SHAPE(3), NULL, 0);
    char text[16] = "";
    FILE *writable = fmemopen(text, sizeof text, "w");
    ck_assert_int_eq(tn_fprint(writable, x), TN_OK);
    (void)fclose(writable);
    ck_assert_str_eq(text, "[0 1 2]\n");

    FILE *read_only = fmemopen(text, sizeof text, "r");
    ck_assert_int_eq(tn_fprint(read_only, x), TN_ERROR_IO);
    (void)fclose(read_only);
    ck_assert_int_eq(tn_print(NULL), TN_ERROR_IO); /* the pending error stays */
    ck_assert_int_eq(tn_fprint(NULL, x), TN_ERROR_ARGUMENT);
    tn_error_clear();
}

TEST(quantized_tensors_show_their_codes) {
    const uint8_t codes[] = {255, 3};
    assert_text(tn_from_quantized(TN_QU8, TN_SHAPE(2), codes, 0, 1), "[255   3]");
    assert_text(tn_from_quantized(TN_QI8, TN_SHAPE(2), codes, 0, 1), "[-1  3]");
}
