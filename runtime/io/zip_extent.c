/* An archive ends with its index, perhaps a zip64 end record and its locator, an end record, and a
 * comment. The records give the index's size, and its offset from the archive's start. */
#include "runtime/io/zip_extent.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/io/source.h"

enum { END_BYTES = 22, END_INDEX_BYTES = 12, END_INDEX_OFFSET = 16, END_COMMENT_BYTES = 20 };
enum { END64_BYTES = 56, END64_INDEX_BYTES = 40, END64_INDEX_OFFSET = 48, LOCATOR_BYTES = 20 };
enum { SIGNATURE_BYTES = 4, MAX_TAIL_BYTES = END64_BYTES + LOCATOR_BYTES + END_BYTES + UINT16_MAX };

static uint64_t field_at(const char *where, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, where, bytes);
    return value;
}

static bool is_signed(const char *where, const char *signature) {
    return memcmp(where, signature, SIGNATURE_BYTES) == 0;
}

/* `tail` holds the last `bytes` of the file, from `offset` on. */
static bool parse_tail(const char *tail, size_t bytes, uint64_t offset, zip_extent *found) {
    if (bytes < END_BYTES) return false;
    const char *end = tail + bytes - END_BYTES;
    for (; !is_signed(end, "PK\5\6"); end--)
        if (end == tail) return false;
    const uint64_t last = (uint64_t)(end - tail) + END_BYTES + field_at(end + END_COMMENT_BYTES, 2);
    uint64_t index_bytes = field_at(end + END_INDEX_BYTES, 4);
    found->index_offset = field_at(end + END_INDEX_OFFSET, 4);
    if (end - tail >= END64_BYTES + LOCATOR_BYTES && is_signed(end - LOCATOR_BYTES, "PK\6\7") &&
        is_signed(end - LOCATOR_BYTES - END64_BYTES, "PK\6\6")) {
        end -= END64_BYTES + LOCATOR_BYTES;
        index_bytes = field_at(end + END64_INDEX_BYTES, 8);
        found->index_offset = field_at(end + END64_INDEX_OFFSET, 8);
    }
    const uint64_t index_end = offset + (uint64_t)(end - tail);
    if (last > bytes || index_bytes > index_end || found->index_offset > index_end - index_bytes)
        return false;
    found->start = index_end - index_bytes - found->index_offset;
    found->bytes = offset + last - found->start;
    return true;
}

tn_status find_last_archive(const place *at, const input *file, zip_extent *found) {
    const size_t bytes = file->bytes < MAX_TAIL_BYTES ? file->bytes : MAX_TAIL_BYTES;
    const uint64_t offset = file->bytes - bytes;
    char *tail = malloc(bytes);
    if (!tail) return report_no_memory(at);
    source from = file_source(at, file, offset, file->bytes);
    tn_status status = source_read(&from, tail, bytes, "the index");
    if (!status && !parse_tail(tail, bytes, offset, found))
        status = report(at, TN_ERROR_FORMAT,
                        "truncated, damaged or no zip archive: it has no sound end record");
    free(tail);
    return status;
}
