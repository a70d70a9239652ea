/* Finding the last zip archive of a file, which is the one that Python reads. libzip takes neither
 * an archive that starts further in, nor the last of several. */
#ifndef RUNTIME_IO_ZIP_EXTENT_H
#define RUNTIME_IO_ZIP_EXTENT_H

#include "runtime/io/input.h"

typedef struct {
    uint64_t start;        /* in the file: where the archive's offsets count from */
    uint64_t bytes;        /* from there to the end of its comment */
    uint64_t index_offset; /* from there to its central directory */
} zip_extent;

tn_status find_last_archive(const place *at, const input *file, zip_extent *found);

#endif
