/* A tensor's bytes in row-major order: straight from its storage if it is contiguous, and otherwise
 * gathered a piece at a time, so that no copy of the whole is made. */
#ifndef RUNTIME_IO_PIECES_H
#define RUNTIME_IO_PIECES_H

#include <stdio.h>

#include "runtime/io/report.h"

/* Set `x`, and leave the rest zero. */
typedef struct {
    tn_tensor *x;
    int64_t elements_done;
    void *buffer;
} pieces;

typedef struct {
    const char *data;
    size_t bytes;
} piece;

static inline size_t bytes_of(tn_tensor *x) {
    return (size_t)tn_elements_of(x) * tn_dtype_size(tn_dtype_of(x));
}

/* A piece is valid until the next call. After the last comes an empty one. */
tn_status next_piece(const place *at, pieces *all, piece *next);

void pieces_end(pieces *all);

tn_status write_bytes(const place *at, FILE *file, const void *data, size_t bytes);
tn_status write_tensor(const place *at, FILE *file, tn_tensor *x);

#endif
