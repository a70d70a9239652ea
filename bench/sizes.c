#include "sizes.h"

#include <ctype.h>
#include <string.h>

int64_t read_size(const char **text) {
    const char *at = *text;
    int64_t size = 0;
    for (; isdigit((unsigned char)*at); at++) {
        if (size >= INT64_C(1) << 38) return -1;
        size = size * 10 + (*at - '0');
    }
    if (at == *text) return -1;
    const int unit = tolower((unsigned char)*at);
    *text = at + (unit == 'k' || unit == 'm');
    return size << (unit == 'k' ? 10 : unit == 'm' ? 20 : 0);
}

bool read_shape(const char **text, tn_shape *shape, bool *transposed) {
    const char *at = *text;
    *shape = TN_SCALAR;
    if (strncmp(at, "scalar", strlen("scalar")) == 0) {
        at += strlen("scalar");
    } else {
        do {
            int64_t size = read_size(&at);
            if (size < 0 || shape->rank == TN_MAX_RANK) return false;
            shape->dims[shape->rank++] = size;
        } while (*at == 'x' && at++);
    }
    *transposed = *at == 'T' && shape->rank >= 2;
    at += *transposed;
    *text = at + (*at == ' ');
    return *at == ' ' || *at == '\0';
}
