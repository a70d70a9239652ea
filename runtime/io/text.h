/* Names, keys and values are UTF-8. A C string cannot hold U+0000, so there it is the two bytes
 * C0 80, as in Java's modified UTF-8. */
#ifndef RUNTIME_IO_TEXT_H
#define RUNTIME_IO_TEXT_H

#include "runtime/io/report.h"

#define ENCODED_NUL "\xC0\x80"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* How many of the first `length` bytes are well-formed UTF-8. */
size_t utf8_prefix(const char *text, size_t length);

/* Fails unless the caller's `text` is UTF-8, in which ENCODED_NUL may stand. */
tn_status check_text(const place *at, const char *what, const char *text);

bool starts_with(const char *text, const char *prefix);

#endif
