/* Replacing a file atomically: the new one is written beside it, synced, and renamed over it. */
#ifndef RUNTIME_IO_REPLACEMENT_H
#define RUNTIME_IO_REPLACEMENT_H

#include <limits.h>
#include <stdio.h>

#include "runtime/io/report.h"

typedef struct {
    FILE *file; /* empty at first, and seekable */
    int folder;
    char name[NAME_MAX + 1]; /* of the file to replace, in that folder */
    char draft_name[64];     /* of the new file, or "" while it has none */
} replacement;

/* Starts to replace the file at `at->path`. replacement_end follows even if this fails. */
tn_status replacement_begin(const place *at, replacement *next);

tn_status replacement_commit(const place *at, replacement *next);

/* Removes the new file, unless it was committed. */
void replacement_end(replacement *next);

#endif
