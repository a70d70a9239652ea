#include "runtime/io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)

static tn_status read_whole(const place *at, input *file) {
    file->copy = malloc(file->bytes);
    if (!file->copy) return report_no_memory(at);
    for (size_t done = 0; done < file->bytes;) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(read(file->descriptor, file->copy + done, file->bytes - done));
        if (got < 0) return report_errno(at, "read");
        if (got == 0) return report(at, TN_ERROR_FORMAT, "truncated while it was read");
        done += (size_t)got;
    }
    close(file->descriptor);
    file->descriptor = -1;
    return TN_OK;
}

/* Files get their times from a coarse clock, so a second write within one tick would not show. This
 * waits out the tick of the last write. A time without a fraction suggests a file system that
 * counts in seconds, or in pairs of them as FAT does. */
static void wait_for_next_tick(struct timespec written) {
    const int64_t resolution = written.tv_nsec ? 1 : 2 * SECOND;
    const int64_t longest = resolution + SECOND / 50; /* more means another machine's clock */
    for (struct timespec now; clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0;) {
        if (written.tv_sec < now.tv_sec - 3 || written.tv_sec > now.tv_sec + 3) return;
        const int64_t left =
            (written.tv_sec - now.tv_sec) * SECOND + written.tv_nsec - now.tv_nsec + resolution;
        if (left <= 0 || left > longest) return;
        nanosleep(&(struct timespec){.tv_nsec = SECOND / 2000}, NULL);
    }
}

tn_status input_open(const place *at, input *file) {
    /* Without O_NONBLOCK, a named pipe would wait here for a writer. */
    *file = (input){.descriptor = open(at->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    if (file->descriptor < 0 || fstat(file->descriptor, &file->opened))
        return report_errno(at, "open");
    if (!S_ISREG(file->opened.st_mode)) return report(at, TN_ERROR_IO, "not a regular file");
    file->bytes = (uint64_t)file->opened.st_size;
    if (file->bytes == 0) return report(at, TN_ERROR_FORMAT, "truncated: the file is empty");
    file->path = strdup(at->path);
    if (!file->path) return report_no_memory(at);
    if (file->bytes <= SMALL_FILE_BYTES) return read_whole(at, file);
    wait_for_next_tick(file->opened.st_ctim);
    return TN_OK;
}

void input_close(input *file) {
    if (file->descriptor >= 0) close(file->descriptor);
    free(file->copy);
    free(file->path);
}

ssize_t input_read(const input *file, void *buffer, size_t bytes, uint64_t offset) {
    if (!file->copy)
        return TEMP_FAILURE_RETRY(pread(file->descriptor, buffer, bytes, (off_t)offset));
    if (offset >= file->bytes || bytes == 0) return 0;
    if (bytes > file->bytes - offset) bytes = file->bytes - offset;
    memcpy(buffer, file->copy + offset, bytes);
    return (ssize_t)bytes;
}

static bool same_time(struct timespec a, struct timespec b) {
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* Whether the file was moved, replaced, linked or given other permissions. */
static bool has_other_status(const input *file, const struct stat *now) {
    const struct stat *then = &file->opened;
    struct stat named;
    return now->st_nlink != then->st_nlink || now->st_mode != then->st_mode ||
           now->st_uid != then->st_uid || now->st_gid != then->st_gid || stat(file->path, &named) ||
           named.st_ino != then->st_ino || named.st_dev != then->st_dev;
}

/* A writer can set the modification time back, as `cp -p` does, but not the time of the last change
 * of status. So a change of status that nothing else explains counts as a write. */
tn_status check_unchanged(const place *at, const input *file) {
    if (file->copy) return TN_OK;
    struct stat now;
    if (fstat(file->descriptor, &now)) return report_errno(at, "read");
    if (now.st_size == file->opened.st_size && same_time(now.st_mtim, file->opened.st_mtim) &&
        (same_time(now.st_ctim, file->opened.st_ctim) || has_other_status(file, &now)))
        return TN_OK;
    return report(at, TN_ERROR_FORMAT, "the file was %s after it was opened; load it again",
                  now.st_size < file->opened.st_size ? "truncated or rewritten" : "rewritten");
}
