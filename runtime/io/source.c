#include "runtime/io/source.h"

#include <inttypes.h>

enum { MAX_FETCH_BYTES = 1 << 30 }; /* zlib counts in 32 bits */

static int64_t fetch_from_file(const source *from, void *buffer, size_t bytes) {
    const int64_t got = input_read(from->file, buffer, bytes, from->position);
    if (got < 0) report_errno(from->at, "read");
    return got;
}

source file_source(const place *at, const input *file, uint64_t begin, uint64_t end) {
    return (source){at, begin, end, fetch_from_file, {.file = file}};
}

tn_status source_require(const source *from, uint64_t bytes, const char *what) {
    const uint64_t left = from->end - from->position;
    if (bytes <= left) return TN_OK;
    return report(from->at, TN_ERROR_FORMAT,
                  "truncated: %s takes %" PRIu64 " bytes, and %" PRIu64 " are left", what, bytes,
                  left);
}

tn_status source_read(source *from, void *buffer, size_t bytes, const char *what) {
    if (source_require(from, bytes, what)) return TN_ERROR_FORMAT;
    for (size_t done = 0; done < bytes;) {
        const size_t wanted = bytes - done < MAX_FETCH_BYTES ? bytes - done : MAX_FETCH_BYTES;
        const int64_t got = from->fetch(from, (char *)buffer + done, wanted);
        if (got < 0) return tn_error_code();
        if (got == 0)
            return report(from->at, TN_ERROR_FORMAT, "truncated: %s ends after %zu of %zu bytes",
                          what, done, bytes);
        done += (size_t)got;
        from->position += (uint64_t)got;
    }
    return TN_OK;
}
