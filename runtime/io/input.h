/* A file that is open for reading, and whether it still is what was opened.
 *
 * A small file is read whole at once, so nothing that happens to it later matters. A large one
 * stays open, and its size and times tell whether someone has since written to it. */
#ifndef RUNTIME_IO_INPUT_H
#define RUNTIME_IO_INPUT_H

#include <sys/stat.h>
#include <sys/types.h>

#include "runtime/io/report.h"

enum { SMALL_FILE_BYTES = 64 << 10 };

typedef struct {
    char *path;
    uint64_t bytes;
    char *copy;     /* of a small file; NULL for a large one */
    int descriptor; /* of a large file; -1 for a small one */
    struct stat opened;
} input;

/* Opens `at->path`, a regular file that is not empty. input_close follows even if this fails. */
tn_status input_open(const place *at, input *file);
void input_close(input *file);

/* As pread: any number of threads may call it, and -1 leaves the reason in errno. */
ssize_t input_read(const input *file, void *buffer, size_t bytes, uint64_t offset);

/* Fails if the file has been written to since it was opened. A write changes the times before the
 * bytes, so this comes after the reads that it vouches for. */
tn_status check_unchanged(const place *at, const input *file);

#endif
