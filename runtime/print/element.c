#include "runtime/print/element.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/base/element.h"
#include "runtime/print/digits.h"

enum { MAX_FRACTION_DIGITS = 8, MIN_EXPONENT_DIGITS = 2 };

/* Positional notation gives way below this magnitude, and past this ratio of magnitudes. */
static const double positional_floor = 1e-4, positional_ratio = 1e3;

static int larger(int a, int b) { return a > b ? a : b; }

static bool is_complex_dtype(tn_dtype dtype) { return dtype == TN_C64 || dtype == TN_C128; }

/* The dtype of a float itself or of a complex number's parts; TN_NO_DTYPE for the rest. */
static tn_dtype float_part(tn_dtype dtype) {
    switch (dtype) {
    case TN_F16:
    case TN_BF16:
    case TN_F32:
    case TN_F64: return dtype;
    case TN_C64: return TN_F32;
    case TN_C128: return TN_F64;
    default: return TN_NO_DTYPE;
    }
}

static double read_part(tn_dtype part, const void *element, size_t index) {
    return element_to_double(part, (const char *)element + index * tn_dtype_size(part));
}

/* Bools, integers and quantized codes. */
static void put_exact(text_sink *out, tn_dtype dtype, const void *element) {
    switch (dtype) {
    case TN_BOOL: text_put(out, *(const uint8_t *)element ? "True" : "False"); break;
    case TN_I8:
    case TN_QI8: text_put_signed(out, *(const int8_t *)element); break;
    case TN_I16:
    case TN_QI16: text_put_signed(out, *(const int16_t *)element); break;
    case TN_I32:
    case TN_QI32: text_put_signed(out, *(const int32_t *)element); break;
    case TN_I64: text_put_signed(out, *(const int64_t *)element); break;
    case TN_U8:
    case TN_QU8: text_put_unsigned(out, *(const uint8_t *)element); break;
    case TN_U16:
    case TN_QU16: text_put_unsigned(out, *(const uint16_t *)element); break;
    case TN_U32: text_put_unsigned(out, *(const uint32_t *)element); break;
    default: text_put_unsigned(out, *(const uint64_t *)element); break;
    }
}

static int exact_width(tn_dtype dtype, const void *element) {
    text_sink ruler = text_to_buffer(NULL, 0);
    put_exact(&ruler, dtype, element);
    return (int)ruler.length;
}

/* The pieces of a float's text. */

static const char *sign_of(double value, bool plus) {
    return signbit(value) && !isnan(value) ? "-" : plus ? "+" : "";
}

static int sign_width(double value, bool plus) { return *sign_of(value, plus) != '\0'; }

static const char *word_of(double value) { return isnan(value) ? "nan" : "inf"; }

static int word_width(double value, bool plus) { return sign_width(value, plus) + 3; }

static int whole_digits(const decimal_digits *number) { return larger(number->exponent + 1, 1); }

static int fraction_digits(const decimal_digits *number) {
    return larger(number->count - 1 - number->exponent, 0);
}

static int exponent_digits(int exponent) {
    return abs(exponent) >= 100 ? 3 : abs(exponent) >= 10 ? 2 : 1;
}

/* Writes the digits for 10^highest down to 10^lowest. */
static void put_places(text_sink *out, const decimal_digits *number, int highest, int lowest) {
    for (int place = highest; place >= lowest; place--) {
        int index = number->exponent - place;
        bool significant = index >= 0 && index < number->count;
        text_repeat(out, (char)(significant ? number->digits[index] : '0'), 1);
    }
}

/* Writes `number` / 10^unit with `after` digits after the point. */
static void put_mantissa(text_sink *out, const decimal_digits *number, int unit, int after,
                         bool bare_point) {
    put_places(out, number, larger(number->exponent, unit), unit);
    if (after > 0 || bare_point) text_put(out, ".");
    put_places(out, number, unit - 1, unit - after);
}

static void put_exponent(text_sink *out, int exponent, int digits) {
    text_put(out, exponent < 0 ? "e-" : "e+");
    text_repeat(out, '0', digits - exponent_digits(exponent));
    text_put_signed(out, abs(exponent));
}

/* Where positional notation would show more whole digits than the dtype is sure of. */
static double positional_ceiling(tn_dtype dtype, bool scalar) {
    if (dtype == TN_F64) return scalar ? 1e16 : 1e8;
    return dtype == TN_F32 ? 1e6 : 1e3;
}

/* Floats in columns. */

/* Cuts the shortest digits of `magnitude` down to `after` digits after the point. */
static decimal_digits limit_digits(tn_dtype dtype, double magnitude, decimal_digits shortest,
                                   int after) {
    int excess = after - MAX_FRACTION_DIGITS;
    if (excess <= 0) return shortest;
    return rounded_digits(dtype, magnitude, larger(shortest.count - excess, 1));
}

/* The notation is known only once all values are in, so this measures for both. */
static void float_style_include(float_style *style, double value) {
    if (!isfinite(value)) {
        style->word_width = larger(style->word_width, word_width(value, style->imaginary));
        return;
    }
    double magnitude = fabs(value);
    if (magnitude != 0) style->smallest = fmin(style->smallest, magnitude);
    style->largest = fmax(style->largest, magnitude);

    int sign = sign_width(value, style->imaginary);
    decimal_digits shortest = shortest_digits(style->dtype, magnitude);
    decimal_digits plain =
        limit_digits(style->dtype, magnitude, shortest, fraction_digits(&shortest));
    style->positional.before = larger(style->positional.before, sign + whole_digits(&plain));
    style->positional.after = larger(style->positional.after, fraction_digits(&plain));

    decimal_digits scaled = limit_digits(style->dtype, magnitude, shortest, shortest.count - 1);
    style->scientific.before = larger(style->scientific.before, sign + 1);
    style->scientific.after = larger(style->scientific.after, scaled.count - 1);
    style->exponent_digits = larger(style->exponent_digits, exponent_digits(scaled.exponent));
}

