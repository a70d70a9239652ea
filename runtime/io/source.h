/* A run of bytes of known length, in a file or a member of an archive, read from front to back. */
#ifndef RUNTIME_IO_SOURCE_H
#define RUNTIME_IO_SOURCE_H

#include "runtime/io/input.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(size_t) == sizeof(uint64_t),
               "the formats are read and written as a 64-bit little-endian machine holds them");

typedef struct source {
    const place *at;
    uint64_t position, end;
    /* Reads from 1 to `bytes` bytes at `position`. Gives 0 at the end, and -1 after an error. */
    int64_t (*fetch)(const struct source *from, void *buffer, size_t bytes);
    union {
        const input *file;
        void *member;
    };
} source;

/* Several sources may read one file at once. */
source file_source(const place *at, const input *file, uint64_t begin, uint64_t end);

/* Fails, as a truncation of `what`, unless that many bytes are left. */
tn_status source_require(const source *from, uint64_t bytes, const char *what);

tn_status source_read(source *from, void *buffer, size_t bytes, const char *what);

#endif
