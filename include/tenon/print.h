/* Tensors as text, as NumPy 2's print() shows arrays: aligned columns, lines of 75 characters, and
 * the fewest digits that identify each value, up to 8 after the point. Past 1000 elements, each
 * axis shows its first and last three. bf16 follows the rules for f16, and a quantized tensor shows
 * its codes. Sparse tensors and indexed slices show their shape, indices and values. The text does
 * not depend on the locale, and the tensor is read in place. */
#ifndef TENON_PRINT_H
#define TENON_PRINT_H

#include <stdio.h>

#include "error.h"

TN_BEGIN_API

/* Writes the text and a newline to stdout or `stream`, in one piece even among threads, and does
 * not flush. TN_ERROR_IO if the stream refuses it. */
tn_status tn_print(tn_tensor *x);
tn_status tn_fprint(FILE *stream, tn_tensor *x);

/* Writes the text, without the newline, as snprintf would: at most `capacity` bytes, terminator
 * included, and returns the length of the whole text. `buffer` may be NULL if `capacity` is 0. On
 * failure the text is empty and the result 0. */
size_t tn_format(tn_tensor *x, char *buffer, size_t capacity);

TN_END_API

#endif