/* The comparisons are made in the dtype, so that the f32 nearest to 1e-4 counts as 1e-4. */
static bool is_scientific(const float_style *style) {
    if (style->largest == 0) return false;
    return style->largest >= positional_ceiling(style->dtype, false) ||
           style->smallest < round_to_dtype(style->dtype, positional_floor) ||
           round_to_dtype(style->dtype, style->largest / style->smallest) > positional_ratio;
}

static int put_aligned_float(text_sink *out, const float_style *style, double value) {
    bool scientific = is_scientific(style), plus = style->imaginary;
    int after =
        scientific ? style->scientific.after + 2 + style->exponent_digits : style->positional.after;
    int before = larger(scientific ? style->scientific.before : style->positional.before,
                        style->word_width - 1 - after);
    double magnitude = fabs(value);

    if (!isfinite(value)) {
        text_repeat(out, ' ', before + 1 + after - word_width(value, plus));
        text_put(out, sign_of(value, plus));
        text_put(out, word_of(value));
        return 0;
    }
    if (scientific) {
        decimal_digits number =
            rounded_digits(style->dtype, magnitude, style->scientific.after + 1);
        text_repeat(out, ' ', before - sign_width(value, plus) - 1);
        text_put(out, sign_of(value, plus));
        put_mantissa(out, &number, number.exponent, style->scientific.after, true);
        put_exponent(out, number.exponent, style->exponent_digits);
        return 0;
    }
    decimal_digits number = shortest_digits(style->dtype, magnitude);
    number = limit_digits(style->dtype, magnitude, number, fraction_digits(&number));
    text_repeat(out, ' ', before - sign_width(value, plus) - whole_digits(&number));
    text_put(out, sign_of(value, plus));
    put_mantissa(out, &number, 0, fraction_digits(&number), true);
    return after - fraction_digits(&number);
}

element_style element_style_for(tn_dtype dtype) {
    float_style part = {
        .dtype = float_part(dtype), .smallest = INFINITY, .exponent_digits = MIN_EXPONENT_DIGITS};
    element_style style = {.dtype = dtype, .real = part, .imaginary = part};
    style.imaginary.imaginary = true;
    if (dtype == TN_BOOL) style.integer_width = sizeof "False" - 1;
    return style;
}

void element_style_include(element_style *style, const void *element) {
    tn_dtype part = style->real.dtype;
    if (part == TN_NO_DTYPE) {
        style->integer_width = larger(style->integer_width, exact_width(style->dtype, element));
        return;
    }
    float_style_include(&style->real, read_part(part, element, 0));
    if (is_complex_dtype(style->dtype))
        float_style_include(&style->imaginary, read_part(part, element, 1));
}

int put_aligned_element(text_sink *out, const element_style *style, const void *element) {
    tn_dtype part = style->real.dtype;
    if (part == TN_NO_DTYPE) {
        text_repeat(out, ' ', style->integer_width - exact_width(style->dtype, element));
        put_exact(out, style->dtype, element);
        return 0;
    }
    int padding = put_aligned_float(out, &style->real, read_part(part, element, 0));
    if (!is_complex_dtype(style->dtype)) return padding;
    text_repeat(out, ' ', padding);
    padding = put_aligned_float(out, &style->imaginary, read_part(part, element, 1));
    text_put(out, "j");
    return padding;
}

/* Floats that stand alone. */

static void put_lone_float(text_sink *out, tn_dtype dtype, double value, bool plus,
                           int min_fraction_digits) {
    text_put(out, sign_of(value, plus));
    if (!isfinite(value)) {
        text_put(out, word_of(value));
        return;
    }
    double magnitude = fabs(value);
    decimal_digits number = shortest_digits(dtype, magnitude);
    if (magnitude == 0 ||
        (magnitude >= positional_floor && magnitude < positional_ceiling(dtype, true))) {
        put_mantissa(out, &number, 0, larger(fraction_digits(&number), min_fraction_digits), false);
    } else {
        put_mantissa(out, &number, number.exponent, number.count - 1, false);
        put_exponent(out, number.exponent, MIN_EXPONENT_DIGITS);
    }
}

static void put_lone_complex(text_sink *out, tn_dtype part, double real, double imaginary) {
    bool shows_real = real != 0 || signbit(real);
    if (shows_real) {
        text_put(out, "(");
        put_lone_float(out, part, real, false, 0);
    }
    put_lone_float(out, part, imaginary, shows_real, 0);
    text_put(out, shows_real ? "j)" : "j");
}

void put_scalar_element(text_sink *out, tn_dtype dtype, const void *element) {
    tn_dtype part = float_part(dtype);
    if (part == TN_NO_DTYPE)
        put_exact(out, dtype, element);
    else if (is_complex_dtype(dtype))
        put_lone_complex(out, part, read_part(part, element, 0), read_part(part, element, 1));
    else
        put_lone_float(out, part, read_part(part, element, 0), false, 1);
}
