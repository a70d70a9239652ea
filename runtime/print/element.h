/* The text of single elements. Those of one tensor share a notation and a width, so they are first
 * shown to a style, which then writes each of them. */
#ifndef RUNTIME_PRINT_ELEMENT_H
#define RUNTIME_PRINT_ELEMENT_H

#include "runtime/base/text.h"
#include "tenon/dtype.h"

/* What the values of a floating-point tensor, or the real or imaginary parts of a complex one,
 * need. */
typedef struct {
    tn_dtype dtype;
    bool imaginary;           /* so positive values show their sign too */
    double smallest, largest; /* among the finite magnitudes other than 0 */
    int word_width;           /* of the longest "nan" or "inf", with its sign */
    struct {
        int before, after; /* characters on either side of the point */
    } positional, scientific;
    int exponent_digits;
} float_style;

typedef struct {
    tn_dtype dtype;
    int integer_width;
    float_style real, imaginary;
} element_style;

element_style element_style_for(tn_dtype dtype);

/* Makes room in the style for this element. */
void element_style_include(element_style *style, const void *element);

/* Writes an element that the style includes, padded on the left. Returns how many spaces would pad
 * it on the right, where the end of a line drops them. */
int put_aligned_element(text_sink *out, const element_style *style, const void *element);

/* Writes an element that stands alone: unpadded, with all its digits, like a Python number. */
void put_scalar_element(text_sink *out, tn_dtype dtype, const void *element);

#endif
