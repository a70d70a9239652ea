/* The C library rounds correctly in both directions, so digits are found by printing and reading
 * back. The radix character, which alone depends on the locale, is skipped and never written. */
#include "runtime/print/digits.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/element.h"

/* The number significand * 10^power. */
typedef struct {
    uint64_t significand;
    int power;
} scaled_integer;

enum { NUMBER_BYTES = 48 };

static scaled_integer nearest_decimal(double magnitude, int count) {
    char text[NUMBER_BYTES];
    snprintf(text, sizeof text, "%.*e", count - 1, magnitude);
    const char *exponent = strrchr(text, 'e');
    uint64_t significand = (uint64_t)(text[0] - '0');
    for (const char *digit = exponent - (count - 1); digit < exponent; digit++)
        significand = 10 * significand + (uint64_t)(*digit - '0');
    return (scaled_integer){significand, (int)strtol(exponent + 1, NULL, 10) - (count - 1)};
}

/* Going through f64 would round twice, which misreads the f32 7.038531e-26. */
static double read_back(tn_dtype dtype, scaled_integer number) {
    char text[NUMBER_BYTES];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", number.significand, number.power);
    return dtype == TN_F32 ? strtof(text, NULL) : round_to_dtype(dtype, strtod(text, NULL));
}

/* Returns whether `best` reads back as `magnitude`. */
static bool find_best(tn_dtype dtype, double magnitude, int count, scaled_integer *best) {
    *best = nearest_decimal(magnitude, count);
    if (read_back(dtype, *best) == magnitude) return true;
    /* A power of two owns twice the room above as below, so a farther decimal may still hit. */
    scaled_integer above = {best->significand + 1, best->power};
    if (read_back(dtype, above) != magnitude) return false;
    *best = above;
    return true;
}

static decimal_digits spell(scaled_integer number) {
    if (number.significand == 0) return (decimal_digits){"0", 1, 0};
    for (; number.significand % 10 == 0; number.significand /= 10) number.power++;
    decimal_digits result;
    result.count = snprintf(result.digits, sizeof result.digits, "%" PRIu64, number.significand);
    result.exponent = number.power + result.count - 1;
    return result;
}

decimal_digits rounded_digits(tn_dtype dtype, double magnitude, int count) {
    scaled_integer best;
    find_best(dtype, magnitude, count, &best);
    return spell(best);
}

decimal_digits shortest_digits(tn_dtype dtype, double magnitude) {
    scaled_integer best;
    int count = 1;
    while (!find_best(dtype, magnitude, count, &best) && count < MAX_DIGITS) count++;
    return spell(best);
}
